#include "intervene/gpu_memory.h"

#include "base/log.h"
#include "core/driver.h"
#include "core/lock.h"
#include "cuda/abi.h"
#include "incident/device.h"
#include "intervene/smaller_card.h"
#include "ledger/ledger.h"
#include "track/contexts.h"
#include "track/device.h"
#include "track/pools.h"
#include "track/request.h"

#include <inttypes.h>

/* The driver hands out memory in pages of this size, and grows a stream-ordered pool by chunks. */
#define PAGE_BYTES (2 * MIB)
#define POOL_CHUNK_BYTES (32 * MIB)
/* With less than this part of the card left, what the context holds is measured more often. */
#define NEAR_LIMIT_PART 8

static int64_t limit_bytes(void)
{
    return process_settings()->gpu_memory_bytes;
}

static void shrink(int64_t device, size_t *free_bytes, size_t *total_bytes)
{
    if (!smaller_card_applies(device))
        return;
    if (free_bytes)
        *free_bytes = min_of((int64_t)*free_bytes, max_of(smaller_card_free_bytes(device), 0));
    if (total_bytes)
        *total_bytes = min_of((int64_t)*total_bytes, limit_bytes());
}

/* A sample is taken inside an allocation, which is then both in the ledger and still claimed. */
static void shrink_current(size_t *free_bytes, size_t *total_bytes)
{
    int64_t device = contexts_current_device();
    if (!smaller_card_applies(device))
        return;
    *free_bytes = min_of((int64_t)*free_bytes, max_of(smaller_card_free_without_claims(device), 0));
    *total_bytes = min_of((int64_t)*total_bytes, limit_bytes());
}

void gpu_memory_start(const char *run)
{
    smaller_card_start(run);
    device_shrink_memory = shrink_current;
    gather_device_amend = smaller_card_amend;
}

static int64_t round_up(int64_t bytes, int64_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* By how much the pool must grow for this request. It also finds the pool's device. */
static int64_t pool_growth_bytes(const struct call *call, int64_t *device)
{
    void *pool = (void *)call_argument(call, ARGUMENT_SUBJECT);
    /* In a capture it only adds a node to the graph. */
    if (captures_include(call_argument(call, ARGUMENT_STREAM), call->binding->row) ||
        (!pool && DRIVER_CALL(cuDeviceGetMemPool, &pool, (int)*device) != 0))
        return 0;
    lock_acquire();
    const struct cuwhy_block *known = ledger_find(CUWHY_BLOCK_POOL, (word)pool);
    *device = known ? known->device : *device;
    lock_release();
    int64_t reserved_bytes = 0;
    int64_t used_bytes = 0;
    if (DRIVER_CALL(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
                    &reserved_bytes) ||
        DRIVER_CALL(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used_bytes))
        return 0;
    return round_up(max_of(call_bytes(call) - (reserved_bytes - used_bytes), 0), POOL_CHUNK_BYTES);
}

/* What a context takes is known only once it is made. It is no more than any process holds. */
static int64_t context_bytes(const struct call *call, int64_t device)
{
    lock_acquire();
    bool has_one = ledger_account(device)->contexts > 0;
    lock_release();
    if (!smaller_card_applies(device) ||
        (has_one && call->binding->row->role == ROLE_PRIMARY_RETAIN))
        return 0;
    int64_t least_bytes;
    smaller_card_others_bytes(device, &least_bytes);
    return min_of(least_bytes, USUAL_CONTEXT_BYTES);
}

static struct claim claim_of(const struct call *call)
{
    enum call_role role = call->binding->row->role;
    bool makes_context = role == ROLE_PRIMARY_RETAIN || role == ROLE_CONTEXT_CREATE;
    if (!makes_context && call_real_purpose(call) != PURPOSE_DEVICE_MEMORY)
        return (struct claim){0};
    struct claim claim = {call_device(call), call_bytes(call)};
    if (makes_context)
        claim.bytes = context_bytes(call, claim.device);
    else if (role == ROLE_ALLOC_POOLED)
        claim.bytes = pool_growth_bytes(call, &claim.device);
    else if (claim.bytes > PAGE_BYTES / 2)
        claim.bytes = round_up(claim.bytes, PAGE_BYTES);
    /* Several threads' absurd requests must not overflow the sum. */
    claim.bytes = min_of(claim.bytes, limit_bytes() + 1);
    return claim.bytes > 0 && smaller_card_applies(claim.device) ? claim : (struct claim){0};
}

/* The claim comes first, so that two processes can't both get the last piece. */
static bool is_granted(const struct claim *claim)
{
    if (!claim->bytes)
        return true;
    smaller_card_claim(claim->device, claim->bytes);
    if (smaller_card_free_bytes(claim->device) >= 0)
        return true;
    smaller_card_claim(claim->device, -claim->bytes);
    return false;
}

static bool finds_room(const struct call *call, struct claim *claim)
{
    *claim = claim_of(call);
    if (!claim->bytes)
        return true;
    int64_t left_bytes = smaller_card_free_bytes(claim->device) - claim->bytes;
    smaller_card_measure(claim->device, left_bytes < 0 ? FRESH_NOW
                                        : left_bytes < limit_bytes() / NEAR_LIMIT_PART
                                            ? FRESH_NEAR_LIMIT
                                            : FRESH_ENOUGH);
    if (left_bytes >= 0 || smaller_card_free_bytes(claim->device) >= claim->bytes) {
        if (is_granted(claim))
            return true;
    }
    /* Before it refuses, the driver takes back what its pools don't use. */
    if (!pools_reserve_any() || captures_active())
        return false;
    pools_trim();
    *claim = claim_of(call);
    return is_granted(claim);
}

bool gpu_memory_refuses(struct call *call, struct claim *claim)
{
    if (call->binding->row->library != LIBRARY_DRIVER)
        return false;
    /* The pointers of a call that has not succeeded are checked before they are read. */
    struct call refused = *call;
    refused.result = CUDA_ERROR_OUT_OF_MEMORY;
    if (finds_room(&refused, claim))
        return false;
    claim->bytes = 0;
    call->result = refused.result;
    return true;
}

/* The framework's own messages will name the smaller total, and not say why. */
static void announce(int64_t device)
{
    static atomic_bool was_told[DEVICE_LIMIT];
    if ((uint64_t)device >= DEVICE_LIMIT || atomic_exchange(&was_told[device], true))
        return;
    int64_t least_bytes;
    bool applies = smaller_card_applies(device);
    int64_t real_bytes = smaller_card_real_bytes(device);
    if (!applies)
        log_line("--gpu-memory %s does nothing on GPU %" PRId64
                 ", which has %s: only a smaller card can be pretended",
                 BYTES(limit_bytes()), device, BYTES(real_bytes));
    else if (!smaller_card_others_bytes(device, &least_bytes))
        log_line("GPU %" PRId64 " has a pretended size of %s (--gpu-memory), and really %s", device,
                 BYTES(limit_bytes()), BYTES(real_bytes));
}

static void note_context(const struct call *call)
{
    int64_t device = call_device(call);
    lock_acquire();
    bool is_known = ledger_find(CUWHY_BLOCK_CONTEXT, call_output(call));
    lock_release();
    announce(device);
    if (!is_known && smaller_card_applies(device))
        smaller_card_note_context(device);
}

void gpu_memory_adjust_answer(const struct call *call, struct claim *claim)
{
    const struct call_row *row = call->binding->row;
    if (row->library != LIBRARY_DRIVER || call_status(call) != 0)
        return;
    if (row->role == ROLE_PRIMARY_RETAIN || row->role == ROLE_CONTEXT_CREATE) {
        gpu_memory_settle(claim);
        note_context(call);
    } else if (row->role == ROLE_MEASURE_TOTAL) {
        shrink(call_device(call), NULL, (size_t *)call->words[0]);
    } else if (row->role == ROLE_MEASURE) {
        int64_t device = contexts_current_device();
        if (smaller_card_applies(device))
            smaller_card_measure(device, FRESH_NEAR_LIMIT);
        shrink(device, (size_t *)call->words[0], (size_t *)call->words[1]);
    }
}

void gpu_memory_settle(struct claim *claim)
{
    if (claim->bytes)
        smaller_card_claim(claim->device, -claim->bytes);
    claim->bytes = 0;
    smaller_card_publish();
}

bool gpu_memory_adjust_nvml(const char *uuid, uint64_t *total, uint64_t *free, uint64_t *used)
{
    if ((int64_t)(*free + *used) <= limit_bytes())
        return false;
    *total = limit_bytes();
    *free = min_of((int64_t)*free, max_of(limit_bytes() - smaller_card_used_bytes(uuid), 0));
    *used = *total - *free;
    return true;
}
