/* cuGetProcAddress: from a base name, a CUDA version and flags to one of the driver's exports. */
#include "driver.h"

#include <string.h>

struct export
{
    const char *base_name;
    int since_version;
    bool per_thread;
    void *function;
};

/* clang-format off */
#define PLAIN(name, since) {#name, since, false, (void *)(name)}
#define VARIANT(name, suffix, since) {#name, since, false, (void *)name##suffix}
#define PER_THREAD(name, suffix, since) {#name, since, true, (void *)name##suffix}
/* clang-format on */

/* Of the rows that suit a request the last wins: newer after older, per-thread after the rest. */
static const struct export exports[] = {
    VARIANT(cuArray3DCreate, _v2, 3020),
    VARIANT(cuArrayCreate, _v2, 3020),
    PLAIN(cuArrayDestroy, 2000),
    VARIANT(cuCtxCreate, _v2, 3020),
    VARIANT(cuCtxCreate, _v3, 11040),
    VARIANT(cuCtxCreate, _v4, 12050),
    VARIANT(cuCtxDestroy, _v2, 4000),
    PLAIN(cuCtxGetCurrent, 4000),
    PLAIN(cuCtxGetDevice, 2000),
    VARIANT(cuCtxGetDevice, _v2, 13000),
    VARIANT(cuCtxPopCurrent, _v2, 4000),
    VARIANT(cuCtxPushCurrent, _v2, 4000),
    PLAIN(cuCtxSetCurrent, 4000),
    PLAIN(cuCtxSynchronize, 2000),
    VARIANT(cuCtxSynchronize, _v2, 13000),
    PLAIN(cuDeviceComputeCapability, 2000),
    PLAIN(cuDeviceGet, 2000),
    PLAIN(cuDeviceGetAttribute, 2000),
    PLAIN(cuDeviceGetCount, 2000),
    PLAIN(cuDeviceGetDefaultMemPool, 11020),
    PLAIN(cuDeviceGetGraphMemAttribute, 11040),
    PLAIN(cuDeviceGetMemPool, 11020),
    PLAIN(cuDeviceGetName, 2000),
    PLAIN(cuDeviceGetPCIBusId, 4010),
    PLAIN(cuDeviceGetProperties, 2000),
    PLAIN(cuDeviceGetUuid, 9020),
    VARIANT(cuDeviceGetUuid, _v2, 11040),
    PLAIN(cuDeviceGraphMemTrim, 11040),
    PLAIN(cuDevicePrimaryCtxGetState, 7000),
    PLAIN(cuDevicePrimaryCtxRelease, 7000),
    VARIANT(cuDevicePrimaryCtxRelease, _v2, 11000),
    PLAIN(cuDevicePrimaryCtxReset, 7000),
    VARIANT(cuDevicePrimaryCtxReset, _v2, 11000),
    PLAIN(cuDevicePrimaryCtxRetain, 7000),
    PLAIN(cuDeviceSetMemPool, 11020),
    VARIANT(cuDeviceTotalMem, _v2, 3020),
    PLAIN(cuDriverGetVersion, 2020),
    PLAIN(cuEventCreate, 2000),
    VARIANT(cuEventDestroy, _v2, 4000),
    PLAIN(cuEventQuery, 2000),
    PLAIN(cuEventRecord, 2000),
    PLAIN(cuEventSynchronize, 2000),
    PLAIN(cuFuncGetAttribute, 2020),
    PLAIN(cuFuncGetName, 12030),
    PLAIN(cuGetErrorName, 6000),
    PLAIN(cuGetErrorString, 6000),
    PLAIN(cuGetExportTable, 3000),
    PLAIN(cuGetProcAddress, 11030),
    VARIANT(cuGetProcAddress, _v2, 12000),
    PLAIN(cuGraphDestroy, 10000),
    PLAIN(cuGraphExecDestroy, 10000),
    PLAIN(cuGraphInstantiateWithFlags, 11040),
    PLAIN(cuGraphLaunch, 10000),
    PER_THREAD(cuGraphLaunch, _ptsz, 10000),
    PLAIN(cuInit, 2000),
    PLAIN(cuLaunchKernel, 4000),
    PER_THREAD(cuLaunchKernel, _ptsz, 7000),
    PLAIN(cuLaunchKernelEx, 11060),
    PLAIN(cuLogsCurrent, 12090),
    PLAIN(cuLogsDumpToMemory, 12090),
    PLAIN(cuMemAddressFree, 10020),
    PLAIN(cuMemAddressReserve, 10020),
    PLAIN(cuMemAlloc, 2000),
    VARIANT(cuMemAlloc, _v2, 3020),
    PLAIN(cuMemAllocAsync, 11020),
    PER_THREAD(cuMemAllocAsync, _ptsz, 11020),
    PLAIN(cuMemAllocFromPoolAsync, 11020),
    PER_THREAD(cuMemAllocFromPoolAsync, _ptsz, 11020),
    VARIANT(cuMemAllocHost, _v2, 3020),
    PLAIN(cuMemAllocManaged, 6000),
    VARIANT(cuMemAllocPitch, _v2, 3020),
    PLAIN(cuMemCreate, 10020),
    VARIANT(cuMemFree, _v2, 3020),
    PLAIN(cuMemFreeAsync, 11020),
    PER_THREAD(cuMemFreeAsync, _ptsz, 11020),
    PLAIN(cuMemFreeHost, 2000),
    PLAIN(cuMemGetAllocationGranularity, 10020),
    VARIANT(cuMemGetInfo, _v2, 3020),
    PLAIN(cuMemHostAlloc, 2020),
    VARIANT(cuMemHostGetDevicePointer, _v2, 3020),
    VARIANT(cuMemHostRegister, _v2, 6050),
    PLAIN(cuMemHostUnregister, 4000),
    PLAIN(cuMemMap, 10020),
    PLAIN(cuMemPoolCreate, 11020),
    PLAIN(cuMemPoolDestroy, 11020),
    PLAIN(cuMemPoolGetAttribute, 11020),
    PLAIN(cuMemPoolSetAttribute, 11020),
    PLAIN(cuMemPoolTrimTo, 11020),
    PLAIN(cuMemRelease, 10020),
    PLAIN(cuMemRetainAllocationHandle, 11000),
    PLAIN(cuMemSetAccess, 10020),
    PLAIN(cuMemUnmap, 10020),
    PLAIN(cuMemcpy, 4000),
    PLAIN(cuMemcpyAsync, 4000),
    PER_THREAD(cuMemcpyAsync, _ptsz, 7000),
    VARIANT(cuMemcpyDtoD, _v2, 3020),
    VARIANT(cuMemcpyDtoH, _v2, 3020),
    PER_THREAD(cuMemcpyDtoH, _v2_ptds, 7000),
    VARIANT(cuMemcpyDtoHAsync, _v2, 3020),
    VARIANT(cuMemcpyHtoD, _v2, 3020),
    PER_THREAD(cuMemcpyHtoD, _v2_ptds, 7000),
    VARIANT(cuMemcpyHtoDAsync, _v2, 3020),
    VARIANT(cuMemsetD32, _v2, 3020),
    PLAIN(cuMemsetD32Async, 3020),
    VARIANT(cuMemsetD8, _v2, 3020),
    PLAIN(cuMemsetD8Async, 3020),
    PLAIN(cuMipmappedArrayCreate, 5000),
    PLAIN(cuMipmappedArrayDestroy, 5000),
    PLAIN(cuModuleGetFunction, 2000),
    PLAIN(cuModuleLoadData, 2000),
    PLAIN(cuModuleUnload, 2000),
    VARIANT(cuStreamBeginCapture, _v2, 10010),
    PER_THREAD(cuStreamBeginCapture, _v2_ptsz, 10010),
    PLAIN(cuStreamCreate, 2000),
    PLAIN(cuStreamCreateWithPriority, 5050),
    VARIANT(cuStreamDestroy, _v2, 4000),
    PLAIN(cuStreamEndCapture, 10000),
    PER_THREAD(cuStreamEndCapture, _ptsz, 10000),
    PLAIN(cuStreamGetCtx, 9020),
    PLAIN(cuStreamIsCapturing, 10000),
    PER_THREAD(cuStreamIsCapturing, _ptsz, 10000),
    PLAIN(cuThreadExchangeStreamCaptureMode, 10010),
    PLAIN(cuStreamQuery, 2000),
    PER_THREAD(cuStreamQuery, _ptsz, 7000),
    PLAIN(cuStreamSynchronize, 2000),
    PER_THREAD(cuStreamSynchronize, _ptsz, 7000),
    PLAIN(cuStreamWaitEvent, 3020),
    PLAIN(cuStreamWriteValue32, 8000),
    VARIANT(cuStreamWriteValue32, _v2, 11070),
    PER_THREAD(cuStreamWriteValue32, _ptsz, 8000),
    PER_THREAD(cuStreamWriteValue32, _v2_ptsz, 11070),
};

static CUdriverProcAddressQueryResult look_up(const char *name, void **function, int version,
                                              cuuint64_t flags)
{
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    bool known = false;
    *function = NULL;
    for (const struct export *row = exports; row < exports + COUNT_OF(exports); row++) {
        if (strcmp(row->base_name, name) != 0 ||
            row->since_version > settings_get()->driver_version)
            continue;
        known = true;
        if (row->since_version <= version && (per_thread || !row->per_thread))
            *function = row->function;
    }
    if (*function)
        return CU_GET_PROC_ADDRESS_SUCCESS;
    return known ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                 : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
}

/* An unknown name is an error in this version, and a NULL answer in the next. */
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    ENTER(NEEDS_NOTHING);
    REQUIRE(name && function, INVALID_VALUE);
    REQUIRE(look_up(name, function, version, flags) == CU_GET_PROC_ADDRESS_SUCCESS, NOT_FOUND);
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *found)
{
    ENTER(NEEDS_NOTHING);
    REQUIRE(name && function, INVALID_VALUE);
    CUdriverProcAddressQueryResult result = look_up(name, function, version, flags);
    if (found)
        *found = result;
    return CUDA_SUCCESS;
}
