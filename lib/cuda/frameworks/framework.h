/* All that cuwhy knows of a framework: its names, files, settings, pool and advice. Each has one
 * file in this folder and one row in frameworks.def. Everything here is pure, and safe in any
 * thread and after a fork.
 *
 * Texts are arrays, not pointers, as every process that loads the shim would pay a relocation for
 * each pointer. Whatever doesn't apply to a framework is left zero. */
#ifndef LIB_CUDA_FRAMEWORKS_FRAMEWORK_H
#define LIB_CUDA_FRAMEWORKS_FRAMEWORK_H

#include "base/text.h"
#include "cuda/variables.h"
#include "cuwhy/trace.h"

enum allocator {
    ALLOCATOR_NONE,
    ALLOCATOR_CACHING, /* keeps freed blocks; when refused, flushes them and asks again */
    ALLOCATOR_BFC,     /* takes regions for good; when refused, asks for a tenth less */
};

/* Unless its comment says otherwise, a topic's advice is a sentence without its full stop. */
enum advice_topic {
    /* For a failure that the shim saw. */
    ADVICE_SMALLER_POOL, /* takes `percent` */
    ADVICE_LARGER_POOL,  /* takes `percent` and `limit_bytes` */
    ADVICE_FRAGMENTATION,
    ADVICE_KEEP_LESS,         /* for a line whose tensors pile up */
    ADVICE_FEWER_ACTIVATIONS, /* a clause to follow the advice to use a smaller batch */
    ADVICE_FLUSH,
    ADVICE_PIN_LESS, /* the settings that pin less, to stand in brackets */
    ADVICE_GPU_FOR_EACH_RANK,
    ADVICE_WRONG_DEVICE,
    ADVICE_UNSUPPORTED_ARCH, /* takes `arch` */
    /* For a log, which shows less, and may be of an old release. */
    ADVICE_LOG_SMALLER_POOL,  /* takes `percent` and `limit_bytes` */
    ADVICE_LOG_GROWTH,        /* the setting that makes the pool grow on demand */
    ADVICE_LOG_FRACTION_NAME, /* the name of the setting for the pool's share of the GPU */
    ADVICE_LOG_LIMIT_NAME,    /* and of the one for its size */
    ADVICE_LOG_FLUSH,
    ADVICE_LOG_FRAGMENTATION,
    ADVICE_LOG_WRONG_DEVICE,
    ADVICE_LOG_WHY_WRONG_DEVICE, /* why its cuDNN calls tend to fail with several GPUs */
    ADVICE_LOG_FORK,
};

/* What advice depends on. */
struct situation {
    struct variables variables; /* of the process, or those that a log shows to be set */
    int64_t percent;            /* of the GPU, that a pool could safely take */
    int64_t limit_bytes;        /* the same as a size, or UNKNOWN */
    const char *arch;           /* the GPU's, such as "sm_90" */
    int release;                /* the framework's major version; 0 if unknown */
    bool on_windows;
};

struct advice {
    char text[256]; /* empty if the framework has nothing of its own to say */
};
#define ADVISE(advice, ...) TEXT_APPEND((advice)->text, __VA_ARGS__)

/* The Python that empties a cache: module.function(), then .method() on its result if one is
 * named. Only public functions serve, as a framework's C++ is no stable interface. */
struct cache_flush {
    char module[16];
    char function[32];
    char method[16];
};

/* getenv's type. */
typedef char *variable_reader(const char *name);

/* How a BFC pool gets its size, so that the shim can keep room beside it. */
struct pool_sizing {
    /* False if another allocator is chosen, which takes a refusal as final. */
    bool (*backs_off)(variable_reader *read);
    /* False if the pool grows. It then asks for just what it needs, and can't do with less. */
    bool (*preallocates)(variable_reader *read);
    /* Whether a preallocated pool may take further regions. */
    bool (*extends)(variable_reader *read);
    /* For a pool that is sized from the free memory: the least that any release leaves of it. */
    int64_t (*leaves_bytes)(int64_t free_bytes, int compute_major);
    /* For a pool that is a fraction of the total: the first variable that is set gives it. */
    char fraction_variables[2][32];
    double default_fraction;
};

/* What a Python frame shows the program to be doing. The innermost frame that shows any decides. */
enum activity {
    ACTIVITY_OTHER,
    ACTIVITY_LOADING, /* making a model's weights, or moving them to the GPU */
    ACTIVITY_FORWARD,
    ACTIVITY_BACKWARD, /* calling the backward pass, which then runs on another thread */
    ACTIVITY_OPTIMIZER,
    ACTIVITY_SET_UP,      /* making something else that is meant to stay */
    ACTIVITY_MODULE_CALL, /* a forward pass, whose frame's first variable is the model or layer */
    ACTIVITY_COUNT,
};

/* An empty text matches anything. A list ends with a row that has no activity. */
struct activity_mark {
    char path[40]; /* a part of the file's path */
    char function[36];
    enum activity activity;
};

struct python_package {
    char folder[20];   /* under site-packages, with its slash */
    char shown_as[12]; /* where a stack hides its frames; if empty, they get no name */
};

struct framework {
    char name[16];
    char id[16]; /* in JSON, and as the name of its recovery step */
    /* Its number in traces. Zero for one that only `explain` tells apart. */
    enum cuwhy_owner owner;
    const struct framework *built_on; /* whose allocator and messages it uses */

    /* Its files. See marks.h for the marks. */
    char library_marks[80];         /* the libraries that call CUDA */
    char support_library_marks[16]; /* its others */
    /* Those of the first kind that lack its allocator, and may have NCCL and others linked in. */
    char bundling_library_marks[16];
    char header_folder[20];   /* whose inline functions end up in users' binaries */
    char backward_prefix[32]; /* how the C++ names of its backward pass's nodes begin */
    char backward_suffix[12];
    struct python_package packages[4];
    bool (*is_generated_file)(const char *path); /* Python that it writes as it runs */
    bool is_built_by_users; /* with their own code in it, so that its frames count as theirs */
    bool is_run_from_python;
    /* From this release on, cuDNN and its parts come from several Python packages. */
    bool has_packaged_cudnn;
    int packaged_cudnn_release;

    /* Whole names, never prefixes: TF_TOKEN_… is another tool's secret. Traces record these. */
    char variables[5][32];

    enum allocator allocator;
    char allocator_name[24]; /* as the subject of a refusal: "PyTorch's allocator" */
    const struct activity_mark *activity_marks; /* the first that matches a frame holds */
    char backward_thread[12]; /* how the names of its backward pass's threads begin */
    bool runs_graphs;    /* on its own threads, where one stack makes the tensors of all layers */
    char cache_name[20]; /* "PyTorch's cache" */
    char no_cache_variable[32]; /* the switch that turns the cache off */
    struct cache_flush device_flush;
    struct cache_flush host_flush;
    struct pool_sizing sizing;
    bool (*pool_grows)(struct variables variables);
    /* Whether an allocator is chosen that takes each tensor from the driver, and gives it back. */
    bool (*lacks_pool)(struct variables variables);
    int64_t cudnn_handles_for_leak; /* if a sound program may make more than is usual */

    /* Whether its pool is set to move free pieces together. May be NULL. */
    bool (*avoids_fragmentation)(struct variables variables);
    /* The limit that its variables give its pool on a card of this size, or 0. May be NULL. */
    int64_t (*pool_limit_bytes)(struct variables variables, int64_t total_bytes);
    /* Never advises what the situation shows to be set. */
    void (*advise)(enum advice_topic topic, const struct situation *situation,
                   struct advice *advice);
};

#define FRAMEWORK(name) extern const struct framework framework_##name;
#include "cuda/frameworks/frameworks.def"
#undef FRAMEWORK

/* In the order of frameworks.def, with NULL after the last. */
extern const struct framework *const all_frameworks[];
#define EACH_FRAMEWORK(name) \
    for (const struct framework *const *row_ = all_frameworks, *(name); ((name) = *row_); row_++)

/* Where there is no such framework these return one with all fields zero, and never NULL. */
const struct framework *framework_of_owner(int64_t owner);
const struct framework *framework_of_id(const char *id);

/* Whether this is any framework's. */
bool framework_has_support_library(const char *path);
bool framework_has_header(const char *path);
/* A backward pass runs in a thread with no Python, where the node's C++ name tells most. */
bool framework_has_backward_node(const char *function);

/* Whether the process of this evidence has loaded the framework. */
bool framework_is_loaded(const struct framework *framework, const struct evidence *evidence);

struct advice framework_advice(const struct framework *framework, enum advice_topic topic,
                               const struct situation *situation);
/* The advice of the first loaded framework that has any. The variables are the evidence's. */
struct advice framework_advice_of_loaded(const struct evidence *evidence, enum advice_topic topic,
                                         struct situation situation);
enum activity framework_activity(const struct framework *framework, const char *file,
                                 const char *function);
/* A framework that lacks its pool asks for just what it needs, as a pool that grows does. */
bool framework_lacks_pool(const struct framework *framework, struct variables variables);
bool framework_pool_grows(const struct framework *framework, struct variables variables);
/* `told_bytes` if the framework has told its pool's limit, else the variables', else UNLIMITED. */
int64_t framework_pool_limit_bytes(const struct framework *framework, int64_t told_bytes,
                                   struct variables variables, int64_t total_bytes);

#endif
