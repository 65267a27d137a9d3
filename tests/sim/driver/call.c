/* What every call goes through: the lock, the preconditions, and the log of failures. */
#include "driver.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    LOG_LINES = 100,
    LOG_TEXT_SIZE = 112,
    LOG_LINE_SIZE = 192,
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static const char *running_call;
static bool forked_after_init;
static char log_lines[LOG_LINES][LOG_LINE_SIZE];
static CUlogIterator log_end;

static void before_fork(void)
{
    pthread_mutex_lock(&mutex);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&mutex);
}

static void after_fork_in_child(void)
{
    forked_after_init = device_driver_started();
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

CUresult call_enter(const char *name, enum need need)
{
    pthread_mutex_lock(&mutex);
    running_call = name;
    CUresult forced = settings_forced_status(name);
    if (forced != CUDA_SUCCESS)
        return fail(forced);
    if (forked_after_init)
        REQUIRE(need == NEEDS_NOTHING && strcmp(name, "cuInit") != 0, NOT_INITIALIZED);
    if (need >= NEEDS_INIT)
        REQUIRE(device_driver_started(), NOT_INITIALIZED);
    if (need >= NEEDS_CONTEXT)
        TRY(context_check(context_current()));
    return need >= NEEDS_NO_CAPTURE ? graph_refuse_unsafe_call() : CUDA_SUCCESS;
}

void call_leave(const CUresult *entered)
{
    (void)entered;
    pthread_mutex_unlock(&mutex);
}

void call_lock(void)
{
    pthread_mutex_lock(&mutex);
}

void call_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

void call_wait(void)
{
    const char *name = running_call;
    /* A cancelled wait would end its thread with the lock held. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_cond_wait(&progress, &mutex);
    pthread_setcancelstate(cancel_state, NULL);
    running_call = name;
}

void call_wake_all(void)
{
    pthread_cond_broadcast(&progress);
}

CUresult cuGetErrorName(CUresult status, const char **name)
{
#define NAME_CASE(constant, code) \
    case constant:                \
        *name = #constant;        \
        return CUDA_SUCCESS;

    if (!name)
        return CUDA_ERROR_INVALID_VALUE;
    switch (status) {
        CUSIM_DRIVER_STATUSES(NAME_CASE)
    }
    *name = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult status, const char **text)
{
    return cuGetErrorName(status, text);
}

void call_log_reason(const char *text)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int second = (int)(now.tv_sec % (24 * 3600));
    snprintf(log_lines[log_end++ % LOG_LINES], LOG_LINE_SIZE,
             "[%02d:%02d:%02d.%03d][%ld][CUDA][E] %s\n", second / 3600, second / 60 % 60,
             second % 60, (int)(now.tv_nsec / 1000000), syscall(SYS_gettid), text);
}

void call_log_failure(CUresult status)
{
    const char *name;
    cuGetErrorName(status, &name);
    char text[LOG_TEXT_SIZE];
    snprintf(text, sizeof text, "Returning %d (%s) from %s", status, name ? name : "?",
             running_call);
    call_log_reason(text);
}

CUresult cuLogsCurrent(CUlogIterator *position, unsigned flags)
{
    ENTER(NEEDS_NOTHING);
    REQUIRE(position && flags == 0, INVALID_VALUE);
    *position = log_end;
    return CUDA_SUCCESS;
}

/* Where the buffer is too small for all lines since `position`, the newest ones win. */
CUresult cuLogsDumpToMemory(CUlogIterator *position, char *buffer, size_t *size, unsigned flags)
{
    ENTER(NEEDS_NOTHING);
    /* As driver 580 does. */
    if (forked_after_init)
        raise(SIGSEGV);
    REQUIRE(buffer && size && *size && flags == 0, INVALID_VALUE);
    REQUIRE(!position || *position <= log_end, INVALID_VALUE);
    CUlogIterator first = log_end;
    size_t needed = 0;
    while (first > (position ? *position : 0) && log_end - first < LOG_LINES) {
        needed += strlen(log_lines[(first - 1) % LOG_LINES]);
        if (needed >= *size)
            break;
        first--;
    }
    size_t length = 0;
    buffer[0] = '\0';
    for (; first < log_end; first++)
        length += snprintf(buffer + length, *size - length, "%s", log_lines[first % LOG_LINES]);
    *size = length;
    if (position)
        *position = log_end;
    return CUDA_SUCCESS;
}
