/* What a rank that the others wait for is doing, which tells a hang from a wait that is meant. */
#ifndef TOOLS_JOB_ACTIVITY_H
#define TOOLS_JOB_ACTIVITY_H

#include "job/waits.h"

/* The later, the less like a hang. */
enum activity {
    ACTIVITY_STUCK,   /* or nothing is known to the contrary */
    ACTIVITY_UNCLEAR, /* it computes, which may be an endless loop, or it may be idle */
    ACTIVITY_WORKING, /* as in an evaluation: a timeout may end the job, but cuwhy must not */
    ACTIVITY_COMPILING,
    ACTIVITY_IDLE, /* a server without requests, whose other ranks wait to be sent one */
};

enum activity activity_of(const struct wait_root *root);
/* That at the root of the run's waits, unless a rank has given up on it or was ended for it. */
enum activity activity_awaited(const struct run *run);

static inline bool activity_is_no_hang(enum activity activity)
{
    return activity >= ACTIVITY_COMPILING;
}

#endif
