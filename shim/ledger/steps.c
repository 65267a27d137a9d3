#include "ledger/steps.h"

#include "base/text.h"

void (*steps_on_rise)(struct pool *pool, struct loop *loop);

/* From here on, all that the loop holds is of earlier steps. */
static void end_step(const struct pool *pool, struct loop *loop)
{
    if (loop->peak_serial != pool->peak_serial) {
        loop->step_serial_at_peak = loop->step_serial;
        loop->peak_serial = pool->peak_serial;
    }
    loop->step_serial = pool->serial;
}

/* A loop that only makes tensors, and frees none, is loading its data. */
static void follow_floor(struct loop *loop, bool has_worked)
{
    struct growth *growth = &loop->growth;
    growth->usual_step_bytes =
        max_of(growth->usual_step_bytes, loop->step_high_bytes - loop->floor_bytes);
    growth->steps++;
    growth->idle_steps++;
    /* What was kept has been let go, as at the end of an epoch. */
    if (loop->bytes < loop->highest_floor_bytes / 2) {
        growth->rises = growth->tensor_rises = loop->first_look.steps = 0;
        loop->highest_floor_bytes = loop->bytes;
        loop->highest_floor_tensors = loop->tensors;
    }
    if (loop->bytes > loop->highest_floor_bytes && has_worked) {
        growth->rises++;
        growth->tensor_rises += loop->tensors > loop->highest_floor_tensors;
        growth->gain_bytes = loop->bytes - loop->highest_floor_bytes;
        growth->gain_tensors = max_of(loop->tensors - loop->highest_floor_tensors, 0);
        growth->gap_steps = growth->idle_steps;
        growth->idle_steps = 0;
    }
    loop->highest_floor_bytes = max_of(loop->highest_floor_bytes, loop->bytes);
    loop->highest_floor_tensors = max_of(loop->highest_floor_tensors, loop->tensors);
    loop->floor_bytes = loop->step_high_bytes = loop->bytes;
}

/* The layers of a model are made by the same lines again and again, and so are told apart by their
 * objects. Else a first forward pass would look like many steps that each keep their tensors. */
static bool begins_step(const struct pool *pool, const struct loop *loop, int64_t bytes,
                        const struct tensor_origin *origin)
{
    if (!loop->step_serial)
        return true;
    if (origin->is_new_call &&
        (origin->model == loop->first.model || pool->passes != loop->first.passes))
        return true;
    if (origin->stack != loop->first.stack || origin->module != loop->first.module)
        return false;
    /* One operation may make several tensors, such as its result and a workspace. */
    bool is_same_operation = pool->last_stack == origin->stack && pool->last_frees == pool->frees;
    return !is_same_operation || bytes == loop->first.bytes;
}

/* The refused step is over, even if the program goes on from another line. */
static void end_refused_step(struct pool *pool)
{
    for (uint32_t stack = 1; pool->has_refused && stack <= stacks_count(); stack++) {
        if (pool->loops[stack].step_serial)
            end_step(pool, &pool->loops[stack]);
    }
    pool->has_refused = false;
}

static void follow_loop(struct pool *pool, int64_t bytes, const struct tensor_origin *origin)
{
    const struct tensor_place *place = tensor_place(origin->stack);
    struct loop *loop = &pool->loops[place->loop];
    if (!place_can_leak(place))
        return;
    if (place->activity == ACTIVITY_BACKWARD) {
        pool->passes++;
        pool->backward_passes++;
        busiest_note_backward_pass(pool);
    }
    pool->went_on_in_model |= place->is_in_model;
    if (begins_step(pool, loop, bytes, origin)) {
        if (place->is_in_model) {
            end_refused_step(pool);
            pool->model_steps++;
            busiest_note_model_step(pool);
        }
        loop->growth.had_backward = pool->backward_passes != loop->backward_passes;
        loop->backward_passes = pool->backward_passes;
        follow_floor(loop, place->is_in_model || loop->frees != pool->frees);
        end_step(pool, loop);
        loop->frees = pool->frees;
        loop->result_stack = loop->last_stack;
        loop->first = (__typeof__(loop->first)){origin->model, origin->module, bytes, origin->stack,
                                                pool->passes};
        if (!loop->growth.idle_steps && steps_on_rise)
            steps_on_rise(pool, loop);
    }
    pool->last_stack = loop->last_stack = origin->stack;
    pool->last_frees = pool->frees;
}

ALWAYS_INLINE void steps_note_tensor(struct pool *pool, int64_t bytes,
                                     const struct tensor_origin *origin)
{
    if (origin->stack && !origin->is_backward_pass)
        follow_loop(pool, bytes, origin);
}

void steps_note_state(const struct pool *pool, size_t index)
{
    struct tensor_site *site = &pool->sites[index];
    const struct round *last = &site->round;
    /* A lazy model's first step begins while it is still making its weights. */
    bool are_weights = tensor_place(index / SITE_KIND_COUNT)->activity == ACTIVITY_LOADING;
    if (pool->model_steps <= last->model_steps + are_weights)
        return;
    int64_t bytes = site->now.bytes;
    int64_t rises = bytes < last->floor_bytes / 2 ? 0 : last->rises + (bytes > last->floor_bytes);
    site->round = (struct round){pool->model_steps, pool->serial, bytes, rises};
}

void steps_note_refused_request(struct pool *pool, const struct tensor_origin *origin)
{
    const struct tensor_place *place = tensor_place(origin->stack);
    pool->serial++;
    /* A notebook's cell that is run again begins by making its model or its data anew. A model
     * that went on had only been refused a workspace, and what follows it is of the same step. */
    bool makes_data = origin->stack && place->activity == ACTIVITY_OTHER && !pool->went_on_in_model;
    if (!place->is_in_model && (place->activity == ACTIVITY_LOADING || makes_data))
        end_refused_step(pool);
    steps_note_tensor(pool, 0, origin);
    if (!place_can_leak(place))
        steps_note_state(pool, site_index(origin->stack, SITE_PLAIN));
}
