#include "job/waits.h"

#include "cuda/operations.h"
#include "job/runs.h"
#include "model/threads.h"
#include "util/common.h"

#include <stdlib.h>

/* A healthy job that is ended from outside is nearly always in some collective, but not so long. */
#define NOTABLE_WAIT_NS SECOND_NS
/* How late the watcher may notice that something has changed. */
#define WATCHER_LAG_NS SECOND_NS

/* ---- Who has waited in vain */

static bool tells_of_timeout(const char *message)
{
    return strcasestr(message, "timeout") || strcasestr(message, "timed out");
}

/* Whether the framework's own watchdog ended the wait, before CUWHY_HANG had passed. */
static bool has_given_up(const struct party *party)
{
    const struct process *process = party->process;
    if (membership_waited_ns(process, party->membership) < NOTABLE_WAIT_NS)
        return false;
    if (process->exception)
        return tells_of_timeout(process->exception->chain[0].message);
    return process->signal ? crash_is_watchdogs(process->signal)
                           : party_side(party)->state == COMMUNICATOR_ABORTED;
}

static bool has_waited_long(const struct party *party)
{
    return party->unfinished && party_side(party)->is_current > 0 &&
           process_exit_status(party->process) != 0 &&
           (party->process->watch.is_overdue > 0 || has_given_up(party));
}

static bool has_failed(const struct party *party)
{
    return party_side(party)->state >= COMMUNICATOR_FAILED &&
           process_exit_status(party->process) != 0 &&
           !membership_was_outlived(party->process, party->membership);
}

static bool has_failed_in_nccl(const struct party *party)
{
    for (size_t i = 0; i < party->process->incident_count && has_failed(party); i++) {
        if (incident_evidence(&party->process->incidents[i])->call.library == LIBRARY_NCCL)
            return true;
    }
    return false;
}

static bool has_lost_peer(const struct party *party)
{
    const struct process *process = party->process;
    for (size_t i = 0; i < process->incident_count && has_failed(party); i++) {
        enum cause cause = process->incidents[i].cause;
        if (cause == CAUSE_COLLECTIVE_TIMEOUT || cause == CAUSE_COLLECTIVE_MISMATCH)
            return true;
    }
    return false;
}

static int64_t waited_ns(const struct party *party)
{
    return membership_waited_ns(party->process, party->membership);
}

static const struct party *longest_waiter(const struct communicators *communicators,
                                          bool (*counts)(const struct party *))
{
    const struct party *longest = NULL;
    for (size_t i = 0; i < communicators->party_count; i++) {
        const struct party *party = &communicators->parties[i];
        if (party->unfinished && counts(party) &&
            (!longest || waited_ns(party) > waited_ns(longest)))
            longest = party;
    }
    return longest;
}

static bool was_cut_short(const struct party *party)
{
    return party->process->watch.is_ended > 0 || has_given_up(party);
}

bool waits_were_cut_short(const struct run *run)
{
    return longest_waiter(&run->job.communicators, was_cut_short);
}

/* ---- Who is waited for */

static bool lacks_other_side(const struct party *other, const struct party *waiter)
{
    const struct operation *operation = waiter->unfinished;
    struct peer_counts own = membership_peer(waiter->membership, party_side(other)->rank);
    struct peer_counts theirs = membership_peer(other->membership, party_side(waiter)->rank);
    if (!KNOWN(theirs.sent) || !KNOWN(theirs.received))
        return false;
    if (operation->kind == OPERATION_EXCHANGE)
        return theirs.received < own.sent || theirs.sent < own.received;
    return operation->peer == party_side(other)->rank &&
           (operation->kind == OPERATION_SEND ? theirs.received : theirs.sent) < operation->number;
}

static bool has_entered(const struct party *other, const struct party *waiter)
{
    const struct operation *operation = waiter->unfinished;
    if (operation_is_collective(operation->kind))
        return party_side(other)->entered >= operation->number;
    if (operation->kind == OPERATION_SPLIT)
        return party_side(other)->splits >= operation->number;
    return !operation_is_between_peers(operation->kind) || !lacks_other_side(other, waiter);
}

/* What `other` has entered to meet the waiter's operation, if that can be told. */
static const struct operation *counterpart(const struct party *other, const struct party *waiter)
{
    const struct operation *own = waiter->unfinished;
    if (operation_is_collective(own->kind))
        return membership_collective(other->membership, own->number);
    for (size_t i = 0;
         own->peer == party_side(other)->rank && i < other->membership->operation_count; i++) {
        const struct operation *theirs = &other->membership->operations[i];
        if (theirs->kind + own->kind == OPERATION_SEND + OPERATION_RECEIVE &&
            theirs->peer == party_side(waiter)->rank && theirs->number == own->number)
            return theirs;
    }
    return NULL;
}

bool party_holds_up(const struct party *other, const struct party *waiter)
{
    if (other == waiter)
        return false;
    if (!has_entered(other, waiter))
        return true;
    const struct operation *theirs = counterpart(other, waiter);
    /* Its record lists only the first of those that are queued. */
    if (!theirs)
        return operation_is_collective(waiter->unfinished->kind) && other->unfinished &&
               operation_is_collective(other->unfinished->kind) &&
               other->unfinished->number < waiter->unfinished->number;
    return theirs->progress == OPERATION_QUEUED;
}

static bool is_needed(const struct party *other, const struct party *waiter)
{
    const struct operation *theirs = counterpart(other, waiter);
    return party_holds_up(other, waiter) || waiter->unfinished->kind == OPERATION_CREATE ||
           (theirs && theirs->progress != OPERATION_FINISHED);
}

/* Whether it ended while the waiter still waited, rather than being taken down with the job. If it
 * outlived the wait, it has been without NCCL's progress for as long. */
static bool has_left(const struct process *process, const struct party *party,
                     const struct party *waiter)
{
    enum fate fate = process_fate(process);
    if (process->watch.is_ended > 0 || process->watch.is_overdue > 0 ||
        (fate == FATE_RUNNING && !process->exception) ||
        (party && (has_lost_peer(party) || has_waited_long(party))))
        return false;
    if (fate == FATE_FINISHED)
        return true;
    bool is_stopped =
        fate == FATE_STOPPED || (process->signal && signal_asks_to_stop(process->signal->number));
    int64_t since_ns =
        is_stopped && party ? party_side(party)->changed_ns : memberships_changed_ns(process);
    int64_t until_ns = process->exception ? process->exception->time_ns : process_alive_ns(process);
    bool is_exact = !is_stopped && (process->exception || process->signal || fate == FATE_EXITED);
    return until_ns - since_ns <
           (is_exact ? waited_ns(waiter) - WATCHER_LAG_NS : waited_ns(waiter) / 2);
}

/* The higher, the nearer to the root. 0 if the waiter doesn't wait for it. */
static int nearness(const struct party *other, const struct party *waiter)
{
    if (other == waiter || !is_needed(other, waiter))
        return 0;
    bool holds_up = party_holds_up(other, waiter);
    if (has_left(other->process, other, waiter)) {
        if (process_fate(other->process) != FATE_FINISHED)
            return 6 + (other->process->exception || other->process->signal);
        return holds_up ? 5 : 0;
    }
    if (!holds_up)
        return 0;
    return other->blocked_in ? 1 : 2 + has_entered(other, waiter);
}

static const struct party *awaited_party(const struct party *waiter, int *best)
{
    const struct joined *joined = waiter->joined;
    const struct party *awaited = NULL;
    const struct party *first = joined->parties, *end = first + joined->party_count;
    /* A pipeline is a chain as long as the communicator, and must not take its square. */
    if (operation_is_between_peers(waiter->unfinished->kind) && KNOWN(waiter->unfinished->peer)) {
        first = joined_party(joined, waiter->unfinished->peer);
        end = first ? first + 1 : NULL;
    }
    *best = 0;
    for (const struct party *other = first; other != end; other++) {
        int near = nearness(other, waiter);
        awaited = near > *best ? other : awaited;
        *best = (int)max_of(near, *best);
    }
    return awaited;
}

/* ---- Skipped operations. A training loop repeats itself, so a rank's own past shows a gap. */

static bool is_like(const struct operation *first, const struct operation *second)
{
    return first->stack == second->stack && operations_match(first, second);
}

/* The last before `operation` from the same place, or NULL. */
static const struct operation *step_before(const struct membership *membership,
                                           const struct operation *operation)
{
    for (const struct operation *at = operation; at && at-- > membership->operations;) {
        if (is_like(at, operation))
            return at;
    }
    return NULL;
}

static int count_between(const struct membership *membership, const struct operation *wanted,
                         const struct operation *from, const struct operation *to,
                         const struct operation **last)
{
    int count = 0;
    for (size_t i = 0; i < membership->operation_count; i++) {
        const struct operation *at = &membership->operations[i];
        if (at->serial > from->serial && at->serial < to->serial && operations_match(at, wanted)) {
            *last = at;
            count++;
        }
    }
    return count;
}

/* `instead`, on `elsewhere`, came after fewer operations like `wanted` than it did a step ago. */
static const struct operation *find_skipped(const struct party *party,
                                            const struct operation *wanted,
                                            const struct party *elsewhere,
                                            const struct operation *instead)
{
    const struct operation *one = step_before(elsewhere->membership, instead);
    const struct operation *two = step_before(elsewhere->membership, one);
    const struct operation *then = NULL, *now = NULL;
    return two && count_between(party->membership, wanted, two, one, &then) >
                       count_between(party->membership, wanted, one, instead, &now)
               ? then
               : NULL;
}

/* ---- Roots */

static int64_t count_alike(const struct joined *joined, const struct operation *operation)
{
    int64_t count = 0;
    for (size_t i = 0; i < joined->party_count; i++) {
        const struct operation *own =
            membership_collective(joined->parties[i].membership, operation->number);
        count += own && operations_match(own, operation);
    }
    return count;
}

static void swap_sides(struct wait_root *root)
{
    *root = (struct wait_root){root->reason, .waiter = root->odd, .operation = root->odd_operation,
                               .odd = root->waiter, .odd_operation = root->operation};
}

/* The odd side is the one that skipped something, or else the smaller. */
static void blame_mismatch(const struct joined *joined, struct wait_root *root)
{
    *root = (struct wait_root){.reason = WAIT_DIFFERENT};
    for (size_t i = 0; i < joined->party_count && !root->odd; i++) {
        const struct party *party = &joined->parties[i];
        const struct operation *own = membership_collective(party->membership, joined->mismatch);
        if (own && !root->waiter) {
            root->waiter = party;
            root->operation = own;
        } else if (own && !operations_match(own, root->operation)) {
            root->odd = party;
            root->odd_operation = own;
        }
    }
    if (!root->odd)
        return;
    if (count_alike(joined, root->odd_operation) > count_alike(joined, root->operation))
        swap_sides(root);
    if (!find_skipped(root->odd, root->operation, root->odd, root->odd_operation) &&
        find_skipped(root->waiter, root->odd_operation, root->waiter, root->operation))
        swap_sides(root);
    root->skipped = find_skipped(root->odd, root->operation, root->odd, root->odd_operation);
    root->process = root->odd->process;
}

/* A mismatch that NCCL got through, in a job that ended otherwise, is not why it ended. */
static bool suffers_from_mismatch(const struct joined *joined)
{
    for (size_t i = 0; joined->mismatch && i < joined->party_count; i++) {
        const struct party *party = &joined->parties[i];
        if (has_failed_in_nccl(party) || has_waited_long(party) ||
            (party->unfinished && party_side(party)->is_current > 0 &&
             process_exit_status(party->process) != 0 && waited_ns(party) >= NOTABLE_WAIT_NS))
            return true;
    }
    return false;
}

/* Only where the communicator is evidently the whole job can a rank that never came be named. */
static const struct process *absent_process(const struct job *job, const struct joined *joined)
{
    if (!job->has_numbers || job->place.size != joined->size)
        return NULL;
    for (size_t i = 0; i < joined->party_count; i++) {
        if (joined->parties[i].job_rank != party_side(&joined->parties[i])->rank)
            return NULL;
    }
    for (size_t i = 0; i < job->rank_count; i++) {
        if (job->ranks[i].number < joined->size && !joined_party(joined, job->ranks[i].number))
            return job->ranks[i].process;
    }
    return NULL;
}

/* Nobody with a trace holds the waiter up. */
static void blame_nobody(const struct run *run, struct wait_root *root)
{
    const struct joined *joined = root->waiter->joined;
    const struct operation *own = root->operation;
    const struct party *peer =
        operation_is_between_peers(own->kind) ? joined_party(joined, own->peer) : NULL;
    const struct operation *theirs = peer ? counterpart(peer, root->waiter) : NULL;
    if (theirs && operation_bytes(theirs) != operation_bytes(own)) {
        root->reason = WAIT_DIFFERENT;
        root->odd = peer;
        root->odd_operation = theirs;
        root->process = peer->process;
    } else if (own->kind == OPERATION_CREATE && (int64_t)joined->party_count < joined->size) {
        root->process = absent_process(&run->job, joined);
        root->reason = root->process ? WAIT_NOT_ENTERED : WAIT_UNTRACED;
        root->has_left = root->process && has_left(root->process, NULL, root->waiter);
    }
}

static bool is_evidently_in_no_call(const struct process *process)
{
    const struct thread_place *thread = whereabouts_of(process_threads(process)).thread;
    return thread && !thread->call[0] && thread->state[0] != 'R';
}

/* Each rank of a cycle waits for the next. The one to blame has skipped something, or is the only
 * one that isn't waiting for its GPU: its unfinished operation is merely one that it began early.
 */
static void blame_cycle(const struct party *start, struct wait_root *root)
{
    struct wait_root idle = {0};
    int idle_count = 0, length = 0, near;
    const struct party *waiter = start;
    do {
        const struct party *odd = awaited_party(waiter, &near);
        const struct operation *instead = odd->blocked_in->unfinished;
        struct wait_root link = {
            WAIT_CYCLE,
            waiter,
            waiter->unfinished,
            odd,
            odd->process,
            instead,
            .skipped = find_skipped(odd, waiter->unfinished, odd->blocked_in, instead)};
        if (!length++ || (link.skipped && !root->skipped))
            *root = link;
        if (!has_entered(odd, waiter) && is_evidently_in_no_call(odd->process) && !idle_count++)
            idle = (struct wait_root){WAIT_NOT_ENTERED, waiter,          waiter->unfinished, odd,
                                      odd->process,     .is_guess = true};
        waiter = odd->blocked_in;
    } while (waiter != start);
    if (!root->skipped && idle_count == 1)
        *root = idle;
}

/* A rank may be awaited on several communicators. Which wait seems the longest changes with each
 * record, so the verdict keeps to the largest communicator. */
static const struct party *widest_wait(const struct communicators *communicators,
                                       const struct party *waiter, const struct party **odd)
{
    int64_t least_ns = waited_ns(waiter) / 2;
    for (size_t i = 0; i < communicators->party_count; i++) {
        const struct party *own = &communicators->parties[i];
        const struct joined *joined = own->joined;
        for (size_t at = 0; own->process == (*odd)->process &&
                            joined->size > waiter->joined->size && at < joined->party_count;
             at++) {
            const struct party *other = &joined->parties[at];
            if (other->blocked_in == other && !has_entered(own, other) &&
                waited_ns(other) >= least_ns) {
                waiter = other;
                *odd = own;
            }
        }
    }
    return waiter;
}

static void follow_chain(const struct run *run, const struct party *waiter, struct wait_root *root)
{
    const struct communicators *communicators = &run->job.communicators;
    bool *is_visited = allocate(communicators->party_count);
    const struct party *odd;
    int near;
    while ((odd = awaited_party(waiter, &near)) && near == 1 &&
           !is_visited[waiter - communicators->parties]) {
        is_visited[waiter - communicators->parties] = true;
        waiter = odd->blocked_in;
    }
    free(is_visited);
    if (odd && near > 1 && !has_entered(odd, waiter))
        waiter = widest_wait(communicators, waiter, &odd);
    *root = (struct wait_root){WAIT_ALIKE, waiter, .operation = waiter->unfinished};
    if (!odd)
        return blame_nobody(run, root);
    if (near == 1)
        return blame_cycle(waiter, root);
    root->odd = odd;
    root->process = odd->process;
    root->has_left = has_left(odd->process, odd, waiter);
    root->is_guess = party_side(odd)->is_current <= 0;
    if (!has_entered(odd, waiter))
        root->reason = WAIT_NOT_ENTERED;
    else
        root->reason = root->has_left ? WAIT_LEFT : WAIT_NOT_STARTED;
}

bool waits_find_root(const struct run *run, struct wait_root *root)
{
    const struct communicators *communicators = &run->job.communicators;
    for (size_t i = 0; i < communicators->count; i++) {
        if (suffers_from_mismatch(&communicators->all[i])) {
            blame_mismatch(&communicators->all[i], root);
            if (root->odd)
                return true;
        }
    }
    const struct party *waiter = longest_waiter(communicators, has_waited_long);
    if (waiter) {
        follow_chain(run, waiter, root);
        return true;
    }
    /* A lost connection comes at once, when any rank may be behind. A rank that has failed is found
     * by its own end. One that has left in good order would be found by nothing else. */
    if (!(waiter = longest_waiter(communicators, has_lost_peer)))
        return false;
    follow_chain(run, waiter, root);
    return root->reason == WAIT_DIFFERENT ||
           (root->has_left && process_fate(root->process) == FATE_FINISHED);
}
