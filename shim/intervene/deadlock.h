/* Finds processes that wait for each other's GPU memory. Each waiter publishes what it holds, as
 * board.h tells. For the one thread that is recovering; no allocation. */
#ifndef SHIM_INTERVENE_DEADLOCK_H
#define SHIM_INTERVENE_DEADLOCK_H

#include "format/evidence.h"

/* Says that this process is waiting, and is called at each poll. If the waiters can only be helped
 * by each other, exactly one of them is told to give up: it gets the PID of another, the rest 0. */
int64_t deadlock_check(const struct evidence *evidence, int64_t need_bytes);
/* Says that the wait is over. */
void deadlock_leave(void);

#endif
