/* What is known about the inside of a framework's pool of GPU memory. As with evidence.h, which
 * includes this, every number may be UNKNOWN, and the values of the enums never change. A "tensor"
 * is any piece that the pool hands out. */
#ifndef LIB_FORMAT_POOLS_H
#define LIB_FORMAT_POOLS_H

#include <stdint.h>

enum tensor_role {
    TENSOR_OTHER, /* all that is unclear, and what earlier steps have left */
    TENSOR_WEIGHTS,
    TENSOR_GRADIENTS,
    TENSOR_OPTIMIZER,   /* its state, and during its step its temporaries */
    TENSOR_ACTIVATIONS, /* made by the forward or backward pass of the step under way */
    TENSOR_ROLE_COUNT,
};

/* What the program was doing when it asked for a tensor. */
enum phase {
    PHASE_OTHER,
    PHASE_LOADING,
    PHASE_FORWARD,
    PHASE_BACKWARD,
    PHASE_OPTIMIZER,
};

/* How far the shim sees into a pool. */
enum pool_view {
    POOL_UNSEEN,  /* pools are off, or the framework's release is not known */
    POOL_FIGURES, /* its totals alone */
    POOL_TENSORS,
};

/* The tensors of one role that one stack has made. */
struct tensor_holding {
    int64_t stack; /* 0 for those without a place */
    int64_t role;
    int64_t bytes;
    int64_t tensors;
};

struct pool_figures {
    int64_t owner;
    int64_t view;
    int64_t allocated_bytes; /* in tensors */
    int64_t peak_allocated_bytes;
    int64_t reserved_bytes; /* taken from the driver */
    int64_t limit_bytes;    /* the most that it may reserve, if the framework tells */
    int64_t largest_free_bytes;
    int64_t tensors;
    /* Totals by role, without a stack. Only roles that have bytes are listed. */
    struct tensor_holding roles[TENSOR_ROLE_COUNT];
    int64_t role_count;
    /* What was allocated when the part that grows with the batch was largest, and that part. */
    int64_t busiest_bytes;
    int64_t batch_bytes;
    int64_t standing_bytes; /* without a role, and alive since before the first step */
};

/* One piece of what a pool has reserved. Only a whole one can go back to the driver. */
struct segment {
    int64_t bytes;
    int64_t live_bytes;
    int64_t tensors;
    int64_t largest_free_bytes;
    int64_t stack; /* of its largest tensor */
};

/* Known at an incident and at exit, where the pool's segments are blocks of the driver's. */
struct segment_map {
    int64_t count;
    int64_t releasable_bytes; /* what a flush of the cache would give back */
    int64_t captured_bytes;   /* the part of that which a CUDA graph may keep for its replays */
    int64_t trapped_bytes;    /* free, in segments that have a live tensor */
    struct segment worst[12]; /* those with the most of that first */
    int64_t worst_count;
};

/* How the floor of a loop has moved: what it holds when a step begins. A rise is a new highest
 * floor, after a step that called a model or freed something. */
struct growth {
    int64_t steps;
    int64_t rises;
    int64_t tensor_rises; /* those of them in which the number of tensors rose too */
    int64_t gain_bytes;   /* these three are of the last rise */
    int64_t gain_tensors;
    int64_t gap_steps;        /* since the rise before */
    int64_t idle_steps;       /* since the last rise */
    int64_t usual_step_bytes; /* the most that a finished step has added for a while */
    int64_t had_backward;     /* a backward pass ran in the last finished step */
};

#endif
