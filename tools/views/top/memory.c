/* One process's memory on one device, by role, owner and line, each with its trend. Of one that
 * has ended it shows the peak, as little is left at the end. */
#include "views/top/top.h"

#include "cuda/names.h"
#include "model/holdings.h"
#include "model/named_stack.h"
#include "model/pools.h"

#include <inttypes.h>
#include <stdlib.h>

#define PACE_WIDTH 14 /* "+139.8 GiB/min" */
#define HOUR_S 3600
/* In a narrower window these would leave no room for a row's name. */
#define CHART_COLUMNS 64
#define PACE_COLUMNS 52

struct table {
    struct sheet *sheet;
    const struct live_process *live;
    const struct process *process;
    const struct device *device;
};

const struct device *top_main_device(const struct process *process)
{
    const struct device *main = NULL;
    for (int i = 0; i < DEVICE_LIMIT; i++) {
        const struct device *device = process->devices[i];
        if (device && (!main || device->account.peak_bytes > main->account.peak_bytes))
            main = device;
    }
    return main;
}

struct trend top_main_trend(const struct process *process, const struct device *device)
{
    const struct pool *pool = device ? device_largest_pool(device) : NULL;
    if (pool && pool->samples.count)
        return trend_of_role(process, pool, UNKNOWN);
    return device ? trend_of_owner(process, device, UNKNOWN) : trend_unknown();
}

void top_draw_trend(struct sheet *sheet, int width, struct trend trend)
{
    sheet_chart(sheet, trend.bytes_per_second > 0 ? STYLE_WARNING : STYLE_CHART, width,
                trend.high_bytes, TREND_POINTS);
}

static struct phrase phrase_pace(const struct table *table, double bytes_per_second)
{
    struct phrase phrase = {""};
    bool is_hourly = table->process->last_ns > HOUR_S * SECOND_NS;
    double bytes = bytes_per_second * (is_hourly ? HOUR_S : 60);
    double size = bytes < 0 ? -bytes : bytes;
    if (table->live->is_running && size >= 1 && size < UNLIMITED)
        TEXT_SET(phrase.text, "%c%s/%s", bytes < 0 ? '-' : '+', BYTES((int64_t)size),
                 is_hourly ? "h" : "min");
    return phrase;
}

static void draw_row(const struct table *table, int64_t bytes, bool is_estimate, struct trend trend,
                     const char *name)
{
    struct sheet *sheet = table->sheet;
    struct phrase size;
    TEXT_SET(size.text, "%s%s", is_estimate ? "~" : "", BYTES(bytes));
    sheet_row(sheet);
    sheet_right(sheet, STYLE_PLAIN, TOP_INDENT + TOP_BYTES_WIDTH, size.text);
    if (sheet->width >= CHART_COLUMNS)
        top_draw_trend(sheet, sheet->width < 100 ? TREND_POINTS / 2 : TREND_POINTS, trend);
    enum style style = trend.bytes_per_second > 0 ? STYLE_WARNING : STYLE_PLAIN;
    if (sheet->width < PACE_COLUMNS)
        return sheet_put(sheet, style, "%s", name);
    sheet_right(sheet, style, PACE_WIDTH, phrase_pace(table, trend.bytes_per_second).text);
    sheet_put(sheet, STYLE_PLAIN, " %s", name);
}

/* False if it was not seen into. */
static bool draw_pool(const struct table *table, const struct pool *pool)
{
    struct pool_figures figures =
        pool_at(pool, table->live->is_running ? POOL_NOW : POOL_AT_PEAK)->figures;
    if (figures.view == POOL_UNSEEN)
        return false;
    struct line name;
    for (size_t i = 0; i < TENSOR_ROLE_COUNT; i++) {
        enum tensor_role role = roles_in_order[i];
        int64_t bytes = pool_role_bytes(&figures, role);
        struct trend trend = trend_of_role(table->process, pool, role);
        /* Activations come and go with each step, and their row should not. */
        if (!bytes && trend.high_bytes[TREND_POINTS - 1] <= 0 &&
            trend.high_bytes[TREND_POINTS - 2] <= 0)
            continue;
        if (role != TENSOR_OTHER)
            TEXT_COPY(name.text, role_id(role));
        else if (figures.view == POOL_TENSORS)
            TEXT_COPY(name.text, "other tensors");
        else
            TEXT_SET(name.text, "in use in %s's pool", owner_name(pool->owner));
        draw_row(table, bytes, false, trend, name.text);
    }
    TEXT_SET(name.text, "free in %s's pool", owner_name(pool->owner));
    if (figures.reserved_bytes >= figures.allocated_bytes)
        draw_row(table, figures.reserved_bytes - figures.allocated_bytes, false,
                 trend_of_free_in_pool(table->process, pool), name.text);
    return true;
}

static void draw_owners(const struct table *table)
{
    const struct device *device = table->device;
    bool is_drawn[POOLS_PER_DEVICE];
    for (size_t i = 0; i < device->pool_count; i++)
        is_drawn[i] = draw_pool(table, &device->pools[i]);
    for (int64_t i = 0; i < device->account.owner_count; i++) {
        const struct owner_account *owner = &device->account.owners[i];
        const struct pool *pool = device_pool(device, owner->owner);
        int64_t bytes = table->live->is_running ? owner->live_bytes : owner->at_peak_bytes;
        if (bytes > 0 && !(pool && is_drawn[pool - device->pools]))
            draw_row(table, bytes, false, trend_of_owner(table->process, device, owner->owner),
                     owner_name(owner->owner));
    }
}

/* A line's history is not kept by role, so each line gets one row. */
static struct holdings lines_of(const struct table *table)
{
    struct holdings holdings = table->live->is_running
                                   ? contents_at_end(table->process, table->device)
                                   : contents_at_peak(table->process, table->device);
    for (size_t i = 0; i < holdings.count; i++)
        holdings.sites[i].role = TENSOR_OTHER;
    holdings_merge_by_line(&holdings, table->process);
    return holdings;
}

static void draw_line(const struct table *table, const struct holding *site)
{
    char line[FRAME_TEXT_BYTES];
    char name[FRAME_TEXT_BYTES + 48];
    bool is_tensors = site->kind == HOLDING_TENSORS;
    TEXT_COPY(name, stack_line_text(table->process, site->stack, line) ? line : "a lost stack");
    if (site->blocks > 0)
        TEXT_APPEND(name, " (%" PRId64 " %s%s)", site->blocks, is_tensors ? "tensor" : "block",
                    PLURAL(site->blocks));
    const struct pool *pool = is_tensors ? device_pool(table->device, site->owner) : NULL;
    draw_row(table, site->bytes, site->is_estimate,
             pool ? trend_of_line(table->process, pool, site->stack) : trend_unknown(), name);
}

static void draw_lines(const struct table *table, size_t limit)
{
    struct holdings holdings = lines_of(table);
    size_t drawn = 0;
    for (size_t i = 0; i < holdings.count && drawn < limit; i++) {
        const struct holding *site = &holdings.sites[i];
        if (!site->stack)
            continue;
        if (!drawn++) {
            sheet_row(table->sheet);
            sheet_put(table->sheet, STYLE_FAINT, "%*sBY LINE", TOP_INDENT, "");
        }
        draw_line(table, site);
    }
    holdings_free(&holdings);
}

void top_draw_memory(struct sheet *sheet, const struct live_process *process,
                     const struct device *device, size_t line_limit)
{
    struct table table = {sheet, process, process->process, device};
    struct phrase who;
    struct phrase where = {"pinned on the host"};
    TEXT_SET(who.text, "%s %" PRId64, KNOWN(process->rank) ? "rank" : "pid",
             KNOWN(process->rank) ? process->rank : table.process->record.pid);
    if (device != table.process->devices[HOST_ACCOUNT])
        TEXT_SET(where.text, "on GPU %" PRId64, card_number(table.process, device));
    sheet_row(sheet);
    sheet_put(sheet, STYLE_FAINT, "%*sMEMORY of %s %s: ", TOP_INDENT, "", who.text, where.text);
    if (process->is_running)
        sheet_put(sheet, STYLE_FAINT, "%s, peak %s", BYTES(device->account.live_bytes),
                  BYTES(device->account.peak_bytes));
    else
        sheet_put(sheet, STYLE_FAINT, "%s at its peak", BYTES(device->account.peak_bytes));
    if (device->record.real_bytes > 0)
        sheet_put(sheet, STYLE_FAINT, ", of a pretended %s", BYTES(device->record.total_bytes));
    draw_owners(&table);
    draw_lines(&table, line_limit);
}
