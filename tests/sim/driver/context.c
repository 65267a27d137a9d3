/* Contexts, and each thread's stack of them. A destroyed context stays as an inactive object,
 * because it may still be current in another thread. */
#include "driver.h"

#include <unistd.h>

#define CONTEXT_FILES 16
#define CONTEXT_ADDRESS_BYTES (600 * MIB)

enum {
    MAX_DEPTH = 32,
    MODE_PROHIBITED = 2,
    MODE_EXCLUSIVE_PROCESS = 3,
};

static CUcontext primaries[MAX_CARDS];
static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;

CUcontext context_current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

static CUresult check_alive(CUcontext context)
{
    REQUIRE(object_is(context, KIND_CONTEXT), INVALID_CONTEXT);
    REQUIRE(context->active, CONTEXT_IS_DESTROYED);
    return CUDA_SUCCESS;
}

CUresult context_check(CUcontext context)
{
    TRY(check_alive(context));
    if (!context->poisoned)
        return CUDA_SUCCESS;
    call_log_reason("Sticky error detected");
    return fail(context->fault);
}

/* Small allocations share granules, which the context pays for. */
bool context_set_use(CUcontext context, size_t small_bytes, size_t local_bytes)
{
    size_t bytes = settings_get()->context_bytes + round_up(small_bytes, GRANULE_BYTES) +
                   round_up(local_bytes, GRANULE_BYTES);
    if (!object_set_charge(&context->object, bytes))
        return false;
    context->small_bytes = small_bytes;
    context->local_bytes = local_bytes;
    return true;
}

CUresult context_finish(CUcontext context)
{
    return queue_finish((struct queue){context, ALL_QUEUES, false});
}

static bool admits_this_process(CUdevice device)
{
    if (settings_get()->compute_mode != MODE_EXCLUSIVE_PROCESS)
        return settings_get()->compute_mode != MODE_PROHIBITED;
    struct holder holders[MAX_HOLDERS];
    unsigned count = accounts_holders(device_card(device), holders);
    return count == 0 || holders[0].pid == getpid();
}

static CUcontext new_context(CUdevice device)
{
    return object_create(sizeof(struct CUctx_st),
                         (struct object){.kind = KIND_CONTEXT, .device = device});
}

static CUresult activate(CUcontext context)
{
    REQUIRE(admits_this_process(context->object.device), DEVICE_UNAVAILABLE);
    CUresult status = host_take(&context->footprint, CONTEXT_FILES, CONTEXT_ADDRESS_BYTES);
    if (status != CUDA_SUCCESS)
        return fail(status);
    if (!context_set_use(context, 0, 0)) {
        host_give_back(&context->footprint);
        return fail(CUDA_ERROR_OUT_OF_MEMORY);
    }
    context->active = true;
    context->poisoned = false;
    context->fault = CUDA_SUCCESS;
    context->lost_launches = 0;
    return CUDA_SUCCESS;
}

static void deactivate(CUcontext context)
{
    context->active = false;
    queue_abandon();
    object_delete_owned_by(context);
    object_set_charge(&context->object, 0);
    host_give_back(&context->footprint);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER(NEEDS_INIT);
    REQUIRE(context, INVALID_VALUE);
    REQUIRE(device_exists(device), INVALID_DEVICE);
    if (!primaries[device])
        primaries[device] = new_context(device);
    CUcontext primary = primaries[device];
    REQUIRE(primary, OUT_OF_MEMORY);
    primary->primary = true;
    TRY(primary->active ? context_check(primary) : activate(primary));
    primary->references++;
    *context = primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    ENTER(NEEDS_INIT);
    REQUIRE(device_exists(device), INVALID_DEVICE);
    REQUIRE(primaries[device] && primaries[device]->references > 0, INVALID_CONTEXT);
    if (--primaries[device]->references == 0)
        deactivate(primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    ENTER(NEEDS_INIT);
    REQUIRE(device_exists(device), INVALID_DEVICE);
    if (primaries[device])
        deactivate(primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    ENTER(NEEDS_INIT);
    REQUIRE(flags && active, INVALID_VALUE);
    REQUIRE(device_exists(device), INVALID_DEVICE);
    *flags = 0;
    *active = primaries[device] && primaries[device]->active;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *params, unsigned flags,
                        CUdevice device)
{
    (void)params, (void)flags;
    ENTER(NEEDS_INIT);
    REQUIRE(context && depth < MAX_DEPTH, INVALID_VALUE);
    REQUIRE(device_exists(device), INVALID_DEVICE);
    CUcontext created = new_context(device);
    REQUIRE(created, OUT_OF_MEMORY);
    CUresult status = activate(created);
    if (status == CUDA_SUCCESS)
        *context = stack[depth++] = created;
    else
        object_delete(created);
    return status;
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    ENTER(NEEDS_INIT);
    TRY(check_alive(context));
    REQUIRE(!context->primary, INVALID_CONTEXT);
    deactivate(context);
    if (context == context_current())
        depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER(NEEDS_INIT);
    REQUIRE(context, INVALID_VALUE);
    *context = context_current();
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER(NEEDS_INIT);
    REQUIRE(!context || object_is(context, KIND_CONTEXT), INVALID_CONTEXT);
    if (depth > 0)
        depth--;
    if (context)
        stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    ENTER(NEEDS_INIT);
    REQUIRE(object_is(context, KIND_CONTEXT), INVALID_CONTEXT);
    REQUIRE(depth < MAX_DEPTH, INVALID_VALUE);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    ENTER(NEEDS_INIT);
    REQUIRE(depth > 0, INVALID_CONTEXT);
    depth--;
    if (context)
        *context = stack[depth];
    return CUDA_SUCCESS;
}

static CUresult get_device(CUdevice *device, CUcontext context)
{
    REQUIRE(device, INVALID_VALUE);
    TRY(check_alive(context));
    *device = context->object.device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER(NEEDS_INIT);
    return get_device(device, context_current());
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context)
{
    ENTER(NEEDS_INIT);
    return get_device(device, context ? context : context_current());
}

static CUresult synchronize(CUcontext context)
{
    TRY(context_check(context));
    TRY(graph_refuse_unsafe_call());
    pool_release_excess();
    return context_finish(context);
}

CUresult cuCtxSynchronize(void)
{
    ENTER(NEEDS_INIT);
    return synchronize(context_current());
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    ENTER(NEEDS_INIT);
    return synchronize(context ? context : context_current());
}
