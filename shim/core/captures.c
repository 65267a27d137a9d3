#include "core/captures.h"

#include "base/text.h"
#include <stdatomic.h>

static atomic_int capture_count OFTEN_READ;

void captures_begin(void)
{
    capture_count++;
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
