/* A cuBLAS whose product launches the kernel that it is given as a handle. The real one has
 * hundreds, and chooses by the shapes. */
#include <cuda.h>
#include <stddef.h>

int cublasSgemm_v2(CUfunction kernel);
int cublasDgemm_v2(CUfunction kernel) __attribute__((alias("cublasSgemm_v2")));

int cublasSgemm_v2(CUfunction kernel)
{
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) != CUDA_SUCCESS;
}
