/* Results and their texts. */
#include "inside.h"

#include <stdarg.h>
#include <stdio.h>

/* One for the process, as in the real library. */
static char last_error[256];

ncclResult_t fail(ncclResult_t result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return result;
}

ncclResult_t check_cuda(CUresult status)
{
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        return fail(ncclUnhandledCudaError, "Cuda failure 2 'out of memory'");
    return status ? fail(ncclUnhandledCudaError, "Cuda failure %d", status) : ncclSuccess;
}

ncclResult_t check_call(const char *call, bool arguments_valid)
{
    ncclResult_t forced = settings_forced_status(call);
    const char *text = settings_get()->nccl_message;
    if (forced != ncclSuccess)
        return *text ? fail(forced, "%s", text) : fail(forced, "%s failed", call);
    return arguments_valid ? ncclSuccess : fail(ncclInvalidArgument, "%s : invalid argument", call);
}

const char *ncclGetLastError(ncclComm_t comm)
{
    (void)comm;
    return last_error;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    static const char *const texts[] = {
        "no error",
        "unhandled cuda error",
        "unhandled system error",
        "internal error",
        "invalid argument",
        "invalid usage",
        "remote process exited or there was a network error",
        "NCCL operation in progress",
        "timeout",
    };
    return (size_t)result < COUNT_OF(texts) ? texts[result] : "unknown result code";
}

ncclResult_t ncclGetVersion(int *version)
{
    ENTER(version);
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error)
{
    ENTER(is_usable(comm) && error);
    *error = check_call("ncclAsyncError", true);
    return ncclSuccess;
}
