/* From the root of a run's waits to the evidence for its verdict. */
#include "job/waits.h"

#include "cuda/operations.h"
#include "job/activity.h"
#include "job/runs.h"
#include "model/named_stack.h"
#include "model/threads.h"

static struct site site_of(const struct process *process, int64_t id)
{
    struct site site = NO_SITE;
    struct named_stack stack = stack_name(process, id, NAME_OWN);
    if (stack.depth) {
        /* Sentences say "at" before a site, so the line comes first, as it does for Python. */
        struct frame frame = stack.frames[stack.own_frame];
        char text[FRAME_TEXT_BYTES];
        frame.is_python = frame.file[0] != '\0';
        frame_text(&frame, text);
        TEXT_COPY(site.where, text);
        text_clean(site.where);
        site.stack = id;
        site.is_python = stack.frames[stack.own_frame].is_python;
    }
    stack_free(&stack);
    return site;
}

static bool is_in_same_wait(const struct party *party, const void *context)
{
    const struct wait_root *root = context;
    const struct operation *own = party->unfinished;
    if (party == root->waiter || party == root->odd)
        return party == root->waiter;
    return own && !operation_is_between_peers(own->kind) && own->kind == root->operation->kind &&
           own->number == root->operation->number;
}

static bool is_as_odd(const struct party *party, const void *context)
{
    const struct wait_root *root = context;
    if (party == root->odd || root->has_left || !party_holds_up(party, root->waiter))
        return party == root->odd;
    const struct party *elsewhere = root->odd->blocked_in;
    return party->blocked_in ? elsewhere && party->blocked_in->joined == elsewhere->joined
                             : !elsewhere;
}

static bool has_entered_alike(const struct party *party, const void *context)
{
    const struct operation *operation = context;
    const struct operation *own = membership_collective(party->membership, operation->number);
    return own && operations_match(own, operation);
}

static bool is_party(const struct party *party, const void *other)
{
    return party == other;
}

static struct wait_side side_of(const struct party *party, const struct operation *operation,
                                bool (*counts)(const struct party *, const void *),
                                const void *context)
{
    struct wait_side side = {.operation = {.kind = UNKNOWN, .elements = UNKNOWN}, .site = NO_SITE};
    side.ranks = joined_name_ranks(party->joined, counts, context, &side.count);
    if (operation) {
        side.operation = *operation;
        side.site = site_of(party->process, operation->stack);
    }
    return side;
}

static struct wait_side side_of_difference(const struct party *party,
                                           const struct operation *operation)
{
    return operation_is_collective(operation->kind)
               ? side_of(party, operation, has_entered_alike, operation)
               : side_of(party, operation, is_party, party);
}

static void describe_sides(const struct wait_root *root, struct waits_evidence *evidence)
{
    if (root->reason == WAIT_DIFFERENT) {
        evidence->waiting = side_of_difference(root->waiter, root->operation);
        evidence->odd = side_of_difference(root->odd, root->odd_operation);
        return;
    }
    evidence->waiting = side_of(root->waiter, root->operation, is_in_same_wait, root);
    if (root->odd) {
        evidence->odd = side_of(root->odd, root->odd_operation, is_as_odd, root);
    } else if (root->process) {
        evidence->odd = (struct wait_side){.count = 1, .operation.kind = UNKNOWN, .site = NO_SITE};
        TEXT_SET(evidence->odd.ranks.text, "rank %d", (int)place_of(&root->process->record).rank);
    }
}

static bool is_closing(const struct party *party)
{
    return party && (party_side(party)->state == COMMUNICATOR_CLOSING ||
                     party_side(party)->state == COMMUNICATOR_DESTROYED);
}

/* A rank that is taken down with the job does so from where it was: its wait on the host raises an
 * exception, or a signal finds its stack, which for a C program nothing else shows. */
static struct site place_of_end(const struct process *process)
{
    if (process->exception)
        return site_of(process, process->exception->chain[0].site.stack);
    bool is_main_thread = process->signal && process->signal->tid == process->record.pid;
    return site_of(process, is_main_thread ? process->signal->site.stack : UNKNOWN);
}

static void describe_place(const struct process *process, struct waits_evidence *evidence)
{
    struct whereabouts where = whereabouts_of(process_threads(process));
    const struct site *site = where.thread ? &where.thread->site : &NO_SITE;
    evidence->odd.site = site->where[0] ? *site : site_of(process, site->stack);
    if (!evidence->odd.site.where[0] || process->exception)
        evidence->odd.site = place_of_end(process);
    if (!where.thread)
        return;
    evidence->doing = thread_doing(where.thread);
    if (where.waiter)
        TEXT_JOIN(evidence->doing.text, ", ", "in a %s that its main thread waits for at %s",
                  where.thread->pid > 0 ? "worker" : "thread", where.waiter->site.where);
    if (process->watch.state > WATCH_WORKING)
        evidence->still_ns = process->watch.lasted_ns;
    else
        TEXT_JOIN(evidence->doing.text, ", ", "and still giving its GPU work");
}

static void describe_odd_process(const struct wait_root *root, struct waits_evidence *evidence)
{
    const struct process *process = root->process;
    evidence->process = job_name_process(process);
    const struct operation *last = memberships_last_operation(process, NULL);
    evidence->last_site = site_of(process, last ? last->stack : UNKNOWN);
    evidence->skipped = site_of(process, root->skipped ? root->skipped->stack : UNKNOWN);
    evidence->ended_well = root->has_left || is_closing(root->odd);
    if (root->has_left)
        TEXT_COPY(evidence->fate.text, "exited with status 0");
    if (!root->has_left && !root->odd_operation)
        describe_place(process, evidence);
}

static void describe_others(const struct run *run, const struct wait_root *root,
                            struct waits_evidence *evidence)
{
    const struct communicators *communicators = &run->job.communicators;
    const struct joined *joined = root->waiter->joined;
    for (size_t i = 0; i < communicators->party_count; i++) {
        const struct party *party = &communicators->parties[i];
        if (party->joined == joined && operation_is_collective(root->operation->kind)) {
            const struct operation *own =
                membership_collective(party->membership, root->operation->number);
            evidence->finished_count += own && own->progress == OPERATION_FINISHED;
        }
        bool is_told = party->joined == joined &&
                       (root->reason == WAIT_DIFFERENT || is_in_same_wait(party, root));
        if (party->blocked_in != party || is_told || party->process == root->process)
            continue;
        if (!evidence->indirect.count++) {
            evidence->indirect.operation = *party->unfinished;
            evidence->indirect.site = site_of(party->process, party->unfinished->stack);
        }
    }
}

static void judge(const struct run *run, struct verdict *verdict)
{
    struct wait_root root;
    waits_find_root(run, &root);
    const struct joined *joined = root.waiter->joined;
    struct waits_evidence evidence = {
        .reason = root.reason,
        .size = joined->size,
        .waited_ns = membership_waited_ns(root.waiter->process, root.waiter->membership),
        .has_uncounted = joined->has_uncounted,
        .is_guess = root.is_guess || activity_awaited(run) != ACTIVITY_STUCK};
    /* Where the missing rank is known, more traces could not clear it. */
    if (!root.process)
        evidence.untraced_count = joined->size - (int64_t)joined->party_count;
    describe_sides(&root, &evidence);
    if (root.process)
        describe_odd_process(&root, &evidence);
    describe_others(run, &root, &evidence);
    diagnose_waits(&evidence, verdict);
}

bool waits_find_standstill(struct run *run, struct standstill *found)
{
    struct wait_root root;
    if (!waits_find_root(run, &root) || activity_is_no_hang(activity_awaited(run)))
        return false;
    bool has_died = root.has_left && process_fate(root.process) != FATE_FINISHED;
    bool is_named = root.process && (root.has_left || !root.waiter->joined->has_uncounted);
    *found = (struct standstill){is_named ? root.process : root.waiter->process, .noted_ns = 0,
                                 .judge = has_died ? NULL : judge};
    return true;
}
