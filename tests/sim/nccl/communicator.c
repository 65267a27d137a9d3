/* Making and ending communicators. */
#include "../runtime/runtime.h"
#include "inside.h"

#include <stdio.h>
#include <stdlib.h>

#define KERNEL_NAME "_Z21ncclDevKernel_Generic24ncclDevKernelArgsStorageILm4096EE"
#define BUFFER_BYTES (2 * MIB)

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    ENTER(id);
    /* glibc 2.17, on which the release is tried, has no getrandom(). */
    FILE *random = fopen("/dev/urandom", "re");
    size_t count = random ? fread(id, sizeof *id, 1, random) : 0;
    if (random)
        fclose(random);
    return count == 1 ? ncclSuccess : ncclSystemError;
}

static ncclResult_t set_up(ncclComm_t comm)
{
    TRY(check_cuda(runtime_enter()));
    TRY(check_cuda(driver.cuCtxGetCurrent(&comm->context)));
    TRY(check_cuda(driver.cuCtxGetDevice(&comm->device)));
    TRY(check_cuda(driver.cuMemAlloc(&comm->buffer, BUFFER_BYTES)));
    TRY(check_cuda(driver.cuEventCreate(&comm->last_kernel, CU_EVENT_DEFAULT)));
    TRY(check_cuda(host_kernel_load(&comm->kernel, KERNEL_NAME)));
    return meeting_join(comm);
}

static ncclResult_t create(ncclComm_t *created, uint64_t id, int size, int rank,
                           const ncclConfig_t *config)
{
    TRY(check_call("ncclCommInit", created && rank >= 0 && rank < size));
    *created = NULL;
    ncclComm_t comm = malloc(sizeof *comm);
    if (!comm)
        return ncclSystemError;
    *comm = (struct ncclComm){
        .id = id, .rank = rank, .size = size, .nonblocking = config && config->blocking == 0};
    ncclResult_t result = set_up(comm);
    if (result != ncclSuccess) {
        free(comm);
        return result;
    }
    *created = comm;
    return operations_finish_init(comm);
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank)
{
    ENTER(true);
    return create(comm, meeting_hash(0, &id, sizeof id), size, rank, NULL);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    ENTER(true);
    return create(comm, meeting_hash(0, &id, sizeof id), size, rank, config);
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t *comm, int size, int rank, int id_count,
                                      ncclUniqueId *ids, ncclConfig_t *config)
{
    ENTER(ids && id_count > 0);
    return create(comm, meeting_hash(0, ids, sizeof *ids), size, rank, config);
}

ncclResult_t ncclCommInitAll(ncclComm_t *comms, int count, const int *devices)
{
    ENTER(comms && count > 0);
    ncclUniqueId id;
    TRY(ncclGetUniqueId(&id));
    int own_device;
    TRY(check_cuda((CUresult)cudaGetDevice(&own_device)));
    ncclGroupStart();
    ncclResult_t result = ncclSuccess;
    for (int rank = 0; rank < count && result == ncclSuccess; rank++) {
        result = check_cuda((CUresult)cudaSetDevice(devices ? devices[rank] : rank));
        if (result == ncclSuccess)
            result = ncclCommInitRank(&comms[rank], count, id, rank);
        /* Or the group's end would wait for the rank that failed. */
        for (int earlier = 0; result != ncclSuccess && earlier < rank; earlier++)
            comms[earlier]->aborted = true;
    }
    ncclGroupEnd();
    cudaSetDevice(own_device);
    return result;
}

static bool have_all_asked(ncclComm_t parent, unsigned long number)
{
    int count = 0;
    while (count < parent->size && parent->members[count].splits.entered >= number)
        count++;
    return count == parent->size;
}

ncclResult_t ncclCommSplit(ncclComm_t parent, int color, int key, ncclComm_t *comm,
                           ncclConfig_t *config)
{
    ENTER(is_usable(parent) && comm);
    struct member *own = &parent->members[parent->rank];
    unsigned long number = meeting_enter(&own->splits, (uint64_t)color << 32 | (uint32_t)key);
    if (have_all_asked(parent, number))
        meeting_ring_all(parent);
    for (unsigned heard = own->bell; !have_all_asked(parent, number); heard = own->bell)
        meeting_sleep(parent, heard);
    *comm = NULL;
    if (color == NCCL_SPLIT_NOCOLOR)
        return ncclSuccess;
    int size = 0, rank = 0;
    for (int other = 0; other < parent->size; other++) {
        uint64_t asked = parent->members[other].splits.signatures[number % 2];
        if ((int)(asked >> 32) != color)
            continue;
        size++;
        rank += (int)asked < key || ((int)asked == key && other < parent->rank);
    }
    uint64_t parts[] = {number, color};
    return create(comm, meeting_hash(parent->id, parts, sizeof parts), size, rank, config);
}

ncclResult_t ncclCommShrink(ncclComm_t parent, int *excluded, int excluded_count, ncclComm_t *comm,
                            ncclConfig_t *config, int flags)
{
    ENTER(is_usable(parent) && excluded && excluded_count > 0);
    if (flags & NCCL_SHRINK_ABORT) {
        parent->aborted = true;
        meeting_ring(parent, parent->rank);
    }
    int rank = parent->rank;
    for (int i = 0; i < excluded_count; i++)
        rank -= excluded[i] < parent->rank;
    parent->shrinks++;
    uint64_t id = meeting_hash(parent->id, &parent->shrinks, sizeof parent->shrinks);
    return create(comm, id, parent->size - excluded_count, rank, config);
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    ENTER(is_usable(comm));
    return check_cuda(driver.cuEventSynchronize(comm->last_kernel));
}

static ncclResult_t destroy(ncclComm_t comm)
{
    comm->destroyed = true;
    CUcontext before;
    TRY(check_cuda(driver.cuCtxGetCurrent(&before)));
    driver.cuCtxSetCurrent(comm->context);
    CUresult status = driver.cuMemFree(comm->buffer);
    if (status == CUDA_SUCCESS) {
        driver.cuEventDestroy(comm->last_kernel);
        host_kernel_unload(&comm->kernel);
    }
    driver.cuCtxSetCurrent(before);
    return check_cuda(status);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    ENTER(!comm || is_usable(comm));
    return comm ? destroy(comm) : ncclSuccess;
}

/* Its kernels end at once, and the work behind them runs. */
ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    ENTER(!comm || is_usable(comm));
    if (!comm)
        return ncclSuccess;
    comm->aborted = true;
    meeting_ring(comm, comm->rank);
    destroy(comm);
    return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *size)
{
    ENTER(is_usable(comm) && size);
    *size = comm->size;
    return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
    ENTER(is_usable(comm) && rank);
    *rank = comm->rank;
    return ncclSuccess;
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device)
{
    ENTER(is_usable(comm) && device);
    *device = comm->device;
    return ncclSuccess;
}
