/* A quick look at the calling thread's Python frames, by which a stack that was read before is
 * recognized. It is only for a thread that python_capture() has found inside Python. Like that, it
 * takes neither the GIL nor any memory, and is called without the shim's lock. */
#ifndef SHIM_STACKS_PYTHON_GLANCE_H
#define SHIM_STACKS_PYTHON_GLANCE_H

#include "stacks/python/memory.h"
#include "stacks/stacks.h"

struct python_glance {
    uint64_t hash;     /* of addresses: new code may give the same as code that was freed */
    bool has_versions; /* Python numbers its code, so an identity is exact */
    size_t depth;
    const uintptr_t *frames; /* innermost first, as the lines of a stack are */
    struct python_reader reader;
    uintptr_t own_frames[PYTHON_DEPTH];
    uintptr_t codes[PYTHON_DEPTH]; /* only where frames are exposed, and code has no versions */
};

/* A bit for each position. */
struct python_positions {
    uint64_t words[PYTHON_DEPTH / 64];
};

/* False if the thread has no frames, or they can't be read. */
bool python_glance(struct python_glance *glance);
/* Its upper bits tell the code at these positions from other code that had the same addresses.
 * Without versions, they go by its names and its first line. */
uint64_t python_glance_identity(const struct python_glance *glance,
                                const struct python_positions *positions);
/* The ID of the line of the frame at this position. */
uint16_t python_glance_line(struct python_glance *glance, size_t position);
/* A number for the object in the frame's first variable, only to be compared. */
uint32_t python_glance_self(struct python_glance *glance, size_t position);

#endif
