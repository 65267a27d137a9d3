/* The steps of job_judge(), in their order. */
#ifndef TOOLS_JOB_STEPS_H
#define TOOLS_JOB_STEPS_H

#include "job/runs.h"

/* What is known of a process before any blame is given. Arrays of these match run->processes. */
struct member {
    const struct process *process;
    int64_t rank;
    int64_t restarts;
    uint64_t daemon;
    size_t launch;
    bool is_excused;              /* the `cuwhy run` above it saw its command succeed */
    bool has_failed_command;      /* that one is this rank's alone, and saw its command fail */
    bool is_restarted;            /* its torchrun agent went on to start others in its place */
    bool is_superseded;           /* it was over before its script's last step on the GPU began */
    bool is_retried;              /* that step is the same program, and it succeeded */
    const char *doubt;            /* why to blame it is no more than likely, or NULL */
    const struct process *parent; /* of a worker, if that has a trace */
    enum suspect_level suspicion; /* its blame's, unless the run has outlived it */
};

/* suspects.c */
void job_mark_superseded(struct member **tree, size_t count);
void job_mark_suspects(struct run *run, struct member *members);
/* Whether it explains the run's end better, taking clocks at their word. `best` may be NULL. */
bool member_is_likelier(const struct member *member, const struct member *best);

/* verdict.c: the one place where a run gets its verdict. It takes the next four steps. */
void job_give_verdict(struct run *run, const struct member *members);
/* ranks.c: those of the launch of `blamed`, or else of the last launch */
void job_find_ranks(struct run *run, const struct member *members, const struct member *blamed);
/* first.c. Returns the one to blame after all: `culprit`, another, or NULL. */
const struct member *job_find_first(struct run *run, const struct member *members,
                                    const struct member *culprit);
/* For one that is shown to be first in another way. */
void job_put_first(struct job *job, const struct process *process);
void job_put_victim_first(struct job *job, const struct process *victim);
/* holder.c */
void job_find_holder(struct run *run, const struct process *culprit);
/* groups.c */
void job_find_groups(struct job *job);
/* outliers.c */
void job_find_outliers(struct job *job);

/* kills.c: the OOM kills counted while it ran, or UNKNOWN */
int64_t process_oom_kills(const struct process *process);

#endif
