/* Start-up, device selection, and the primary contexts. */
#include "../machine/release.h"
#include "../machine/settings.h"
#include "runtime.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static CUresult start_status;
static int device_count;
static CUcontext primaries[MAX_CARDS];
static _Thread_local int selected_device;

static void start(void)
{
    int driver_version = 0;
    if (driver_load() == CUDA_SUCCESS)
        driver.cuDriverGetVersion(&driver_version);
    if (driver_version < RUNTIME_VERSION)
        start_status = (CUresult)cudaErrorInsufficientDriver;
    else
        start_status = driver.cuInit(0);
    if (start_status == CUDA_SUCCESS)
        start_status = driver.cuDeviceGetCount(&device_count);
}

CUresult runtime_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return start_status;
}

static CUresult use_primary_context(int device)
{
    pthread_mutex_lock(&mutex);
    unsigned flags;
    int active = 0;
    CUresult status = driver.cuDevicePrimaryCtxGetState(device, &flags, &active);
    if (status == CUDA_SUCCESS && !(active && primaries[device]))
        status = driver.cuDevicePrimaryCtxRetain(&primaries[device], device);
    if (status == CUDA_SUCCESS)
        status = driver.cuCtxSetCurrent(primaries[device]);
    pthread_mutex_unlock(&mutex);
    return status;
}

CUresult runtime_enter(void)
{
    CUcontext context = NULL;
    CUresult status = runtime_start();
    if (status == CUDA_SUCCESS)
        status = driver.cuCtxGetCurrent(&context);
    return status != CUDA_SUCCESS || context ? status : use_primary_context(selected_device);
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    if (!version)
        return runtime_report(CUDA_ERROR_INVALID_VALUE);
    *version = RUNTIME_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    if (!version)
        return runtime_report(CUDA_ERROR_INVALID_VALUE);
    *version = 0;
    return driver_load() == CUDA_SUCCESS ? runtime_report(driver.cuDriverGetVersion(version))
                                         : cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    if (!count)
        return runtime_report(CUDA_ERROR_INVALID_VALUE);
    CUresult status = runtime_start();
    *count = device_count;
    return runtime_report(status);
}

static CUresult get_device(int *device)
{
    CUresult status = runtime_start();
    if (status == CUDA_SUCCESS)
        status = driver.cuCtxGetDevice(device);
    if (status != CUDA_ERROR_INVALID_CONTEXT)
        return status;
    /* That was a probe: the thread has no context yet. */
    *device = selected_device;
    return CUDA_SUCCESS;
}

cudaError_t cudaGetDevice(int *device)
{
    return runtime_report(device ? get_device(device) : CUDA_ERROR_INVALID_VALUE);
}

cudaError_t cudaSetDevice(int device)
{
    CUresult status = runtime_start();
    if (status != CUDA_SUCCESS)
        return runtime_report(status);
    if (device < 0 || device >= device_count)
        return runtime_report(CUDA_ERROR_INVALID_DEVICE);
    selected_device = device;
    return runtime_report(use_primary_context(device));
}

cudaError_t cudaDeviceSynchronize(void)
{
    IN_CONTEXT(driver.cuCtxSynchronize());
}

cudaError_t cudaDeviceReset(void)
{
    CUresult status = get_device(&selected_device);
    if (status == CUDA_SUCCESS)
        status = driver.cuDevicePrimaryCtxReset(selected_device);
    if (status == CUDA_SUCCESS)
        status = driver.cuCtxSetCurrent(NULL);
    return runtime_report(status);
}
