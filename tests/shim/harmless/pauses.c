/* Round after round, new threads queue work behind a kernel that holds their stream, and wait for
 * it. A file named "go" ends a round, and one named "stop" all of them. */
#include "../../scenarios/queue_kernels.h"
#include "work.h"

enum {
    THREADS = 4,
    LAUNCHES = 40
};

static CUfunction spin;
static unsigned *flag;

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static void *work(void *unused)
{
    use_primary_context();
    CUstream stream;
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    for (int i = 0; i < LAUNCHES; i++)
        MUST(LAUNCH(spin, stream, flag));
    MUST(cuStreamSynchronize(stream));
    MUST(cuStreamDestroy(stream));
    return unused;
}

int main(void)
{
    use_primary_context();
    spin = load_kernel(queue_ptx, "spin");
    flag = new_shared_word();
    while (!exists("stop")) {
        pthread_t threads[THREADS];
        __atomic_store_n(flag, 0, __ATOMIC_RELEASE);
        churn(10);
        for (int i = 0; i < THREADS; i++)
            MUST(pthread_create(&threads[i], NULL, work, NULL));
        while (unlink("go") != 0 && !exists("stop"))
            usleep(5000);
        set_flag(flag);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    return 0;
}
