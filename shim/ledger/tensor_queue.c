#include "ledger/tensor_queue.h"

#include "base/text.h"
#include "ledger/tensors.h"

#include <stdatomic.h>

/* What a busy training loop makes in about 50 ms. If it fills, the program's thread empties it. */
#define QUEUE_SLOTS 4096
#define TAKEN_AT_ONCE 32
/* The watcher's core has read the slots last, so they are fetched this far ahead. */
#define PREFETCHED_SLOTS 3
/* A few such can fill a card, and the GPU's work on one takes far longer than ours. */
#define URGENT_BYTES (64 * MIB)
#define FREED (-1)

#if defined(__x86_64__)
/* Without -mprfchw, the builtin fetches only for reading. Older processors ignore this. */
#define PREFETCH_FOR_WRITING(at) __asm__ volatile("prefetchw %0" : : "m"(*(at)))
#else
#define PREFETCH_FOR_WRITING(at) __builtin_prefetch(at, 1)
#endif

/* The counts only grow, and wrap. */
static struct {
    atomic_bool is_appending;
    atomic_uint appended;
    atomic_uint limit; /* of `appended`; no more than that while a refusal awaits its end */
} queue OFTEN_READ;
static uint32_t taken;
static bool is_taking;
static bool is_open;
static bool is_closed_for_good;
static _Alignas(64) struct queued {
    uint64_t address;
    int64_t bytes; /* or FREED */
    int64_t allocated_bytes;
    int64_t reserved_bytes;
    int16_t device;
    uint8_t owner;
    bool tells_refusals;
    struct tensor_origin origin;
} entries[QUEUE_SLOTS];
_Static_assert(sizeof(struct queued) <= 64, "one prefetch must bring all that a slot adds");

/* Member by member: a copy of the whole would wait for the caller's stores to its own. */
static inline void fill(struct queued *entry, const struct tensor_event *event,
                        const struct tensor_origin *origin)
{
    entry->address = event->address;
    entry->bytes = origin ? event->bytes : FREED;
    entry->allocated_bytes = event->allocated_bytes;
    entry->reserved_bytes = event->reserved_bytes;
    entry->device = event->device;
    entry->owner = event->owner;
    entry->tells_refusals = event->tells_refusals;
    if (!origin)
        return;
    entry->origin.stack = origin->stack;
    entry->origin.is_backward_pass = origin->is_backward_pass;
    entry->origin.is_new_call = origin->is_new_call;
    entry->origin.model = origin->model;
    entry->origin.module = origin->module;
}

ALWAYS_INLINE bool tensor_queue_try(const struct tensor_event *event,
                                    const struct tensor_origin *origin)
{
    if (__builtin_expect(event->bytes >= URGENT_BYTES || atomic_exchange(&queue.is_appending, true),
                         0))
        return false;
    uint32_t count = atomic_load_explicit(&queue.appended, memory_order_relaxed);
    bool has_room = (int32_t)(atomic_load_explicit(&queue.limit, memory_order_acquire) - count) > 0;
    if (__builtin_expect(has_room, 1)) {
        fill(&entries[count % QUEUE_SLOTS], event, origin);
        atomic_store_explicit(&queue.appended, count + 1, memory_order_release);
    }
    atomic_store_explicit(&queue.is_appending, false, memory_order_release);
    PREFETCH_FOR_WRITING(&entries[(count + PREFETCHED_SLOTS) % QUEUE_SLOTS]);
    return has_room;
}

/* Small tensors prove nothing: a program's error handling makes them on its way out. */
static bool gets_past_refusal(const struct pool *pool, const struct queued *made)
{
    uint32_t stack = made->origin.stack;
    return pool->refusal.count &&
           (made->bytes >= pool->refusal.bytes || pool->model_steps != pool->refusal.model_steps ||
            (stack && tensor_place(stack)->loop == pool->refusal.loop));
}

static struct pool *enter(const struct queued *event)
{
    bool is_made = event->bytes != FREED;
    struct pool *pool =
        is_made ? tensors_pool(event->owner, event->device) : tensors_remove(event->address);
    /* The framework's totals count also a tensor that we have missed. */
    if (!pool && KNOWN(event->allocated_bytes))
        pool = tensors_find_pool(event->owner, event->device);
    if (!pool)
        return NULL;
    if (is_made) {
        tensors_add(pool, event->address, event->bytes, &event->origin);
        pool->tells_refusals = event->tells_refusals;
    }
    struct pool_totals totals = UNTOLD_TOTALS;
    totals.allocated_bytes = event->allocated_bytes;
    totals.reserved_bytes = event->reserved_bytes;
    tensors_note_totals(pool, &totals);
    return pool;
}

static void publish_limit(void)
{
    atomic_store_explicit(&queue.limit, taken + (is_open ? QUEUE_SLOTS : 0), memory_order_release);
}

/* The ledger's functions come back to empty the queue, and must then do nothing. */
static size_t take(uint32_t most)
{
    uint32_t waiting = atomic_load_explicit(&queue.appended, memory_order_acquire) - taken;
    uint32_t count = waiting < most ? waiting : most;
    is_taking = true;
    for (uint32_t i = 0; i < count; i++)
        enter(&entries[taken++ % QUEUE_SLOTS]);
    is_taking = false;
    return count;
}

size_t tensor_queue_take_some(void)
{
    size_t count = take(TAKEN_AT_ONCE);
    /* Only at the end, as the program's thread must then fetch this line again. */
    if (count < TAKEN_AT_ONCE)
        publish_limit();
    return count;
}

struct pool *tensor_queue_pass(const struct tensor_event *event, const struct tensor_origin *origin)
{
    struct queued entry;
    fill(&entry, event, origin);
    take(QUEUE_SLOTS);
    is_taking = true;
    struct pool *entered = enter(&entry);
    bool is_past_refusal = entered && origin && gets_past_refusal(entered, &entry);
    is_open = !is_closed_for_good;
    const struct pool *pool;
    for (size_t i = 0; (pool = tensors_pool_at(i)); i++)
        is_open &= !pool->refusal.count;
    is_taking = false;
    publish_limit();
    return is_past_refusal ? entered : NULL;
}

__attribute__((noinline)) static void take_all(void)
{
    take(QUEUE_SLOTS);
    is_open = false;
    publish_limit();
}

ALWAYS_INLINE void tensor_queue_empty(void)
{
    if (!is_taking)
        take_all();
}

void tensor_queue_close(void)
{
    is_closed_for_good = true;
    tensor_queue_empty();
}

void tensor_queue_reset_in_child(void)
{
    queue.appended = queue.limit = taken = 0;
    queue.is_appending = is_taking = is_open = is_closed_for_good = false;
}
