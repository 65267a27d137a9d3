#include "incident/pool_refusal.h"

#include "base/sys.h"
#include "core/lock.h"
#include "core/process.h"
#include "core/thread.h"
#include "cuda/abi.h"
#include "cuda/owners.h"
#include "incident/failure.h"
#include "incident/incidents.h"
#include "incident/pending.h"
#include "track/contexts.h"
#include "track/tensors.h"

/* Enough for the frameworks that ask for ever less, on several threads. */
#define DRIVER_REFUSAL_LIMIT 16

struct refused_request {
    struct failure failure; /* first, so that one leads to the other */
    const struct pool_refusal *refusal;
    bool was_refused_by_driver;
};

/* The driver's latest refusals of pools' requests, each with its thread's count of tensors then.
 * The lock guards these. */
static struct driver_refusal {
    uint64_t thread;
    uint32_t tensor_count;
    uint32_t incident;
    uint32_t count;
} driver_refusals[DRIVER_REFUSAL_LIMIT];
static size_t next_slot;

bool (*pool_refusal_is_hooked[OWNER_COUNT])(void);

bool pool_refusal_will_follow(enum cuwhy_owner owner, int64_t device)
{
    if (pool_refusal_is_hooked[owner])
        return process_settings()->pools && pool_refusal_is_hooked[owner]();
    lock_acquire();
    const struct pool *pool = tensors_find_pool(owner, device);
    bool will = pool && pool->tells_refusals;
    lock_release();
    return will;
}

void pool_refusal_note_drivers(uint32_t incident)
{
    struct driver_refusal noted = {thread_serial(), this_thread.tensors.count, incident, 1};
    lock_acquire();
    struct driver_refusal *last = &driver_refusals[next_slot % DRIVER_REFUSAL_LIMIT];
    if (last->count && last->thread == noted.thread && last->tensor_count == noted.tensor_count &&
        last->incident == incident)
        last->count++;
    else
        driver_refusals[++next_slot % DRIVER_REFUSAL_LIMIT] = noted;
    lock_release();
}

/* One failure is one incident. Those since this thread's last tensor were for this request, and
 * may have been for a small piece of it. The caller holds the lock. */
static bool withdraw_driver_refusals(void)
{
    bool has_any = false;
    for (struct driver_refusal *at = driver_refusals; at < driver_refusals + DRIVER_REFUSAL_LIMIT;
         at++) {
        if (!at->count || at->thread != thread_serial() ||
            at->tensor_count != this_thread.tensors.count)
            continue;
        incidents_withdraw(at->incident, at->count);
        pending_forget(at->incident);
        at->count = 0;
        has_any = true;
    }
    return has_any;
}

static void describe(const struct failure *failure, struct evidence *evidence)
{
    const struct refused_request *request = (const struct refused_request *)failure;
    struct call_evidence *call = &evidence->call;
    TEXT_COPY(call->name, failure->name);
    TEXT_COPY(call->status, "out of memory");
    call->library = LIBRARY_DRIVER;
    call->code = CUDA_ERROR_OUT_OF_MEMORY;
    call->purpose = PURPOSE_DEVICE_MEMORY;
    call->bytes = failure->bytes;
    evidence->pool.was_refused_by_driver = request->was_refused_by_driver;
    evidence->pool.records_graph = request->refusal->records_no_graph ? 0 : UNKNOWN;
}

static uint64_t situation_of(const struct pool *pool, const struct pool_refusal *refusal)
{
    int64_t total_bytes = max_of(contexts_total_bytes(pool->device), 1);
    int64_t asked = refusal->bytes > total_bytes ? UNKNOWN : refusal->bytes * 4 / total_bytes;
    uint64_t situation = hash_mix(pool->device, asked);
    situation = hash_mix(situation, pool->stranded_bytes > 0 && !pool->has_refused);
    return hash_mix(situation,
                    max_of(pool->allocated_bytes, pool->told.allocated_bytes) * 4 / total_bytes);
}

static void note_handled(struct pool *pool)
{
    if (pool->refusal.count)
        incidents_note_handled(pool->refusal.incident, pool->refusal.count);
    pool->refusal.count = 0;
}

void pool_refusal_note_handled(struct pool *pool)
{
    lock_acquire();
    note_handled(pool);
    lock_release();
}

/* A program that is refused again has gone on from the refusal before, and this is the one that it
 * may die of. The caller holds the lock. */
static void await_handling(struct pool *pool, uint32_t incident, int64_t bytes, uint32_t stack)
{
    if (pool->refusal.incident != incident)
        note_handled(pool);
    pool->refusal.incident = incident;
    pool->refusal.count++;
    pool->refusal.bytes = bytes;
    pool->refusal.loop = tensor_place(stack)->loop;
    pool->refusal.model_steps = pool->model_steps;
    tensors_note_refusal(pool);
}

void pool_refusal_report(const struct pool_refusal *refusal)
{
    uint32_t stack = tensor_refused_stack(refusal->owner, refusal->device, refusal->caller);
    struct refused_request request = {
        .refusal = refusal,
        .failure = {.trigger = TRIGGER_POOL,
                    .name = framework_of_owner(refusal->owner)->allocator_name,
                    .device = refusal->device,
                    .bytes = refusal->bytes,
                    .free_bytes = UNKNOWN,
                    .driver_code = CUDA_ERROR_OUT_OF_MEMORY,
                    .owner = refusal->owner,
                    .volume = VOLUME_ONE_LINE,
                    .tensor_stack = stack,
                    .describe = describe}};
    struct failure *failure = &request.failure;
    stacks_capture(&failure->stack, refusal->caller);
    failure->kind =
        hash_mix(text_hash(TRIGGER_POOL, failure->name),
                 failure->stack.python.own_line ? failure->stack.python.own_line : stack);
    lock_acquire();
    struct pool *pool = tensors_pool(refusal->owner, refusal->device);
    if (pool) {
        tensors_note_totals(pool, &refusal->totals);
        failure->situation = situation_of(pool, refusal);
        request.was_refused_by_driver = withdraw_driver_refusals();
    }
    lock_release();
    if (!pool)
        return;
    uint32_t incident = failure_report(failure);
    lock_acquire();
    await_handling(pool, incident, refusal->bytes, stack);
    lock_release();
}
