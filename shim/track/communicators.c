/* The table of communicators, how far their operations have come, and when the trace is told. */
#include "track/communicators.h"

#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "core/process.h"
#include "stacks/stacks.h"
#include "trace/loss.h"
#include "trace/writer.h"
#include "track/collectives.h"
#include "track/launches.h"

/* NCCL's unique ID has a 64-bit secret, which so few bits of a hash don't give away. */
#define ID_MASK ((UINT64_C(1) << 44) - 1)
/* A communicator is written once it has been still for a while. That while grows with the records
 * written, so that slow steps don't fill the trace. One that is never still is written too. */
#define FIRST_PATIENCE_NS (50 * MILLISECOND_NS)
#define RECORDS_PER_DOUBLING 32
#define DOUBLING_LIMIT 6
#define BUSY_PERIOD_NS (10 * SECOND_NS)

struct side *sides[COMMUNICATOR_LIMIT];
static atomic_bool is_used;
static atomic_bool has_given_up;
static int64_t last_serial;
static uint64_t all_moves;
static int64_t record_count;

static bool is_gone(const struct side *side)
{
    return side->shown.state == COMMUNICATOR_DESTROYED || side->shown.state == COMMUNICATOR_ABORTED;
}

static bool is_working(const struct side *side)
{
    return side->shown.state <= COMMUNICATOR_CLOSING;
}

static void note_move(struct side *side)
{
    side->moves++;
    all_moves++;
}

/* ---- The table */

/* A fresh slot, or else that of the communicator that has been gone for longest. */
static int64_t take_slot(void)
{
    int64_t oldest = UNKNOWN;
    for (int64_t slot = 0; slot < COMMUNICATOR_LIMIT; slot++) {
        if (!sides[slot])
            return (sides[slot] = sys_map(sizeof(struct side))) ? slot : UNKNOWN;
        if (is_gone(sides[slot]) &&
            (!KNOWN(oldest) || sides[slot]->shown.time_ns < sides[oldest]->shown.time_ns))
            oldest = slot;
    }
    if (KNOWN(oldest))
        memset(sides[oldest], 0, sizeof(struct side));
    return oldest;
}

static bool is_taken(int64_t id, int64_t rank)
{
    EACH_SIDE (side) {
        if (side->shown.id == id && (side->shown.rank == rank && KNOWN(rank)))
            return true;
    }
    return false;
}

struct side *side_add(uint64_t key, int64_t size, int64_t rank)
{
    /* With NCCL_COMM_ID, every communicator has the same unique ID. Their order tells them apart.
     */
    while (is_taken((int64_t)(key & ID_MASK), rank))
        key = hash_mix(key, 1);
    int64_t slot = take_slot();
    if (!KNOWN(slot)) {
        loss_note(LOSS_COMMUNICATORS);
        return NULL;
    }
    is_used = true;
    sides[slot]->shown = (struct communicator){
        .slot = slot, .id = (int64_t)(key & ID_MASK), .size = size, .rank = rank};
    return sides[slot];
}

struct side *side_find(word handle)
{
    if (!handle)
        return NULL;
    EACH_SIDE (side) {
        if (side->handle == handle)
            return side;
    }
    /* After a group, or a call that doesn't block. The variable itself may be gone by now. */
    EACH_SIDE (side) {
        if (side->output && sys_is_mapped(side->output, sizeof(word)) && *side->output == handle) {
            side->handle = handle;
            side->output = NULL;
            return side;
        }
    }
    return NULL;
}

/* ---- Entries */

static struct peer_counts *counts_of(struct side *side, int64_t peer)
{
    for (int64_t probe = 0; KNOWN(peer) && probe < PEER_LIMIT; probe++) {
        struct peer_counts *counts = &side->peers[(peer + probe) % PEER_LIMIT];
        if (!counts->peer)
            *counts = (struct peer_counts){peer + 1, 0, 0};
        if (counts->peer == peer + 1)
            return counts;
    }
    side->shown.lacks_peers = true;
    return NULL;
}

/* The count that numbers this operation, or NULL. */
static int64_t *counter_of(struct side *side, const struct operation *operation)
{
    if (operation_is_collective(operation->kind))
        return &side->shown.entered;
    if (operation->kind == OPERATION_SPLIT)
        return &side->shown.splits;
    bool is_send = operation->kind == OPERATION_SEND;
    struct peer_counts *counts =
        is_send || operation->kind == OPERATION_RECEIVE ? counts_of(side, operation->peer) : NULL;
    if (!counts)
        return NULL;
    return is_send ? &counts->sent : &counts->received;
}

void side_enter(struct side *side, struct operation operation)
{
    int64_t *counter = counter_of(side, &operation);
    operation.number = counter ? ++*counter : UNKNOWN;
    operation.serial = ++last_serial;
    note_move(side);
    /* An all-to-all may be thousands of sends and receives, which the peers' counts tell. */
    struct operation *last = &side_entry(side, side->count - 1)->operation;
    if (side->batch_count && operation_is_between_peers(last->kind) &&
        operation_is_between_peers(operation.kind)) {
        last->kind = OPERATION_EXCHANGE;
        last->number = last->elements = last->type = last->peer = UNKNOWN;
        return;
    }
    *side_entry(side, side->count++) = (struct entry){operation, STAGE_GROUPED, 0, 0};
    side->batch_count = min_of((int64_t)side->batch_count + 1, RING_OPERATIONS);
}

void side_withdraw(struct side *side, uint64_t count)
{
    for (; count && side->batch_count; count--) {
        struct entry *entry = side_entry(side, side->count - 1);
        int64_t *counter = counter_of(side, &entry->operation);
        if (counter)
            --*counter;
        side->shown.uncounted += entry->operation.kind == OPERATION_EXCHANGE;
        /* In a full ring, this place is now the oldest. */
        *entry = (struct entry){{.kind = UNKNOWN, .progress = OPERATION_FINISHED},
                                .stage = STAGE_SETTLED};
        side->count--;
        side->batch_count--;
    }
    side->first_open = min_of((int64_t)side->first_open, (int64_t)side->count);
    note_move(side);
}

static int64_t progress_of(const struct entry *entry)
{
    if (entry->stage == STAGE_SETTLED)
        return entry->operation.progress;
    if (entry->stage == STAGE_UNMARKED)
        return UNKNOWN;
    if (entry->stage == STAGE_QUEUED && launches_ticket_has_passed(entry->end_ticket))
        return OPERATION_FINISHED;
    bool is_behind = entry->start_ticket && !launches_ticket_has_passed(entry->start_ticket);
    return entry->stage == STAGE_GROUPED || is_behind ? OPERATION_QUEUED : OPERATION_RUNNING;
}

static uint64_t oldest_kept(const struct side *side)
{
    return max_of((int64_t)side->count - RING_OPERATIONS, 0);
}

/* Reads the marks. Returns the progress of the first entry that is still open. */
static int64_t advance(struct side *side)
{
    side->first_open = max_of((int64_t)side->first_open, (int64_t)oldest_kept(side));
    for (; side->first_open < side->count; side->first_open++) {
        struct entry *entry = side_entry(side, side->first_open);
        int64_t progress = progress_of(entry);
        if (KNOWN(progress) && progress != OPERATION_FINISHED)
            return progress;
        if (operation_is_collective(entry->operation.kind))
            side->shown.finished = KNOWN(progress) ? entry->operation.number : UNKNOWN;
        entry->operation.progress = progress;
        entry->stage = STAGE_SETTLED;
        side->shown.waited_ns = 0;
        note_move(side);
    }
    return OPERATION_FINISHED;
}

static void refresh(struct side *side, int64_t elapsed_ns)
{
    if (!is_working(side))
        return;
    side->shown.waited_ns += elapsed_ns;
    side->still_ns += elapsed_ns;
    side->shown.last_serial = last_serial;
    int64_t progress = advance(side);
    if (progress != side->polled_progress)
        note_move(side);
    if (progress != side->polled_progress || progress == OPERATION_FINISHED)
        side->shown.waited_ns = 0;
    if (side->moves != side->polled_moves) {
        side->still_ns = 0;
        side->shown.changed_ns = trace_now_ns();
    }
    side->polled_progress = progress;
    side->polled_moves = side->moves;
}

/* ---- Records */

static void list_operations(struct side *side, struct communicator_record *record)
{
    /* Without marks, any of the latest may be the one that stands still. */
    bool is_blind = side->count && !KNOWN(progress_of(side_entry(side, side->count - 1)));
    int64_t first =
        (int64_t)side->first_open - (is_blind ? OPERATION_LIMIT : FINISHED_OPERATION_LIMIT);
    record->operation_count = 0;
    for (uint64_t at = max_of(first, (int64_t)oldest_kept(side));
         at < side->count && record->operation_count < OPERATION_LIMIT; at++) {
        struct operation *operation = &record->operations[record->operation_count++];
        *operation = side_entry(side, at)->operation;
        operation->progress = progress_of(side_entry(side, at));
    }
}

static void write_side(struct side *side, bool is_current)
{
    static struct communicator_record record;
    side->shown.time_ns = trace_now_ns();
    side->shown.is_current = is_current;
    side->written_moves = side->moves;
    record.communicator = side->shown;
    list_operations(side, &record);
    record.peer_count = 0;
    for (const struct peer_counts *at = side->peers; at < side->peers + PEER_LIMIT; at++) {
        if (at->peer) {
            record.peers[record.peer_count] = *at;
            record.peers[record.peer_count++].peer--;
        }
    }
    trace_write_record(CUWHY_RECORD_COMMUNICATOR, &record);
    record_count++;
}

void side_set_state(struct side *side, enum communicator_state state)
{
    refresh(side, 0);
    side->shown.state = state;
    note_move(side);
    for (uint64_t at = side->first_open; !is_working(side) && at < side->count; at++) {
        struct entry *entry = side_entry(side, at);
        bool has_finished = state == COMMUNICATOR_DESTROYED && side->shown.waited_ns == 0;
        entry->operation.progress = has_finished ? OPERATION_FINISHED : progress_of(entry);
        entry->stage = STAGE_SETTLED;
        if (entry->operation.progress == OPERATION_RUNNING)
            has_given_up = true;
    }
    if (!is_working(side))
        side->batch_count = side->is_in_progress = 0;
    advance(side);
    /* Closing is no progress: a rank that was stalled may yet close its communicators. */
    side->polled_moves = side->moves;
    if (is_gone(side)) {
        side->handle = 0;
        side->output = NULL;
    }
    write_side(side, true);
}

void side_write_first(struct side *side)
{
    if (!side->shown.time_ns && KNOWN(side->shown.rank))
        write_side(side, false);
}

static void write_if_due(struct side *side)
{
    int64_t patience_ns = FIRST_PATIENCE_NS
                          << min_of(record_count / RECORDS_PER_DOUBLING, DOUBLING_LIMIT);
    bool is_still = side->still_ns >= patience_ns;
    bool has_moved = side->moves != side->written_moves;
    /* A record that says "current" must not outlast the standstill that it tells of. */
    if (is_still ? has_moved || !side->shown.is_current
                 : has_moved && (side->shown.is_current || !side->shown.time_ns ||
                                 trace_now_ns() - side->shown.time_ns >= BUSY_PERIOD_NS))
        write_side(side, is_still);
}

uint64_t collectives_poll(int64_t elapsed_ns)
{
    if (!is_used)
        return 0;
    lock_acquire();
    EACH_SIDE (side) {
        /* Once the trace is closed, the process may end in the middle of a write. */
        if (is_working(side) && !process_is_exiting()) {
            refresh(side, elapsed_ns);
            write_if_due(side);
        }
    }
    uint64_t moves = all_moves;
    lock_release();
    return moves;
}

void collectives_write_all(void)
{
    EACH_SIDE (side) {
        refresh(side, 0);
        write_side(side, true);
    }
}

bool collectives_describe_wait(struct wait_evidence *wait, struct site *site)
{
    if (!is_used)
        return false;
    bool is_found = false;
    lock_acquire();
    EACH_SIDE (side) {
        const struct operation *operation = &side_entry(side, side->first_open)->operation;
        if (!is_working(side) || side->polled_progress != OPERATION_RUNNING ||
            side->first_open == side->count ||
            (is_found && wait->operation.serial < operation->serial))
            continue;
        *wait = (struct wait_evidence){*operation, side->shown.size, side->shown.waited_ns};
        stacks_describe((uint32_t)operation->stack, site);
        is_found = true;
    }
    lock_release();
    return is_found;
}

bool collectives_may_be_replayed(void)
{
    bool may_be = false;
    lock_acquire();
    EACH_SIDE (side)
        may_be |= is_working(side) && side->shown.uncounted > 0;
    lock_release();
    return may_be;
}

bool collectives_were_given_up(void)
{
    return has_given_up;
}

void collectives_reset_in_child(void)
{
    has_given_up = false;
    EACH_SIDE (side)
        sys_unmap(side, sizeof(*side));
    if (atomic_exchange(&is_used, false))
        memset(sides, 0, sizeof(sides));
    last_serial = record_count = 0;
}
