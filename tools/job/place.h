/* A process's place in a job, by the variables of torchrun, MPI and Slurm. Each function takes
 * a trace's process record, or NULL for this command's own environment. */
#ifndef TOOLS_JOB_PLACE_H
#define TOOLS_JOB_PLACE_H

#include "base/text.h"
#include "model/opening.h"

/* For qsort. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Numbers may be UNKNOWN, and texts empty. Of nested launchers, the innermost gives the rank. */
struct place {
    int64_t rank;
    int64_t local_rank;
    int64_t size;
    int64_t restarts;     /* by torchrun, before this process */
    const char *launcher; /* "torchrun", "Open MPI", "MPICH" or "Slurm" */
    char job[64];         /* the outermost launcher's ID */
    char name[200];       /* "torchrun in Slurm job 4127, step 0" */
};

struct place place_of(const struct opening *record);

enum tie_kind {
    TIE_TREE,    /* one `cuwhy run`, or one tree of processes with the shim */
    TIE_STEP,    /* one srun */
    TIE_DAEMON,  /* one torchrun agent, or one PMIx server's share of a launch */
    TIE_MEETING, /* where the hosts of a launch meet. The next launch may meet there too */
    TIE_COUNT
};

/* What a process shares with others of its job, as hashes. A key of 0 is none. */
struct ties {
    uint64_t keys[TIE_COUNT];
    int64_t task; /* in the step */
    int64_t seat; /* at the meeting. One daemon or tree has it for as long as a launch lasts */
    int64_t started_ns;
};

struct ties ties_of(const struct opening *record);
/* Leaves only the innermost launcher's: those that the ranks of one launch share. */
void ties_narrow_to_launch(struct ties *ties);
/* join.c: for each, the index of one that stands for all that it is tied to. Free the result. */
size_t *ties_join(const struct ties *ties, size_t count);

#endif
