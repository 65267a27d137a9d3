/* The steps that can find GPU work standing still, in the order in which they are asked. */
#include "job/hangs.h"
#include "job/waits.h"

standstill_finder *const standstill_finders[] = {
    find_kernel_hang,
    waits_find_standstill,
    find_any_standstill,
    NULL,
};
