/* The report's lines about a job: its first failure, its groups and its outliers. */
#include "views/text/job.h"

#include <inttypes.h>

/* Without --all, these keep the section to half a screen, whatever the job's size. */
#define GROUPS_SHOWN 6
#define COMMUNICATORS_SHOWN 3
#define LIST_LENGTH 36
#define LONGEST_LIST 200

void job_print_first(struct page *page, const struct job *job)
{
    struct printout *printout = &page->printout;
    const struct rank *first = job->first;
    if (!first || !job_has_rivals(job))
        return;
    const char *hedge = job->doubt[0] ? "perhaps " : "";
    if (first->failed && first->failed != first->process)
        printout_line(printout, "first", "%s%s, in its worker, pid %" PRId64, hedge,
                      job_name_process(first->process).text, first->failed->record.pid);
    else
        printout_line(printout, "first", "%s%s", hedge, job_name_process(first->process).text);
    printout_line(printout, "", "%s", job->doubt);
}

void job_print_holder(struct page *page, const struct job *job)
{
    if (!job->holder)
        return;
    printout_line(&page->printout, "holder", "%s held %s of that GPU",
                  job_name_process(job->holder).text, BYTES(job->holder_bytes));
    if (job->holder_stack)
        render_stack(page, job->holder, "held by", job->holder_stack, 1);
}

/* The one host that all its ranks are on, if the job has several: that points to a bad node. */
static const char *only_host(const struct job *job, const struct rank_group *group)
{
    const struct rank *first = group->ranks[0];
    for (size_t i = 1; i < group->count; i++) {
        if (group->ranks[i]->clock != first->clock ||
            strcmp(group->ranks[i]->process->record.host, first->process->record.host) != 0)
            return NULL;
    }
    return job->host_count > 1 ? first->process->record.host : NULL;
}

static void print_groups(struct page *page, const struct job *job, bool everything)
{
    size_t left_out = 0;
    for (size_t i = 0; i < job->group_count; i++) {
        const struct rank_group *group = &job->groups[i];
        if (i >= GROUPS_SHOWN && !everything) {
            left_out += group->count;
            continue;
        }
        const char *host = only_host(job, group);
        printout_count(&page->printout, (int64_t)group->count, "%s%s%s: %s",
                       job_name_group(group, everything ? LONGEST_LIST : LIST_LENGTH).text,
                       host ? " on " : "", host ? host : "", group->summary);
        page_flush(page);
    }
    if (left_out)
        printout_line(&page->printout, "more", "%zu with other stories: --all shows them",
                      left_out);
    if (job_missing_count(job) > 0)
        printout_count(&page->printout, job_missing_count(job),
                       "%s: no trace here (no CUDA call, no shim, another folder, or removed)",
                       job_name_missing(job, everything ? LONGEST_LIST : LIST_LENGTH).text);
}

static void print_outliers(struct printout *printout, const struct job *job)
{
    for (const struct outlier *at = job->outliers; at < job->outliers + job->outlier_count; at++) {
        if (at > job->outliers && at->rank == at[-1].rank)
            printout_line(printout, "", "it %s", at->how);
        else
            printout_line(printout, at == job->outliers ? "outlier" : "", "rank %" PRId64 "%s%s %s",
                          at->rank->number, job->host_count > 1 ? " on " : "",
                          job->host_count > 1 ? at->rank->process->record.host : "", at->how);
    }
}

static void print_communicators(struct page *page, const struct job *job, bool everything)
{
    const struct communicators *communicators = &job->communicators;
    size_t shown =
        min_of((int64_t)communicators->count, everything ? INT64_MAX : COMMUNICATORS_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        printout_line(&page->printout, i ? "" : "nccl", "%s",
                      joined_tell(&communicators->all[i]).text);
        page_flush(page);
    }
    if (shown < communicators->count)
        printout_line(&page->printout, "", "%zu more communicators: --all shows them",
                      communicators->count - shown);
}

static void print_restarts(struct printout *printout, const struct job *job)
{
    if (job->place.restarts > 0)
        printout_line(printout, "earlier", "torchrun had restarted these ranks %" PRId64 " time%s",
                      job->place.restarts, PLURAL(job->place.restarts));
    if (job->retried) {
        const struct evidence *evidence =
            &process_judge(job->retried, job->retried->root)->evidence;
        printout_line(printout, job->place.restarts > 0 ? "" : "earlier",
                      "before a restart, %s in %s [%s]",
                      printout_what_failed(evidence->trigger, evidence->call.name).text,
                      job_name_process(job->retried).text, cause_id(job->retried->root->cause));
    }
}

static void print_clocks(struct printout *printout, const struct job *job)
{
    int64_t earliest_ns = INT64_MAX;
    int64_t latest_ns = 0;
    for (const struct rank *at = job->ranks; at < job->ranks + job->rank_count; at++) {
        earliest_ns = min_of(earliest_ns, at->host_began_ns);
        latest_ns = max_of(latest_ns, at->host_began_ns);
    }
    printout_line(printout, "clocks", "may differ; by their own, the hosts began within %s",
                  DURATION(latest_ns - earliest_ns));
}

struct line job_tell_size(const struct job *job)
{
    size_t count = job->rank_count;
    char size[32] = "";
    if (job_missing_count(job) > 0)
        TEXT_SET(size, " of %" PRId64, job->place.size);
    const char *noun = job->has_numbers ? count > 1 || size[0] ? "ranks" : "rank" : "processes";
    struct line words;
    TEXT_SET(words.text, "%zu%s %s on %zu host%s", count, size, noun, job->host_count,
             PLURAL(job->host_count));
    return words;
}

void job_print_lines(struct page *page, const struct job *job, bool everything)
{
    struct printout *printout = &page->printout;
    if (!job_is_many(job))
        return print_restarts(printout, job);
    printout_line(printout, "launch", "%s", job->place.name);
    print_groups(page, job, everything);
    print_outliers(printout, job);
    print_communicators(page, job, everything);
    print_restarts(printout, job);
    if (job->other_count)
        printout_line(printout, "others",
                      "%zu more of the run's processes, from outside this launch",
                      job->other_count);
    if (job->clock_count > 1 && job->first)
        print_clocks(printout, job);
}

void job_print(struct page *page, const struct run *run, bool everything)
{
    if (job_is_many(&run->job))
        page_title(page, false, "Job: %s", job_tell_size(&run->job).text);
    job_print_lines(page, &run->job, everything);
}
