/* A kernel makes an illegal access, which shows long after its launch. With "spin", the kernel that
 * holds the GPU back until then is never released. */
#include "queue_kernels.h"

enum {
    LATER_LAUNCHES = 220
};

int main(int argc, char **argv)
{
    MUST(cudaFree(NULL));
    CUfunction spin = load_kernel(queue_ptx, "spin");
    CUfunction increment = load_kernel(queue_ptx, "increment");
    CUfunction scatter = load_kernel(queue_ptx, "scatter");
    unsigned *flag = new_shared_word();
    void *counter;
    MUST(cudaMalloc(&counter, sizeof(unsigned)));
    /* The good round loads every kernel, as a first launch may wait for the GPU. */
    for (int bad = 0; bad < 2; bad++) {
        *flag = !bad;
        MUST(LAUNCH(spin, NULL, flag)); /* spin */
        for (int i = 0; i < 37; i++)
            MUST(LAUNCH(increment, NULL, counter));
        MUST(LAUNCH(scatter, NULL, bad ? NULL : counter)); /* scatter */
        for (int i = 0; i < LATER_LAUNCHES; i++)
            MUST(LAUNCH(increment, NULL, counter));
        printf("round %d: %d more launches\n", bad, LATER_LAUNCHES);
        fflush(stdout);
        if (!argument_is(argc, argv, 1, "spin"))
            set_flag(flag);
        MUST(cudaDeviceSynchronize()); /* seen */
    }
    return 0;
}
