/* When a retry is safe, and the order of the steps. One thread recovers at a time; the others wait,
 * and first try whether it has made room for them too. */
#include "intervene/steps.h"

#include "base/sys.h"
#include "core/lock.h"
#include "core/process.h"
#include "cuda/names.h"
#include "incident/pending.h"
#include "track/contexts.h"
#include "track/faults.h"
#include "track/request.h"

#include <limits.h>
#include <pthread.h>

/* What the steps but the wait can take together, if each runs into its deadline. */
#define TURN_DEADLINE_NS (6 * STEP_DEADLINE_NS)
/* Within this, a refusal belongs with the one before it. */
#define RECENT_NS SECOND_NS

static step *const steps[] = {step_callbacks, step_driver_caches, step_frameworks, step_wait,
                              step_spill};

static atomic_int is_running;
static _Atomic int64_t flush_started_ns; /* 0 unless a recovery is asking the frameworks */
/* These belong to the thread whose turn it is. */
static struct investigation investigation;
static struct {
    uint64_t thread;
    int64_t time_ns;
    bool by_spilling;
} last_cure;
static int64_t last_freed_ns; /* also by a recovery that failed */

/* Calls that do nothing when they are refused. A graph or a copy may have partly run. */
static bool is_repeatable(enum purpose purpose)
{
    switch (purpose) {
    case PURPOSE_CONTEXT:
    case PURPOSE_DEVICE_MEMORY:
    case PURPOSE_HOST_MEMORY:
    case PURPOSE_MANAGED:
    case PURPOSE_RESOURCE:
    case PURPOSE_LOAD:
    case PURPOSE_LOOKUP:
    case PURPOSE_LAUNCH:
        return true;
    default:
        return false;
    }
}

static bool is_refused_create(const struct call *call)
{
    const struct inner_failure *inner = &this_thread.inner;
    enum status_class meaning = inner->row ? status_of_driver(inner->status) : call_meaning(call);
    return call->outermost && call->binding->row->role == ROLE_HANDLE_CREATE &&
           (meaning == STATUS_NO_MEMORY || meaning == STATUS_NO_HOST_MEMORY) &&
           (!inner->row || (is_repeatable(inner->purpose) && inner->purpose != PURPOSE_CONTEXT));
}

/* Below cudart, so that no error stays pending. A library holds locks while it makes a handle, so
 * that is left to fail, and repeated whole. Only a context can't wait: cudart would remember. */
static bool is_refused_driver_call(const struct call *call)
{
    enum purpose purpose = call_real_purpose(call);
    return call->binding->row->library == LIBRARY_DRIVER &&
           call_meaning(call) == STATUS_NO_MEMORY && is_repeatable(purpose) &&
           (this_thread.outer->row->role != ROLE_HANDLE_CREATE || purpose == PURPOSE_CONTEXT);
}

static void prepare(struct attempt *attempt, struct call *call, bool is_create)
{
    struct failed_call *failed = &attempt->failed;
    struct inner_failure inner = is_create ? this_thread.inner : (struct inner_failure){0};
    failed_call_begin(failed, call, &inner);
    attempt->device = failed->failure.device;
    attempt->owner = failed->failure.owner;
    attempt->call = call;
    attempt->investigation = &investigation;
    attempt->is_create = is_create;
    attempt->need_bytes = inner.row ? inner.bytes : failed->failure.bytes;
    attempt->for_host = (inner.row ? inner.purpose : failed->purpose) == PURPOSE_HOST_MEMORY ||
                        call_meaning(call) == STATUS_NO_HOST_MEMORY;
    attempt->from_allocator = failed_call_is_allocators(failed);
}

/* Bounds the work that a loop of hopeless requests can cause. Also tells an allocator's repeat,
 * which comes after its own flush, and gets the steps that its first request did not. */
static bool is_worth_trying(struct attempt *attempt)
{
    struct refusal *last = &this_thread.last_refusal;
    uint64_t request = hash_mix(pending_request(attempt->call), attempt->need_bytes);
    bool is_same = last->count && last->request == request &&
                   sys_now_ns() - last->time_ns <
                       (last->count == 1 && attempt->from_allocator ? TURN_DEADLINE_NS : RECENT_NS);
    if (is_same && last->count > attempt->from_allocator)
        return false;
    *last = (struct refusal){request, sys_now_ns(), is_same ? last->count + 1 : 1};
    /* PyTorch's stream-ordered backend leaves the retry to the driver, and asks only once. */
    attempt->is_repeat = is_same || attempt->call->binding->row->role == ROLE_ALLOC_POOLED;
    bool may_wait = process_settings()->wait_ns > 0 && !attempt->for_host &&
                    (!attempt->from_allocator || attempt->is_repeat);
    return may_wait || callbacks_exist() || caches_exist(attempt) || frameworks_exist(attempt) ||
           spill_is_allowed(attempt);
}

static bool take_turn(const struct attempt *attempt)
{
    int64_t deadline_ns = sys_now_ns() + TURN_DEADLINE_NS + process_settings()->wait_ns;
    while (atomic_exchange(&is_running, 1)) {
        /* The flush may be waiting for the lock that this thread's allocator holds. */
        int64_t since_ns = flush_started_ns;
        int64_t now_ns = sys_now_ns();
        if (now_ns >= deadline_ns ||
            (attempt->from_allocator && since_ns && now_ns - since_ns > RECENT_NS))
            return false;
        sys_wait_while(&is_running, 1, now_ns + RECENT_NS / 4);
    }
    return true;
}

static bool make_room(struct attempt *attempt, int64_t refused_ns)
{
    /* The evidence from before the last cure still tells why, where the state now would not. */
    bool follows_cure = last_cure.thread && refused_ns - last_cure.time_ns < RECENT_NS;
    /* What was too little for another thread may be enough for this one. */
    if (follows_cure ? last_cure.thread != thread_serial() && !last_cure.by_spilling
                     : last_freed_ns > refused_ns) {
        /* Its steps are those of the other recovery, and so is its cause. */
        int64_t step_count = investigation.evidence.recovery.step_count;
        investigation_update(&attempt->failed.failure, &investigation);
        investigation.evidence.recovery.step_count = step_count;
        attempt_note(attempt, STEP_SHARED, 0, NULL);
        if (attempt_repeat(attempt))
            return true;
    }
    if (follows_cure && last_cure.by_spilling)
        investigation_update(&attempt->failed.failure, &investigation);
    else
        investigation_gather(&attempt->failed.failure, &investigation);
    if (status_is_sticky(status_of_driver(investigation.evidence.device.context_code)))
        return false;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        flush_started_ns = steps[i] == step_frameworks ? sys_now_ns() : 0;
        bool cured = steps[i](attempt);
        flush_started_ns = 0;
        if (cured) {
            last_cure.thread = thread_serial();
            last_cure.time_ns = sys_now_ns();
            last_cure.by_spilling = steps[i] == step_spill;
            return true;
        }
    }
    last_cure.thread = 0;
    return false;
}

static void recover(struct attempt *attempt, int64_t refused_ns)
{
    struct call refused = *attempt->call;
    attempt->failed.call = &refused;
    bool cured = make_room(attempt, refused_ns);
    struct recovery_evidence *record = &investigation.evidence.recovery;
    record->time_ns = sys_now_ns() - refused_ns;
    record->is_cured = cured;
    for (int64_t i = 0; i < record->step_count; i++) {
        if (record->steps[i].bytes > 0)
            last_freed_ns = sys_now_ns();
    }
    this_thread.last_refusal.time_ns = sys_now_ns();
    if (cured) {
        this_thread.last_refusal.count = 0;
        if (attempt->is_create)
            this_thread.inner.row = NULL;
        failed_call_identify(&attempt->failed);
        failure_report_recovered(&attempt->failed.failure, &investigation);
    } else {
        investigation_note_recovery(record);
    }
    attempt->failed.call = NULL;
}

void recovery_attempt(struct call *call, void (*perform)(struct call *call))
{
    if (!process_settings()->retry)
        return;
    if (this_thread.may_spill && call->binding->row->library == LIBRARY_DRIVER &&
        call_meaning(call) == STATUS_NO_MEMORY)
        spill_inside_create(call);
    bool is_create = is_refused_create(call);
    if (this_thread.in_recovery || (!is_create && !is_refused_driver_call(call)) ||
        captures_active() || faults_in_current_context() || contexts_were_inherited() ||
        process_is_exiting())
        return;
    int64_t refused_ns = sys_now_ns();
    struct attempt attempt = {.perform = perform};
    prepare(&attempt, call, is_create);
    if (!is_worth_trying(&attempt))
        return;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (take_turn(&attempt)) {
        this_thread.in_recovery = true;
        recover(&attempt, refused_ns);
        this_thread.in_recovery = false;
        is_running = 0;
        sys_wake(&is_running, INT_MAX);
    }
    pthread_setcancelstate(cancel_state, NULL);
}

void recovery_reset_in_child(void)
{
    is_running = 0;
    flush_started_ns = 0;
    last_cure.thread = 0;
    gate_reset_in_child();
    helper_reset_in_child();
}
