#include "ledger/busiest.h"

#include "base/text.h"
#include "ledger/steps.h"

/* Like steps differ by less than this part, through the slack that a pool leaves on tensors. */
#define NEAR_PART 16

static int64_t working_bytes(const struct pool *pool)
{
    return pool->allocated_bytes - pool->busiest.lasting_bytes;
}

static int64_t nearly(const struct busiest *busiest, int64_t bytes)
{
    return bytes - max_of(bytes - busiest->standing_bytes, 0) / NEAR_PART;
}

static void forget_moment(struct busiest *busiest)
{
    busiest->near_bytes = busiest->working_bytes = busiest->allocated_bytes = 0;
    busiest->trained_bytes = 0;
}

/* Of like moments the fullest counts, as the first step has no optimizer's state beside it. */
__attribute__((noinline)) void busiest_note_moment(struct pool *pool)
{
    struct busiest *busiest = &pool->busiest;
    busiest->near_bytes = max_of(busiest->near_bytes, nearly(busiest, working_bytes(pool)));
    if (pool->is_in_backward)
        busiest->trained_bytes = max_of(busiest->trained_bytes, working_bytes(pool));
    if (pool->allocated_bytes > busiest->allocated_bytes ||
        busiest->working_bytes < busiest->near_bytes) {
        busiest->working_bytes = working_bytes(pool);
        busiest->allocated_bytes = pool->allocated_bytes;
    }
}

/* The first batch is made before the first step too, and drops out once it is freed. This looks at
 * every tensor, so it is done ever more seldom. */
__attribute__((noinline)) void busiest_note_model_step(struct pool *pool)
{
    struct busiest *busiest = &pool->busiest;
    if (pool->model_steps & (pool->model_steps - 1))
        return;
    if (pool->model_steps == 1) {
        busiest->first_step_serial = pool->serial;
        forget_moment(busiest);
    }
    busiest->standing_bytes = 0;
    const struct tensor *tensor;
    for (size_t at = 0; (tensor = tensor_table_next(&at));) {
        if (tensor->pool == tensors_pool_index(pool) && site_can_leak(tensor->site) &&
            tensor->serial < busiest->first_step_serial)
            busiest->standing_bytes += (int64_t)tensor->bytes;
    }
}

/* In its first step a framework tries out algorithms, with workspaces as large as there is room
 * for. So that step counts only if its batch was the larger. */
__attribute__((noinline)) void busiest_note_backward_pass(struct pool *pool)
{
    struct busiest *busiest = &pool->busiest;
    if (pool->backward_passes == 1)
        busiest->first_saved_bytes = working_bytes(pool);
    if (pool->backward_passes == 2 &&
        working_bytes(pool) >= nearly(busiest, busiest->first_saved_bytes))
        forget_moment(busiest);
    busiest->trained_bytes = max_of(busiest->trained_bytes, working_bytes(pool));
}

void busiest_describe(const struct pool *pool, struct pool_figures *figures)
{
    const struct busiest *busiest = &pool->busiest;
    int64_t batch_bytes = busiest->working_bytes - busiest->standing_bytes;
    /* One step of training has not yet had its activations beside the optimizer's state. */
    if (!pool->model_steps || pool->backward_passes == 1 || batch_bytes <= 0)
        return;
    /* Far busier than any step of training is an evaluation, which has a batch of its own. */
    if (pool->backward_passes && busiest->trained_bytes - busiest->standing_bytes < batch_bytes / 2)
        return;
    figures->busiest_bytes = busiest->allocated_bytes;
    figures->batch_bytes = batch_bytes;
    figures->standing_bytes = busiest->standing_bytes;
}
