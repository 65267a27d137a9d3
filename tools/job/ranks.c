/* From a run's processes to the ranks of one launch. A rank's workers inherit its variables. */
#include "job/steps.h"

#include "util/common.h"

#include <stdlib.h>

static int by_rank_and_pid(const void *a, const void *b)
{
    const struct member *first = a;
    const struct member *second = b;
    return first->rank != second->rank
               ? ORDER(first->rank, second->rank)
               : ORDER(first->process->record.pid, second->process->record.pid);
}

static int pid_against_member(const void *pid, const void *member)
{
    return ORDER(*(const int64_t *)pid, ((const struct member *)member)->process->record.pid);
}

/* The one that `cuwhy run` started, or else one whose parent is not among them. */
static int seniority(const struct process *process, const struct member *rank, size_t count)
{
    if (KNOWN(process->reaped.time_ns))
        return 2;
    return !bsearch(&process->record.parent_pid, rank, count, sizeof(*rank), pid_against_member);
}

/* Of equals the last to be heard from, as a rank's script may run a probe before the program. */
static const struct member *senior_member(const struct member *rank, size_t count)
{
    const struct member *best = rank;
    for (const struct member *at = rank + 1; at < rank + count; at++) {
        const struct process *process = at->process;
        int order = seniority(process, rank, count) - seniority(best->process, rank, count);
        if (order > 0 ||
            (order == 0 && process->record.started_ns + process->last_ns >
                               best->process->record.started_ns + best->process->last_ns))
            best = at;
    }
    return best;
}

/* A script may also run something after the program, and its success doesn't undo a failure. Where
 * nobody saw how the script ended, the program is the one that ran longer. */
static const struct member *main_member(const struct member *rank, size_t count)
{
    const struct member *last = senior_member(rank, count);
    const struct member *failed = NULL;
    if (last->is_excused || process_fate(last->process) != FATE_FINISHED)
        return last;
    for (const struct member *at = rank; at < rank + count; at++) {
        const struct process *process = at->process;
        if (process_is_suspect(process) && !at->is_retried &&
            seniority(process, rank, count) == seniority(last->process, rank, count) &&
            (at->has_failed_command || process->last_ns > last->process->last_ns) &&
            (!failed || process->record.started_ns > failed->process->record.started_ns))
            failed = at;
    }
    return failed ? failed : last;
}

static const struct process *failed_process(const struct process *main, const struct member *rank,
                                            size_t count)
{
    const struct member *failed = NULL;
    for (const struct member *at = rank; at < rank + count; at++) {
        if (at->suspicion && process_is_suspect(at->process) &&
            !process_was_over_before(at->process, main) && member_is_likelier(at, failed))
            failed = at;
    }
    return failed ? failed->process : NULL;
}

static int64_t peak_bytes_of(const struct process *process)
{
    int64_t bytes = 0;
    for (int i = 0; i < DEVICE_LIMIT; i++)
        bytes = max_of(bytes, process->devices[i] ? process->devices[i]->account.peak_bytes : 0);
    return bytes;
}

static void add_rank(struct job *job, const struct member *members, size_t count)
{
    const struct member *main = main_member(members, count);
    struct rank *rank = APPEND(job->ranks, job->rank_count);
    *rank = (struct rank){
        .number = job->has_numbers ? main->rank : UNKNOWN,
        .local_number = job->has_numbers ? place_of(&main->process->record).local_rank : UNKNOWN,
        .process = main->process,
        .process_count = count,
        .fate = process_fate(main->process),
        .is_excused = main->is_excused,
        .clock = process_clock(main->process)};
    if (!main->is_excused && rank->fate != FATE_FINISHED)
        rank->failed = failed_process(main->process, members, count);
    for (size_t i = 0; i < count; i++)
        rank->peak_bytes = max_of(rank->peak_bytes, peak_bytes_of(members[i].process));
}

static int by_clock_and_host(const void *a, const void *b)
{
    const struct rank *first = *(struct rank *const *)a;
    const struct rank *second = *(struct rank *const *)b;
    return first->clock != second->clock
               ? ORDER(first->clock, second->clock)
               : strcmp(first->process->record.host, second->process->record.host);
}

/* Two machines may have one name, and one machine's containers several. */
static void count_hosts(struct job *job)
{
    size_t count = job->rank_count;
    struct rank **sorted = allocate(count * sizeof(struct rank *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &job->ranks[i];
    qsort(sorted, count, sizeof(struct rank *), by_clock_and_host);
    for (size_t start = 0, end = 0; start < count; start = end) {
        int64_t began_ns = INT64_MAX;
        for (; end < count && sorted[end]->clock == sorted[start]->clock; end++) {
            began_ns = min_of(began_ns, sorted[end]->process->record.started_ns);
            job->host_count += end == start || by_clock_and_host(&sorted[end - 1], &sorted[end]);
        }
        for (size_t i = start; i < end; i++)
            sorted[i]->host_began_ns = began_ns;
        job->clock_count++;
    }
    free(sorted);
}

static bool failed_silently(const struct member *member)
{
    enum fate fate = process_fate(member->process);
    return !member->is_excused && (fate == FATE_EXITED || fate == FATE_CRASHED);
}

/* The last launch in which a rank failed, or else the last. torchrun's agent may have a trace and a
 * Slurm rank too, and fails when its ranks have, so those come first. */
static const struct member *choose_launch(const struct member *members, size_t count)
{
    const struct member *chosen = NULL;
    int best = 0;
    for (const struct member *at = members; at < members + count; at++) {
        if (!KNOWN(at->rank) || at->is_restarted)
            continue;
        int weight = 2 * KNOWN(at->restarts) + failed_silently(at);
        if (weight >= best) {
            best = weight;
            chosen = at;
        }
    }
    return chosen;
}

/* Returns how many it put in `chosen`: none, unless the launch has several ranks. */
static size_t list_launch(const struct run *run, const struct member *members,
                          const struct member *blamed, struct member *chosen)
{
    size_t count = 0;
    bool has_several = blamed && place_of(&blamed->process->record).size > 1;
    for (const struct member *at = members; blamed && at < members + run->process_count; at++) {
        if (at->launch == blamed->launch && KNOWN(at->rank) && !at->is_restarted) {
            chosen[count++] = *at;
            has_several |= at->rank != blamed->rank;
        }
    }
    return has_several ? count : 0;
}

void job_find_ranks(struct run *run, const struct member *members, const struct member *blamed)
{
    struct job *job = &run->job;
    if (!blamed || !KNOWN(blamed->rank))
        blamed = choose_launch(members, run->process_count);
    job->place = place_of(&(blamed ? blamed : members)->process->record);
    struct member *chosen = allocate(run->process_count * sizeof(*chosen));
    size_t count = list_launch(run, members, blamed, chosen);
    job->has_numbers = count > 0;
    job->other_count = count ? run->process_count - count : 0;
    qsort(chosen, count, sizeof(*chosen), by_rank_and_pid);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && chosen[end].rank == chosen[start].rank)
            end++;
        add_rank(job, chosen + start, end - start);
    }
    for (size_t i = 0; !job->has_numbers && i < run->process_count; i++)
        add_rank(job, &members[i], 1);
    free(chosen);
    count_hosts(job);
}
