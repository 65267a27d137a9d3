/* Stream-ordered allocation. A pool takes the card's memory in chunks, and gives unused ones back
 * when it is trimmed or, above its release threshold, at a synchronization. It belongs to the
 * device and outlives contexts. */
#include "driver.h"

#define CHUNK_BYTES (32 * MIB)

/* What the pool has reserved is its object's charge. */
struct CUmemPoolHandle_st {
    struct object object;
    size_t used_bytes;
    size_t peak_used_bytes;
    size_t peak_reserved_bytes;
    size_t threshold_bytes;
    bool destroyed; /* it goes with its last allocation */
};

static CUmemoryPool default_pools[MAX_CARDS];
static CUmemoryPool chosen_pools[MAX_CARDS];
static bool any_pool;

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static CUmemoryPool new_pool(CUdevice device)
{
    any_pool = true;
    return object_create(sizeof(struct CUmemPoolHandle_st),
                         (struct object){.kind = KIND_POOL, .device = device});
}

static bool is_pool(CUmemoryPool pool)
{
    return object_is(pool, KIND_POOL) && !pool->destroyed;
}

static CUresult get_default_pool(CUmemoryPool *pool, CUdevice device)
{
    REQUIRE(pool, INVALID_VALUE);
    REQUIRE(device_exists(device), INVALID_DEVICE);
    if (!default_pools[device])
        default_pools[device] = new_pool(device);
    REQUIRE(default_pools[device], OUT_OF_MEMORY);
    *pool = default_pools[device];
    return CUDA_SUCCESS;
}

static CUresult get_pool(CUmemoryPool *pool, CUdevice device)
{
    TRY(get_default_pool(pool, device));
    if (chosen_pools[device])
        *pool = chosen_pools[device];
    return CUDA_SUCCESS;
}

static void trim(CUmemoryPool pool, size_t keep_bytes)
{
    size_t bytes = round_up(larger(keep_bytes, pool->used_bytes), CHUNK_BYTES);
    if (bytes < pool->object.charged_bytes)
        object_set_charge(&pool->object, bytes);
}

bool pool_give_way(void)
{
    if (!any_pool || settings_get()->pools_keep)
        return false;
    for (CUmemoryPool pool = NULL; (pool = object_next(pool, KIND_POOL));)
        trim(pool, 0);
    return true;
}

void pool_release_excess(void)
{
    if (!any_pool)
        return;
    for (CUmemoryPool pool = NULL; (pool = object_next(pool, KIND_POOL));)
        trim(pool, pool->threshold_bytes);
}

static void give_back_to_pool(const struct region *region)
{
    CUmemoryPool pool = region->source;
    pool->used_bytes -= region->bytes;
    if (pool->destroyed && pool->used_bytes == 0)
        object_delete(pool);
}

static CUresult allocate(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream)
{
    REQUIRE(address && is_pool(pool), INVALID_VALUE);
    TRY(stream_check(stream));
    if (bytes == 0) {
        *address = 0;
        return CUDA_SUCCESS;
    }
    if (graph_of(stream))
        return graph_allocate(stream, address, bytes);
    struct region *region = region_create(REGION_POOLED, 0, bytes, NULL);
    REQUIRE(region, OUT_OF_MEMORY);
    size_t reserved_bytes =
        larger(pool->object.charged_bytes, round_up(pool->used_bytes + bytes, CHUNK_BYTES));
    if (!object_set_charge(&pool->object, reserved_bytes)) {
        object_delete(region);
        return fail(CUDA_ERROR_OUT_OF_MEMORY);
    }
    region->source = pool;
    region->give_back = give_back_to_pool;
    pool->used_bytes += bytes;
    pool->peak_used_bytes = larger(pool->peak_used_bytes, pool->used_bytes);
    pool->peak_reserved_bytes = larger(pool->peak_reserved_bytes, reserved_bytes);
    *address = region->address;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    CUmemoryPool pool = NULL;
    TRY(get_pool(&pool, context_current()->object.device));
    return allocate(address, bytes, pool, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    return allocate(address, bytes, pool, stream);
}

static void run_free(const struct work *work)
{
    object_delete(region_overlapping((CUdeviceptr)work->buffers[0], 1));
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    TRY(stream_check(stream));
    struct region *region = region_at(address);
    /* A graph's addresses stay with the graph, for its next launch. */
    if (!address || (region && region->type == REGION_GRAPH))
        return CUDA_SUCCESS;
    REQUIRE(region && (region->type == REGION_POOLED || region->type == REGION_DEVICE),
            INVALID_VALUE);
    REQUIRE(!graph_of(stream), INVALID_VALUE);
    struct work later = {.size = sizeof later, .run = run_free, .buffers = {(void *)address}};
    if (queue_is_busy(stream_queue(stream)))
        return stream_append(stream, &later);
    object_delete(region);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    ENTER(NEEDS_INIT);
    REQUIRE(pool && properties && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED,
            INVALID_VALUE);
    REQUIRE(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE, NOT_SUPPORTED);
    REQUIRE(device_exists(properties->location.id), INVALID_VALUE);
    *pool = new_pool(properties->location.id);
    REQUIRE(*pool, OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER(NEEDS_INIT);
    REQUIRE(is_pool(pool) && pool != default_pools[pool->object.device], INVALID_VALUE);
    if (chosen_pools[pool->object.device] == pool)
        chosen_pools[pool->object.device] = NULL;
    pool->destroyed = true;
    if (pool->used_bytes == 0)
        object_delete(pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep_bytes)
{
    ENTER(NEEDS_INIT);
    TRY(graph_refuse_unsafe_call());
    REQUIRE(is_pool(pool), INVALID_VALUE);
    trim(pool, keep_bytes);
    return CUDA_SUCCESS;
}

static size_t *figure_of(CUmemoryPool pool, CUmemPool_attribute attribute)
{
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        return &pool->threshold_bytes;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        return &pool->object.charged_bytes;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return &pool->peak_reserved_bytes;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        return &pool->used_bytes;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return &pool->peak_used_bytes;
    }
    return NULL;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER(NEEDS_INIT);
    TRY(graph_refuse_unsafe_call());
    REQUIRE(is_pool(pool) && value, INVALID_VALUE);
    const size_t *figure = figure_of(pool, attribute);
    REQUIRE(figure, INVALID_VALUE);
    *(cuuint64_t *)value = *figure;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER(NEEDS_INIT);
    REQUIRE(is_pool(pool) && value && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            INVALID_VALUE);
    pool->threshold_bytes = *(const cuuint64_t *)value;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    ENTER(NEEDS_INIT);
    return get_default_pool(pool, device);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    ENTER(NEEDS_INIT);
    return get_pool(pool, device);
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool)
{
    ENTER(NEEDS_INIT);
    REQUIRE(is_pool(pool) && pool->object.device == device, INVALID_VALUE);
    chosen_pools[device] = pool;
    return CUDA_SUCCESS;
}
