#include "ledger/tensors.h"

#include "base/sys.h"
#include "base/text.h"
#include "format/accounts.h"
#include "ledger/steps.h"
#include "ledger/tensor_queue.h"
#include "trace/loss.h"

/* Two frameworks on every device. */
#define POOL_LIMIT (2 * DEVICE_LIMIT)
#define SITES_BYTES (site_index(STACK_LIMIT, 0) * sizeof(struct tensor_site))
#define LOOPS_BYTES (STACK_LIMIT * sizeof(struct loop))
#define PROBE_LIMIT 8

_Static_assert(STACK_LIMIT *SITE_KIND_COUNT <= 1 << 16, "a tensor has 16 bits for its site");

static struct pool pools[POOL_LIMIT];
static size_t pool_count;

ALWAYS_INLINE struct pool *tensors_find_pool(enum cuwhy_owner owner, int64_t device)
{
    tensor_queue_empty();
    for (struct pool *pool = pools; pool < pools + pool_count; pool++) {
        if (pool->device == device && pool->owner == owner)
            return pool;
    }
    return NULL;
}

ALWAYS_INLINE struct pool *tensors_pool(enum cuwhy_owner owner, int64_t device)
{
    struct pool *found = tensors_find_pool(owner, device);
    if (found)
        return found;
    if (pool_count == POOL_LIMIT || (uint64_t)device >= DEVICE_LIMIT)
        return NULL;
    pools[pool_count] = (struct pool){.owner = owner, .device = device, .told = UNTOLD_TOTALS};
    return &pools[pool_count++];
}

struct pool *tensors_pool_at(size_t index)
{
    tensor_queue_empty();
    return index < pool_count ? &pools[index] : NULL;
}

size_t tensors_pool_index(const struct pool *pool)
{
    return pool - pools;
}

static bool map_tables(struct pool *pool)
{
    char *pages = sys_map(SITES_BYTES + LOOPS_BYTES + WEIGHT_SIZE_SLOTS * sizeof(uint64_t));
    if (!pages)
        return false;
    pool->sites = (struct tensor_site *)pages;
    pool->loops = (struct loop *)(pages + SITES_BYTES);
    pool->weight_sizes = (uint64_t *)(pages + SITES_BYTES + LOOPS_BYTES);
    return pool->has_tensors = true;
}

/* PyTorch leaves up to 1 MiB of slack with a larger tensor, so those go by whole MiB. */
static uint64_t size_class(int64_t bytes)
{
    return bytes <= MIB ? (uint64_t)bytes : (uint64_t)(MIB + 2 + bytes / MIB);
}

/* The slot with this class, or an empty one near its home, or else any there. */
static uint64_t *weight_slot(const struct pool *pool, uint64_t class)
{
    uint64_t home = hash_mix(0, class);
    uint64_t *slot = NULL;
    for (int i = 0; i < PROBE_LIMIT && !(slot && (!*slot || *slot == class)); i++)
        slot = &pool->weight_sizes[(home + i) % WEIGHT_SIZE_SLOTS];
    return slot;
}

static void note_weight(struct pool *pool, int64_t bytes)
{
    int slack = bytes > MIB;
    for (uint64_t class = size_class(bytes) - slack; class <= size_class(bytes) + slack; class ++)
        *weight_slot(pool, class) = class;
}

static enum site_kind kind_of(const struct pool *pool, int64_t bytes,
                              const struct tensor_origin *origin)
{
    if (!origin->is_backward_pass)
        return SITE_PLAIN;
    uint64_t class = size_class(bytes);
    return *weight_slot(pool, class) == class ? SITE_GRADIENTS : SITE_BACKWARD;
}

/* `sign` is 1 for a tensor that is made, and -1 for one that is freed. */
static ALWAYS_INLINE void count(struct pool *pool, const struct tensor *tensor,
                                const struct tensor_place *place, int64_t sign)
{
    struct tensor_site *site = &pool->sites[tensor->site];
    struct loop *loop = &pool->loops[place->loop];
    int64_t bytes = sign * (int64_t)tensor->bytes;
    if (site->peak_serial != pool->peak_serial) {
        site->at_peak = site->now;
        site->peak_serial = pool->peak_serial;
    }
    if (site->now.step_serial != loop->step_serial) {
        site->now.young_bytes = site->now.young_tensors = 0;
        site->now.step_serial = loop->step_serial;
    }
    site->now.bytes += bytes;
    site->now.tensors += sign;
    if (tensor->serial >= loop->step_serial) {
        site->now.young_bytes += bytes;
        site->now.young_tensors += sign;
    }
    if (tensor->can_leak) {
        loop->bytes += bytes;
        loop->tensors += sign;
        loop->step_high_bytes = max_of(loop->step_high_bytes, loop->bytes);
    } else {
        pool->busiest.lasting_bytes += bytes;
    }
    pool->allocated_bytes += bytes;
    pool->tensors += sign;
    pool->has_changed = true;
}

void tensors_add(struct pool *pool, uint64_t address, int64_t bytes,
                 const struct tensor_origin *origin)
{
    struct tensor *slot;
    while ((slot = tensor_table_make_room(address)) && slot->address)
        tensors_remove(address);
    struct tensor tensor = {.address = address, .bytes = bytes, .serial = ++pool->serial};
    if (!slot || (!pool->has_tensors && !map_tables(pool)))
        return loss_note(LOSS_BLOCKS);
    const struct tensor_place *place = tensor_place(origin->stack);
    enum site_kind kind = kind_of(pool, bytes, origin);
    tensor.pool = tensors_pool_index(pool);
    tensor.site = site_index(origin->stack, kind);
    tensor.can_leak = kind_can_leak(place, kind);
    tensor_table_fill(slot, tensor);
    if (place->activity == ACTIVITY_LOADING)
        note_weight(pool, bytes);
    steps_note_tensor(pool, bytes, origin);
    if (!tensor.can_leak)
        steps_note_state(pool, tensor.site);
    count(pool, &tensor, place, 1);
    pool->is_in_backward = origin->is_backward_pass;
    if (pool->allocated_bytes - pool->busiest.lasting_bytes > pool->busiest.near_bytes)
        busiest_note_moment(pool);
    if (pool->allocated_bytes <= pool->high_bytes)
        return;
    pool->high_bytes = pool->allocated_bytes;
    if (pool->allocated_bytes > pool->peak_bytes) {
        pool->peak_bytes = pool->allocated_bytes;
        pool->peak_serial = pool->serial;
        pool->was_in_backward_at_peak = origin->is_backward_pass;
    }
}

struct pool *tensors_remove(uint64_t address)
{
    struct tensor *slot = tensor_table_find(address);
    if (!slot)
        return NULL;
    struct pool *pool = &pools[slot->pool];
    count(pool, slot, tensor_place(slot->site / SITE_KIND_COUNT), -1);
    pool->frees++;
    if (slot->is_stranded)
        pool->stranded_bytes -= (int64_t)slot->bytes;
    tensor_table_erase(slot);
    return pool;
}

void tensors_note_totals(struct pool *pool, const struct pool_totals *totals)
{
    struct pool_totals *told = &pool->told;
    if (KNOWN(totals->allocated_bytes)) {
        told->allocated_bytes = totals->allocated_bytes;
        pool->is_in_doubt = totals->allocated_bytes != pool->allocated_bytes;
    }
    told->peak_bytes =
        max_of(told->peak_bytes, max_of(totals->peak_bytes, totals->allocated_bytes));
    told->reserved_bytes = totals->reserved_bytes;
    told->limit_bytes = KNOWN(totals->limit_bytes) ? totals->limit_bytes : told->limit_bytes;
    told->largest_free_bytes = totals->largest_free_bytes;
    pool->has_changed = true;
}

void tensors_note_refusal(struct pool *pool)
{
    tensor_queue_empty();
    pool->has_refused = true;
    pool->went_on_in_model = false;
    pool->passes++;
    struct tensor *tensor;
    for (size_t at = 0; (tensor = tensor_table_next(&at));) {
        const struct tensor_place *place = tensor_place(tensor->site / SITE_KIND_COUNT);
        if (&pools[tensor->pool] == pool && !tensor->is_stranded && place->is_in_model &&
            place->activity == ACTIVITY_FORWARD &&
            tensor->serial >= pool->loops[place->loop].step_serial) {
            tensor->is_stranded = true;
            pool->stranded_bytes += (int64_t)tensor->bytes;
        }
    }
}

void tensors_reset_in_child(void)
{
    tensor_queue_reset_in_child();
    tensor_table_reset_in_child();
    for (struct pool *pool = pools; pool < pools + pool_count; pool++)
        sys_unmap(pool->sites, SITES_BYTES + LOOPS_BYTES + WEIGHT_SIZE_SLOTS * sizeof(uint64_t));
    pool_count = 0;
}
