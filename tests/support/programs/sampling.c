/* sampling WAY: programs whose stacks, or whose surroundings, the shim samples. */
#include "programs.h"

#include <errno.h>

enum {
    SMALL_BYTES = 4096,
    ROUNDS = 10000,
};

static bool is_ordered;

static void keep_small(void)
{
    CUdeviceptr block;
    MUST(is_ordered ? cuMemAllocAsync(&block, SMALL_BYTES, NULL) : cuMemAlloc(&block, SMALL_BYTES));
}

/* Three parts from one place and one from another, in a rhythm that a fixed stride would follow. */
static bool three_to_one(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        for (int part = 0; part < 3; part++)
            keep_small();
        CUdeviceptr block;
        MUST(is_ordered ? cuMemAllocAsync(&block, SMALL_BYTES, NULL)
                        : cuMemAlloc(&block, SMALL_BYTES));
    }
    return allocate(MIB) == CUDA_SUCCESS;
}

static bool three_to_one_ordered(void)
{
    is_ordered = true;
    return three_to_one();
}

/* As a framework that gets each tensor from the driver's pool. One in a thousand is kept. */
static bool churn_ordered(size_t sizes)
{
    for (size_t i = 0; i < 100000; i++) {
        CUdeviceptr block;
        MUST(cuMemAllocAsync(&block, 16 * (1 + i % sizes), NULL));
        if (i % 1000)
            MUST(cuMemFreeAsync(block, NULL));
    }
    return true;
}

static bool few_sizes(void)
{
    return churn_ordered(4);
}

static bool few_sizes_and_abort(void)
{
    few_sizes();
    abort();
}

static bool many_sizes(void)
{
    return churn_ordered(500);
}

static void keep_large(void)
{
    MUST(allocate(MIB));
}

/* Eight stacks of one depth, which end in the same call, each twice in a row and three times over.
 */
static bool twin_paths(void)
{
    for (unsigned turn = 0; turn < 8 * 2 * 3; turn++)
        by_path(turn / 2, 3, keep_large);
    return true;
}

/* Moves the clock of stopped_clock.c on, with a call each second at which the shim may sample. */
static void pass_seconds(int seconds)
{
    FILE *clock = fopen(getenv("CLOCK_FILE"), "a");
    MUST(!clock);
    for (int i = 0; i < seconds; i++) {
        MUST(fputc(0, clock) == EOF || fflush(clock));
        MUST(cuCtxSynchronize());
    }
    fclose(clock);
}

/* A spike between two samples, and then enough events for it to be folded. */
static bool early_spike(void)
{
    CUdeviceptr block;
    MUST(allocate(64 * MIB));
    MUST(cuMemAlloc(&block, 512 * MIB));
    MUST(cuMemFree(block));
    pass_seconds(10);
    MUST(allocate(1024 * MIB));
    churn(5000);
    return true;
}

/* Through stacks, samples, new windows and checkpoints, all of which make system calls. */
static bool errno_stays(void)
{
    for (int i = 0; i < 5000; i++) {
        CUdeviceptr blocks[2];
        errno = EDOM;
        MUST(cuMemAlloc(&blocks[0], i % 100 ? SMALL_BYTES : MIB));
        MUST(cuMemAllocAsync(&blocks[1], SMALL_BYTES, NULL));
        MUST(cuMemFree(blocks[0]));
        MUST(cuMemFreeAsync(blocks[1], NULL));
        if (errno != EDOM)
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    static const struct way ways[] = {
        {"three_to_one", three_to_one},
        {"three_to_one_ordered", three_to_one_ordered},
        {"twin_paths", twin_paths},
        {"early_spike", early_spike},
        {"few_sizes", few_sizes},
        {"many_sizes", many_sizes},
        {"few_sizes_and_abort", few_sizes_and_abort},
        {"errno_stays", errno_stays},
        {0},
    };
    use_primary_context();
    return run_way(argc, argv, ways);
}
