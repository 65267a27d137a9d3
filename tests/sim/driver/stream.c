/* Streams and events. Work runs as it is submitted, and only seems to take time: the first query
 * after it answers "not ready", and its faults wait for a synchronization. */
#include "driver.h"

/* cuDNN's handle has eight streams, and was measured at 8 MiB. */
#define STREAM_BYTES MIB

struct CUevent_st {
    struct object object;
    CUcontext context;
    unsigned long submitted;
};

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

CUresult stream_submit(CUstream stream, const struct work *work)
{
    TRY(stream_check(stream));
    if (graph_of(stream))
        return graph_record(stream, work);
    CUcontext context = context_of(stream);
    context->submitted++;
    for (int i = 0; i < WORK_BUFFERS && context->fault == CUDA_SUCCESS; i++) {
        if (work->buffers[i] && !region_covers((CUdeviceptr)work->buffers[i], 1))
            context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    if (context->fault == CUDA_SUCCESS && work->run)
        work->run(work);
    return CUDA_SUCCESS;
}

static void release_stream(void *object)
{
    CUstream stream = object;
    if (stream->capture)
        object_delete(stream->capture);
}

static CUresult create_stream(CUstream *stream)
{
    REQUIRE(stream, INVALID_VALUE);
    CUstream created = object_create_in_context(sizeof *created, KIND_STREAM, STREAM_BYTES);
    REQUIRE(created, OUT_OF_MEMORY);
    created->object.release = release_stream;
    *stream = created;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    (void)flags;
    ENTER(NEEDS_CONTEXT);
    return create_stream(stream);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    (void)flags, (void)priority;
    ENTER(NEEDS_CONTEXT);
    return create_stream(stream);
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    return object_destroy(stream, KIND_STREAM);
}

static CUresult query(CUcontext context, unsigned long submitted)
{
    if (submitted <= context->finished)
        return context_finish(context);
    context->finished = submitted;
    return CUDA_ERROR_NOT_READY;
}

CUresult cuStreamQuery(CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    TRY(stream_check(stream));
    TRY(graph_refuse_if_capturing(stream));
    return query(context_of(stream), context_of(stream)->submitted);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    TRY(stream_check(stream));
    TRY(graph_refuse_if_capturing(stream));
    pool_release_excess();
    return context_finish(context_of(stream));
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
    event->submitted = event->context->submitted;
    return CUDA_SUCCESS;
}

/* The work before the event has already run. */
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    (void)flags;
    ENTER(NEEDS_CONTEXT);
    REQUIRE(object_is(event, KIND_EVENT), INVALID_HANDLE);
    return stream_check(stream);
}

CUresult cuEventQuery(CUevent event)
{
    ENTER(NEEDS_INIT);
    REQUIRE(object_is(event, KIND_EVENT), INVALID_HANDLE);
    return query(event->context, event->submitted);
}

CUresult cuEventSynchronize(CUevent event)
{
    ENTER(NEEDS_INIT);
    REQUIRE(object_is(event, KIND_EVENT), INVALID_HANDLE);
    pool_release_excess();
    return context_finish(event->context);
}
