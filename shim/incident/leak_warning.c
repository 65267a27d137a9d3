#include "incident/leak_warning.h"

#include "base/log.h"
#include "core/process.h"
#include "cuda/frameworks/framework.h"
#include "diagnosis/growth.h"
#include "diagnosis/text/leak_warning.h"
#include "ledger/ledger.h"
#include "ledger/steps.h"
#include "ledger/tensor_summary.h"
#include "trace/writer.h"
#include "track/contexts.h"

/* A loop is looked at when it keeps this much, and again whenever that has grown by this part. So
 * one that fills and empties, as in every epoch, costs nothing after its first round. */
#define LEAST_BYTES (16 * MIB)
#define LOOK_PART 8

/* One rise is the last step's result, and a second may be a warm-up's. */
#define LEAST_RISES 3

static struct variables variables;

static bool is_leaking(const struct loop *loop)
{
    return loop->growth.tensor_rises >= LEAST_RISES && growth_gains_tensors(&loop->growth) &&
           growth_is_still_rising(&loop->growth);
}

/* A step may keep tensors under several loops: the model's, the loss's, and the data's. */
static int64_t all_kept_bytes(const struct pool *pool, const struct loop **largest)
{
    int64_t bytes = 0;
    for (const struct loop *loop = pool->loops + 1; loop <= pool->loops + stacks_count(); loop++) {
        if (!is_leaking(loop))
            continue;
        /* A loop that has ended keeps its last floor, even once its tensors are gone. */
        int64_t kept_bytes = min_of(loop->floor_bytes, loop->bytes);
        bytes += kept_bytes;
        if (kept_bytes > (*largest)->floor_bytes)
            *largest = loop;
    }
    return bytes;
}

static double bytes_per_step(const struct look *from, const struct look *to)
{
    return (double)(to->bytes - from->bytes) / (double)max_of(to->steps - from->steps, 1);
}

/* A cache gains less and less. Without a model's steps in between, the loop is one over layers or
 * over data that is being loaded. */
static bool is_steady(const struct loop *loop, const struct look *now)
{
    const struct look *first = &loop->first_look;
    const struct look *last = &loop->last_look;
    return is_leaking(loop) && first->steps < last->steps && now->model_steps > last->model_steps &&
           bytes_per_step(last, now) >= bytes_per_step(first, last) * 2 / 3;
}

static int64_t limit_bytes_of(const struct pool *pool)
{
    return framework_pool_limit_bytes(framework_of_owner(pool->owner), pool->told.limit_bytes,
                                      variables, contexts_total_bytes(pool->device));
}

/* What the card has for this pool. */
static int64_t offered_bytes_of(const struct pool *pool)
{
    const struct account *account = ledger_account(pool->device);
    int64_t unlisted_bytes = ledger_unlisted_bytes(pool->device);
    return contexts_total_bytes(pool->device) -
           (unlisted_bytes ? unlisted_bytes : contexts_baseline_bytes(pool->device)) -
           (account->live_bytes - account_owner_bytes(account, pool->owner));
}

/* What stays free at the height of a step. A peak from before the last look is some other work's.
 */
static int64_t left_bytes(const struct pool *pool, const struct loop *loop)
{
    int64_t height_bytes = pool->peak_serial > loop->last_look.serial
                               ? pool->peak_bytes
                               : pool->allocated_bytes + loop->growth.usual_step_bytes;
    return max_of(min_of(offered_bytes_of(pool), limit_bytes_of(pool)) - height_bytes, 0);
}

static void warn(const struct pool *pool, const struct loop *loop, const struct look *now,
                 int64_t kept_bytes)
{
    static struct growing_loop growing;
    static struct leak_record leak;
    tensor_summary_loop(pool, loop - pool->loops, &growing);
    const struct look *last = &loop->last_look;
    /* The other loops are taken to grow in step with this one. */
    double step_bytes = bytes_per_step(last, now) * (double)kept_bytes / (double)now->bytes;
    double step_ns = (double)(now->time_ns - last->time_ns) / (double)(now->steps - last->steps);
    leak = (struct leak_record){.time_ns = now->time_ns,
                                .device = pool->device,
                                .site = growing.kept.loop,
                                .kept_bytes = kept_bytes,
                                .step_bytes = max_of((int64_t)step_bytes, 1)};
    leak.left_steps = left_bytes(pool, loop) / leak.step_bytes + 1;
    leak.left_ns = (int64_t)(step_ns * (double)leak.left_steps);
    int64_t total_bytes = contexts_total_bytes(pool->device);
    leak.limit_bytes =
        limit_bytes_of(pool) < offered_bytes_of(pool) ? limit_bytes_of(pool) : UNKNOWN;
    leak.pretended_bytes =
        total_bytes == process_settings()->gpu_memory_bytes ? total_bytes : UNKNOWN;
    trace_write_record(CUWHY_RECORD_LEAK, &leak);
    log_line("warning: %s", leak_warning_text(&leak).text);
    steps_on_rise = NULL;
}

static void note_rise(struct pool *pool, struct loop *loop)
{
    int64_t due_bytes = loop->last_look.bytes + loop->last_look.bytes / LOOK_PART;
    if (loop->floor_bytes < max_of(due_bytes, LEAST_BYTES) || pool->is_in_doubt)
        return;
    struct look now = {loop->floor_bytes, loop->growth.steps, trace_now_ns(), pool->model_steps,
                       pool->serial};
    if (!loop->first_look.steps)
        loop->first_look = now;
    if (is_steady(loop, &now) && contexts_total_bytes(pool->device) > 0) {
        const struct loop *largest = loop;
        int64_t kept_bytes = all_kept_bytes(pool, &largest);
        if (largest == loop && kept_bytes >= left_bytes(pool, loop))
            warn(pool, loop, &now, kept_bytes);
    }
    loop->last_look = now;
}

void leak_warning_start(const struct process_record *process)
{
    variables = (struct variables){process->variables, process->variable_count};
    steps_on_rise = note_rise;
}
