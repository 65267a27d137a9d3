/* Chooses a run's verdict among those of its processes. */
#include "job/steps.h"

#include <signal.h>

static bool is_likelier_culprit(const struct process *process, const struct process *best)
{
    /* A script that went on to another step had outlived the failure of the one before. */
    if (process_is_complete(best) &&
        best->record.started_ns + best->last_ns < process->record.started_ns)
        return true;
    if (cause_weight(process->root->cause) != cause_weight(best->root->cause))
        return cause_weight(process->root->cause) > cause_weight(best->root->cause);
    return process_failed_at_ns(process) < process_failed_at_ns(best);
}

static const struct member *find_culprit(const struct member *members, size_t count)
{
    const struct member *culprit = NULL;
    for (const struct member *at = members; at < members + count; at++) {
        if (!at->is_excused && !at->is_restarted && process_is_suspect(at->process) &&
            (!culprit || is_likelier_culprit(at->process, culprit->process)))
            culprit = at;
    }
    return culprit;
}

/* Ranks share a cgroup, so one kill is counted for all of them. */
static int likeness_to_victim(const struct process *process)
{
    if (process->reaped.signal == SIGKILL)
        return 3;
    if (KNOWN(process->reaped.signal))
        return 0;
    return process_is_complete(process) ? 1 : 2;
}

static bool is_likelier_victim(const struct process *process, const struct process *best)
{
    if (likeness_to_victim(process) != likeness_to_victim(best))
        return likeness_to_victim(process) > likeness_to_victim(best);
    return process_ended_at_ns(process) < process_ended_at_ns(best);
}

/* The process that the OOM killer took, if any. Where another has a failed call against it, only a
 * kill that was seen counts. */
static const struct member *find_victim(const struct member *members, size_t count,
                                        bool has_culprit, struct run_verdict *verdict)
{
    const struct member *victim = NULL;
    for (const struct member *at = members; at < members + count; at++) {
        const struct process *process = at->process;
        if (at->is_excused || at->is_restarted ||
            (has_culprit && process->reaped.signal != SIGKILL) ||
            (victim && !is_likelier_victim(process, victim->process)))
            continue;
        struct process_end end = process_end_of(process, process_oom_kills(process));
        struct blame blame = process_blame(process, &end);
        if (blame.kind == BLAME_END) {
            victim = at;
            *verdict = (struct run_verdict){process, .blame = blame, .end = end};
        }
    }
    return victim;
}

static struct run_verdict blame_root_of(const struct process *process)
{
    if (!process)
        return (struct run_verdict){0};
    return (struct run_verdict){
        process, process->root, process->root->cause,
        .blame = {BLAME_INCIDENT, .incident = (int64_t)process->root->tally.id}};
}

static enum no_verdict why_no_verdict(const struct run *run, enum cause *last_handled)
{
    if (run_may_lack_failures(run))
        return NO_VERDICT_TRACE_UNWRITTEN;
    if (run->job.first && !run->job.first->failed && job_has_rivals(&run->job))
        return NO_VERDICT_OTHER_FAILURE;
    bool seen[OUTCOME_RECOVERED + 1] = {false};
    bool has_failed_call = false;
    for (const struct process *at = run->processes; at < run->processes + run->process_count;
         at++) {
        uint64_t last_ns = 0;
        for (const struct incident *incident = at->incidents;
             incident < at->incidents + at->incident_count; incident++) {
            seen[incident_outcome(incident)] = true;
            has_failed_call |= incident_outcome(incident) == OUTCOME_FAILED &&
                               incident_evidence(incident)->trigger != TRIGGER_POOL;
            if (incident->tally.last_ns >= last_ns) {
                last_ns = incident->tally.last_ns;
                *last_handled = incident->cause;
            }
        }
        if (at->failures_without_evidence > 0 && !at->incident_count)
            return NO_VERDICT_EVIDENCE_LOST;
    }
    if (seen[OUTCOME_FAILED])
        return has_failed_call ? NO_VERDICT_CARRIED_ON : NO_VERDICT_REFUSAL_OUTLIVED;
    if (seen[OUTCOME_RECOVERED])
        return NO_VERDICT_RECOVERED;
    if (run_is_untraced(run))
        return NO_VERDICT_UNTRACED;
    return seen[OUTCOME_HANDLED] ? NO_VERDICT_HANDLED : NO_VERDICT_NO_FAILURE;
}

static bool blame_standstill(struct run *run)
{
    struct standstill found = {.noted_ns = UNKNOWN};
    standstill_finder *const *find = standstill_finders;
    while (*find && !(*find)(run, &found))
        find++;
    if (!*find || !(found.describe || found.judge))
        return false;
    run->verdict =
        (struct run_verdict){found.process, .blame = {BLAME_END, TRIGGER_HANG},
                             .end = process_end_of(found.process, UNKNOWN), .standstill = found};
    run->verdict.cause = run_finding(run)->verdict.cause;
    return true;
}

void job_give_verdict(struct run *run, const struct member *members)
{
    struct run_verdict *verdict = &run->verdict;
    const struct member *culprit = find_culprit(members, run->process_count);
    const struct member *victim = find_victim(members, run->process_count, culprit, verdict);
    job_find_ranks(run, members, victim ? victim : culprit);
    if (victim) {
        job_put_victim_first(&run->job, victim->process);
        verdict->cause = run_finding(run)->verdict.cause;
        return;
    }
    const struct process *first = job_find_first(&run->job, culprit ? culprit->process : NULL);
    /* Before the root is read, as finding the holder can change it. */
    if (first)
        job_find_holder(run, first);
    *verdict = blame_root_of(first);
    if (!first && !blame_standstill(run))
        verdict->why_none = why_no_verdict(run, &verdict->last_handled);
}

const struct finding *run_finding(const struct run *run)
{
    const struct run_verdict *verdict = &run->verdict;
    if (verdict->standstill.process) {
        static struct finding finding;
        blame_describe_end(&verdict->end, TRIGGER_HANG, &finding.evidence);
        if (verdict->standstill.judge) {
            finding.verdict = (struct verdict){.trigger = TRIGGER_HANG, .line = NO_SITE};
            verdict->standstill.judge(run, &finding.verdict);
            return &finding;
        }
        verdict->standstill.describe(run, verdict->process, &finding.evidence);
        diagnose(&finding.evidence, &finding.verdict);
        process_name_sites(verdict->process, &finding.verdict);
        return &finding;
    }
    if (verdict->blame.kind == BLAME_END)
        return process_judge_end(&verdict->end, verdict->blame.trigger);
    return verdict->incident ? process_judge(verdict->process, verdict->incident) : NULL;
}

const struct finding *run_finding_with_command(const struct run *run,
                                               const struct process_end *command)
{
    if (run && run->verdict.process)
        return run_finding(run);
    struct blame blame = blame_process(command, NULL, 0);
    return blame.kind == BLAME_END ? process_judge_end(command, blame.trigger) : NULL;
}

const struct process *run_culprit(const struct run *run)
{
    return run->verdict.incident ? run->verdict.process : NULL;
}

const struct run *runs_featured(const struct runs *runs)
{
    const struct run *latest = NULL;
    for (const struct run *run = runs->runs; run < runs->runs + runs->count; run++) {
        if (run->verdict.process)
            return run;
        latest = !latest && run_first_failed(run) ? run : latest;
    }
    return latest ? latest : runs->runs;
}
