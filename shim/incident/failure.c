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
/* Requests of other sizes get evidence sooner: this many in a row, and one more each interval. */
#define OTHER_REQUEST_LIMIT 128
/* Longer than NVML may take. */
#define FIRST_EVIDENCE_DEADLINE_NS (8 * SECOND_NS)

static bool is_power_of_ten(uint64_t count)
{
    while (count > 10 && count % 10 == 0)
        count /= 10;
    return count == 10;
}

/* A program may get past one request and die of the next, as when cuDNN goes without a workspace.
 * A framework's message is of the last. One that asks the driver for ever less wanted the first. */
static bool is_other_request(const struct incident *incident, const struct failure *failure)
{
    return failure->bytes != incident->request_bytes && failure->volume != VOLUME_SILENT &&
           (failure->trigger == TRIGGER_POOL ||
            incident->evidence_ns[1] < (int64_t)incident->tally.standing_ns);
}

static bool can_afford_evidence(struct incident *incident, int64_t now_ns)
{
    if (incident->spent_until_ns - now_ns >= OTHER_REQUEST_LIMIT * EVIDENCE_INTERVAL_NS)
        return false;
    incident->spent_until_ns = max_of(incident->spent_until_ns, now_ns) + EVIDENCE_INTERVAL_NS;
    return true;
}

/* The caller holds the lock. */
static bool is_evidence_due(struct incident *incident, const struct failure *failure, bool for_log)
{
    int64_t now_ns = (int64_t)incident->tally.last_ns;
    int64_t *evidence_ns = &incident->evidence_ns[for_log];
    if (*evidence_ns && now_ns - *evidence_ns < EVIDENCE_INTERVAL_NS &&
        !(is_other_request(incident, failure) && can_afford_evidence(incident, now_ns)))
        return false;
    incident->evidence_ns[0] = *evidence_ns = now_ns;
    incident->request_bytes = failure->bytes;
    return true;
}

uint32_t failure_report(struct failure *failure)
{
    lock_acquire();
    struct incident *incident =
        incidents_count(failure->kind, hash_mix(failure->kind, failure->situation), failure->name);
    struct cuwhy_tally tally = incident->tally;
    bool is_due = is_evidence_due(incident, failure, failure->volume != VOLUME_SILENT);
    if (tally.count == 1)
        incident->gathering = 1;
    bool is_printed = incident->is_printed;
    enum cause cause = incident->cause;
    lock_release();

    if (is_due)
        investigate(failure, tally.id);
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
    if (is_evidence_due(incident, failure, true))
        incidents_store(incident, &investigation->evidence, &investigation->verdict);
    lock_release();
    gather_skip_driver_log();
    announce_recovery(&investigation->evidence, &investigation->verdict);
}
