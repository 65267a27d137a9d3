/* The table behind track/collectives.h: this process's side of each communicator, with a ring of
 * its latest operations. Callers hold the shim's lock. A side's memory is never given back. */
#ifndef SHIM_TRACK_COMMUNICATORS_H
#define SHIM_TRACK_COMMUNICATORS_H

#include "core/arguments.h"

enum {
    /* Each takes several places in the driver's queue, so the host can't get this far ahead. */
    RING_OPERATIONS = 512,
};

enum stage {
    STAGE_GROUPED,  /* its group is still open */
    STAGE_CALLING,  /* NCCL has it, and has not queued it yet. It may be waiting for other ranks */
    STAGE_QUEUED,   /* its tickets tell the rest */
    STAGE_UNMARKED, /* queued, with no ticket */
    STAGE_SETTLED,  /* the operation's own progress holds */
};

struct entry {
    struct operation operation;
    enum stage stage;
    uint64_t start_ticket, end_ticket;
};

struct side {
    struct communicator shown;
    word handle;        /* 0 until NCCL has given it, and once it is gone */
    const word *output; /* where NCCL may yet put it */

    /* Its last `batch_count` entries are not queued yet, and are all of one thread and group. */
    uint64_t batch_count;
    uint64_t batch_thread;
    word batch_stream;
    bool is_in_progress; /* NCCL goes on with them in the background */
    bool has_told_failure;

    uint64_t count;      /* of entries, ever */
    uint64_t first_open; /* none before this one can still finish */
    uint64_t moves, polled_moves, written_moves;
    int64_t polled_progress; /* of the first open entry */
    int64_t still_ns;
    struct entry ring[RING_OPERATIONS];
    struct peer_counts peers[PEER_LIMIT]; /* a hash table. Here, `peer` is the rank plus one */
};

extern struct side *sides[COMMUNICATOR_LIMIT]; /* filled from the start */
#define EACH_SIDE(name)                         \
    for (struct side * (name), **slot_ = sides; \
         slot_ < sides + COMMUNICATOR_LIMIT && ((name) = *slot_); slot_++)

/* Ranks that pass the same `key` get the same ID. NULL if there is no room. */
struct side *side_add(uint64_t key, int64_t size, int64_t rank);
struct side *side_find(word handle);

static inline struct entry *side_entry(struct side *side, uint64_t index)
{
    return &side->ring[index % RING_OPERATIONS];
}

/* Numbers the operation, and adds it to this thread's batch. */
void side_enter(struct side *side, struct operation operation);
/* Takes back the last `count` of the batch, which NCCL has refused. */
void side_withdraw(struct side *side, uint64_t count);
/* Without this record, a rank that is killed before the watcher wakes would belong to nothing. */
void side_write_first(struct side *side);
/* Any state but COMMUNICATOR_OPEN and COMMUNICATOR_CLOSING ends its operations. */
void side_set_state(struct side *side, enum communicator_state state);

#endif
