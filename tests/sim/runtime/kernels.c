/* What nvcc's code calls to register and launch its kernels. The machine code is never read: a
 * launch reaches the driver under the kernel's name, and computes nothing. */
#include "host_kernel.h"
#include "runtime.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): these names are cudart's. */

typedef struct {
    unsigned x, y, z;
} dim3;

void **__cudaRegisterFatBinary(void *binary);
void __cudaRegisterFatBinaryEnd(void **binary);
void __cudaUnregisterFatBinary(void **binary);
void __cudaRegisterVar(void **binary);
void __cudaRegisterFunction(void **binary, const void *stub, char *function, const char *name);
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                       cudaStream_t *stream);
cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                             size_t shared, cudaStream_t stream);

struct kernel {
    const void *stub;
    const char *name;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *kernels;

static _Thread_local struct {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
} pushed;

static int compare_stubs(const void *a, const void *b)
{
    uintptr_t first = (uintptr_t)((const struct kernel *)a)->stub;
    uintptr_t second = (uintptr_t)((const struct kernel *)b)->stub;
    return (first > second) - (first < second);
}

void **__cudaRegisterFatBinary(void *binary)
{
    return binary;
}

void __cudaRegisterFatBinaryEnd(void **binary)
{
    (void)binary;
}

void __cudaUnregisterFatBinary(void **binary)
{
    (void)binary;
}

/* This and the next take more arguments, which nothing here needs. */
void __cudaRegisterVar(void **binary)
{
    (void)binary;
}

void __cudaRegisterFunction(void **binary, const void *stub, char *function, const char *name)
{
    (void)binary, (void)function;
    struct kernel *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return;
    *kernel = (struct kernel){stub, name};
    pthread_mutex_lock(&mutex);
    struct kernel **kept = tsearch(kernel, &kernels, compare_stubs);
    if (!kept || *kept != kernel)
        free(kernel);
    pthread_mutex_unlock(&mutex);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream)
{
    pushed = (__typeof__(pushed)){grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                       cudaStream_t *stream)
{
    *grid = pushed.grid;
    *block = pushed.block;
    *shared = pushed.shared;
    *stream = pushed.stream;
    return cudaSuccess;
}

/* NOLINTEND(bugprone-reserved-identifier) */

static CUresult launch(const void *stub, cudaStream_t stream)
{
    char name[160] = "";
    pthread_mutex_lock(&mutex);
    struct kernel **found = tfind(&(struct kernel){.stub = stub}, &kernels, compare_stubs);
    if (found)
        snprintf(name, sizeof name, "%s", (*found)->name);
    pthread_mutex_unlock(&mutex);
    if (!found)
        return CUDA_ERROR_INVALID_HANDLE;
    struct host_kernel kernel;
    CUresult status = host_kernel_load(&kernel, name);
    if (status == CUDA_SUCCESS)
        status = host_kernel_launch(&kernel, stream, &(struct work){.size = sizeof(struct work)});
    host_kernel_unload(&kernel);
    return status;
}

cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                             size_t shared, cudaStream_t stream)
{
    (void)grid, (void)block, (void)arguments, (void)shared;
    IN_CONTEXT(launch(stub, stream));
}
