/* Ranks and their fates, in words. */
#include "job/job.h"

#include <inttypes.h>
#include <string.h>

const char *fate_id(enum fate fate)
{
    static const char *const ids[] = {"exited",  "crashed", "stopped", "cut-off",
                                      "unknown", "running", "finished"};
    return ids[fate];
}

struct line job_name_process(const struct process *process)
{
    const struct opening *record = &process->record;
    struct line name = {"a process that the trace doesn't name"};
    int64_t rank = place_of(record).rank;
    if (KNOWN(record->pid) && KNOWN(rank))
        TEXT_SET(name.text, "rank %" PRId64 " (pid %" PRId64 " on %s)", rank, record->pid,
                 record->host);
    else if (KNOWN(record->pid))
        TEXT_SET(name.text, "pid %" PRId64 " on %s", record->pid, record->host);
    return name;
}

struct line job_tell_fate(const struct rank *rank)
{
    struct line words;
    int64_t signal = rank->process->reaped.signal;
    if (KNOWN(signal))
        TEXT_SET(words.text, "ended by signal %" PRId64 " (%s)", signal, strsignal((int)signal));
    else if (rank->fate == FATE_CUT_OFF)
        TEXT_SET(words.text, "ended without exiting: killed, or crashed");
    else if (rank->fate == FATE_UNKNOWN)
        TEXT_SET(words.text, "no end in the trace: killed, crashed, or still running");
    else if (rank->fate == FATE_RUNNING)
        TEXT_SET(words.text, "still running");
    else
        TEXT_SET(words.text, "exited with status %" PRId64, process_exit_status(rank->process));
    return words;
}

struct ranges {
    struct line list;
    size_t length;
    bool is_cut;
};

static void add_range(struct ranges *ranges, int64_t from, int64_t to)
{
    char range[48];
    TEXT_SET(range, "%" PRId64, from);
    if (to > from)
        TEXT_APPEND(range, "-%" PRId64, to);
    if (ranges->is_cut || to < from)
        return;
    size_t used = strlen(ranges->list.text);
    ranges->is_cut = used > 0 && used + strlen(range) > ranges->length;
    TEXT_JOIN(ranges->list.text, ", ", "%s", ranges->is_cut ? "..." : range);
}

static struct line name_ranges(const char *noun, int64_t count, const struct ranges *ranges)
{
    struct line name = {""};
    if (count > 0)
        TEXT_SET(name.text, "%s%s %s", noun, PLURAL(count), ranges->list.text);
    return name;
}

static int64_t label_of(const struct rank *rank)
{
    return KNOWN(rank->number) ? rank->number : rank->process->record.pid;
}

struct line job_name_group(const struct rank_group *group, size_t length)
{
    struct ranges ranges = {.length = length};
    for (size_t start = 0, end = 1; start < group->count; start = end++) {
        while (end < group->count &&
               label_of(group->ranks[end]) == label_of(group->ranks[end - 1]) + 1)
            end++;
        add_range(&ranges, label_of(group->ranks[start]), label_of(group->ranks[end - 1]));
    }
    return name_ranges(KNOWN(group->ranks[0]->number) ? "rank" : "pid", (int64_t)group->count,
                       &ranges);
}

int64_t job_missing_count(const struct job *job)
{
    int64_t count = job->has_numbers ? max_of(job->place.size, 0) : 0;
    for (size_t i = 0; job->has_numbers && i < job->rank_count; i++)
        count -= job->ranks[i].number < job->place.size;
    return count;
}

struct line job_name_missing(const struct job *job, size_t length)
{
    struct ranges ranges = {.length = length};
    int64_t next = 0;
    for (size_t i = 0; i < job->rank_count && job->ranks[i].number < job->place.size; i++) {
        add_range(&ranges, next, job->ranks[i].number - 1);
        next = job->ranks[i].number + 1;
    }
    add_range(&ranges, next, job->place.size - 1);
    return name_ranges("rank", job_missing_count(job), &ranges);
}
