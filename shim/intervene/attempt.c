/* What every step does: measure what it freed, tell of it, and try the call again. */
#include "intervene/steps.h"

#include "base/sys.h"
#include "core/lock.h"
#include "ledger/ledger.h"
#include "system/gather.h"
#include "system/procfs.h"
#include "track/device.h"
#include "track/faults.h"

#include <unistd.h>

bool attempt_repeat(struct attempt *attempt)
{
    if (faults_in_current_context() || !gate_enter())
        return false;
    /* The first failure is the one to tell of, should this fail too. */
    struct call repeated = *attempt->call;
    struct inner_failure inner = this_thread.inner;
    uint32_t attention = this_thread.attention;
    attempt->perform(&repeated);
    gate_leave();
    this_thread.inner = inner;
    this_thread.attention = attention;
    if (call_status(&repeated) != 0)
        return false;
    attempt->call->result = repeated.result;
    return true;
}

struct room attempt_room(const struct attempt *attempt)
{
    struct room room = {.free_bytes = UNKNOWN};
    lock_acquire();
    room.held_bytes =
        ledger_account(attempt->for_host ? CUWHY_DEVICE_HOST : attempt->device)->live_bytes;
    lock_release();
    if (!attempt->for_host) {
        room.free_bytes = device_free_bytes();
    } else if (gather_proc_file(getpid(), "status", &attempt->investigation->scratch) > 0) {
        struct host_evidence host;
        procfs_parse_status(attempt->investigation->scratch.text, &host);
        room.free_bytes = UNLIMITED - host.resident_bytes;
    }
    return room;
}

int64_t attempt_freed_since(const struct attempt *attempt, struct room before)
{
    struct room now = attempt_room(attempt);
    /* Either may miss it: another process can take what was freed, and not all is in the ledger. */
    int64_t risen_bytes =
        KNOWN(before.free_bytes) && KNOWN(now.free_bytes) ? now.free_bytes - before.free_bytes : 0;
    return max_of(0, max_of(risen_bytes, before.held_bytes - now.held_bytes));
}

void attempt_note(struct attempt *attempt, const char *name, int64_t freed_bytes,
                  const char *trouble)
{
    struct recovery_evidence *recovery = &attempt->investigation->evidence.recovery;
    struct recovery_step *last = &recovery->steps[max_of(recovery->step_count - 1, 0)];
    if (recovery->step_count == 0 || strcmp(last->name, name) != 0) {
        if (recovery->step_count == STEP_LIMIT)
            return;
        last = &recovery->steps[recovery->step_count++];
        TEXT_COPY(last->name, name);
        last->bytes = 0;
    }
    last->bytes += freed_bytes;
    TEXT_COPY(last->note, trouble ? trouble : "");
}

bool attempt_conclude_step(struct attempt *attempt, const char *name, struct room before,
                           const char *trouble)
{
    int64_t freed_bytes = attempt_freed_since(attempt, before);
    attempt_note(attempt, name, freed_bytes, trouble);
    return freed_bytes > 0 && attempt_repeat(attempt);
}

struct job attempt_job(const struct attempt *attempt)
{
    return (struct job){
        .device = attempt->device, .bytes = attempt->need_bytes, .for_host = attempt->for_host};
}
