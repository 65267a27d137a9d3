#include "ledger/blocks.h"

#include "base/sys.h"
#include "base/text.h"
#include "format/block_kinds.h"

#define FIRST_CAPACITY 512
#define PIECE_SLOTS 8192 /* whole pages, also of 64 KiB */

static bool share_keys(uint8_t kind, uint8_t other)
{
    return kind == other || block_traits[kind] & block_traits[other] & BLOCK_FREED_BY_ADDRESS;
}

static size_t home_of(const struct blocks *blocks, uint64_t key)
{
    return hash_mix(hash_mix(0, key), 0) & (blocks->capacity - 1);
}

/* The slot with this key, or the empty one where it belongs. */
static inline struct cuwhy_block *probe(const struct blocks *blocks, uint8_t kind, uint64_t key)
{
    for (size_t at = home_of(blocks, key);; at = (at + 1) & (blocks->capacity - 1)) {
        struct cuwhy_block *slot = &blocks->slots[at];
        if (!slot->kind || (slot->key == key && share_keys(slot->kind, kind)))
            return slot;
    }
}

struct cuwhy_block *blocks_find(const struct blocks *blocks, uint8_t kind, uint64_t key)
{
    struct cuwhy_block *slot = blocks->count ? probe(blocks, kind, key) : NULL;
    return slot && slot->kind ? slot : NULL;
}

__attribute__((noinline)) static bool grow(struct blocks *blocks)
{
    struct blocks grown = {.capacity = blocks->capacity ? 2 * blocks->capacity : FIRST_CAPACITY,
                           .count = blocks->count};
    grown.slots = sys_map(grown.capacity * sizeof(*grown.slots));
    if (!grown.slots)
        return false;
    /* The old pages go as the new ones fill, so that the two tables are never whole at once. */
    size_t piece = (size_t)min_of((int64_t)blocks->capacity, PIECE_SLOTS);
    for (size_t start = 0; start < blocks->capacity; start += piece) {
        struct cuwhy_block *slots = blocks->slots + start;
        for (size_t i = 0; i < piece; i++) {
            if (slots[i].kind)
                *probe(&grown, slots[i].kind, slots[i].key) = slots[i];
        }
        sys_unmap(slots, piece * sizeof(*slots));
    }
    *blocks = grown;
    return true;
}

struct cuwhy_block *blocks_make_room(struct blocks *blocks, uint8_t kind, uint64_t key)
{
    if (blocks->count >= blocks->capacity / 4 * 3 && !grow(blocks) &&
        blocks->count + 1 >= blocks->capacity)
        return blocks_find(blocks, kind, key);
    return probe(blocks, kind, key);
}

void blocks_fill(struct blocks *blocks, struct cuwhy_block *slot, const struct cuwhy_block *block)
{
    *slot = *block;
    blocks->count++;
}

void blocks_erase(struct blocks *blocks, struct cuwhy_block *slot)
{
    size_t mask = blocks->capacity - 1;
    size_t gap = slot - blocks->slots;
    for (size_t at = (gap + 1) & mask; blocks->slots[at].kind; at = (at + 1) & mask) {
        size_t home = home_of(blocks, blocks->slots[at].key);
        if (((at - home) & mask) >= ((at - gap) & mask)) {
            blocks->slots[gap] = blocks->slots[at];
            gap = at;
        }
    }
    blocks->slots[gap].kind = 0;
    blocks->count--;
}

struct cuwhy_block *blocks_next(const struct blocks *blocks, size_t *at)
{
    while (*at < blocks->capacity) {
        struct cuwhy_block *slot = &blocks->slots[(*at)++];
        if (slot->kind)
            return slot;
    }
    return NULL;
}
