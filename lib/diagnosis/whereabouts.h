/* Which of a process's threads tells where it is, and how to say what that one does. Pure. */
#ifndef LIB_DIAGNOSIS_WHEREABOUTS_H
#define LIB_DIAGNOSIS_WHEREABOUTS_H

#include "format/watch.h"

struct whereabouts {
    /* The thread that matters; NULL if the record has none. Its site may be empty, as for C. */
    const struct thread_place *thread;
    /* If that is a worker or a second thread: the main thread, which waits for it. Else NULL. */
    const struct thread_place *waiter;
};

/* The result points into `record`, which may be NULL. */
struct whereabouts whereabouts_of(const struct threads_record *record);
/* "in cuStreamSynchronize", "blocked in read of /data/7.tar", "sleeping", "running", or empty. */
struct line thread_doing(const struct thread_place *thread);
/* "working", "no GPU work for 20 s", "in one kernel for 5 min", or empty. */
struct line watch_tell(const struct watch_record *watch);

#endif
