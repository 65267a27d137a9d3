/* A run of many processes, as a job: its ranks, which of them failed first, and which are alike.
 * runs_load() makes one for each run. Its pointers last as long as the run. */
#ifndef TOOLS_JOB_JOB_H
#define TOOLS_JOB_JOB_H

#include "job/communicators.h"
#include "job/place.h"
#include "model/process.h"

struct run;

enum fate {
    FATE_EXITED,  /* with a status other than 0 */
    FATE_CRASHED, /* by a signal, other than these: */
    FATE_STOPPED, /* by SIGTERM, SIGINT or SIGHUP, as launchers and schedulers do it */
    FATE_CUT_OFF, /* it is gone, and nobody saw how or when */
    FATE_UNKNOWN, /* its trace is open, and it is not on this machine */
    FATE_RUNNING,
    FATE_FINISHED,
};

/* One rank with its workers. Where no launcher gave out ranks, one process. */
struct rank {
    int64_t number; /* may be UNKNOWN */
    int64_t local_number;
    const struct process *process; /* its main one */
    const struct process *failed;  /* that or a worker, if it may have ended of a failed call */
    size_t process_count;
    enum fate fate;
    bool is_excused;       /* the `cuwhy run` above it saw its command succeed */
    int64_t peak_bytes;    /* on the GPU where that was highest */
    uint64_t clock;        /* the same for ranks that share one */
    int64_t host_began_ns; /* when the first rank with that clock began */
    size_t group;          /* an index into the job's */
};

/* Ranks with the same failure, if any, and the same end. */
struct rank_group {
    const struct rank **ranks; /* in order */
    size_t count;
    char summary[200]; /* "cudaMalloc failed [memory-leak]; exited with status 1" */
};

struct outlier {
    const struct rank *rank;
    char how[200]; /* "peaked at 61.2 GiB, and the median rank at 20.4 GiB" */
};

enum {
    OUTLIER_LIMIT = 4
};

struct job {
    /* A run may hold several launches and restarts. These are the ranks of the one that failed, or
     * else of the last. */
    struct place place; /* of one of them */
    struct rank *ranks; /* by number */
    size_t rank_count;
    bool has_numbers;
    size_t host_count;
    size_t clock_count;
    size_t other_count;            /* processes of the run that belong to none of these ranks */
    const struct process *retried; /* the first to fail before torchrun restarted its ranks */

    const struct rank *first; /* to fail; NULL if none did, or none can be told */
    char doubt[512];          /* why another may have been first; empty if it is certain */
    /* Another process of the run, if it held much of the GPU that the culprit found full. */
    const struct process *holder;
    int64_t holder_bytes;
    int64_t holder_stack; /* of the line that held most of that; 0 if none is known to */

    struct rank_group *groups; /* the first failure's, then the worse fates before the better */
    size_t group_count;
    struct outlier outliers[OUTLIER_LIMIT]; /* the most telling first */
    size_t outlier_count;

    struct communicators communicators; /* of all the run's processes */

    const struct rank **grouped; /* what the groups point into */
};

/* Sets the run's job and its verdict. */
void job_judge(struct run *run);
void job_free(struct job *job);
/* Whether there is more to tell than of one process. */
bool job_is_many(const struct job *job);

/* Whether it has ranks to tell apart: naming one trace of a job gives only one. */
bool job_has_rivals(const struct job *job);

/* wording.c */
const char *fate_id(enum fate fate);
/* "rank 3 (pid 4127 on node7)", or "pid 4127 on node7". */
struct line job_name_process(const struct process *process);
/* "exited with status 1" */
struct line job_tell_fate(const struct rank *rank);
/* "ranks 0-516, 518-1023", or "pids 17, 19". It ends in "..." where the list is longer than that.
 */
struct line job_name_group(const struct rank_group *group, size_t length);
/* Likewise the ranks that left no trace. Empty if there are none. */
struct line job_name_missing(const struct job *job, size_t length);
int64_t job_missing_count(const struct job *job);

/* state.c: what became of one process. Times are since 1970, by its host's clock. */
enum fate process_fate(const struct process *process);
/* When what it is blamed on happened; failing that, when it was last heard of. */
int64_t process_failed_at_ns(const struct process *process);
int64_t process_ended_at_ns(const struct process *process); /* may be UNKNOWN */
bool process_was_over_before(const struct process *process, const struct process *other);
/* Whether it ended at the end of the time that Slurm had given its job. */
bool process_met_time_limit(const struct process *process);
/* Whether its failed call may be why it ended. */
bool process_is_suspect(const struct process *process);
/* Whether it ran on this machine, in this PID namespace. */
bool process_is_local(const struct process *process);
/* Whether it did, and has ended. */
bool process_is_gone(const struct process *process);
uint64_t process_clock(const struct process *process);

#endif
