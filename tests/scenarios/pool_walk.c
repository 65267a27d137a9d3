/* pool_walk SEED: stream-ordered allocations of all sizes, frees and synchronizations, at random.
 * It prints the most that the driver said the pool had reserved, and what it has at the end. */
#include "common.h"

#include <stdint.h>

enum {
    SLOTS = 200,
    STEPS = 20000,
};

int main(int argc, char **argv)
{
    unsigned seed = number_argument(argc, argv, 1, 1);
    use_primary_context();
    CUmemoryPool pool;
    MUST(cuDeviceGetDefaultMemPool(&pool, 0));
    static CUdeviceptr blocks[SLOTS];
    uint64_t reserved = 0;
    uint64_t most = 0;
    for (int step = 0; step < STEPS; step++) {
        CUdeviceptr *block = &blocks[rand_r(&seed) % SLOTS];
        size_t bytes = rand_r(&seed) % (rand_r(&seed) % 50 ? MIB : 64 * MIB) + 1;
        if (*block) {
            MUST(cuMemFreeAsync(*block, NULL));
            *block = 0;
        } else {
            MUST(cuMemAllocAsync(block, bytes, NULL));
        }
        if (rand_r(&seed) % 500 == 0)
            MUST(cuCtxSynchronize());
        MUST(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved));
        most = reserved > most ? reserved : most;
    }
    printf("%llu %llu\n", (unsigned long long)most, (unsigned long long)reserved);
    return 0;
}
