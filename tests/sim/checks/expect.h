/* For the programs that check the simulation itself. */
#ifndef CUSIM_EXPECT_H
#define CUSIM_EXPECT_H

#include "../../scenarios/common.h"

#define EXPECT(condition) expect(condition, #condition)

/* In main: runs the function that the first argument names, and ends. */
#define CASE(function)                         \
    if (argument_is(argc, argv, 1, #function)) \
    return function(), 0

static inline void expect(bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "not so: %s\n", condition);
    exit(1);
}

#endif
