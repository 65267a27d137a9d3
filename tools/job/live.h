/* Jobs as they are now: those that run, those that have just ended, and who holds each GPU. It only
 * reads their traces, and so never holds a job up. Each update ends all pointers into it. */
#ifndef TOOLS_JOB_LIVE_H
#define TOOLS_JOB_LIVE_H

#include "job/followed.h"
#include "job/runs.h"

struct live_process {
    const struct process *process;
    uint64_t key; /* the same in every update */
    int64_t rank; /* may be UNKNOWN */
    enum fate fate;
    bool is_running;
    bool is_stopped;
    bool waits_by_design; /* its run waits for an idle server or a compiler */
    int64_t silent_ns;    /* since its last sign of life */
};

struct live_run {
    struct run run;
    struct live_process *processes; /* as many as the run's, in the same order */
    size_t running_count;
    bool is_current; /* it runs, has just ended, or was named */
};

struct card_holder {
    const struct live_process *process;
    const struct device *device;
};

/* A GPU on which a running process has a context. */
struct card {
    const char *host;
    const struct device_record *record;
    struct phrase label;         /* its number, or the start of its UUID where numbers clash */
    struct card_holder *holders; /* the largest first */
    size_t holder_count;
    int64_t total_bytes; /* its real size, as other jobs may share it; may be UNKNOWN */
    int64_t held_bytes;  /* by those */
    /* Contexts, and processes without a trace, by the latest sample. UNKNOWN without one. */
    int64_t other_bytes;
    int64_t other_age_ns;
};

struct live {
    struct followed followed;
    struct live_run *runs; /* those that run first, then the latest first */
    size_t run_count;
    struct card *cards; /* by host and number */
    size_t card_count;
    struct card_holder *holders; /* what the cards point into */
};

/* Each path is a trace or a folder of them, and must outlast `live`. It makes the first update. */
void live_open(struct live *live, char *const *paths, size_t path_count, size_t ended_limit);
void live_update(struct live *live);
void live_close(struct live *live);

/* Whether it is running, and its GPU work has stood still for as long as CUWHY_HANG allows. */
bool live_process_hangs(const struct live_process *process);
/* The run's verdict, unless the process that it blames is running on and doesn't hang. */
const struct finding *live_finding(const struct live_run *run);

/* cards.c */
void cards_find(struct live *live);
/* The number that the node gives the GPU, where CUDA_VISIBLE_DEVICES tells. Else the process's. */
int64_t card_number(const struct process *process, const struct device *device);

#endif
