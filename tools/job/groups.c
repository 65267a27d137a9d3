/* Groups the ranks that have the same failed call and cause, if any, and the same end. */
#include "job/steps.h"

#include "diagnosis/text/printout.h"
#include "util/common.h"

#include <stdlib.h>

/* What the ranks of a group share. */
struct likeness {
    char call[sizeof(((struct call_evidence *)0)->name)];
    char raised[sizeof(((struct exception *)0)->type)]; /* without a failed call */
    int64_t trigger;
    int64_t cause; /* UNKNOWN without an unhandled failure */
    int64_t has_failed;
    int64_t is_idle; /* it did no GPU work after a failure, and ended of something else */
    int64_t in_worker;
    int64_t fate;
    int64_t signal;
    int64_t status;
};

struct entry {
    struct rank *rank;
    struct likeness likeness;
};

static struct likeness likeness_of(const struct rank *rank)
{
    const struct process *failed = rank->failed;
    const struct incident *root = failed ? failed->root : rank->process->root;
    struct likeness likeness = {.cause = root ? (int64_t)root->cause : UNKNOWN,
                                .has_failed = failed != NULL,
                                .is_idle = !failed && rank->process->blame.kind == BLAME_END &&
                                           rank->process->blame.incident,
                                .in_worker = failed && failed != rank->process,
                                .fate = rank->fate,
                                .signal = rank->process->reaped.signal,
                                .status = process_exit_status(rank->process)};
    if (failed) {
        const struct evidence *evidence = &process_judge(failed, root)->evidence;
        TEXT_COPY(likeness.call, evidence->call.name);
        likeness.trigger = evidence->trigger;
    } else if (rank->process->exception && rank->fate != FATE_FINISHED) {
        TEXT_COPY(likeness.raised, rank->process->exception->chain[0].type);
    }
    return likeness;
}

static void write_summary(struct rank_group *group, const struct entry *entry)
{
    const struct likeness *likeness = &entry->likeness;
    if (likeness->has_failed)
        TEXT_SET(group->summary, "%s%s [%s]",
                 printout_what_failed(likeness->trigger, likeness->call).text,
                 likeness->in_worker ? " in a worker" : "", cause_id(likeness->cause));
    else if (likeness->is_idle && likeness->cause == CAUSE_COLLECTIVE_TIMEOUT)
        TEXT_SET(group->summary, "lost a peer [%s]", cause_id(likeness->cause));
    else if (KNOWN(likeness->cause))
        TEXT_SET(group->summary, "%s a failure [%s]", likeness->is_idle ? "had" : "got past",
                 cause_id(likeness->cause));
    if (likeness->raised[0])
        TEXT_JOIN(group->summary, "; ", "raised %s", likeness->raised);
    TEXT_JOIN(group->summary, "; ", "%s", job_tell_fate(entry->rank).text);
}

static int compare_likeness(const struct entry *first, const struct entry *second)
{
    return memcmp(&first->likeness, &second->likeness, sizeof(first->likeness));
}

static int by_likeness(const void *a, const void *b)
{
    const struct entry *first = a;
    const struct entry *second = b;
    int order = compare_likeness(first, second);
    return order ? order : ORDER(first->rank, second->rank);
}

static bool has_rank(const struct rank_group *group, const struct rank *rank)
{
    return rank && group->ranks[0]->group == rank->group;
}

static int by_urgency(const void *a, const void *b, void *first_to_fail)
{
    const struct rank_group *first = a;
    const struct rank_group *second = b;
    const struct rank *one = first->ranks[0];
    const struct rank *other = second->ranks[0];
    int order = has_rank(second, first_to_fail) - has_rank(first, first_to_fail);
    order = order ? order : !one->failed - !other->failed;
    order = order ? order : ORDER(one->fate, other->fate);
    order = order ? order : ORDER(second->count, first->count);
    return order ? order : ORDER(one, other);
}

void job_find_groups(struct job *job)
{
    size_t count = job->rank_count;
    struct entry *entries = allocate(count * sizeof(*entries));
    for (size_t i = 0; i < count; i++)
        entries[i] = (struct entry){&job->ranks[i], likeness_of(&job->ranks[i])};
    qsort(entries, count, sizeof(*entries), by_likeness);
    job->grouped = allocate(count * sizeof(struct rank *));
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_likeness(&entries[i], &entries[i - 1]) != 0) {
            struct rank_group *group = APPEND(job->groups, job->group_count);
            group->ranks = &job->grouped[i];
            write_summary(group, &entries[i]);
        }
        job->grouped[i] = entries[i].rank;
        job->groups[job->group_count - 1].count++;
        entries[i].rank->group = job->group_count - 1;
    }
    free(entries);
    qsort_r(job->groups, job->group_count, sizeof(*job->groups), by_urgency, (void *)job->first);
    for (size_t index = 0; index < job->group_count; index++) {
        for (size_t i = 0; i < job->groups[index].count; i++)
            job->ranks[job->groups[index].ranks[i] - job->ranks].group = index;
    }
}
