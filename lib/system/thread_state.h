/* What the kernel says that a thread is doing, from /proc. Nothing allocates. */
#ifndef LIB_SYSTEM_THREAD_STATE_H
#define LIB_SYSTEM_THREAD_STATE_H

#include "format/watch.h"

/* Fills in the name, the state and what it waits for, as far as this process may know them. False
 * if the thread has ended. */
bool thread_state_read(int pid, int tid, struct thread_place *place);

#endif
