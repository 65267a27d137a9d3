/* D = alpha op(A) op(B) + beta C, in floats and by columns, for cuBLAS and cuBLASLt. */
#ifndef CUSIM_GEMM_H
#define CUSIM_GEMM_H

#include "../include/cublas_v2.h"
#include "../machine/release.h"
#include "../runtime/host_kernel.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    BLAS_MAJOR = RUNTIME_VERSION / 1000,
    BLAS_MINOR = 1,
    BLAS_VERSION = BLAS_MAJOR * 10000 + BLAS_MINOR * 100,
};

struct matrix {
    const float *data;
    int64_t ld;
    bool transposed;
};

struct gemm {
    struct work work;
    int64_t m, n, k;
    float alpha, beta;
    struct matrix a, b, c, d;
};

/* Checks the sizes, fills in `work` and launches it. */
cublasStatus_t gemm_launch(const struct host_kernel *kernel, CUstream stream, struct gemm *gemm);

#endif
