/* Rules about ranks that wait for each other: what one process can tell, and what all together. */
#include "diagnosis/waits.h"

#include "cuda/operations.h"
#include "diagnosis/rules.h"

#include <string.h>

#define NAME(operation) ((const char *)operation_name(operation).text)
#define ARGUMENTS(operation) ((const char *)operation_arguments(operation).text)

static const char *at_if_known(const struct site *site)
{
    return site->where[0] ? " at " : "";
}

bool rule_collective_wait(const struct facts *facts, struct verdict *verdict)
{
    const struct wait_evidence *wait = &facts->evidence->wait;
    if (!KNOWN(wait->operation.kind))
        return false;
    verdict->likely = true;
    if (KNOWN(wait->operation.elements))
        DETAIL(verdict, "%s, on a communicator of %s ranks", ARGUMENTS(&wait->operation),
               wait->size);
    FIX(verdict, "Run cuwhy report on the traces of all ranks: it names the rank that is waited "
                 "for, and its line");
    return CONCLUDE(verdict, CAUSE_COLLECTIVE_TIMEOUT, "this rank has waited %s for others in %s",
                    AS_DURATION(wait->waited_ns), NAME(&wait->operation));
}

static bool blames_odd_rank(const struct waits_evidence *evidence)
{
    /* A rank that has ended waits in no replay. */
    return evidence->odd.count > 0 && (!evidence->has_uncounted || evidence->fate.text[0]);
}

enum cause waits_cause(const struct waits_evidence *evidence)
{
    if (evidence->reason == WAIT_UNTRACED)
        return CAUSE_RANK_STALLED;
    if (evidence->reason == WAIT_ALIKE || !blames_odd_rank(evidence))
        return CAUSE_COLLECTIVE_TIMEOUT;
    bool differs = evidence->reason == WAIT_DIFFERENT || evidence->reason == WAIT_CYCLE;
    return differs ? CAUSE_COLLECTIVE_MISMATCH : CAUSE_RANK_STALLED;
}

static void tell_of_wait(const struct waits_evidence *evidence, struct verdict *verdict)
{
    const struct wait_side *waiting = &evidence->waiting;
    SUMMARY(verdict, "%s of %s ranks %s waited %s in %s", waiting->count, evidence->size,
            waiting->count == 1 ? "has" : "have", AS_DURATION(evidence->waited_ns),
            NAME(&waiting->operation));
}

static void tell_of_side(const struct wait_side *side, struct verdict *verdict)
{
    bool is_sized = KNOWN(side->operation.elements);
    DETAIL(verdict, "%s: %s%s%s", side->ranks.text,
           is_sized ? ARGUMENTS(&side->operation) : NAME(&side->operation),
           at_if_known(&side->site), &side->site);
}

static void tell_of_odd_rank(const struct waits_evidence *evidence, struct verdict *verdict)
{
    const struct site *site = &evidence->odd.site;
    const char *process = evidence->process.text;
    const char *doing = evidence->doing.text;
    if (evidence->fate.text[0])
        DETAIL(verdict, "%s: %s", process, evidence->fate.text);
    else if (site->where[0] && evidence->still_ns > 0)
        DETAIL(verdict, "%s: at %s for %s%s%s", process, site, AS_DURATION(evidence->still_ns),
               doing[0] ? ", " : "", doing);
    else if (site->where[0])
        DETAIL(verdict, "%s: at %s%s%s", process, site, doing[0] ? ", " : "", doing);
    else
        DETAIL(verdict, "%s: %s", process, doing[0] ? doing : "its trace doesn't tell where it is");
    if (!site->where[0] && evidence->last_site.where[0])
        DETAIL(verdict, "its last NCCL call was at %s", &evidence->last_site);
}

static void judge_stall(const struct waits_evidence *evidence, struct verdict *verdict)
{
    const struct wait_side *odd = &evidence->odd;
    tell_of_wait(evidence, verdict);
    if (evidence->reason == WAIT_NOT_STARTED)
        SUMMARY(verdict, "; on %s, it is still queued behind other work", odd->ranks.text);
    else if (evidence->reason == WAIT_LEFT)
        SUMMARY(verdict, "; %s ended first", odd->ranks.text);
    else if (operation_is_between_peers(evidence->waiting.operation.kind))
        SUMMARY(verdict, "; %s never entered the other side of it", odd->ranks.text);
    else
        SUMMARY(verdict, "; %s never entered it", odd->ranks.text);
    tell_of_odd_rank(evidence, verdict);
    tell_of_side(&evidence->waiting, verdict);
    verdict->line = odd->site;
    if (evidence->reason == WAIT_NOT_STARTED)
        FIX(verdict, "Look for a kernel that doesn't finish on that rank, or a group left open");
    else if (evidence->ended_well)
        FIX(verdict, "Have every rank make the same number of steps and collectives: give each as "
                     "many batches, and decide to stop or to skip on all ranks alike");
    else
        FIX(verdict, "Find what holds that rank up there, or why it left this call out; if it is "
                     "only slow, raise the timeout of the process group");
}

static void judge_untraced(const struct waits_evidence *evidence, struct verdict *verdict)
{
    tell_of_wait(evidence, verdict);
    SUMMARY(verdict, "; no trace here shows the other %s joining it",
            evidence->untraced_count == 1 ? "rank" : "ranks");
    tell_of_side(&evidence->waiting, verdict);
    FIX(verdict, "Check that every rank has started, and makes the same communicators in the same "
                 "order, with the right number of ranks");
}

static void tell_of_both_sides(const struct waits_evidence *evidence, struct verdict *verdict)
{
    tell_of_side(&evidence->odd, verdict);
    tell_of_side(&evidence->waiting, verdict);
    verdict->line = evidence->odd.site;
    if (evidence->finished_count > 0)
        DETAIL(verdict, "it finished on %s of %s ranks all the same, with undefined results",
               evidence->finished_count, evidence->size);
}

static void judge_skip(const struct waits_evidence *evidence, struct verdict *verdict)
{
    SUMMARY(verdict, "%s skipped %s, and went on to a later collective", evidence->odd.ranks.text,
            NAME(&evidence->waiting.operation));
    tell_of_both_sides(evidence, verdict);
    verdict->line = evidence->skipped;
    FIX(verdict,
        "Have every rank reach %s in every step: look for a condition, an exception or an unused "
        "parameter that differs between ranks",
        &evidence->skipped);
}

static void judge_difference(const struct waits_evidence *evidence, struct verdict *verdict)
{
    const struct wait_side *odd = &evidence->odd;
    const struct wait_side *waiting = &evidence->waiting;
    if (operation_is_between_peers(odd->operation.kind))
        SUMMARY(verdict, "%s and %s disagree on the size of %s", odd->ranks.text,
                waiting->ranks.text, NAME(&waiting->operation));
    else if (odd->operation.kind == waiting->operation.kind)
        SUMMARY(verdict, "%s entered %s with other arguments than %s", odd->ranks.text,
                NAME(&odd->operation), waiting->ranks.text);
    else
        SUMMARY(verdict, "%s entered %s where %s entered %s", odd->ranks.text,
                NAME(&odd->operation), waiting->ranks.text, NAME(&waiting->operation));
    tell_of_both_sides(evidence, verdict);
    FIX(verdict, "Have every rank make the same collectives in the same order, with the same "
                 "sizes and types: pad uneven tensors, and branch on all ranks alike");
}

static void judge_cycle(const struct waits_evidence *evidence, struct verdict *verdict)
{
    tell_of_wait(evidence, verdict);
    SUMMARY(verdict, "; %s entered %s first, and the waits form a circle", evidence->odd.ranks.text,
            NAME(&evidence->odd.operation));
    tell_of_both_sides(evidence, verdict);
    if (operation_is_between_peers(evidence->odd.operation.kind))
        FIX(verdict, "Have one side send while the other receives, or put both calls in one group "
                     "(batch_isend_irecv)");
    else
        FIX(verdict, "Have every rank use its communicators in the same order, and skip none");
}

static void judge_timeout(const struct waits_evidence *evidence, struct verdict *verdict)
{
    tell_of_wait(evidence, verdict);
    if (evidence->has_uncounted)
        SUMMARY(verdict, "; the counts can't tell for whom");
    else
        SUMMARY(verdict, ", which every rank%s has entered alike",
                evidence->untraced_count ? " with a trace" : "");
    tell_of_side(&evidence->waiting, verdict);
    if (evidence->finished_count > 0)
        DETAIL(verdict, "it has finished on %s of them", evidence->finished_count);
    if (evidence->odd.count > 0 && !KNOWN(evidence->odd.operation.kind))
        tell_of_odd_rank(evidence, verdict);
    verdict->line = evidence->waiting.site;
    if (evidence->untraced_count)
        FIX(verdict, "Put the traces of all hosts in one folder, and run cuwhy report on that");
    else if (evidence->has_uncounted)
        FIX(verdict, "Run it without CUDA graphs, so that every collective is counted");
    else
        FIX(verdict, "Check the network and the GPUs of these ranks: rerun with NCCL_DEBUG=INFO, "
                     "and run nccl-tests on the same hosts");
}

void diagnose_waits(const struct waits_evidence *evidence, struct verdict *verdict)
{
    memset(verdict, 0, sizeof(*verdict));
    verdict->trigger = TRIGGER_HANG;
    verdict->line = NO_SITE;
    verdict_set_cause(verdict, waits_cause(evidence));
    if (verdict->cause == CAUSE_COLLECTIVE_TIMEOUT)
        judge_timeout(evidence, verdict);
    else if (evidence->reason == WAIT_UNTRACED)
        judge_untraced(evidence, verdict);
    else if (evidence->skipped.where[0])
        judge_skip(evidence, verdict);
    else if (evidence->reason == WAIT_DIFFERENT)
        judge_difference(evidence, verdict);
    else if (evidence->reason == WAIT_CYCLE)
        judge_cycle(evidence, verdict);
    else
        judge_stall(evidence, verdict);

    const struct wait_side *indirect = &evidence->indirect;
    if (indirect->count > 0)
        DETAIL(verdict, "%s more rank%s elsewhere, as in %s%s%s", indirect->count,
               indirect->count == 1 ? " waits" : "s wait", NAME(&indirect->operation),
               at_if_known(&indirect->site), &indirect->site);
    if (evidence->untraced_count > 0)
        MISSING(verdict, "%s of the communicator's ranks (no trace here shows them in it)",
                evidence->untraced_count);
    if (evidence->has_uncounted)
        MISSING(verdict, "collectives that graphs replay");
    verdict->likely = evidence->untraced_count > 0 || evidence->has_uncounted || evidence->is_guess;
}
