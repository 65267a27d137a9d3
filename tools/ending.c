#include "ending.h"

#include "common.h"
#include "diagnosis/death.h"
#include "evidence/gather.h"
#include "job/roll.h"
#include "render.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void read_host(struct host_evidence *host)
{
    static struct scratch scratch;
    fields_clear(host_fields, host);
    gather_host(host, &scratch);
}

void ending_prepare(struct ending *ending)
{
    read_host(&ending->host);
    if (ending->settings->keep_only_failed)
        roll_note_earlier(ending->settings->dir);
}

static struct death death_of_command(const struct ending *ending)
{
    int status = ending->wait_status;
    return (struct death){&ending->host, UNKNOWN, WIFSIGNALED(status) ? WTERMSIG(status) : UNKNOWN,
                          WIFSIGNALED(status) ? UNKNOWN : WEXITSTATUS(status)};
}

static void add_to_trace(const struct ending *ending, const struct process *process)
{
    bool is_local = process_is_local(process);
    struct reaped_record reaped = {UNKNOWN, UNKNOWN, ending->wait_status != 0, UNKNOWN,
                                   is_local ? process_oom_kills_now(process) : UNKNOWN};
    if (is_local && process->record.pid == ending->child) {
        reaped.signal = death_of_command(ending).signal;
        reaped.status = death_of_command(ending).status;
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        reaped.time_ns = now.tv_sec * SECOND_NS + now.tv_nsec - process->record.started_ns;
    }
    struct {
        struct cuwhy_record header;
        uint8_t payload[256];
    } record;
    size_t bytes = cuwhy_record_seal(&record.header, CUWHY_RECORD_REAPED,
                                     fields_encode(reaped_fields, &reaped, record.payload, 248));
    int fd = process->is_cut ? -1 : open(process->path, O_WRONLY | O_NOFOLLOW);
    if (fd < 0)
        return;
    if (ftruncate(fd, process->good_bytes) != 0 ||
        pwrite(fd, &record, bytes, process->good_bytes) < 0)
        complain("can't finish %s: %s", process->path, strerror(errno));
    close(fd);
}

/* One line, as the shim's own at exit. */
static void print_cause(struct page *page, const char *what, const struct verdict *verdict)
{
    page_title(page, true, "cuwhy: %s: %s%s [%s]", what, verdict_hedge(verdict), verdict->summary,
               cause_id(verdict->cause));
}

static void print_death(struct page *page, const struct verdict *verdict)
{
    page_title(page, true, "cuwhy: fix: %s", verdict->fix);
    print_cause(page, "the run was cut off", verdict);
}

static void print_failure(struct page *page, const struct run *run)
{
    const struct job *job = &run->job;
    const struct process *culprit = run->culprit;
    if (job->holder)
        page_title(page, true, "cuwhy: %s held %s of the GPU", job_name_process(job->holder).text,
                   BYTES(job->holder_bytes));
    const struct finding *finding = process_judge(culprit, culprit->root);
    char what[400];
    TEXT_SET(what, "%s failed", finding->evidence.call.name);
    if (job->has_numbers)
        TEXT_APPEND(what, " in %s", job_name_process(culprit).text);
    else if (run->process_count > 1)
        TEXT_APPEND(what, " in pid %" PRId64, culprit->record.pid);
    if (process_outlived_ns(culprit))
        TEXT_APPEND(what, ", %s before the end", DURATION(process_outlived_ns(culprit)));
    print_cause(page, what, &finding->verdict);
}

static void print_last_word(const struct ending *ending, const struct run *run)
{
    static struct page page;
    static struct verdict verdict;
    page_open(&page, stderr, 0);
    /* What was killed may never have used CUDA, and so have no trace. */
    struct death death = death_of_command(ending);
    struct host_evidence now;
    read_host(&now);
    death.oom_kills = host_oom_kills_between(&ending->host, &now);
    if (run && run->culprit) {
        print_failure(&page, run);
    } else if (run && run->victim) {
        print_death(&page, &run->death);
    } else if (diagnose_death(&death, &verdict)) {
        print_death(&page, &verdict);
    } else if (run && !roll_is_kept()) {
        /* Of a thousand ranks, each would say this, and bury the one that has a cause. */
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
    bool are_unwanted = ending->wait_status == 0 && ending->settings->keep_only_failed;
    bool waits_for_others = are_unwanted && roll_is_kept();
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
            add_to_trace(ending, process);
        fprintf(list, "%s\n", text_base_name(process->path));
    }
    fclose(list);
    if (waits_for_others)
        roll_sign(ending->settings->dir, ending->run, need(names));
    free(names);
}

void ending_conclude(const struct ending *ending)
{
    char *folder = (char *)ending->settings->dir;
    struct selection selection = {.only_run = ending->run, .only_own = roll_is_kept()};
    struct runs runs;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    runs_load(&runs, &folder, 1, selection);
    finish_traces(ending, runs.count ? runs.runs : NULL);
    runs_free(&runs);
    if (ending->wait_status == 0 || strcmp(ending->settings->log, "none") == 0)
        return;
    /* Read again, so that this verdict is the one that a report will give. */
    runs_load(&runs, &folder, 1, selection);
    print_last_word(ending, runs.count ? runs.runs : NULL);
    runs_free(&runs);
}
