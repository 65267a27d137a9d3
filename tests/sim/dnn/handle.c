/* Handles, and launches through them. */
#include "../machine/settings.h"
#include "../runtime/runtime.h"
#include "dnn.h"

#include <stdlib.h>

#define SCRATCH_BYTES 4096

static void free_handle(cudnnHandle_t handle)
{
    host_kernel_unload(&handle->kernel);
    if (handle->scratch)
        cudaFree(handle->scratch);
    for (int i = 0; i < HANDLE_STREAMS && handle->own_streams[i]; i++)
        cudaStreamDestroy(handle->own_streams[i]);
    free(handle);
}

static cudnnStatus_t fill_handle(cudnnHandle_t handle)
{
    for (int i = 0; i < HANDLE_STREAMS; i++)
        REQUIRE(cudaStreamCreateWithFlags(&handle->own_streams[i], cudaStreamNonBlocking) ==
                    cudaSuccess,
                INTERNAL_ERROR);
    REQUIRE(cudaMalloc(&handle->scratch, SCRATCH_BYTES) == cudaSuccess,
            INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
    if (settings_jit_cache_is_broken())
        return dnn_fail(CUDNN_STATUS_INTERNAL_ERROR, "");
    REQUIRE(host_kernel_load(&handle->kernel, "convolve") == CUDA_SUCCESS, INTERNAL_ERROR);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    TRY((cudnnStatus_t)settings_forced_status(__func__));
    REQUIRE(handle, BAD_PARAM);
    int device;
    REQUIRE(cudaGetDevice(&device) == cudaSuccess, NOT_INITIALIZED);
    cudnnHandle_t created = calloc(1, sizeof *created);
    REQUIRE(created, INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
    cudnnStatus_t status = fill_handle(created);
    if (status == CUDNN_STATUS_SUCCESS)
        *handle = created;
    else
        free_handle(created);
    return status;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
#if DNN_VERSION < 90000
    /* Old logs show this refusal after a failed cudnnCreate. The real 9.19 accepts NULL. */
    REQUIRE(handle, BAD_PARAM);
#endif
    if (handle)
        free_handle(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream)
{
    REQUIRE(handle, BAD_PARAM);
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t *stream)
{
    REQUIRE(handle && stream, BAD_PARAM);
    *stream = handle->stream;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnInternalLaunch(cudnnHandle_t handle, struct work *work)
{
    REQUIRE(handle, BAD_PARAM);
    CUresult launch = runtime_enter();
    if (launch == CUDA_SUCCESS)
        launch = host_kernel_launch(&handle->kernel, handle->stream, work);
    REQUIRE(launch != CUDA_ERROR_INVALID_HANDLE, EXECUTION_FAILED);
    REQUIRE(launch == CUDA_SUCCESS, EXECUTION_FAILED_CUDART);
    return CUDNN_STATUS_SUCCESS;
}
