/* TensorRT's messages, from release 5 to 10. */
#include "logs/programs/program.h"

#define NO_ENGINE                                                                                 \
    "says that this TensorRT doesn't know the file's format: it is of another release, damaged, " \
    "or no engine"

static const struct message messages[] = {
    NAMES("engine plan file is generated on an incompatible device", ENGINE_MISMATCH, SHOWN),
    NAMES("engine plan file is not compatible with this version", ENGINE_MISMATCH, SHOWN),
    NAMES("Version tag does not match", ENGINE_MISMATCH, SHOWN),
    NAMES("Serialization assertion ~~Version~failed", ENGINE_MISMATCH, LIKELY),
    NAMES("Magic tag does not match", ENGINE_MISMATCH, FAVOURED, .why = NO_ENGINE),
    NAMES("Serialization assertion ~~magicTag", ENGINE_MISMATCH, FAVOURED, .why = NO_ENGINE),
    NAMES("Platform specific tag mismatch", ENGINE_MISMATCH, SHOWN),
    NAMES("Using an engine plan file across different models of devices", ENGINE_MISMATCH, POSSIBLE,
          .weight = WEIGHT_WARNING),
    HARMLESS("Skipping tactic ~~~ due to insufficient memory"),
    /* The builder reports each tactic that does not fit as an error, and takes another. */
    MILESTONE("Engine built in {fraction}"),
    MILESTONE("Engine generation completed in"),
    NO_ROOM("Cuda Runtime (out of memory)"),
    FAILS("Cuda Runtime ({status}", OTHER, OTHER),
    FAILS("Cuda Driver ({status}", OTHER, OTHER),
    FAILS("Cuda Error in ~: {number} ({status}", OTHER, OTHER),
    FAILS("Cuda Error in ~: {code}", OTHER, OTHER),
    FAILS("CUDA initialization failure with error: {code}", START, OTHER),
    FAILS("CUDA initialization failure with error {code}", START, OTHER),
    NO_ROOM("Requested amount of GPU memory ({request}) could not be allocated"),
    NO_ROOM("Error Code {number}: OutOfMemory"),
    NAMES("Target GPU SM {number} is not supported by this TensorRT", UNSUPPORTED_ARCH, SHOWN),
    NAMES("Unsupported SM: 0x", UNSUPPORTED_ARCH, LIKELY),
    NAMES("Try increasing the workspace size", POOL_LIMIT, FAVOURED,
          .fix = "Raise the builder's workspace limit"),
    NAMES("TensorRT was linked against ~ but loaded", LIBRARY_MISMATCH, POSSIBLE,
          .weight = WEIGHT_WARNING),
    NAMES("Unexpected call to stub", ENGINE_MISMATCH, FAVOURED, .why = NO_ENGINE),
    NAMES("Mismatch between allocated memory size and expected size of serialized", ENGINE_MISMATCH,
          FAVOURED, .why = NO_ENGINE),
};

const struct program program_tensorrt = {
    MESSAGES(messages),
    .workload_fix = "Build the engine for smaller shapes or with lower precision, or load fewer "
                    "engines at once",
};
