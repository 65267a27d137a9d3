/* Work that might never return, run on a thread of its own while the caller waits with a deadline.
 * The thread also spares the caller's stack, and its pending dlerror. An errand is a static object
 * that one caller at a time claims; its data must be static too, as the work may outlive the wait.
 */
#ifndef SHIM_BASE_ERRAND_H
#define SHIM_BASE_ERRAND_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct errand {
    void (*work)(void);
    atomic_int state;
    atomic_int thread; /* the work's, once it has begun */
};

enum errand_result {
    ERRAND_DONE,
    ERRAND_NO_THREAD,
    ERRAND_LATE, /* the claim has passed to the work, which ends it: don't release */
};

/* Fails at once while work that was late is still running. */
bool errand_claim(struct errand *errand, int64_t deadline_ns);
/* It is late at once if the work needs the loader, and the caller is in a constructor that has it.
 */
enum errand_result errand_run(struct errand *errand, int64_t deadline_ns);
void errand_release(struct errand *errand);
/* For the work to ask: has its caller given up? */
bool errand_is_abandoned(struct errand *errand);

#endif
