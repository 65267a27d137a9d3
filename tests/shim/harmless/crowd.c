/* 64 threads at once. Each keeps one block, and four times over churns 50, is refused, and at a
 * seeded one of those times forks a child that calls CUDA. It prints its own PID. */
#include "../../support/handshake.h"
#include "work.h"

enum {
    THREADS = 64,
    STAGES = 4,
    ROUNDS = 50
};

static pthread_barrier_t start;

/* A sanitizer forks with its own locks held, if another thread is just starting, ending or in
 * malloc. The thread that the shim starts for the child's failure would wait for them for ever. So
 * under one, the crowd's children make no call. */
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define CROWDS_CHILDREN_CALL false
#else
#define CROWDS_CHILDREN_CALL true
#endif

static void fork_child(bool calls)
{
    pid_t child = fork();
    if (child == 0) {
        if (!calls)
            _exit(0);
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
            fork_child(CROWDS_CHILDREN_CALL);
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
#ifdef __SANITIZE_ADDRESS__
    /* With the crowd gone, none of those locks is held. */
    wait_until_others_sleep();
    for (int i = 0; i < THREADS; i++)
        fork_child(true);
#endif
    printf("%d\n", (int)getpid());
    return 0;
}
