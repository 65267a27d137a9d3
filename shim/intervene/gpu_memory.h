/* CUWHY_GPU_MEMORY: has the driver and NVML answer, and refuse, as a smaller card's would. The
 * shim's own questions get the same answers, so that verdicts are those of that card. Called
 * without the shim's lock, and but for the first two only if gpu_memory_is_on(). */
#ifndef SHIM_INTERVENE_GPU_MEMORY_H
#define SHIM_INTERVENE_GPU_MEMORY_H

#include "core/call.h"
#include "core/process.h"

static inline bool gpu_memory_is_on(void)
{
    return process_settings()->gpu_memory_bytes > 0;
}

/* `run` is the run's ID. The caller holds the lock. */
void gpu_memory_start(const char *run);

/* What a call that is under way has been promised. */
struct claim {
    int64_t device;
    int64_t bytes;
};

/* Before the real function: whether to refuse the call instead. It sets the result. */
bool gpu_memory_refuses(struct call *call, struct claim *claim);
/* After the real function, and before the ledger learns of it. */
void gpu_memory_adjust_answer(const struct call *call, struct claim *claim);
/* After that. */
void gpu_memory_settle(struct claim *claim);

/* Shrinks NVML's figures of the card with this UUID. False if the limit is not below its size. */
bool gpu_memory_adjust_nvml(const char *uuid, uint64_t *total, uint64_t *free, uint64_t *used);

#endif
