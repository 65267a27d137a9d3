#include "incident/failure.h"

#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "incident/announce.h"
#include "incident/driver_log.h"
#include "incident/incidents.h"
#include "incident/investigation.h"
#include "incident/work.h"

#include <limits.h>

#define EVIDENCE_INTERVAL_NS SECOND_NS
/* A request of another size gets evidence sooner, while that takes no more than this part of the
 * time, after a first half second. NVML's part varies from 1 ms to seconds. */
#define TIME_PER_EVIDENCE_COST 100
#define SAVINGS_NS (50 * SECOND_NS)
#define LEAST_EVIDENCE_COST_NS (2 * MILLISECOND_NS) /* for its room in the trace */
/* Longer than NVML may take. */
#define FIRST_EVIDENCE_DEADLINE_NS (8 * SECOND_NS)

static int64_t spent_until_ns; /* the lock guards it */

static bool is_power_of_ten(uint64_t count)
{
    while (count > 10 && count % 10 == 0)
        count /= 10;
    return count == 10;
}

/* A program may get past one request and die of the next, as when cuDNN goes without a workspace.
 * The caller holds the lock. */
static bool is_worth_extra_evidence(const struct incident *incident, const struct failure *failure,
                                    bool for_log)
{
    return failure->bytes != incident->request_bytes[for_log] && !failure->pool_will_tell &&
           spent_until_ns < sys_now_ns() + SAVINGS_NS;
}

static void pay_for_evidence(int64_t started_ns)
{
    int64_t cost_ns = max_of(sys_now_ns() - started_ns, LEAST_EVIDENCE_COST_NS);
    lock_acquire();
    spent_until_ns = max_of(spent_until_ns, started_ns) + cost_ns * TIME_PER_EVIDENCE_COST;
    lock_release();
}

/* The caller holds the lock. */
static bool is_evidence_due(struct incident *incident, bool for_log)
{
    int64_t now_ns = (int64_t)incident->tally.last_ns;
    int64_t *evidence_ns = &incident->evidence_ns[for_log];
    if (*evidence_ns && now_ns - *evidence_ns < EVIDENCE_INTERVAL_NS)
        return false;
    incident->evidence_ns[0] = *evidence_ns = now_ns;
    return true;
}

uint32_t failure_report(struct failure *failure)
{
    lock_acquire();
    struct incident *incident =
        incidents_count(failure->kind, hash_mix(failure->kind, failure->situation), failure->name);
    struct cuwhy_tally tally = incident->tally;
    bool for_log = failure->volume != VOLUME_SILENT;
    bool is_due = is_evidence_due(incident, for_log);
    bool is_extra = !is_due && is_worth_extra_evidence(incident, failure, for_log);
    if (is_due || is_extra) {
        incident->request_bytes[0] = failure->bytes;
        /* Quiet evidence is from before the allocator's flush, and replaces any from after. */
        incident->request_bytes[1] = for_log ? failure->bytes : UNKNOWN;
    }
    /* A cause that comes back is printed again, but not for each extra evidence. */
    if (is_due)
        incident->printed_causes &= UINT64_C(1) << incident->cause;
    if (tally.count == 1)
        incident->gathering = 1;
    enum cause cause = incident->cause;
    bool is_printed = incident->printed_causes >> cause & 1;
    lock_release();

    int64_t started_ns = is_extra ? sys_now_ns() : 0;
    if (is_due || is_extra)
        investigate(failure, tally.id);
    if (is_extra)
        pay_for_evidence(started_ns);
    /* What the driver logged for this failure must not be taken for the next one's. */
    gather_skip_driver_log();
    if (tally.count == 1) {
        incident->gathering = 0;
        sys_wake(&incident->gathering, INT_MAX);
    }
    /* Else this thread might end the process before another has told of the first failure. */
    if (incident->gathering)
        sys_wait_while(&incident->gathering, 1, sys_now_ns() + FIRST_EVIDENCE_DEADLINE_NS);
    if (is_printed && failure->volume == VOLUME_WHOLE && is_power_of_ten(tally.count))
        announce_repeats(failure->name, cause, tally.count);
    work_await(tally.id, failure->owner, &failure->stack);
    return tally.id;
}

void failure_report_recovered(struct failure *failure, struct investigation *investigation)
{
    /* Apart from the same failure when it is not cured, and by the step that cured it. */
    const struct recovery_evidence *recovery = &investigation->evidence.recovery;
    uint64_t kind =
        text_hash(failure->kind, recovery->steps[max_of(recovery->step_count - 1, 0)].name);
    diagnose(&investigation->evidence, &investigation->verdict);
    lock_acquire();
    struct incident *incident = incidents_count(kind, kind, failure->name);
    incidents_note_recovered(incident);
    if (is_evidence_due(incident, true))
        incidents_store(incident, &investigation->evidence, &investigation->verdict);
    lock_release();
    gather_skip_driver_log();
    announce_recovery(&investigation->evidence, &investigation->verdict);
}
