#include "job/ending.h"

#include "diagnosis/statements.h"
#include "logs/judge.h"
#include "logs/last_words.h"
#include "model/death.h"
#include "util/common.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define MEMORY_TRAITS (TRAIT_OWN_MEMORY | TRAIT_NEIGHBOURS | TRAIT_DEVICE_SHARE)
#define STDERR "its stderr"

/* The failure that a reader would suspect, so that the verdict can say why it is not blamed. */
static void describe_untied(const struct run *run, struct earlier_evidence *earlier)
{
    const struct process *own = run->verdict.process;
    const struct process *process = own;
    for (size_t i = run->process_count; !process->incident_count && !run->job.has_numbers && i > 0;
         i--)
        process = &run->processes[i - 1];
    if (!process->incident_count)
        return;
    const struct incident *last =
        process->root ? process->root : &process->incidents[process->incident_count - 1];
    TEXT_COPY(earlier->call, last->failure.call);
    TEXT_COPY(earlier->cause, cause_id(last->cause));
    earlier->was_outlived =
        !process->root || (process == own && last->worked_ns > last->tally.last_ns);
}

struct finding *run_judge_end(const struct run *run)
{
    static struct finding finding;
    const struct run_verdict *verdict = &run->verdict;
    const struct process *process = verdict->process;
    struct evidence *evidence = &finding.evidence;
    blame_describe_end(&verdict->end, verdict->blame.trigger, evidence);
    evidence->pid = process->record.pid;
    evidence->end.lacks_ranks = job_missing_count(&run->job) > 0;
    evidence->end.is_time_limit = process_met_time_limit(process);
    if (process->xids)
        evidence->xids = *process->xids;
    describe_untied(run, &evidence->earlier);
    if (verdict->standstill.judge) {
        finding.verdict = (struct verdict){.trigger = TRIGGER_HANG, .line = NO_SITE};
        verdict->standstill.judge(run, &finding.verdict);
        return &finding;
    }
    if (verdict->standstill.describe)
        verdict->standstill.describe(run, process, evidence);
    diagnose(evidence, &finding.verdict);
    process_name_sites(process, &finding.verdict);
    return &finding;
}

static void put_exception(FILE *stream, const struct exception *exception)
{
    char *message = death_message(exception);
    fprintf(stream, "%s: %s\n", exception->type, message);
    free(message);
}

/* As Python prints them: the first cause first. */
static enum log_certainty judge_exceptions(const struct process_end *end, struct verdict *read)
{
    char *text = NULL;
    size_t length;
    FILE *stream = need(open_memstream(&text, &length));
    if (end->exception) {
        struct exception_chain chain =
            exception_read_chain(end->exception->chain, end->exception->chain_count);
        for (int64_t i = exception_telling_links(&chain); i-- > 0;)
            put_exception(stream, &chain.links[i]);
    } else if (end->signal && end->signal->thrown.type[0]) {
        put_exception(stream, &end->signal->thrown);
    }
    fclose(stream);
    enum log_certainty certainty =
        length ? log_judge(text, length, "its exception", read) : LOG_NOTHING;
    free(text);
    return certainty;
}

static bool is_in_last_line(const char *text, enum cause cause)
{
    static struct verdict read;
    const char *line_break = memrchr(text, '\n', strlen(text) - 1);
    const char *line = line_break ? line_break + 1 : text;
    return log_judge(line, strlen(line), "", &read) != LOG_NOTHING && read.cause == cause;
}

static enum log_certainty judge_stderr(const char *text, struct verdict *read)
{
    enum log_certainty certainty =
        text && *text ? log_judge(text, strlen(text), STDERR, read) : LOG_NOTHING;
    if (certainty != LOG_SURVIVED && certainty != LOG_SURVIVABLE)
        return certainty;
    /* A program could go on from it, but this one told of no work and no other trouble. */
    bool is_last = is_in_last_line(text, read->cause) ||
                   (certainty == LOG_SURVIVABLE && !last_words_differ(text, read->cause));
    return is_last ? LOG_ECHO : certainty;
}

bool stderr_judge(const char *text, struct verdict *verdict)
{
    bool has_cause = judge_stderr(text, verdict) >= LOG_ECHO;
    verdict->trigger = TRIGGER_EXIT;
    return has_cause;
}

bool stderr_hint(const char *text, struct verdict *verdict)
{
    if (judge_stderr(text, verdict) == LOG_NOTHING)
        return false;
    *verdict = (struct verdict){.trigger = TRIGGER_EXIT, .line = NO_SITE, .related_stack = UNKNOWN};
    FIX(verdict, "Look at its last error first");
    CONCLUDE(verdict, CAUSE_UNDETERMINED, "the command failed, and left no trace");
    log_add_hint(text, STDERR, verdict);
    return true;
}

/* Slurm's last notice that the job is ended, read alone, as it holds whatever else is printed. One
 * for a step may be of an earlier step, after which the job went on. */
static bool judge_cancellation(const char *text, struct verdict *read)
{
    const char *last = NULL;
    for (const char *at = text; at && (at = strstr(at, "CANCELLED AT ")); at++)
        last = at;
    if (!last || log_judge(last, strcspn(last, "\n"), STDERR, read) == LOG_NOTHING)
        return false;
    const char *line = memrchr(text, '\n', last - text);
    line = line ? line : text;
    read->likely = !memmem(line, last - line, "*** JOB ", strlen("*** JOB "));
    return read->cause == CAUSE_STOPPED && !log_shows_work(last);
}

bool run_needs_stderr(const struct run *run, const char *text)
{
    static struct verdict read;
    if (run && run->verdict.incident && run->verdict.cause != CAUSE_UNDETERMINED)
        return run_is_doubted_by(run, text);
    return judge_stderr(text, &read) != LOG_NOTHING || (run && judge_cancellation(text, &read));
}

const char *run_stderr(const struct run *run)
{
    for (size_t i = 0; i < run->process_count; i++) {
        if (run->processes[i].stderr_end)
            return run->processes[i].stderr_end;
    }
    return NULL;
}

bool run_is_doubted_by(const struct run *run, const char *text)
{
    const struct incident *incident = run->verdict.incident;
    return text && incident && run->verdict.blame.is_by_order &&
           failure_found_no_gpu(&incident->failure) && last_words_differ(text, incident->cause);
}

/* stderr also has the messages of the failures that the traces show the run to have survived. */
static bool may_tell_of_survived(const struct run *run, enum cause cause)
{
    bool is_memory = cause_has(cause, MEMORY_TRAITS);
    bool is_start = cause == CAUSE_NO_DEVICE || cause_has(cause, TRAIT_DRIVER);
    for (const struct process *at = run->processes; at < run->processes + run->process_count;
         at++) {
        for (const struct incident *incident = at->incidents;
             incident < at->incidents + at->incident_count; incident++) {
            if (incident != run->verdict.incident &&
                (incident->cause == cause || (is_memory && incident->failure.is_out_of_memory) ||
                 (is_start && incident->failure.is_start)))
                return true;
        }
    }
    return false;
}

static void adopt(struct verdict *verdict, struct verdict *read, const struct process *process)
{
    read->trigger = verdict->trigger;
    read->line = verdict->line;
    if (read->line.where[0])
        DETAIL(read, "at %s", &read->line);
    if (!verdict_has(read, PART_FIX))
        FIX(read, "%s", cause_general_fix(read->cause));
    *verdict = *read;
    process_name_sites(process, verdict);
}

/* How sure the words must be to replace this verdict. */
static enum log_certainty needed_certainty(const struct run *run, const struct verdict *verdict)
{
    if (run->verdict.incident || verdict->cause == CAUSE_STOPPED)
        return LOG_LIKELY;
    /* Among ranks, an echo is the others' answer to the one that has exited. */
    bool is_bare = verdict->trigger == TRIGGER_EXIT && verdict->cause == CAUSE_PROGRAM_ERROR &&
                   !job_has_rivals(&run->job);
    return is_bare || verdict->cause == CAUSE_UNDETERMINED ? LOG_ECHO : LOG_POSSIBLE;
}

/* Of how it ended, the trace knows more than any words, unless it has only a status. */
static bool adds_a_cause(const struct verdict *read, const struct verdict *verdict)
{
    bool is_an_ending = read->cause == CAUSE_STOPPED || read->cause == CAUSE_CRASH;
    return read->cause != verdict->cause && (!is_an_ending || verdict->trigger == TRIGGER_EXIT ||
                                             verdict->cause == CAUSE_UNDETERMINED);
}

static bool lacks_a_cause(const struct verdict *verdict)
{
    return verdict->cause == CAUSE_UNDETERMINED || verdict->cause == CAUSE_PROGRAM_ERROR ||
           verdict->cause == CAUSE_CRASH;
}

static void look_for_cause(const struct run *run, struct verdict *verdict)
{
    static struct verdict read;
    const struct process_end *end = &run->verdict.end;
    /* A kill shows in a launcher's or the kernel's words. */
    bool is_open = lacks_a_cause(verdict) ||
                   (verdict->cause == CAUSE_STOPPED && verdict->trigger == TRIGGER_KILL);
    unsigned words = end->exception ? exception_words(end->exception->chain) : 0;
    if (!is_open || words == WORDS_MISTAKE)
        return;
    enum log_certainty needed = needed_certainty(run, verdict);
    enum log_certainty certainty = judge_exceptions(end, &read);
    if (certainty >= needed && adds_a_cause(&read, verdict))
        adopt(verdict, &read, run->verdict.process);
    if (certainty >= LOG_POSSIBLE || words & WORDS_MISTAKE)
        return;
    /* An exception is the program's last word, so older ones need more to outweigh it. */
    if (end->exception && verdict->cause == CAUSE_PROGRAM_ERROR)
        needed = LOG_LIKELY;
    enum log_certainty of_stderr = judge_stderr(run_stderr(run), &read);
    if (of_stderr >= needed && of_stderr > certainty && adds_a_cause(&read, verdict) &&
        !may_tell_of_survived(run, read.cause))
        adopt(verdict, &read, run->verdict.process);
}

/* What `explain` leads with may be too weak for the verdict. It is withheld only where the traces
 * know better: of the ending, of failures that were survived, and of the echoes among ranks. */
static void add_hint(const struct run *run, const char *text, struct verdict *verdict)
{
    static struct verdict read;
    bool is_echo = log_judge(text, strlen(text), STDERR, &read) == LOG_ECHO;
    if (!lacks_a_cause(&read) && read.cause != CAUSE_STOPPED &&
        !may_tell_of_survived(run, read.cause) && !(is_echo && job_has_rivals(&run->job)))
        log_add_hint(text, STDERR, verdict);
}

void run_read_last_words(const struct run *run, struct verdict *verdict)
{
    static struct verdict read;
    const char *text = run_stderr(run);
    if (run_is_untraced(run) && stderr_judge(text, &read)) {
        *verdict = read;
        return;
    }
    look_for_cause(run, verdict);
    int64_t signal = run->verdict.end.end.signal;
    if (verdict->cause == CAUSE_STOPPED && (signal == SIGTERM || signal == SIGKILL) &&
        !process_met_time_limit(run->verdict.process) && judge_cancellation(text, &read)) {
        read.likely |= verdict->likely;
        adopt(verdict, &read, run->verdict.process);
    }
    if (text && (lacks_a_cause(verdict) || verdict->cause == CAUSE_STOPPED))
        add_hint(run, text, verdict);
}
