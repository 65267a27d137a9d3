/* Rules about tensors that outlive the step that made them. */
#include "diagnosis/rules.h"

#include "diagnosis/growth.h"

#include <string.h>

/* One rise is the last step's result, and a second may be a warm-up's. Fewer than this are told of
 * only where a model ran, as a step that keeps its whole graph fills a card in two or three. */
#define SURE_RISES 4
/* A leak with less than this part of the pool is seldom why the pool is full. */
#define LARGE_PART 10
/* But it is, if it has at least this part and a step like all the others no longer fits. */
#define SMALL_PART 100
/* Times the weights, for one model: half-precision weights may have full-precision state. */
#define MOST_GRADIENTS 3
#define MOST_OPTIMIZER_STATE 8

/* What the loops of one line keep. */
struct leak {
    const struct growing_loop *largest;
    int64_t bytes;
    int64_t gain_bytes;
    int64_t excess_bytes; /* of the step under way, over the largest that has finished */
};

static bool is_same_line(const struct site *a, const struct site *b)
{
    return a->where[0] && strcmp(a->where, b->where) == 0;
}

static bool was_refused_in(const struct pool_evidence *pool, const struct growing_loop *loop)
{
    return is_same_line(&pool->refused.loop, &loop->kept.loop) ||
           is_same_line(&pool->refused.site, &loop->kept.loop);
}

static bool is_leaking(const struct growing_loop *loop)
{
    return growth_is_still_rising(&loop->growth) && growth_gains_tensors(&loop->growth) &&
           loop->growth.tensor_rises >= (loop->kept.is_in_model > 0 ? 2 : SURE_RISES);
}

const struct growing_loop *pool_lengthening_loop(const struct facts *facts)
{
    const struct pool_evidence *pool = &facts->evidence->pool;
    for (const struct growing_loop *loop = pool->growing;
         facts->sees_tensors && loop < pool->growing + pool->growing_count; loop++) {
        if (loop->growth.rises >= SURE_RISES && growth_is_still_rising(&loop->growth) &&
            !growth_gains_tensors(&loop->growth) &&
            loop->floor_bytes >= pool->figures.allocated_bytes / 4)
            return loop;
    }
    return NULL;
}

static struct leak leak_at(const struct facts *facts, const struct growing_loop *first)
{
    const struct pool_evidence *pool = &facts->evidence->pool;
    struct leak leak = {.largest = first};
    for (const struct growing_loop *loop = first; loop < pool->growing + pool->growing_count;
         loop++) {
        if (!is_leaking(loop) ||
            (loop != first && !is_same_line(&loop->kept.loop, &first->kept.loop)))
            continue;
        leak.bytes += max_of(loop->kept.site.bytes, 0);
        leak.gain_bytes += max_of(loop->growth.gain_bytes, 0);
        leak.excess_bytes += max_of(loop->step_bytes, 0) - max_of(loop->growth.usual_step_bytes, 0);
    }
    if (was_refused_in(pool, first))
        leak.excess_bytes += facts->need_bytes;
    return leak;
}

static struct leak largest_leak(const struct facts *facts)
{
    const struct pool_evidence *pool = &facts->evidence->pool;
    struct leak largest = {0};
    for (int64_t i = 0; i < pool->growing_count; i++) {
        struct leak leak = leak_at(facts, &pool->growing[i]);
        if (is_leaking(leak.largest) && leak.bytes > largest.bytes)
            largest = leak;
    }
    return largest;
}

/* Whether the request would have been served without these bytes, and nobody else holds more. */
static bool starves_request(const struct facts *facts, int64_t bytes)
{
    const struct pool_figures *figures = &facts->evidence->pool.figures;
    /* Room inside a pool that was never filled would be of no use to a request outside it. */
    if (!facts->pool && figures->allocated_bytes < figures->reserved_bytes / 2)
        return false;
    if (facts->pool_is_capped && facts->cap_can_rise)
        return bytes >= facts->need_bytes;
    return facts->device_is_full && facts_would_fit_with(facts, bytes) &&
           bytes >= facts_others_bytes(facts);
}

static bool is_why_it_failed(const struct facts *facts, const struct leak *leak)
{
    const struct pool_evidence *pool = &facts->evidence->pool;
    if (!starves_request(facts, leak->bytes) || leak->bytes <= leak->excess_bytes)
        return false;
    if (leak->bytes >= pool->figures.allocated_bytes / LARGE_PART)
        return true;
    return facts->pool && was_refused_in(pool, leak->largest) && leak->excess_bytes <= 0 &&
           leak->bytes >= pool->figures.allocated_bytes / SMALL_PART &&
           leak->bytes > pool_trapped_bytes(facts);
}

/* A step may be keeping its graph, for a backward pass to come. That can be a single tensor, its
 * state, unless the backward pass has come already or no graph is recorded. */
static bool may_be_unrolled(const struct facts *facts, const struct growing_loop *loop)
{
    bool awaits_backward = loop->growth.had_backward == 0 && facts->evidence->pool.records_graph;
    return loop->kept.is_in_model > 0 && (loop->growth.gain_tensors > 1 || awaits_backward);
}

static void advise_keeping_less(const struct facts *facts, const struct growing_loop *loop,
                                struct verdict *verdict)
{
    struct advice advice = facts_pool_advice(facts, ADVICE_KEEP_LESS, (struct situation){0});
    FIX(verdict, "%s",
        advice.text[0] ? advice.text : "Keep a number or a copy on the host instead");
    if (may_be_unrolled(facts, loop))
        FIX(verdict, ". If the loop unrolls a recurrent model, use shorter sequences or a smaller "
                     "batch");
    if (loop->kept.is_in_model <= 0)
        FIX(verdict, ". If they are meant to stay, as data or a model's layers are, keep fewer of "
                     "them on the GPU at once");
}

bool rule_tensor_leak(const struct facts *facts, struct verdict *verdict)
{
    struct leak leak = facts->sees_tensors ? largest_leak(facts) : (struct leak){0};
    if (!leak.largest || !is_why_it_failed(facts, &leak))
        return false;
    const struct pool_line *kept = &leak.largest->kept;
    const struct growth *growth = &leak.largest->growth;
    verdict->likely = kept->is_in_model <= 0 || growth->tensor_rises < SURE_RISES ||
                      may_be_unrolled(facts, leak.largest) ||
                      leak.bytes < facts->evidence->pool.figures.allocated_bytes / LARGE_PART;
    blame_site(verdict, "leak", &kept->loop);
    DETAIL(verdict, "%s has piled up over %s %ssteps", AS_BYTES(leak.bytes), growth->tensor_rises,
           growth->gap_steps > 1 ? "such " : "");
    note_shared_blame(facts, verdict);
    advise_keeping_less(facts, leak.largest, verdict);
    SUMMARY(verdict, "%s keeps %s more ", &kept->loop, AS_BYTES(leak.gain_bytes));
    if (growth->gap_steps > 1)
        return CONCLUDE(verdict, CAUSE_MEMORY_LEAK, "every %s steps", growth->gap_steps);
    return CONCLUDE(verdict, CAUSE_MEMORY_LEAK, "%s",
                    kept->is_in_model > 0 ? "at every step" : "each time it runs");
}

/* A traceback keeps its frames alive, and they keep their variables. */
bool rule_stranded_tensors(const struct facts *facts, struct verdict *verdict)
{
    const struct pool_evidence *pool = &facts->evidence->pool;
    int64_t bytes = pool->stranded.site.bytes;
    if (!facts->sees_tensors || bytes <= 0 || !starves_request(facts, bytes) ||
        bytes < pool->figures.allocated_bytes / LARGE_PART || bytes < largest_leak(facts).bytes / 2)
        return false;
    /* A program may also go on with some of that step's results, on purpose. */
    verdict->likely = bytes < pool->figures.allocated_bytes / 4;
    blame_site(verdict, "leak", &pool->stranded.loop);
    DETAIL(verdict, "an exception's traceback keeps the variables of the failed step alive");
    note_shared_blame(facts, verdict);
    FIX(verdict,
        "Retry after the except block, not inside it, and don't store the exception. In a "
        "notebook, sys.last_traceback has it: replace it (run 1/0), then call gc.collect()");
    return CONCLUDE(verdict, CAUSE_MEMORY_LEAK,
                    "a step at %s that ran out of memory earlier still holds %s in %s tensor%s",
                    &pool->stranded.loop, AS_BYTES(bytes), pool->stranded.site.blocks,
                    PLURAL(pool->stranded.site.blocks));
}

/* With what goes with them. 0 if one model could have as much. */
static int64_t superseded_bytes(const struct pool_evidence *pool)
{
    const struct pool_line *kept = &pool->superseded;
    int64_t weight_bytes = role_bytes_of(&pool->figures, TENSOR_WEIGHTS);
    if (kept->site.bytes <= 0 || weight_bytes <= 0)
        return 0;
    if (kept->role != TENSOR_WEIGHTS) {
        int64_t copies = kept->role == TENSOR_GRADIENTS ? MOST_GRADIENTS : MOST_OPTIMIZER_STATE;
        return kept->site.bytes / copies > weight_bytes ? kept->site.bytes : 0;
    }
    double state_bytes = (double)weight_bytes +
                         (double)role_bytes_of(&pool->figures, TENSOR_GRADIENTS) +
                         (double)role_bytes_of(&pool->figures, TENSOR_OPTIMIZER);
    double bytes =
        state_bytes * (double)min_of(kept->site.bytes, weight_bytes) / (double)weight_bytes;
    return bytes < (double)pool->figures.allocated_bytes ? (int64_t)bytes
                                                         : pool->figures.allocated_bytes;
}

/* As in a sweep or a cross-validation. An ensemble looks the same, so it is never certain. */
bool rule_superseded_state(const struct facts *facts, struct verdict *verdict)
{
    const struct pool_evidence *pool = &facts->evidence->pool;
    const struct pool_line *kept = &pool->superseded;
    int64_t bytes = facts->sees_tensors ? superseded_bytes(pool) : 0;
    if (bytes <= 0 || bytes < pool->figures.allocated_bytes / 4 || !starves_request(facts, bytes))
        return false;
    verdict->likely = true;
    blame_site(verdict, "leak", &kept->site);
    note_shared_blame(facts, verdict);
    if (kept->role == TENSOR_GRADIENTS)
        FIX(verdict, "Keep a number or a copy on the host instead of each step's gradients");
    else
        FIX(verdict,
            "Before making the next, drop every reference to the earlier %s, then call "
            "gc.collect(). If they are meant to stay, move them to the host",
            kept->role == TENSOR_WEIGHTS ? "model and its optimizer" : "optimizer");
    return CONCLUDE(verdict, CAUSE_MEMORY_LEAK,
                    "%s makes new %s, while %s that it made earlier is still alive", &kept->site,
                    kept->role == TENSOR_WEIGHTS     ? "weights"
                    : kept->role == TENSOR_GRADIENTS ? "gradients"
                                                     : "optimizer state",
                    AS_BYTES(kept->site.bytes));
}
