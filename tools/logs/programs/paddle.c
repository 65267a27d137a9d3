/* PaddlePaddle's messages. */
#include "logs/programs/program.h"

#define FULL "Out of memory error on GPU {gpu}. Cannot allocate "
#define GPU_BUILD "Uninstall paddlepaddle, and install paddlepaddle-gpu"

static const struct message messages[] = {
    NO_ROOM(FULL "{request} memory on GPU {gpu}, {held} memory has been allocated and available "
                 "memory is only {free}"),
    NO_ROOM(FULL "{request} memory on GPU {gpu}, available memory is only {free}"),
    NO_ROOM(FULL "{request}"),
    NO_ROOM("Out of memory error on GPU {gpu}"),
    MORE_FIGURES("Paddle memory state: allocated={allocated}, reserved={reserved}"),
    MORE_FIGURES("GPU memory state: available={free}, total={total}"),
    NAMES("GPU memory usage is limited to", POOL_LIMIT, FAVOURED + 5,
          .fix = "Raise FLAGS_gpu_memory_limit_mb"),
    FAILS("CUDA error({number}), {status}", OTHER, OTHER),
    FAILS("CUDA error({code})", OTHER, OTHER),
    FAILS("CUDNN error({number}), {status}", OTHER, OTHER),
    FAILS("CUBLAS error({number})~{status}", OTHER, OTHER),
    NAMES("third-party dynamic library (~) that Paddle depends on is not configured",
          LIBRARY_MISSING, LIKELY),
    NAMES("Cannot load cudnn shared library", LIBRARY_MISSING, LIKELY),
    NAMES("Cannot use GPU because you have installed CPU version", CPU_ONLY_BUILD, SHOWN,
          .fix = GPU_BUILD),
    NAMES("PaddlePaddle is not compiled with CUDA", CPU_ONLY_BUILD, SHOWN, .fix = GPU_BUILD),
    NAMES("Cannot use GPU because there is no GPU detected", NO_DEVICE, LIKELY),
    WARNS("You are using GPU version Paddle, but your CUDA device is not set properly", NO_DEVICE,
          FAVOURED),
    WARNS("GPU architecture in your current machine is ~ not compatible", UNSUPPORTED_ARCH, LIKELY,
          .clue = CLUE_ARCH),
    NAMES("Unsupported GPU architecture$", UNSUPPORTED_ARCH, LIKELY),
    NAMES("Fail to alloc memory of {number} size", HOST_MEMORY, LIKELY),
};

const struct program program_paddle = {
    MESSAGES(messages),
};
