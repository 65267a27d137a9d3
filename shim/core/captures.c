#include "core/captures.h"

#include "base/sys.h"
#include "base/text.h"

#include <sched.h>
#include <stdatomic.h>

/* A question may wait for the GPU, and the GPU for the thread that begins the capture. */
#define HOLD_LIMIT_NS SECOND_NS

static atomic_int capture_count OFTEN_READ;

static atomic_int holder_count;

void captures_begin(void)
{
    capture_count++;
    int64_t deadline_ns = holder_count ? sys_now_ns() + HOLD_LIMIT_NS : 0;
    while (deadline_ns && holder_count && sys_now_ns() < deadline_ns)
        sched_yield();
}

bool captures_hold_off(void)
{
    if (captures_active())
        return false;
    holder_count++;
    if (!captures_active())
        return true;
    holder_count--;
    return false;
}

void captures_let_begin(void)
{
    holder_count--;
}

void captures_end(void)
{
    int count = capture_count;
    while (count > 0 && !atomic_compare_exchange_weak(&capture_count, &count, count - 1))
        continue;
}

bool captures_active(void)
{
    return capture_count > 0;
}

void captures_forget(void)
{
    capture_count = 0;
}
