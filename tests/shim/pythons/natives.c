/* What the programs beside it need done in C. */
#include "../../scenarios/common.h"
#include "../../scenarios/pools/c10.h"

#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

int make_tensor(void **unused, size_t bytes);
int allocate_on_new_thread(size_t bytes);
void allocate_after_python(void);
void allocate_for_ever(void);
void freeze_until_exit(int count);
int run_in_subinterpreter(const char *source);

static struct worker {
    _Atomic pthread_t thread;
    void *state;
    atomic_int rounds;
    atomic_bool freezes_with_state;
} workers[16];
static atomic_int worker_count;
static atomic_int frozen_count;
static atomic_bool is_exiting;
static __thread struct worker *self __attribute__((tls_model("initial-exec")));

/* No PyTorch is loaded, so only the shim defines it. */
extern __typeof__(report_usage) report_usage __attribute__((weak));

/* In the form of cudaMalloc. The tensor is never freed. */
int make_tensor(void **unused, size_t bytes)
{
    static int64_t total_bytes;
    (void)unused;
    int status = cudaFree(NULL);
    total_bytes += (int64_t)bytes;
    report_usage((void *)total_bytes, (int64_t)bytes, total_bytes, total_bytes, DEVICE_TYPE_CUDA);
    return status;
}

static void *allocate(void *bytes)
{
    void *block;
    if (cudaMalloc(&block, (size_t)bytes) != cudaSuccess)
        return bytes;
    cudaFree(block);
    return NULL;
}

int allocate_on_new_thread(size_t bytes)
{
    pthread_t thread;
    void *failed;
    return pthread_create(&thread, NULL, allocate, (void *)bytes) ||
           pthread_join(thread, &failed) || failed;
}

static void allocate_last(void)
{
    MUST(allocate((void *)(4 << 20)) != NULL);
}

void allocate_after_python(void)
{
    atexit(allocate_last);
}

void allocate_for_ever(void)
{
    void *(*own_state)(void) = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    self = &workers[worker_count++];
    self->state = own_state();
    self->thread = pthread_self();
    for (;; self->rounds++)
        allocate((void *)(4 << 20));
}

static void await_rounds(int count)
{
    for (struct worker *at = workers; at < workers + count; at++) {
        for (int rounds = at->rounds; at->rounds < rounds + 2;)
            usleep(100);
    }
}

static void freeze(int number)
{
    (void)number;
    frozen_count++;
    while (!is_exiting)
        poll(NULL, 0, 1);
}

/* Preloaded, this stops a thread that has just learned where its Python state is. */
void *pthread_getspecific(pthread_key_t key)
{
    static void *(*real)(pthread_key_t);
    if (!real)
        real = dlsym(RTLD_NEXT, "pthread_getspecific");
    void *value = real(key);
    if (self && value == self->state && self->freezes_with_state)
        freeze(0);
    return value;
}

static void thaw(void)
{
    is_exiting = true;
    await_rounds(worker_count);
}

/* As the scheduler may: each stops wherever it is, and goes on after Python has ended. */
void freeze_until_exit(int count)
{
    await_rounds(count);
    atexit(thaw);
    signal(SIGUSR1, freeze);
    workers[0].freezes_with_state = true;
    /* From 3.15 on, Python finds the state without pthread_getspecific. */
    for (int rounds = workers[0].rounds; !frozen_count && workers[0].rounds < rounds + 2;)
        usleep(100);
    workers[0].freezes_with_state = false;
    for (int i = frozen_count; i < count; i++)
        pthread_kill(workers[i].thread, SIGUSR1);
    while (frozen_count < count)
        usleep(100);
}

int run_in_subinterpreter(const char *source)
{
    void *(*get_state)(void) = dlsym(RTLD_DEFAULT, "PyThreadState_Get");
    void *(*swap_state)(void *) = dlsym(RTLD_DEFAULT, "PyThreadState_Swap");
    void *(*begin)(void) = dlsym(RTLD_DEFAULT, "Py_NewInterpreter");
    int (*run)(const char *, void *) = dlsym(RTLD_DEFAULT, "PyRun_SimpleStringFlags");
    void (*end)(void *) = dlsym(RTLD_DEFAULT, "Py_EndInterpreter");
    void *outer = get_state();
    void *inner = begin();
    int status = run(source, NULL);
    end(inner);
    swap_state(outer);
    return status;
}
