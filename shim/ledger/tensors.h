/* The ledger's second level: the live tensors inside frameworks' pools, with totals by the stack
 * that made them. No event goes to the trace, only the snapshots of tensor_summary.h. Callers hold
 * the shim's lock, and nothing uses the heap. */
#ifndef SHIM_LEDGER_TENSORS_H
#define SHIM_LEDGER_TENSORS_H

#include "ledger/busiest.h"
#include "ledger/tensor_table.h"
#include "stacks/tensor_origin.h"

/* One stack's tensors are kept in up to three sites, as the backward pass borrows its stack from
 * the line that called it. */
enum site_kind {
    SITE_PLAIN,
    SITE_GRADIENTS, /* made in the backward pass, with the size of a weight */
    SITE_BACKWARD,  /* the rest of what that pass makes */
    SITE_KIND_COUNT,
};

struct site_totals {
    int64_t bytes;
    int64_t tensors;
    /* Those of them that were made in the step that began with tensor number `step_serial`. */
    int64_t young_bytes;
    int64_t young_tensors;
    uint64_t step_serial;
};

/* A new peak would have to visit every site. Instead, a site or loop whose `peak_serial` is not the
 * pool's knows that it hasn't changed since the peak. */
struct tensor_site {
    struct site_totals now;
    struct site_totals at_peak;
    uint64_t peak_serial;
    /* Only for a model's state. A round is all that the site makes between two steps of a model. */
    struct round {
        uint64_t model_steps; /* these two are the pool's, at its start */
        uint64_t serial;
        int64_t floor_bytes;
        int64_t rises;
    } round;
};

/* A growing loop at the start of a step, for the warning about leaks. */
struct look {
    int64_t bytes;
    int64_t steps;
    int64_t time_ns;
    uint64_t model_steps; /* these two are the pool's */
    uint64_t serial;
};

/* A loop is the place from which a model is called, or else a place that makes tensors itself. A
 * step is one turn of it, and the floor is what its earlier turns still hold when one begins. */
struct loop {
    uint64_t step_serial;
    uint64_t step_serial_at_peak;
    uint64_t peak_serial;
    int64_t bytes;
    int64_t tensors;
    /* The step's first tensor. When its like comes again, a new step has begun. */
    struct {
        uint32_t model;
        uint32_t module;
        int64_t bytes;
        uint32_t stack;
        uint64_t passes; /* the pool's, at that time */
    } first;
    uint64_t frees; /* these two are the pool's, at the start of the step */
    uint32_t backward_passes;
    uint32_t last_stack;
    uint32_t result_stack; /* of the last tensor of the last finished step */
    int64_t floor_bytes;
    int64_t step_high_bytes;
    int64_t highest_floor_bytes;
    int64_t highest_floor_tensors;
    struct growth growth;
    struct look first_look; /* since it last let go; without steps if there is none */
    struct look last_look;
};

#define WEIGHT_SIZE_SLOTS 1024

struct pool {
    uint8_t owner;
    uint8_t device;
    bool has_tensors;
    bool is_in_doubt;    /* the framework's own total differs from ours */
    bool has_changed;    /* since the trace was last told */
    bool tells_refusals; /* the framework reports them through a hook */
    bool is_in_backward; /* its last tensor was made there */
    bool was_in_backward_at_peak;
    bool has_refused;      /* and no new step of a model has begun since */
    bool went_on_in_model; /* a model has made a tensor since the last refusal */
    uint32_t last_stack;   /* of the last tensor that was made */
    uint32_t backward_passes;
    int64_t allocated_bytes;
    int64_t peak_bytes;
    int64_t high_bytes; /* since the last sample */
    int64_t tensors;
    struct busiest busiest;
    int64_t stranded_bytes;
    uint64_t serial;      /* counts the tensors made or refused */
    uint64_t peak_serial; /* of the one that made the peak */
    uint64_t written_peak_serial;
    uint64_t frees;
    uint64_t passes; /* counts backward passes and refusals: after either, a call is a new step */
    uint64_t model_steps;
    uint64_t last_frees; /* the count when the last tensor was made */
    /* What the framework itself has said, or UNKNOWN. */
    struct pool_totals {
        int64_t allocated_bytes;
        int64_t peak_bytes;
        int64_t reserved_bytes;
        int64_t limit_bytes;
        int64_t largest_free_bytes;
    } told;
    /* The last refusal, until the program gets past it. */
    struct {
        uint32_t incident;
        uint32_t count; /* 0 if there is none */
        uint32_t loop;
        int64_t bytes;
        uint64_t model_steps;
    } refusal;
    struct tensor_site *sites; /* by site_index(); these three are mapped on first use */
    struct loop *loops;        /* by stack ID */
    uint64_t *weight_sizes;
};

#define UNTOLD_TOTALS ((struct pool_totals){UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN})

static inline size_t site_index(uint32_t stack, enum site_kind kind)
{
    return (size_t)stack * SITE_KIND_COUNT + kind;
}

struct pool *tensors_find_pool(enum cuwhy_owner owner, int64_t device);
/* Finds or makes it. NULL if there is no room, or the device is none that the ledger counts. */
struct pool *tensors_pool(enum cuwhy_owner owner, int64_t device);
/* The one with this number, in the order of their making, or NULL after the last. */
struct pool *tensors_pool_at(size_t index);
size_t tensors_pool_index(const struct pool *pool);

/* One that has the same address was freed unseen, and goes. */
void tensors_add(struct pool *pool, uint64_t address, int64_t bytes,
                 const struct tensor_origin *origin);
/* Returns its pool, or NULL if it is not known. */
struct pool *tensors_remove(uint64_t address);
/* Takes those that are known. */
void tensors_note_totals(struct pool *pool, const struct pool_totals *totals);
/* Marks what the refused step has made, to see later whether something keeps it alive. */
void tensors_note_refusal(struct pool *pool);
void tensors_reset_in_child(void);

#endif
