/* A run's verdict, and each process's row in the table of ranks. */
#include "views/html/document.h"

#include "util/common.h"
#include "views/html/lines.h"
#include "views/room.h"
#include "views/text/job.h"

#define GROUPS_SHOWN 6

static const struct process *main_process_of(const struct run *run)
{
    const struct job *job = &run->job;
    if (run_first_failed(run))
        return run_first_failed(run);
    if (job->outlier_count)
        return job->outliers[0].rank->process;
    return job->rank_count ? job->ranks[0].process : run->processes;
}

/* NULL for a worker, and for a process of another launch. */
static const struct rank *rank_of(const struct job *job, const struct process *process)
{
    for (size_t i = 0; i < job->rank_count; i++) {
        if (job->ranks[i].process == process)
            return &job->ranks[i];
    }
    return NULL;
}

/* How it stands out among the others, or "". */
static const char *mark_of(const struct run *run, const struct process *process)
{
    const struct job *job = &run->job;
    if (!job_is_many(job))
        return "";
    if (job->first && process == (job->first->failed ? job->first->failed : job->first->process))
        return job->doubt[0] ? "perhaps first" : "failed first";
    if (process == job->holder)
        return "held the GPU";
    for (size_t i = 0; i < job->outlier_count; i++) {
        if (job->outliers[i].rank->process == process)
            return "outlier";
    }
    return "";
}

int summary_priority(const struct run *run, const struct process *process)
{
    if (process == main_process_of(run))
        return 0;
    if (mark_of(run, process)[0])
        return 1;
    for (size_t i = 0; i < run->job.group_count && i < GROUPS_SHOWN; i++) {
        if (run->job.groups[i].ranks[0]->process == process)
            return 2;
    }
    return process->root ? 3 : 4;
}

static const struct device *fullest_device(const struct process *process)
{
    const struct device *fullest = NULL;
    for (int i = 0; i < DEVICE_LIMIT; i++) {
        const struct device *device = process->devices[i];
        if (device && (!fullest || device->account.peak_bytes > fullest->account.peak_bytes))
            fullest = device;
    }
    return fullest;
}

static json_t *job_lines_json(const struct job *job)
{
    json_t *lines = json_array();
    struct page *page = lines_page(lines);
    if (job_is_many(job))
        printout_line(&page->printout, "job", "%s", job_tell_size(job).text);
    job_print_lines(page, job, false);
    return lines;
}

/* clang-format off */

json_t *summary_of_process(const struct run *run, const struct process *process)
{
    const struct opening *record = &process->record;
    const struct device *device = fullest_device(process);
    const struct rank *rank = rank_of(&run->job, process);
    const struct rank alone = {.process = process, .fate = rank ? 0 : process_fate(process)};
    struct place place = place_of(record);
    struct line name = job_name_process(process);
    struct line ending = job_tell_fate(rank ? rank : &alone);
    const char *cause = process->root ? cause_id(process->root->cause) : "";
    return JSON_OBJECT(
        "name", json_text(name.text),
        "rank", json_known(place.rank),
        "local_rank", json_known(place.local_rank),
        "host", json_text(record->host),
        "pid", json_known(record->pid),
        "trace", json_text(process->path),
        "started", json_seconds(record->started_ns),
        "seconds", json_seconds(max_of(process->last_ns, 0)),
        "ending", json_text(ending.text),
        "is_complete", json_boolean(process_is_complete(process)),
        "mark", json_text(mark_of(run, process)),
        "cause", json_text(process == run->verdict.process ? cause_id(run->verdict.cause) : cause),
        "incident_count", json_known((int64_t)process->incident_count),
        "peak", json_known(device ? max_of(device->account.peak_bytes, 0) : 0),
        "spark", curves_spark(process, device));
}

static json_t *verdict_json(const struct run *run)
{
    const struct finding *finding = run_finding(run);
    const struct verdict *verdict = finding ? &finding->verdict : NULL;
    json_t *holding = json_array();
    render_verdict_holding(lines_page(holding), run);
    json_t *lines = json_array();
    struct page *page = lines_page(lines);
    render_verdict_facts(page, run, finding);
    if (run->is_outdated)
        printout_line(&page->printout, "note", OUTDATED_WORDS);
    return JSON_OBJECT(
        "cause", verdict ? json_text(cause_id(verdict->cause)) : json_null(),
        "summary", json_text(verdict ? sentence_of_cause(verdict).text : render_why_no_verdict(run)),
        "fix", verdict ? json_text(sentence_of(verdict, PART_FIX).text) : json_null(),
        "is_incident", json_boolean(run->verdict.incident),
        "holding", holding,
        "lines", lines);
}

static json_t *room_json(const struct run *run)
{
    struct room room;
    if (!room_of_run(run, &room))
        return json_null();
    json_t *lines = json_array();
    render_room_lines(lines_page(lines), run, &room);
    return JSON_OBJECT("summary", json_text(room_summary(&room).text), "lines", lines);
}

json_t *summary_of_run(const struct run *run)
{
    return JSON_OBJECT(
        "verdict", verdict_json(run),
        "room", room_json(run),
        "job_lines", job_lines_json(&run->job),
        "process_count", json_known((int64_t)run->process_count),
        "processes", json_array());
}

/* clang-format on */
