/* What changed between a run that worked and one that didn't. */
#ifndef TOOLS_COMMANDS_DIFF_DIFF_H
#define TOOLS_COMMANDS_DIFF_DIFF_H

#include "job/runs.h"

/* X(name, public ID, weight, whether it is about the amount of device memory). Where the verdict
 * doesn't choose, the heavier is the likelier: software breaks a run that worked more often than
 * its surroundings do. A site says more than the peak that it is a part of. */
#define TOPICS(X)                         \
    X(DRIVER, "driver", 90, false)        \
    X(KERNEL, "kernel", 85, false)        \
    X(LIBRARY, "library", 80, false)      \
    X(GPU, "gpu", 70, false)              \
    X(VARIABLE, "variable", 60, false)    \
    X(LIMIT, "limit", 55, false)          \
    X(PROGRAM, "program", 50, false)      \
    X(NEIGHBOURS, "neighbours", 75, true) \
    X(SITE, "site", 45, true)             \
    X(PEAK, "peak", 40, true)             \
    X(HOST, "host", 20, false)

enum topic {
#define X(name, id, weight, is_memory) TOPIC_##name,
    TOPICS(X)
#undef X
};

/* The causes that a change can bring about: traits, and single causes, joined by |. */
typedef unsigned __int128 cause_set __attribute__((aligned(8)));
#define SET_OF(cause) ((cause_set)1 << (32 + (cause)))
_Static_assert(32 + CAUSE_COUNT <= 128, "a cause_set has a bit for each cause");
/* For a change that may matter, and points to no cause. */
#define UNSPECIFIC ((cause_set)1 << 31)
/* For a change that can't break a run, such as a limit that was raised. */
#define HARMLESS ((cause_set)0)

enum suspicion {
    SUSPICION_NONE,
    SUSPICION_POSSIBLE,
    SUSPICION_FITS, /* it can bring about the verdict */
};

struct change {
    enum topic topic;
    const char *item;
    const char *good; /* NULL: unset, or not there */
    const char *bad;
    const char *remark;
    cause_set causes;
    int64_t size; /* orders the changes of one topic, the largest first */

    /* Set by diff_add. */
    enum suspicion suspicion;
    const struct process *process; /* the first of BAD's that shows it */
    size_t process_count;
    size_t order;
};

/* A process, with what was known when it failed. */
struct side {
    const struct process *process;
    const struct evidence *failure; /* NULL without an unhandled failure */
};

/* Memory as fixed_bytes + batch * item_bytes. */
struct batch_line {
    int64_t batches[2]; /* GOOD's and BAD's */
    int64_t bytes[2];   /* BAD's is UNKNOWN if it failed: the slope is then from GOOD's tensors */
    int64_t fixed_bytes;
    double item_bytes;
    int64_t offered_bytes;
    bool is_pretended;
    int64_t largest;
};

struct diff {
    const char *good_path;
    const char *bad_path;
    const struct run *good_run;
    const struct run *bad_run;
    bool bad_succeeded;     /* then nothing is a culprit */
    bool memory_is_cleared; /* BAD failed with room on the card, for another cause */

    struct side good; /* the pair that is being compared */
    struct side bad;

    struct change *changes; /* the likeliest first, after diff_rank */
    size_t change_count;
    bool has_batch_line;
    struct batch_line batch_line;
    char **notes;
    size_t note_count;
};

/* changes.c. diff_add copies the texts, and ignores a change whose two values are equal. */
void diff_add(struct diff *diff, struct change change);
void diff_rank(struct diff *diff);
void diff_free(struct diff *diff);
const char *topic_id(enum topic topic);

/* pairs.c: compares each of BAD's processes with its like in GOOD */
void diff_compare_runs(struct diff *diff);

/* batches.c: `given` has the two sizes, or UNKNOWN for those in the commands */
void compare_batches(struct diff *diff, const int64_t given[2]);

/* These compare the current pair. */
void compare_software(struct diff *diff);  /* software.c */
void compare_variables(struct diff *diff); /* surroundings.c */
void compare_host(struct diff *diff);
void compare_devices(struct diff *diff); /* devices.c */
/* sites.c */
void compare_sites(struct diff *diff, const struct device *good, const struct device *bad,
                   cause_set causes);
/* Whether the memory in use rose by more than two like runs differ. */
bool memory_grew(int64_t from_bytes, int64_t to_bytes);
/* What the side's failed call asked of this device, or 0. */
int64_t refused_bytes(const struct side *side, const struct device *device);

/* print.c */
void diff_print_text(const struct diff *diff);
void diff_print_json(const struct diff *diff);

#endif
