/* As TensorFlow has them: functions under NCCL's names that look the real ones up. */
#include <dlfcn.h>
#include <nccl.h>

#define REAL(name) ((__typeof__(name) *)dlsym(dlopen("libnccl.so.2", RTLD_NOW), #name))

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank)
{
    return REAL(ncclCommInitRank)(comm, size, id, rank);
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    return REAL(ncclAllReduce)(from, to, count, type, op, comm, stream);
}

ncclResult_t ncclGroupStart(void)
{
    return REAL(ncclGroupStart)();
}

ncclResult_t ncclGroupEnd(void)
{
    return REAL(ncclGroupEnd)();
}
