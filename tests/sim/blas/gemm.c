#include "gemm.h"

static int64_t offset_of(struct matrix matrix, int64_t row, int64_t column)
{
    return matrix.transposed ? row * matrix.ld + column : column * matrix.ld + row;
}

static float element(struct matrix matrix, int64_t row, int64_t column)
{
    return matrix.data[offset_of(matrix, row, column)];
}

static void run_gemm(const struct work *work)
{
    const struct gemm *gemm = (const struct gemm *)work;
    float *result = (float *)gemm->d.data;
    for (int64_t column = 0; column < gemm->n; column++) {
        for (int64_t row = 0; row < gemm->m; row++) {
            float sum = 0;
            for (int64_t i = 0; i < gemm->k; i++)
                sum += element(gemm->a, row, i) * element(gemm->b, i, column);
            /* With beta 0, C may hold anything, NaNs included. */
            float kept = gemm->beta == 0 ? 0 : gemm->beta * element(gemm->c, row, column);
            result[offset_of(gemm->d, row, column)] = gemm->alpha * sum + kept;
        }
    }
}

static bool holds(struct matrix matrix, int64_t rows, int64_t columns)
{
    return rows >= 0 && columns >= 0 && matrix.ld >= 1 &&
           matrix.ld >= (matrix.transposed ? columns : rows);
}

cublasStatus_t gemm_launch(const struct host_kernel *kernel, CUstream stream, struct gemm *gemm)
{
    if (!holds(gemm->a, gemm->m, gemm->k) || !holds(gemm->b, gemm->k, gemm->n) ||
        !holds(gemm->c, gemm->m, gemm->n) || !holds(gemm->d, gemm->m, gemm->n))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (gemm->m == 0 || gemm->n == 0)
        return CUBLAS_STATUS_SUCCESS;
    if (!gemm->a.data || !gemm->b.data || !gemm->d.data || (gemm->beta != 0 && !gemm->c.data))
        return CUBLAS_STATUS_INVALID_VALUE;
    bool small = (double)gemm->m * gemm->n * gemm->k <= MAX_COMPUTED_PRODUCTS;
    gemm->work = (struct work){.size = sizeof *gemm,
                               .run = small ? run_gemm : NULL,
                               .buffers = {gemm->a.data, gemm->b.data, gemm->c.data, gemm->d.data}};
    CUresult status = host_kernel_launch(kernel, stream, &gemm->work);
    return status == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
