/* Stream capture and graphs. A graph is the work that was submitted, copied end to end. What it
 * allocates is scratch memory, which a launch reserves on the card until that is trimmed. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct CUgraph_st {
    struct object object;
    char *work;
    size_t work_bytes;
    size_t scratch_bytes;
    int executables;
    bool destroyed; /* it goes with its last executable */
};

struct CUgraphExec_st {
    struct object object;
    CUgraph graph;
};

static struct object scratch[MAX_CARDS];
/* Spares every allocation a walk over all objects while there is no graph. */
static int graph_count;

static _Thread_local CUstreamCaptureMode thread_mode;

static int this_thread(void)
{
    return (int)syscall(SYS_gettid);
}

CUgraph graph_of(CUstream stream)
{
    return stream_is_default(stream) ? NULL : stream->capture;
}

CUresult graph_refuse_if_capturing(CUstream stream)
{
    if (!graph_of(stream))
        return CUDA_SUCCESS;
    stream->capture_spoiled = true;
    return fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult graph_refuse_unsafe_call(void)
{
    for (CUstream stream = NULL; graph_count > 0 && (stream = object_next(stream, KIND_STREAM));) {
        if (!stream->capture || stream->capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
            continue;
        bool is_global = stream->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                         thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (is_global || (stream->capture_thread == this_thread() &&
                          thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED))
            return graph_refuse_if_capturing(stream);
    }
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTER(NEEDS_INIT);
    REQUIRE(mode, INVALID_VALUE);
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

CUresult graph_record(CUstream stream, const struct work *work)
{
    REQUIRE(!stream->capture_spoiled, STREAM_CAPTURE_INVALIDATED);
    CUgraph graph = stream->capture;
    char *grown = realloc(graph->work, graph->work_bytes + work->size);
    REQUIRE(grown, OUT_OF_MEMORY);
    memcpy(grown + graph->work_bytes, work, work->size);
    graph->work = grown;
    graph->work_bytes += work->size;
    return CUDA_SUCCESS;
}

CUresult graph_allocate(CUstream stream, CUdeviceptr *address, size_t bytes)
{
    REQUIRE(!stream->capture_spoiled, STREAM_CAPTURE_INVALIDATED);
    const struct region *region = region_create(REGION_GRAPH, 0, bytes, stream->capture);
    REQUIRE(region, OUT_OF_MEMORY);
    stream->capture->scratch_bytes += round_up(bytes, GRANULE_BYTES);
    *address = region->address;
    return CUDA_SUCCESS;
}

static void release_graph(void *object)
{
    CUgraph graph = object;
    object_delete_owned_by(graph);
    free(graph->work);
    graph_count--;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER(NEEDS_CONTEXT);
    TRY(stream_check(stream));
    REQUIRE(!stream_is_default(stream), STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!stream->capture, ILLEGAL_STATE);
    struct object header = {
        .kind = KIND_GRAPH, .device = stream->object.device, .release = release_graph};
    stream->capture = object_create(sizeof(struct CUgraph_st), header);
    REQUIRE(stream->capture, OUT_OF_MEMORY);
    graph_count++;
    stream->capture_mode = mode;
    stream->capture_spoiled = stream->capture_joined = false;
    stream->capture_thread = this_thread();
    return CUDA_SUCCESS;
}

/* Of CUDA 13.3. It captures into a new graph here, and compares nothing. */
CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                                       void *callback, void *user_data)
{
    (void)callback, (void)user_data;
    return graph ? cuStreamBeginCapture_v2(stream, mode) : CUDA_ERROR_INVALID_VALUE;
}

bool graph_release_joined(CUgraph graph)
{
    bool spoiled = false;
    for (CUstream stream = NULL; (stream = object_next(stream, KIND_STREAM));) {
        if (stream->capture == graph && stream->capture_joined) {
            spoiled |= stream->capture_spoiled;
            stream->capture = NULL;
        }
    }
    return spoiled;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER(NEEDS_CONTEXT);
    TRY(stream_check(stream));
    REQUIRE(graph, INVALID_VALUE);
    REQUIRE(graph_of(stream) && !stream->capture_joined, ILLEGAL_STATE);
    *graph = stream->capture;
    stream->capture = NULL;
    if (!graph_release_joined(*graph) && !stream->capture_spoiled)
        return CUDA_SUCCESS;
    object_delete(*graph);
    *graph = NULL;
    return fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    ENTER(NEEDS_CONTEXT);
    TRY(stream_check(stream));
    REQUIRE(status, INVALID_VALUE);
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (graph_of(stream))
        *status = stream->capture_spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                          : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

static void delete_if_unused(CUgraph graph)
{
    if (graph->destroyed && graph->executables == 0)
        object_delete(graph);
}

static void release_executable(void *object)
{
    CUgraphExec executable = object;
    executable->graph->executables--;
    delete_if_unused(executable->graph);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags)
{
    (void)flags;
    ENTER(NEEDS_CONTEXT);
    REQUIRE(executable && object_is(graph, KIND_GRAPH) && !graph->destroyed, INVALID_VALUE);
    /* It takes a granule, so that it can fail on a full card as a real one does. */
    CUgraphExec created = object_create_in_context(sizeof *created, KIND_EXECUTABLE, GRANULE_BYTES);
    REQUIRE(created, OUT_OF_MEMORY);
    created->object.release = release_executable;
    created->graph = graph;
    graph->executables++;
    *executable = created;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    /* A replay takes one slot in the queue, however much it runs. */
    TRY(stream_submit(stream, &(struct work){.size = sizeof(struct work)}));
    REQUIRE(object_is(executable, KIND_EXECUTABLE), INVALID_VALUE);
    CUgraph graph = executable->graph;
    struct object *reserve = &scratch[graph->object.device];
    reserve->device = graph->object.device;
    if (graph->scratch_bytes > reserve->charged_bytes)
        REQUIRE(object_set_charge(reserve, graph->scratch_bytes), OUT_OF_MEMORY);
    for (size_t offset = 0; offset < graph->work_bytes;) {
        const struct work *work = (const struct work *)(graph->work + offset);
        TRY(stream_append(stream, work));
        offset += work->size;
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER(NEEDS_INIT);
    REQUIRE(object_is(graph, KIND_GRAPH) && !graph->destroyed, INVALID_VALUE);
    graph->destroyed = true;
    delete_if_unused(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    ENTER(NEEDS_INIT);
    return object_destroy(executable, KIND_EXECUTABLE);
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    ENTER(NEEDS_INIT);
    REQUIRE(device_exists(device), INVALID_DEVICE);
    bool reserved = attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT;
    REQUIRE(value && (reserved || attribute == CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT), INVALID_VALUE);
    *(cuuint64_t *)value = reserved ? scratch[device].charged_bytes : 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    ENTER(NEEDS_INIT);
    REQUIRE(device_exists(device), INVALID_DEVICE);
    object_set_charge(&scratch[device], 0);
    return CUDA_SUCCESS;
}
