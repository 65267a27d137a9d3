/* From NCCL's calls to the table of communicators. An operation is noted before its call, which may
 * itself wait for other ranks. A call outside a group is a group of one. */
#include "track/collectives.h"

#include "base/modules.h"
#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "cuda/operations.h"
#include "stacks/launch_site.h"
#include "track/communicators.h"
#include "track/contexts.h"
#include "track/launches.h"
#include "track/request.h"

#define UNIQUE_ID_BYTES 128
#define NO_COLOR (-1)
#define SHRINK_ABORT 1
/* 0, 1 and 2 name the default streams of whichever context is current. */
#define LAST_DEFAULT_STREAM 2

static __thread uint32_t group_depth __attribute__((tls_model("initial-exec")));

static int64_t int_argument(const struct call *call, enum argument_kind kind)
{
    bool has_one = signature_find(&call->binding->signature, kind) >= 0;
    return has_one ? max_of((int)call_argument(call, kind), UNKNOWN) : UNKNOWN;
}

/* From the library that the call went to, which may be one of several in the process. */
static void *sibling_function(const struct call *call, const char *name)
{
    struct module module;
    bool is_found = modules_find_address((uintptr_t)call->binding->real, &module);
    return is_found ? module_symbol(&module, name, NULL) : NULL;
}

static struct side *subject_of(const struct call *call)
{
    lock_acquire();
    struct side *side = side_find(call_argument(call, ARGUMENT_SUBJECT));
    lock_release();
    return side;
}

static void set_state(const struct call *call, enum communicator_state state)
{
    lock_acquire();
    struct side *side = side_find(call_argument(call, ARGUMENT_SUBJECT));
    /* Closing one that has failed must not hide what stood still then. */
    if (side && side->shown.state == COMMUNICATOR_FAILED && state != COMMUNICATOR_CLOSING)
        side_set_state(side, COMMUNICATOR_ABORTED);
    else if (side && side->shown.state != COMMUNICATOR_FAILED)
        side_set_state(side, state);
    lock_release();
}

/* ---- Batches: what one thread has entered on one communicator, and NCCL has not yet queued. */

static struct entry *batch_of(struct side *side, uint64_t index)
{
    return side_entry(side, side->count - side->batch_count + index);
}

static bool runs_on_gpu(const struct entry *entry)
{
    return entry->operation.kind < OPERATION_CREATE;
}

/* The caller holds the lock. */
static void end_batch(struct side *side, uint64_t ticket)
{
    for (uint64_t i = 0; i < side->batch_count; i++) {
        struct entry *entry = batch_of(side, i);
        entry->end_ticket = ticket;
        entry->operation.progress = OPERATION_FINISHED;
        entry->stage = !runs_on_gpu(entry) ? STAGE_SETTLED : ticket ? STAGE_QUEUED : STAGE_UNMARKED;
    }
    side->batch_count = 0;
    side->is_in_progress = false;
}

/* The caller holds the lock. */
static void add_to_batch(struct side *side, struct operation operation, word stream)
{
    /* The program has moved on without a poll that we saw, or has handed it to another thread. */
    if (side->is_in_progress || side->batch_thread != thread_serial())
        end_batch(side, 0);
    side->batch_thread = thread_serial();
    /* NCCL has all the streams of a group wait for each other, so one stands for all. */
    if (!side->batch_count)
        side->batch_stream = stream;
    side_enter(side, operation);
}

/* The caller holds the lock, which is let go for the calls into the driver. */
static uint64_t take_ticket(struct side *side)
{
    if (!runs_on_gpu(batch_of(side, side->batch_count - 1)))
        return 0;
    word stream = side->batch_stream;
    int64_t device = side->shown.device;
    lock_release();
    bool is_its_stream = stream > LAST_DEFAULT_STREAM || contexts_current_device() == device;
    uint64_t ticket = is_its_stream ? launches_take_ticket(stream) : 0;
    lock_acquire();
    return ticket;
}

static bool has_own_batch(const struct side *side)
{
    return side->batch_count && side->batch_thread == thread_serial();
}

static void start_batches(void)
{
    lock_acquire();
    EACH_SIDE (side) {
        if (!has_own_batch(side) || side->is_in_progress)
            continue;
        uint64_t ticket = take_ticket(side);
        for (uint64_t i = 0; i < side->batch_count; i++) {
            batch_of(side, i)->start_ticket = ticket;
            batch_of(side, i)->stage = STAGE_CALLING;
        }
    }
    lock_release();
}

static bool is_refusal(const struct call *call)
{
    return call_meaning(call) == STATUS_BAD_ARGUMENT;
}

static void end_batches(const struct call *call)
{
    enum status_class meaning = call_meaning(call);
    /* ncclGroupSimulateEnd, the one that takes an argument, runs nothing. */
    bool is_simulated =
        call->binding->row->role == ROLE_GROUP_END && call->binding->signature.word_count;
    lock_acquire();
    EACH_SIDE (side) {
        if (!has_own_batch(side) || side->is_in_progress)
            continue;
        if (is_simulated || is_refusal(call))
            side_withdraw(side, side->batch_count);
        else if (meaning == STATUS_PENDING)
            side->is_in_progress = true;
        else if (meaning == STATUS_SUCCESS)
            end_batch(side, take_ticket(side));
        else
            side_set_state(side, COMMUNICATOR_FAILED);
    }
    lock_release();
}

/* ---- Making communicators */

static struct operation plain_operation(enum operation_kind kind)
{
    return (struct operation){
        kind, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, .stack = launch_site_find(0).stack};
}

static void add_side(uint64_t key, int64_t size, int64_t rank, int64_t device, const word *output)
{
    struct operation creation = plain_operation(OPERATION_CREATE);
    lock_acquire();
    /* A variable that is used again no longer stands for its last communicator. */
    EACH_SIDE (side)
        side->output = side->output == output ? NULL : side->output;
    struct side *side = side_add(key, size, rank);
    if (side) {
        side->shown.device = device;
        side->shown.stack = creation.stack;
        side->output = output;
        side->batch_thread = thread_serial();
        /* A child waits in its parent's split, where the ranks are known. */
        if (KNOWN(rank))
            add_to_batch(side, creation, 0);
    }
    lock_release();
}

static const void *unique_id_of(const struct call *call)
{
    int position = signature_find(&call->binding->signature, ARGUMENT_ID);
    if (position < 0)
        return (const void *)call_argument(call, ARGUMENT_IDS);
    return ID_IS_ON_STACK ? (const void *)&call->words[position]
                          : (const void *)call->words[position];
}

static void create(const struct call *call)
{
    const char *id = unique_id_of(call);
    if (!id || !sys_is_mapped(id, UNIQUE_ID_BYTES))
        return;
    uint64_t key = 0;
    for (size_t at = 0; at < UNIQUE_ID_BYTES; at++)
        key = hash_mix(key, (uint8_t)id[at]);
    add_side(key, int_argument(call, ARGUMENT_RANKS), int_argument(call, ARGUMENT_RANK),
             contexts_current_device(), (const word *)call_argument(call, ARGUMENT_OUT));
}

static void create_all(const struct call *call)
{
    int64_t size = int_argument(call, ARGUMENT_RANKS);
    const word *outputs = (const word *)call_argument(call, ARGUMENT_OUT);
    const int *devices = (const int *)call_argument(call, ARGUMENT_PTR);
    if (size > COMMUNICATOR_LIMIT || (devices && !sys_is_mapped(devices, size * sizeof(*devices))))
        return;
    uint64_t key = hash_mix(sys_now_ns(), (uintptr_t)outputs);
    for (int64_t rank = 0; rank < size; rank++)
        add_side(key, size, rank, devices ? devices[rank] : rank, &outputs[rank]);
}

static void split(const struct call *call)
{
    struct side *parent = subject_of(call);
    if (!parent)
        return;
    struct operation operation = plain_operation(OPERATION_SPLIT);
    int color = (int)call_argument(call, ARGUMENT_INT);
    lock_acquire();
    add_to_batch(parent, operation, 0);
    struct communicator shown = parent->shown;
    lock_release();
    if (color != NO_COLOR)
        add_side(hash_mix(hash_mix(shown.id, shown.splits), color), UNKNOWN, UNKNOWN, shown.device,
                 (const word *)call_argument(call, ARGUMENT_OUT));
}

static void shrink(const struct call *call)
{
    struct side *parent = subject_of(call);
    const int *excluded = (const int *)call_argument(call, ARGUMENT_PTR);
    int64_t count = int_argument(call, ARGUMENT_INT);
    if (!parent || !excluded || count <= 0 || !sys_is_mapped(excluded, count * sizeof(*excluded)))
        return;
    lock_acquire();
    if (call_argument(call, ARGUMENT_FLAGS) & SHRINK_ABORT)
        side_set_state(parent, COMMUNICATOR_FAILED);
    struct communicator shown = parent->shown;
    lock_release();
    /* A sum, as the ranks may list them in any order. */
    uint64_t sum = 0;
    int64_t rank = shown.rank;
    for (int64_t i = 0; i < count; i++) {
        sum += hash_mix(1, excluded[i]);
        rank -= excluded[i] < shown.rank;
    }
    add_side(hash_mix(shown.id, sum), max_of(shown.size - count, UNKNOWN), max_of(rank, UNKNOWN),
             shown.device, (const word *)call_argument(call, ARGUMENT_OUT));
}

/* Only NCCL knows a child's ranks. It complains if it is asked before the child is ready, so this
 * is for one that a call has just made, or that the program is about to use. */
static void ask_for_rank(const struct call *call, word handle)
{
    lock_acquire();
    struct side *side = side_find(handle);
    bool is_unknown = side && !KNOWN(side->shown.rank);
    lock_release();
    if (!is_unknown)
        return;
    int (*count)(word, int *) = sibling_function(call, "ncclCommCount");
    int (*user_rank)(word, int *) = sibling_function(call, "ncclCommUserRank");
    int size, rank;
    if (!count || !user_rank || count(handle, &size) != 0 || user_rank(handle, &rank) != 0)
        return;
    lock_acquire();
    side->shown.size = size;
    side->shown.rank = rank;
    side->moves++;
    lock_release();
}

/* Takes the handles at once, as a wrapper may return them from a variable that is soon gone. */
static void note_outputs(const struct call *call)
{
    const word *outputs = (const word *)call_argument(call, ARGUMENT_OUT);
    bool makes_all = call->binding->row->role == ROLE_COMMUNICATOR_CREATE_ALL;
    int64_t count = makes_all ? int_argument(call, ARGUMENT_RANKS) : 1;
    bool has_failed = call_status(call) != 0 && call_meaning(call) != STATUS_PENDING;
    lock_acquire();
    EACH_SIDE (side) {
        const word *output = side->output;
        if (!output || output < outputs || output >= outputs + count)
            continue;
        if (has_failed)
            side_set_state(side, COMMUNICATOR_ABORTED);
        else if (!group_depth || KNOWN(side->shown.rank))
            side_find(*output);
    }
    lock_release();
    if (call_status(call) == 0 && !group_depth)
        ask_for_rank(call, call_output(call));
}

/* ---- Operations */

static struct operation operation_of(const struct call *call)
{
    struct operation operation = plain_operation(operation_kind_of_call(call->binding->row->name));
    int64_t reduction = int_argument(call, ARGUMENT_REDUCTION);
    operation.elements = max_of((int64_t)call_argument(call, ARGUMENT_ELEMENTS), UNKNOWN);
    operation.type = int_argument(call, ARGUMENT_ELEMENT);
    operation.reduction = reduction < BUILT_IN_REDUCTIONS ? reduction : UNKNOWN;
    operation.peer = int_argument(call, ARGUMENT_RANK);
    return operation;
}

/* NCCL drops an empty collective, so the other ranks need not make it. */
static bool is_dropped(const struct call *call)
{
    return !call_argument(call, ARGUMENT_ELEMENTS) &&
           operation_is_collective(operation_kind_of_call(call->binding->row->name));
}

static void enter(const struct call *call)
{
    struct operation operation = operation_of(call);
    word stream = call_argument(call, ARGUMENT_STREAM);
    bool is_captured = captures_include(stream, call->binding->row);
    lock_acquire();
    struct side *side = side_find(call_argument(call, ARGUMENT_SUBJECT));
    if (side && is_captured) {
        side->shown.uncounted++;
        side->moves++;
    } else if (side && side->shown.state <= COMMUNICATOR_CLOSING) {
        side_write_first(side);
        add_to_batch(side, operation, stream);
    }
    lock_release();
}

static void withdraw_last(const struct call *call)
{
    lock_acquire();
    struct side *side = side_find(call_argument(call, ARGUMENT_SUBJECT));
    if (side && has_own_batch(side))
        side_withdraw(side, 1);
    lock_release();
}

/* -1 unless this is a poll that has succeeded. */
static int polled_result(const struct call *call)
{
    const int *result = (const int *)call_argument(call, ARGUMENT_OUT);
    bool is_poll = call->binding->row->role == ROLE_COMMUNICATOR_POLL;
    return is_poll && result && call_status(call) == 0 ? *result : -1;
}

/* What a call that doesn't block has begun is queued once a poll no longer says "in progress". */
static void note_poll(const struct call *call)
{
    if (polled_result(call) != 0)
        return;
    lock_acquire();
    struct side *side = side_find(call_argument(call, ARGUMENT_SUBJECT));
    if (side && side->is_in_progress && has_own_batch(side))
        end_batch(side, take_ticket(side));
    /* Another thread can't know that the stream still exists, and leaves the mark to the first. */
    for (uint64_t i = 0; side && side->is_in_progress && i < side->batch_count; i++)
        batch_of(side, i)->stage = STAGE_UNMARKED;
    lock_release();
}

void collectives_before(const struct call *call)
{
    switch (call->binding->row->role) {
    case ROLE_COMMUNICATOR_CREATE:
        create(call);
        break;
    case ROLE_COMMUNICATOR_CREATE_ALL:
        create_all(call);
        break;
    case ROLE_COMMUNICATOR_SPLIT:
        ask_for_rank(call, call_argument(call, ARGUMENT_SUBJECT));
        split(call);
        break;
    case ROLE_COMMUNICATOR_SHRINK:
        shrink(call);
        break;
    case ROLE_COLLECTIVE:
        ask_for_rank(call, call_argument(call, ARGUMENT_SUBJECT));
        if (!is_dropped(call))
            enter(call);
        break;
    case ROLE_GROUP_END:
        group_depth -= group_depth > 0;
        break;
    case ROLE_COMMUNICATOR_FINALIZE:
    case ROLE_COMMUNICATOR_DESTROY:
        return set_state(call, COMMUNICATOR_CLOSING);
    case ROLE_COMMUNICATOR_ABORT:
        return set_state(call, COMMUNICATOR_ABORTED);
    default:
        return;
    }
    if (!group_depth)
        start_batches();
}

void collectives_after(const struct call *call)
{
    switch (call->binding->row->role) {
    case ROLE_GROUP_START:
        group_depth += call_status(call) == 0;
        return;
    case ROLE_COMMUNICATOR_POLL:
        return note_poll(call);
    case ROLE_COMMUNICATOR_DESTROY:
        return set_state(call, COMMUNICATOR_DESTROYED);
    case ROLE_COMMUNICATOR_FINALIZE:
    case ROLE_COMMUNICATOR_ABORT:
        return;
    case ROLE_COLLECTIVE:
        if (group_depth && is_refusal(call) && !is_dropped(call))
            withdraw_last(call);
        break;
    case ROLE_GROUP_END:
        break;
    default:
        note_outputs(call);
    }
    if (!group_depth)
        end_batches(call);
}

/* ---- Failures */

int collectives_take_async_error(const struct call *call)
{
    int error = polled_result(call);
    enum status_class meaning = status_classify(LIBRARY_NCCL, UNKNOWN, error);
    if (meaning == STATUS_SUCCESS || meaning == STATUS_PENDING)
        return 0;
    lock_acquire();
    struct side *side = side_find(call_argument(call, ARGUMENT_SUBJECT));
    bool is_new = side && !side->has_told_failure;
    if (is_new) {
        side->has_told_failure = true;
        side_set_state(side, COMMUNICATOR_FAILED);
    }
    lock_release();
    return is_new ? error : 0;
}

void collectives_take_message(const struct call *call, char *buffer, size_t size)
{
    /* Reading it doesn't clear it. */
    const char *(*last_error)(word) = sibling_function(call, "ncclGetLastError");
    const char *message = last_error ? last_error(0) : NULL;
    text_copy(buffer, size, message ? message : "");
    text_clean(buffer);
}
