/* ONNX Runtime's messages. Its arena says the same of the GPU's memory and the host's. */
#include "logs/programs/program.h"

#define NOT_LOADED                                                                            \
    "says that the CUDA provider did not load; most often the CUDA or cuDNN release that it " \
    "needs is absent"

static const struct message messages[] = {
    NAMES("Available memory of {number} is smaller than requested bytes", POOL_LIMIT, LIKELY,
          .fix = "Raise gpu_mem_limit in the CUDA provider's options, or set arena_extend_strategy "
                 "to kSameAsRequested"),
    NO_ROOM("Failed to allocate memory for requested buffer of size {request}$"),
    NO_ROOM("Failed to allocate memory for requested buffer"),
    FAILS("CUDA failure {number}: {status} ; GPU=~~~~expr=cudaMalloc(", DEVICE_MEMORY, OTHER,
          .call = "cudaMalloc"),
    FAILS("CUDA failure {number}: {status}", OTHER, OTHER),
    FAILS("CUDNN failure {number}: {status} ; GPU=~~~~expr={call}(", OTHER, OTHER),
    FAILS("CUDNN failure {number}: {status}", OTHER, OTHER),
    FAILS("CUBLAS failure {number}: {status} ; GPU=~~~~expr={call}(", OTHER, OTHER),
    FAILS("CUBLAS failure {number}: {status}", OTHER, OTHER),
    NAMES("LoadLibrary failed with error 126 ~~~~onnxruntime_providers_", LIBRARY_MISSING, LIKELY,
          .clue = CLUE_WINDOWS),
    /* It goes on with the CUDA provider. */
    FAILS("providers_tensorrt.so with error: ~: cannot open shared object", LOAD, MISSING_PART,
          .weight = WEIGHT_WARNING),
    NAMES("which depends on ~ which is missing", LIBRARY_MISSING, LIKELY, .clue = CLUE_WINDOWS),
    WARNS("Failed to create CUDAExecutionProvider", LIBRARY_MISSING, FAVOURED, .why = NOT_LOADED),
    NAMES("CUDA_PATH is set but CUDA wasn~t able to be loaded", LIBRARY_MISSING, FAVOURED,
          .why = NOT_LOADED),
    WARNS("Specified provider CUDAExecutionProvider is not in available provider", CPU_ONLY_BUILD,
          LIKELY,
          .fix =
              "Uninstall both onnxruntime and onnxruntime-gpu, then install only onnxruntime-gpu"),
    NAMES("CUDA execution provider is not enabled in this build", CPU_ONLY_BUILD, SHOWN),
    SIGN("ONNXRuntimeError"),
    NAMES("CUDNN_FE failure", LIBRARY_MISMATCH, FAVOURED + 1,
          .why = "says that cuDNN refused the provider's graph, as a release that doesn't suit the "
                 "provider or the GPU does"),
};

const struct program program_onnxruntime = {
    MESSAGES(messages),
    .workload_fix = "Use a smaller batch or input, or fewer sessions on the GPU",
};
