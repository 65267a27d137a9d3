/* Collectives, sends and groups. Each call joins its thread's group, whose end launches one kernel
 * for each communicator and stream. A kernel ends when the other sides have entered the same
 * operations, and never if they have entered others. */
#include "inside.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_GROUP = 512
};

enum kind {
    KIND_COLLECTIVE,
    KIND_SEND,
    KIND_RECEIVE,
    KIND_INIT,
};

struct operation {
    ncclComm_t comm; /* NULL once it is launched */
    cudaStream_t stream;
    enum kind kind;
    int peer;
    uint64_t signature;   /* what the sides must agree on */
    unsigned long number; /* on its channel; 0 until the kernel has entered it */
    bool finished;
};

struct kernel {
    struct work work;
    int count;
    struct operation operations[];
};

static _Thread_local struct {
    int depth, count;
    struct operation *operations;
} group;

static struct side *side_of(const struct operation *operation, bool own)
{
    ncclComm_t comm = operation->comm;
    if (operation->kind == KIND_COLLECTIVE)
        return &comm->members[comm->rank].collectives;
    if (operation->kind == KIND_SEND)
        return &comm->pairs[comm->rank * comm->size + operation->peer][!own];
    return &comm->pairs[operation->peer * comm->size + comm->rank][own];
}

static bool has_entered(const struct side *side, const struct operation *operation)
{
    return side->entered >= operation->number &&
           side->signatures[operation->number % 2] == operation->signature;
}

static bool have_all_entered(const struct operation *operation)
{
    if (operation->kind != KIND_COLLECTIVE)
        return has_entered(side_of(operation, false), operation);
    for (int rank = 0; rank < operation->comm->size; rank++) {
        if (!has_entered(&operation->comm->members[rank].collectives, operation))
            return false;
    }
    return true;
}

/* True if it got further. */
static bool advance(struct operation *operation)
{
    struct side *own = side_of(operation, true);
    if (operation->finished || (operation->number ? !have_all_entered(operation) : own->busy))
        return false;
    operation->finished = operation->number != 0;
    own->busy = !operation->finished;
    if (operation->finished)
        return true;
    operation->number = meeting_enter(own, operation->signature);
    if (operation->kind != KIND_COLLECTIVE)
        meeting_ring(operation->comm, operation->peer);
    else if (have_all_entered(operation))
        meeting_ring_all(operation->comm);
    return true;
}

static bool is_ready(const struct work *work)
{
    /* This is the queue's copy, which is made for each launch or replay. */
    struct kernel *kernel = (struct kernel *)work;
    ncclComm_t comm = kernel->operations[0].comm;
    comm->bell_heard = comm->members[comm->rank].bell;
    int finished = 0;
    for (int i = 0; i < kernel->count && !comm->aborted;) {
        /* Back to the start after any progress, so that a free channel goes to the earliest. */
        if (advance(&kernel->operations[i]))
            i = finished = 0;
        else
            finished += kernel->operations[i++].finished;
    }
    return finished == kernel->count || comm->aborted;
}

static void sleep_until_rung(const struct work *work)
{
    ncclComm_t comm = ((const struct kernel *)work)->operations[0].comm;
    meeting_sleep(comm, comm->bell_heard);
}

/* A communicator's kernels run in the order of their launches, whatever their streams. */
static ncclResult_t launch_in_order(ncclComm_t comm, cudaStream_t stream, struct work *work)
{
    CUstreamCaptureStatus capturing;
    TRY(check_cuda(driver.cuStreamIsCapturing(stream, &capturing)));
    if (!capturing)
        TRY(check_cuda(driver.cuStreamWaitEvent(stream, comm->last_kernel, 0)));
    TRY(check_cuda(host_kernel_launch(&comm->kernel, stream, work)));
    return capturing ? ncclSuccess : check_cuda(driver.cuEventRecord(comm->last_kernel, stream));
}

static ncclResult_t launch_all_like(struct operation first)
{
    struct kernel *kernel = calloc(1, sizeof *kernel + group.count * sizeof first);
    if (!kernel)
        return ncclSystemError;
    for (struct operation *each = group.operations; each < group.operations + group.count; each++) {
        if (each->comm == first.comm && each->stream == first.stream) {
            kernel->operations[kernel->count++] = *each;
            each->comm = NULL;
        }
    }
    kernel->work = (struct work){.size = sizeof *kernel + kernel->count * sizeof first,
                                 .is_ready = is_ready,
                                 .sleep = sleep_until_rung};
    CUcontext before = NULL;
    driver.cuCtxGetCurrent(&before);
    driver.cuCtxSetCurrent(first.comm->context);
    ncclResult_t result = launch_in_order(first.comm, first.stream, &kernel->work);
    driver.cuCtxSetCurrent(before);
    free(kernel);
    return result;
}

/* A communicator that doesn't block says "in progress", though here all is done by then. */
static ncclResult_t run_group(void)
{
    ncclResult_t result = ncclSuccess;
    bool nonblocking = false;
    for (int i = 0; i < group.count && result == ncclSuccess; i++) {
        struct operation operation = group.operations[i];
        if (!operation.comm)
            continue;
        nonblocking |= operation.comm->nonblocking;
        if (operation.kind == KIND_INIT)
            meeting_await_all(operation.comm);
        else
            result = launch_all_like(operation);
    }
    free(group.operations);
    group.operations = NULL;
    group.count = 0;
    return result == ncclSuccess && nonblocking ? ncclInProgress : result;
}

static ncclResult_t add(struct operation operation)
{
    if (!group.operations)
        group.operations = malloc(MAX_GROUP * sizeof operation);
    if (!group.operations || group.count == MAX_GROUP)
        return fail(ncclInternalError, "the simulated group is full");
    group.operations[group.count++] = operation;
    return group.depth ? ncclSuccess : run_group();
}

ncclResult_t operations_finish_init(ncclComm_t comm)
{
    return add((struct operation){.comm = comm, .kind = KIND_INIT});
}

ncclResult_t ncclGroupStart(void)
{
    group.depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    if (group.depth == 0)
        return fail(ncclInvalidUsage, "ncclGroupEnd: not in a group call.");
    if (--group.depth > 0)
        return ncclSuccess;
    ncclResult_t forced = check_call(__func__, true);
    if (forced == ncclSuccess)
        return run_group();
    group.count = 0;
    return forced;
}

/* `name` is the same for all sides, and `rank` is the root or the peer. */
static ncclResult_t submit(const char *call, const char *name, enum kind kind, size_t count,
                           ncclDataType_t type, int rank, ncclComm_t comm, cudaStream_t stream)
{
    TRY(check_call(call, is_usable(comm) && rank >= 0 && rank < comm->size &&
                             (unsigned)type < ncclNumTypes));
    if (kind == KIND_COLLECTIVE && count == 0)
        return ncclSuccess;
    uint64_t parts[] = {count, type, kind == KIND_COLLECTIVE ? rank : 0};
    uint64_t signature = meeting_hash(meeting_hash(0, name, strlen(name)), parts, sizeof parts);
    return add((struct operation){comm, stream, kind, rank, .signature = signature});
}

#define DEFINE_COLLECTIVE(name, root, ...)                                                   \
    ncclResult_t name(const void *from, void *to, size_t count, ncclDataType_t type,         \
                      __VA_ARGS__ ncclComm_t comm, cudaStream_t stream)                      \
    {                                                                                        \
        (void)from, (void)to;                                                                \
        return submit(__func__, #name, KIND_COLLECTIVE, count, type, root, comm, stream);    \
    }                                                                                        \
    ncclResult_t name##Config(const void *from, void *to, size_t count, ncclDataType_t type, \
                              __VA_ARGS__ ncclComm_t comm, cudaStream_t stream,              \
                              const ncclCollConfig_t *config)                                \
    {                                                                                        \
        (void)from, (void)to, (void)config;                                                  \
        return submit(__func__, #name, KIND_COLLECTIVE, count, type, root, comm, stream);    \
    }
CUSIM_COLLECTIVES(DEFINE_COLLECTIVE)

ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream)
{
    (void)buffer;
    return submit(__func__, "ncclBroadcast", KIND_COLLECTIVE, count, type, root, comm, stream);
}

ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    (void)from;
    return submit(__func__, "", KIND_SEND, count, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    (void)to;
    return submit(__func__, "", KIND_RECEIVE, count, type, peer, comm, stream);
}
