/* Sorts a run's processes by launch and restart, and takes the steps that make a job of them. */
#include "job/steps.h"

#include "util/common.h"

#include <stdlib.h>

static int by_tree(const void *a, const void *b)
{
    return strcmp((*(struct member *const *)a)->process->record.run,
                  (*(struct member *const *)b)->process->record.run);
}

static int by_script(const void *a, const void *b)
{
    int order = by_tree(a, b);
    return order ? order
                 : ORDER((*(struct member *const *)a)->rank, (*(struct member *const *)b)->rank);
}

static int by_daemon(const void *a, const void *b)
{
    return ORDER((*(struct member *const *)a)->daemon, (*(struct member *const *)b)->daemon);
}

/* Each rank may have a `cuwhy run` of its own, whose success says nothing of the others. */
static void mark_excused(struct member **tree, size_t count)
{
    bool succeeded = false;
    bool is_one_rank = true;
    for (size_t i = 0; i < count; i++) {
        succeeded |= tree[i]->process->reaped.run_failed == 0;
        is_one_rank &= tree[i]->rank == tree[0]->rank;
    }
    for (size_t i = 0; i < count; i++) {
        tree[i]->is_excused = succeeded;
        tree[i]->has_failed_command = is_one_rank && tree[i]->process->reaped.run_failed > 0;
    }
}

/* Each agent counts restarts for itself. */
static void mark_restarted(struct member **agent, size_t count)
{
    int64_t last = 0;
    for (size_t i = 0; i < count; i++)
        last = max_of(last, agent[i]->restarts);
    for (size_t i = 0; i < count; i++)
        agent[i]->is_restarted = KNOWN(agent[i]->restarts) && agent[i]->restarts < last;
}

static void mark_each_set(struct member *members, size_t count,
                          int (*compare)(const void *, const void *),
                          void (*mark)(struct member **, size_t))
{
    struct member **sorted = allocate(count * sizeof(struct member *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &members[i];
    qsort(sorted, count, sizeof(struct member *), compare);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && compare(&sorted[start], &sorted[end]) == 0)
            end++;
        mark(sorted + start, end - start);
    }
    free(sorted);
}

static struct member *list_members(struct run *run)
{
    size_t count = run->process_count;
    struct member *members = allocate(count * sizeof(*members));
    struct ties *ties = allocate(count * sizeof(*ties));
    for (size_t i = 0; i < count; i++) {
        const struct process *process = &run->processes[i];
        struct place place = place_of(&process->record);
        ties[i] = ties_of(&process->record);
        ties_narrow_to_launch(&ties[i]);
        members[i] = (struct member){process, place.rank, place.restarts,
                                     .daemon = ties[i].keys[TIE_DAEMON]};
    }
    size_t *launches = ties_join(ties, count);
    for (size_t i = 0; i < count; i++)
        members[i].launch = launches[i];
    free(launches);
    free(ties);
    mark_each_set(members, count, by_tree, mark_excused);
    mark_each_set(members, count, by_daemon, mark_restarted);
    mark_each_set(members, count, by_script, job_mark_superseded);
    job_mark_suspects(run, members);
    return members;
}

static const struct process *find_retried(const struct member *members, size_t count)
{
    const struct process *first = NULL;
    for (const struct member *at = members; at < members + count; at++) {
        if (at->is_restarted && process_is_suspect(at->process) &&
            (!first || process_failed_at_ns(at->process) < process_failed_at_ns(first)))
            first = at->process;
    }
    return first;
}

void job_judge(struct run *run)
{
    struct member *members = list_members(run);
    communicators_join(&run->job.communicators, run, members);
    job_give_verdict(run, members);
    job_find_groups(&run->job);
    job_find_outliers(&run->job);
    run->job.retried = find_retried(members, run->process_count);
    free(members);
}

bool job_is_many(const struct job *job)
{
    return job->rank_count > 1 || job->has_numbers;
}

bool job_has_rivals(const struct job *job)
{
    return job->has_numbers && job->rank_count > 1;
}

void job_free(struct job *job)
{
    communicators_free(&job->communicators);
    free(job->ranks);
    free(job->groups);
    free(job->grouped);
}
