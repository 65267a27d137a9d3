/* The names of kernels. A poisoned context won't tell them, so they are kept as they are looked up.
 * Called without the shim's lock, which most of these take. */
#ifndef SHIM_TRACK_KERNELS_H
#define SHIM_TRACK_KERNELS_H

#include "track/streams.h"

/* What it means that a kernel has no binary for this GPU. NCCL starts by looking up all of its
 * kernels, some of which are only for newer GPUs. */
enum kernel_miss {
    MISS_FAILURE,
    MISS_PERHAPS_PROBE, /* a failure only if no look-up succeeds after it */
    MISS_ANSWER,
};

enum kernel_miss kernels_judge_miss(const char *name);

#define KERNEL_SYMBOL_BYTES 2048

void kernels_name(word kernel, const char *name);
void kernels_name_after(word function, word kernel);

/* Counts the times that a module or a context went: asking for a dead kernel's name could crash. */
extern atomic_uint kernels_unloads HIDDEN;

/* A kernel's symbol, or the name of the driver's call; empty if it is not known. Only with
 * `may_ask` does this call the driver. */
void kernels_name_launch(const struct launch *launch, bool may_ask, char *name, size_t size);

#endif
