#include "ledger/tensor_summary.h"

#include "base/text.h"
#include "ledger/ledger.h"
#include "ledger/steps.h"
#include "stacks/python/lines.h"

/* Gradients are accumulated, and an optimizer's state may come in parts. Weights come once. */
#define STATE_RISES 4

static const struct {
    uint8_t role;
    uint8_t phase;
} activities[ACTIVITY_COUNT] = {
    [ACTIVITY_LOADING] = {TENSOR_WEIGHTS, PHASE_LOADING},
    [ACTIVITY_FORWARD] = {TENSOR_ACTIVATIONS, PHASE_FORWARD},
    [ACTIVITY_BACKWARD] = {TENSOR_OTHER, PHASE_BACKWARD},
    [ACTIVITY_OPTIMIZER] = {TENSOR_OPTIMIZER, PHASE_OPTIMIZER},
};

/* Keeps the largest, in order. */
static void insert_holding(struct tensor_holding *list, int64_t *count, int64_t limit,
                           struct tensor_holding added)
{
    int64_t low = 0;
    for (int64_t high = *count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (list[middle].bytes < added.bytes)
            high = middle;
        else
            low = middle + 1;
    }
    if (low == limit)
        return;
    *count = min_of(*count + 1, limit);
    memmove(&list[low + 1], &list[low], (*count - 1 - low) * sizeof(*list));
    list[low] = added;
}

static void add_holding(struct pool_record *into, struct tensor_holding holding)
{
    if (holding.tensors <= 0)
        return;
    into->figures.roles[holding.role].bytes += holding.bytes;
    into->figures.roles[holding.role].tensors += holding.tensors;
    insert_holding(into->holdings, &into->holding_count, HOLDING_LIMIT, holding);
}

/* Only what the step under way has made is an activation. What it has outlived is unclear: a
 * workspace, a cache or a leak. */
static void add_site(const struct pool *pool, uint32_t stack, enum site_kind kind,
                     struct pool_record *into)
{
    const struct tensor_site *site = &pool->sites[site_index(stack, kind)];
    bool at_peak = into->moment == POOL_AT_PEAK;
    struct site_totals totals =
        at_peak && site->peak_serial == pool->peak_serial ? site->at_peak : site->now;
    if (!totals.tensors)
        return;
    const struct tensor_place *place = tensor_place(stack);
    const struct loop *loop = &pool->loops[place->loop];
    bool in_backward = at_peak ? pool->was_in_backward_at_peak : pool->is_in_backward;
    int64_t role = kind == SITE_GRADIENTS ? TENSOR_GRADIENTS : activities[place->activity].role;
    if (kind == SITE_BACKWARD)
        role = in_backward ? TENSOR_ACTIVATIONS : TENSOR_OTHER;
    if (role == TENSOR_ACTIVATIONS) {
        uint64_t step_serial = at_peak && loop->peak_serial == pool->peak_serial
                                   ? loop->step_serial_at_peak
                                   : loop->step_serial;
        if (totals.step_serial == step_serial) {
            add_holding(into, (struct tensor_holding){stack, role, totals.young_bytes,
                                                      totals.young_tensors});
            totals.bytes -= totals.young_bytes;
            totals.tensors -= totals.young_tensors;
        }
        role = TENSOR_OTHER;
    }
    add_holding(into, (struct tensor_holding){stack, role, totals.bytes, totals.tensors});
}

static void add_tensors(const struct pool *pool, struct pool_record *into)
{
    struct pool_figures *figures = &into->figures;
    for (int role = 0; role < TENSOR_ROLE_COUNT; role++)
        figures->roles[role] = (struct tensor_holding){UNKNOWN, role, 0, 0};
    for (uint32_t stack = 0; stack <= stacks_count(); stack++) {
        for (int kind = 0; kind < SITE_KIND_COUNT; kind++)
            add_site(pool, stack, kind, into);
    }
    figures->tensors = 0;
    for (int role = 0; role < TENSOR_ROLE_COUNT; role++) {
        figures->tensors += figures->roles[role].tensors;
        if (figures->roles[role].tensors)
            figures->roles[figures->role_count++] = figures->roles[role];
    }
}

struct pool_record *tensor_summary(const struct pool *pool, enum pool_moment moment)
{
    static struct pool_record record;
    fields_clear(pool_record_fields, &record);
    record.device = pool->device;
    record.moment = moment;
    struct pool_figures *figures = &record.figures;
    /* A peak that the framework alone has seen had tensors that we missed. */
    bool sees_tensors = pool->has_tensors && !pool->is_in_doubt &&
                        (moment != POOL_AT_PEAK || pool->peak_bytes >= pool->told.peak_bytes);
    figures->owner = pool->owner;
    figures->view = KNOWN(pool->told.allocated_bytes) ? POOL_FIGURES : POOL_UNSEEN;
    figures->allocated_bytes = sees_tensors ? pool->allocated_bytes : pool->told.allocated_bytes;
    figures->peak_allocated_bytes =
        max_of(sees_tensors ? pool->peak_bytes : UNKNOWN, pool->told.peak_bytes);
    figures->limit_bytes = pool->told.limit_bytes;
    if (moment == POOL_AT_PEAK) {
        figures->allocated_bytes = figures->peak_allocated_bytes;
    } else {
        figures->largest_free_bytes = pool->told.largest_free_bytes;
        figures->reserved_bytes =
            KNOWN(pool->told.reserved_bytes)
                ? pool->told.reserved_bytes
                : account_owner_bytes(ledger_account(pool->device), pool->owner);
    }
    if (sees_tensors) {
        figures->view = POOL_TENSORS;
        add_tensors(pool, &record);
        busiest_describe(pool, figures);
    }
    return &record;
}

int64_t tensor_summary_lines(const struct pool_record *summary, struct tensor_holding *lines,
                             int64_t limit)
{
    /* Holdings come largest first, so a line that finds no room here is a small one. */
    struct tensor_holding sums[64];
    size_t sum_count = 0;
    for (const struct tensor_holding *at = summary->holdings;
         at < summary->holdings + summary->holding_count; at++) {
        struct tensor_holding *sum = sums;
        while (sum < sums + sum_count &&
               (sum->role != at->role || !stacks_share_place(sum->stack, at->stack)))
            sum++;
        if (sum < sums + sum_count) {
            sum->bytes += at->bytes;
            sum->tensors += at->tensors;
        } else if (sum_count < COUNT_OF(sums)) {
            sums[sum_count++] = *at;
        }
    }
    int64_t count = 0;
    for (size_t i = 0; i < sum_count; i++)
        insert_holding(lines, &count, limit, sums[i]);
    return count;
}

static void describe_line(const struct pool *pool, struct tensor_holding holding,
                          struct pool_line *line)
{
    const struct tensor_place *place = tensor_place(holding.stack);
    stacks_describe(holding.stack, &line->site);
    stacks_describe(place->loop, &line->loop);
    line->site.owner = pool->owner;
    line->site.bytes = holding.bytes;
    line->site.blocks = holding.tensors;
    line->role = holding.role;
    line->is_in_model = place->is_in_model;
    if (place->package_line)
        python_lines_name(place->package_line, line->model_line, sizeof(line->model_line));
}

/* What a site holds from before its loop's step under way. */
static int64_t old_bytes(const struct pool *pool, size_t site)
{
    const struct site_totals *totals = &pool->sites[site].now;
    const struct loop *loop = &pool->loops[tensor_place(site / SITE_KIND_COUNT)->loop];
    return totals->bytes - (totals->step_serial == loop->step_serial ? totals->young_bytes : 0);
}

/* What a loop's earlier steps hold, under the stack that has most of it. */
static struct tensor_holding kept_by(const struct pool *pool, uint32_t loop_stack,
                                     bool only_stranded)
{
    struct tensor_holding kept = {.role = TENSOR_OTHER};
    int64_t largest_bytes = 0;
    const struct tensor *tensor;
    for (size_t at = 0; (tensor = tensor_table_next(&at));) {
        uint32_t stack = tensor->site / SITE_KIND_COUNT;
        bool counts = only_stranded ? tensor->is_stranded
                                    : tensor_place(stack)->loop == loop_stack &&
                                          site_can_leak(tensor->site) &&
                                          tensor->serial < pool->loops[loop_stack].step_serial;
        if (tensor->pool != tensors_pool_index(pool) || !counts)
            continue;
        kept.bytes += (int64_t)tensor->bytes;
        kept.tensors++;
        if (old_bytes(pool, tensor->site) > largest_bytes) {
            largest_bytes = old_bytes(pool, tensor->site);
            kept.stack = stack;
        }
    }
    return kept;
}

void tensor_summary_loop(const struct pool *pool, uint32_t stack, struct growing_loop *growing)
{
    const struct loop *loop = &pool->loops[stack];
    struct tensor_holding kept = kept_by(pool, stack, false);
    /* What is replaced at each step by something longer is all of the step under way. */
    kept.stack = kept.stack ? kept.stack : stack;
    fields_clear(growing_loop_fields, growing);
    describe_line(pool, kept, &growing->kept);
    /* A model's caller gets its result, and with that the graph behind it. One tensor from the
     * middle of a forward pass is rather kept by the line that makes it. */
    if (!stacks_share_place(kept.stack, loop->result_stack) &&
        old_bytes(pool, site_index(kept.stack, SITE_PLAIN)) > kept.bytes / 10 * 9 &&
        tensor_place(kept.stack)->own_lines[0] &&
        python_lines_sort(tensor_place(kept.stack)->own_lines[0]) == PYTHON_USER)
        stacks_describe(kept.stack, &growing->kept.loop);
    growing->growth = loop->growth;
    growing->floor_bytes = loop->floor_bytes;
    growing->floor_tensors = loop->highest_floor_tensors;
    growing->step_bytes = loop->bytes - kept.bytes;
}

static void find_growing_loops(const struct pool *pool, struct pool_evidence *evidence)
{
    struct tensor_holding loops[COUNT_OF(evidence->growing)];
    int64_t count = 0;
    for (uint32_t stack = 1; stack <= stacks_count(); stack++) {
        const struct loop *loop = &pool->loops[stack];
        /* One rise is the last step's result, which is alive until the next replaces it. */
        if (loop->growth.rises > 1 && loop->bytes > 0)
            insert_holding(loops, &count, COUNT_OF(loops),
                           (struct tensor_holding){
                               .stack = stack, .bytes = min_of(loop->floor_bytes, loop->bytes)});
    }
    for (int64_t i = 0; i < count; i++)
        tensor_summary_loop(pool, loops[i].stack, &evidence->growing[evidence->growing_count++]);
}

/* What earlier rounds have left in a role, under the stack that has most of it. */
static struct tensor_holding superseded_in(const struct pool *pool, enum tensor_role role)
{
    struct tensor_holding kept = {.role = role};
    int64_t largest_bytes = 0;
    const struct tensor *tensor;
    for (size_t at = 0; (tensor = tensor_table_next(&at));) {
        uint32_t stack = tensor->site / SITE_KIND_COUNT;
        const struct round *round = &pool->sites[tensor->site].round;
        bool has_role = tensor->site % SITE_KIND_COUNT == SITE_GRADIENTS
                            ? role == TENSOR_GRADIENTS
                            : role == activities[tensor_place(stack)->activity].role;
        if (tensor->pool != tensors_pool_index(pool) || !has_role ||
            tensor->serial >= round->serial ||
            round->rises < (role == TENSOR_WEIGHTS ? 1 : STATE_RISES))
            continue;
        kept.bytes += (int64_t)tensor->bytes;
        kept.tensors++;
        if (round->floor_bytes > largest_bytes) {
            largest_bytes = round->floor_bytes;
            kept.stack = stack;
        }
    }
    return kept;
}

/* Weights first, as a model that is kept keeps the rest. */
static void find_superseded_state(const struct pool *pool, struct pool_evidence *evidence)
{
    const struct pool_figures *figures = &evidence->figures;
    for (const struct tensor_holding *all = figures->roles;
         all < figures->roles + figures->role_count; all++) {
        if (all->role == TENSOR_OTHER || all->role == TENSOR_ACTIVATIONS)
            continue;
        struct tensor_holding kept = superseded_in(pool, all->role);
        if (kept.bytes > all->bytes / 4)
            return describe_line(pool, kept, &evidence->superseded);
    }
}

void tensor_summary_evidence(const struct pool *pool, uint32_t refused,
                             struct pool_evidence *evidence)
{
    const struct pool_record *summary = tensor_summary(pool, POOL_NOW);
    evidence->figures = summary->figures;
    if (summary->figures.view != POOL_TENSORS)
        return;
    evidence->holding_count = min_of(summary->holding_count, COUNT_OF(evidence->holdings));
    memcpy(evidence->holdings, summary->holdings,
           evidence->holding_count * sizeof(struct tensor_holding));
    struct tensor_holding lines[COUNT_OF(evidence->lines)];
    evidence->line_count = tensor_summary_lines(summary, lines, COUNT_OF(lines));
    for (int64_t i = 0; i < evidence->line_count; i++) {
        fields_clear(pool_line_fields, &evidence->lines[i]);
        describe_line(pool, lines[i], &evidence->lines[i]);
    }
    if (refused) {
        evidence->phase = activities[tensor_place(refused)->activity].phase;
        describe_line(pool, (struct tensor_holding){refused, UNKNOWN, UNKNOWN, UNKNOWN},
                      &evidence->refused);
    }
    find_growing_loops(pool, evidence);
    find_superseded_state(pool, evidence);
    /* Until a new step begins, the framework may still be at work on the refused one. */
    if (pool->stranded_bytes > 0 && !pool->has_refused)
        describe_line(pool, kept_by(pool, 0, true), &evidence->stranded);
    segments_map(pool, &evidence->segments, &evidence->figures.largest_free_bytes);
    if (evidence->segments.count > 0 && evidence->segments.worst[0].stack > 0)
        describe_line(
            pool,
            (struct tensor_holding){evidence->segments.worst[0].stack, UNKNOWN, UNKNOWN, UNKNOWN},
            &evidence->pinning);
}
