/* Finds the process's CPython, and tells whether it is one whose frames we can read. Called without
 * the shim's lock. */
#ifndef SHIM_STACKS_PYTHON_INTERPRETER_H
#define SHIM_STACKS_PYTHON_INTERPRETER_H

#include "stacks/python/layouts.h"
#include "stacks/stacks.h"

struct python_interpreter {
    const struct python_layout *layout;
    uintptr_t start; /* of the program or library that it is */
    uintptr_t end;
    uintptr_t code_type;
    /* The way to all threads: _PyRuntime, and two pointers on from there. */
    uintptr_t runtime;
    size_t main_interpreter_offset;
    size_t first_thread_offset;
    /* Neither needs the GIL. */
    int (*is_initialized)(void);
    void *(*own_state)(void);
};

/* NULL without one, or if the calling thread, whose native stack this is, is not inside it. As it
 * may be loaded at any time, each new stack starts a new search. */
const struct python_interpreter *python_find(const struct stack *stack);
/* The one that was found last, with no new search. */
const struct python_interpreter *python_known(void);
/* A copy of it, even if it may have been unloaded since. False if none was ever found. */
bool python_last_known(struct python_interpreter *copy);
/* Whether there is one, and it has begun to shut down. */
bool python_has_ended(void);
/* How many native frames come before the first in this range. */
size_t python_frames_before(const struct stack *stack, uintptr_t start, uintptr_t end);
/* A library was unloaded, and it may have been this. */
void python_forget(void);

#endif
