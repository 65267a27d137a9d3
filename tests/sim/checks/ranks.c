/* Checks the simulated NCCL from outside. The argument names a case. */
#include "../../support/handshake.h"
#include "expect.h"

#include <nccl.h>
#include <sys/wait.h>

static void work_as_rank(ncclUniqueId id, int rank, int size)
{
    ncclComm_t world, half;
    MUST(ncclCommInitRank(&world, size, id, rank));
    MUST(ncclCommSplit(world, rank % 2, -rank, &half, NULL));
    int place;
    MUST(ncclCommUserRank(half, &place));
    EXPECT(place == (size - 1 - rank) / 2);
    for (int step = 0; step < 10; step++) {
        MUST(ncclAllReduce(NULL, NULL, 1 + step, ncclFloat, ncclSum, world, NULL));
        MUST(ncclGroupStart());
        for (int i = 0; i < 2; i++)
            MUST(ncclSend(NULL, 1 + i, ncclFloat, (rank + 1) % size, world, NULL));
        for (int i = 0; i < 2; i++)
            MUST(ncclRecv(NULL, 1 + i, ncclFloat, (rank + size - 1) % size, world, NULL));
        MUST(ncclBroadcast(NULL, NULL, 1 + rank % 2, ncclFloat, 0, half, NULL));
        MUST(ncclGroupEnd());
    }
    MUST(cuCtxSynchronize());
    MUST(ncclCommDestroy(half));
    MUST(ncclCommDestroy(world));
}

static void many_processes(void)
{
    enum {
        SIZE = 64
    };
    ncclUniqueId id;
    MUST(ncclGetUniqueId(&id));
    for (int rank = 0; rank < SIZE; rank++) {
        if (fork() == 0) {
            work_as_rank(id, rank, SIZE);
            exit(0);
        }
    }
    for (int rank = 0, status; rank < SIZE; rank++)
        EXPECT(wait(&status) > 0 && status == 0);
}

static bool is_held(CUstream stream)
{
    wait_until_others_sleep();
    cuStreamQuery(stream);
    return cuStreamQuery(stream) == CUDA_ERROR_NOT_READY;
}

static void late_and_mismatched(void)
{
    ncclComm_t comms[2];
    CUstream streams[2];
    use_primary_context();
    MUST(ncclCommInitAll(comms, 2, (int[]){0, 0}));
    for (int i = 0; i < 2; i++)
        MUST(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
    MUST(ncclAllGather(NULL, NULL, 8, ncclInt, comms[0], streams[0]));
    EXPECT(is_held(streams[0]));
    MUST(ncclAllGather(NULL, NULL, 8, ncclInt, comms[1], streams[1]));
    MUST(cuCtxSynchronize());
    for (int i = 0; i < 2; i++)
        MUST(ncclAllGather(NULL, NULL, 8 + i, ncclInt, comms[i], streams[i]));
    EXPECT(is_held(streams[0]) && is_held(streams[1]));
    /* An abort frees memory, which waits for the whole context, so one rank stops without that. */
    ncclComm_t rest;
    MUST(ncclCommShrink(comms[0], (int[]){1}, 1, &rest, NULL, NCCL_SHRINK_ABORT));
    MUST(ncclCommAbort(comms[1]));
    MUST(cuCtxSynchronize());
}

int main(int argc, char **argv)
{
    CASE(many_processes);
    CASE(late_and_mismatched);
    usage("ranks CASE");
}
