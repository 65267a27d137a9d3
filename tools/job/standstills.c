/* The steps that can find GPU work standing still, in the order in which they are asked. */
#include "job/verdict.h"
#include "job/waits.h"

standstill_finder *const standstill_finders[] = {
    waits_find_standstill,
    NULL,
};
