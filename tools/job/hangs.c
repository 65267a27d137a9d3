#include "job/hangs.h"

#include "job/activity.h"
#include "job/runs.h"
#include "model/threads.h"

static bool stands_still(const struct process *process)
{
    return watch_is_standstill(process->watch.hang_state) && process_exit_status(process) != 0 &&
           process->reaped.run_failed != 0;
}

/* The process that has been overdue for longest, or NULL. */
static const struct process *longest_overdue(const struct run *run)
{
    const struct process *longest = NULL;
    for (const struct process *at = run->processes; at < run->processes + run->process_count;
         at++) {
        if (stands_still(at) && at->watch.is_overdue > 0 &&
            (!longest || at->watch.lasted_ns > longest->watch.lasted_ns))
            longest = at;
    }
    return longest;
}

static void describe(const struct run *run, const struct process *process,
                     struct evidence *evidence)
{
    evidence->hang = process_watch(process)->hang;
    evidence->hang.alike_count = 0;
    for (const struct process *at = run->processes; at < run->processes + run->process_count; at++)
        evidence->hang.alike_count +=
            at != process && stands_still(at) && at->watch.state == process->watch.state;
}

static bool blame(const struct process *process, struct standstill *found)
{
    if (!process)
        return false;
    const struct watch_summary *watch = &process->watch;
    bool is_dated = KNOWN(process->record.started_ns) && watch->time_ns >= watch->lasted_ns &&
                    KNOWN(watch->lasted_ns);
    int64_t noted_ns;
    if (!is_dated || __builtin_add_overflow(process->record.started_ns,
                                            watch->time_ns - watch->lasted_ns, &noted_ns))
        noted_ns = UNKNOWN;
    *found = (struct standstill){process, noted_ns, .describe = describe};
    return true;
}

/* Those who wait for a rank may have begun to before its kernel did, and be overdue first. */
bool find_kernel_hang(struct run *run, struct standstill *found)
{
    const struct process *overdue = longest_overdue(run);
    const struct process *longest = NULL;
    for (const struct process *at = run->processes;
         overdue && at < run->processes + run->process_count; at++) {
        if (stands_still(at) && at->watch.state == WATCH_IN_KERNEL &&
            (at->watch.is_overdue > 0 || at->watch.lasted_ns >= overdue->watch.lasted_ns / 2) &&
            (!longest || at->watch.lasted_ns > longest->watch.lasted_ns))
            longest = at;
    }
    return blame(longest, found);
}

bool find_any_standstill(struct run *run, struct standstill *found)
{
    return !activity_is_no_hang(activity_awaited(run)) && blame(longest_overdue(run), found);
}
