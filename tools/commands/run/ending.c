/* Finishes the traces of a run, and prints its verdict as the last line. */
#include "commands/run/ending.h"

#include "base/sys.h"
#include "commands/run/hang_watch.h"
#include "commands/run/listener.h"
#include "commands/run/stderr_end.h"
#include "cuda/names.h"
#include "job/ending.h"
#include "job/success_marks.h"
#include "job/untraced.h"
#include "system/gather.h"
#include "util/common.h"
#include "views/views.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

/* The shim prints at least this many incidents in full: see incident/announce.c. */
#define ALWAYS_PRINTED 8
#define PARTIAL_WORDS                                                                            \
    "a trace of this run could not be written, so failures may be missing from it; the log has " \
    "their blocks"

static void read_host(struct host_evidence *host)
{
    static struct scratch scratch;
    fields_clear(host_fields, host);
    gather_host(host, &scratch);
}

void ending_prepare(struct ending *ending)
{
    ending->started_ns = sys_wall_ns();
    untraced_listen(ending->run);
    stderr_end_prepare();
    read_host(&ending->host);
    if (ending->settings->keep_only_failed)
        success_marks_note_earlier(ending->settings->dir);
}

static struct end_evidence end_of_command(const struct ending *ending)
{
    int status = ending->wait_status;
    return (struct end_evidence){.signal = WIFSIGNALED(status) ? WTERMSIG(status) : UNKNOWN,
                                 .status = WIFSIGNALED(status) ? UNKNOWN : WEXITSTATUS(status),
                                 .oom_kills = UNKNOWN};
}

static void put_loss(FILE *stream)
{
    untraced_put_record(stream, CUWHY_RECORD_LOSS, &(struct loss_record){LOSS_FAILURES, UNKNOWN});
}

static void add_to_trace(const struct ending *ending, const struct process *process, bool adds_loss,
                         const char *stderr_end)
{
    bool is_local = process_is_local(process);
    struct reaped_record reaped = {UNKNOWN,
                                   UNKNOWN,
                                   ending->wait_status != 0,
                                   UNKNOWN,
                                   is_local ? process_oom_kills_now(process) : UNKNOWN,
                                   end_of_command(ending).status,
                                   end_of_command(ending).signal};
    if (is_local && process->record.pid == ending->child) {
        reaped.signal = end_of_command(ending).signal;
        reaped.status = end_of_command(ending).status;
        reaped.time_ns = sys_wall_ns() - process->record.started_ns;
    }
    int fd = process->is_cut ? -1 : open(process->path, O_WRONLY | O_NOFOLLOW);
    if (fd < 0)
        return;
    char *records = NULL;
    size_t bytes;
    FILE *stream = need(open_memstream(&records, &bytes));
    if (adds_loss)
        put_loss(stream);
    if (is_local)
        listener_put_record(stream, process);
    untraced_put_record(stream, CUWHY_RECORD_REAPED, &reaped);
    if (stderr_end)
        stderr_end_put_record(stream, stderr_end);
    fclose(stream);
    /* In this order: on a full disk, the room that the shim reserved may be all there is. */
    if (!sys_write(fd, records, bytes, process->good_bytes) ||
        ftruncate(fd, process->good_bytes + (int64_t)bytes) != 0)
        complain("can't finish %s: %s", process->path, strerror(errno));
    free(records);
    close(fd);
}

static void put_command(FILE *stream, const struct ending *ending)
{
    static struct process_record record;
    fields_clear(process_fields, &record);
    record.is_stand_in = 1;
    record.pid = ending->child;
    record.parent_pid = getpid();
    record.started_ns = ending->started_ns;
    struct utsname system;
    TEXT_COPY(record.host, uname(&system) == 0 ? system.nodename : "host");
    gather_pid_space(record.pid_space, sizeof(record.pid_space));
    TEXT_COPY(record.run, ending->run);
    TEXT_COPY(record.writer, CUWHY_VERSION);
    untraced_put_record(stream, CUWHY_RECORD_PROCESS, &record);
    struct end_evidence end = end_of_command(ending);
    int64_t time_ns = sys_wall_ns() - ending->started_ns;
    if (untraced_was_noticed())
        put_loss(stream);
    else if (KNOWN(end.status))
        untraced_put_record(stream, CUWHY_RECORD_EXIT,
                            &(struct exit_record){time_ns, end.status, 0});
    untraced_put_record(stream, CUWHY_RECORD_REAPED,
                        &(struct reaped_record){end.status, end.signal, ending->wait_status != 0,
                                                time_ns, UNKNOWN, end.status, end.signal});
    if (ending->stderr_end)
        stderr_end_put_record(stream, ending->stderr_end);
}

static bool are_traces_unwanted(const struct ending *ending)
{
    return ending->wait_status == 0 && ending->settings->keep_only_failed;
}

/* Keeps `cuwhy report` from showing an earlier run as if it were this one. A rank's command need
 * not use the GPU for its job to have traces, so a rank leaves no mark. */
static void mark_if_untraced(const struct ending *ending, bool has_traces)
{
    const char *folder = ending->settings->dir;
    if (has_traces && !are_traces_unwanted(ending))
        return untraced_unmark(folder);
    int64_t latest_ns = success_marks_are_kept() ? UNKNOWN : runs_latest_start_ns(folder);
    bool is_first_verdict = !KNOWN(latest_ns) && ending->stderr_end && !success_marks_are_kept();
    if (!is_first_verdict && (!KNOWN(latest_ns) || latest_ns >= ending->started_ns))
        return;
    /* Who keeps only failed runs wants the latest of those, so the mark is empty: a note. */
    char *records = NULL;
    size_t bytes;
    FILE *stream = need(open_memstream(&records, &bytes));
    if (!are_traces_unwanted(ending))
        put_command(stream, ending);
    fclose(stream);
    if (is_first_verdict)
        untraced_write_first(folder, records, bytes);
    else
        untraced_mark(folder, ending->started_ns, records, bytes);
    free(records);
}

/* One line, as the shim's own at exit. */
static void print_cause(struct page *page, const char *what, const struct verdict *verdict)
{
    page_title(page, true, "cuwhy: %s: %s [%s]", what, sentence_of_cause(verdict).text,
               cause_id(verdict->cause));
}

static void print_end(struct page *page, const struct run *run, const struct verdict *verdict)
{
    char who[300] = "";
    /* There the rank to blame is not the one that the sentence begins with. */
    if (verdict->cause == CAUSE_RANK_STALLED)
        TEXT_COPY(who, verdict->trigger == TRIGGER_HANG ? "the job hung: " : "");
    else if (run && run->verdict.process && !run->verdict.end.end.is_commands &&
             (run->job.first || run->verdict.standstill.process) && run->process_count > 1)
        TEXT_SET(who, "%s: ", job_name_process(run->verdict.process).text);
    /* The program has just said the rest itself. */
    if (verdict->cause != CAUSE_PROGRAM_ERROR && verdict->cause != CAUSE_STOPPED) {
        struct sentence line;
        for (size_t i = 0; sentence_of_detail(verdict, i, &line); i++)
            page_title(page, true, "cuwhy: why: %s", line.text);
        page_title(page, true, "cuwhy: fix: %s", sentence_of(verdict, PART_FIX).text);
    }
    page_title(page, true, "cuwhy: %s%s [%s]", who, sentence_of_cause(verdict).text,
               cause_id(verdict->cause));
}

/* Of a thousand ranks, each would speak, and bury the one that has a cause. */
static bool would_bury_cause(const struct run *run)
{
    if (!run || !success_marks_are_kept())
        return false;
    const struct run_verdict *verdict = &run->verdict;
    return verdict->process && verdict->blame.suspicion &&
           verdict->blame.suspicion <= SUSPECT_FOLLOWER && verdict->blame.kind == BLAME_END;
}

/* At exit() with a failing status, the shim prints the verdict in full if it had held it back. Any
 * other end gives it no chance. A pool's refusal is always held back. Of other failures the trace
 * does not say what was printed, so this errs on the side of a second copy. */
static bool may_lack_printout(const struct process *process, const struct evidence *evidence)
{
    bool may_be_quiet = purpose_is_allocation(evidence->call.purpose) &&
                        owner_allocator(evidence->site.owner) != ALLOCATOR_NONE;
    return process->exit.status <= 0 &&
           (may_be_quiet || call_probes_devices(evidence->call.name) ||
            evidence->trigger == TRIGGER_POOL ||
            process->incidents[process->incident_count - 1].tally.id > ALWAYS_PRINTED);
}

static void print_failure_in_full(struct page *page, const struct process *process,
                                  const struct finding *finding)
{
    printout_for_log(&page->printout, &finding->evidence, &finding->verdict);
    printout_more(&page->printout, process->path);
    page_flush(page);
}

static void print_failure(struct page *page, const struct run *run, const struct finding *finding)
{
    const struct job *job = &run->job;
    const struct process *culprit = run->verdict.process;
    if (may_lack_printout(culprit, &finding->evidence))
        print_failure_in_full(page, culprit, finding);
    if (job->holder)
        page_title(page, true, "cuwhy: %s held %s of the GPU", job_name_process(job->holder).text,
                   BYTES(job->holder_bytes));
    char what[400];
    TEXT_COPY(what,
              printout_what_failed(finding->evidence.trigger, finding->evidence.call.name).text);
    if (job->has_numbers)
        TEXT_APPEND(what, " in %s", job_name_process(culprit).text);
    else if (run->process_count > 1)
        TEXT_APPEND(what, " in pid %" PRId64, culprit->record.pid);
    if (process_idle_ns(culprit))
        TEXT_APPEND(what, ", %s before the end", DURATION(process_idle_ns(culprit)));
    print_cause(page, what, &finding->verdict);
}

static void print_last_line(const struct ending *ending, const struct run *run)
{
    static struct page page;
    page_open(&page, stderr, 0);
    struct host_evidence now;
    read_host(&now);
    struct process_end command = {end_of_command(ending), &ending->host, UNKNOWN, NULL, NULL};
    command.end.oom_kills = host_oom_kills_between(&ending->host, &now);
    const struct finding *finding = run_finding_with_command(run, &command, ending->stderr_end);
    bool is_partial = run && (untraced_was_noticed() || run_may_lack_failures(run));
    if (run && run->verdict.incident) {
        print_failure(&page, run, finding);
        if (is_partial)
            page_title(&page, true, "cuwhy: " PARTIAL_WORDS);
    } else if (finding) {
        if (!would_bury_cause(run))
            print_end(&page, run, &finding->verdict);
    } else if (is_partial) {
        page_title(&page, true, "cuwhy: " PARTIAL_WORDS);
    } else if (run && !success_marks_are_kept()) {
        page_title(&page, true, "cuwhy: %s; cuwhy report has the last known state",
                   render_why_no_verdict(run));
    }
}

/* One that lives on may still be writing. Of another host's, only the trace tells that it ended. */
static bool is_ours_to_finish(const struct ending *ending, const struct process *process)
{
    return strcmp(process->record.run, ending->run) == 0 &&
           (process_is_local(process) ? process_is_gone(process) : process_is_complete(process));
}

static void finish_traces(const struct ending *ending, const struct run *run)
{
    bool are_unwanted = are_traces_unwanted(ending);
    /* The traces that exist must tell of the one that does not. */
    bool adds_loss = run && untraced_was_noticed() && !run_may_lack_failures(run);
    bool waits_for_others = are_unwanted && success_marks_are_kept();
    /* The user's output goes into one trace. */
    const char *stderr_end = ending->stderr_end;
    char *names = NULL;
    size_t length;
    FILE *list = need(open_memstream(&names, &length));
    for (size_t i = 0; run && i < run->process_count; i++) {
        const struct process *process = &run->processes[i];
        if (!is_ours_to_finish(ending, process))
            continue;
        if (are_unwanted && !waits_for_others)
            unlink(process->path);
        else
            add_to_trace(ending, process, adds_loss, stderr_end);
        stderr_end = process->is_cut ? stderr_end : NULL;
        fprintf(list, "%s\n", text_base_name(process->path));
    }
    fclose(list);
    if (waits_for_others)
        success_marks_add(ending->settings->dir, ending->run, need(names));
    free(names);
}

void ending_conclude(struct ending *ending)
{
    char *folder = (char *)ending->settings->dir;
    struct selection selection = {.only_run = ending->run, .only_own = success_marks_are_kept()};
    struct runs runs;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    runs_load(&runs, &folder, 1, selection);
    ending->stderr_end =
        ending->wait_status != 0 ? stderr_end_read(runs.count ? runs.runs : NULL) : NULL;
    finish_traces(ending, runs.count ? runs.runs : NULL);
    bool has_traces = runs.count > 0;
    runs_free(&runs);
    if (ending->wait_status != 0 && strcmp(ending->settings->log, "none") != 0) {
        /* Read again, so that this verdict is the one that a report will give. */
        selection.only_own &= !hang_watch_was_asked();
        runs_load(&runs, &folder, 1, selection);
        const struct run *run = runs.count ? runs.runs : NULL;
        if (!selection.only_own || !hang_watch_covers(run))
            print_last_line(ending, run);
        runs_free(&runs);
    }
    /* A hint is no verdict, and worth no file. */
    static struct verdict verdict;
    if (!has_traces && !stderr_judge(ending->stderr_end, &verdict)) {
        free(ending->stderr_end);
        ending->stderr_end = NULL;
    }
    mark_if_untraced(ending, has_traces);
    free(ending->stderr_end);
}
