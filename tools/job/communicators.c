#include "job/communicators.h"

#include "cuda/operations.h"
#include "job/steps.h"
#include "util/common.h"

#include <inttypes.h>
#include <stdlib.h>

/* More than a record holds, so that the collectives of ranks that are some steps apart all fit. */
#define COMPARED_LIMIT 256
#define LIST_LENGTH 36

static int by_id_and_rank(const void *a, const void *b)
{
    const struct communicator *first = party_side(a);
    const struct communicator *second = party_side(b);
    return first->id != second->id ? ORDER(first->id, second->id)
                                   : ORDER(first->rank, second->rank);
}

static int rank_against_party(const void *rank, const void *party)
{
    return ORDER(*(const int64_t *)rank, party_side(party)->rank);
}

static int by_number(const void *a, const void *b)
{
    return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

const struct party *joined_party(const struct joined *joined, int64_t rank)
{
    return bsearch(&rank, joined->parties, joined->party_count, sizeof(struct party),
                   rank_against_party);
}

int64_t party_label(const struct party *party)
{
    return party->joined->has_job_ranks ? party->job_rank : party_side(party)->rank;
}

static void list_parties(struct communicators *communicators, const struct member *member)
{
    const struct process *process = member->process;
    /* A trace that stopped recording has an old state, which would pass for the last. */
    if (member->is_restarted || process_lost(process, LOSS_EVENTS))
        return;
    for (size_t i = 0; i < process->membership_count; i++) {
        const struct communicator *side = &process->memberships[i].communicator;
        if (KNOWN(side->id) && KNOWN(side->rank) && side->rank < side->size)
            *APPEND(communicators->parties, communicators->party_count) =
                (struct party){process, &process->memberships[i], .job_rank = member->rank};
    }
}

static bool has_distinct_job_ranks(const struct joined *joined)
{
    int64_t *ranks = allocate(joined->party_count * sizeof(*ranks));
    for (size_t i = 0; i < joined->party_count; i++)
        ranks[i] = joined->parties[i].job_rank;
    qsort(ranks, joined->party_count, sizeof(*ranks), by_number);
    bool are_distinct = KNOWN(ranks[0]);
    for (size_t i = 1; i < joined->party_count; i++)
        are_distinct &= ranks[i] != ranks[i - 1];
    free(ranks);
    return are_distinct;
}

static int64_t find_mismatch(const struct joined *joined)
{
    const struct operation *seen[COMPARED_LIMIT] = {0};
    int64_t first = 0;
    for (const struct party *at = joined->parties; at < joined->parties + joined->party_count;
         at++) {
        for (size_t i = 0; i < at->membership->operation_count; i++) {
            const struct operation *own = &at->membership->operations[i];
            if (!operation_is_collective(own->kind) || own->number <= 0)
                continue;
            const struct operation **other = &seen[own->number % COMPARED_LIMIT];
            if (!*other || (*other)->number < own->number)
                *other = own;
            else if ((*other)->number == own->number && !operations_match(*other, own))
                first = first ? min_of(first, own->number) : own->number;
        }
    }
    return first;
}

/* Without marks, all that shows an operation to be unfinished is a peer that has not entered it. */
static bool lacks_partner(const struct party *party, const struct operation *operation)
{
    if (operation_is_collective(operation->kind))
        return operation->number > party->joined->least_entered ||
               operation->number == party->joined->mismatch;
    const struct party *peer =
        operation->kind == OPERATION_RECEIVE ? joined_party(party->joined, operation->peer) : NULL;
    int64_t sent = peer ? membership_peer(peer->membership, party_side(party)->rank).sent : UNKNOWN;
    return KNOWN(sent) && sent < operation->number;
}

static const struct operation *find_unfinished(const struct party *party)
{
    const struct membership *membership = party->membership;
    if (membership_was_outlived(party->process, membership))
        return NULL;
    for (size_t i = 0; i < membership->operation_count; i++) {
        const struct operation *operation = &membership->operations[i];
        if (operation->progress == OPERATION_RUNNING ||
            (!KNOWN(operation->progress) && party_side(party)->state != COMMUNICATOR_DESTROYED &&
             lacks_partner(party, operation)))
            return operation;
    }
    return NULL;
}

/* The latest collective that no rank can finish unless all have entered it, and that one has. */
static int64_t reached_by_all(const struct joined *joined)
{
    int64_t number = 0;
    for (size_t at = 0; at < joined->party_count && !joined->has_uncounted; at++) {
        const struct membership *membership = joined->parties[at].membership;
        for (size_t i = 0; i < membership->operation_count; i++) {
            const struct operation *own = &membership->operations[i];
            if (own->progress == OPERATION_FINISHED &&
                (uint64_t)own->kind <= OPERATION_REDUCE_SCATTER)
                number = max_of(number, own->number);
        }
    }
    return number;
}

static void sum_up(struct joined *joined)
{
    joined->least_entered = UNLIMITED;
    for (size_t i = 0; i < joined->party_count; i++) {
        const struct communicator *side = party_side(&joined->parties[i]);
        joined->parties[i].joined = joined;
        joined->least_entered = min_of(joined->least_entered, side->entered);
        joined->most_entered = max_of(joined->most_entered, side->entered);
        /* With NCCL_COMM_ID, two communicators may have one ID. */
        joined->has_uncounted |= side->uncounted > 0 || side->size != joined->size ||
                                 (i && side->rank == party_side(&joined->parties[i - 1])->rank);
    }
    joined->has_job_ranks = has_distinct_job_ranks(joined);
    joined->mismatch = joined->has_uncounted ? 0 : find_mismatch(joined);
    /* A rank that was killed has gone further than its trace tells. */
    int64_t reached = joined->mismatch ? 0 : reached_by_all(joined);
    joined->least_entered = max_of(joined->least_entered, reached);
    for (size_t i = 0; i < joined->party_count; i++) {
        struct party *party = &joined->parties[i];
        party->unfinished = party_side(party)->entered < reached ? NULL : find_unfinished(party);
    }
}

static int trouble_of(const struct joined *joined)
{
    bool has_unfinished = false;
    for (size_t i = 0; i < joined->party_count && !has_unfinished; i++)
        has_unfinished = joined->parties[i].unfinished;
    return 2 * (joined->mismatch > 0) + has_unfinished;
}

static int by_interest(const void *a, const void *b)
{
    const struct joined *first = a;
    const struct joined *second = b;
    int order = ORDER(second->trouble, first->trouble);
    order = order ? order : ORDER(second->size, first->size);
    order = order ? order : ORDER(first->parties->job_rank, second->parties->job_rank);
    return order ? order
                 : ORDER(party_side(first->parties)->slot, party_side(second->parties)->slot);
}

static int by_gpu_and_age(const void *a, const void *b)
{
    const struct party *first = *(struct party *const *)a;
    const struct party *second = *(struct party *const *)b;
    int order = ORDER(first->process, second->process);
    order = order ? order : ORDER(party_side(first)->device, party_side(second)->device);
    return order ? order
                 : ORDER(first->unfinished ? first->unfinished->serial : INT64_MAX,
                         second->unfinished ? second->unfinished->serial : INT64_MAX);
}

static void find_blocks(struct communicators *communicators)
{
    struct party **sorted = allocate(communicators->party_count * sizeof(struct party *));
    for (size_t i = 0; i < communicators->party_count; i++)
        sorted[i] = &communicators->parties[i];
    qsort(sorted, communicators->party_count, sizeof(struct party *), by_gpu_and_age);
    const struct party *first = sorted[0];
    for (size_t i = 0; i < communicators->party_count; i++) {
        if (sorted[i]->process != first->process ||
            party_side(sorted[i])->device != party_side(first)->device)
            first = sorted[i];
        sorted[i]->blocked_in = first->unfinished ? first : NULL;
    }
    free(sorted);
}

void communicators_join(struct communicators *communicators, const struct run *run,
                        const struct member *members)
{
    for (size_t i = 0; i < run->process_count; i++)
        list_parties(communicators, &members[i]);
    if (!communicators->party_count)
        return;
    struct party *last = communicators->parties + communicators->party_count;
    qsort(communicators->parties, communicators->party_count, sizeof(*last), by_id_and_rank);
    for (struct party *start = communicators->parties, *end = start; start < last; start = end) {
        while (end < last && party_side(end)->id == party_side(start)->id)
            end++;
        struct joined *joined = APPEND(communicators->all, communicators->count);
        *joined = (struct joined){party_side(start)->size, start, .party_count = end - start};
        sum_up(joined);
        joined->trouble = trouble_of(joined);
    }
    qsort(communicators->all, communicators->count, sizeof(struct joined), by_interest);
    /* Growing and sorting have moved them. */
    for (struct joined *at = communicators->all; at < communicators->all + communicators->count;
         at++) {
        for (size_t i = 0; i < at->party_count; i++)
            at->parties[i].joined = at;
    }
    find_blocks(communicators);
}

void communicators_free(struct communicators *communicators)
{
    free(communicators->all);
    free(communicators->parties);
}

static struct line name_ranks(const int64_t *labels, size_t count)
{
    struct rank *ranks = allocate(count * sizeof(*ranks));
    struct rank_group group = {allocate(count * sizeof(struct rank *)), .count = count};
    for (size_t i = 0; i < count; i++) {
        ranks[i].number = labels[i];
        group.ranks[i] = &ranks[i];
    }
    struct line name = count ? job_name_group(&group, LIST_LENGTH) : (struct line){""};
    free(group.ranks);
    free(ranks);
    return name;
}

struct line joined_name_ranks(const struct joined *joined,
                              bool (*counts)(const struct party *, const void *),
                              const void *context, int64_t *count)
{
    int64_t *labels = allocate(joined->party_count * sizeof(*labels));
    *count = 0;
    for (size_t i = 0; i < joined->party_count; i++) {
        if (!counts || counts(&joined->parties[i], context))
            labels[(*count)++] = party_label(&joined->parties[i]);
    }
    qsort(labels, *count, sizeof(*labels), by_number);
    struct line name = name_ranks(labels, *count);
    free(labels);
    return name;
}

static bool is_in_same(const struct party *party, const void *operation)
{
    const struct operation *other = operation;
    return party->unfinished && party->unfinished->kind == other->kind &&
           party->unfinished->number == other->number;
}

struct line joined_tell(const struct joined *joined)
{
    int64_t count;
    struct line words = joined_name_ranks(joined, NULL, NULL, &count);
    if (count < joined->size)
        TEXT_APPEND(words.text, " and %" PRId64 " without a trace", joined->size - count);
    TEXT_APPEND(words.text, ": %" PRId64, max_of(joined->least_entered, 0));
    if (joined->most_entered > joined->least_entered)
        TEXT_APPEND(words.text, " to %" PRId64, joined->most_entered);
    TEXT_APPEND(words.text, " collective%s%s", PLURAL(joined->most_entered),
                joined->has_uncounted ? ", and more that can't be counted" : "");
    if (joined->mismatch)
        TEXT_APPEND(words.text, "; number %" PRId64 " differs between ranks", joined->mismatch);
    for (size_t i = 0; i < joined->party_count; i++) {
        const struct operation *operation = joined->parties[i].unfinished;
        if (operation) {
            TEXT_APPEND(words.text, "; %s in %s",
                        joined_name_ranks(joined, is_in_same, operation, &count).text,
                        operation_name(operation).text);
            break;
        }
    }
    return words;
}
