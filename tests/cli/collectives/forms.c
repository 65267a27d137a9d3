/* forms WAY: one process with two GPUs, which uses NCCL in one of its less common ways. */
#include <nccl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call)                                \
    do {                                           \
        if (call) {                                \
            fprintf(stderr, "%s failed\n", #call); \
            exit(1);                               \
        }                                          \
    } while (0)

static ncclComm_t comms[2];
static cudaStream_t streams[2];
static void *buffer;

static ncclResult_t reduce(int rank, size_t count)
{
    return ncclAllReduce(buffer, buffer, count, ncclFloat, ncclSum, comms[rank], streams[rank]);
}

static void step(void)
{
    CHECK(ncclGroupStart() || ncclGroupStart() || reduce(0, 8) || ncclGroupEnd());
    CHECK(reduce(1, 8) || ncclGroupEnd());
    CHECK(cudaStreamSynchronize(streams[0]) || cudaStreamSynchronize(streams[1]));
}

static void create(const char *way)
{
    bool is_scalable = strcmp(way, "scalable") == 0;
    if (!is_scalable && strcmp(way, "grouped") != 0) {
        CHECK(ncclCommInitAll(comms, 2, NULL));
        return;
    }
    ncclUniqueId id;
    CHECK(ncclGetUniqueId(&id) || ncclGroupStart());
    for (int rank = 0; rank < 2; rank++) {
        CHECK(cudaSetDevice(rank));
        CHECK(is_scalable ? ncclCommInitRankScalable(&comms[rank], 2, rank, 1, &id, NULL)
                          : ncclCommInitRank(&comms[rank], 2, id, rank));
    }
    CHECK(ncclGroupEnd());
}

/* Rank 0 gives up on rank 1, and goes on alone. */
static void shrink(void)
{
    int excluded = 1;
    CHECK(cudaSetDevice(0) || reduce(0, 8));
    CHECK(ncclCommShrink(comms[0], &excluded, 1, &comms[0], NULL, NCCL_SHRINK_ABORT));
    CHECK(reduce(0, 8) || cudaStreamSynchronize(streams[0]));
}

static void capture(void)
{
    cudaGraph_t graph;
    CHECK(cudaSetDevice(0) || cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    CHECK(reduce(0, 8) || cudaStreamEndCapture(streams[0], &graph));
}

int main(int argc, char **argv)
{
    CHECK(argc != 2);
    for (int rank = 0; rank < 2; rank++)
        CHECK(cudaSetDevice(rank) || cudaStreamCreate(&streams[rank]) || cudaMalloc(&buffer, 64));
    create(argv[1]);
    step();
    if (strcmp(argv[1], "refused") == 0) {
        CHECK(reduce(0, 0));
        CHECK(!ncclBcast(buffer, 8, ncclFloat, 5, comms[0], streams[0]));
    }
    if (strcmp(argv[1], "captured") == 0)
        capture();
    for (int i = strcmp(argv[1], "many") == 0 ? 1999 : 1; i > 0; i--)
        step();
    if (strcmp(argv[1], "shrinks") == 0)
        shrink();
    return 0;
}
