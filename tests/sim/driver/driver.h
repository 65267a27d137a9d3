/* The inside of the simulated driver. One lock guards all of it: an exported function begins with
 * ENTER, or only forwards to one that does, and everything declared here expects the lock held. */
#ifndef CUSIM_DRIVER_H
#define CUSIM_DRIVER_H

#define CUSIM_PLAIN_NAMES
#include "../include/cuda.h"
#include "../machine/accounts.h"
#include "../machine/work.h"

#define GRANULE_BYTES (2 * MIB)

/* Saturates, so that an absurd request is refused and doesn't wrap around to a small one. */
static inline size_t round_up(size_t bytes, size_t unit)
{
    return bytes > SIZE_MAX - unit ? SIZE_MAX / unit * unit : (bytes + unit - 1) / unit * unit;
}

static inline size_t saturating_product(size_t a, size_t b)
{
    return b && a > SIZE_MAX / b ? SIZE_MAX : a * b;
}

/* call.c. Each need includes those before it. */

enum need {
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_CONTEXT,    /* a current one that no fault has poisoned */
    NEEDS_NO_CAPTURE, /* the call is refused during a capture, and spoils it */
};

CUresult call_enter(const char *name, enum need need);
void call_leave(const CUresult *entered);
/* A line of the log that comes before the failure's own. */
void call_log_reason(const char *text);
void call_log_failure(CUresult status);

static inline CUresult fail(CUresult status)
{
    call_log_failure(status);
    return status;
}

#define ENTER(need)                                                                           \
    __attribute__((cleanup(call_leave))) const CUresult entered = call_enter(__func__, need); \
    if (entered != CUDA_SUCCESS)                                                              \
    return entered

#define REQUIRE(condition, error)            \
    do {                                     \
        if (!(condition))                    \
            return fail(CUDA_ERROR_##error); \
    } while (0)

#define TRY(step)                        \
    do {                                 \
        CUresult step_status = (step);   \
        if (step_status != CUDA_SUCCESS) \
            return step_status;          \
    } while (0)

/* host.c: what the driver takes from the host. */

enum {
    MAX_FOOTPRINT_FILES = 16
};

struct footprint {
    void *mapping;
    size_t bytes;
    int file_count;
    int files[MAX_FOOTPRINT_FILES];
};

/* Takes all or nothing. Gives OPERATING_SYSTEM for descriptors, OUT_OF_MEMORY for addresses. */
CUresult host_take(struct footprint *footprint, int file_count, size_t bytes);
void host_give_back(struct footprint *footprint);
void *host_map(size_t bytes, int protection);
bool host_can_pin(size_t bytes);

/* device.c */

bool device_driver_started(void);
bool device_exists(CUdevice device);
int device_card(CUdevice device);
size_t device_total_bytes(CUdevice device);

/* object.c: everything that has a handle or holds device memory. */

enum kind {
    KIND_ARRAY,
    KIND_CONTEXT,
    KIND_EVENT,
    KIND_EXECUTABLE,
    KIND_FUNCTION,
    KIND_GRAPH,
    KIND_MIPMAP,
    KIND_MODULE,
    KIND_PHYSICAL,
    KIND_POOL,
    KIND_REGION,
    KIND_RESERVATION,
    KIND_STREAM,
};

/* The first member of each kind's structure. */
struct object {
    enum kind kind;
    CUdevice device;
    size_t charged_bytes;
    const void *owner; /* a context, module or graph that takes this object with it, or NULL */
    void (*release)(void *object); /* may be NULL */
    struct object *previous, *next;
};

/* A zeroed structure of `size` that starts with `header`, or NULL when there is no room. */
void *object_create(size_t size, struct object header);
void *object_create_in_context(size_t size, enum kind kind, size_t charged_bytes);
bool object_is(const void *handle, enum kind kind);
bool object_set_charge(struct object *object, size_t bytes);
/* What this process may still take of a device: less than is free under an MPS limit. */
size_t object_room_bytes(CUdevice device);
void object_delete(void *handle);
void object_delete_owned_by(const void *owner);
CUresult object_destroy(void *handle, enum kind kind);
/* The next object of a kind, or with NULL the first. */
void *object_next(const void *after, enum kind kind);

/* context.c */

struct CUctx_st {
    struct object object;
    bool active;
    bool primary;
    int references;
    size_t small_bytes;
    size_t local_bytes;
    unsigned long submitted, finished;
    CUresult fault; /* a kernel has failed, but the host may not know yet */
    bool poisoned;  /* it knows */
    struct footprint footprint;
};

CUcontext context_current(void);
CUresult context_check(CUcontext context);
bool context_set_use(CUcontext context, size_t small_bytes, size_t local_bytes);
/* Waits for the context's work, which is where a kernel's fault comes to light. */
CUresult context_finish(CUcontext context);

/* region.c: the addresses that the GPU knows. */

enum region_type {
    REGION_DEVICE,
    REGION_GRAPH,
    REGION_MANAGED,
    REGION_MAPPED,
    REGION_PINNED,
    REGION_POOLED,
    REGION_REGISTERED,
};

struct region {
    struct object object;
    enum region_type type;
    CUdeviceptr address;
    size_t bytes;
    void *source; /* the context, pool or physical memory that backs it */
    void (*give_back)(const struct region *region); /* tells the source; may be NULL */
};

/* With address 0, maps new memory. NULL when there is no room or the range is taken. */
struct region *region_create(enum region_type type, CUdeviceptr address, size_t bytes,
                             const void *owner);
struct region *region_overlapping(CUdeviceptr address, size_t bytes);
struct region *region_at(CUdeviceptr address);
bool region_covers(CUdeviceptr address, size_t bytes);

/* pool.c */

void pool_release_excess(void);
/* Before it refuses a plain allocation, the driver trims its pools. False if there are none. */
bool pool_give_way(void);

/* stream.c */

struct CUstream_st {
    struct object object;
    CUgraph capture;
    CUstreamCaptureMode capture_mode;
    bool capture_spoiled;
    int capture_thread;
};

bool stream_is_default(CUstream stream);
CUresult stream_check(CUstream stream);
CUresult stream_submit(CUstream stream, const struct work *work);

/* graph.c */

/* The graph that the stream is capturing, or NULL. */
CUgraph graph_of(CUstream stream);
CUresult graph_record(CUstream stream, const struct work *work);
CUresult graph_allocate(CUstream stream, CUdeviceptr *address, size_t bytes);
CUresult graph_refuse_if_capturing(CUstream stream);
CUresult graph_refuse_unsafe_call(void);

/* variants.c and device.c: exports that cuda.h doesn't declare. */

/* clang-format off */
#define PER_THREAD_VARIANTS(X) \
    X(cuMemAllocAsync, _ptsz, (CUdeviceptr *address, size_t bytes, CUstream stream), \
      (address, bytes, stream)) \
    X(cuMemAllocFromPoolAsync, _ptsz, \
      (CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream), \
      (address, bytes, pool, stream)) \
    X(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream), (address, stream)) \
    X(cuMemcpyHtoD_v2, _ptds, (CUdeviceptr to, const void *from, size_t bytes), (to, from, bytes)) \
    X(cuMemcpyDtoH_v2, _ptds, (void *to, CUdeviceptr from, size_t bytes), (to, from, bytes)) \
    X(cuMemcpyAsync, _ptsz, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), \
      (to, from, bytes, stream)) \
    X(cuStreamSynchronize, _ptsz, (CUstream stream), (stream)) \
    X(cuStreamBeginCapture_v2, _ptsz, (CUstream stream, CUstreamCaptureMode mode), (stream, mode)) \
    X(cuStreamEndCapture, _ptsz, (CUstream stream, CUgraph *graph), (stream, graph)) \
    X(cuGraphLaunch, _ptsz, (CUgraphExec executable, CUstream stream), (executable, stream)) \
    X(cuLaunchKernel, _ptsz, \
      (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, \
       unsigned bz, unsigned shared_bytes, CUstream stream, void **params, void **extra), \
      (function, gx, gy, gz, bx, by, bz, shared_bytes, stream, params, extra))
/* clang-format on */

#define DECLARE_VARIANT(name, suffix, parameters, arguments) CUresult name##suffix parameters;
PER_THREAD_VARIANTS(DECLARE_VARIANT)

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags);
CUresult cuGetExportTable(const void **table, const CUuuid *id);
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device);
CUresult cuDevicePrimaryCtxRelease(CUdevice device);
CUresult cuDevicePrimaryCtxReset(CUdevice device);
CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device);
CUresult cuCtxCreate_v3(CUcontext *context, void *affinities, int affinity_count, unsigned flags,
                        CUdevice device);
CUresult cuMemAlloc(unsigned *address, unsigned bytes);

#endif
