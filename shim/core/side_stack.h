/* A stack of the shim's own, for a caller whose stack may be too small for the shim's work: a
 * coroutine's, a signal handler's or a small thread's. Safe on any thread, without the lock. */
#ifndef SHIM_CORE_SIDE_STACK_H
#define SHIM_CORE_SIDE_STACK_H

#include <stdbool.h>
#include <stdint.h>

struct stack_room {
    /* The part of the stack in use that has enough below it. It is empty until it is measured. */
    uintptr_t start;
    uintptr_t bytes;
    bool is_measured;
    bool is_on_side_stack;
};

extern __thread struct stack_room stack_room __attribute__((tls_model("initial-exec")));

__attribute__((always_inline)) static inline bool stack_has_room(void)
{
    return (uintptr_t)__builtin_frame_address(0) - stack_room.start < stack_room.bytes;
}

/* Runs `work` where there is room. Only if no memory is left does it stay on a small stack. */
void side_stack_run(void (*work)(void *argument), void *argument);
/* Always on a side stack, or else not at all. It is safe in a signal handler. */
void side_stack_run_anew(void (*work)(void *argument), void *argument);

#endif
