#include "incident/failed_call.h"

#include "core/driver.h"
#include "core/lock.h"
#include "core/process.h"
#include "cuda/names.h"
#include "incident/describe.h"
#include "incident/incidents.h"
#include "incident/pending.h"
#include "incident/pool_refusal.h"
#include "incident/work.h"
#include "ledger/ledger.h"
#include "track/collectives.h"
#include "track/contexts.h"
#include "track/device.h"
#include "track/faults.h"
#include "track/kernels.h"
#include "track/request.h"
#include "track/tensors.h"

/* How much a driver failure inside a call tells about why that call failed. */
enum severity {
    SEVERITY_NONE,
    SEVERITY_ASIDE, /* tells something only if nothing else failed */
    SEVERITY_PLAIN,
    SEVERITY_RESOURCE,
    SEVERITY_STICKY,
};

static enum severity severity_of(enum status_class meaning, enum purpose purpose)
{
    if (status_is_sticky(meaning))
        return SEVERITY_STICKY;
    if (purpose == PURPOSE_CLEANUP || purpose == PURPOSE_PROBE || meaning == STATUS_NO_CONTEXT)
        return SEVERITY_ASIDE;
    bool resource = meaning == STATUS_NO_MEMORY || meaning == STATUS_NO_DEVICE ||
                    meaning == STATUS_SYSTEM || meaning == STATUS_BUSY;
    return resource ? SEVERITY_RESOURCE : SEVERITY_PLAIN;
}

void failed_call_note_inner(const struct call *call)
{
    struct inner_failure *inner = &this_thread.inner;
    enum status_class meaning = call_meaning(call);
    enum purpose purpose = call_real_purpose(call);
    enum severity severity = call_is_answered(call) ? SEVERITY_NONE : severity_of(meaning, purpose);
    if (severity == SEVERITY_STICKY)
        faults_note(call);
    if (severity == SEVERITY_NONE ||
        (inner->row && inner->outer == this_thread.outer && severity <= inner->severity))
        return;
    *inner = (struct inner_failure){.row = call->binding->row,
                                    .outer = this_thread.outer,
                                    .bytes = call_bytes(call),
                                    .free_bytes = UNKNOWN,
                                    .status = call_status(call),
                                    .device = (int16_t)min_of(call_device(call), INT16_MAX),
                                    .purpose = purpose,
                                    .severity = severity};
    /* A library rolls back before it returns. An allocation of cudart's has nothing to roll back.
     */
    if ((meaning == STATUS_NO_MEMORY || meaning == STATUS_UNKNOWN) &&
        !purpose_is_allocation(call_purpose(this_thread.outer->row)) &&
        inner->device == contexts_current_device())
        inner->free_bytes = device_free_bytes();
    this_thread.attention |= ATTENTION_INNER;
}

static void describe_call(struct call_evidence *into, const struct call_row *row, int64_t version,
                          int status)
{
    TEXT_COPY(into->name, row->name);
    into->library = row->library;
    into->library_version = version;
    into->code = (uint32_t)status;
    status_name(row->library, version, into->code, into->status, sizeof(into->status));
}

static void describe(const struct failure *failure, struct evidence *evidence)
{
    const struct failed_call *failed = (const struct failed_call *)failure;
    const struct call *call = failed->call;
    const struct inner_failure *inner = &failed->inner;
    if (status_is_sticky(status_of_driver(evidence->device.context_code)))
        faults_note(call);
    if (inner->row) {
        describe_call(&evidence->inner, inner->row, UNKNOWN, inner->status);
        evidence->inner.purpose = inner->purpose;
        evidence->inner.bytes = inner->bytes;
    }
    if (call_status(call) == 0) {
        evidence->call = evidence->inner;
        evidence->inner.name[0] = '\0';
        TEXT_SET(evidence->arguments, "inside %s, which carried on", call->binding->row->name);
        return;
    }
    describe_call(&evidence->call, call->binding->row, call->binding->library_version,
                  call_status(call));
    evidence->call.purpose = failed->purpose;
    evidence->call.bytes = failed->failure.bytes;
    describe_arguments(call, evidence);
    if (!call->outermost)
        TEXT_JOIN(evidence->arguments, ", ", "inside %s", this_thread.outer->row->name);
}

bool failed_call_is_allocators(const struct failed_call *failed)
{
    return purpose_is_allocation(failed->purpose) &&
           owner_allocator(failed->failure.owner) != ALLOCATOR_NONE;
}

static uint64_t kind_of(const struct failed_call *failed)
{
    const struct failure *failure = &failed->failure;
    uint64_t kind = text_hash(hash_mix(0, (uint32_t)call_status(failed->call)), failure->name);
    /* An allocator asks, and asks again, from several places that are one line to its user. */
    if (failed_call_is_allocators(failed))
        return hash_mix(hash_mix(kind, failure->owner), failure->stack.python.own_line);
    return hash_mix(kind, failure->stack.hash);
}

/* Repeats share their evidence, which is right only while the cause can't have changed much. This
 * is what can be told about that for free: whether the request exceeds the card, and which quarter
 * of the card the ledger fills. */
static uint64_t situation_of(const struct failed_call *failed)
{
    int64_t device = failed->failure.device;
    int64_t total_bytes = contexts_total_bytes(device);
    uint64_t situation = hash_mix(device, failed->inner.status);
    if (total_bytes > 0 &&
        (purpose_is_allocation(failed->purpose) || failed->inner.severity == SEVERITY_RESOURCE)) {
        situation = hash_mix(situation, failed->failure.bytes > total_bytes);
        lock_acquire();
        situation = hash_mix(situation, ledger_account(device)->live_bytes * 4 / total_bytes);
        lock_release();
    }
    return situation;
}

void failed_call_identify(struct failed_call *failed)
{
    stacks_capture(&failed->failure.stack, this_thread.outer_caller);
    failed->failure.kind = kind_of(failed);
    failed->failure.situation = situation_of(failed);
}

static int64_t device_of(const struct call *call, const struct inner_failure *inner)
{
    int64_t device = inner->row && KNOWN(inner->device) ? inner->device : call_device(call);
    int count = 0;
    return !KNOWN(device) && DRIVER_CALL(cuDeviceGetCount, &count) == 0 && count == 1 ? 0 : device;
}

void failed_call_begin(struct failed_call *failed, const struct call *call,
                       const struct inner_failure *inner)
{
    failed->call = call;
    failed->inner = *inner;
    failed->purpose = call_real_purpose(call);
    struct failure *failure = &failed->failure;
    failure->trigger = TRIGGER_CALL;
    failure->name = call->binding->row->name;
    failure->bytes = call_bytes(call);
    failure->describe = describe;
    bool is_own = call->outermost && call_status(call) != 0;
    failure->owner = is_own ? call_caller() : call_owner();
    failure->device = device_of(call, inner);
    failure->free_bytes = inner->row ? inner->free_bytes : UNKNOWN;
    failure->driver_code =
        call->binding->row->library == LIBRARY_DRIVER ? call_status(call) : UNKNOWN;
    if (inner->row)
        failure->driver_code = inner->status;
    failure->volume = VOLUME_WHOLE;
    failure->pool_will_tell = false;
    failure->tensor_stack = 0;
    failure->stack.depth = 0;
}

static uint32_t report(struct failed_call *failed, enum volume volume)
{
    failed->failure.volume = volume;
    failed_call_identify(failed);
    return failure_report(&failed->failure);
}

static void note_failure(const struct call *call, const struct inner_failure *inner)
{
    enum status_class meaning = call_meaning(call);
    enum purpose purpose = call_real_purpose(call);
    enum kernel_miss miss = MISS_FAILURE;
    if (meaning == STATUS_NO_BINARY && call->binding->row->role == ROLE_KERNEL_LOOKUP)
        miss = kernels_judge_miss((const char *)call_argument(call, ARGUMENT_TEXT));
    if (call_is_answered(call) || miss == MISS_ANSWER ||
        (purpose == PURPOSE_CLEANUP && process_is_exiting()))
        return;
    if (status_is_sticky(meaning))
        faults_note(call);
    struct failed_call failed;
    failed_call_begin(&failed, call, inner);
    uint64_t request = pending_request(call);
    bool is_pools = meaning == STATUS_NO_MEMORY && failed_call_is_allocators(&failed);
    bool is_tensor = is_pools && call->binding->row->role == ROLE_ALLOC_POOLED;
    bool pool_will_tell = is_pools && !is_tensor && purpose == PURPOSE_DEVICE_MEMORY &&
                          pool_refusal_will_follow(failed.failure.owner, failed.failure.device);
    failed.failure.pool_will_tell = pool_will_tell;
    if (is_tensor)
        failed.failure.tensor_stack = tensor_refused_stack(
            failed.failure.owner, failed.failure.device, this_thread.outer_caller);
    /* An allocator that is refused tries again by itself, and usually gets its way: CuPy at the
     * third try, and a BFC pool after any number. Which refusal is its last can't be told. */
    enum volume volume = call_probes_devices(failed.failure.name) ? VOLUME_ONE_LINE : VOLUME_WHOLE;
    if (is_pools)
        volume = pool_will_tell || !pending_has(request) ? VOLUME_SILENT : VOLUME_ONE_LINE;
    if (miss == MISS_PERHAPS_PROBE || (call_tries_feature(call) && meaning == STATUS_NO_MEMORY))
        volume = VOLUME_SILENT;
    /* Every other rank fails so when one has died. */
    if (meaning == STATUS_PEER)
        volume = VOLUME_ONE_LINE;
    uint32_t incident = report(&failed, volume);
    if (pool_will_tell)
        pool_refusal_note_drivers(incident);
    if (!status_is_sticky(meaning) && inner->severity != SEVERITY_STICKY &&
        call->binding->row->role != ROLE_COMMUNICATOR_POLL)
        pending_add(request, incident);
}

/* The library was refused memory, and made do. The incident is that of the driver's call. */
static void note_refusal_inside(const struct call *call, const struct inner_failure *inner)
{
    struct failed_call failed;
    failed_call_begin(&failed, call, inner);
    uint32_t incident = report(&failed, VOLUME_SILENT);
    lock_acquire();
    incidents_note_handled(incident, 1);
    lock_release();
}

void failed_call_settle(struct call *call)
{
    struct inner_failure inner = {0};
    if (this_thread.attention & ATTENTION_INNER) {
        /* An exception through a wrapper may have left another call's. */
        if (this_thread.inner.outer == call->binding)
            inner = this_thread.inner;
        this_thread.inner.row = NULL;
        this_thread.attention &= ~ATTENTION_INNER;
    }
    if (call_status(call) != 0) {
        if (!this_thread.was_turned_away)
            note_failure(call, &inner);
    } else {
        if (inner.row && status_of_driver(inner.status) == STATUS_NO_MEMORY)
            note_refusal_inside(call, &inner);
        pending_resolve(call);
        work_note_call(call->binding->row);
        /* NCCL tells of a failure in the background by a call that succeeds. */
        struct call polled = *call;
        if ((polled.result = collectives_take_async_error(call)))
            note_failure(&polled, &(struct inner_failure){0});
    }
    this_thread.tried_recovery = this_thread.was_turned_away = false;
    /* Our own questions to a library may have failed inside. */
    this_thread.inner.row = NULL;
    this_thread.attention &= ~ATTENTION_INNER;
}
