#include "base/deadline_thread.h"

#include "base/modules.h"
#include "base/sys.h"
#include "base/text.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    IDLE,
    CLAIMED,
    RUNNING,
    ABANDONED
};

/* The thread's static TLS comes out of this too, and the frameworks have a lot of it. */
#define STACK_BYTES (2 << 20)
#define FIRST_LOOK_NS (10 * MILLISECOND_NS)

static bool change(struct deadline_thread *worker, int from, int to)
{
    if (!atomic_compare_exchange_strong(&worker->state, &from, to))
        return false;
    sys_wake(&worker->state, INT_MAX);
    return true;
}

bool deadline_thread_claim(struct deadline_thread *worker, int64_t deadline_ns)
{
    while (!change(worker, IDLE, CLAIMED)) {
        int state = atomic_load(&worker->state);
        if (state == ABANDONED)
            return false;
        if (state != IDLE && !sys_wait_while(&worker->state, state, deadline_ns))
            return false;
    }
    return true;
}

static void *run_work(void *argument)
{
    struct deadline_thread *worker = argument;
    worker->thread = (int)syscall(SYS_gettid);
    worker->work();
    if (!change(worker, RUNNING, CLAIMED))
        deadline_thread_release(worker);
    return NULL;
}

bool thread_start_detached(void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    /* The program's signals must not be handled on a thread that it doesn't know. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

/* The futex that a thread sleeps on, or 0. */
static uintptr_t futex_of(int thread)
{
    char path[48];
    char text[64];
    TEXT_SET(path, "/proc/self/task/%d/syscall", thread);
    sys_read_file(path, text, sizeof(text));
    const char *at = text;
    if (text_read_number(&at) != SYS_futex || !text_starts_with(at, " 0x"))
        return 0;
    return text_read_hex(at + 1);
}

/* dlopen runs constructors under the loader's lock. Work that sleeps on that lock while its caller
 * has it can't end before the caller gives up. If another thread has it, waiting is worth it. */
static bool waits_for_callers_lock(const struct deadline_thread *worker)
{
    uintptr_t futex = futex_of(worker->thread);
    struct module module;
    if (!futex || !modules_find_address(futex, &module) ||
        !text_starts_with(text_base_name(module.path), "ld-linux") ||
        futex + sizeof(pthread_mutex_t) > module.end)
        return false;
    const pthread_mutex_t *mutex = (const pthread_mutex_t *)futex;
    return __atomic_load_n(&mutex->__data.__owner, __ATOMIC_RELAXED) == syscall(SYS_gettid);
}

static void wait_for_work(struct deadline_thread *worker, int64_t deadline_ns)
{
    for (int64_t step_ns = FIRST_LOOK_NS; sys_now_ns() < deadline_ns; step_ns *= 2) {
        if (sys_wait_while(&worker->state, RUNNING, min_of(sys_now_ns() + step_ns, deadline_ns)) ||
            waits_for_callers_lock(worker))
            return;
    }
}

enum deadline_thread_result deadline_thread_run(struct deadline_thread *worker, int64_t deadline_ns)
{
    worker->thread = 0;
    change(worker, CLAIMED, RUNNING);
    if (!thread_start_detached(run_work, worker)) {
        change(worker, RUNNING, CLAIMED);
        return WORK_NO_THREAD;
    }
    wait_for_work(worker, deadline_ns);
    return change(worker, RUNNING, ABANDONED) ? WORK_LATE : WORK_DONE;
}

void deadline_thread_release(struct deadline_thread *worker)
{
    atomic_store(&worker->state, IDLE);
    sys_wake(&worker->state, INT_MAX);
}

bool deadline_thread_is_abandoned(struct deadline_thread *worker)
{
    return atomic_load(&worker->state) == ABANDONED;
}
