/* One process, as its trace tells it. Its size follows the incidents and stacks, not the events. */
#ifndef TOOLS_MODEL_PROCESS_H
#define TOOLS_MODEL_PROCESS_H

#include "cuda/python_files.h"
#include "diagnosis/blame.h"
#include "format/accounts.h"
#include "format/losses.h"
#include "model/opening.h"

enum outcome {
    OUTCOME_FAILED,
    OUTCOME_HANDLED,
    OUTCOME_RECOVERED,
};

/* What one stack held on one device. holdings.h is the way to read these. */
struct held {
    int64_t bytes;
    int64_t implied_bytes;
    int64_t blocks;
    uint32_t stack;
    uint16_t device; /* an account's index */
    uint16_t owner;
};

struct snapshot {
    const struct held *sites; /* NULL if that moment was not kept */
    size_t count;
};

/* timeline.h is the way to read these. */
struct packed_series {
    uint8_t *data;
    size_t count;
};

struct incident {
    struct cuwhy_tally tally;
    uint64_t worked_ns; /* these two, as in struct cuwhy_long_tally */
    uint64_t signs;
    struct failure_summary failure;
    uint8_t *encoded; /* its latest evidence */
    size_t encoded_bytes;
    enum cause cause;
    bool is_likely;
    int64_t follows;
    int device; /* the index of the account that it is about, or UNKNOWN */
    struct snapshot held;
};

/* Equal for stacks that have the same line there, in any process. */
struct stack_keys {
    uint64_t own_frame;
    uint64_t caller;
    uint64_t model_frame; /* 0 if it has none */
};

/* named_stack.h is the way to read these three. */
struct frames {
    uint64_t id;
    const uint64_t *frames;
    size_t depth;
    const uint32_t *lines; /* of Python, innermost first */
    size_t line_count;
    struct stack_keys keys; /* 0 until they are asked for */
};

struct python_line {
    uint64_t id;
    const char *file;
    const char *function;
    int64_t line;
    int64_t sort; /* enum python_file; as wide as the others, as padding would spoil interning */
};

enum module_sort {
    MODULE_OWN,
    MODULE_FRAMEWORK,
    MODULE_SYSTEM, /* CUDA's libraries, runtimes and glue */
    MODULE_INTERPRETER,
};

struct module_file {
    uint64_t id;
    const char *path;
    const char *build_id;
    enum module_sort sort;
};

/* A process seldom has two frameworks on one device. */
#define POOLS_PER_DEVICE 4

struct encoded_pool {
    uint8_t *data; /* NULL if the trace has none */
    size_t bytes;
    int64_t time_ns;
    int64_t allocated_bytes;
};

/* A framework's pool. pools.h and timeline.h are the way to read these. */
struct pool {
    int64_t owner;
    int64_t peak_bytes;                            /* allocated; may be UNKNOWN */
    int64_t peak_ns;                               /* of the first record that showed it */
    struct encoded_pool records[POOL_AT_PEAK + 1]; /* the last for each enum pool_moment */
    struct packed_series samples;
};

struct device {
    struct device_record record;
    struct account account;
    struct packed_series steps;
    struct packed_series samples;
    struct pool pools[POOLS_PER_DEVICE];
    size_t pool_count;
};

/* What a run's verdict asks of every rank's watch_record. process_watch() has the whole. */
struct watch_summary {
    int64_t time_ns;
    int64_t state;
    int64_t lasted_ns;
    int64_t is_overdue;
    int64_t is_ended;
    int64_t hang_state;
};

/* A run may have thousands, so whatever has room for a long list is kept outside. */
struct process {
    char *path;
    struct opening record;
    const struct software_evidence *software; /* interned: most ranks have the same */
    struct host_evidence host;                /* at the start */
    struct host_evidence last_host;
    struct device *devices[ACCOUNT_COUNT]; /* NULL where unused */
    /* These four are in the order of their IDs. */
    struct incident *incidents;
    size_t incident_count;
    struct frames *stacks;
    size_t stack_count;
    struct module_file *modules;
    size_t module_count;
    struct python_line *lines;
    size_t line_count;
    struct snapshot at_peak; /* each device at its own */
    struct snapshot at_end;
    struct membership *memberships; /* by slot; see memberships.h */
    size_t membership_count;
    struct watch_summary watch; /* the latest; all UNKNOWN if the trace has none */
    uint8_t *encoded_watch;
    size_t watch_bytes;
    uint8_t *threads; /* threads.h is the way to read this, and the whole watch */
    size_t threads_bytes;

    struct line *headroom; /* what was done to keep it */
    int64_t headroom_count;
    struct checkpoint_record checkpoint;   /* the latest, if its time is known */
    struct loss_record losses[LOSS_LIMIT]; /* each kind once, the earliest first */
    size_t loss_count;
    struct exception_evidence *exception; /* these two are NULL if the trace has none */
    struct signal_evidence *signal;
    struct leak_record *leak; /* NULL if there was no warning */
    struct exit_record exit;
    struct reaped_record reaped;
    struct xid_evidence *xids; /* NULL if the trace has none */
    char *stderr_end;          /* of its run, in at most one of its traces; or NULL */
    int64_t allocated_ns;      /* when it last got device memory, or 0 */
    int64_t last_ns;
    int64_t failures_without_evidence;
    int64_t damaged_bytes;
    int64_t good_bytes;
    bool is_cut;
    struct blame blame;          /* of its end, leaving kills for memory aside */
    const struct incident *root; /* the one blamed, or else its last unhandled; or NULL */
};

/* Both return NULL, or why the file can't be read. Free the result either way. Peeking
 * replaces what `record` had, as opening_decode() does. */
const char *process_peek(const char *path, struct opening *record);
const char *process_load(struct process *process, const char *path);
void process_free(struct process *process);

bool process_is_complete(const struct process *process);
/* Whether the shim said that it could not record something of this kind. */
bool process_lost(const struct process *process, enum loss kind);
int64_t process_exit_status(const struct process *process);
/* How long it lived on after the blamed failure, if that was long and only its doing no more GPU
 * work ties the two. Otherwise 0. */
int64_t process_idle_ns(const struct process *process);
const struct frames *process_stack(const struct process *process, int64_t id);
const struct module_file *process_module(const struct process *process, int64_t id);

/* The result lasts until the next call. */
const struct evidence *incident_evidence(const struct incident *incident);
enum outcome incident_outcome(const struct incident *incident);
const char *outcome_name(enum outcome outcome);

/* An incident, judged by this release's rules. */
struct finding {
    struct evidence evidence;
    struct verdict verdict;
};

/* The results of these two last until the next call. */
const struct finding *process_judge(const struct process *process, const struct incident *incident);
const struct finding *process_judge_end(const struct process_end *end, enum trigger trigger);
/* The shim knows a native site only as module and offset. process_judge() has done this. */
void process_name_sites(const struct process *process, struct verdict *verdict);

/* `oom_kills` may be UNKNOWN. The result points into the process. */
struct process_end process_end_of(const struct process *process, int64_t oom_kills);
struct blame process_blame(const struct process *process, const struct process_end *end);

/* For loader.c and record_readers.c: */
/* The writer keeps at most this many incidents in mind, so none comes later than that out of turn.
 */
#define OUT_OF_TURN_LIMIT 1024
/* False if it has no evidence, or was withdrawn. Judging drops it then. */
bool incident_is_listed(const struct incident *incident);
void process_judge_all(struct process *process);
enum module_sort module_sort_of(const char *path);
int compare_ids(const void *a, const void *b);
void *find_by_id(const void *array, size_t count, size_t size, uint64_t id);
#define FIND(array, count, id) find_by_id(array, count, sizeof(*(array)), id)

#endif
