/* TensorFlow's own messages and settings. Those that JAX prints too are in xla.c. */
#include "cuda/frameworks/variables.h"
#include "logs/programs/program.h"

#define GROWS .setting = TENSORFLOW_GROWTH "=true"

const struct framework *const usual_pool_framework = &framework_tensorflow;

static const struct message messages[] = {
    DEVICE("Found device {gpu} with properties"),
    DEVICE("deviceMemorySize: {total}", .release = 2),
    DEVICE("Creating TensorFlow device (/", .release = 1),
    DEVICE("Created TensorFlow device (~GPU:{gpu} with {pool} memory"),
    DEVICE("Created device /~GPU:{gpu} with {pool} memory", .release = 2),
    ROW("setting because the " TENSORFLOW_GROWTH " environment variable is set", ROLE_CLUE, GROWS),
    FAILS("OOM when allocating tensor ~~~ by allocator GPU_{gpu}_bfc", DEVICE_MEMORY, NO_MEMORY),
    NAMES("OOM when allocating tensor ~~~ device:CPU", HOST_MEMORY, LIKELY),
    FAILS("OOM when allocating tensor", DEVICE_MEMORY, NO_MEMORY, .weight = WEIGHT_MENTION),
    FAILS("Failed to get convolution algorithm", HANDLE, INTERNAL),
    FAILS("DNN library is not found", HANDLE, MISSING_PART),
    FAILS("Blas GEMM launch failed", HANDLE, INTERNAL),
    FAILS("Blas SGEMM launch failed", HANDLE, INTERNAL),
    FAILS("Blas xGEMM launch failed", HANDLE, INTERNAL),
    SIGN("\\tensorflow\\", .clue = CLUE_WINDOWS),
    SIGN("external/local_xla", .release = 2),
    SIGN("client/session.py", .release = 1),
    SIGN("ConfigProto", .release = 1),
    SIGN("tensorflow/"),
    SIGN("tensorflow\\"),
    SIGN("tensorflow.python"),
    SETTING("allow_growth = True", GROWS),
    SETTING("set_memory_growth(~, True", GROWS),
    VARIABLE(TENSORFLOW_GROWTH, "true", GROWS),
    SETTING("memory_limit = {number}", .clue = CLUE_MEMORY_LIMIT),
    SHOWS("was not built with CUDA kernel binaries compatible", PTX_ONLY),
};

const struct program program_tensorflow = {
    MESSAGES(messages),
    .framework = &framework_tensorflow,
    .last_release_with_free_memory = 1,
};
