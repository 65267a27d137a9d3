#include "model/trend.h"

#include "base/text.h"
#include "model/named_stack.h"
#include "model/series.h"

#define QUARTER (TREND_POINTS / 4)
/* Before this, a quarter has too few samples for a pace. */
#define LEAST_AGE_NS (8 * SECOND_NS)
/* A change of less than this part of the figure is noise. */
#define LEAST_SHARE 100

struct figure {
    int64_t (*read)(const struct figure *figure, const struct moment *moment); /* may be UNKNOWN */
    const struct process *process;
    int64_t which;
    uint64_t line_key;
};

struct range {
    int64_t low_bytes;
    int64_t high_bytes;
};

#define NO_RANGE ((struct range){UNKNOWN, UNKNOWN})

/* Each moment holds until the next. */
struct tracer {
    struct range ranges[TREND_POINTS];
    size_t at;
    int64_t bytes;
};

static void widen(struct range *range, int64_t bytes)
{
    if (!KNOWN(bytes))
        return;
    range->low_bytes = KNOWN(range->low_bytes) ? min_of(range->low_bytes, bytes) : bytes;
    range->high_bytes = max_of(range->high_bytes, bytes);
}

static void advance(struct tracer *tracer, size_t span)
{
    while (tracer->at < span)
        tracer->ranges[++tracer->at] = (struct range){tracer->bytes, tracer->bytes};
}

static void trace_series(struct tracer *tracer, const struct figure *figure,
                         const struct packed_series *series, int64_t before_ns)
{
    static struct moment moments[TIMELINE_LIMIT];
    series_unpack(series, moments);
    for (size_t i = 0; i < series->count && moments[i].time_ns < before_ns; i++) {
        advance(tracer,
                timeline_span_of(moments[i].time_ns, figure->process->last_ns, TREND_POINTS));
        tracer->bytes = figure->read(figure, &moments[i]);
        widen(&tracer->ranges[tracer->at], tracer->bytes);
    }
}

static struct range range_of_quarter(const struct tracer *tracer, size_t quarter)
{
    struct range range = NO_RANGE;
    for (size_t i = quarter * QUARTER; i < (quarter + 1) * QUARTER; i++) {
        widen(&range, tracer->ranges[i].low_bytes);
        widen(&range, tracer->ranges[i].high_bytes);
    }
    return range;
}

static double pace_of(const struct tracer *tracer, int64_t age_ns)
{
    struct range before = range_of_quarter(tracer, 2);
    struct range last = range_of_quarter(tracer, 3);
    if (age_ns < LEAST_AGE_NS || !KNOWN(before.low_bytes) || !KNOWN(last.low_bytes))
        return 0;
    int64_t floor_bytes = last.low_bytes - before.low_bytes;
    int64_t ceiling_bytes = last.high_bytes - before.high_bytes;
    int64_t least_bytes = last.high_bytes / LEAST_SHARE;
    double seconds = (double)age_ns / SECOND_NS / 4;
    if (min_of(floor_bytes, ceiling_bytes) > least_bytes)
        return (double)min_of(floor_bytes, ceiling_bytes) / seconds;
    if (max_of(floor_bytes, ceiling_bytes) < -least_bytes)
        return (double)max_of(floor_bytes, ceiling_bytes) / seconds;
    return 0;
}

/* `folded` stands in for the time before a checkpoint, and may be NULL. */
static struct trend trend_of(struct figure figure, const struct packed_series *folded,
                             const struct packed_series *series)
{
    struct tracer tracer = {.ranges = {NO_RANGE}, .bytes = UNKNOWN};
    if (folded && figure.process->checkpoint.time_ns > 0)
        trace_series(&tracer, &figure, folded, figure.process->checkpoint.time_ns);
    trace_series(&tracer, &figure, series, INT64_MAX);
    advance(&tracer, TREND_POINTS - 1);
    struct trend trend = {.bytes_per_second = pace_of(&tracer, figure.process->last_ns)};
    for (size_t i = 0; i < TREND_POINTS; i++)
        trend.high_bytes[i] = tracer.ranges[i].high_bytes;
    return trend;
}

struct trend trend_unknown(void)
{
    struct trend trend = {0};
    for (size_t i = 0; i < TREND_POINTS; i++)
        trend.high_bytes[i] = UNKNOWN;
    return trend;
}

static int64_t read_owner(const struct figure *figure, const struct moment *moment)
{
    return KNOWN(figure->which) ? moment->owner_bytes[min_of(figure->which, OWNER_COUNT - 1)]
                                : moment->bytes;
}

struct trend trend_of_owner(const struct process *process, const struct device *device,
                            int64_t owner)
{
    return trend_of((struct figure){read_owner, process, owner, 0}, &device->samples,
                    &device->steps);
}

static int64_t read_role(const struct figure *figure, const struct moment *moment)
{
    return KNOWN(figure->which) ? moment->pool.role_bytes[figure->which] : moment->bytes;
}

struct trend trend_of_role(const struct process *process, const struct pool *pool, int64_t role)
{
    return trend_of((struct figure){read_role, process, role, 0}, NULL, &pool->samples);
}

static int64_t read_free(const struct figure *figure, const struct moment *moment)
{
    (void)figure;
    return max_of(moment->pool.reserved_bytes - moment->bytes, UNKNOWN);
}

struct trend trend_of_free_in_pool(const struct process *process, const struct pool *pool)
{
    return trend_of((struct figure){read_free, process, 0, 0}, NULL, &pool->samples);
}

static int64_t read_line(const struct figure *figure, const struct moment *moment)
{
    const struct pool_parts *parts = &moment->pool;
    int64_t bytes = 0;
    for (size_t i = 0; i < MOMENT_LINES; i++) {
        if (parts->line_bytes[i] &&
            stack_keys_of(figure->process, parts->line_stacks[i]).own_frame == figure->line_key)
            bytes += parts->line_bytes[i];
    }
    /* A full list may have left it out. */
    return !bytes && parts->line_bytes[MOMENT_LINES - 1] ? UNKNOWN : bytes;
}

struct trend trend_of_line(const struct process *process, const struct pool *pool, int64_t stack)
{
    uint64_t key = stack_keys_of(process, stack).own_frame;
    return trend_of((struct figure){read_line, process, 0, key}, NULL, &pool->samples);
}
