/* NCCL's messages, and PyTorch's about collectives. When one rank fails, the others time out or
 * lose their connection, so those messages are echoes. */
#include "logs/programs/program.h"

#define TIMEOUT(text, ...) NAMES(text, COLLECTIVE_TIMEOUT, LIKELY, .is_echo = true, __VA_ARGS__)
/* A rank that has died is named in the same words. */
#define STALLED(text) NAMES(text, RANK_STALLED, LIKELY + 5, .is_echo = true)
#define ECHO(text)                                     \
    NAMES(text, UNDETERMINED, REMOTE, .is_echo = true, \
          .fix = "Run it with NCCL_DEBUG=WARN, and give every rank's log")
#define MEMLOCK                                          \
    .why = "says that InfiniBand could not lock memory", \
    .fix = "Lift the limit: ulimit -l unlimited, or docker run --ulimit memlock=-1"

static const struct message messages[] = {
    NAMES("Duplicate GPU detected", SIBLING_PROCESS, SHOWN,
          .fix = "Start no more ranks than there are GPUs, and select each rank's own before its "
                 "first collective: torch.cuda.set_device(local_rank)"),
    NAMES("failed to extend /dev/shm/nccl", SHM_TOO_SMALL, SHOWN),
    NAMES("Error while creating shared memory segment", SHM_TOO_SMALL, LIKELY),
    NAMES("posix_fallocate failed : No space left", SHM_TOO_SMALL, LIKELY),
    /* NCCL looks for these plugins at every start, and few machines have them. */
    HARMLESS("libnccl-~: cannot open shared object"),
    NO_ROOM("Failed to CUDA calloc ~{request}"),
    FAILS("Failed to CUDA host alloc", HOST_MEMORY, NO_MEMORY),
    NAMES("ibv_reg_mr~ failed~Cannot allocate memory", PINNED_LIMIT, LIKELY, MEMLOCK),
    NAMES("ibv_create_~ failed~Cannot allocate memory", PINNED_LIMIT, LIKELY, MEMLOCK),
    NAMES("Failed to bind NVLink SHARP (NVLS) Multicast memory", FABRIC_MANAGER, FAVOURED),
    NAMES("Detected mismatch between collectives on ranks", COLLECTIVE_MISMATCH, SHOWN),
    NAMES("collective mismatch error", COLLECTIVE_MISMATCH, LIKELY),
    NAMES("Message truncated : received {number} bytes instead of", COLLECTIVE_MISMATCH, FAVOURED),
    NAMES("op.preamble.length <= op.nbytes", COLLECTIVE_MISMATCH, LIKELY),
    STALLED("but didn't join collective #"),
    STALLED("are the lagging ranks that caused this timeout"),
    STALLED("failed to pass monitoredBarrier in"),
    TIMEOUT("Watchdog caught collective operation timeout"),
    TIMEOUT("milliseconds before timing out"),
    TIMEOUT("watchdog got stuck for"),
    TIMEOUT("Heartbeat monitor timed out"),
    TIMEOUT("Timed out waiting {number}ms for ~ operation to complete"),
    TIMEOUT("Timed out initializing process group in store based barrier"),
    TIMEOUT("Some NCCL operations have failed or timed out", .weight = WEIGHT_FALLBACK),
    TIMEOUT("Received a dump signal due to a collective timeout"),
    TIMEOUT("Observed flight recorder dump signal from another rank"),
    ECHO("ncclUnhandledCudaError"),
    ECHO("unhandled cuda error"),
    ECHO("ncclSystemError"),
    ECHO("unhandled system error"),
    ECHO("ncclInternalError"),
    ECHO("ncclRemoteError"),
    NAMES("ncclInvalidUsage", SIBLING_PROCESS, FAVOURED, .is_echo = true,
          .why = "is what NCCL says of two ranks on one GPU, among other mistakes; NCCL_DEBUG=WARN "
                 "tells which"),
    ECHO("NCCL communicator was aborted"),
    ECHO("Connection closed by peer"),
    ECHO("remote process exited or there was a network error"),
};

const struct program program_nccl = {
    MESSAGES(messages),
};
