/* The Python stacks of other threads, in this process or in a worker that runs the same Python.
 * Those threads go on meanwhile, and may free anything. So the kernel copies every byte, which
 * fails where a load would crash, and no function of Python's is called. For one thread at a time,
 * without the shim's lock. Nothing allocates. */
#ifndef SHIM_STACKS_PYTHON_OTHER_THREADS_H
#define SHIM_STACKS_PYTHON_OTHER_THREADS_H

#include "format/watch.h"

/* What a stack may take of the tables, which allocations need too. */
enum thread_detail {
    THREAD_LINE_ONLY,
    THREAD_STACK,
    THREAD_STACK_OF_FAILURE,
};

/* Lists the Python threads of a process. False if it has none that can be read. */
bool python_threads_open(int pid);
/* Fills in the Python half of `place`, for the thread of that process with this pthread_t. */
void python_threads_describe(uintptr_t pthread, enum thread_detail detail,
                             struct thread_place *place);

#endif
