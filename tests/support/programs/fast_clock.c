/* Preloaded, it lets the shim's watcher sleep in no time: the clock jumps ahead instead. So the
 * watcher does a day's work in minutes. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND_NS INT64_C(1000000000)
/* The program must get its turn, so that there is always something new to record. */
#define REAL_SLEEP_US 50

static _Atomic int64_t skipped_ns;

long syscall(long sysno, ...)
{
    static long (*_Atomic real)(long, ...);
    if (!real)
        real = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list arguments;
    va_start(arguments, sysno);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (sysno != SYS_nanosleep)
        return real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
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
