/* Waiting for another process to give memory back. */
#include "intervene/steps.h"

#include "base/log.h"
#include "base/sys.h"
#include "core/process.h"
#include "diagnosis/blame.h"
#include "diagnosis/occupancy.h"
#include "intervene/deadlock.h"
#include "intervene/gpu_memory.h"
#include "intervene/smaller_card.h"
#include "system/gather.h"
#include "track/contexts.h"
#include "track/device.h"

#include <inttypes.h>
#include <signal.h>

#define POLL_NS (200 * MILLISECOND_NS)
/* The driver's smallest step. */
#define NOTICEABLE_BYTES (2 * MIB)

/* What waits in vain have used of CUWHY_WAIT, so that a cascade of failures waits only once. */
static int64_t spent_ns;
static int64_t last_asked_ns;

/* Python and others only note a signal, and act on it once the call has returned, perhaps on
 * another thread. So while it waits, the shim listens in on those that ask a program to stop. */
static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction programs_actions[COUNT_OF(stop_signals)];
static atomic_bool interrupted;

static void note_signal(int number, siginfo_t *info, void *context)
{
    interrupted = true;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        if (stop_signals[i] != number)
            continue;
        if (programs_actions[i].sa_flags & SA_SIGINFO)
            programs_actions[i].sa_sigaction(number, info, context);
        else
            programs_actions[i].sa_handler(number);
    }
}

static void listen_to_signals(void)
{
    interrupted = false;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        struct sigaction action;
        if (sigaction(stop_signals[i], NULL, &action) != 0 || action.sa_handler == SIG_DFL ||
            action.sa_handler == SIG_IGN || action.sa_sigaction == note_signal)
            continue;
        programs_actions[i] = action;
        action.sa_sigaction = note_signal;
        action.sa_flags |= SA_SIGINFO;
        sigaction(stop_signals[i], &action, NULL);
    }
}

static void stop_listening(void)
{
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        struct sigaction action;
        if (sigaction(stop_signals[i], NULL, &action) == 0 && action.sa_sigaction == note_signal)
            sigaction(stop_signals[i], &programs_actions[i], NULL);
    }
}

static int64_t read_free_bytes(const struct attempt *attempt)
{
    /* cudart makes a primary context current before it exists, and then that doesn't answer. */
    int64_t free_bytes =
        contexts_current_device() == attempt->device ? device_free_bytes() : UNKNOWN;
    if (KNOWN(free_bytes))
        return free_bytes;
    struct nvml_reading *reading = (struct nvml_reading *)&attempt->investigation->scratch;
    gather_nvml(attempt->investigation->evidence.device.uuid, false, reading);
    if (gpu_memory_is_on() && smaller_card_applies(attempt->device))
        return min_of(reading->device.free_bytes,
                      max_of(smaller_card_free_bytes(attempt->device), 0));
    return reading->device.free_bytes;
}

/* Sets *rival_pid if it gives up because that process waits for this one. */
static bool poll_until(struct attempt *attempt, int64_t deadline_ns, int64_t *free_bytes,
                       int64_t *rival_pid)
{
    /* Only a rise above the lowest level since the last try is news. */
    for (int64_t lowest_bytes = *free_bytes; !interrupted && sys_now_ns() < deadline_ns;) {
        sys_sleep_ns(max_of(1, min_of(POLL_NS, deadline_ns - sys_now_ns())));
        *free_bytes = read_free_bytes(attempt);
        if (!KNOWN(*free_bytes))
            return false;
        bool has_risen = *free_bytes >= lowest_bytes + NOTICEABLE_BYTES;
        if (!interrupted && has_risen && *free_bytes >= attempt->need_bytes &&
            attempt_repeat(attempt))
            return true;
        if (!has_risen || *free_bytes >= attempt->need_bytes)
            lowest_bytes = has_risen ? *free_bytes : min_of(lowest_bytes, *free_bytes);
        *rival_pid = deadlock_check(&attempt->investigation->evidence,
                                    max_of(attempt->need_bytes, *free_bytes + NOTICEABLE_BYTES));
        if (*rival_pid)
            return false;
    }
    return false;
}

bool step_wait(struct attempt *attempt)
{
    const struct evidence *evidence = &attempt->investigation->evidence;
    if (sys_now_ns() - last_asked_ns > CASCADE_GAP_NS)
        spent_ns = 0;
    last_asked_ns = sys_now_ns();
    int64_t left_ns = process_settings()->wait_ns - spent_ns;
    if (left_ns <= 0 || !cause_has(attempt->investigation->verdict.cause, TRAIT_PASSES_WITH_TIME) ||
        (attempt->from_allocator && !attempt->is_repeat))
        return false;
    char who[64] = "another process";
    const struct holder *holder = occupancy_of(evidence).largest;
    if (holder)
        TEXT_SET(who, "pid %" PRId64, holder->pid);
    /* First, as a signal may answer the line at once. */
    listen_to_signals();
    log_line("%s needs memory on GPU %" PRId64 "; waiting up to %s for %s%s%s%s",
             evidence->call.name, evidence->device.ordinal, DURATION(left_ns), who,
             holder && holder->name[0] ? " (" : "", holder ? holder->name : "",
             holder && holder->name[0] ? ")" : "");

    int64_t started_ns = sys_now_ns();
    int64_t first_bytes = evidence->device.free_bytes + max_of(evidence->device.returned_bytes, 0);
    int64_t free_bytes = first_bytes;
    int64_t rival_pid = 0;
    bool cured = poll_until(attempt, started_ns + left_ns, &free_bytes, &rival_pid);
    deadlock_leave();
    stop_listening();
    last_asked_ns = sys_now_ns();
    int64_t waited_ns = last_asked_ns - started_ns;
    /* After a signal or a deadlock the program is on its way out, and must not be held up again. */
    spent_ns = cured ? 0 : spent_ns + (interrupted || rival_pid ? left_ns : waited_ns);
    char note[96];
    TEXT_SET(note, "%s for %s%s", DURATION(waited_ns), who,
             interrupted ? ", until a signal came" : "");
    if (rival_pid) {
        TEXT_APPEND(note, ", until a deadlock");
        log_line("pid %" PRId64
                 " is waiting for this process's memory too; giving up, so that it can go on",
                 rival_pid);
    }
    attempt_note(attempt, STEP_WAIT, max_of(0, free_bytes - first_bytes), note);
    return cured;
}
