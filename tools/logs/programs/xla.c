/* The messages that TensorFlow and JAX share. */
#include "logs/programs/program.h"

#define NOT_LOADED(name, ...)                                                                   \
    FAILS("Could not load dynamic library " name, LOAD, MISSING_PART, .weight = WEIGHT_WARNING, \
          __VA_ARGS__)

#define NOT_STARTED(rest, ...)                                              \
    FAILS("failed call to cuInit: " rest, START, UNKNOWN, .call = "cuInit", \
          .weight = WEIGHT_FALLBACK, __VA_ARGS__)

#define NVCC_PACKAGE                                                                            \
    "Install the toolkit or the nvidia-cuda-nvcc package, put its bin folder on PATH, and set " \
    "XLA_FLAGS=--xla_gpu_cuda_data_dir to its folder"
#define BFC_FULL "Allocator (GPU_{gpu}_bfc) ran out of memory trying to allocate {request}"

static const struct message messages[] = {
    DEVICE_FIGURES("totalMemory: {total}~~freeMemory: {free}"), /* also "Total memory:" */
    DEVICE("XLA backend allocating {pool}~on device {gpu} for BFC"),
    FAILS("failed to create cublas handle: {status}", HANDLE, OTHER, .call = "cublasCreate"),
    FAILS("failed to create cublas handle", HANDLE, INTERNAL, .call = "cublasCreate"),
    FAILS("could not create cudnn handle: {status}", HANDLE, OTHER, .call = "cudnnCreate"),
    FAILS("could not create cudnn handle", HANDLE, INTERNAL, .call = "cudnnCreate"),
    FAILS("could not destroy cudnn handle: {status}", CLEANUP, OTHER, .call = "cudnnDestroy"),
    MORE_FIGURES("Memory usage: {free} free, {total} total"),
    FAILS("failed to allocate {held} ({request}) from device~{status}", DEVICE_MEMORY, OTHER,
          .call = "cuMemAlloc", .weight = WEIGHT_REFUSAL),
    FAILS("failed to allocate {request} from device~{status}", DEVICE_MEMORY, OTHER,
          .call = "cuMemAlloc", .weight = WEIGHT_REFUSAL),
    FAILS("failed to alloc {request} on host: ~{status}", HOST_MEMORY, OTHER,
          .call = "cuMemHostAlloc", .weight = WEIGHT_FALLBACK),
    HARMLESS(BFC_FULL ". The caller indicates that this is not a failure"),
    HARMLESS(BFC_FULL " with freed_by_count={number}. The caller indicates"),
    FAILS(BFC_FULL, DEVICE_MEMORY, NO_MEMORY),
    FAILS("Ran out of memory trying to allocate {request}. See logs", DEVICE_MEMORY, NO_MEMORY),
    DEVICE_FIGURES("Limit: {pool}~InUse:"),
    FAILS("Out of memory while trying to allocate {request}", DEVICE_MEMORY, NO_MEMORY),
    NOT_STARTED("~~UNKNOWN ERROR (303)", .clue = CLUE_NO_DRIVER),
    NOT_STARTED("~~{status}"),
    NOT_STARTED(""),
    FAILS("failed call to cuDevicePrimaryCtxRetain: {status}", CONTEXT, OTHER,
          .call = "cuDevicePrimaryCtxRetain"),
    FAILS("failed call to {call}: {status}", OTHER, OTHER),
    FAILS("failed to run cuBLAS routine {call}: {status}", COMPUTE, OTHER),
    FAILS("failed to enqueue convolution on stream: {status}", COMPUTE, OTHER),
    FAILS("Failed to get module function ~~: {status}", LOAD, OTHER, .call = "cuModuleGetFunction"),
    FAILS("Failed to load in-memory CUBIN~~: {status}", LOAD, OTHER),
    FAILS("DNN library initialization failed", HANDLE, INTERNAL),
    FAILS("Loaded runtime CuDNN library: ~ but source was compiled with", LOAD, MISMATCHED_PART,
          .clue = CLUE_LIBRARY_MISMATCH),
    NOT_LOADED("libcuda.so", .clue = CLUE_NO_DRIVER),
    NOT_LOADED("nvcuda.dll", .clue = CLUE_NO_DRIVER),
    NOT_LOADED("libcudnn~;", .clue = CLUE_CUDNN_MISSING),
    NOT_LOADED("cudnn~;", .clue = CLUE_CUDNN_MISSING),
    NOT_LOADED("libcublas~;", .clue = CLUE_CUBLAS_MISSING),
    NOT_LOADED("cublas~;", .clue = CLUE_CUBLAS_MISSING),
    NOT_LOADED("libcudart~;"),
    NOT_LOADED("cudart~;"),
    HARMLESS("Could not load dynamic library libnvinfer~~~: cannot open shared object"),
    HARMLESS("dlerror: ~: cannot open shared object"),
    NOT_LOADED("libcu~;"),
    NAMES("libdevice not found at", TOOLKIT_MISSING, SHOWN, .fix = NVCC_PACKAGE),
    NAMES("Can't find libdevice directory", TOOLKIT_MISSING, LIKELY, .weight = WEIGHT_WARNING,
          .fix = NVCC_PACKAGE),
    NAMES("Couldn't invoke ptxas", TOOLKIT_MISSING, LIKELY, .weight = WEIGHT_WARNING,
          .fix = NVCC_PACKAGE),
    NAMES("Failed to launch ptxas", TOOLKIT_MISSING, LIKELY, .weight = WEIGHT_WARNING,
          .fix = NVCC_PACKAGE),
    NAMES("ptxas returned an error during compilation~~Failed to launch ptxas", TOOLKIT_MISSING,
          LIKELY, .fix = NVCC_PACKAGE),
    NAMES("Couldn't find a suitable version of ptxas", TOOLKIT_MISSING, LIKELY,
          .fix = NVCC_PACKAGE),
    NAMES("No PTX compilation provider is available", TOOLKIT_MISSING, LIKELY, .fix = NVCC_PACKAGE),
    NAMES("Cannot dlopen some GPU libraries", LIBRARY_MISSING, LIKELY, .weight = WEIGHT_WARNING),
};

const struct program program_xla = {
    MESSAGES(messages),
    .framework = &framework_xla,
    .has_line_prefix = true,
    .warning_note = "only a warning, and harmless if TensorFlow is not meant to use the GPU",
};
