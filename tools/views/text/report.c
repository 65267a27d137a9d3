/* The report for people: the verdict first, then each process's incidents, memory and libraries. */
#include "views/views.h"

#include "model/symbols.h"
#include "util/common.h"
#include "views/room.h"
#include "views/text/job.h"
#include "views/text/report.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

/* Without --all, these keep a report to a few screens. */
#define PROCESSES_IN_FULL 4
#define RUNS_IN_FULL 4
#define PROCESSES_OF_SEVERAL_RUNS 64
#define INCIDENTS_IN_FULL 8
#define FRAMES_SHOWN 4

void render_incident(struct page *page, const struct process *process,
                     const struct incident *incident, size_t frames)
{
    const struct finding *finding = process_judge(process, incident);
    const struct evidence *evidence = &finding->evidence;
    struct verdict verdict = finding->verdict;

    const struct cuwhy_tally *tally = &incident->tally;
    page_flush(page);
    TEXT_APPEND(page->text, "\n");
    printout_heading(&page->printout, "", evidence, "");
    char summary[200] = "";
    TEXT_SET(summary, "%s after the first CUDA call", DURATION((int64_t)tally->first_ns));
    if (tally->count > 1)
        TEXT_APPEND(summary, "; %" PRIu64 " times", tally->count);
    if (tally->handled)
        TEXT_APPEND(summary, "; %s handled by the program",
                    tally->handled < tally->count ? "in part" : "and");
    if (tally->recovered)
        TEXT_APPEND(summary, "; and recovered by cuwhy in %s",
                    DURATION(evidence->recovery.time_ns));
    printout_line(&page->printout, "when", "%s", summary);
    printout_body(&page->printout, evidence, &verdict);
    render_stack(page, process, "at", evidence->site.stack, verdict.follows ? 1 : frames);
    if (verdict.related_label && !verdict.follows)
        render_stack(page, process, verdict.related_label, verdict.related_stack, frames);
}

static void show_incidents(struct page *page, const struct process *process, bool everything)
{
    size_t frames = everything ? SIZE_MAX : FRAMES_SHOWN;
    size_t shown = 0;
    if (process->root) {
        render_incident(page, process, process->root, frames);
        shown++;
    }
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < process->incident_count; i++) {
            const struct incident *incident = &process->incidents[i];
            bool is_unhandled = incident_outcome(incident) == OUTCOME_FAILED;
            if (incident != process->root && is_unhandled == (pass == 0) &&
                (everything || shown < INCIDENTS_IN_FULL)) {
                render_incident(page, process, incident, frames);
                shown++;
            }
        }
    }
    if (shown < process->incident_count)
        page_title(page, false, "%zu more incidents: --all shows them",
                   process->incident_count - shown);
}

void render_losses(struct page *page, const struct process *process)
{
    struct printout *printout = &page->printout;
    if (process->is_cut)
        printout_line(printout, "note",
                      "incomplete: the trace is cut short, and was read up to byte %" PRId64,
                      process->good_bytes);
    else if (!process_is_complete(process))
        printout_line(printout, "note",
                      "incomplete: the process did not close its trace, or the trace is cut short");
    if (process->damaged_bytes)
        printout_line(printout, "note",
                      "%" PRId64 " damaged bytes were skipped, so figures may be off",
                      process->damaged_bytes);
    for (const struct loss_record *at = process->losses; at < process->losses + process->loss_count;
         at++) {
        if (KNOWN(at->time_ns))
            printout_line(printout, "note", "after %s, %s", DURATION(at->time_ns),
                          loss_sentence(at->kind));
        else
            printout_line(printout, "note", "%s", loss_sentence(at->kind));
    }
    if (process->failures_without_evidence > 0)
        printout_line(printout, "note", "%" PRId64 " more failure%s counted, without evidence",
                      process->failures_without_evidence,
                      process->failures_without_evidence == 1 ? " was" : "s were");
    if (KNOWN(process->checkpoint.time_ns))
        printout_line(printout, "note",
                      "events of the first %s are kept only as totals, which are exact",
                      DURATION(process->checkpoint.time_ns));
    if (process->checkpoint.folded_blocks > 0)
        printout_line(printout, "note", "so were the %" PRId64 " smallest live allocations (%s)",
                      process->checkpoint.folded_blocks, BYTES(process->checkpoint.folded_bytes));
}

static void show_heading(struct page *page, const struct process *process, bool everything)
{
    char words[160];
    render_process_name(process, words, sizeof(words));
    page_title(page, false, "Process: %s", words);
    printout_line(&page->printout, "command", "%.*s", everything ? 1000 : 200,
                  process->record.command);
    time_t started = process->record.started_ns / SECOND_NS;
    struct tm parts;
    if (KNOWN(process->record.started_ns) && gmtime_r(&started, &parts) &&
        strftime(words, sizeof(words), "%Y-%m-%d %H:%M:%S UTC", &parts))
        printout_line(&page->printout, "began", "%s, traced for %s", words,
                      DURATION(process->last_ns));
    struct place place = place_of(&process->record);
    if (KNOWN(place.local_rank) && place.size > 1)
        TEXT_JOIN(place.name, ", ", "local rank %" PRId64, place.local_rank);
    printout_line(&page->printout, "job", "%s", place.name);
    render_ending(process, words, sizeof(words));
    printout_line(&page->printout, "end", "%s", words);
    render_death(page, process, everything ? SIZE_MAX : FRAMES_SHOWN);
    printout_line(&page->printout, "trace", "%s", process->path);
    render_losses(page, process);
    render_leak_warning(page, process);
    for (int64_t i = 0; i < process->headroom_count; i++)
        printout_line(&page->printout, "note", "%s", process->headroom[i].text);
    render_threads(page, process, everything ? SIZE_MAX : FRAMES_SHOWN);
}

static void show_process(struct page *page, const struct process *process, bool everything)
{
    show_heading(page, process, everything);
    show_incidents(page, process, everything);
    render_memory(page, process);
    render_libraries(page, process);
}

/* What the verdict above has not told. One without a cause needs all its evidence. */
static void show_root_briefly(struct page *page, const struct run *run,
                              const struct process *process)
{
    const struct finding *finding = process_judge(process, process->root);
    if (process != run_culprit(run) || finding->verdict.cause == CAUSE_UNDETERMINED ||
        finding->evidence.fault.kernel_count > 0)
        return render_incident(page, process, process->root, FRAMES_SHOWN);
    printout_detail(&page->printout, "why", &finding->verdict);
    printout_line(&page->printout, "args", "%s", finding->evidence.arguments);
    printout_device(&page->printout, &finding->evidence);
}

/* Of a large job: the first failure, and the memory that explains it. */
static void show_essence(struct page *page, const struct run *run)
{
    const struct job *job = &run->job;
    const struct process *process = run_first_failed(run);
    if (!process)
        process =
            job->outlier_count ? job->outliers[0].rank->process : job->groups[0].ranks[0]->process;
    show_heading(page, process, false);
    if (process->root)
        show_root_briefly(page, run, process);
    if (job->holder) {
        char who[160];
        render_process_name(job->holder, who, sizeof(who));
        page_title(page, false, "Holder: %s", who);
        printout_line(&page->printout, "trace", "%s", job->holder->path);
    }
    render_memory_brief(page, job->holder ? job->holder : process);
    if (run->process_count > 1)
        page_title(page, false,
                   "%zu processes in all: --all shows each in full, and so does naming its trace",
                   run->process_count);
}

static void show_processes(struct page *page, const struct run *run, bool everything)
{
    const struct process *process = run_first_failed(run);
    if (process)
        show_process(page, process, everything);
    if (run->job.holder)
        show_process(page, run->job.holder, everything);
    for (const struct process *at = run->processes; at < run->processes + run->process_count;
         at++) {
        if (at != process && at != run->job.holder)
            show_process(page, at, everything);
    }
}

static void show_each_run(struct page *page, const struct runs *runs, bool everything)
{
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = &runs->runs[i];
        if (runs->count > 1)
            page_title(page, i == 0, "=== Run %zu of %zu, the latest first", i + 1, runs->count);
        bool has_room = render_room(page, run, runs->count == 1);
        render_verdict(page, run, runs->count == 1 && !has_room);
        job_print(page, run, everything);
        if (everything || run->process_count <= PROCESSES_IN_FULL)
            show_processes(page, run, everything);
        else if (run == runs_featured(runs))
            show_essence(page, run);
    }
}

static void show_many_runs(struct page *page, const struct runs *runs)
{
    const struct run *run = runs_featured(runs);
    page_title(page, true, "=== Run %zu of %zu, the latest%s", (size_t)(run - runs->runs) + 1,
               runs->count, run == runs->runs ? "" : " that failed");
    render_room(page, run, false);
    render_verdict(page, run, false);
    job_print(page, run, false);
    show_essence(page, run);
    job_print_runs(page, runs);
}

static bool are_too_many(const struct runs *runs)
{
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++)
        count += runs->runs[i].process_count;
    return runs->count > RUNS_IN_FULL || (runs->count > 1 && count > PROCESSES_OF_SEVERAL_RUNS);
}

void render_text(const struct runs *runs, bool everything)
{
    static struct page page;
    page_open(&page, stdout, page_width(stdout));
    page.shows_all = everything;
    if (everything || !are_too_many(runs))
        show_each_run(&page, runs, everything);
    else
        show_many_runs(&page, runs);
    page_flush(&page);
}
