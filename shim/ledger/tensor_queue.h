/* Tensors that are made or freed wait here, and enter the ledger many at a time. Between two of
 * them a framework runs enough code to push ours out of the processor's caches, and one by one they
 * would each pay for that. Whoever asks the ledger for a pool empties the queue first, so nobody
 * sees it lag. Callers hold the shim's lock. */
#ifndef SHIM_LEDGER_TENSOR_QUEUE_H
#define SHIM_LEDGER_TENSOR_QUEUE_H

#include "stacks/tensor_origin.h"

struct tensor_event {
    uint64_t address;
    int64_t bytes;
    /* The framework's own totals after this event, or UNKNOWN. If its sum is not ours, we have
     * missed something, and show no tensors. */
    int64_t allocated_bytes;
    int64_t reserved_bytes;
    uintptr_t caller; /* the return address into the framework */
    int16_t device;
    uint8_t owner;
    bool tells_refusals; /* its hook will also call pool_refusal_report() */
};

/* `origin` is NULL for a free. Returns the pool if this shows that the program got past its last
 * refusal, and else NULL. */
struct pool *tensor_queue_add(const struct tensor_event *event, const struct tensor_origin *origin);
/* The same, unless the event cannot wait. It calls nothing. */
bool tensor_queue_try(const struct tensor_event *event, const struct tensor_origin *origin);
/* From now on no event waits. */
void tensor_queue_close(void);
/* The next event then goes straight through, as the caller may be about to note a refusal. */
void tensor_queue_empty(void);
void tensor_queue_reset_in_child(void);

#endif
