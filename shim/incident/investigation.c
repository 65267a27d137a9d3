#include "incident/investigation.h"

#include "base/sys.h"
#include "core/lock.h"
#include "core/process.h"
#include "diagnosis/text/printout.h"
#include "incident/announce.h"
#include "incident/device.h"
#include "incident/driver_log.h"
#include "incident/incidents.h"
#include "ledger/ledger.h"
#include "ledger/tensor_summary.h"
#include "system/xid_board.h"
#include "trace/loss.h"
#include "trace/writer.h"
#include "track/contexts.h"
#include "track/cudnn_state.h"
#include "track/faults.h"
#include "track/pools.h"
#include "track/software.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INVESTIGATION_COUNT 4
#define INVESTIGATION_DEADLINE_NS (20 * SECOND_NS)

static struct investigation investigations[INVESTIGATION_COUNT];
static atomic_bool is_taken[INVESTIGATION_COUNT];

/* What was last tried in vain. The lock guards it. */
static struct {
    uint64_t thread;
    struct recovery_evidence record;
} last_failure;

_Static_assert(sizeof(struct scratch) >= PRINTOUT_BYTES, "the message is written in the scratch");

static struct investigation *take_investigation(void)
{
    for (int64_t deadline_ns = sys_now_ns() + INVESTIGATION_DEADLINE_NS;
         sys_now_ns() < deadline_ns;) {
        for (struct investigation *investigation = investigations;
             investigation < investigations + INVESTIGATION_COUNT; investigation++) {
            if (!atomic_exchange(&is_taken[investigation - investigations], true))
                return investigation;
        }
        sys_sleep_ns(MILLISECOND_NS);
    }
    return NULL;
}

static void describe_site(struct failure *failure, struct site *site)
{
    if (!failure->stack.depth)
        stacks_capture(&failure->stack, this_thread.outer_caller);
    uint32_t stack = stacks_intern(&failure->stack);
    lock_acquire();
    stacks_describe(stack, site);
    stacks_describe_line(&failure->stack, site);
    lock_release();
    site->owner = failure->owner;
}

/* The one that refused, or else the largest. The caller holds the lock. */
static const struct pool *pool_for(const struct failure *failure)
{
    const struct pool *largest = NULL;
    const struct pool *pool;
    for (size_t i = 0; (pool = tensors_pool_at(i)); i++) {
        const struct account *account = ledger_account(pool->device);
        if (pool->device != failure->device)
            continue;
        if (failure->trigger == TRIGGER_POOL && pool->owner == failure->owner)
            return pool;
        if (!largest || account_owner_bytes(account, pool->owner) >
                            account_owner_bytes(account, largest->owner))
            largest = pool;
    }
    return largest;
}

static void read_ledger(struct failure *failure, struct evidence *evidence)
{
    describe_site(failure, &evidence->site);
    if (!captures_active()) {
        pools_refresh();
        pools_refresh_graphs(failure->device);
    }
    lock_acquire();
    ledger_summarize(failure->device, &evidence->own);
    const struct pool *pool = pool_for(failure);
    evidence->pool.is_on = process_settings()->pools;
    if (pool)
        tensor_summary_evidence(pool, failure->tensor_stack, &evidence->pool);
    /* The backward pass runs on a thread that has no line of its own. */
    if (evidence->site.is_python <= 0 && evidence->pool.refused.site.is_python > 0)
        evidence->site = evidence->pool.refused.site;
    evidence->device.has_context = ledger_account(failure->device)->contexts > 0;
    evidence->host.pinned_bytes = ledger_account(CUWHY_DEVICE_HOST)->live_bytes;
    evidence->host.pinned_blocks = ledger_account(CUWHY_DEVICE_HOST)->live_blocks;
    lock_release();
}

void investigation_note_recovery(const struct recovery_evidence *record)
{
    lock_acquire();
    last_failure.thread = thread_serial();
    last_failure.record = *record;
    lock_release();
    this_thread.tried_recovery = true;
}

static void describe_recovery(struct recovery_evidence *recovery)
{
    const struct settings *settings = process_settings();
    lock_acquire();
    if (this_thread.tried_recovery && !this_thread.in_recovery &&
        last_failure.thread == thread_serial())
        *recovery = last_failure.record;
    lock_release();
    recovery->is_on = settings->retry;
    recovery->wait_ns = settings->wait_ns;
    recovery->spill_bytes = settings->spill_bytes;
    recovery->headroom_bytes = settings->headroom_bytes;
}

static void gather(struct failure *failure, struct evidence *evidence, struct scratch *scratch)
{
    fields_clear(evidence_fields, evidence);
    evidence->trigger = failure->trigger;
    evidence->time_ns = trace_now_ns();
    evidence->pid = getpid();
    evidence->tid = syscall(SYS_gettid);
    /* First what our own questions could change. */
    gather_driver_log(evidence, failure->driver_code, scratch);
    gather_host(&evidence->host, scratch);

    struct device_evidence *device = &evidence->device;
    device->ordinal = failure->device;
    device->free_bytes = failure->free_bytes;
    device->baseline_bytes = contexts_baseline_bytes(failure->device);
    read_ledger(failure, evidence);
    gather_device(evidence, KNOWN(failure->device) && failure->device == contexts_current_device(),
                  scratch);
    gather_xids(evidence, trace_now_ns(), scratch);
    failure->describe(failure, evidence);
    faults_describe(evidence);
    contexts_describe_start(&evidence->start);
    describe_recovery(&evidence->recovery);
    gather_device_files(&evidence->start);
    gather_jit_cache(&evidence->cache);
    workspaces_describe(&evidence->workspace);
    software_gather(&evidence->software, true);
    if (evidence->call.library == LIBRARY_CUDNN)
        software_gather_cudnn_parts(evidence);
    gather_variables(evidence->variables, &evidence->variable_count);
}

/* Judges it again, as one of a cascade, and stores it. */
static void judge(uint32_t id, struct evidence *evidence, struct verdict *verdict)
{
    lock_acquire();
    struct incident *incident = incidents_find(id);
    const struct incident *root = incidents_root(incident);
    /* A root that follows from this incident, or came after it, can't be what it follows from. */
    if (root && root->follows != id &&
        (!incident || root->tally.first_ns < incident->tally.standing_ns)) {
        struct earlier_evidence *earlier = &evidence->earlier;
        earlier->id = (int64_t)root->tally.id;
        TEXT_COPY(earlier->call, root->name);
        TEXT_COPY(earlier->cause, cause_id(root->cause));
        earlier->is_likely = root->is_likely;
        earlier->purpose = root->purpose;
        earlier->was_outlived = root->worked_ns > root->tally.last_ns;
        earlier->age_ns = max_of(0, evidence->time_ns - (int64_t)root->tally.last_ns);
    }
    diagnose(evidence, verdict);
    if (incident) {
        incident->is_likely = verdict->likely;
        incidents_store(incident, evidence, verdict);
    }
    lock_release();
}

void investigation_gather(struct failure *failure, struct investigation *investigation)
{
    bool spare_is_freed = gather_free_spare_fd();
    gather(failure, &investigation->evidence, &investigation->scratch);
    if (spare_is_freed)
        gather_keep_spare_fd();
    diagnose(&investigation->evidence, &investigation->verdict);
}

void investigation_update(struct failure *failure, struct investigation *investigation)
{
    struct evidence *evidence = &investigation->evidence;
    if (evidence->device.ordinal != failure->device)
        return investigation_gather(failure, investigation);
    evidence->time_ns = trace_now_ns();
    evidence->tid = syscall(SYS_gettid);
    evidence->inner.name[0] = evidence->arguments[0] = '\0';
    evidence->recovery.step_count = evidence->driver_log_count = 0;
    describe_site(failure, &evidence->site);
    failure->describe(failure, evidence);
    diagnose(evidence, &investigation->verdict);
}

void investigate(struct failure *failure, uint32_t incident)
{
    struct investigation *investigation = take_investigation();
    if (!investigation)
        return loss_note(LOSS_FAILURES);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    investigation_gather(failure, investigation);
    judge(incident, &investigation->evidence, &investigation->verdict);
    announce_failure(incident, failure->volume, &investigation->evidence, &investigation->verdict,
                     investigation->scratch.text);
    is_taken[investigation - investigations] = false;
    pthread_setcancelstate(cancel_state, NULL);
}

void investigation_reset_in_child(void)
{
    for (int i = 0; i < INVESTIGATION_COUNT; i++)
        is_taken[i] = false;
    memset(this_thread.pending, 0, sizeof(this_thread.pending));
    this_thread.attention = 0;
}
