/* The functions that a binding's stub jumps to, and the way of a call from there. They run on the
 * program's threads, and leave its errno alone. */
#ifndef SHIM_ENTRY_WRAPPERS_H
#define SHIM_ENTRY_WRAPPERS_H

#include "core/call.h"

/* wrappers.c: the entry points, by number of words */
void *wrapper_full(const struct binding *binding);
void *wrapper_fast(const struct binding *binding);
word call_invoke(const struct call *call);

/* frequent.c: for call_is_frequent() */
void *wrapper_frequent(const struct binding *binding);

/* on_stream.c: for call_is_on_stream() */
void *wrapper_on_stream(const struct binding *binding);

/* call.c: what the wrappers hand over to */
word call_run(const struct binding *binding, const word *words, bool outermost);
word call_finish(const struct binding *binding, const word *words, bool outermost, word result);

/* The real call, with what it means for the ledger. It sets the result. */
void call_perform(struct call *call);

#endif
