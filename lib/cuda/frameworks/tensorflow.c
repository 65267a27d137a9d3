/* TensorFlow 1 and 2, with Keras. By default its pool takes nearly all of the free memory. */
#include "cuda/frameworks/framework.h"
#include "cuda/frameworks/variables.h"

#include <inttypes.h>
#include <string.h>

#define ALLOCATOR "TF_GPU_ALLOCATOR"
#define FRACTION "per_process_gpu_memory_fraction"

/* TensorFlow takes each of its values in one spelling, and ignores any other. */
static bool is(const char *value, const char *word)
{
    return value && strcmp(value, word) == 0;
}

static bool is_plain_allocator(const char *name)
{
    return is(name, "cuda_malloc");
}

static bool backs_off(variable_reader *read)
{
    const char *name = read(ALLOCATOR);
    return !is_plain_allocator(name) && !is(name, "cuda_malloc_async") && !is(name, "memory_guard");
}

static bool lacks_pool(struct variables variables)
{
    return is_plain_allocator(variables_get(variables, ALLOCATOR));
}

static bool preallocates(variable_reader *read)
{
    return !is(read(TENSORFLOW_GROWTH), "true");
}

static int64_t leaves_bytes(int64_t free_bytes, int compute_major)
{
    /* Up to 2.3 it goes by what is free, and later by the compute capability. */
    int64_t by_size = free_bytes < 2 * GIB ? 225 * MIB : max_of(300 * MIB, free_bytes / 20);
    int64_t by_generation = compute_major < 7   ? 500 * MIB
                            : compute_major < 8 ? 1050 * MIB
                                                : 1536 * MIB;
    return min_of(by_size, by_generation);
}

static bool pool_grows(struct variables variables)
{
    return is(variables_get(variables, TENSORFLOW_GROWTH), "true");
}

static const char *growth_setting(int release)
{
    if (release == 1)
        return "gpu_options.allow_growth = True in the session's ConfigProto";
    return release ? TENSORFLOW_GROWTH "=true"
                   : TENSORFLOW_GROWTH "=true (before 1.13, gpu_options.allow_growth = True)";
}

static void advise_pool_for_log(const struct situation *situation, struct advice *advice)
{
    ADVISE(advice, "Set ");
    if (!pool_grows(situation->variables))
        ADVISE(advice, "%s, or ", growth_setting(situation->release));
    if (situation->release < 2)
        ADVISE(advice, FRACTION "=0.%02" PRId64 " or less", situation->percent);
    else if (KNOWN(situation->limit_bytes))
        ADVISE(advice, "a memory_limit of %" PRId64 " or less on a logical device",
               situation->limit_bytes / MIB);
    else
        ADVISE(advice, "a memory_limit on a logical device");
}

/* A trace doesn't tell the release, and each has its own way to cap the pool. */
static void advise_pool(const struct situation *situation, struct advice *advice)
{
    if (lacks_pool(situation->variables)) {
        ADVISE(advice, "Use a smaller batch or model, as " ALLOCATOR " leaves no pool to shrink");
        return;
    }
    ADVISE(advice,
           "%s the pool at %" PRId64 "%% of the GPU with a memory_limit (in TensorFlow 1, " FRACTION
           " at 0.%02" PRId64 ")",
           pool_grows(situation->variables) ? "Cap" : "Set " TENSORFLOW_GROWTH "=true, or cap",
           situation->percent, situation->percent);
}

static void advise(enum advice_topic topic, const struct situation *situation,
                   struct advice *advice)
{
    switch (topic) {
    case ADVICE_SMALLER_POOL:
        advise_pool(situation, advice);
        break;
    case ADVICE_LARGER_POOL:
        ADVISE(advice,
               "Raise the logical device's memory_limit to %" PRId64 " (or " FRACTION
               " to 0.%02" PRId64 "), or set neither",
               situation->limit_bytes / MIB, situation->percent);
        break;
    case ADVICE_FRAGMENTATION:
        if (!variables_get(situation->variables, ALLOCATOR))
            ADVISE(advice, "Set " ALLOCATOR "=cuda_malloc_async");
        break;
    case ADVICE_KEEP_LESS:
        ADVISE(advice, "Where a list takes its results, keep a number or a host copy (.numpy())");
        break;
    case ADVICE_LOG_SMALLER_POOL:
        advise_pool_for_log(situation, advice);
        break;
    case ADVICE_LOG_GROWTH:
        ADVISE(advice, TENSORFLOW_GROWTH "=true");
        break;
    case ADVICE_LOG_FRACTION_NAME:
        ADVISE(advice, FRACTION);
        break;
    case ADVICE_LOG_LIMIT_NAME:
        ADVISE(advice, "memory_limit");
        break;
    default:
        break;
    }
}

static const struct activity_mark activity_marks[] = {
    /* In Keras 3, the layer's own __call__ has `self` in a cell, which tells no layers apart. */
    {"keras/src/ops/operation.py", "__call__", ACTIVITY_MODULE_CALL},
    {"/engine/base_layer.py", "__call__", ACTIVITY_MODULE_CALL},
    {"keras/src/layers/layer.py", "add_weight", ACTIVITY_LOADING},
    {"/engine/base_layer.py", "add_weight", ACTIVITY_LOADING},
    {"keras/src/optimizers/", "", ACTIVITY_OPTIMIZER},
    {"keras/optimizers/", "", ACTIVITY_OPTIMIZER},
    {"keras/optimizer_v2/", "", ACTIVITY_OPTIMIZER},
    /* A tape makes all layers' gradients from one stack, on the caller's thread. They pile up by
     * design, and must not count as the steps of a leak. */
    {"/python/eager/imperative_grad.py", "", ACTIVITY_SET_UP},
    {"", "", ACTIVITY_OTHER},
};

const struct framework framework_tensorflow = {
    .name = "TensorFlow",
    .id = "tensorflow",
    .owner = CUWHY_OWNER_TENSORFLOW,
    .built_on = &framework_xla,
    .library_marks = "libtensorflow _pywrap_tensorflow",
    .packages = {{"keras/", "Keras"},
                 {"tensorflow/", "TensorFlow"},
                 {"tensorflow_core/", ""},
                 {"tf_keras/", ""}},
    .is_run_from_python = true,
    .has_packaged_cudnn = true,
    .packaged_cudnn_release = 2,
    .variables = {TENSORFLOW_GROWTH, ALLOCATOR, "TF_CUDNN_WORKSPACE_LIMIT_IN_MB"},
    .allocator = ALLOCATOR_BFC,
    .allocator_name = "TensorFlow's pool",
    .activity_marks = activity_marks,
    .runs_graphs = true,
    .sizing = {.backs_off = backs_off, .preallocates = preallocates, .leaves_bytes = leaves_bytes},
    .pool_grows = pool_grows,
    .lacks_pool = lacks_pool,
    .advise = advise,
};
