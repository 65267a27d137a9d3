/* Decides which incidents are printed, holds back the others, and words the last line. */
#include "incident/announce.h"

#include "base/log.h"
#include "base/settings.h"
#include "base/sys.h"
#include "core/lock.h"
#include "diagnosis/text/printout.h"
#include "incident/incidents.h"
#include "trace/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Of each sort: whole printouts, and the short ones of failures that follow from another. */
#define PRINTOUT_LIMIT 8
/* A printout whose failure was then handled leaves its place to another, up to this many in all. */
#define HANDLED_PRINTOUT_LIMIT 16
/* As many as the incidents that are kept in mind. */
#define WITHHELD_LIMIT 512
#define SINGLE_LINE_LIMIT 16
#define REPEAT_LINE_LIMIT 32
#define RECOVERY_LINE_LIMIT 32

static bool is_forked;
static atomic_int repeat_lines;
static atomic_int recovery_lines;
/* The lock guards the rest. */
static struct {
    uint32_t ids[HANDLED_PRINTOUT_LIMIT]; /* the incidents of the first whole printouts */
    int whole_count;
    int short_count;
    uint64_t lines[SINGLE_LINE_LIMIT]; /* each of a kind and a cause */
    int line_count;
    bool has_cause[CAUSE_COUNT];
    bool has_limit[2];
} printed;

/* Printouts that were held back, as any of their failures may turn out to be the verdict. All but
 * the first are mapped when they are needed. If no memory is left by then, the first has the
 * latest. */
static uint32_t withheld_ids[WITHHELD_LIMIT];
static char first_withheld[PRINTOUT_BYTES];
static char (*more_withheld)[PRINTOUT_BYTES];

static char *withheld_text(int slot)
{
    return slot ? more_withheld[slot] : first_withheld;
}

static int find_withheld(uint32_t id)
{
    for (int slot = 0; slot < WITHHELD_LIMIT; slot++) {
        if (withheld_ids[slot] == id)
            return slot;
    }
    return -1;
}

static void withhold(uint32_t id, const char *text)
{
    int slot = find_withheld(id);
    for (int at = 0; slot < 0 && at < WITHHELD_LIMIT; at++)
        slot = incidents_find(withheld_ids[at]) ? -1 : at;
    if (slot > 0 && !more_withheld)
        more_withheld = sys_map((size_t)WITHHELD_LIMIT * PRINTOUT_BYTES);
    if (slot < 0 || !more_withheld)
        slot = 0;
    withheld_ids[slot] = id;
    text_copy(withheld_text(slot), PRINTOUT_BYTES, text);
}

static int unhandled_printout_count(void)
{
    int count = 0;
    for (int i = 0; i < printed.whole_count; i++) {
        const struct incident *incident = incidents_find(printed.ids[i]);
        count += !incident || incident->tally.handled < incident->tally.count;
    }
    return count;
}

/* A process that aborts or is killed can print nothing at its end, so the limit must not fall on
 * the failure that it dies of. A cause that is new to the log is always worth a printout. */
static bool claim_printout(uint32_t id, const struct verdict *verdict)
{
    if (verdict->follows)
        return printed.short_count < PRINTOUT_LIMIT && ++printed.short_count;
    bool is_new = !printed.has_cause[verdict->cause];
    printed.has_cause[verdict->cause] = true;
    if (printed.whole_count == HANDLED_PRINTOUT_LIMIT ||
        unhandled_printout_count() >= PRINTOUT_LIMIT)
        return is_new;
    printed.ids[printed.whole_count++] = id;
    return true;
}

static bool claim_line(uint64_t kind, enum cause cause)
{
    uint64_t line = hash_mix(kind, cause);
    for (int i = 0; i < printed.line_count; i++) {
        if (printed.lines[i] == line)
            return false;
    }
    if (printed.line_count == SINGLE_LINE_LIMIT)
        return false;
    printed.lines[printed.line_count++] = line;
    return true;
}

static void render(const struct evidence *evidence, const struct verdict *verdict, bool is_traced,
                   char *buffer)
{
    buffer[0] = '\0';
    struct printout printout = {buffer, PRINTOUT_BYTES, .colour = log_wants_colour()};
    printout_for_log(&printout, evidence, verdict);
    if (is_traced && !verdict->follows)
        printout_more(&printout, trace_path());
}

void announce_failure(uint32_t id, enum volume volume, const struct evidence *evidence,
                      const struct verdict *verdict, char *buffer)
{
    lock_acquire();
    bool is_traced = trace_takes_failures() && trace_path();
    lock_release();
    render(evidence, verdict, is_traced, buffer);
    lock_acquire();
    struct incident *incident = incidents_find(id);
    bool is_told = !incident || incidents_was_printed(incident->kind, verdict->cause);
    bool is_quiet = volume != VOLUME_WHOLE;
    bool is_due = !is_told && !is_quiet;
    bool gets_line =
        !is_told && volume == VOLUME_ONE_LINE && claim_line(incident->kind, verdict->cause);
    bool prints = is_due && claim_printout(id, verdict);
    bool tells_limit = is_due && !prints && !printed.has_limit[verdict->follows];
    printed.has_limit[verdict->follows] |= tells_limit;
    if (incident && !is_quiet && (is_told || prints))
        incident->printed_causes |= UINT64_C(1) << verdict->cause;
    if (!is_told && !prints)
        withhold(id, buffer);
    lock_release();
    if (prints)
        log_write(buffer);
    else if (gets_line)
        log_line("%s: %s [%s]", printout_what_failed(evidence->trigger, evidence->call.name).text,
                 sentence_of_cause(verdict).text, cause_id(verdict->cause));
    else if (tells_limit)
        log_line("more failures%s go to the trace only", verdict->follows ? " that follow" : "");
}

void announce_recovery(const struct evidence *evidence, const struct verdict *verdict)
{
    int before = recovery_lines++;
    if (before == RECOVERY_LINE_LIMIT)
        log_line("more recoveries go to the trace only");
    if (before >= RECOVERY_LINE_LIMIT)
        return;
    char summary[400];
    recovery_text(&evidence->recovery, summary, sizeof(summary));
    log_line("%s recovered in %s: %s [%s]. To do without: %s", evidence->call.name,
             DURATION(evidence->recovery.time_ns), summary, cause_id(verdict->cause),
             sentence_of(verdict, PART_FIX).text);
}

void announce_repeats(const char *name, enum cause cause, uint64_t count)
{
    if (repeat_lines++ < REPEAT_LINE_LIMIT)
        log_line("%s has now failed %" PRIu64 " times in that way [%s]", name, count,
                 cause_id(cause));
}

/* Ranks and workers that are stopped would each say so, and bury the one that has a cause. */
static bool is_one_of_many(void)
{
    if (is_forked)
        return true;
    static const char sizes[][24] = {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                     "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *size = getenv(sizes[i]);
        if (size && text_read_number(&size) > 1)
            return true;
    }
    return false;
}

/* Whether the whole run's verdict may be another than this process can find. */
static bool may_be_overruled(const struct process_end *end, struct blame blame, enum cause cause)
{
    /* A forked child's error is its parent's to judge, and the traceback says as much. */
    if (is_forked && (cause == CAUSE_PROGRAM_ERROR || cause == CAUSE_UNDETERMINED))
        return true;
    if (cause == CAUSE_PROGRAM_ERROR && !end->exception) {
        /* A child's failure may be the reason. */
        struct rusage children;
        return getrusage(RUSAGE_CHILDREN, &children) != 0 || children.ru_maxrss > 0;
    }
    return blame.suspicion == SUSPECT_FOLLOWER ||
           (blame.suspicion == SUSPECT_STOPPED && is_one_of_many());
}

/* The command reads messages, as the shim can't. */
static bool has_words_to_read(const struct evidence *evidence, enum cause cause)
{
    unsigned words = exception_words(&evidence->signal.thrown);
    struct exception_chain chain =
        exception_read_chain(evidence->exception.chain, evidence->exception.chain_count);
    for (int64_t i = 0; i < exception_telling_links(&chain); i++)
        words |= chain.words[i];
    return cause == CAUSE_UNDETERMINED ||
           ((cause == CAUSE_PROGRAM_ERROR || cause == CAUSE_CRASH) && words & ~WORDS_MISTAKE);
}

static void announce_end(const struct process_end *end, struct blame blame)
{
    static struct evidence evidence;
    static struct verdict verdict;
    blame_describe_end(end, blame.trigger, &evidence);
    evidence.pid = getpid();
    diagnose(&evidence, &verdict);
    if (may_be_overruled(end, blame, verdict.cause))
        return;
    if (!has_words_to_read(&evidence, verdict.cause))
        log_line("%s [%s]", sentence_of_cause(&verdict).text, cause_id(verdict.cause));
    else if (trace_path())
        log_line("no failed CUDA call explains this end; cuwhy report %s reads its message",
                 trace_path());
}

static bool runner_has_last_word(void)
{
    return secure_getenv(RUN_PID_VARIABLE) && log_is_stderr();
}

void announce_exit(const struct process_end *end, bool runner_will_repeat)
{
    static char line[640];
    static char printout[PRINTOUT_BYTES];
    lock_acquire();
    struct blame blame = incidents_blame(end);
    const struct incident *root =
        blame.kind == BLAME_INCIDENT ? incidents_find((uint32_t)blame.incident) : NULL;
    int slot = root && !incidents_was_printed(root->kind, root->cause)
                   ? find_withheld(root->tally.id)
                   : -1;
    if (slot >= 0)
        TEXT_COPY(printout, withheld_text(slot));
    /* `cuwhy run` knows only what the trace has. */
    runner_will_repeat &= !root || trace_takes_failures();
    if (root) {
        int64_t age_ns = trace_now_ns() - (int64_t)root->tally.last_ns;
        TEXT_COPY(line, printout_what_failed(root->trigger, root->name).text);
        if (root->tally.count > 2)
            TEXT_APPEND(line, " %" PRIu64 " times", root->tally.count);
        if (age_ns > CASCADE_GAP_NS)
            TEXT_APPEND(line, ", %s before the end", DURATION(age_ns));
        TEXT_APPEND(line, ": %s%s [%s]", blame.doubt && !root->is_likely ? "most likely, " : "",
                    root->summary, cause_id(root->cause));
    }
    lock_release();
    /* After a signal, `cuwhy run` can't tell whether this got so far, and prints it too. */
    if (slot >= 0 && !(end->signal && runner_has_last_word() && trace_takes_failures()))
        log_write(printout);
    if (runner_will_repeat)
        return;
    if (root)
        log_line("%s", line);
    else if (blame.kind == BLAME_END && (blame.is_oom_kill || !runner_has_last_word()))
        announce_end(end, blame);
}

void announce_reset_in_child(void)
{
    is_forked = true;
    memset(&printed, 0, sizeof(printed));
    repeat_lines = recovery_lines = 0;
    memset(withheld_ids, 0, sizeof(withheld_ids));
}
