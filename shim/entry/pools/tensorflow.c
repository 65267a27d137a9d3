/* TensorFlow's pools are objects of the class BFCAllocator, whose virtual functions the loader
 * binds like any others. Pools of host memory have the same class, and so has XLA's in jaxlib.
 *
 * A real function may throw, so nothing is held or half done across one. */
#include "entry/pools/hooks.h"

#include "base/modules.h"
#include "base/text.h"
#include "core/lock.h"
#include "core/process.h"
#include "core/thread.h"
#include "cuda/owners.h"
#include "entry/bindings.h"
#include "incident/incidents.h"
#include "incident/pending.h"
#include "ledger/ledger.h"
#include "track/contexts.h"

#include <errno.h>

#define ALLOCATE(space) "_ZN" space "12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE"
#define DEALLOCATE(space) "_ZN" space "12BFCAllocator13DeallocateRawEPv"
#define ALLOCATED_SIZE(space) "_ZNK" space "12BFCAllocator13AllocatedSizeEPKv"
#define GET_STATS(space) "_ZN" space "12BFCAllocator8GetStatsEv"
/* The class moved in 2.11. */
#define NEW_NAMESPACE "3tsl"
#define OLD_NAMESPACE "10tensorflow"

/* A process has two or three classes of pool for each copy of the library, and a few pools for each
 * device. Beyond these, a call only takes longer. */
#define CLASS_LIMIT 16
#define POOL_SLOTS 512
#define VOTE_LIMIT 1000
#define DEVICE_MASK UINT64_C(0xffff)

/* An optional<AllocatorStats>, with room for it to grow. */
struct statistics {
    int64_t words[64];
};

typedef void *allocate_function(void *pool, size_t alignment, size_t bytes,
                                const uint8_t *attributes);
typedef void deallocate_function(void *pool, void *address);
typedef size_t size_function(const void *pool, const void *address);
typedef struct statistics statistics_function(void *pool);

/* What is known of the pools that share one table of virtual functions. Threads that fill it in at
 * once write the same values. */
struct pool_class {
    _Atomic uintptr_t table;
    atomic_uint era; /* in which it was filled in */
    allocate_function *_Atomic allocate;
    deallocate_function *_Atomic deallocate;
    size_function *_Atomic allocated_size;
    statistics_function *_Atomic get_stats;
    atomic_bool is_observed;
    atomic_int votes; /* see is_probe() */
};

struct api {
    const char *allocate;
    const char *deallocate;
    const char *allocated_size;
    const char *get_stats;
};

#define API(space)                                                                  \
    {                                                                               \
        ALLOCATE(space), DEALLOCATE(space), ALLOCATED_SIZE(space), GET_STATS(space) \
    }

enum {
    NEW_API,
    OLD_API,
    API_COUNT
};

static const struct api apis[API_COUNT] = {API(NEW_NAMESPACE), API(OLD_NAMESPACE)};
static struct pool_class classes[API_COUNT][CLASS_LIMIT];
/* The upper bits of a pool's hash, and its device, which is CUWHY_DEVICE_HOST for all memory that
 * is not plainly a GPU's. */
static _Atomic uint64_t pool_devices[POOL_SLOTS];

static const void *const *table_of(const void *pool)
{
    return *(const void *const *const *)pool;
}

struct search {
    const char *symbol;
    void *first;
    int count;
};

static bool count_definition(const struct module *module, void *context)
{
    struct search *search = context;
    /* The program comes before the shim, so its definition would never have led here. */
    void *found = module->path[0] && !module_is_shim(module)
                      ? module_symbol(module, search->symbol, NULL)
                      : NULL;
    search->first = search->first ? search->first : found;
    search->count += found != NULL;
    return false;
}

/* Copies of the library may differ in the layout of the class, so an object must reach the copy
 * that made it: the one that has its table, or else the one that its table's module depends on. */
static void *find_definition(uintptr_t table, const char *symbol)
{
    struct module module;
    void *real = modules_find_address(table, &module) ? module_symbol(&module, symbol, NULL) : NULL;
    if (real)
        return real;
    struct search search = {.symbol = symbol};
    modules_each(count_definition, &search);
    real = search.count > 1 ? resolver_in_scope_of(table, symbol) : NULL;
    /* A module may depend on the shim, for its callbacks. */
    bool is_another = modules_find_address((uintptr_t)real, &module) && !module_is_shim(&module);
    return is_another ? real : search.first;
}

static void *find_beside(const struct module *library, const char *symbol)
{
    return library ? module_symbol(library, symbol, NULL) : NULL;
}

/* A release that has changed one of the four functions is passed on unobserved: had we missed its
 * frees, all its tensors would look like leaks. JAX's refusals are seen elsewhere. */
__attribute__((noinline)) static void learn_class(struct pool_class *class, const struct api *api,
                                                  uintptr_t table)
{
    int error = errno;
    class->allocate = find_definition(table, api->allocate);
    class->deallocate = find_definition(table, api->deallocate);
    struct module module;
    bool is_tensorflows = modules_find_address((uintptr_t) class->allocate, &module) &&
                          owner_of_path(module.path) == CUWHY_OWNER_TENSORFLOW;
    const struct module *library = is_tensorflows ? &module : NULL;
    class->allocated_size = find_beside(library, api->allocated_size);
    class->get_stats = find_beside(library, api->get_stats);
    class->is_observed =
        class->allocated_size && class->get_stats && find_beside(library, api->deallocate);
    errno = error;
}

/* Never 0, and another whenever a library may have been unloaded. */
static unsigned current_era(int api)
{
    static struct hooked_function first_copies[API_COUNT];
    hook_find_real(&first_copies[api], apis[api].allocate);
    return first_copies[api].unloads + 1;
}

/* `spare` serves a class that finds no room. */
static struct pool_class *class_of(const void *pool, int api, struct pool_class *spare)
{
    uintptr_t table = (uintptr_t)table_of(pool);
    struct pool_class *class = classes[api];
    for (; class < classes[api] + CLASS_LIMIT; class ++) {
        uintptr_t known = class->table;
        if ((!known && atomic_compare_exchange_strong(&class->table, &known, table)) ||
            known == table)
            break;
    }
    if (class == classes[api] + CLASS_LIMIT) {
        *spare = (struct pool_class){0};
        class = spare;
    }
    unsigned era = current_era(api);
    if (__builtin_expect(class->era != era, 0)) {
        learn_class(class, &apis[api], table);
        class->era = era;
    }
    return class;
}

static bool is_observed(const struct pool_class *class)
{
    return class->is_observed && process_settings()->pools && !lock_is_held_here();
}

/* The pool's entry, or an empty one, or else one to replace. */
static _Atomic uint64_t *slot_of(uint64_t hash)
{
    _Atomic uint64_t *slot = NULL;
    for (int i = 0; i < 8 && !(slot && (!*slot || (*slot ^ hash) <= DEVICE_MASK)); i++)
        slot = &pool_devices[(hash + i) % POOL_SLOTS];
    return slot;
}

/* New releases map their pool's regions themselves. The caller holds the lock. */
static const struct cuwhy_block *memory_at(uint64_t address)
{
    const struct cuwhy_block *block;
    for (size_t at = 0; (block = ledger_next_of_any_kind(&at));) {
        if (block->kind == BLOCK_MAPPING && address - block->key < block->bytes)
            return ledger_find(CUWHY_BLOCK_PHYSICAL, block->link);
    }
    return ledger_find_containing(address);
}

/* A pool has all its memory in one place, so one address tells where. With none, and no earlier
 * one, this is UNKNOWN. */
static int64_t device_of(const void *pool, const void *address)
{
    uint64_t hash = hash_mix(hash_mix(0, (uintptr_t)pool), (uintptr_t)table_of(pool));
    hash |= UINT64_C(1) << 63;
    _Atomic uint64_t *slot = slot_of(hash);
    uint64_t entry = *slot;
    if ((entry ^ hash) <= DEVICE_MASK)
        return (int64_t)(entry & DEVICE_MASK);
    if (!address)
        return UNKNOWN;
    lock_acquire();
    const struct cuwhy_block *block = memory_at((uintptr_t)address);
    uint8_t device = block ? block->device : CUWHY_DEVICE_HOST;
    lock_release();
    *slot = (hash & ~DEVICE_MASK) | device;
    return device;
}

static bool is_gpu(int64_t device)
{
    return KNOWN(device) && device != CUWHY_DEVICE_HOST;
}

/* For a pool that has never had memory. The word before a table leads to the name of its class, and
 * TensorFlow makes a device current before it runs an operation there. */
static int64_t device_of_empty(const void *pool)
{
    const char *const *type_info = table_of(pool)[-1];
    return type_info && strstr(type_info[1], "GPUBFCAllocator") ? contexts_current_device()
                                                                : UNKNOWN;
}

/* A pool asks for ever less until the driver grants its first region. Those refusals are only steps
 * on the way, so the ledger must know of the pool before its first tensor. */
__attribute__((noinline)) static void expect_first_tensor(const void *pool)
{
    int error = errno;
    int64_t device = device_of_empty(pool);
    lock_acquire();
    struct pool *expected = tensors_pool(CUWHY_OWNER_TENSORFLOW, device);
    if (expected)
        expected->tells_refusals = true;
    lock_release();
    errno = error;
}

static bool has_unhandled_allocation(void)
{
    return this_thread.attention & ATTENTION_PENDING_ALLOCATION;
}

/* The driver would not let the pool grow, and no harm came of it: the caller can do without, or
 * another thread has freed enough in the meantime. */
__attribute__((noinline)) static void note_allocations_handled(void)
{
    int error = errno;
    for (const struct pending *at = this_thread.pending; at < this_thread.pending + PENDING_LIMIT;
         at++) {
        if (!at->count || !(at->request & ATTENTION_PENDING_ALLOCATION))
            continue;
        lock_acquire();
        incidents_note_handled(at->incident, at->count);
        lock_release();
        pending_forget(at->incident);
    }
    errno = error;
}

/* A request for scratch space, which the caller can do without, asks for no retries. That is the
 * first of its attributes: `retry_on_failure`, but `no_retry_on_failure` up to 2.3, and no symbol
 * tells those releases apart. There, the value that most requests have is that of a tensor. */
static bool is_probe(struct pool_class *class, int api, bool first_attribute)
{
    if (api == NEW_API)
        return !first_attribute;
    int vote = first_attribute ? 1 : -1;
    int agreeing = class->votes * vote;
    if (agreeing < VOTE_LIMIT)
        class->votes += vote;
    return agreeing < 0;
}

/* The members are: a count, the bytes in use, their peak, the largest request, the optional limit,
 * and one that this class leaves at 0. std::optional has its flag after the value. Abseil's own,
 * in builds before C++17, has it before, which moves the limit to where that 0 would be. */
static struct pool_totals read_totals(const struct statistics *statistics)
{
    const int64_t *words = statistics->words;
    bool has_flags_first = words[6] != 0;
    struct pool_totals totals = UNTOLD_TOTALS;
    totals.allocated_bytes = words[1 + has_flags_first];
    totals.peak_bytes = words[2 + has_flags_first];
    totals.limit_bytes = words[has_flags_first ? 6 : 4];
    bool makes_sense = (words[5] & 0xff) == 1 && totals.allocated_bytes >= 0 &&
                       totals.allocated_bytes <= totals.peak_bytes &&
                       totals.peak_bytes <= totals.limit_bytes;
    return makes_sense ? totals : UNTOLD_TOTALS;
}

/* Logical devices have a pool each, on one GPU, and room in one is of no use to another. UNKNOWN
 * leaves the figure to the ledger. */
static int64_t own_share_bytes(int64_t device, int64_t limit_bytes)
{
    lock_acquire();
    int64_t held_bytes = account_owner_bytes(ledger_account(device), CUWHY_OWNER_TENSORFLOW);
    lock_release();
    return held_bytes > limit_bytes ? limit_bytes : UNKNOWN;
}

__attribute__((noinline)) static void note_refusal(const struct pool_class *class, void *pool,
                                                   size_t bytes, void *caller)
{
    int error = errno;
    int64_t device = device_of(pool, NULL);
    device = KNOWN(device) ? device : device_of_empty(pool);
    if (is_gpu(device)) {
        struct statistics statistics = class->get_stats(pool);
        struct pool_refusal refusal = {CUWHY_OWNER_TENSORFLOW, device,
                                       bytes > INT64_MAX ? INT64_MAX : (int64_t)bytes,
                                       (uintptr_t)caller, .totals = read_totals(&statistics)};
        refusal.totals.reserved_bytes = own_share_bytes(device, refusal.totals.limit_bytes);
        hook_note_refused(&refusal);
    }
    errno = error;
}

static void *allocate(int api, void *pool, size_t alignment, size_t bytes,
                      const uint8_t *attributes, void *caller)
{
    struct pool_class spare;
    struct pool_class *class = class_of(pool, api, &spare);
    /* A request for no bytes gets NULL too. */
    if (!bytes || !is_observed(class))
        return class->allocate(pool, alignment, bytes, attributes);
    if (!KNOWN(device_of(pool, NULL)))
        expect_first_tensor(pool);
    bool had_unhandled = has_unhandled_allocation();
    void *address = class->allocate(pool, alignment, bytes, attributes);
    bool can_do_without = is_probe(class, api, attributes[0]);
    int64_t device = address ? device_of(pool, address) : UNKNOWN;
    if (is_gpu(device))
        /* With the slack that the pool leaves on a tensor, as its own total has it. */
        hook_note_made(&(struct tensor_event){
            (uintptr_t)address, (int64_t) class->allocated_size(pool, address), UNKNOWN, UNKNOWN,
            (uintptr_t)caller, device, CUWHY_OWNER_TENSORFLOW, true});
    if (!address && !can_do_without)
        note_refusal(class, pool, bytes, caller);
    else if (!had_unhandled && has_unhandled_allocation())
        note_allocations_handled();
    return address;
}

static void deallocate(int api, void *pool, void *address)
{
    struct pool_class spare;
    const struct pool_class *class = class_of(pool, api, &spare);
    /* First, as another thread may get the address at once. */
    if (address && is_observed(class) && is_gpu(device_of(pool, address)))
        hook_note_freed(&(struct tensor_event){
            .address = (uintptr_t)address, .allocated_bytes = UNKNOWN, .reserved_bytes = UNKNOWN});
    class->deallocate(pool, address);
}

#define HOOKS(prefix, api, space)                                                                  \
    allocate_function prefix##_allocate HOOK_EXPORT(ALLOCATE(space));                              \
    void *prefix##_allocate(void *pool, size_t alignment, size_t bytes, const uint8_t *attributes) \
    {                                                                                              \
        return allocate(api, pool, alignment, bytes, attributes, __builtin_return_address(0));     \
    }                                                                                              \
    deallocate_function prefix##_deallocate HOOK_EXPORT(DEALLOCATE(space));                        \
    void prefix##_deallocate(void *pool, void *address)                                            \
    {                                                                                              \
        deallocate(api, pool, address);                                                            \
    }

HOOKS(tensorflow, NEW_API, NEW_NAMESPACE)
HOOKS(old_tensorflow, OLD_API, OLD_NAMESPACE)
