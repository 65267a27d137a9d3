/* Rules about how a process ended, which need no failed call. */
#include "diagnosis/rules.h"

#include <signal.h>
#include <string.h>

#define STATUS_OF_SIGKILL (STATUS_OF_SIGNALS + SIGKILL)
/* The traceback has the rest. */
#define MESSAGE_LENGTH_SHOWN 200
/* A fault below this address is a member or an element of a null pointer. */
#define NULL_PAGE_BYTES 4096

static bool is_confined(const struct host_evidence *host)
{
    return KNOWN(host->cgroup_limit_bytes) && host->cgroup_limit_bytes < UNLIMITED;
}

bool shows_oom_kill(const struct end_evidence *end, const struct host_evidence *host)
{
    /* Without a limit of its own, the count includes strangers, so the signal is needed too. */
    return end->oom_kills > 0 && end->status != 0 &&
           (end->signal == SIGKILL || is_confined(host) || end->status == STATUS_OF_SIGKILL);
}

bool rule_oom_killed(const struct facts *facts, struct verdict *verdict)
{
    const struct end_evidence *end = &facts->evidence->end;
    const struct host_evidence *host = &facts->evidence->host;
    if (!shows_oom_kill(end, host))
        return false;
    bool was_killed = end->signal == SIGKILL;
    bool is_itself = was_killed || (!KNOWN(end->status) && !KNOWN(end->signal));
    verdict->likely = !was_killed || !is_confined(host);
    DETAIL(verdict, "%s kill%s counted in %s since it began", end->oom_kills,
           PLURAL(end->oom_kills), host->oom_file);
    SUMMARY(verdict, "the kernel killed %s for want of host memory, not the GPU's: ",
            is_itself ? "this process" : "a worker of this process");
    /* The cgroup counts the kills of a full host too, and may allow more than that has. */
    if (is_confined(host) &&
        (!KNOWN(host->total_bytes) || host->cgroup_limit_bytes < host->total_bytes)) {
        FIX(verdict, "Raise the job's memory limit (docker --memory, Slurm's --mem), or use fewer "
                     "workers and less prefetching");
        return CONCLUDE(verdict, CAUSE_OOM_KILLED, "its cgroup allows %s",
                        AS_BYTES(host->cgroup_limit_bytes));
    }
    FIX(verdict, "Use less host memory (fewer workers, less prefetching), or a machine with more");
    return CONCLUDE(verdict, CAUSE_OOM_KILLED, "the host has %s", AS_BYTES(host->total_bytes));
}

/* Not strsignal(), which translates, and may allocate. Empty for one that has no row. */
static const char *known_signal_name(int64_t signal)
{
    static const char names[][8] = {
        [SIGHUP] = "SIGHUP",   [SIGINT] = "SIGINT",   [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL",
        [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE",
        [SIGKILL] = "SIGKILL", [SIGUSR1] = "SIGUSR1", [SIGSEGV] = "SIGSEGV", [SIGUSR2] = "SIGUSR2",
        [SIGPIPE] = "SIGPIPE", [SIGALRM] = "SIGALRM", [SIGTERM] = "SIGTERM", [SIGXCPU] = "SIGXCPU",
        [SIGXFSZ] = "SIGXFSZ", [SIGSYS] = "SIGSYS"};
    return (uint64_t)signal < COUNT_OF(names) ? names[signal] : "";
}

static void state_signal(int64_t signal, struct verdict *verdict)
{
    if (known_signal_name(signal)[0])
        SUMMARY(verdict, "%s", known_signal_name(signal));
    else
        SUMMARY(verdict, "signal %s", signal);
}

static const char *subject_of(const struct evidence *evidence)
{
    return evidence->end.is_commands > 0 ? "the command" : "the program";
}

static void state_place(const struct site *site, struct verdict *verdict)
{
    if (site->where[0])
        SUMMARY(verdict, " at %s", site);
}

/* "KeyError at train.py:9 in main: 'label'" */
static void state_exception(const struct exception *exception, struct verdict *verdict)
{
    SUMMARY(verdict, "%s", exception->type);
    state_place(&exception->site, verdict);
    const char *line_break = strstr(exception->message, MESSAGE_BREAK);
    int64_t length =
        line_break ? line_break - exception->message : (int64_t)strlen(exception->message);
    struct line words;
    TEXT_SET(words.text, "%.*s%s", (int)min_of(length, MESSAGE_LENGTH_SHOWN), exception->message,
             length > MESSAGE_LENGTH_SHOWN ? "..." : "");
    text_clean(words.text);
    if (length > 0)
        SUMMARY(verdict, ": %s", words.text);
}

static void note_untied_failure(const struct evidence *evidence, struct verdict *verdict)
{
    const struct earlier_evidence *earlier = &evidence->earlier;
    if (earlier->call[0])
        DETAIL(verdict, "%s had failed before (%s), and %s", earlier->call, earlier->cause,
               earlier->was_outlived > 0 ? "GPU work went on after that"
                                         : "nothing shows that it led to this");
}

static bool is_interrupted(const struct evidence *evidence)
{
    return evidence->trigger == TRIGGER_EXCEPTION &&
           exception_words(evidence->exception.chain) & WORDS_INTERRUPT;
}

static void state_stop(const struct evidence *evidence, int64_t signal, struct verdict *verdict)
{
    const struct signal_evidence *got = &evidence->signal;
    SUMMARY(verdict, "%s was %s by ", subject_of(evidence),
            signal == SIGKILL ? "killed" : "stopped");
    state_signal(signal, verdict);
    /* Python raises SIGINT again once it has printed a KeyboardInterrupt. */
    if (got->number == signal && got->sender_name[0] && !is_interrupted(evidence))
        SUMMARY(verdict, " from %s (pid %s)", got->sender_name, got->sender_pid);
    else if (signal == SIGINT)
        SUMMARY(verdict, " (Ctrl-C)");
    state_place(&evidence->site, verdict);
}

static void advise_on_stop(const struct evidence *evidence, int64_t signal, struct verdict *verdict)
{
    if (signal == SIGINT)
        FIX(verdict, "Nothing, if that was meant");
    else if (signal == SIGHUP)
        FIX(verdict, "Its terminal has closed: run it under tmux or nohup");
    else if (strcmp(evidence->signal.sender_name, "slurmstepd") == 0)
        FIX(verdict, "Ask sacct whether Slurm cancelled or preempted it, or a step's time ran out");
    else if (signal == SIGKILL)
        FIX(verdict, "Look at who may have sent that: a scheduler, a container's runtime, or a "
                     "killer for memory such as systemd-oomd (journalctl, dmesg)");
    else
        FIX(verdict, "%s", cause_general_fix(CAUSE_STOPPED));
}

bool rule_stopped(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    const struct end_evidence *end = &evidence->end;
    int64_t signal = evidence->trigger == TRIGGER_KILL ? SIGKILL : end_stop_signal(end);
    if (is_interrupted(evidence))
        signal = strcmp(evidence->exception.chain[0].type, "KeyboardInterrupt") ? SIGTERM : SIGINT;
    else if (evidence->trigger == TRIGGER_EXCEPTION || !KNOWN(signal))
        return false;
    note_untied_failure(evidence, verdict);
    if (end->is_time_limit > 0 && signal != SIGINT) {
        FIX(verdict,
            "Ask for more time (--time), or save a checkpoint before the limit and resume");
        SUMMARY(verdict, "the job reached its time limit in Slurm: ");
        state_stop(evidence, signal, verdict);
        return verdict_set_cause(verdict, CAUSE_STOPPED);
    }
    /* A status only says what a handler or a shell made of it, and a kill leaves no record. */
    verdict->likely = !is_interrupted(evidence) && !KNOWN(end->signal);
    state_stop(evidence, signal, verdict);
    if (KNOWN(end->status) && !is_interrupted(evidence))
        DETAIL(verdict, "it exited with status %s, which stands for that signal", end->status);
    else if (verdict->likely)
        DETAIL(verdict, "it ended with no exit, exception or other signal; _exit() looks the same");
    if (end->lacks_ranks > 0 && signal == SIGTERM) {
        FIX(verdict, "Look at the output of the ranks that have no trace here");
        return CONCLUDE(verdict, CAUSE_UNDETERMINED, ", perhaps as another rank had failed");
    }
    advise_on_stop(evidence, signal, verdict);
    return verdict_set_cause(verdict, CAUSE_STOPPED);
}

/* The ending tells of a failure that this process's calls don't show. The command goes on to read
 * its words. */
bool rule_failure_elsewhere(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    bool is_signal = evidence->trigger == TRIGGER_SIGNAL;
    const struct exception *exception =
        is_signal ? &evidence->signal.thrown : evidence->exception.chain;
    unsigned words = is_signal && crash_is_watchdogs(&evidence->signal)
                         ? WORDS_PEER
                         : exception_words(exception);
    if (!(words & (WORDS_PEER | WORDS_CHILD | WORDS_MEMORY | WORDS_STATUS)))
        return false;
    if (exception->type[0])
        state_exception(exception, verdict);
    else
        SUMMARY(verdict, "PyTorch's watchdog of NCCL aborted it");
    if (words & (WORDS_PEER | WORDS_CHILD)) {
        FIX(verdict, "Look at the output of that other process, which failed first");
        return CONCLUDE(verdict, CAUSE_UNDETERMINED, "; that points to another %s",
                        words & WORDS_PEER ? "rank" : "process");
    }
    FIX(verdict, "Look at the whole message: it comes from a library that is not observed");
    return CONCLUDE(verdict, CAUSE_UNDETERMINED, "; no observed call explains that");
}

static void advise_on_crash(const struct evidence *evidence, int64_t signal,
                            struct verdict *verdict)
{
    if (evidence->signal.thrown.type[0])
        FIX(verdict, "Cure what that C++ exception says: nothing caught it");
    else if (signal == SIGABRT)
        FIX(verdict, "Look at the program's last message: an assert or a library gave up there");
    else if (signal == SIGILL)
        FIX(verdict, "Install a build for this CPU: the code may use instructions that it lacks");
    else if (signal == SIGPIPE)
        FIX(verdict, "Look at what was reading its output, which had ended");
    else if (signal == SIGXFSZ)
        FIX(verdict, "Raise ulimit -f, or write smaller files");
    else if (evidence->site.is_python > 0)
        FIX(verdict, "Check what that line passes to native code, and that its extensions were "
                     "built for the installed releases");
    else
        FIX(verdict, "%s", cause_general_fix(CAUSE_CRASH));
}

bool rule_crash(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    const struct signal_evidence *got = &evidence->signal;
    bool is_status = evidence->trigger == TRIGGER_EXIT;
    int64_t signal = is_status ? evidence->end.status - STATUS_OF_SIGNALS : evidence->end.signal;
    if (is_status && !known_signal_name(signal)[0])
        return false;
    verdict->likely = is_status;
    SUMMARY(verdict, "%s crashed with ", subject_of(evidence));
    state_signal(signal, verdict);
    state_place(&evidence->site, verdict);
    if (got->thrown.type[0]) {
        SUMMARY(verdict, ", of an uncaught ");
        state_exception(&got->thrown, verdict);
    }
    if (is_status)
        DETAIL(verdict, "it exited with status %s, as a shell does then", evidence->end.status);
    else if (signal == SIGSEGV && KNOWN(got->address) && got->address < NULL_PAGE_BYTES)
        DETAIL(verdict, "it used a null pointer");
    else if (got->sender_name[0] && got->sender_pid != evidence->pid)
        DETAIL(verdict, "the signal was sent by %s (pid %s)", got->sender_name, got->sender_pid);
    note_untied_failure(evidence, verdict);
    advise_on_crash(evidence, signal, verdict);
    return verdict_set_cause(verdict, CAUSE_CRASH);
}

bool rule_program_error(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    note_untied_failure(evidence, verdict);
    if (evidence->trigger == TRIGGER_EXCEPTION) {
        const struct exception *last = evidence->exception.chain;
        verdict->likely = exception_words(last) & WORDS_CUDA;
        FIX(verdict, "Cure that error in the program: its traceback says the rest");
        state_exception(last, verdict);
        return verdict_set_cause(verdict, CAUSE_PROGRAM_ERROR);
    }
    /* The status alone can't rule out a library that is not observed. */
    verdict->likely = true;
    FIX(verdict, "Look at the last messages of %s", subject_of(evidence));
    return CONCLUDE(verdict, CAUSE_PROGRAM_ERROR,
                    "%s failed for a reason of its own: it exited with status %s, and no CUDA "
                    "failure led to that",
                    subject_of(evidence), evidence->end.status);
}
