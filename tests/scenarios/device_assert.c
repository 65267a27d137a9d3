/* A kernel's assertion fails and poisons the context. The creates that follow are messengers. */
#include "assert_kernel.h"
#include "common.h"

#include <dlfcn.h>

/* As cudart gets a kernel. The simulated driver lacks these calls, so they are looked up. */
static CUfunction load_by_library(const char *name)
{
    int (*load)(void **, const void *, void *, void *, unsigned, void *, void *, unsigned) =
        dlsym(RTLD_DEFAULT, "cuLibraryLoadData");
    int (*get_kernel)(void **, void *, const char *) = dlsym(RTLD_DEFAULT, "cuLibraryGetKernel");
    int (*get_function)(CUfunction *, void *) = dlsym(RTLD_DEFAULT, "cuKernelGetFunction");
    void *library, *kernel;
    CUfunction function;
    MUST(load(&library, assert_ptx, NULL, NULL, 0, NULL, NULL, 0));
    MUST(get_kernel(&kernel, library, name));
    for (int i = 0; i < 3; i++)
        MUST(get_function(&function, kernel));
    return function;
}

int main(int argc, char **argv)
{
    MUST(cudaFree(NULL));
    CUfunction kernel = argument_is(argc, argv, 1, "library")
                            ? load_by_library("check_index")
                            : load_kernel(assert_ptx, "check_index");
    if (argument_is(argc, argv, 1, "wait")) {
        say_ready_with_pid();
        wait_for_end_of_input();
    }
    unsigned index = 13;
    void *params[] = {&index};
    show("cuLaunchKernel", cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, params, NULL));
    show("cudaDeviceSynchronize", cudaDeviceSynchronize());
    return create_handles() ? 0 : 1;
}
