/* The full way through the shim: start up, keep the ledger, and hand failures on. Whatever happens
 * here, the program sees the real function's status and errno, and that function runs on the
 * program's stack. */
#include "entry/wrappers.h"

#include "core/driver.h"
#include "core/lock.h"
#include "core/side_stack.h"
#include "entry/effects.h"
#include "entry/start.h"
#include "incident/failed_call.h"
#include "intervene/gpu_memory.h"
#include "intervene/recovery.h"
#include "track/software.h"

#include <errno.h>

/* What the steps before and after the real function share. */
struct progress {
    struct call *call;
    void (*step)(struct progress *progress);
    struct effect effect;
    struct claim claim;
    bool was_in_driver;
    bool is_refused; /* by the shim, for headroom */
    bool is_served;  /* by the shim, so that the real function is not called */
};

/* Wrappers know that they are nested by lying below the outermost one, which a side stack need not.
 * So a copy of what they look at in its frame stands in for it here. */
static void step_below_copy_of_frame(void *argument)
{
    struct progress *progress = argument;
    uintptr_t frame = this_thread.outer_frame;
    volatile uintptr_t copy[2] = {0, this_thread.outer_caller};
    if (stack_room.is_on_side_stack)
        this_thread.outer_frame = (uintptr_t)copy;
    progress->step(progress);
    this_thread.outer_frame = frame;
}

static void take_step(struct progress *progress, void (*step)(struct progress *progress))
{
    int error = errno;
    progress->step = step;
    if (stack_has_room())
        step(progress);
    else
        side_stack_run(step_below_copy_of_frame, progress);
    errno = error;
}

static void conclude(struct progress *progress)
{
    struct call *call = progress->call;
    if (call_status(call) != 0) {
        driver_look_for_fork();
        recovery_attempt(call, call_perform);
    }
    if (call->outermost)
        failed_call_settle(call);
    else if (call_status(call) && call->binding->row->library == LIBRARY_DRIVER)
        failed_call_note_inner(call);
}

static word leave(const struct call *call)
{
    if (call->outermost)
        this_thread.outer_frame = 0;
    return call->result;
}

word call_finish(const struct binding *binding, const word *words, bool outermost, word result)
{
    struct call call = {binding, words, outermost, result};
    if (call_is_echo(&call) || lock_is_held_here())
        return result;
    take_step(&(struct progress){.call = &call}, conclude);
    return leave(&call);
}

static void before_real(struct progress *progress)
{
    struct call *call = progress->call;
    effects_before(call, &progress->effect);
    progress->was_in_driver = this_thread.in_driver;
    this_thread.in_driver |= call->binding->row->library == LIBRARY_DRIVER;
    progress->is_served = progress->effect.is_taken && spill_free(call, &progress->effect.taken);
    if (gpu_memory_is_on() && !progress->is_served)
        progress->is_served = gpu_memory_refuses(call, &progress->claim);
}

static void after_real(struct progress *progress)
{
    struct call *call = progress->call;
    /* It returns nothing, so its register holds no status. */
    if (call->binding->row->role == ROLE_LAST_MESSAGE)
        call->result = 0;
    if (gpu_memory_is_on())
        gpu_memory_adjust_answer(call, &progress->claim);
    effects_after(call, &progress->effect);
    if (gpu_memory_is_on())
        gpu_memory_settle(&progress->claim);
    this_thread.in_driver = progress->was_in_driver;
}

void call_perform(struct call *call)
{
    struct progress progress = {.call = call};
    take_step(&progress, before_real);
    if (!progress.is_served)
        call->result = call_invoke(call);
    take_step(&progress, after_real);
}

static void begin(struct progress *progress)
{
    shim_start();
    progress->is_refused = headroom_refuses(progress->call);
}

static void end(struct progress *progress)
{
    const struct binding *binding = progress->call->binding;
    software_observe(binding->row->library, progress->call->outermost);
    conclude(progress);
    if (call_is_fast(binding->row))
        ((struct binding *)binding)->wrapper = wrapper_fast(binding);
}

word call_run(const struct binding *binding, const word *words, bool outermost)
{
    struct call call = {binding, words, outermost, 0};
    /* Whoever asks, and from wherever, what cuGetProcAddress hands out must be wrapped. */
    if ((call_is_echo(&call) && binding->row->role != ROLE_RESOLVE) || lock_is_held_here())
        return call_invoke(&call);
    struct progress progress = {.call = &call};
    take_step(&progress, begin);
    if (progress.is_refused) {
        this_thread.was_turned_away = !outermost;
    } else {
        call_perform(&call);
        take_step(&progress, end);
    }
    return leave(&call);
}
