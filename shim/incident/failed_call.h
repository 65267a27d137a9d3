/* The trigger of a wrapped call that fails. It is one incident: the outermost wrapped call, with
 * the most telling driver failure inside it. Called without the shim's lock. */
#ifndef SHIM_INCIDENT_FAILED_CALL_H
#define SHIM_INCIDENT_FAILED_CALL_H

#include "core/call.h"
#include "incident/failure.h"

struct failed_call {
    struct failure failure; /* first, so that one leads to the other */
    const struct call *call;
    struct inner_failure inner;
    enum purpose purpose;
};

/* A driver call has failed inside another wrapped call. */
void failed_call_note_inner(const struct call *call);
/* The outermost call has returned, with any status. */
void failed_call_settle(struct call *call);

/* These are for recovery, which looks into a failure before it is reported. */
void failed_call_begin(struct failed_call *failed, const struct call *call,
                       const struct inner_failure *inner);
/* Takes its stack, and so finds its kind and situation. */
void failed_call_identify(struct failed_call *failed);
/* Whether it is a request of a framework's allocator. */
bool failed_call_is_allocators(const struct failed_call *failed);

#endif
