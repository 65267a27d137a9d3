/* Rules about a device whose memory has run out. */
#include "diagnosis/rules.h"

#include <string.h>

/* So little that whoever holds it is not why a request for the whole card fails. */
#define TRIFLE_BYTES (16 * MIB)

/* The last pages can't be had, so a request for exactly what is free fails too. */
static int64_t allocatable(int64_t free_bytes)
{
    return max_of(0, (free_bytes - 6 * MIB) & -(2 * MIB));
}

void note_shared_blame(const struct facts *facts, struct verdict *verdict)
{
    if (!facts->cap_can_rise && facts_would_fit_with(facts, facts_others_bytes(facts)))
        DETAIL(verdict, "other processes share the blame: it would fit without their %s",
               AS_BYTES(facts_others_bytes(facts)));
}

bool rule_request_too_large(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    const struct device_evidence *device = &evidence->device;
    if (!facts->device_is_full || !facts->need_is_exact)
        return false;
    /* Everything can go but our own context. An unexplained rest may be anybody's, unless it is so
     * small that it must be that context. */
    const struct occupancy *occupancy = &facts->occupancy;
    int64_t most_bytes =
        device->free_bytes + facts_others_bytes(facts) + max_of(evidence->own.bytes, 0);
    int64_t context_bytes = occupancy->own_bytes - max_of(evidence->own.bytes, 0);
    if (occupancy->unexplained_bytes > CONTEXT_BYTES || context_bytes > CONTEXT_ALLOWANCE_BYTES)
        most_bytes = device->total_bytes;
    most_bytes = allocatable(min_of(most_bytes, device->total_bytes));
    bool card_is_empty = most_bytes - device->free_bytes < TRIFLE_BYTES &&
                         device->free_bytes > device->total_bytes / 2;
    if (facts->need_bytes <= most_bytes && !card_is_empty)
        return false;

    int64_t fits_bytes = allocatable(device->free_bytes);
    if (facts->pool)
        fits_bytes =
            max_of(facts->pool_is_capped ? 0 : fits_bytes, facts->pool->figures.largest_free_bytes);
    verdict->likely = facts->need_bytes <= device->total_bytes && device->nvml != NVML_READ;
    if (facts->need_bytes <= device->total_bytes + max_of(device->reserved_bytes, 0) &&
        facts_others_bytes(facts) == 0)
        DETAIL(verdict, "the rest of the card goes to the driver and to this process's context");
    if (fits_bytes > 0 || !facts->pool_is_capped)
        DETAIL(verdict, "the largest request that would fit now is %s", AS_BYTES(fits_bytes));
    /* A pool that grows on demand asks for what a tensor needs, which no fraction shrinks. */
    if (owner_allocator(evidence->site.owner) == ALLOCATOR_BFC &&
        facts_share_bytes(facts, evidence->site.owner) == 0 && evidence->trigger != TRIGGER_POOL &&
        !pool_grows(facts, evidence->site.owner))
        advise_smaller_pool(facts, evidence->site.owner, fits_bytes, verdict);
    else if (facts->need_bytes / 1024 > device->total_bytes)
        FIX(verdict, "Check how the size is computed: it looks like an overflow");
    else
        FIX(verdict, "Ask for less at once (a smaller batch, or chunks), or use a larger GPU");
    return CONCLUDE(verdict, CAUSE_REQUEST_TOO_LARGE,
                    "one request of %s is more than GPU %s can give even when empty, which is %s",
                    AS_BYTES(facts->need_bytes), device->ordinal, AS_BYTES(most_bytes));
}

/* The step of a recovery that freed a cache of this process's, and so cured the call. */
static const struct recovery_step *curing_flush(const struct facts *facts)
{
    const struct recovery_evidence *recovery = &facts->evidence->recovery;
    if (recovery->is_cured <= 0 || recovery->step_count == 0)
        return NULL;
    const struct recovery_step *last = &recovery->steps[recovery->step_count - 1];
    if (last > recovery->steps && strcmp(last->name, STEP_SHARED) == 0)
        last--;
    return last->bytes > 0 && strcmp(last->name, STEP_WAIT) != 0 &&
                   strcmp(last->name, STEP_SPILL) != 0
               ? last
               : NULL;
}

static bool explain_cured_cache(const struct facts *facts, const struct recovery_step *flush,
                                struct verdict *verdict)
{
    if (strcmp(flush->name, STEP_CALLBACKS) == 0)
        FIX(verdict, "Keep the program's own cache smaller");
    else
        advise_flush(framework_of_id(flush->name)->owner, verdict);
    return CONCLUDE(verdict, CAUSE_OWN_CACHE, "a cache of freed memory held %s of GPU %s",
                    AS_BYTES(flush->bytes), facts->evidence->device.ordinal);
}

/* Where the pool's tensors are seen, it is known what a flush would give back. */
static bool explain_seen_cache(const struct facts *facts, struct verdict *verdict)
{
    const struct pool_evidence *pool = &facts->evidence->pool;
    int64_t bytes = pool->segments.releasable_bytes;
    /* For a call whose need is not known, only the most that it might need is proof. */
    if (!facts_would_fit_with(facts, bytes) || bytes < facts_others_bytes(facts) / 4)
        return false;
    int64_t captured_bytes = max_of(pool->segments.captured_bytes, 0);
    verdict->likely =
        captured_bytes > bytes / 2 ||
        facts->evidence->device.free_bytes + bytes - captured_bytes < facts->need_bytes;
    note_shared_blame(facts, verdict);
    advise_flush(pool->figures.owner, verdict);
    if (verdict->likely && captured_bytes) {
        DETAIL(verdict, "%s of that was taken for CUDA graphs, and stays as long as they do",
               AS_BYTES(captured_bytes));
        FIX(verdict, "; first delete the graphs that are no longer needed, or capture fewer");
    }
    return CONCLUDE(
        verdict, CAUSE_OWN_CACHE,
        "%s keeps %s of GPU %s that no tensor uses, and this request came from outside it",
        facts_pool_name(facts), AS_BYTES(bytes), facts->evidence->device.ordinal);
}

bool rule_own_cache(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    const struct recovery_step *flush = curing_flush(facts);
    if (!facts->device_is_full)
        return false;
    if (flush && flush->bytes >= facts_others_bytes(facts))
        return explain_cured_cache(facts, flush, verdict);
    int64_t owner = facts_main_owner(facts);
    int64_t half_bytes = evidence->device.total_bytes / 2;
    if (evidence->own.idle_pool_bytes > half_bytes &&
        facts_would_fit_with(facts, evidence->own.idle_pool_bytes) &&
        !facts_step(facts, STEP_DRIVER)) {
        advise_flush(owner, verdict);
        return CONCLUDE(verdict, CAUSE_OWN_CACHE,
                        "a stream-ordered pool keeps %s of GPU %s that it does not use",
                        AS_BYTES(evidence->own.idle_pool_bytes), evidence->device.ordinal);
    }
    /* An allocator flushes before it gives up, and a flush that didn't help shows the rest live. */
    int64_t bytes = facts_share_bytes(facts, owner);
    const struct recovery_step *tried = facts_step(facts, owner_id(owner));
    const char *no_cache = framework_of_owner(owner)->no_cache_variable;
    if (no_cache[0] && facts_enabled(facts, no_cache))
        return false;
    if (owner_allocator(owner) != ALLOCATOR_CACHING || facts_asked_by(facts, owner) ||
        (tried && !tried->note[0]))
        return false;
    const struct pool_figures *figures = &evidence->pool.figures;
    if (figures->owner == owner && KNOWN(evidence->pool.segments.releasable_bytes))
        return explain_seen_cache(facts, verdict);
    int64_t live_bytes = figures->owner == owner ? max_of(figures->allocated_bytes, 0) : 0;
    if (bytes <= half_bytes || !facts_would_fit_with(facts, bytes - live_bytes))
        return false;
    verdict->likely = true;
    note_shared_blame(facts, verdict);
    advise_flush(owner, verdict);
    FIX(verdict, "; if it is all live, use a smaller batch or model");
    return CONCLUDE(verdict, CAUSE_OWN_CACHE,
                    "%s's allocator holds %s%% of GPU %s (%s, live or cached), and this request "
                    "came from outside it",
                    owner_name(owner), facts_percent(facts, bytes), evidence->device.ordinal,
                    AS_BYTES(bytes));
}

/* The size of the pool that starves this call, or 0. */
static int64_t starving_pool_bytes(const struct facts *facts, int64_t owner)
{
    const struct evidence *evidence = facts->evidence;
    bool from_owner = facts_asked_by(facts, owner);
    if (framework_lacks_pool(framework_of_owner(owner), variables_of(evidence)))
        return 0;
    /* When a framework's pool is refused more, the workload has outgrown the card. */
    if (owner_allocator(owner) == ALLOCATOR_BFC)
        return from_owner ? 0 : facts_share_bytes(facts, owner);
    int64_t bytes = evidence->own.largest_bytes;
    bool is_single =
        evidence->own.largest_kind != CUWHY_BLOCK_POOL && bytes >= evidence->own.bytes / 5 * 4;
    bool request_is_small = !facts->need_is_exact || facts->need_bytes <= bytes / 16 ||
                            (!from_owner && facts->need_bytes <= bytes / 4);
    return owner_allocator(owner) == ALLOCATOR_NONE && is_single && request_is_small ? bytes : 0;
}

bool rule_own_pool(const struct facts *facts, struct verdict *verdict)
{
    const struct device_evidence *device = &facts->evidence->device;
    int64_t owner = facts_main_owner(facts);
    int64_t pool_bytes = starving_pool_bytes(facts, owner);
    if (!facts->device_is_full || pool_bytes <= device->total_bytes / 2 || curing_flush(facts))
        return false;
    /* With that much to spare the pool is of a fair size, and the neighbours' rule tells more. */
    if (facts_others_bytes(facts) > max_of(facts->need_bytes, device->total_bytes / 3))
        return false;
    /* A smaller pool is no cure if its tensors need all of it. */
    const struct pool_figures *figures = &facts->evidence->pool.figures;
    if (figures->owner == owner && figures->peak_allocated_bytes > pool_bytes - facts->need_bytes)
        return false;
    note_shared_blame(facts, verdict);
    /* The pool may have left ample room, which a neighbour then took. */
    verdict->likely =
        facts_others_bytes(facts) > max_of(facts->need_bytes, device->total_bytes / 10);
    /* A program that had a pool would serve its own request from it. */
    if (facts_asked_by(facts, owner)) {
        verdict->likely = true;
        DETAIL(
            verdict,
            "if that allocation is all data, such as a model's weights, the workload is too large");
    }
    int64_t room_bytes = facts_library_room_bytes(facts);
    room_bytes = max_of(room_bytes, facts->need_bytes + room_bytes / 2);
    advise_smaller_pool(facts, owner, pool_bytes + device->free_bytes - room_bytes, verdict);
    if (owner_allocator(owner) == ALLOCATOR_BFC)
        SUMMARY(verdict, "%s's memory pool", owner_name(owner));
    else
        SUMMARY(verdict, "one allocation of this process");
    return CONCLUDE(verdict, CAUSE_OWN_POOL,
                    " holds %s%% of GPU %s (%s), and leaves no room outside it",
                    facts_percent(facts, pool_bytes), device->ordinal, AS_BYTES(pool_bytes));
}
