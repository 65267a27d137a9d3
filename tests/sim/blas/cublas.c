/* cuBLAS, over a static runtime of its own. */
#include "../include/cublasLt.h"
#include "../machine/settings.h"
#include "../runtime/runtime.h"
#include "gemm.h"

#include <stdlib.h>

/* In the real library's order. With the granule of the small ones, a first handle takes 66 MiB. */
static const size_t buffer_bytes[] = {1024, MIB / 8, 64 * MIB};

struct cublasContext {
    void *buffers[COUNT_OF(buffer_bytes)];
    struct host_kernel kernel;
    cublasLtHandle_t light;
    cudaStream_t stream;
    int math_mode;
};

static void free_handle(cublasHandle_t handle)
{
    for (size_t i = 0; i < COUNT_OF(buffer_bytes) && handle->buffers[i]; i++)
        cudaFree(handle->buffers[i]);
    host_kernel_unload(&handle->kernel);
    if (handle->light)
        cublasLtDestroy(handle->light);
    free(handle);
}

static cublasStatus_t fill_handle(cublasHandle_t handle)
{
    for (size_t i = 0; i < COUNT_OF(buffer_bytes); i++) {
        if (cudaMalloc(&handle->buffers[i], buffer_bytes[i]) != cudaSuccess)
            return CUBLAS_STATUS_ALLOC_FAILED;
    }
    if (host_kernel_load(&handle->kernel, "sgemm") != CUDA_SUCCESS)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    return cublasLtCreate(&handle->light);
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    cublasStatus_t status = settings_forced_status(__func__);
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;
    if (!handle)
        return CUBLAS_STATUS_INVALID_VALUE;
    /* Freeing NULL makes the context. Whatever is wrong with that gets this one status. */
    if (cudaFree(NULL) != cudaSuccess || settings_jit_cache_is_broken())
        return CUBLAS_STATUS_NOT_INITIALIZED;
    cublasHandle_t created = calloc(1, sizeof *created);
    if (!created)
        return CUBLAS_STATUS_ALLOC_FAILED;
    status = fill_handle(created);
    if (status == CUBLAS_STATUS_SUCCESS)
        *handle = created;
    else
        free_handle(created);
    return status;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    free_handle(handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, int mode)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->math_mode = mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, int *mode)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *mode = handle->math_mode;
    return CUBLAS_STATUS_SUCCESS;
}

/* Scalars are always read from the host. */
cublasStatus_t cublasSetPointerMode_v2(cublasHandle_t handle, int mode)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    return mode == 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasGetPointerMode_v2(cublasHandle_t handle, int *mode)
{
    *mode = 0;
    return handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int *version)
{
    (void)handle;
    if (!version)
        return CUBLAS_STATUS_INVALID_VALUE;
    *version = BLAS_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType property, int *value)
{
    static const int parts[] = {BLAS_MAJOR, BLAS_MINOR, 0};
    if (!value || (size_t)property >= COUNT_OF(parts))
        return CUBLAS_STATUS_INVALID_VALUE;
    *value = parts[property];
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusName(cublasStatus_t status)
{
#define NAME_CASE(name, code) \
    case name:                \
        return #name;

    switch (status) {
        CUSIM_CUBLAS_STATUSES(NAME_CASE)
    }
    return "unknown status";
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return cublasGetStatusName(status);
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                              int m, int n, int k, const float *alpha, const float *a, int lda,
                              const float *b, int ldb, const float *beta, float *c, int ldc)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!alpha || !beta)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (runtime_enter() != CUDA_SUCCESS)
        return CUBLAS_STATUS_EXECUTION_FAILED;
    struct gemm gemm = {.m = m, .n = n, .k = k, .alpha = *alpha, .beta = *beta};
    gemm.a = (struct matrix){a, lda, op_a != CUBLAS_OP_N};
    gemm.b = (struct matrix){b, ldb, op_b != CUBLAS_OP_N};
    gemm.c = gemm.d = (struct matrix){c, ldc, false};
    return gemm_launch(&handle->kernel, handle->stream, &gemm);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void *alpha, const void *a,
                            cudaDataType a_type, int lda, const void *b, cudaDataType b_type,
                            int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute_type, cublasGemmAlgo_t algorithm)
{
    (void)compute_type, (void)algorithm;
    if (a_type != CUDA_R_32F || b_type != CUDA_R_32F || c_type != CUDA_R_32F)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    return cublasSgemm_v2(handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
