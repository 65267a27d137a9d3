/* The file through which a communicator's ranks meet. It has a name only until all have it open. */
#include "inside.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* FNV-1a. */
uint64_t meeting_hash(uint64_t seed, const void *bytes, size_t size)
{
    uint64_t hash = seed ^ 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash;
}

void meeting_ring(ncclComm_t comm, int rank)
{
    comm->members[rank].bell++;
    syscall(SYS_futex, &comm->members[rank].bell, FUTEX_WAKE, INT_MAX);
}

void meeting_ring_all(ncclComm_t comm)
{
    for (int rank = 0; rank < comm->size; rank++)
        meeting_ring(comm, rank);
}

void meeting_sleep(ncclComm_t comm, unsigned heard)
{
    struct timespec limit = {.tv_nsec = 250000000};
    syscall(SYS_futex, &comm->members[comm->rank].bell, FUTEX_WAIT, heard, &limit);
}

unsigned long meeting_enter(struct side *side, uint64_t signature)
{
    side->signatures[(side->entered + 1) % 2] = signature;
    return ++side->entered;
}

static bool have_all_joined(ncclComm_t comm)
{
    int count = 0;
    while (count < comm->size && comm->members[count].joined)
        count++;
    return count == comm->size;
}

ncclResult_t meeting_join(ncclComm_t comm)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/cusim-nccl-%016" PRIx64, settings_get()->nccl_folder, comm->id);
    size_t size = comm->size;
    size_t bytes = size * sizeof *comm->members + size * size * sizeof *comm->pairs;
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    void *shared = MAP_FAILED;
    if (file >= 0 && ftruncate(file, (off_t)bytes) == 0)
        shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0)
        close(file);
    if (shared == MAP_FAILED)
        return fail(ncclSystemError, "Error while creating shared memory segment %s", path);
    comm->members = shared;
    comm->pairs = (void *)(comm->members + size);
    if (atomic_exchange(&comm->members[comm->rank].joined, true))
        return fail(ncclInvalidUsage, "rank %d has already checked in", comm->rank);
    if (have_all_joined(comm)) {
        unlink(path);
        meeting_ring_all(comm);
    }
    return ncclSuccess;
}

void meeting_await_all(ncclComm_t comm)
{
    atomic_uint *bell = &comm->members[comm->rank].bell;
    for (unsigned heard = *bell; !have_all_joined(comm) && !comm->aborted; heard = *bell)
        meeting_sleep(comm, heard);
}
