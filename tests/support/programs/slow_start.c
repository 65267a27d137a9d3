/* Preloaded, it holds a process up as a busy machine may: right after the first reading of the wall
 * clock, and when it asks for the host's name. */
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define DELAY_US 200000

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    static bool was_held;
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (clock_id == CLOCK_REALTIME && !was_held) {
        was_held = true;
        usleep(DELAY_US);
    }
    return result;
}

int uname(struct utsname *name)
{
    usleep(DELAY_US);
    return (int)syscall(SYS_uname, name);
}
