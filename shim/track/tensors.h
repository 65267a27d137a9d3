/* What a framework's pool has done, for the ledger. The framework may hold its allocator's lock.
 * Called without the shim's lock, and only if CUWHY_POOLS is on. */
#ifndef SHIM_TRACK_TENSORS_H
#define SHIM_TRACK_TENSORS_H

#include "ledger/tensor_queue.h"
#include "ledger/tensors.h"

/* Most frees, and most tensors of a backward pass, in straight code that needs no room on the stack
 * and leaves errno alone. False if the event is for the functions below. */
bool tensor_note_quickly(const struct tensor_event *event, bool is_made);
/* The quick way doesn't ask whether Python has ended, so this closes it. */
void tensors_expect_pythons_end(void);
/* Returns the pool if this shows that the program got past its last refusal, and else NULL. */
struct pool *tensor_made(const struct tensor_event *event);
/* It needs the address, and with known totals the owner and the device. */
void tensor_freed(const struct tensor_event *event);
/* The watcher's sleep, from which it wakes to enter the events that wait. */
void tensors_follow_for(int64_t duration_ns);
/* Notes a request that the pool could not serve, and returns its stack, or 0. */
uint32_t tensor_refused_stack(enum cuwhy_owner owner, int64_t device, uintptr_t caller);

#endif
