/* What a process's end is blamed on: one of its incidents, or the end itself. A failure is blamed
 * only if something ties it to the end: the last exception came from it, the context stayed
 * poisoned, or the program did no more GPU work. The shim's last line and the command both ask
 * here. Pure, with no allocation. */
#ifndef LIB_DIAGNOSIS_BLAME_H
#define LIB_DIAGNOSIS_BLAME_H

#include "cuwhy/trace.h"
#include "diagnosis/exception_ties.h"
#include "diagnosis/verdict.h"

/* An incident that was not recovered, as far as blame needs it. */
struct suspect {
    int64_t id;
    int64_t follows; /* an ID, or 0 */
    int64_t since_ns;
    int64_t last_ns;
    enum cause cause;
    bool is_handled;
    bool was_outlived; /* the program has done GPU work since */
    const struct failure_summary *summary;
    uint64_t signs; /* of enum cuwhy_sign */
};

struct suspect suspect_of(const struct cuwhy_tally *tally, uint64_t worked_ns, uint64_t signs,
                          int64_t follows, enum cause cause, const struct failure_summary *summary);

/* Error paths take seconds, to log and to clean up. A longer pause is worth a remark, and decides
 * no blame. */
#define CASCADE_GAP_NS INT64_C(10000000000)

/* Of the unhandled failures that no GPU work has followed, the one that explains the others. If
 * work has followed them all, the last. NULL if none is unhandled. */
const struct suspect *cascade_root(const struct suspect *items, size_t count);

/* Whether a new failure may belong to the cascade of this one. */
bool earlier_still_stands(const struct earlier_evidence *earlier);
/* Programs ask so whether there is a GPU, and often go on without one. */
bool call_probes_devices(const char *name);

/* How a process ended, as far as anybody saw. */
struct process_end {
    struct end_evidence end;
    const struct host_evidence *host;           /* from the process's start */
    int64_t last_ns;                            /* when it was last known to be alive */
    const struct exception_evidence *exception; /* these two may be NULL */
    const struct signal_evidence *signal;
};

/* How well a process's end could explain the end of its run, the weakest first. */
enum suspect_level {
    SUSPECT_NONE,
    SUSPECT_STOPPED,  /* it was told to end, perhaps by its launcher */
    SUSPECT_FOLLOWER, /* it failed as another process had */
    SUSPECT_BARE,     /* only a status or a signal is known */
    SUSPECT_IDLE,     /* it did no GPU work after a failure, but was not seen to die of it */
    SUSPECT_OWN,      /* it died of a failure of its own */
};

struct blame {
    enum {
        BLAME_NOTHING,
        BLAME_INCIDENT,
        BLAME_END, /* the end is an incident of its own: see blame_describe_end() */
    } kind;
    enum trigger trigger; /* with BLAME_END */
    /* Its ID. With BLAME_END, 0 or that of a failure after which no GPU work was done. */
    int64_t incident;
    enum suspect_level suspicion;
    bool is_oom_kill;
    bool is_by_order;  /* the incident is blamed only as its thread did no more GPU work */
    const char *doubt; /* why that is no more than likely, or NULL */
};

struct blame blame_process(const struct process_end *end, const struct suspect *items,
                           size_t count);
/* The evidence of an end that is blamed, for diagnose(). */
void blame_describe_end(const struct process_end *end, enum trigger trigger,
                        struct evidence *evidence);

/* How a shell tells that a signal ended its command: by this plus the signal. */
#define STATUS_OF_SIGNALS 128
/* SIGINT, SIGTERM or SIGHUP, with which users, launchers and schedulers end a process. */
bool signal_asks_to_stop(int64_t signal);
/* The signal by which someone ended it, also where a shell or a handler made a status of that, or
 * UNKNOWN. SIGKILL is one, and so are a scheduler's warnings. */
int64_t end_stop_signal(const struct end_evidence *end);
/* Whether this moment, in seconds since 1970, is at the SLURM_JOB_END_TIME given, or NULL. */
bool is_at_time_limit(int64_t time_s, const char *end_time);
/* Whether PyTorch aborted the rank, as a collective had failed or timed out. */
bool crash_is_watchdogs(const struct signal_evidence *signal);
/* UNKNOWN unless both were read from the same counter. */
int64_t host_oom_kills_between(const struct host_evidence *first, const struct host_evidence *last);

#endif
