/* libc10.so: the two functions through which the allocator tells the profiler what it does. */
#include "c10.h"

#include <stdatomic.h>

static _Atomic uint64_t checksum;

void report_usage(void *address, int64_t bytes, int64_t allocated_bytes, int64_t reserved_bytes,
                  uint16_t device)
{
    checksum += (address != 0) + 3 * bytes + 5 * allocated_bytes + 7 * reserved_bytes + device;
}

void report_refusal(int64_t bytes, int64_t allocated_bytes, int64_t reserved_bytes, uint16_t device)
{
    checksum += 11 * bytes + 13 * allocated_bytes + 17 * reserved_bytes + device;
}

static _Thread_local bool no_grad;

bool grad_mode_is_enabled(void)
{
    return !no_grad;
}

void c10_set_no_grad(bool is_set)
{
    no_grad = is_set;
}

uint64_t c10_reports(void)
{
    return checksum;
}
