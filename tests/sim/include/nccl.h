/* The part of NCCL that the simulation has, with the ABI of NCCL 2.32. */
#ifndef CUSIM_NCCL_H
#define CUSIM_NCCL_H

#include "cuda_runtime_api.h"

#include <limits.h>

#define NCCL_VERSION_CODE 23207
#define NCCL_UNIQUE_ID_BYTES 128
#define NCCL_COMM_NULL NULL
#define NCCL_SPLIT_NOCOLOR (-1)
#define NCCL_SHRINK_DEFAULT 0
#define NCCL_SHRINK_ABORT 1

typedef struct ncclComm *ncclComm_t;
typedef struct ncclCollConfig ncclCollConfig_t;

typedef struct {
    char internal[NCCL_UNIQUE_ID_BYTES];
} ncclUniqueId;

/* The real one goes on, and says by its size how far. */
typedef struct {
    size_t size;
    unsigned magic, version;
    int blocking;
} ncclConfig_t;

/* clang-format off */
#define NCCL_CONFIG_INITIALIZER {sizeof(ncclConfig_t), 0xcafebeef, NCCL_VERSION_CODE, INT_MIN}

typedef enum {
    ncclSuccess, ncclUnhandledCudaError, ncclSystemError, ncclInternalError, ncclInvalidArgument,
    ncclInvalidUsage, ncclRemoteError, ncclInProgress, ncclTimeout, ncclNumResults
} ncclResult_t;

typedef enum { ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg } ncclRedOp_t;

typedef enum {
    ncclInt8, ncclUint8, ncclInt32, ncclUint32, ncclInt64, ncclUint64, ncclFloat16, ncclFloat32,
    ncclFloat64, ncclBfloat16, ncclFloat8e4m3, ncclFloat8e5m2, ncclNumTypes,
    ncclChar = ncclInt8, ncclInt = ncclInt32, ncclHalf = ncclFloat16, ncclFloat = ncclFloat32,
    ncclDouble = ncclFloat64
} ncclDataType_t;

/* Name, root, and the parameters between the type and the communicator. */
#define CUSIM_COLLECTIVES(X) \
    X(ncclAllGather, 0, ) \
    X(ncclAllReduce, 0, ncclRedOp_t op __attribute__((unused)), ) \
    X(ncclAlltoAll, 0, ) \
    X(ncclBroadcast, root, int root, ) \
    X(ncclGather, root, int root, ) \
    X(ncclReduce, root, ncclRedOp_t op __attribute__((unused)), int root, ) \
    X(ncclReduceScatter, 0, ncclRedOp_t op __attribute__((unused)), ) \
    X(ncclScatter, root, int root, )

#define CUSIM_DECLARE_COLLECTIVE(name, root, ...) \
    ncclResult_t name(const void *from, void *to, size_t count, ncclDataType_t type, \
                      __VA_ARGS__ ncclComm_t comm, cudaStream_t stream); \
    ncclResult_t name##Config(const void *from, void *to, size_t count, ncclDataType_t type, \
                              __VA_ARGS__ ncclComm_t comm, cudaStream_t stream, \
                              const ncclCollConfig_t *config);
CUSIM_COLLECTIVES(CUSIM_DECLARE_COLLECTIVE)
/* clang-format on */

ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream);
ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream);
ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream);
ncclResult_t ncclGroupStart(void);
ncclResult_t ncclGroupEnd(void);

ncclResult_t ncclGetVersion(int *version);
const char *ncclGetErrorString(ncclResult_t result);
const char *ncclGetLastError(ncclComm_t comm);

ncclResult_t ncclGetUniqueId(ncclUniqueId *id);
ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank);
ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config);
ncclResult_t ncclCommInitRankScalable(ncclComm_t *comm, int size, int rank, int id_count,
                                      ncclUniqueId *ids, ncclConfig_t *config);
ncclResult_t ncclCommInitAll(ncclComm_t *comms, int count, const int *devices);
ncclResult_t ncclCommSplit(ncclComm_t parent, int color, int key, ncclComm_t *comm,
                           ncclConfig_t *config);
ncclResult_t ncclCommShrink(ncclComm_t parent, int *excluded, int excluded_count, ncclComm_t *comm,
                            ncclConfig_t *config, int flags);
ncclResult_t ncclCommFinalize(ncclComm_t comm);
ncclResult_t ncclCommDestroy(ncclComm_t comm);
ncclResult_t ncclCommAbort(ncclComm_t comm);
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error);
ncclResult_t ncclCommCount(ncclComm_t comm, int *size);
ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device);
ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank);

#endif
