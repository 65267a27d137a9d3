/* The full way through the shim: start up, keep the ledger, and hand failures on. Whatever happens
 * here, the program sees the real function's status and errno. */
#include "calls/call.h"

#include "base/lock.h"
#include "evidence/software.h"
#include "incident/failure.h"
#include "process.h"
#include "recovery/recovery.h"

#include <errno.h>

static void conclude(struct call *call)
{
    if (call_status(call) != 0)
        recovery_attempt(call);
    if (call->outermost) {
        failure_settle(call);
        this_thread.outer_frame = 0;
    } else if (call_status(call) && call->binding->row->library == LIBRARY_DRIVER) {
        failure_note_inner(call);
    }
}

word call_finish(const struct binding *binding, const word *words, bool outermost, word result)
{
    struct call call = {binding, words, outermost, result};
    if (call_is_echo(&call) || lock_is_held_here())
        return result;
    int error = errno;
    conclude(&call);
    errno = error;
    return call.result;
}

void call_perform(struct call *call)
{
    int error = errno;
    struct effect effect = {0};
    effects_before(call, &effect);
    bool was_in_driver = this_thread.in_driver;
    this_thread.in_driver |= call->binding->row->library == LIBRARY_DRIVER;
    if (!spill_free(call, &effect)) {
        errno = error;
        call->result = call_invoke(call);
        error = errno;
    }
    /* It returns nothing, so its register holds no status. */
    if (call->binding->row->role == ROLE_LAST_MESSAGE)
        call->result = 0;
    effects_after(call, &effect);
    this_thread.in_driver = was_in_driver;
    errno = error;
}

word call_run(const struct binding *binding, const word *words, bool outermost)
{
    struct call call = {binding, words, outermost, 0};
    const struct call_row *row = binding->row;
    /* Whoever asks, and from wherever, what cuGetProcAddress hands out must be wrapped. */
    if ((call_is_echo(&call) && row->role != ROLE_RESOLVE) || lock_is_held_here())
        return call_invoke(&call);

    int error = errno;
    process_start();
    if (headroom_refuses(&call)) {
        this_thread.outer_frame = outermost ? 0 : this_thread.outer_frame;
        this_thread.was_turned_away = !outermost;
        errno = error;
        return call.result;
    }
    errno = error;
    call_perform(&call);
    error = errno;
    software_observe(row->library, outermost);
    conclude(&call);
    if (call_is_fast(row))
        ((struct binding *)binding)->wrapper = wrapper_fast(binding);
    errno = error;
    return call.result;
}
