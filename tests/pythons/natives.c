/* What hazards.py needs done in C. */
#include "../scenarios/common.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

int allocate_on_new_thread(size_t bytes);
void allocate_after_python(void);
void allocate_for_ever(void);
int threads_at_work(void);
int run_in_subinterpreter(const char *source);

static atomic_int working;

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
    allocate((void *)(4 << 20));
    working++;
    for (;;)
        allocate((void *)(4 << 20));
}

int threads_at_work(void)
{
    return working;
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
