/* What NCCL's calls mean: communicators, and the operations entered on them. Nothing here calls
 * malloc. Unless it says otherwise, each function is called without the shim's lock. */
#ifndef SHIM_TRACK_COLLECTIVES_H
#define SHIM_TRACK_COLLECTIVES_H

#include "core/call.h"

/* ---- Around each outermost call of NCCL's, whatever its outcome. */
void collectives_before(const struct call *call);
void collectives_after(const struct call *call);
/* The failure that a poll has just reported, the first time for its communicator; or else 0. */
int collectives_take_async_error(const struct call *call);
/* NCCL's own words on its last failure. */
void collectives_take_message(const struct call *call, char *buffer, size_t size);

/* ---- For the watcher. These make no CUDA call. */

/* Reads the marks, and writes the records that are due. The result grows whenever an operation is
 * entered or finishes. */
uint64_t collectives_poll(int64_t elapsed_ns);
/* The oldest operation that has begun and not finished. False if there is none. */
bool collectives_describe_wait(struct wait_evidence *wait, struct site *site);
/* Whether a graph may hold operations, whose replays nobody sees. */
bool collectives_may_be_replayed(void);
/* Whether a communicator ever failed or was aborted in an operation, which lets its kernel go. */
bool collectives_were_given_up(void);
/* The caller holds the lock. */
void collectives_write_all(void);
void collectives_reset_in_child(void);

#endif
