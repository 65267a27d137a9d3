#include "track/pools.h"

#include "base/sys.h"
#include "base/text.h"
#include "core/driver.h"
#include "core/lock.h"
#include "core/process.h"
#include "cuda/abi.h"
#include "cuda/owners.h"
#include "ledger/ledger.h"
#include "trace/loss.h"
#include "track/contexts.h"
#include "track/origin.h"
#include "track/request.h"
#include "track/sampler.h"
#include "track/tensors.h"

#define POOL_LIMIT 1024
/* The key of a device's graph memory in the ledger. No pool's handle is so small. */
#define GRAPHS_KEY(device) ((uint64_t)(device) + 1)

static atomic_uintptr_t pools[POOL_LIMIT];
static atomic_int used_slots; /* no pool is beyond these */
static atomic_int visitors;   /* threads that are going through them */
static atomic_bool may_shrink;

/* Where blocks were served. Such a page stays its pool's until a pool shrinks or goes. While no
 * pool has changed at all, it is also still mapped, so a small block there can't have made the pool
 * grow. The lock guards these. */
#define PAGE_BYTES (2 * MIB)
#define PAGE_SLOTS 256
static struct served_page {
    uint64_t number;
    uint64_t era;
    word pool;
    uint8_t device;
} served_pages[PAGE_SLOTS];
static uint64_t era;
static uint64_t shrunk_era; /* what was noted before it is void */

static void remember(word pool)
{
    for (int i = 0; i < POOL_LIMIT; i++) {
        uintptr_t vacant = 0;
        if (!atomic_compare_exchange_strong(&pools[i], &vacant, pool))
            continue;
        int used = used_slots;
        while (used <= i && !atomic_compare_exchange_weak(&used_slots, &used, i + 1))
            continue;
        return;
    }
    loss_note(LOSS_POOLS);
}

/* Sets a pool's size in the ledger. `like` gives a new one its device, and any that grows its
 * owner. No one stack answers for a pool. Returns whether the pool is new. The caller holds the
 * lock. */
static bool resize(uint64_t key, uint64_t bytes, const struct cuwhy_block *like)
{
    const struct cuwhy_block *known = ledger_find(CUWHY_BLOCK_POOL, key);
    if (known ? known->bytes == bytes : !like)
        return false;
    struct cuwhy_block block = like && (!known || bytes > known->bytes) ? *like : *known;
    block.device = known ? known->device : block.device;
    block.kind = CUWHY_BLOCK_POOL;
    block.flags = CUWHY_BLOCK_ADJUSTED;
    block.key = key;
    block.bytes = bytes;
    block.stack = 0;
    era++;
    if (known && bytes < known->bytes)
        shrunk_era = era;
    ledger_add(block);
    return !known;
}

static bool read_reserved(word pool, uint64_t *bytes)
{
    return DRIVER_CALL(cuMemPoolGetAttribute, (void *)pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
                       bytes) == 0;
}

void pools_create(const struct call *call)
{
    struct cuwhy_block block = origin_block(call, CUWHY_BLOCK_POOL, call_output(call), 0);
    lock_acquire();
    bool is_new = resize(block.key, 0, &block);
    lock_release();
    if (is_new)
        remember(block.key);
}

void pools_destroy(word pool)
{
    for (int i = 0; i < used_slots; i++) {
        uintptr_t expected = pool;
        atomic_compare_exchange_strong(&pools[i], &expected, 0);
    }
    /* Another thread may be about to ask the driver about it. */
    for (int64_t deadline_ns = sys_now_ns() + SECOND_NS; visitors && sys_now_ns() < deadline_ns;)
        sys_sleep_ns(MILLISECOND_NS / 10);
    lock_acquire();
    ledger_drop_pool(pool);
    shrunk_era = ++era;
    lock_release();
}

static struct served_page *page_of(const struct cuwhy_block *block)
{
    return &served_pages[block->key / PAGE_BYTES % PAGE_SLOTS];
}

static bool is_within_page(const struct cuwhy_block *block)
{
    return block->bytes < LARGE_BYTES && block->key % PAGE_BYTES + block->bytes <= PAGE_BYTES;
}

/* Gives the block its pool and device, if its page is known, and adds it if that is all to know. */
static bool add_on_served_page(struct cuwhy_block *block)
{
    const struct served_page *page = page_of(block);
    bool is_added = false;
    lock_acquire();
    if (page->number == block->key / PAGE_BYTES && page->era >= shrunk_era) {
        block->device = page->device;
        block->link = page->pool;
        is_added = page->era == era && is_within_page(block);
    }
    if (is_added)
        ledger_add(*block);
    lock_release();
    return is_added;
}

/* The stream's device, which need not be the current one. */
static int device_at(word address)
{
    int device;
    if (DRIVER_CALL(cuPointerGetAttribute, &device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address))
        return (int)max_of(contexts_current_device(), 0);
    return device;
}

/* Returns the block's device. */
static int add_by_asking(struct cuwhy_block block, word named_pool)
{
    if (!block.link) {
        void *pool = (void *)named_pool;
        block.device = device_at(block.key);
        if (pool || DRIVER_CALL(cuDeviceGetMemPool, &pool, block.device) == 0)
            block.link = (word)pool;
    }
    word pool = block.link;
    uint64_t reserved_bytes = 0;
    bool measured = pool && read_reserved(pool, &reserved_bytes);
    lock_acquire();
    const struct cuwhy_block *known = ledger_find(CUWHY_BLOCK_POOL, pool);
    if (known)
        block.device = known->device;
    bool has_changed = measured && (!known || known->bytes != reserved_bytes);
    /* The block goes first, so that it is part of the peak that it causes. */
    ledger_add(block);
    bool is_new = has_changed && resize(pool, reserved_bytes, &block);
    /* For a large block, the driver may have moved free pages to other addresses. */
    era += block.bytes >= LARGE_BYTES;
    if (measured)
        *page_of(&block) = (struct served_page){block.key / PAGE_BYTES, era, pool, block.device};
    lock_release();
    if (is_new)
        remember(pool);
    if (has_changed)
        sampler_tick();
    return block.device;
}

static bool is_frameworks(const struct cuwhy_block *block)
{
    return block->owner != CUWHY_OWNER_PROGRAM && process_settings()->pools &&
           owner_allocator(block->owner) != ALLOCATOR_NONE;
}

void pools_allocate(const struct call *call)
{
    word address = call_output(call);
    /* In a capture it only adds a node to the graph. */
    if (!address || captures_include(call_argument(call, ARGUMENT_STREAM), call->binding->row))
        return;
    struct cuwhy_block block = origin_unplaced_block(CUWHY_BLOCK_POOLED, address, call_bytes(call));
    if (!add_on_served_page(&block))
        block.device = add_by_asking(block, call_argument(call, ARGUMENT_SUBJECT));
    /* A framework that leaves its pooling to the driver gets each tensor from here. */
    if (is_frameworks(&block))
        tensor_made(&(struct tensor_event){address, (int64_t)block.bytes, UNKNOWN, UNKNOWN,
                                           this_thread.outer_caller, block.device, block.owner,
                                           false});
}

void pools_note_free(const struct cuwhy_block *block)
{
    if (is_frameworks(block))
        tensor_freed(&(struct tensor_event){
            .address = block->key, .allocated_bytes = UNKNOWN, .reserved_bytes = UNKNOWN});
    if (!atomic_load_explicit(&may_shrink, memory_order_relaxed))
        may_shrink = true;
}

void pools_after_synchronization(void)
{
    if (atomic_load_explicit(&may_shrink, memory_order_relaxed) && !captures_active() &&
        atomic_exchange(&may_shrink, false))
        pools_refresh();
}

static void visit_pools(bool trim)
{
    visitors++;
    for (int i = 0; i < used_slots; i++) {
        word pool = pools[i];
        uint64_t bytes;
        if (pool && trim)
            DRIVER_CALL(cuMemPoolTrimTo, (void *)pool, 0);
        if (!pool || !read_reserved(pool, &bytes))
            continue;
        lock_acquire();
        resize(pool, bytes, NULL);
        lock_release();
    }
    visitors--;
}

void pools_refresh(void)
{
    visit_pools(false);
}

void pools_trim(void)
{
    visit_pools(true);
}

void pools_refresh_graphs(int64_t device)
{
    uint64_t bytes = 0;
    if ((uint64_t)device >= DEVICE_LIMIT ||
        DRIVER_CALL(cuDeviceGetGraphMemAttribute, (int)device,
                    CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes) != 0)
        return;
    struct cuwhy_block like = {.device = device, .owner = CUWHY_OWNER_GRAPHS};
    lock_acquire();
    resize(GRAPHS_KEY(device), bytes, bytes ? &like : NULL);
    lock_release();
}

bool pools_reserve_any(void)
{
    bool any = false;
    lock_acquire();
    for (int i = 0; i < DEVICE_LIMIT + used_slots && !any; i++) {
        uint64_t key = i < DEVICE_LIMIT ? GRAPHS_KEY(i) : pools[i - DEVICE_LIMIT];
        const struct cuwhy_block *block = key ? ledger_find(CUWHY_BLOCK_POOL, key) : NULL;
        any = block && block->bytes;
    }
    lock_release();
    return any;
}

void pools_reset_in_child(void)
{
    visitors = 0;
    shrunk_era = ++era;
    for (int i = 0; i < POOL_LIMIT; i++)
        pools[i] = 0;
    used_slots = 0;
}
