/* A hash table of blocks, in pages of its own: the program's malloc may be broken, or be the thing
 * that called us. It starts as all zeros, and has no lock. */
#ifndef SHIM_LEDGER_BLOCKS_H
#define SHIM_LEDGER_BLOCKS_H

#include "cuwhy/trace.h"

#include <stdbool.h>

/* Kinds that the shim keeps for itself, and never writes to a trace. */
enum {
    BLOCK_PRIVATE = 128,
    BLOCK_PHYSICAL_HANDLE, /* link: the physical block's key; bytes: references to the handle */
    BLOCK_MAPPING,         /* link: the physical block's key */
};

struct blocks {
    struct cuwhy_block *slots;
    size_t capacity; /* a power of two */
    size_t count;
};

/* All kinds that are freed by address share one space of keys, so any of them finds the others.
 * A pointer into the table lasts until the next change. */
struct cuwhy_block *blocks_find(const struct blocks *blocks, uint8_t kind, uint64_t key);
/* The slot that has the key, or else an empty one to fill with it. NULL without memory. */
struct cuwhy_block *blocks_make_room(struct blocks *blocks, uint8_t kind, uint64_t key);
void blocks_fill(struct blocks *blocks, struct cuwhy_block *slot, const struct cuwhy_block *block);
/* Later blocks may move up into the gap: when erasing in a loop, look at that slot again. */
void blocks_erase(struct blocks *blocks, struct cuwhy_block *slot);
/* The first block at or after *at, which starts at 0 and ends up just past it. */
struct cuwhy_block *blocks_next(const struct blocks *blocks, size_t *at);

#endif
