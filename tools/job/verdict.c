/* Chooses a run's verdict among those of its processes. */
#include "diagnosis/statements.h"
#include "job/ending.h"
#include "job/steps.h"

#include <signal.h>

/* Only to know which launch to look at: job_find_first() has the last word. */
static const struct member *find_culprit(const struct member *members, size_t count)
{
    const struct member *culprit = NULL;
    for (const struct member *at = members; at < members + count; at++) {
        if (at->suspicion >= SUSPECT_IDLE && member_is_likelier(at, culprit))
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
        if (blame.is_oom_kill) {
            victim = at;
            *verdict = (struct run_verdict){process, .blame = blame, .end = end};
        }
    }
    return victim;
}

static struct run_verdict blame_root_of(const struct process *process)
{
    return (struct run_verdict){
        process, process->root, process->root->cause,
        .blame = {BLAME_INCIDENT, .incident = (int64_t)process->root->tally.id,
                  .suspicion = process->blame.suspicion, .is_by_order = process->blame.is_by_order,
                  .doubt = process->blame.doubt},
        .end = process_end_of(process, UNKNOWN)};
}

/* To say that no CUDA failure ended it, a trace must be able to show one. */
static bool may_hide_failures(const struct run *run, const struct process *process)
{
    if (process->record.tells_end <= 0 || run_may_lack_failures(run))
        return true;
    return !process->exception &&
           (process->is_cut || process->damaged_bytes ||
            (process->failures_without_evidence > 0 && !process->incident_count));
}

static struct run_verdict blame_end_of(const struct run *run, const struct process *process)
{
    if (process_is_suspect(process))
        return blame_root_of(process);
    if (may_hide_failures(run, process) || process_exit_status(process) == 0)
        return (struct run_verdict){0};
    struct run_verdict verdict = {process, .blame = process->blame,
                                  .end = process_end_of(process, UNKNOWN)};
    if (verdict.blame.kind == BLAME_NOTHING)
        verdict.blame = (struct blame){BLAME_END, TRIGGER_KILL, .suspicion = SUSPECT_BARE};
    return verdict;
}

/* No process with a trace explains why the command of `cuwhy run` failed. */
static struct run_verdict blame_command(const struct run *run)
{
    const struct process *last = NULL;
    for (const struct process *at = run->processes; at < run->processes + run->process_count; at++)
        last = at->reaped.run_failed > 0 ? at : last;
    if (!last || (run_is_untraced(run) ? !last->stderr_end : may_hide_failures(run, last)))
        return (struct run_verdict){0};
    struct process_end end = {{.signal = last->reaped.command_signal,
                               .status = last->reaped.command_status,
                               .oom_kills = UNKNOWN,
                               .is_commands = 1},
                              &last->host,
                              UNKNOWN,
                              NULL,
                              NULL};
    struct blame blame = blame_process(&end, NULL, 0);
    return (struct run_verdict){blame.kind == BLAME_END ? last : NULL, .blame = blame, .end = end};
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

static bool came_before(const struct member *first, const struct standstill *standstill)
{
    if (!first || (first->suspicion && first->suspicion < SUSPECT_BARE))
        return false;
    /* The rank that the others waited for has died of something after all. */
    if (first->suspicion == SUSPECT_OWN && first->process == standstill->process)
        return true;
    return !KNOWN(standstill->noted_ns) ||
           process_failed_at_ns(first->process) < standstill->noted_ns;
}

static bool blame_standstill(struct run *run, const struct member *first)
{
    struct standstill found = {.noted_ns = UNKNOWN};
    standstill_finder *const *find = standstill_finders;
    while (*find && !(*find)(run, &found))
        find++;
    if (!*find || came_before(first, &found))
        return false;
    if (found.describe || found.judge) {
        job_put_first(&run->job, NULL);
        run->verdict = (struct run_verdict){found.process, .blame = {BLAME_END, TRIGGER_HANG},
                                            .end = process_end_of(found.process, UNKNOWN),
                                            .standstill = found};
        return true;
    }
    /* A worker of that rank may be why it died. */
    if (first && first->rank == place_of(&found.process->record).rank &&
        first->suspicion >= SUSPECT_IDLE)
        found.process = first->process;
    run->verdict = blame_end_of(run, found.process);
    if (run->verdict.process)
        job_put_first(&run->job, found.process);
    return run->verdict.process;
}

static void blame_first(struct run *run, const struct member *members, const struct member *culprit)
{
    const struct member *first = job_find_first(run, members, culprit);
    if (blame_standstill(run, first))
        return;
    if (!first) {
        run->verdict = blame_command(run);
        return;
    }
    const struct rank *rank = run->job.first;
    run->verdict = rank && rank->failed == first->process ? blame_root_of(first->process)
                                                          : blame_end_of(run, first->process);
    run->verdict.doubt = first->doubt;
}

void job_give_verdict(struct run *run, const struct member *members)
{
    struct run_verdict *verdict = &run->verdict;
    const struct member *culprit = find_culprit(members, run->process_count);
    const struct member *victim = find_victim(
        members, run->process_count, culprit && process_is_suspect(culprit->process), verdict);
    job_find_ranks(run, members, victim ? victim : culprit);
    if (victim)
        job_put_victim_first(&run->job, victim->process);
    else if (run_is_untraced(run))
        *verdict = blame_command(run);
    else
        blame_first(run, members, culprit);
    if (verdict->incident) {
        /* Finding the holder can change the root. */
        job_find_holder(run, verdict->process);
        verdict->incident = verdict->process->root;
        verdict->cause = verdict->incident->cause;
    }
    if (!verdict->process)
        verdict->why_none = why_no_verdict(run, &verdict->last_handled);
    else if (verdict->cause == CAUSE_UNDETERMINED)
        verdict->cause = run_finding(run)->verdict.cause;
}

const struct finding *run_finding(const struct run *run)
{
    static struct finding finding;
    const struct run_verdict *verdict = &run->verdict;
    if (!verdict->process)
        return NULL;
    finding = *(verdict->incident ? process_judge(verdict->process, verdict->incident)
                                  : run_judge_end(run));
    if (!verdict->standstill.process)
        run_read_last_words(run, &finding.verdict);
    const char *doubt = verdict->doubt ? verdict->doubt : verdict->blame.doubt;
    if (!doubt && run_is_doubted_by(run, run_stderr(run)))
        doubt = "the last words of its stderr tell of something else";
    if (doubt) {
        finding.verdict.likely = true;
        DETAIL(&finding.verdict, "%s", doubt);
    }
    return &finding;
}

const struct finding *run_finding_with_command(const struct run *run,
                                               const struct process_end *command,
                                               const char *stderr_end)
{
    static struct finding finding;
    struct blame blame = blame_process(command, NULL, 0);
    if (run && run->verdict.process && !(blame.is_oom_kill && run->verdict.end.end.is_commands))
        return run_finding(run);
    if (blame.is_oom_kill)
        return process_judge_end(command, blame.trigger);
    bool has_words =
        !run && (stderr_judge(stderr_end, &finding.verdict) ||
                 (KNOWN(command->end.status) && stderr_hint(stderr_end, &finding.verdict)));
    return has_words ? &finding : NULL;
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
