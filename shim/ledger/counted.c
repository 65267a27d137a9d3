#include "ledger/counted.h"

#include "base/text.h"
#include "core/process.h"
#include "ledger/ledger.h"
#include "trace/writer.h"

#include <string.h>

#define COUNTED_BITS 7
/* So many small pooled blocks get records first, and so all those of a small program. */
#define COUNTED_FROM 4096

static struct cuwhy_counted counts[1 << COUNTED_BITS];
static uint64_t count_keys[1 << COUNTED_BITS]; /* 0 for a slot that has no count */
static int recorded_count;

static void enter_count(size_t slot)
{
    struct cuwhy_counted *counted = &counts[slot];
    if (!count_keys[slot])
        return;
    ledger_add_counted(counted);
    count_keys[slot] = counted->made = counted->freed = 0;
}

void counted_enter_all(void)
{
    for (size_t slot = 0; slot < COUNT_OF(counts); slot++)
        enter_count(slot);
}

__attribute__((noinline)) static void begin_count(size_t slot, uint64_t key,
                                                  const struct cuwhy_block *block)
{
    enter_count(slot);
    count_keys[slot] = key;
    counts[slot].like = (struct cuwhy_block){.bytes = block->bytes,
                                             .time_ns = trace_coarse_ns(),
                                             .device = block->device,
                                             .kind = block->kind,
                                             .owner = block->owner};
}

ALWAYS_INLINE bool counted_take(const struct cuwhy_block *block, bool is_made)
{
    if (block->kind != CUWHY_BLOCK_POOLED || block->stack || block->flags || block->bytes >= MIB ||
        block->device >= DEVICE_LIMIT || process_is_exiting())
        return false;
    if (recorded_count < COUNTED_FROM) {
        recorded_count += is_made;
        return false;
    }
    uint64_t key = (block->bytes + 1) << 16 | block->owner << 8 | block->device;
    size_t slot = key * HASH_FACTOR >> (64 - COUNTED_BITS);
    uint32_t *number = is_made ? &counts[slot].made : &counts[slot].freed;
    if (count_keys[slot] != key || *number == UINT32_MAX)
        begin_count(slot, key, block);
    ++*number;
    return true;
}

void counted_reset_in_child(void)
{
    recorded_count = 0;
    memset(counts, 0, sizeof(counts));
    memset(count_keys, 0, sizeof(count_keys));
}
