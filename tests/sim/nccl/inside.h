/* The inside of the simulated NCCL. A communicator's ranks map one file, and sleep on futexes in
 * it. No data moves. As with the real one, only one thread at a time may use a communicator, except
 * to abort it. A communicator is never freed, as a kernel may still be waiting on it. */
#ifndef CUSIM_NCCL_INSIDE_H
#define CUSIM_NCCL_INSIDE_H

#include "../include/nccl.h"
#include "../machine/settings.h"
#include "../runtime/host_kernel.h"

#include <stdatomic.h>
#include <stdint.h>

/* One side of a channel, on which all sides go through the same operations in step. No side gets
 * more than one ahead, so the last two are enough. */
struct side {
    atomic_ulong entered;
    uint64_t signatures[2];
    bool busy; /* only its own process looks */
};

struct member {
    atomic_uint bell; /* a futex that others change when this rank may be able to go on */
    atomic_bool joined;
    struct side collectives;
    struct side splits; /* its signatures are a color and a key */
};

struct ncclComm {
    uint64_t id;
    int rank, size;
    struct member *members;
    struct side (*pairs)[2]; /* by sender * size + receiver: the sender's side, then the other */
    atomic_uint bell_heard;  /* when a kernel last looked */
    atomic_bool aborted;
    bool destroyed;
    bool nonblocking;
    unsigned shrinks;
    CUcontext context;
    int device;
    struct host_kernel kernel;
    CUdeviceptr buffer;
    CUevent last_kernel;
};

/* status.c */

/* Keeps the text for ncclGetLastError. */
__attribute__((format(printf, 2, 3))) ncclResult_t fail(ncclResult_t result, const char *format,
                                                        ...);
ncclResult_t check_cuda(CUresult status);
/* Fails as CUSIM_FAIL orders, or for a bad argument. */
ncclResult_t check_call(const char *call, bool arguments_valid);

#define TRY(step)                          \
    do {                                   \
        ncclResult_t step_result = (step); \
        if (step_result != ncclSuccess)    \
            return step_result;            \
    } while (0)

#define ENTER(arguments_valid) TRY(check_call(__func__, arguments_valid))

static inline bool is_usable(ncclComm_t comm)
{
    return comm && !comm->destroyed;
}

/* meeting.c */

uint64_t meeting_hash(uint64_t seed, const void *bytes, size_t size);
ncclResult_t meeting_join(ncclComm_t comm);
void meeting_await_all(ncclComm_t comm);
void meeting_ring(ncclComm_t comm, int rank);
void meeting_ring_all(ncclComm_t comm);
/* Until this rank's bell is no longer at `heard`, or for a quarter of a second. */
void meeting_sleep(ncclComm_t comm, unsigned heard);
/* Returns the number of the operation. */
unsigned long meeting_enter(struct side *side, uint64_t signature);

/* operations.c */

/* Waits for the other ranks of a new communicator: now, or at the end of the open group. */
ncclResult_t operations_finish_init(ncclComm_t comm);

#endif
