/* Frameworks' pools in the public JSON. */
#include "views/json/memory.h"

#include "cuda/names.h"
#include "model/pools.h"
#include "model/timeline.h"
#include "views/room.h"

/* clang-format off */

json_t *json_roles(const struct pool_figures *figures)
{
    if (figures->view != POOL_TENSORS)
        return json_null();
    json_t *roles = json_object();
    for (const enum tensor_role *role = roles_in_order; role < roles_in_order + TENSOR_ROLE_COUNT; role++)
        json_object_set_new(roles, role_id(*role), json_known(pool_role_bytes(figures, *role)));
    return roles;
}

static json_t *tensors_json(const struct process *process, struct holdings holdings)
{
    return holdings.has_tensors ? json_holdings(process, holdings) : json_null();
}

static json_t *segments_json(const struct process *process, const struct segment_map *map)
{
    if (!KNOWN(map->count))
        return json_null();
    json_t *worst = json_array();
    for (const struct segment *at = map->worst; at < map->worst + map->worst_count; at++)
        json_array_append_new(worst, JSON_OBJECT(
            "bytes", json_known(at->bytes),
            "live_bytes", json_known(at->live_bytes),
            "tensors", json_known(at->tensors),
            "largest_free_bytes", json_known(at->largest_free_bytes),
            "line", json_line(process, at->stack)));
    return JSON_OBJECT(
        "count", json_known(map->count),
        "releasable_bytes", json_known(map->releasable_bytes),
        "trapped_bytes", json_known(map->trapped_bytes),
        "worst", worst);
}

static json_t *record_json(const struct process *process, const struct pool_record *record)
{
    static const char *const views[] = {
        [POOL_UNSEEN] = "unseen", [POOL_FIGURES] = "figures", [POOL_TENSORS] = "tensors"};
    const struct pool_figures *figures = &record->figures;
    return JSON_OBJECT(
        "owner", json_text(owner_id(figures->owner)),
        "view", json_text(views[figures->view]),
        "allocated_bytes", json_known(figures->allocated_bytes),
        "peak_allocated_bytes", json_known(figures->peak_allocated_bytes),
        "reserved_bytes", json_known(figures->reserved_bytes),
        "limit_bytes", json_limit(figures->limit_bytes),
        "largest_free_bytes", json_known(figures->largest_free_bytes),
        "tensors", json_known(figures->tensors),
        "roles", json_roles(figures),
        "segments", segments_json(process, &record->segments));
}

/* The member at that offset, at the highest moment of each span. */
static json_t *column(const struct span *spans, size_t offset)
{
    json_t *values = json_array();
    for (const struct span *at = spans; at < spans + SPAN_COUNT; at++)
        json_array_append_new(values, json_known(at->highest ? moment_figure(at->highest, offset) : UNKNOWN));
    return values;
}

static json_t *timeline_json(const struct process *process, const struct device *device,
                             const struct pool *pool, bool has_tensors)
{
    struct timeline timeline = timeline_of_pool(process, device, pool);
    struct span spans[SPAN_COUNT];
    timeline_spans(&timeline, spans, SPAN_COUNT);
    json_t *allocated = json_array();
    for (const struct span *at = spans; at < spans + SPAN_COUNT; at++)
        json_array_append_new(allocated, json_known(at->highest ? at->bytes : UNKNOWN));
    json_t *roles = has_tensors ? json_object() : json_null();
    for (size_t i = 0; i < TENSOR_ROLE_COUNT && has_tensors; i++)
        json_object_set_new(roles, role_id(roles_in_order[i]),
                            column(spans, MOMENT_AT(pool.role_bytes[roles_in_order[i]])));
    json_t *lines = json_array();
    for (size_t i = 0; i < timeline.line_count; i++)
        json_array_append_new(lines, JSON_OBJECT(
            "line", json_line(process, timeline.line_stacks[i]),
            "bytes", column(spans, MOMENT_AT(pool.line_bytes[i]))));
    json_t *object = JSON_OBJECT(
        "seconds", json_seconds(timeline.end_ns),
        "allocated_bytes", allocated,
        "reserved_bytes", column(spans, MOMENT_AT(pool.reserved_bytes)),
        "roles", roles,
        "lines", lines);
    timeline_free(&timeline);
    return object;
}

json_t *json_pools(const struct process *process, const struct device *device)
{
    json_t *pools = json_array();
    for (const struct pool *pool = device->pools; pool < device->pools + device->pool_count; pool++) {
        const struct pool_record *record = pool_at(pool, POOL_NOW);
        bool has_tensors = record->figures.view == POOL_TENSORS;
        json_t *object = record_json(process, record);
        json_t *at_end = tensors_json(process, tensors_of(record));
        record = pool_at(pool, POOL_AT_PEAK);
        json_object_update_new(object, JSON_OBJECT(
            "roles_at_peak", json_roles(&record->figures),
            "at_peak", tensors_json(process, tensors_of(record)),
            "at_end", at_end));
        json_object_set_new(object, "timeline", timeline_json(process, device, pool, has_tensors));
        json_array_append_new(pools, object);
    }
    return pools;
}

json_t *json_incident_pool(const struct process *process, const struct incident *incident)
{
    static const char *const phases[] = {
        [PHASE_OTHER] = "other", [PHASE_LOADING] = "loading", [PHASE_FORWARD] = "forward",
        [PHASE_BACKWARD] = "backward", [PHASE_OPTIMIZER] = "optimizer"};
    const struct pool_record *record = pool_at_incident(incident);
    if (!record)
        return json_null();
    json_t *object = record_json(process, record);
    json_t *held = tensors_json(process, tensors_at_incident(process, incident));
    const struct pool_evidence *pool = &incident_evidence(incident)->pool;
    json_object_update_new(object, JSON_OBJECT(
        "phase", json_text((uint64_t)pool->phase < COUNT_OF(phases) ? phases[pool->phase] : ""),
        "line", json_line(process, pool->refused.site.stack),
        "model_line", json_model_line(process, pool->refused.site.stack),
        "held", held));
    return object;
}

/* clang-format on */
