/* 64 threads at once. Each keeps one block, and four times over churns 50, is refused, and at a
 * seeded one of those times forks a child that calls CUDA. It prints its own PID. */
#include "work.h"

enum {
    THREADS = 64,
    STAGES = 4,
    ROUNDS = 50
};

static pthread_barrier_t start;

static void fork_and_call(void)
{
    pid_t child = fork();
    if (child == 0) {
#ifdef __SANITIZE_THREAD__
        /* ThreadSanitizer forks with a lock of its allocator held, if a thread is just starting or
         * ending. The thread that the shim starts for a failure would wait for it for ever. */
        _exit(0);
#endif
        CUdeviceptr block;
        alarm(30); /* a child that hangs must not outlive the test */
        _exit(cuMemAlloc(&block, BLOCK_BYTES) != CUDA_ERROR_NOT_INITIALIZED);
    }
    wait_for_success(child);
}

static void *work(void *seed)
{
    int forking_stage = rand_r(seed) % STAGES;
    pthread_barrier_wait(&start);
    use_primary_context();
    CUdeviceptr kept;
    MUST(cuMemAlloc(&kept, BLOCK_BYTES));
    for (int stage = 0; stage < STAGES; stage++) {
        churn(ROUNDS);
        if (stage == forking_stage)
            fork_and_call();
        CUdeviceptr block;
        MUST(cuMemAlloc(&block, HOPELESS_BYTES) != CUDA_ERROR_OUT_OF_MEMORY);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    unsigned seeds[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        seeds[i] = i;
        MUST(pthread_create(&threads[i], NULL, work, &seeds[i]));
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%d\n", (int)getpid());
    return 0;
}
