/* The inside of the simulated driver. One lock guards all of it: an exported function begins with
 * ENTER, or only forwards to one that does, and everything declared here expects the lock held. */
#ifndef CUSIM_DRIVER_H
#define CUSIM_DRIVER_H

#define CUSIM_PLAIN_NAMES
#include "../include/cuda.h"
#include "../machine/accounts.h"
#include "../machine/work.h"
#include "../machine/xids.h"

#include <pthread.h>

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
/* For the driver's own threads. */
void call_lock(void);
void call_unlock(void);
/* Gives up the lock until some work has finished. Any object but a context may be gone after it. */
void call_wait(void);
void call_wake_all(void);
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
/* With all signals blocked. */
bool host_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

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

/* fault.c */

struct assertion {
    char file[256], function[512], condition[256];
    unsigned line;
    unsigned threads; /* each prints a line */
};

void fault_raise(CUcontext context, CUresult status);
/* Lets the host know of the context's fault, if it has one, which poisons it. */
CUresult fault_reveal(CUcontext context);

/* queue.c */

/* Numbers all work in the order of its submission, from 1. */
typedef unsigned long ticket_t;

enum {
    ALL_QUEUES, /* of a context */
    LEGACY_QUEUE,
};

/* Names a stream's queue by value, as pending work outlives a stream that is destroyed. */
struct queue {
    CUcontext context;
    unsigned long id;
    bool blocking; /* it takes turns with the legacy stream */
};

/* Waits while the queue is full, and fails if a fault is what has filled it. */
CUresult queue_make_room(struct queue queue);
/* Events and written values take no slot, so they don't change where a fault shows. */
void queue_add(struct queue queue, const struct work *work, bool takes_slot);
ticket_t queue_last_ticket(void);
bool queue_is_pending(ticket_t ticket);
bool queue_is_busy(struct queue queue);
/* Both wait for the work so far. Only queue_finish brings a fault to light. */
void queue_drain(struct queue queue);
CUresult queue_finish(struct queue queue);
/* Drops the pending work of contexts that have become inactive. */
void queue_abandon(void);
/* For a work's `run`, which any thread may call. */
CUcontext queue_running_context(void);

/* behaviour.c */

enum action {
    ACTION_NONE,
    ACTION_ASSERT,
    ACTION_AWAIT_FILE,
    ACTION_AWAIT_FLAG,
    ACTION_FAULT,
    ACTION_INCREMENT,
};

struct behaviour {
    enum action action;
    struct assertion assertion;
    char path[512];
};

void behaviour_read(struct behaviour *behaviour, const char *body);
CUresult behaviour_submit(const struct behaviour *behaviour, CUstream stream, size_t threads,
                          void **params);

/* context.c */

struct CUctx_st {
    struct object object;
    bool active;
    bool primary;
    int references;
    size_t small_bytes;
    size_t local_bytes;
    ticket_t launch_ticket; /* of the latest launch, copy or fill */
    ticket_t seen_ticket;   /* the host has asked about all work up to this */
    unsigned lost_launches; /* accepted, but never run because of the fault */
    struct assertion assertion;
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
    struct queue queue;
    CUgraph capture;
    bool capture_joined; /* through an event of the stream that began it */
    CUstreamCaptureMode capture_mode;
    bool capture_spoiled;
    int capture_thread;
};

bool stream_is_default(CUstream stream);
CUresult stream_check(CUstream stream);
struct queue stream_queue(CUstream stream);
/* A launch, copy or fill. It may wait for room. */
CUresult stream_submit(CUstream stream, const struct work *work);
/* Work that takes no slot in the queue. */
CUresult stream_append(CUstream stream, const struct work *work);

/* kernel.c */

void kernel_read_environment(void);

/* graph.c */

/* The graph that the stream is capturing, or NULL. */
CUgraph graph_of(CUstream stream);
CUresult graph_record(CUstream stream, const struct work *work);
CUresult graph_allocate(CUstream stream, CUdeviceptr *address, size_t bytes);
/* Takes the streams that joined it out of a capture. True if one of them spoiled it. */
bool graph_release_joined(CUgraph graph);
CUresult graph_refuse_if_capturing(CUstream stream);
CUresult graph_refuse_unsafe_call(void);

/* variants.c and device.c: exports that cuda.h doesn't declare. */

#define OWN(stream) ((stream) ? (stream) : CU_STREAM_PER_THREAD)

/* clang-format off */
#define PER_THREAD_VARIANTS(X) \
    X(cuMemAllocAsync, _ptsz, (CUdeviceptr *address, size_t bytes, CUstream stream), \
      (address, bytes, stream)) \
    X(cuMemAllocFromPoolAsync, _ptsz, \
      (CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream), \
      (address, bytes, pool, stream)) \
    X(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream), (address, OWN(stream))) \
    X(cuMemcpyHtoD_v2, _ptds, (CUdeviceptr to, const void *from, size_t bytes), (to, from, bytes)) \
    X(cuMemcpyDtoH_v2, _ptds, (void *to, CUdeviceptr from, size_t bytes), (to, from, bytes)) \
    X(cuMemcpyAsync, _ptsz, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), \
      (to, from, bytes, OWN(stream))) \
    X(cuStreamSynchronize, _ptsz, (CUstream stream), (OWN(stream))) \
    X(cuStreamQuery, _ptsz, (CUstream stream), (OWN(stream))) \
    X(cuStreamIsCapturing, _ptsz, (CUstream stream, CUstreamCaptureStatus *status), \
      (stream, status)) \
    X(cuStreamWriteValue32, _ptsz, (CUstream stream, CUdeviceptr to, uint32_t value, \
       unsigned flags), (OWN(stream), to, value, flags)) \
    X(cuStreamWriteValue32_v2, _ptsz, (CUstream stream, CUdeviceptr to, uint32_t value, \
       unsigned flags), (OWN(stream), to, value, flags)) \
    X(cuStreamBeginCapture_v2, _ptsz, (CUstream stream, CUstreamCaptureMode mode), (stream, mode)) \
    X(cuStreamEndCapture, _ptsz, (CUstream stream, CUgraph *graph), (stream, graph)) \
    X(cuGraphLaunch, _ptsz, (CUgraphExec executable, CUstream stream), \
      (executable, OWN(stream))) \
    X(cuLaunchKernel, _ptsz, \
      (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, \
       unsigned bz, unsigned shared_bytes, CUstream stream, void **params, void **extra), \
      (function, gx, gy, gz, bx, by, bz, shared_bytes, OWN(stream), params, extra))
/* clang-format on */

CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                                       void *callback, void *user_data);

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
CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr to, uint32_t value, unsigned flags);
CUresult cuMemAlloc(unsigned *address, unsigned bytes);

#endif
