/* A hash table of the live tensors by address, in pages of its own. It is apart from the table of
 * blocks, as there may be millions of tensors: one takes 32 to 64 bytes here. Callers hold the
 * shim's lock. */
#ifndef SHIM_LEDGER_TENSOR_TABLE_H
#define SHIM_LEDGER_TENSOR_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tensor {
    uint64_t address; /* 0: an empty slot */
    uint64_t bytes : 48;
    uint64_t site : 16;
    uint64_t serial : 54;     /* its pool's, when it was made */
    uint64_t can_leak : 1;    /* site_can_leak(), as it was then */
    uint64_t is_stranded : 1; /* it is of a step that the pool refused */
    uint64_t pool : 8;
};

/* A pointer into the table lasts until the next change. */
struct tensor *tensor_table_find(uint64_t address);
/* The slot that has the address, or else an empty one to fill with it. NULL without memory. */
struct tensor *tensor_table_make_room(uint64_t address);
void tensor_table_fill(struct tensor *slot, struct tensor tensor);
void tensor_table_erase(struct tensor *slot);
/* The first tensor at or after *at, which starts at 0. */
struct tensor *tensor_table_next(size_t *at);
void tensor_table_reset_in_child(void);

#endif
