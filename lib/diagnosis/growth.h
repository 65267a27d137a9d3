/* What a loop's growth means, for the verdict on a leak and for the warning before it. */
#ifndef LIB_DIAGNOSIS_GROWTH_H
#define LIB_DIAGNOSIS_GROWTH_H

#include "base/text.h"
#include "format/evidence.h"

/* A loop that keeps something at every tenth step rests for nine. */
static inline bool growth_is_still_rising(const struct growth *growth)
{
    return KNOWN(growth->idle_steps) && growth->idle_steps / 2 <= max_of(growth->gap_steps, 1);
}

/* If not, the same tensors only get longer, as those of a key-value cache do. */
static inline bool growth_gains_tensors(const struct growth *growth)
{
    return growth->tensor_rises > growth->rises / 2;
}

#endif
