/* Streams and events. Work that has run still seems to take time: the first query after it answers
 * "not ready". */
#include "driver.h"

/* cuDNN's handle has eight streams, and was measured at 8 MiB. */
#define STREAM_BYTES MIB

struct CUevent_st {
    struct object object;
    CUcontext context;
    ticket_t ticket;
    CUgraph capture; /* if it was recorded in one */
};

struct write {
    struct work work;
    uint32_t value;
};

struct event_wait {
    struct work work;
    ticket_t ticket;
};

static unsigned long last_queue_id = LEGACY_QUEUE;

bool stream_is_default(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

CUresult stream_check(CUstream stream)
{
    REQUIRE(stream_is_default(stream) || object_is(stream, KIND_STREAM), INVALID_HANDLE);
    return CUDA_SUCCESS;
}

static CUcontext context_of(CUstream stream)
{
    return stream_is_default(stream) ? context_current() : (CUcontext)stream->object.owner;
}

struct queue stream_queue(CUstream stream)
{
    static _Thread_local unsigned long own_id;
    if (!stream_is_default(stream))
        return stream->queue;
    if (stream != CU_STREAM_PER_THREAD)
        return (struct queue){context_current(), LEGACY_QUEUE, false};
    if (!own_id)
        own_id = ++last_queue_id;
    return (struct queue){context_current(), own_id, true};
}

CUresult stream_submit(CUstream stream, const struct work *work)
{
    TRY(stream_check(stream));
    if (graph_of(stream))
        return graph_record(stream, work);
    struct queue queue = stream_queue(stream);
    TRY(queue_make_room(queue));
    queue_add(queue, work, true);
    queue.context->launch_ticket = queue_last_ticket();
    return CUDA_SUCCESS;
}

CUresult stream_append(CUstream stream, const struct work *work)
{
    TRY(stream_check(stream));
    if (graph_of(stream))
        return graph_record(stream, work);
    queue_add(stream_queue(stream), work, false);
    return CUDA_SUCCESS;
}

static void release_stream(void *object)
{
    CUstream stream = object;
    CUgraph graph = stream->capture;
    if (!graph || stream->capture_joined)
        return;
    graph_release_joined(graph);
    object_delete(graph);
}

static CUresult create_stream(CUstream *stream, unsigned flags)
{
    REQUIRE(stream, INVALID_VALUE);
    CUstream created = object_create_in_context(sizeof *created, KIND_STREAM, STREAM_BYTES);
    REQUIRE(created, OUT_OF_MEMORY);
    created->object.release = release_stream;
    created->queue =
        (struct queue){context_current(), ++last_queue_id, !(flags & CU_STREAM_NON_BLOCKING)};
    *stream = created;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    return create_stream(stream, flags);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    (void)priority;
    ENTER(NEEDS_CONTEXT);
    return create_stream(stream, flags);
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    return object_destroy(stream, KIND_STREAM);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    ENTER(NEEDS_CONTEXT);
    TRY(stream_check(stream));
    TRY(graph_refuse_unsafe_call());
    REQUIRE(context, INVALID_VALUE);
    *context = context_of(stream);
    return CUDA_SUCCESS;
}

static CUresult query(CUcontext context, ticket_t ticket, bool is_pending)
{
    if (is_pending)
        return CUDA_ERROR_NOT_READY;
    if (ticket <= context->seen_ticket || context->launch_ticket <= context->seen_ticket)
        return fault_reveal(context);
    context->seen_ticket = ticket;
    return CUDA_ERROR_NOT_READY;
}

CUresult cuStreamQuery(CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    TRY(stream_check(stream));
    TRY(graph_refuse_if_capturing(stream));
    return query(context_of(stream), queue_last_ticket(), queue_is_busy(stream_queue(stream)));
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    TRY(stream_check(stream));
    TRY(graph_refuse_if_capturing(stream));
    pool_release_excess();
    return queue_finish(stream_queue(stream));
}

static void run_write(const struct work *work)
{
    __atomic_store_n((uint32_t *)work->buffers[0], ((const struct write *)work)->value,
                     __ATOMIC_RELEASE);
}

static CUresult write_value(CUstream stream, CUdeviceptr to, uint32_t value)
{
    REQUIRE(settings_get()->stream_writes, NOT_SUPPORTED);
    REQUIRE(to % sizeof value == 0 && region_covers(to, sizeof value), INVALID_VALUE);
    struct write write = {{.size = sizeof write, .run = run_write, .buffers = {(void *)to}}, value};
    return stream_append(stream, &write.work);
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr to, uint32_t value, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(flags <= 1, INVALID_VALUE);
    TRY(graph_refuse_unsafe_call());
    return write_value(stream, to, value);
}

CUresult cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr to, uint32_t value, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(flags == 0, INVALID_VALUE);
    return write_value(stream, to, value);
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    (void)flags;
    ENTER(NEEDS_CONTEXT);
    REQUIRE(event, INVALID_VALUE);
    CUevent created = object_create_in_context(sizeof *created, KIND_EVENT, 0);
    REQUIRE(created, OUT_OF_MEMORY);
    created->context = context_current();
    *event = created;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    ENTER(NEEDS_CONTEXT);
    return object_destroy(event, KIND_EVENT);
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    TRY(stream_check(stream));
    REQUIRE(object_is(event, KIND_EVENT) && event->context == context_of(stream), INVALID_HANDLE);
    event->capture = graph_of(stream);
    if (event->capture)
        return CUDA_SUCCESS;
    queue_add(stream_queue(stream), &(struct work){.size = sizeof(struct work)}, false);
    event->ticket = queue_last_ticket();
    return CUDA_SUCCESS;
}

static bool has_happened(const struct work *work)
{
    return !queue_is_pending(((const struct event_wait *)work)->ticket);
}

/* A stream that waits for an event of a running capture becomes part of that capture. */
static void join_capture(CUstream stream, CUgraph graph)
{
    for (CUstream other = NULL; (other = object_next(other, KIND_STREAM));) {
        if (other->capture != graph || stream_is_default(stream) || stream->capture)
            continue;
        stream->capture = graph;
        stream->capture_joined = true;
        stream->capture_spoiled = false;
        stream->capture_mode = other->capture_mode;
        stream->capture_thread = other->capture_thread;
    }
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    (void)flags;
    ENTER(NEEDS_CONTEXT);
    REQUIRE(object_is(event, KIND_EVENT), INVALID_HANDLE);
    TRY(stream_check(stream));
    if (event->capture)
        join_capture(stream, event->capture);
    if (event->capture || !queue_is_pending(event->ticket))
        return CUDA_SUCCESS;
    struct event_wait wait = {{.size = sizeof wait, .is_ready = has_happened}, event->ticket};
    return stream_append(stream, &wait.work);
}

CUresult cuEventQuery(CUevent event)
{
    ENTER(NEEDS_INIT);
    REQUIRE(object_is(event, KIND_EVENT), INVALID_HANDLE);
    return query(event->context, event->ticket, queue_is_pending(event->ticket));
}

CUresult cuEventSynchronize(CUevent event)
{
    ENTER(NEEDS_INIT);
    REQUIRE(object_is(event, KIND_EVENT), INVALID_HANDLE);
    pool_release_excess();
    CUcontext context = event->context;
    for (ticket_t ticket = event->ticket; queue_is_pending(ticket);)
        call_wait();
    return fault_reveal(context);
}
