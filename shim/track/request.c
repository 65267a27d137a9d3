#include "track/request.h"

#include "base/modules.h"
#include "base/sys.h"
#include "base/text.h"
#include "core/driver.h"
#include "cuda/abi.h"
#include "cuda/marks.h"
#include "cuda/names.h"
#include "stacks/stacks.h"
#include "track/contexts.h"

/* CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN, of CUDA 13.4: a part of one GPU's memory. The ID's
 * first byte is the device, and its second the part. */
#define LOCATION_IN_DEVICE 6
/* An allocator calls CUDA from a few places. */
#define ALLOCATOR_CALLER_SLOTS 16

static bool has_argument(const struct call *call, enum argument_kind kind)
{
    return signature_find(&call->binding->signature, kind) >= 0;
}

static const void *pointed_to(const struct call *call, enum argument_kind kind, size_t bytes)
{
    const void *pointer = (const void *)call_argument(call, kind);
    return pointer && (call_status(call) == 0 || sys_is_mapped(pointer, bytes)) ? pointer : NULL;
}

ALWAYS_INLINE word call_output(const struct call *call)
{
    const word *output = pointed_to(call, ARGUMENT_OUT, sizeof(word));
    return output ? *output : 0;
}

enum status_class call_meaning(const struct call *call)
{
    return status_classify(call->binding->row->library, call->binding->library_version,
                           (uint32_t)call_status(call));
}

static const struct placement *placement_of(const struct call *call)
{
    return pointed_to(call, ARGUMENT_PLACEMENT, sizeof(struct placement));
}

static bool is_on_device(const struct placement *placement)
{
    return placement->location_type == CU_MEM_LOCATION_TYPE_DEVICE ||
           placement->location_type == LOCATION_IN_DEVICE;
}

enum purpose call_real_purpose(const struct call *call)
{
    const struct placement *placement = placement_of(call);
    if (placement && !is_on_device(placement))
        return PURPOSE_HOST_MEMORY;
    return call_purpose(call->binding->row);
}

bool call_tries_feature(const struct call *call)
{
    return call->binding->row->library == LIBRARY_DRIVER && call->binding->row->role == ROLE_QUERY;
}

bool call_is_answered(const struct call *call)
{
    /* A node that lacks the feature says so by many statuses, "unknown" among them. */
    if (call_tries_feature(call))
        return call_meaning(call) != STATUS_NO_MEMORY && !status_is_sticky(call_meaning(call));
    /* Asking for a sharable handle, such as a fabric's, is how programs learn if they may have one.
     */
    const struct placement *placement = placement_of(call);
    bool is_probe = placement && placement->handle_types;
    return status_is_answer(call_meaning(call),
                            is_probe ? PURPOSE_PROBE : call_purpose(call->binding->row));
}

/* Formats that aren't listed, the video and compressed ones, take about a byte. */
static int64_t element_bytes(struct array_format format)
{
    switch (format.format) {
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2 * (int64_t)format.channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4 * (int64_t)format.channels;
    default:
        return format.channels;
    }
}

static int64_t array_bytes(const struct call *call)
{
    const struct array_2d *flat = pointed_to(call, ARGUMENT_ARRAY, sizeof(*flat));
    const struct array_3d *deep = pointed_to(call, ARGUMENT_ARRAY3D, sizeof(*deep));
    if (!flat && !deep)
        return UNKNOWN;
    struct array_3d array =
        deep ? *deep : (struct array_3d){flat->width, flat->height, 0, flat->format, 0};
    if (array.flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    bool layered = array.flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    uint32_t levels = (uint32_t)call_argument(call, ARGUMENT_LEVELS);
    int64_t bytes = 0;
    for (uint32_t level = 0; level == 0 || (level < levels && level < 32); level++) {
        int64_t area =
            saturating_product(max_of(array.width >> level, 1), max_of(array.height >> level, 1));
        int64_t volume =
            saturating_product(area, max_of(layered ? array.depth : array.depth >> level, 1));
        bytes = min_of(
            bytes + min_of(saturating_product(volume, element_bytes(array.format)), UNLIMITED / 2),
            UNLIMITED / 2);
    }
    return bytes;
}

/* The driver keeps a kernel's local memory for every thread that the GPU can hold at once. */
static int64_t local_memory_bytes(const struct call *call)
{
    void *kernel = (void *)call_argument(call, ARGUMENT_KERNEL);
    int device = (int)contexts_current_device();
    int bytes = 0;
    int processors = 0;
    int threads = 0;
    if (DRIVER_CALL(cuFuncGetAttribute, &bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel))
        DRIVER_CALL(cuKernelGetAttribute, &bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel,
                    device);
    DRIVER_CALL(cuDeviceGetAttribute, &processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                device);
    DRIVER_CALL(cuDeviceGetAttribute, &threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
                device);
    /* A context starts with room for 1 KiB a thread. */
    return bytes > KIB && processors > 0 && threads > 0
               ? saturating_product(bytes, (int64_t)processors * threads)
               : UNKNOWN;
}

__attribute__((noinline)) static int64_t bytes_of_any(const struct call *call)
{
    const struct call_row *row = call->binding->row;
    if (row->role == ROLE_ALLOC_ARRAY)
        return array_bytes(call);
    if (row->role == ROLE_LAUNCH)
        return call_meaning(call) == STATUS_NO_MEMORY ? local_memory_bytes(call) : UNKNOWN;
    if (!has_argument(call, ARGUMENT_BYTES))
        return UNKNOWN;
    word bytes = call_argument(call, ARGUMENT_BYTES);
    if (!has_argument(call, ARGUMENT_ROWS))
        return saturating_product(bytes, 1);
    const size_t *pitch = (const size_t *)call->words[1];
    return saturating_product(call_status(call) == 0 && pitch ? *pitch : bytes,
                              call_argument(call, ARGUMENT_ROWS));
}

ALWAYS_INLINE int64_t call_bytes(const struct call *call)
{
    enum call_role role = call->binding->row->role;
    return role == ROLE_ALLOC || role == ROLE_ALLOC_POOLED
               ? saturating_product(call_argument(call, ARGUMENT_BYTES), 1)
               : bytes_of_any(call);
}

static bool is_beside_allocator(const struct framework *framework, uintptr_t caller)
{
    /* Finding a module walks the loader's list, which is too slow for each of a pool's requests. */
    static atomic_uintptr_t allocators[ALLOCATOR_CALLER_SLOTS];
    atomic_uintptr_t *slot = &allocators[hash_mix(0, caller) % ALLOCATOR_CALLER_SLOTS];
    if (atomic_load_explicit(slot, memory_order_relaxed) == caller)
        return false;
    struct module module;
    if (modules_find_address(caller, &module) &&
        path_has_mark(module.path, framework->bundling_library_marks))
        return true;
    atomic_store_explicit(slot, caller, memory_order_relaxed);
    return false;
}

enum cuwhy_owner call_caller(void)
{
    enum cuwhy_owner owner = stacks_owner(this_thread.outer_caller);
    if (owner == CUWHY_OWNER_PROGRAM ||
        call_purpose(this_thread.outer->row) != PURPOSE_DEVICE_MEMORY)
        return owner;
    const struct framework *framework = framework_of_owner(owner);
    return framework->bundling_library_marks[0] &&
                   is_beside_allocator(framework, this_thread.outer_caller)
               ? CUWHY_OWNER_OTHER_LIBRARY
               : owner;
}

enum cuwhy_owner call_owner(void)
{
    enum cuwhy_owner owner = owner_of_library(this_thread.outer->row->library);
    return owner != CUWHY_OWNER_PROGRAM ? owner : call_caller();
}

int64_t call_device(const struct call *call)
{
    const struct placement *placement = placement_of(call);
    if (placement && placement->location_type == LOCATION_IN_DEVICE)
        return (uint8_t)placement->location_id;
    if (placement && is_on_device(placement))
        return max_of(placement->location_id, UNKNOWN);
    if (has_argument(call, ARGUMENT_DEVICE))
        return max_of((int)call_argument(call, ARGUMENT_DEVICE), UNKNOWN);
    return contexts_current_device();
}
