/* What a log says, in a fixed size however long the log is. Nothing here is a judgement yet.
 * Every number may be UNKNOWN and every text empty. */
#ifndef TOOLS_LOGS_LOG_H
#define TOOLS_LOGS_LOG_H

#include "base/text.h"
#include "cuda/frameworks/framework.h"
#include "cuda/status.h"
#include "diagnosis/cause.h"

enum {
    LOG_FAILURE_LIMIT = 24,
    LOG_GPU_LIMIT = 16,
    LOG_HOLDER_LIMIT = 8,
    LOG_QUOTE_LIMIT = 4,
    LOG_SETTING_LIMIT = 32,
    FRACTION_ONE = 1000000, /* fractions are kept in millionths */
};

enum {
#define PROGRAM(name) PROGRAM_INDEX_##name,
#include "logs/programs/programs.def"
#undef PROGRAM
    PROGRAM_COUNT
};

/* The numbers that a message can hold. */
enum slot {
    SLOT_GPU,
    SLOT_PID,
    SLOT_CODE,   /* a status by its number */
    SLOT_NUMBER, /* read only to get past it */
    SLOT_FRACTION,
    SLOT_REQUEST,
    SLOT_TOTAL,
    SLOT_FREE,
    SLOT_POOL,
    SLOT_ALLOCATED, /* live data in the framework's allocator */
    SLOT_CACHED,    /* what the allocator keeps beyond that */
    SLOT_RESERVED,  /* both together */
    SLOT_PROCESS,   /* all that this process holds */
    SLOT_CAP,       /* a limit that the program set on its allocator */
    SLOT_HELD,
    SLOT_COUNT,
};

/* What a message shows by being there at all. */
enum clue {
    CLUE_NONE,
    CLUE_WINDOWS,
    CLUE_RANKS,
    CLUE_SEVERAL_GPUS,
    CLUE_WORKED_BEFORE,
    CLUE_MEMORY_LIMIT,
    CLUE_LAUNCH_BLOCKING,
    CLUE_STICKY,
    CLUE_FORK,
    CLUE_HUGE_TENSOR,
    CLUE_HOST_MEMORY,
    CLUE_JOB_OOM_KILL, /* the kills stand together, from here to CLUE_SIGKILL */
    CLUE_KERNEL_OOM_KILL,
    CLUE_WORKER_KILLED,
    CLUE_CONTAINER_OOM_KILL,
    CLUE_MONITOR_OOM_KILL,
    CLUE_SIGKILL,
    CLUE_STOPPED,
    CLUE_SUSPEND,
    CLUE_CONTAINER,
    CLUE_FILE_LIMIT,
    CLUE_NO_DRIVER,
    CLUE_HIDDEN_GPUS,
    CLUE_OLD_DRIVER,
    CLUE_DRIVER_MISMATCH,
    CLUE_LIBRARY_MISMATCH,
    CLUE_CUDNN_MISSING,
    CLUE_CUBLAS_MISSING,
    CLUE_ARCH,
    CLUE_PTX_ONLY,
    CLUE_EXCLUSIVE,
    CLUE_GPU_LOST,
    CLUE_COUNT,
};

/* Scores only order the candidates. Each name is the least score of its band. */
enum score {
    SCORE_REMOTE = 10,
    SCORE_POSSIBLE = 30, /* it fits, but so do others */
    SCORE_FAVOURED = 50, /* still only possible, but the usual one in such a log */
    SCORE_LIKELY = 70,   /* a figure or a message speaks for it */
    SCORE_SHOWN = 90,    /* the log leaves no doubt */
};

/* How much a failure counts, the gravest first. */
enum weight {
    WEIGHT_FAILURE,
    WEIGHT_FALLBACK, /* a framework goes on from here, on the CPU or with less */
    WEIGHT_SURVIVED, /* the log shows the work going on after it */
    WEIGHT_WARNING,  /* a library that didn't load, and that the program may never need */
    WEIGHT_REFUSAL,  /* a pool's request, which it repeats for a tenth less */
    WEIGHT_MENTION,  /* a status in no known message, perhaps in the prose around the log */
};

struct log_holder {
    int64_t pid;
    int64_t bytes;
    bool graphics;
    char name[64];
};

struct log_holders {
    struct log_holder largest[LOG_HOLDER_LIMIT]; /* in falling order */
    size_t count;
};

struct log_failure {
    uint64_t kind; /* what repeats have in common, as one number for speed */
    enum weight weight;
    enum status_class meaning;
    enum purpose purpose;
    const char *status_prefix; /* with the name, it makes `status`; both are NULL for none */
    const char *status_name;
    const struct message *message;
    const struct program *source; /* NULL unless the wording is a framework's */
    bool prefixed;                /* a logger's prefix stands before it, so it is no quotation */
    bool handled;                 /* the program said that it would try something else */
    int64_t code;                 /* today's, of the driver, cudart or cuDNN; else 0 */
    int64_t line;
    int64_t order;     /* among all messages, as a log may be one line */
    int64_t last_line; /* among its repeats */
    int64_t steps;     /* of the program's work, since the last repeat */
    int64_t count;
    int64_t least_request_bytes; /* among its repeats */
    int64_t values[SLOT_COUNT];
    struct log_holders holders;
    char call[48];
    char status[64];
    char text[256];
};

/* A GPU as the framework announced it at its start. */
struct log_device {
    int64_t total_bytes;
    int64_t free_bytes;
    int64_t pool_bytes;
};

/* A GPU in nvidia-smi's table. */
struct log_card {
    int64_t total_bytes;
    int64_t used_bytes;
    int64_t graphics_bytes;
    int64_t compute_bytes;
    bool sizes_hidden; /* under WDDM every process has N/A */
    struct log_holders holders;
};

struct log_table {
    struct log_card cards[LOG_GPU_LIMIT];
    int64_t card_count;
    int64_t next_card; /* named, and waiting for its memory cell */
    bool lists_processes;
    bool before_run;
    bool wddm;
    bool closed; /* later tables are passed over */
};

struct log_program {
    bool is_seen;
    int release; /* the oldest major version that its messages show, or 0 */
};

/* Lines that plainly tell of a failure, known or not, since the program last made progress. */
struct log_ending {
    struct log_quote {
        int64_t line;
        char text[1200];       /* the line as it stands, until the log is closed */
    } quotes[LOG_QUOTE_LIMIT]; /* the first few, and the last */
    size_t count;
    int64_t steps;     /* of the program's work, since the last of them */
    int64_t echo_line; /* the last that launchers and runtimes print after any failure */
    int64_t first_fatal_line;
    const struct message *first_fatal; /* these two count only with their lines */
    const struct message *last_fatal;
    int64_t fatal_line; /* the last exception or crash that is no echo of another, or 0 */
    int64_t known_line; /* in which the last known failure's message ends */
    int64_t other_line; /* after that, the log's last complaint if it is not of the GPU, or 0 */
};

/* The launch behind a fault, where the log has cuwhy's own message of it. */
struct log_launch {
    int64_t line; /* or 0 */
    bool is_doubtful;
    bool has_timed_out;
    char site[256];
    char kernel[256];
    const struct common_assert *assertion; /* or NULL */
};

struct log {
    struct log_failure failures[LOG_FAILURE_LIMIT]; /* distinct ones, in the log's order */
    size_t failure_count;
    bool failed;          /* one of them has WEIGHT_FAILURE */
    bool awaits_progress; /* a step of the work would change something */
    bool started;         /* a framework has announced a GPU, or failed */
    int64_t detailed;     /* the failure that further figures belong to */
    int64_t last_device;  /* the GPU that was announced last */
    struct log_device devices[LOG_GPU_LIMIT];
    struct log_table table;
    int64_t fraction;
    int64_t fraction_line;
    int64_t fraction_order;
    int64_t order;                          /* how many messages there were */
    int64_t progress_line;                  /* the last that showed a step of the work */
    const struct message *progress_message; /* the first on that line */
    int64_t recovery_line; /* the last that said that the program tries something else */
    struct log_ending ending;
    struct log_launch launch;
    int64_t visible_gpu;       /* the first in CUDA_VISIBLE_DEVICES */
    int64_t clues[CLUE_COUNT]; /* the first line of each, or 0 */
    struct log_program programs[PROGRAM_COUNT];
    struct line settings[LOG_SETTING_LIMIT]; /* of frameworks, as NAME=value */
    int64_t setting_orders[LOG_SETTING_LIMIT];
    int64_t setting_count;
};

/* Reads plain or gzipped text to its end, in constant memory, and closes the descriptor. Returns
 * NULL, or why the input is no readable log. */
const char *log_read(struct log *log, int descriptor);

#endif
