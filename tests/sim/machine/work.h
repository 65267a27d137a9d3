/* What a stream runs. The simulation executes no PTX, so a kernel of the simulated libraries
 * carries HOST_KERNEL_MARK in its text and passes a `struct work` as its one parameter. The driver
 * runs it on the host, or copies it into a graph: a refused launch computes nothing. */
#ifndef CUSIM_WORK_H
#define CUSIM_WORK_H

#include <stdbool.h>
#include <stddef.h>

#define HOST_KERNEL_MARK "// runs on the host"

/* Larger jobs are launched but not computed, so that a test may use shapes that fill a card. */
#define MAX_COMPUTED_PRODUCTS 1e8

enum {
    WORK_BUFFERS = 5
};

/* The first member of a larger structure, which holds the arguments by value. */
struct work {
    size_t size;                          /* of the larger structure */
    void (*run)(const struct work *work); /* may be NULL */
    const void *buffers[WORK_BUFFERS]; /* each is NULL or known to the GPU, or the kernel faults */
    /* For a kernel that holds its stream; else NULL. The driver asks is_ready, under its lock,
     * until it says yes, and then calls run. In between, a thread calls sleep without the lock, on
     * a copy of the work, perhaps once more after the end. Without sleep, it asks every 2 ms. */
    bool (*is_ready)(const struct work *work);
    void (*sleep)(const struct work *work);
};

#endif
