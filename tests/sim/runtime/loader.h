/* How a simulated library reaches the driver. With CUSIM_OLD it asks dlsym for each function, as
 * cudart 9 and cuBLASLt do; otherwise it asks cuGetProcAddress, as cudart has since 11.3. */
#ifndef CUSIM_LOADER_H
#define CUSIM_LOADER_H

#define CUSIM_PLAIN_NAMES
#include "../include/cuda.h"

/* Base name, the suffix of the variant, and the CUDA version that selects that variant. */
#define DRIVER_FUNCTIONS(X)                 \
    X(cuCtxGetCurrent, , 4000)              \
    X(cuCtxGetDevice, , 2000)               \
    X(cuCtxSetCurrent, , 4000)              \
    X(cuCtxSynchronize, , 2000)             \
    X(cuDeviceGetAttribute, , 2000)         \
    X(cuDeviceGetCount, , 2000)             \
    X(cuDevicePrimaryCtxGetState, , 7000)   \
    X(cuDevicePrimaryCtxReset, _v2, 11000)  \
    X(cuDevicePrimaryCtxRetain, , 7000)     \
    X(cuDeviceTotalMem, _v2, 3020)          \
    X(cuDriverGetVersion, , 2020)           \
    X(cuEventCreate, , 2000)                \
    X(cuEventDestroy, _v2, 4000)            \
    X(cuEventQuery, , 2000)                 \
    X(cuEventRecord, , 2000)                \
    X(cuEventSynchronize, , 2000)           \
    X(cuGraphDestroy, , 10000)              \
    X(cuGraphExecDestroy, , 10000)          \
    X(cuGraphInstantiateWithFlags, , 11040) \
    X(cuGraphLaunch, , 10000)               \
    X(cuInit, , 2000)                       \
    X(cuLaunchKernel, , 4000)               \
    X(cuMemAlloc, _v2, 3020)                \
    X(cuMemAllocAsync, , 11020)             \
    X(cuMemAllocManaged, , 6000)            \
    X(cuMemAllocPitch, _v2, 3020)           \
    X(cuMemFree, _v2, 3020)                 \
    X(cuMemFreeAsync, , 11020)              \
    X(cuMemFreeHost, , 2000)                \
    X(cuMemGetInfo, _v2, 3020)              \
    X(cuMemHostAlloc, , 2020)               \
    X(cuMemHostRegister, _v2, 6050)         \
    X(cuMemHostUnregister, , 4000)          \
    X(cuMemcpy, , 4000)                     \
    X(cuMemcpyAsync, , 4000)                \
    X(cuMemcpyDtoH, _v2, 3020)              \
    X(cuMemcpyHtoD, _v2, 3020)              \
    X(cuMemsetD8, _v2, 3020)                \
    X(cuMemsetD8Async, , 3020)              \
    X(cuModuleGetFunction, , 2000)          \
    X(cuModuleLoadData, , 2000)             \
    X(cuModuleUnload, , 2000)               \
    X(cuStreamBeginCapture, _v2, 10010)     \
    X(cuStreamCreate, , 2000)               \
    X(cuStreamDestroy, _v2, 4000)           \
    X(cuStreamEndCapture, , 10000)          \
    X(cuStreamIsCapturing, , 10000)         \
    X(cuStreamQuery, , 2000)                \
    X(cuStreamSynchronize, , 2000)          \
    X(cuStreamWaitEvent, , 3020)

#define DRIVER_MEMBER(name, suffix, version) __typeof__(name##suffix) *(name);
struct driver {
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
};

extern struct driver driver;

/* Fills in `driver` the first time. NOT_FOUND means that there is no usable libcuda. */
CUresult driver_load(void);

#endif
