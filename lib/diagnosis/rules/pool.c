/* Rules about a pool that refuses a request for which there is memory: in its own free pieces, or
 * on the card beyond its cap. */
#include "diagnosis/rules.h"

/* Every busy pool has some free pieces. With less than this part of it in them, a cure would serve
 * one more request and seldom the next. */
#define TRAPPED_PART 10

static int64_t pool_free_bytes(const struct pool_figures *figures)
{
    return KNOWN(figures->allocated_bytes)
               ? max_of(figures->reserved_bytes - figures->allocated_bytes, 0)
               : 0;
}

/* What the pool could still take from the driver. */
static int64_t growth_room_bytes(const struct facts *facts)
{
    const struct pool_figures *figures = &facts->pool->figures;
    int64_t free_bytes = max_of(facts->evidence->device.free_bytes, 0);
    if (figures->limit_bytes > 0)
        return min_of(free_bytes, max_of(figures->limit_bytes - figures->reserved_bytes, 0));
    return facts->pool_is_capped ? 0 : free_bytes;
}

int64_t pool_trapped_bytes(const struct facts *facts)
{
    const struct pool_evidence *pool = facts->pool;
    return KNOWN(pool->segments.trapped_bytes) ? pool->segments.trapped_bytes
                                               : pool_free_bytes(&pool->figures);
}

static void name_pinning_line(const struct pool_evidence *pool, struct verdict *verdict)
{
    const struct segment *worst = &pool->segments.worst[0];
    if (pool->segments.worst_count <= 0 || !pool->pinning.site.where[0])
        return;
    DETAIL(verdict, "the worst is a segment of %s, pinned by %s in %s tensor%s from %s",
           AS_BYTES(worst->bytes), AS_BYTES(worst->live_bytes), worst->tensors,
           PLURAL(worst->tensors), &pool->pinning.site);
    blame_site(verdict, "pinned", &pool->pinning.site);
}

static void advise_against_fragments(const struct facts *facts, struct verdict *verdict)
{
    struct advice advice = facts_pool_advice(facts, ADVICE_FRAGMENTATION, (struct situation){0});
    if (advice.text[0])
        FIX(verdict, "%s", advice.text);
    else
        FIX(verdict, "Make long-lived tensors before large temporary ones, and keep sizes the same "
                     "from step to step");
}

bool rule_fragmentation(const struct facts *facts, struct verdict *verdict)
{
    const struct pool_evidence *pool = facts->pool;
    if (!pool || !(facts->device_is_full || facts->pool_is_capped))
        return false;
    const struct pool_figures *figures = &pool->figures;
    int64_t trapped_bytes = pool_trapped_bytes(facts);
    int64_t room_bytes = growth_room_bytes(facts);
    bool has_large_piece = figures->largest_free_bytes >= facts->need_bytes;
    if (pool_free_bytes(figures) + room_bytes < facts->need_bytes || trapped_bytes <= 0 ||
        trapped_bytes < (figures->reserved_bytes + room_bytes) / TRAPPED_PART ||
        (!facts->pool_is_capped && trapped_bytes < facts_others_bytes(facts) / 4))
        return false;
    /* Figures alone are read once the failed operation has freed its temporaries. */
    if (has_large_piece && !facts->sees_tensors)
        return false;
    verdict->likely = has_large_piece || !facts->sees_tensors || pool->segments.count <= 0;
    name_pinning_line(pool, verdict);
    if (has_large_piece)
        DETAIL(verdict, "one free piece has %s, but may be another stream's or a CUDA graph's",
               AS_BYTES(figures->largest_free_bytes));
    const struct growing_loop *longer = pool_lengthening_loop(facts);
    if (longer)
        DETAIL(verdict, "the same %s tensors from %s get longer, and outgrow the pieces they leave",
               longer->floor_tensors, &longer->kept.loop);
    note_shared_blame(facts, verdict);
    advise_against_fragments(facts, verdict);
    if (longer)
        FIX(verdict, ". If they outgrow the card even so, use fewer new tokens or a smaller batch");
    SUMMARY(verdict, "%s has %s free, in pieces ", facts_pool_name(facts), AS_BYTES(trapped_bytes));
    if (figures->largest_free_bytes > 0 && !has_large_piece)
        SUMMARY(verdict, "of at most %s ", AS_BYTES(figures->largest_free_bytes));
    return CONCLUDE(verdict, CAUSE_FRAGMENTATION, "that can't serve a request of %s",
                    AS_BYTES(facts->need_bytes));
}

bool rule_pool_limit(const struct facts *facts, struct verdict *verdict)
{
    if (!facts->pool_is_capped || !facts->cap_can_rise)
        return false;
    const struct device_evidence *device = &facts->evidence->device;
    const struct pool_figures *figures = &facts->pool->figures;
    int64_t most_bytes = facts_pool_ceiling_bytes(facts);
    /* Earlier steps may have filled it, unless this request is the larger part. */
    if (figures->allocated_bytes > facts->need_bytes || !KNOWN(figures->allocated_bytes))
        note_unseen_leak(facts, figures->owner, verdict);
    struct advice advice = facts_pool_advice(
        facts, ADVICE_LARGER_POOL,
        (struct situation){.percent = min_of(max_of(facts_percent(facts, most_bytes), 1), 99),
                           .limit_bytes = most_bytes});
    if (advice.text[0])
        FIX(verdict, "%s", advice.text);
    else
        FIX(verdict, "Raise the pool's limit to %s", AS_BYTES(most_bytes));
    if (figures->limit_bytes > 0)
        SUMMARY(verdict, "%s is limited to %s", facts_pool_name(facts),
                AS_BYTES(figures->limit_bytes));
    else
        SUMMARY(verdict, "%s is at its own limit with %s", facts_pool_name(facts),
                AS_BYTES(max_of(figures->reserved_bytes, 0)));
    return CONCLUDE(verdict, CAUSE_POOL_LIMIT, ", and refused %s while GPU %s has %s free",
                    AS_BYTES(facts->need_bytes), device->ordinal, AS_BYTES(device->free_bytes));
}
