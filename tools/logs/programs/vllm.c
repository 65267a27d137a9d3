/* The messages of vLLM and SGLang. Their other failures are PyTorch's. */
#include "logs/programs/program.h"

#define SHORTER \
    "Lower --max-model-len to what the message says fits, or raise --gpu-memory-utilization"
#define NO_CACHE                                                                                \
    "says that the weights and activations leave nothing of the server's share of the GPU for " \
    "its cache"
#define TOO_FEW                                                   \
    .why = "says that more GPUs were asked for than are visible", \
    .fix = "Lower --tensor-parallel-size, or make more GPUs visible"

static const struct message messages[] = {
    WARNS("from vllm._C with ImportError(libcudart~: cannot open shared object", LIBRARY_MISSING,
          LIKELY),
    NAMES("max seq len ({number}) is larger than the maximum number of tokens", KV_CACHE_TOO_SMALL,
          SHOWN, .fix = SHORTER),
    NAMES("To serve at least one request with the model~max seq len", KV_CACHE_TOO_SMALL, SHOWN,
          .fix = SHORTER),
    NAMES("KV cache is needed, which is larger than the available", KV_CACHE_TOO_SMALL, SHOWN,
          .fix = SHORTER),
    NAMES("larger than the maximum number of tokens that can be stored", KV_CACHE_TOO_SMALL, SHOWN,
          .fix = SHORTER),
    NAMES("No available memory for the cache blocks", KV_CACHE_TOO_SMALL, LIKELY, .why = NO_CACHE,
          .fix = "Raise --gpu-memory-utilization, lower --max-model-len or --max-num-seqs, or use "
                 "a quantized model or more GPUs"),
    NAMES("Not enough memory. Please try to increase --mem-fraction-static", KV_CACHE_TOO_SMALL,
          LIKELY, .why = NO_CACHE,
          .fix = "Raise --mem-fraction-static, or use a quantized model or more GPUs"),
    NAMES("Free memory on device ~({free}/{total}) on startup is less than desired", OTHER_PROCESS,
          LIKELY,
          .why =
              "says that less of the GPU was free at the start than the share that vLLM is to take",
          .fix = "Stop what else holds the GPU, or lower --gpu-memory-utilization to what is free"),
    NAMES("Error in memory profiling. Initial free memory", OTHER_PROCESS, LIKELY,
          .why = "says that memory was freed while vLLM measured its own use, so another process "
                 "shares the GPU"),
    NAMES("The memory capacity is unbalanced. Some GPUs may be occupied", OTHER_PROCESS, LIKELY),
    NO_ROOM("CUDA out of memory occurred when warming up"),
    NO_ROOM("not enough GPU memory. This could be caused"),
    NAMES("Bfloat16 is only supported on GPUs with compute capability", UNSUPPORTED_ARCH, SHOWN,
          .fix = "Pass --dtype=half"),
    NAMES("is not supported for the current GPU. Minimum capability", UNSUPPORTED_ARCH, SHOWN,
          .fix = "Use a model with another quantization, or a newer GPU"),
    NAMES("Quantization scheme is not supported for", UNSUPPORTED_ARCH, LIKELY),
    NAMES("Failed to infer device type", NO_DEVICE, FAVOURED),
    NAMES("number of required GPUs exceeds the total number of available", BAD_ARGUMENT, LIKELY,
          TOO_FEW),
    NAMES("World size ({number}) is larger than the number of available GPUs", BAD_ARGUMENT, LIKELY,
          TOO_FEW),
    SIGN("/vllm/"),
    SIGN("EngineCore"),
    NAMES("exceeds available Mamba cache blocks", KV_CACHE_TOO_SMALL, LIKELY,
          .fix = "Lower --max-num-seqs, or raise --gpu-memory-utilization"),
};

const struct program program_vllm = {
    MESSAGES(messages),
    .workload_fix = "Lower --max-model-len or --max-num-seqs, or use a quantized model or more "
                    "GPUs (--tensor-parallel-size)",
};
