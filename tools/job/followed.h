/* The traces under some paths, kept up to date. Only those of runs that are running or have just
 * ended are read, and of those only what they gain. For live.c. */
#ifndef TOOLS_JOB_FOLLOWED_H
#define TOOLS_JOB_FOLLOWED_H

#include "job/job.h"
#include "model/loader.h"

struct followed_file {
    char *path;
    struct line error;     /* why it can't be read, or empty */
    struct loader *loader; /* NULL unless its run is followed */
    uint64_t key;          /* of its process, which a copy of the file shares */
    struct ties ties;
    size_t run;       /* an index that all files of one run have */
    enum fate fate;   /* until it is read, only what this machine tells of its PID */
    int64_t heard_ns; /* its last sign of life, since 1970 */
    int64_t modified_ns;
    bool is_named; /* by the user, and not only by its folder */
    bool is_listed;
    bool is_stopped; /* it runs on this machine, and a signal has stopped it */
};

/* It starts as all zeros, but for the first three. */
struct followed {
    char *const *paths;
    size_t path_count;
    size_t ended_limit; /* of runs that have just ended, so many are followed */

    struct followed_file *files; /* by path */
    size_t count;
    struct line error; /* of a path that could not be listed, or empty */
    int64_t now_ns;    /* since 1970 */
    size_t update_count;
    bool needs_joining;
};

void followed_update(struct followed *followed);
bool followed_is_running(const struct followed *followed, const struct followed_file *file);
/* Whether it is followed only for want of anything newer. */
bool followed_is_old(const struct followed *followed, const struct followed_file *file);
void followed_close(struct followed *followed);

#endif
