/* Which processes' ends can explain the end of their run. One that the run outlived can't: a step
 * that a script went on from, or a worker that its parent did without. */
#include "job/steps.h"

#include "util/common.h"

#include <stdlib.h>
#include <string.h>

static int compare_pids(const struct opening *record, const char *space, int64_t pid)
{
    return record->pid != pid ? ORDER(record->pid, pid) : strcmp(record->pid_space, space);
}

static int by_pid(const void *a, const void *b)
{
    const struct opening *second = &(*(struct member *const *)b)->process->record;
    return compare_pids(&(*(struct member *const *)a)->process->record, second->pid_space,
                        second->pid);
}

static int child_against_member(const void *child, const void *member)
{
    const struct opening *record = child;
    return -compare_pids(&(*(struct member *const *)member)->process->record, record->pid_space,
                         record->parent_pid);
}

static void find_parents(struct member *members, size_t count)
{
    struct member **sorted = allocate(count * sizeof(struct member *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &members[i];
    qsort(sorted, count, sizeof(struct member *), by_pid);
    for (struct member *at = members; at < members + count; at++) {
        struct member **parent = bsearch(&at->process->record, sorted, count,
                                         sizeof(struct member *), child_against_member);
        /* A launcher's ranks are not its workers. */
        if (parent && *parent != at && (*parent)->rank == at->rank &&
            (*parent)->restarts == at->restarts)
            at->parent = (*parent)->process;
    }
    free(sorted);
}

static bool is_own_mistake(const struct process *process)
{
    const struct blame *blame = &process->blame;
    return blame->kind == BLAME_END && blame->suspicion == SUSPECT_OWN &&
           (blame->trigger == TRIGGER_SIGNAL ||
            exception_words(process->exception->chain) & WORDS_MISTAKE);
}

/* A call of the parent's failed when the worker was gone, or its context was poisoned. */
static bool has_own_failed_call(const struct process *parent, const struct process *worker)
{
    if (!process_is_suspect(parent) || parent->blame.suspicion < SUSPECT_IDLE)
        return false;
    if (cause_has(parent->root->cause, TRAIT_PERMANENT) &&
        !(process_is_suspect(worker) && cause_has(worker->root->cause, TRAIT_PERMANENT)))
        return true;
    return !parent->root->failure.is_probe &&
           process_failed_at_ns(parent) > worker->record.started_ns + worker->last_ns;
}

static bool was_outlived_by_parent(const struct process *worker, const struct process *parent)
{
    enum fate fate = process_fate(parent);
    /* Workers are stopped, and exit with a status, as a matter of course. */
    if (worker->blame.suspicion == SUSPECT_STOPPED ||
        (worker->blame.kind == BLAME_END && worker->blame.trigger == TRIGGER_EXIT) ||
        is_own_mistake(parent) || has_own_failed_call(parent, worker) ||
        (worker->blame.kind == BLAME_END && (fate == FATE_FINISHED || fate == FATE_RUNNING)))
        return true;
    /* A parent that fails for its worker may notice that only some steps later. */
    enum suspect_level suspicion = parent->blame.suspicion;
    return (suspicion == SUSPECT_OWN || suspicion == SUSPECT_STOPPED) &&
           parent->record.started_ns + parent->allocated_ns >
               worker->record.started_ns + worker->last_ns &&
           parent->allocated_ns > 0;
}

/* A pool's worker hands its exception to the parent, and is then stopped or exits with 0. */
static bool has_handed_on(const struct process *worker, const struct process *parent)
{
    const struct incident *root = worker->root;
    if (!root || !parent->exception || parent->blame.kind != BLAME_END)
        return false;
    struct exception_chain chain =
        exception_read_chain(parent->exception->chain, parent->exception->chain_count);
    return exception_came_from(&chain, &root->failure, false,
                               root->worked_ns > root->tally.last_ns);
}

/* Where only their order ties its end to the run's. */
static const char *doubt_about(const struct member *member, bool is_tied)
{
    const struct process *parent = member->parent;
    if (member->is_superseded)
        return "its script went on to another step after that";
    if (parent && !is_tied && parent->exception && parent->blame.kind == BLAME_END &&
        parent->blame.suspicion == SUSPECT_OWN)
        return "its parent then raised an exception, which may have a reason of its own";
    return NULL;
}

void job_mark_suspects(struct run *run, struct member *members)
{
    find_parents(members, run->process_count);
    for (size_t i = 0; i < run->process_count; i++) {
        struct member *at = &members[i];
        struct process *process = &run->processes[i];
        bool is_tied = at->parent && has_handed_on(process, at->parent);
        if (is_tied)
            process->blame = (struct blame){BLAME_INCIDENT, .suspicion = SUSPECT_OWN,
                                            .incident = (int64_t)process->root->tally.id};
        at->doubt = doubt_about(at, is_tied);
        /* A rank's peers can't go on without it, whatever else its script runs afterwards. */
        bool is_out = at->is_excused || at->is_restarted || at->is_retried ||
                      (at->is_superseded && !KNOWN(at->rank)) ||
                      (at->parent && !is_tied && was_outlived_by_parent(process, at->parent));
        at->suspicion = is_out ? SUSPECT_NONE : process->blame.suspicion;
        /* CUWHY_HANG_EXIT ended it. */
        if (process->watch.is_ended > 0 && at->suspicion == SUSPECT_BARE)
            at->suspicion = SUSPECT_STOPPED;
    }
}

/* Whether it used the GPU, and was not just brought down by what another had done. */
static bool is_whole_step(const struct process *process)
{
    enum suspect_level suspicion = process->blame.suspicion;
    bool has_used_gpu = process->incident_count > 0;
    for (int i = 0; i < DEVICE_LIMIT; i++)
        has_used_gpu |= process->devices[i] != NULL;
    return has_used_gpu && (process_exit_status(process) == 0 || suspicion >= SUSPECT_BARE);
}

/* The part of a command that names its program: "./train", or "python -u train.py". */
static size_t program_length(const char *command)
{
    const char *end = command + strcspn(command, " ");
    const char *slash = memrchr(command, '/', end - command);
    bool needs_script = text_starts_with(slash ? slash + 1 : command, "python");
    for (; needs_script && *end; end += 1 + strcspn(end + 1, " "))
        needs_script = end[1] == '-';
    return end - command;
}

static bool is_good_retry(const struct process *later, const struct process *step)
{
    size_t length = program_length(step->record.command);
    return process_exit_status(later) == 0 && length == program_length(later->record.command) &&
           strncmp(step->record.command, later->record.command, length) == 0;
}

void job_mark_superseded(struct member **tree, size_t count)
{
    const struct member *last = NULL;
    for (size_t i = 0; i < count; i++) {
        if (is_whole_step(tree[i]->process) &&
            (!last || tree[i]->process->record.started_ns > last->process->record.started_ns))
            last = tree[i];
    }
    for (size_t i = 0; last && i < count; i++) {
        int64_t ended_ns = process_ended_at_ns(tree[i]->process);
        tree[i]->is_superseded = KNOWN(ended_ns) && ended_ns < last->process->record.started_ns &&
                                 process_clock(tree[i]->process) == process_clock(last->process);
        /* Where nobody saw the script end, ranks.c weighs its steps by their length. */
        tree[i]->is_retried = tree[i]->is_superseded && tree[i]->process->reaped.run_failed > 0 &&
                              is_good_retry(last->process, tree[i]->process);
    }
}

static int weight_of(const struct process *process)
{
    return process->blame.kind == BLAME_INCIDENT ? cause_weight(process->root->cause)
                                                 : cause_weight(CAUSE_PROGRAM_ERROR);
}

bool member_is_likelier(const struct member *member, const struct member *best)
{
    if (!best)
        return true;
    if (member->suspicion != best->suspicion)
        return member->suspicion > best->suspicion;
    if (member->is_superseded != best->is_superseded)
        return best->is_superseded;
    /* A failed call that is not understood still says more than what others raised after it. */
    if (member->process->blame.kind == best->process->blame.kind &&
        weight_of(member->process) != weight_of(best->process))
        return weight_of(member->process) > weight_of(best->process);
    return process_failed_at_ns(member->process) < process_failed_at_ns(best->process);
}
