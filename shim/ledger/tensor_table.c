#include "ledger/tensor_table.h"

#include "base/sys.h"
#include "base/text.h"

#define FIRST_BITS 10
#define PIECE_SLOTS 8192 /* whole pages, also of 64 KiB */

static struct table {
    struct tensor *slots;
    size_t capacity; /* 0, or 2 to the power of `bits` */
    size_t count;
    int bits;
} table;

/* By the product's upper bits. So growing keeps the order, and fills the new pages one by one. */
static size_t home_of(const struct table *in, uint64_t address)
{
    return address * HASH_FACTOR >> (64 - in->bits);
}

/* The slot with this address, or the empty one where it belongs. */
static struct tensor *probe(const struct table *in, uint64_t address)
{
    size_t at = home_of(in, address);
    while (in->slots[at].address && in->slots[at].address != address)
        at = (at + 1) & (in->capacity - 1);
    return &in->slots[at];
}

struct tensor *tensor_table_find(uint64_t address)
{
    struct tensor *slot = table.count ? probe(&table, address) : NULL;
    return slot && slot->address ? slot : NULL;
}

__attribute__((noinline)) static bool grow(void)
{
    struct table grown = {.bits = table.bits ? table.bits + 1 : FIRST_BITS, .count = table.count};
    grown.capacity = (size_t)1 << grown.bits;
    grown.slots = sys_map(grown.capacity * sizeof(*grown.slots));
    if (!grown.slots)
        return false;
    /* The old pages go as the new ones fill, so that the two tables are never whole at once. */
    size_t piece = (size_t)min_of((int64_t)table.capacity, PIECE_SLOTS);
    for (struct tensor *start = table.slots; start < table.slots + table.capacity; start += piece) {
        for (const struct tensor *at = start; at < start + piece; at++) {
            if (at->address)
                *probe(&grown, at->address) = *at;
        }
        sys_unmap(start, piece * sizeof(*start));
    }
    table = grown;
    return true;
}

struct tensor *tensor_table_make_room(uint64_t address)
{
    if (table.count >= table.capacity / 16 * 13 && !grow() && table.count + 1 >= table.capacity)
        return tensor_table_find(address);
    return probe(&table, address);
}

void tensor_table_fill(struct tensor *slot, struct tensor tensor)
{
    *slot = tensor;
    table.count++;
}

void tensor_table_erase(struct tensor *slot)
{
    size_t mask = table.capacity - 1;
    size_t gap = slot - table.slots;
    for (size_t at = (gap + 1) & mask; table.slots[at].address; at = (at + 1) & mask) {
        size_t home = home_of(&table, table.slots[at].address);
        if (((at - home) & mask) >= ((at - gap) & mask)) {
            table.slots[gap] = table.slots[at];
            gap = at;
        }
    }
    table.slots[gap].address = 0;
    table.count--;
}

struct tensor *tensor_table_next(size_t *at)
{
    while (*at < table.capacity) {
        struct tensor *slot = &table.slots[(*at)++];
        if (slot->address)
            return slot;
    }
    return NULL;
}

void tensor_table_reset_in_child(void)
{
    /* Another thread may have been growing it at the fork, so it is left, not freed. */
    table = (struct table){0};
}
