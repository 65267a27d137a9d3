#include "ledger/tensor_queue.h"

#include "base/text.h"
#include "ledger/tensors.h"

#define QUEUE_LIMIT 128
/* A few such can fill a card, and the GPU's work on one takes far longer than ours. */
#define URGENT_BYTES (64 * MIB)

static struct {
    uint32_t count;
    uint32_t limit; /* 0 while a refusal may be waiting for the tensor that ends it */
} queue OFTEN_READ;
static bool is_closed;
static struct queued {
    _Alignas(64) struct tensor_event event; /* with negative bytes for a free */
    struct tensor_origin origin;
} entries[QUEUE_LIMIT];

/* Small tensors prove nothing: a program's error handling makes them on its way out. */
static bool gets_past_refusal(const struct pool *pool, const struct queued *made)
{
    uint32_t stack = made->origin.stack;
    return pool->refusal.count && (made->event.bytes >= pool->refusal.bytes ||
                                   pool->model_steps != pool->refusal.model_steps ||
                                   (stack && tensor_place(stack)->loop == pool->refusal.loop));
}

static struct pool *enter(const struct queued *entry)
{
    const struct tensor_event *event = &entry->event;
    bool is_made = event->bytes >= 0;
    struct pool *pool =
        is_made ? tensors_pool(event->owner, event->device) : tensors_remove(event->address);
    /* The framework's totals count also a tensor that we have missed. */
    if (!pool && KNOWN(event->allocated_bytes))
        pool = tensors_find_pool(event->owner, event->device);
    if (!pool)
        return NULL;
    if (is_made) {
        tensors_add(pool, event->address, event->bytes, &entry->origin);
        pool->tells_refusals = event->tells_refusals;
    }
    struct pool_totals totals = UNTOLD_TOTALS;
    totals.allocated_bytes = event->allocated_bytes;
    totals.reserved_bytes = event->reserved_bytes;
    tensors_note_totals(pool, &totals);
    return is_made && gets_past_refusal(pool, entry) ? pool : NULL;
}

/* The count goes first, as the ledger's functions come back to empty the queue. */
__attribute__((noinline)) static struct pool *enter_all(void)
{
    struct pool *past_refusal = NULL;
    uint32_t count = queue.count;
    queue.count = 0;
    for (uint32_t i = 0; i < count; i++)
        tensors_prefetch(entries[i].event.address,
                         entries[i].event.bytes < 0 ? NULL : &entries[i].origin);
    for (uint32_t i = 0; i < count; i++)
        past_refusal = enter(&entries[i]);
    return past_refusal;
}

__attribute__((noinline)) static struct pool *enter_all_and_choose_limit(void)
{
    struct pool *past_refusal = enter_all();
    bool has_refusal = false;
    const struct pool *pool;
    for (size_t i = 0; (pool = tensors_pool_at(i)); i++)
        has_refusal |= pool->refusal.count != 0;
    queue.limit = has_refusal || is_closed ? 0 : QUEUE_LIMIT;
    return past_refusal;
}

static inline void append(const struct tensor_event *event, const struct tensor_origin *origin)
{
    struct queued *entry = &entries[queue.count++];
    entry->event = *event;
    if (origin)
        entry->origin = *origin;
    else
        entry->event.bytes = -1;
    /* Else the next lock would wait for that store. */
    __builtin_prefetch(entry + 1, 1);
}

static inline bool can_wait(const struct tensor_event *event)
{
    return queue.count + 1 < queue.limit && event->bytes < URGENT_BYTES;
}

ALWAYS_INLINE bool tensor_queue_try(const struct tensor_event *event,
                                    const struct tensor_origin *origin)
{
    if (__builtin_expect(!can_wait(event), 0))
        return false;
    append(event, origin);
    return true;
}

struct pool *tensor_queue_add(const struct tensor_event *event, const struct tensor_origin *origin)
{
    if (tensor_queue_try(event, origin))
        return NULL;
    append(event, origin);
    return enter_all_and_choose_limit();
}

void tensor_queue_close(void)
{
    is_closed = true;
    tensor_queue_empty();
}

void tensor_queue_empty(void)
{
    if (queue.count)
        enter_all();
    queue.limit = 0;
}

void tensor_queue_reset_in_child(void)
{
    queue.count = queue.limit = 0;
    is_closed = false;
}
