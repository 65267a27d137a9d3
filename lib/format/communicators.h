/* What is known about NCCL's communicators, and the operations on them. As with evidence.h, which
 * includes this, every number may be UNKNOWN, and the values of the enums never change. */
#ifndef LIB_FORMAT_COMMUNICATORS_H
#define LIB_FORMAT_COMMUNICATORS_H

#include <stdbool.h>
#include <stdint.h>

enum operation_kind {
    /* Collectives, which a communicator numbers in one sequence. */
    OPERATION_ALL_REDUCE,
    OPERATION_ALL_GATHER,
    OPERATION_REDUCE_SCATTER,
    OPERATION_REDUCE,
    OPERATION_BROADCAST,
    OPERATION_ALL_TO_ALL,
    OPERATION_GATHER,
    OPERATION_SCATTER,
    /* Each of these two is numbered by its peer. */
    OPERATION_SEND,
    OPERATION_RECEIVE,
    OPERATION_EXCHANGE, /* several of them in one group, without a number */
    OPERATION_CREATE,
    OPERATION_SPLIT, /* numbered in a sequence of its own */
    OPERATION_KIND_COUNT,
};

static inline bool operation_is_collective(int64_t kind)
{
    return kind >= 0 && kind < OPERATION_SEND;
}

static inline bool operation_is_between_peers(int64_t kind)
{
    return kind >= OPERATION_SEND && kind <= OPERATION_EXCHANGE;
}

/* UNKNOWN where no mark tells. */
enum operation_progress {
    OPERATION_QUEUED, /* behind other work of its stream, or in a group that is still open */
    OPERATION_RUNNING,
    OPERATION_FINISHED,
};

struct operation {
    int64_t kind;
    int64_t number; /* from 1, and the same on every rank */
    int64_t elements;
    int64_t type;      /* ncclDataType_t */
    int64_t reduction; /* ncclRedOp_t; UNKNOWN for one that the program made */
    int64_t peer;      /* or root, as a rank of the communicator */
    int64_t stack;
    int64_t progress;
    int64_t serial; /* orders the operations of one process, on all its communicators */
};

/* The sends and receives with one rank. */
struct peer_counts {
    int64_t peer;
    int64_t sent;
    int64_t received;
};

enum communicator_state {
    COMMUNICATOR_OPEN,
    COMMUNICATOR_CLOSING,
    COMMUNICATOR_DESTROYED,
    /* These two keep the progress that they had before: NCCL lets the kernels go, unfinished. */
    COMMUNICATOR_FAILED,
    COMMUNICATOR_ABORTED,
    COMMUNICATOR_STATE_COUNT,
};

enum {
    COMMUNICATOR_LIMIT = 256,
    FINISHED_OPERATION_LIMIT = 16,
    OPERATION_LIMIT = 48,
    PEER_LIMIT = 512,
};

/* One rank's side of a communicator. */
struct communicator {
    int64_t slot; /* below COMMUNICATOR_LIMIT. The last record for a slot holds */
    int64_t time_ns;
    int64_t id; /* the same on all its ranks */
    int64_t size;
    int64_t rank;
    int64_t device;
    int64_t stack; /* that made it */
    int64_t state;
    int64_t entered; /* these two count collectives */
    int64_t finished;
    int64_t splits;
    /* Operations that are in no count, such as those captured in a graph, whose replays NCCL's API
     * doesn't show. */
    int64_t uncounted;
    int64_t waited_ns;  /* for which its oldest unfinished operation has stood still */
    int64_t is_current; /* nothing was moving, or the process was ending. Else it may be outdated */
    int64_t last_serial; /* of the process's operations, when this was last open */
    int64_t lacks_peers; /* there are more than are listed */
    int64_t changed_ns;  /* when an operation was last entered or finished */
};

struct communicator_record {
    struct communicator communicator;
    /* In the order of entry: the last that have finished, then the first that have not. */
    struct operation operations[OPERATION_LIMIT];
    int64_t operation_count;
    struct peer_counts peers[PEER_LIMIT];
    int64_t peer_count;
};

/* What one process can tell of its own wait. */
struct wait_evidence {
    struct operation operation;
    int64_t size; /* of the communicator */
    int64_t waited_ns;
};

#endif
