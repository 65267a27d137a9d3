/* Statuses in a log: by name, or in the words of cudaGetErrorString and its like. */
#include "logs/match.h"

#include <string.h>

/* cuDNN 9 numbers its failures above all of the driver's, so the number alone tells which it is. */
#define FIRST_CUDNN_9_CODE 1000

enum family {
    FAMILY_DRIVER,
    FAMILY_CUDART,
    FAMILY_OLD_CUDART = FAMILY_CUDART,
    FAMILY_CUBLAS,
    FAMILY_CUDNN,
    FAMILY_OLD_CUDNN = FAMILY_CUDNN,
};

static const char *const prefixes[] = {"CUDA_ERROR_", "cudaError", "CUBLAS_STATUS_",
                                       "CUDNN_STATUS_"};

static const struct row {
    enum family family;
    enum status_class meaning;
    const char *name;
    int code;
} rows[] = {
#define STATUS(family, code, name, meaning)   \
    {FAMILY_##family, STATUS_##meaning, name, \
     FAMILY_##family == FAMILY_CUDNN && (code) >= FIRST_CUDNN_9_CODE ? (code) : 0},
#define CUDA(code, driver, cudart, meaning)          \
    {FAMILY_DRIVER, STATUS_##meaning, driver, code}, \
        {FAMILY_CUDART, STATUS_##meaning, cudart, code},
#include "cuda/statuses.def"
#undef CUDA
#undef STATUS
};

static const struct {
    const char *words;
    const char *name;
} wordings[] = {
    {"out of memory", "cudaErrorMemoryAllocation"},
    {"initialization error", "cudaErrorInitializationError"},
    {"invalid argument", "cudaErrorInvalidValue"},
    {"invalid configuration argument", "cudaErrorInvalidConfiguration"},
    {"invalid device ordinal", "cudaErrorInvalidDevice"},
    {"invalid device function", "cudaErrorInvalidDeviceFunction"},
    {"invalid resource handle", "cudaErrorInvalidResourceHandle"},
    {"no CUDA-capable device is detected", "cudaErrorNoDevice"},
    {"no kernel image is available", "cudaErrorNoKernelImageForDevice"},
    {"CUDA driver version is insufficient", "cudaErrorInsufficientDriver"},
    {"CUDA driver is a stub library", "cudaErrorStubLibrary"},
    {"the provided PTX was compiled with an unsupported", "cudaErrorUnsupportedPtxVersion"},
    {"system has unsupported display driver", "cudaErrorSystemDriverMismatch"},
    {"forward compatibility was attempted", "cudaErrorCompatNotSupportedOnDevice"},
    {"all CUDA-capable devices are busy", "cudaErrorDevicesUnavailable"},
    {"CUDA-capable device(s) is/are busy", "cudaErrorDevicesUnavailable"},
    {"device-side assert triggered", "cudaErrorAssert"},
    {"an illegal memory access was encountered", "cudaErrorIllegalAddress"},
    {"an illegal instruction was encountered", "cudaErrorIllegalInstruction"},
    {"misaligned address", "cudaErrorMisalignedAddress"},
    {"unspecified launch failure", "cudaErrorLaunchFailure"},
    {"the launch timed out", "cudaErrorLaunchTimeout"},
    {"too many resources requested for launch", "cudaErrorLaunchOutOfResources"},
    {"uncorrectable ECC error", "cudaErrorECCUncorrectable"},
    {"uncorrectable NVLink error", "cudaErrorNvlinkUncorrectable"},
    {"operation not permitted when stream is capturing", "cudaErrorStreamCaptureUnsupported"},
    {"operation failed due to a previous error during capture",
     "cudaErrorStreamCaptureInvalidated"},
    {"operation not supported", "cudaErrorNotSupported"},
    {"OS call failed", "cudaErrorOperatingSystem"},
    {"system not yet initialized", "cudaErrorSystemNotReady"},
    {"system not yet ready", "cudaErrorSystemNotReady"},
    {"MPS client failed to connect", "cudaErrorMpsConnectionFailed"},
    {"the remote procedural call between the MPS", "cudaErrorMpsRpcFailure"},
    {"MPS server is not ready", "cudaErrorMpsServerNotReady"},
    {"the hardware resources required to create MPS", "cudaErrorMpsMaxClientsReached"},
    {"the hardware resources required to support device connections",
     "cudaErrorMpsMaxConnectionsReached"},
    {"PTX JIT compiler library not found", "cudaErrorJitCompilerNotFound"},
    {"a PTX JIT compilation failed", "cudaErrorInvalidPtx"},
    {"device kernel image is invalid", "cudaErrorInvalidKernelImage"},
    {"named symbol not found", "cudaErrorSymbolNotFound"},
    {"API call is not supported in the installed CUDA driver", "cudaErrorCallRequiresNewerDriver"},
    {"exclusive-thread device already in use", "cudaErrorDeviceAlreadyInUse"},
    {"invalid device context", "cudaErrorDeviceUninitialized"},
    {"unknown error", "cudaErrorUnknown"},
    {"the resource allocation failed", "CUBLAS_STATUS_ALLOC_FAILED"},
    {"resource allocation failed", "CUBLAS_STATUS_ALLOC_FAILED"},
    {"the library was not initialized", "CUBLAS_STATUS_NOT_INITIALIZED"},
    {"library not initialized", "CUBLAS_STATUS_NOT_INITIALIZED"},
    {"the GPU program failed to execute", "CUBLAS_STATUS_EXECUTION_FAILED"},
};

/* The longest name wins, as cuDNN 9's extend the old ones. */
static const char *match_name(enum family family, struct span text, struct named_status *status)
{
    text.at = match_blanks(text);
    char initial = text.at < text.end ? match_fold(*text.at) : 0;
    const char *longest = NULL;
    for (const struct row *row = rows; initial && row < rows + COUNT_OF(rows); row++) {
        if (row->family != family || match_fold(row->name[0]) != initial)
            continue;
        const char *end = match_words(row->name, text);
        if (end && (!longest || end > longest)) {
            longest = end;
            *status = (struct named_status){prefixes[family], row->name, row->meaning, row->code};
        }
    }
    return longest;
}

const char *match_status(struct span text, struct named_status *status)
{
    text.at = match_blanks(text);
    char initial = text.at < text.end ? match_fold(*text.at) : 0;
    for (size_t family = 0; initial == 'c' && family < COUNT_OF(prefixes); family++) {
        const char *name = match_words(prefixes[family], text);
        const char *end = name ? match_name(family, (struct span){name, text.end}, status) : NULL;
        if (end)
            return end;
    }
    static char initials[COUNT_OF(wordings) + 1];
    for (size_t i = 0; !initials[COUNT_OF(wordings) - 1]; i++)
        initials[i] = match_fold(wordings[i].words[0]);
    for (const char *at = initials; initial && (at = strchr(at, initial)); at++) {
        size_t i = at - initials;
        const char *name = wordings[i].name;
        const char *end = match_words(wordings[i].words, text);
        /* Each is looked up once, as that goes through all the rows. */
        static struct named_status known[COUNT_OF(wordings)];
        if (end &&
            (known[i].name || match_status((struct span){name, name + strlen(name)}, &known[i]))) {
            *status = known[i];
            return end;
        }
    }
    return NULL;
}

bool match_code(int64_t code, struct named_status *status)
{
    for (const struct row *row = rows; code > 0 && row < rows + COUNT_OF(rows); row++) {
        if (row->code == code && row->family == FAMILY_CUDART && row->name[0]) {
            *status =
                (struct named_status){prefixes[row->family], row->name, row->meaning, row->code};
            return true;
        }
    }
    return false;
}
