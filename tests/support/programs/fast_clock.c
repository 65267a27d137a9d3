/* Preloaded, it lets the shim's watcher sleep in no time: the clock jumps ahead instead. So the
 * watcher does a day's work in minutes. */
#include "syscalls.h"

#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

#define SECOND_NS INT64_C(1000000000)
/* The program must get its turn, so that there is always something new to record. */
#define REAL_SLEEP_US 50

static _Atomic int64_t skipped_ns;

static long take_call(long sysno, const long *words)
{
    if (sysno != SYS_nanosleep)
        return pass_on(sysno, words);
    const struct timespec *time = (const struct timespec *)words[0];
    skipped_ns += time->tv_sec * SECOND_NS + time->tv_nsec;
    return usleep(REAL_SLEEP_US);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (clock_id != CLOCK_MONOTONIC && clock_id != CLOCK_MONOTONIC_COARSE)
        return result;
    int64_t now_ns = tp->tv_sec * SECOND_NS + tp->tv_nsec + skipped_ns;
    *tp = (struct timespec){now_ns / SECOND_NS, now_ns % SECOND_NS};
    return result;
}
