/* Plain, pitched, managed and pinned memory. */
#include "driver.h"

#define ALIGNMENT_BYTES 512
/* Requests up to this size share granules; larger ones are rounded up to whole granules. */
#define SMALL_BYTES MIB

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    ENTER(NEEDS_CONTEXT);
    CUdevice device = context_current()->object.device;
    if (free_bytes)
        *free_bytes = object_room_bytes(device);
    if (total_bytes)
        *total_bytes = device_total_bytes(device);
    return CUDA_SUCCESS;
}

static void give_back_small(const struct region *region)
{
    CUcontext context = region->source;
    context_set_use(context, context->small_bytes - round_up(region->bytes, ALIGNMENT_BYTES),
                    context->local_bytes);
}

static bool charge(struct region *region, CUcontext context)
{
    region->object.device = context->object.device;
    if (region->bytes > SMALL_BYTES)
        return object_set_charge(&region->object, round_up(region->bytes, GRANULE_BYTES));
    size_t small_bytes = context->small_bytes + round_up(region->bytes, ALIGNMENT_BYTES);
    if (!context_set_use(context, small_bytes, context->local_bytes))
        return false;
    region->source = context;
    region->give_back = give_back_small;
    return true;
}

/* Managed memory moves to the card on demand and is evicted again, so it is never charged. */
static CUresult allocate(enum region_type type, CUdeviceptr *address, size_t bytes)
{
    REQUIRE(address && bytes > 0, INVALID_VALUE);
    struct region *region = region_create(type, 0, bytes, context_current());
    REQUIRE(region, OUT_OF_MEMORY);
    if (type == REGION_DEVICE && !charge(region, context_current()) &&
        !(pool_give_way() && charge(region, context_current()))) {
        object_delete(region);
        return fail(CUDA_ERROR_OUT_OF_MEMORY);
    }
    *address = region->address;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    ENTER(NEEDS_NO_CAPTURE);
    return allocate(REGION_DEVICE, address, bytes);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width_bytes, size_t height,
                            unsigned element_bytes)
{
    ENTER(NEEDS_NO_CAPTURE);
    REQUIRE(pitch && (element_bytes == 4 || element_bytes == 8 || element_bytes == 16),
            INVALID_VALUE);
    size_t row_bytes = round_up(width_bytes, ALIGNMENT_BYTES);
    TRY(allocate(REGION_DEVICE, address, saturating_product(row_bytes, height)));
    *pitch = row_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    ENTER(NEEDS_NO_CAPTURE);
    REQUIRE(flags != 0, INVALID_VALUE);
    return allocate(REGION_MANAGED, address, bytes);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER(NEEDS_NO_CAPTURE);
    if (!address)
        return CUDA_SUCCESS;
    queue_drain((struct queue){context_current(), ALL_QUEUES, false});
    struct region *region = region_at(address);
    REQUIRE(region && (region->type == REGION_DEVICE || region->type == REGION_MANAGED ||
                       region->type == REGION_POOLED),
            INVALID_VALUE);
    TRY(fault_reveal(context_current()));
    object_delete(region);
    return CUDA_SUCCESS;
}

static bool may_pin(size_t bytes)
{
    size_t room_bytes = settings_get()->pinned_limit_bytes;
    if (room_bytes == 0)
        return host_can_pin(bytes);
    for (const struct region *region = NULL; (region = object_next(region, KIND_REGION));) {
        if (region->type == REGION_PINNED || region->type == REGION_REGISTERED)
            room_bytes -= region->bytes;
    }
    return bytes <= room_bytes && host_can_pin(bytes);
}

static CUresult allocate_pinned(void **pointer, size_t bytes)
{
    REQUIRE(pointer, INVALID_VALUE);
    REQUIRE(may_pin(bytes), OUT_OF_MEMORY);
    CUdeviceptr address = 0;
    if (bytes > 0)
        TRY(allocate(REGION_PINNED, &address, bytes));
    *pointer = (void *)address;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost_v2(void **pointer, size_t bytes)
{
    ENTER(NEEDS_NO_CAPTURE);
    return allocate_pinned(pointer, bytes);
}

CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    (void)flags;
    ENTER(NEEDS_NO_CAPTURE);
    return allocate_pinned(pointer, bytes);
}

CUresult cuMemFreeHost(void *pointer)
{
    ENTER(NEEDS_NO_CAPTURE);
    if (!pointer)
        return CUDA_SUCCESS;
    queue_drain((struct queue){context_current(), ALL_QUEUES, false});
    struct region *region = region_at((CUdeviceptr)pointer);
    REQUIRE(region && region->type == REGION_PINNED, INVALID_VALUE);
    object_delete(region);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *pointer, size_t bytes, unsigned flags)
{
    (void)flags;
    ENTER(NEEDS_NO_CAPTURE);
    CUdeviceptr address = (CUdeviceptr)pointer;
    REQUIRE(address && bytes > 0, INVALID_VALUE);
    REQUIRE(may_pin(bytes), OUT_OF_MEMORY);
    REQUIRE(!region_overlapping(address, bytes), HOST_MEMORY_ALREADY_REGISTERED);
    REQUIRE(region_create(REGION_REGISTERED, address, bytes, context_current()), OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer)
{
    ENTER(NEEDS_NO_CAPTURE);
    struct region *region = region_at((CUdeviceptr)pointer);
    REQUIRE(region && region->type == REGION_REGISTERED, HOST_MEMORY_NOT_REGISTERED);
    object_delete(region);
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *pointer, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    const struct region *region = region_overlapping((CUdeviceptr)pointer, 1);
    REQUIRE(address && flags == 0, INVALID_VALUE);
    REQUIRE(region && (region->type == REGION_PINNED || region->type == REGION_REGISTERED),
            INVALID_VALUE);
    *address = (CUdeviceptr)pointer;
    return CUDA_SUCCESS;
}
