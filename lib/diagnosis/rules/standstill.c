/* The rule about GPU work that stands still, as far as one process can tell. */
#include "diagnosis/rules.h"
#include "format/watch.h"

#include <string.h>

#define LAUNCHES_SHOWN 6
#define IF_ONLY_SLOW "; if it is only slow, raise CUWHY_HANG"

static const char *name_of(const struct unfinished_launch *launch)
{
    return launch->name[0] ? launch->name : "without a known name";
}

static const char *kind_of(const struct unfinished_launch *launch)
{
    return launch->is_kernel > 0 ? "kernel " : "";
}

static const char *launched_at(const struct site *site)
{
    return site->where[0] ? ", launched at " : "";
}

static void tell_of_launches(const struct hang_evidence *hang, struct verdict *verdict)
{
    for (int64_t i = 0; i < min_of(hang->launch_count, LAUNCHES_SHOWN); i++) {
        const struct unfinished_launch *launch = &hang->launches[i];
        DETAIL(verdict, "%s%s%s%s", kind_of(launch), AS_SYMBOL(name_of(launch)),
               launched_at(&launch->site), &launch->site);
    }
    if (hang->launch_count > LAUNCHES_SHOWN)
        DETAIL(verdict, "and more, which cuwhy report --all lists");
}

static void tell_of_waiters(const struct hang_evidence *hang, struct verdict *verdict)
{
    if (hang->waiting_call[0])
        DETAIL(verdict, "the program waits in %s%s%s", hang->waiting_call,
               hang->waiting_site.where[0] ? " at " : "", &hang->waiting_site);
    else
        DETAIL(verdict, "no thread waits for it in a CUDA call, so a fault that no call has "
                        "returned yet would look the same");
    if (hang->alike_count > 0)
        DETAIL(verdict, "%s more of the run's processes stand%s still like this", hang->alike_count,
               hang->alike_count == 1 ? "s" : "");
}

static bool share_line(const struct hang_evidence *hang)
{
    for (int64_t i = 1; i < hang->launch_count; i++) {
        if (strcmp(hang->launches[i].site.where, hang->launches[0].site.where) != 0)
            return false;
    }
    return hang->launch_count > 0 && hang->launch_count < UNFINISHED_LIMIT;
}

static void judge_kernel(const struct hang_evidence *hang, struct verdict *verdict)
{
    const struct unfinished_launch *first = &hang->launches[0];
    verdict_set_cause(verdict, CAUSE_KERNEL_HANG);
    verdict->likely = !hang->waiting_call[0] || hang->alike_count > 0;
    if (share_line(hang))
        verdict->line = first->site;
    if (hang->launch_count == 1) {
        SUMMARY(verdict, "%s%s%s%s", first->is_kernel > 0 ? "kernel " : "the graph of ",
                AS_SYMBOL(name_of(first)), launched_at(&first->site), &first->site);
        SUMMARY(verdict, "%s has not finished in %s", first->site.where[0] ? "," : "",
                AS_DURATION(hang->lasted_ns));
    } else {
        SUMMARY(verdict, "a kernel has not finished in %s: one of %s launches on GPU %s",
                AS_DURATION(hang->lasted_ns), hang->all_count, hang->device);
        tell_of_launches(hang, verdict);
    }
    if (hang->launch_count > 1 && hang->marks_all <= 0)
        FIX(verdict, "Rerun with CUWHY_MARKS=all, which tells the one. ");
    FIX(verdict,
        "Look in that kernel for a loop that can't end, or a barrier or flag that is never "
        "reached%s" IF_ONLY_SLOW,
        hang->alike_count > 0 ? ", as by a rank that is elsewhere" : "");
}

static void judge_collective(const struct hang_evidence *hang, struct verdict *verdict)
{
    verdict->likely = true;
    CONCLUDE(verdict, CAUSE_COLLECTIVE_TIMEOUT, "a collective has not finished in %s",
             AS_DURATION(hang->lasted_ns));
    tell_of_launches(hang, verdict);
    FIX(verdict, "Look in cuwhy report --all for a rank whose threads are elsewhere than the rest");
}

static void judge_stream(const struct hang_evidence *hang, struct verdict *verdict)
{
    CONCLUDE(verdict, CAUSE_UNDETERMINED, "work on GPU %s has stood still for %s, at %s",
             hang->device, AS_DURATION(hang->lasted_ns),
             hang->launch_count == 1 ? "this call" : "one of these launches and waits");
    if (hang->launch_count == 1)
        verdict->line = hang->launches[0].site;
    tell_of_launches(hang, verdict);
    FIX(verdict, "Check that what is waited for comes: an event, a value, a host function's return "
                 "or another rank");
    if (hang->launch_count > 1 && hang->marks_all <= 0)
        FIX(verdict, "; CUWHY_MARKS=all shortens the list");
}

static void judge_unmarked(const struct hang_evidence *hang, struct verdict *verdict)
{
    CONCLUDE(verdict, CAUSE_UNDETERMINED,
             "the program has waited %s for %s launches, and no mark tells how far the GPU is",
             AS_DURATION(hang->lasted_ns), hang->all_count);
    FIX(verdict, "Rerun with CUWHY_MARKS=all, which tells a kernel that hangs from slow ones");
}

bool rule_standstill(const struct facts *facts, struct verdict *verdict)
{
    const struct hang_evidence *hang = &facts->evidence->hang;
    if (!watch_is_standstill(hang->state))
        return false;
    verdict->line = NO_SITE;
    if (hang->state == WATCH_IN_KERNEL)
        judge_kernel(hang, verdict);
    else if (hang->state == WATCH_IN_COLLECTIVE)
        judge_collective(hang, verdict);
    else if (hang->state == WATCH_IN_STREAM)
        judge_stream(hang, verdict);
    else
        judge_unmarked(hang, verdict);
    tell_of_waiters(hang, verdict);
    return true;
}
