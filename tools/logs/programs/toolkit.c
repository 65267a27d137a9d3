/* Building and loading CUDA code: nvcc, CMake, extensions and the dynamic loader. */
#include "logs/programs/program.h"

#define NOT_FOUND(library) \
    FAILS(library "~: cannot open shared object", LOAD, MISSING_PART, .may_be_logged = true)
#define OLD_COMPILER                                                      \
    .why = "says that this compiler doesn't know the GPU's architecture", \
    .fix =                                                                \
        "Use a CUDA toolkit that supports this GPU, or name only architectures that this one has"
#define HOST_COMPILER                                                 \
    .why = "says that this nvcc doesn't support the host's compiler", \
    .fix = "Name an older compiler with nvcc's -ccbin, or use a newer CUDA toolkit"
#define OTHER_TORCH                                                                             \
    .why = "shows an extension that was built for another release of PyTorch",                  \
    .fix = "Install the extension's build for this PyTorch and CUDA, or rebuild it with pip's " \
           "--no-build-isolation --no-cache-dir"

static const struct message messages[] = {
    NAMES("CUDA_HOME environment variable is not set", TOOLKIT_MISSING, SHOWN),
    /* A job script that only asks for its version goes on. */
    WARNS("nvcc: command not found", TOOLKIT_MISSING, LIKELY),
    WARNS("nvcc: not found", TOOLKIT_MISSING, LIKELY),
    NAMES("nvcc: No such file", TOOLKIT_MISSING, LIKELY),
    NAMES("nvcc not found", TOOLKIT_MISSING, LIKELY),
    WARNS("nvcc was not found", TOOLKIT_MISSING, LIKELY),
    NAMES("nvcc is not recognized as", TOOLKIT_MISSING, LIKELY),
    NAMES("No such file or directory: nvcc", TOOLKIT_MISSING, LIKELY),
    NAMES("No such file or directory: ~~/nvcc", TOOLKIT_MISSING, LIKELY),
    NAMES("Could not find nvcc", TOOLKIT_MISSING, LIKELY),
    NAMES("Failed to find nvcc", TOOLKIT_MISSING, LIKELY),
    NAMES("nvcc binary could not be located", TOOLKIT_MISSING, LIKELY),
    NAMES("No CMAKE_CUDA_COMPILER could be found", TOOLKIT_MISSING, LIKELY),
    NAMES("No CUDA toolset found", TOOLKIT_MISSING, LIKELY,
          .fix =
              "Install the CUDA toolkit with its Visual Studio integration, after Visual Studio"),
    NAMES("CUDA Toolkit not found", TOOLKIT_MISSING, LIKELY),
    NAMES("Could NOT find CUDA (missing", TOOLKIT_MISSING, LIKELY),
    NAMES("Could NOT find CUDAToolkit", TOOLKIT_MISSING, LIKELY),
    NAMES("Specify CUDA_TOOLKIT_ROOT_DIR", TOOLKIT_MISSING, LIKELY),
    NAMES("fatal error: cu~.h: No such file", TOOLKIT_MISSING, LIKELY),
    NAMES("Cannot open include file: cu~.h", TOOLKIT_MISSING, LIKELY),
    NAMES("Cannot find ptxas", TOOLKIT_MISSING, LIKELY),
    NAMES("libNVVM cannot be found", TOOLKIT_MISSING, LIKELY),
    NAMES("Unsupported gpu architecture compute_", UNSUPPORTED_ARCH, LIKELY, OLD_COMPILER),
    NAMES("Unsupported gpu architecture sm_", UNSUPPORTED_ARCH, LIKELY, OLD_COMPILER),
    NAMES("is not defined for option gpu-", UNSUPPORTED_ARCH, LIKELY, OLD_COMPILER),
    NAMES("invalid value for --gpu-architecture", UNSUPPORTED_ARCH, LIKELY, OLD_COMPILER),
    NAMES("Unknown CUDA arch (", UNSUPPORTED_ARCH, LIKELY, OLD_COMPILER),
    NAMES("The detected CUDA version (~) mismatches the version that was used to compile",
          LIBRARY_MISMATCH, SHOWN,
          .fix = "Install the CUDA toolkit of the release that torch.version.cuda names, and point "
                 "CUDA_HOME at it"),
    NAMES("Cuda extensions are being compiled with a version of Cuda that does not match",
          LIBRARY_MISMATCH, SHOWN),
    NAMES("undefined symbol: __nvJitLink", LIBRARY_MISMATCH, SHOWN,
          .fix = "Take the system's CUDA out of LD_LIBRARY_PATH, so that the libnvJitLink of the "
                 "framework's own packages is loaded"),
    NAMES("undefined symbol: ~~~~, version libcu", LIBRARY_MISMATCH, LIKELY,
          .clue = CLUE_LIBRARY_MISMATCH),
    NAMES("undefined symbol: nccl", LIBRARY_MISMATCH, LIKELY),
    NAMES("undefined symbol: cuda", LIBRARY_MISMATCH, LIKELY),
    NAMES("undefined symbol: cublas", LIBRARY_MISMATCH, LIKELY),
    NAMES("undefined symbol: cudnn", LIBRARY_MISMATCH, LIKELY),
    NAMES("undefined symbol: cupti", LIBRARY_MISMATCH, LIKELY),
    NAMES("undefined symbol: _ZN~c10", LIBRARY_MISMATCH, LIKELY, OTHER_TORCH),
    NAMES("undefined symbol: _ZN2at", LIBRARY_MISMATCH, LIKELY, OTHER_TORCH),
    NAMES("undefined symbol: _ZNK2at", LIBRARY_MISMATCH, LIKELY, OTHER_TORCH),
    NAMES("undefined symbol: _ZN~torch", LIBRARY_MISMATCH, LIKELY, OTHER_TORCH),
    NAMES("not defined in file libcu", LIBRARY_MISMATCH, LIKELY),
    NAMES("version libcu~ not found", LIBRARY_MISMATCH, LIKELY),
    FAILS("libcuda.so~: cannot open shared object", START, NO_DEVICE, .clue = CLUE_NO_DRIVER,
          .may_be_logged = true),
    /* cuDNN 8 goes on with other engines. */
    FAILS("Could not load library libnvrtc.so. Error: ~: cannot open shared object", LOAD,
          MISSING_PART, .weight = WEIGHT_WARNING),
    NOT_FOUND("libcudart"),
    NOT_FOUND("libcublas"),
    NOT_FOUND("libcudnn"),
    NOT_FOUND("libcufft"),
    NOT_FOUND("libcurand"),
    NOT_FOUND("libcusolver"),
    NOT_FOUND("libcusparse"),
    NOT_FOUND("libcupti"),
    NOT_FOUND("libnccl"),
    NOT_FOUND("libnvinfer"),
    NOT_FOUND("libnvrtc"),
    NOT_FOUND("libnvJitLink"),
    NOT_FOUND("libnvToolsExt"),
    NOT_FOUND("libnpp"),
    NOT_FOUND("libcufile"),
    NOT_FOUND("libnvshmem"),
    NOT_FOUND("libtorch_cuda"),
    NOT_FOUND("libc10_cuda"),
    NAMES("libcu~ not found in the system path", LIBRARY_MISSING, LIKELY),
    NAMES("Could not locate cu~.dll", LIBRARY_MISSING, LIKELY),
    NAMES("Could not find cu~.dll", LIBRARY_MISSING, LIKELY),
    NAMES("failed to open libnvrtc-builtins", LIBRARY_MISSING, LIKELY),
    NAMES("failed to open nvrtc-builtins", LIBRARY_MISSING, LIKELY),
    NAMES("DLL load failed while importing ~cuda", LIBRARY_MISMATCH, FAVOURED, .clue = CLUE_WINDOWS,
          .why = "says that a CUDA extension did not load, as when it was built for another CUDA "
                 "or PyTorch"),
    NAMES("Error loading ~~~\\cu~.dll or one of its dependencies", LIBRARY_MISSING, FAVOURED,
          .clue = CLUE_WINDOWS, .is_echo = true),
    NAMES("Could not find CUDA.", TOOLKIT_MISSING, LIKELY),
    NAMES("CUDA_TOOLKIT_ROOT_DIR not found", TOOLKIT_MISSING, LIKELY),
    NAMES("Command nvcc not found", TOOLKIT_MISSING, LIKELY),
    NAMES("ptxas: not found", TOOLKIT_MISSING, LIKELY),
    NAMES("ptxas: command not found", TOOLKIT_MISSING, LIKELY),
    NAMES("No such file or directory: ~~ptxas", TOOLKIT_MISSING, LIKELY),
    NAMES("Missing libdevice file", TOOLKIT_MISSING, LIKELY),
    NAMES("cannot find libdevice for", TOOLKIT_MISSING, LIKELY),
    NAMES("cannot find -lcu", LIBRARY_MISSING, FAVOURED),
    NAMES("unsupported GNU version", LIBRARY_MISMATCH, LIKELY, HOST_COMPILER),
    NAMES("unsupported Microsoft Visual Studio version", LIBRARY_MISMATCH, LIKELY, HOST_COMPILER),
    NAMES("Unsupported .version {number}.{number}; current version is", LIBRARY_MISMATCH, FAVOURED,
          .why = "says that the PTX is newer than the ptxas or the driver that must compile it"),
};

const struct program program_toolkit = {
    MESSAGES(messages),
};
