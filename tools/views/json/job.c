/* Jobs and ranks in the public JSON. */
#include "views/json/job.h"

#include "views/json/communicators.h"

/* clang-format off */

static json_t *who_json(const struct process *process)
{
    return JSON_OBJECT(
        "rank", json_known(place_of(&process->record).rank),
        "pid", json_known(process->record.pid),
        "host", json_text(process->record.host));
}

static json_t *with(json_t *object, json_t *more)
{
    json_object_update_new(object, more);
    return object;
}

static json_t *groups_json(const struct job *job)
{
    json_t *groups = json_array();
    for (const struct rank_group *at = job->groups; at < job->groups + job->group_count; at++) {
        json_t *ranks = json_array();
        json_t *pids = json_array();
        for (size_t i = 0; i < at->count; i++) {
            json_array_append_new(ranks, json_known(at->ranks[i]->number));
            json_array_append_new(pids, json_known(at->ranks[i]->process->record.pid));
        }
        const struct process *failed = at->ranks[0]->failed;
        json_array_append_new(groups, JSON_OBJECT(
            "ranks", ranks,
            "pids", pids,
            "fate", json_text(fate_id(at->ranks[0]->fate)),
            "cause", json_text(failed ? cause_id(failed->root->cause) : ""),
            "story", json_text(at->summary)));
    }
    return groups;
}

static json_t *first_json(const struct job *job)
{
    if (!job->first || !job->has_numbers)
        return json_null();
    return with(who_json(job->first->failed ? job->first->failed : job->first->process), JSON_OBJECT(
        "certain", json_boolean(!job->doubt[0]),
        "doubt", json_text(job->doubt)));
}

static json_t *job_json(const struct job *job)
{
    if (!job_is_many(job))
        return json_null();
    json_t *outliers = json_array();
    for (const struct outlier *at = job->outliers; at < job->outliers + job->outlier_count; at++)
        json_array_append_new(outliers, with(who_json(at->rank->process), JSON_OBJECT("how", json_text(at->how))));
    return JSON_OBJECT(
        "launcher", json_text(job->place.launcher),
        "job_id", json_text(job->place.job),
        "size", json_known(job->has_numbers ? job->place.size : UNKNOWN),
        "traced", json_known((int64_t)job->rank_count),
        "hosts", json_known((int64_t)job->host_count),
        "restarts", json_known(job->place.restarts),
        "first", first_json(job),
        "groups", groups_json(job),
        "odd", outliers);
}

json_t *job_add_verdict_keys(json_t *verdict, const struct run *run)
{
    if (!json_is_object(verdict))
        return verdict;
    const struct job *job = &run->job;
    with(verdict, who_json(run->verdict.process));
    return with(verdict, JSON_OBJECT(
        "holder", job->holder ? with(who_json(job->holder), JSON_OBJECT("bytes", json_known(job->holder_bytes)))
                              : json_null()));
}

json_t *job_add_run_keys(json_t *object, const struct run *run)
{
    return with(object, JSON_OBJECT(
        "job", job_json(&run->job),
        "communicators", communicators_json(&run->job.communicators)));
}

json_t *job_add_process_keys(json_t *object, const struct process *process)
{
    struct place place = place_of(&process->record);
    return with(object, JSON_OBJECT(
        "rank", json_known(place.rank),
        "local_rank", json_known(place.local_rank),
        "launcher", json_text(place.launcher),
        "job_id", json_text(place.job),
        "restarts", json_known(place.restarts),
        "fate", json_text(fate_id(process_fate(process)))));
}

/* clang-format on */
