/* The table of a job's processes: what each holds, and what it is doing. */
#include "views/top/top.h"

#include "util/common.h"

#include <inttypes.h>
#include <stdlib.h>

#define PROCESSES_SHOWN 8
#define CHART_WIDTH 8
#define PID_WIDTH 7
#define HOST_WIDTH 12

struct entry {
    const struct live_process *live;
    const struct device *device; /* may be NULL */
    int64_t bytes;               /* on all GPUs */
    struct doing doing;
    double key; /* the highest comes first */
    int urgency;
    bool is_shown;
};

/* A column of width 0 is left out. */
struct columns {
    int rank_width;
    int host_width;
};

static int64_t bytes_of(const struct process *process)
{
    int64_t bytes = 0;
    for (int i = 0; i < DEVICE_LIMIT; i++) {
        if (process->devices[i])
            bytes += min_of(max_of(process->devices[i]->account.live_bytes, 0), UNLIMITED - bytes);
    }
    return bytes;
}

/* Where not all are shown, the last of these come first. */
enum {
    URGENCY_FINISHED,
    URGENCY_USUAL,
    URGENCY_WAITING, /* for a rank that is one of the next two, as a rule */
    URGENCY_AWAITED,
    URGENCY_FAILED,
    URGENCY_BLAMED
};

static bool has_standstill(const struct live_run *run)
{
    for (const struct live_process *at = run->processes;
         at < run->processes + run->run.process_count; at++) {
        if (at->is_running && watch_is_standstill(at->process->watch.state))
            return true;
    }
    return false;
}

static int urgency_of(const struct live_run *run, const struct live_process *process,
                      bool others_wait)
{
    int64_t state = process->process->watch.state;
    if (process->process == run->run.verdict.process)
        return URGENCY_BLAMED;
    if (!process->is_running)
        return process->fate == FATE_FINISHED ? URGENCY_FINISHED : URGENCY_FAILED;
    if (state == WATCH_IN_COLLECTIVE)
        return URGENCY_WAITING;
    return others_wait && state > WATCH_WORKING ? URGENCY_AWAITED : URGENCY_USUAL;
}

static struct entry entry_of(const struct live *live, const struct live_process *process,
                             enum top_order order)
{
    struct entry entry = {.live = process,
                          .device = top_main_device(process->process),
                          .bytes = process->is_running ? bytes_of(process->process) : 0,
                          .doing = top_doing(live, process)};
    if (order == ORDER_BY_MEMORY)
        entry.key = (double)entry.bytes;
    else if (order == ORDER_BY_GROWTH && process->is_running)
        entry.key = top_main_trend(process->process, entry.device).bytes_per_second;
    return entry;
}

static int by_key_and_rank(const void *a, const void *b)
{
    const struct entry *first = a;
    const struct entry *second = b;
    int order = ORDER(second->key, first->key);
    order = order ? order : ORDER((uint64_t)first->live->rank, (uint64_t)second->live->rank);
    return order ? order : ORDER(first->live, second->live);
}

static void choose_shown(struct entry *entries, size_t count, size_t limit)
{
    for (int urgency = URGENCY_BLAMED; urgency >= 0; urgency--) {
        for (size_t i = 0; i < count && limit; i++) {
            if (entries[i].urgency == urgency) {
                entries[i].is_shown = true;
                limit--;
            }
        }
    }
}

static struct columns columns_of(const struct live_run *run)
{
    struct columns columns = {0};
    for (size_t i = 0; i < run->run.process_count; i++) {
        const struct live_process *process = &run->processes[i];
        const char *host = process->process->record.host;
        if (KNOWN(process->rank))
            columns.rank_width = (int)max_of(columns.rank_width, process->rank < 10000 ? 4 : 6);
        if (run->run.job.host_count > 1)
            columns.host_width = (int)max_of(
                columns.host_width, min_of(max_of((int64_t)strcspn(host, "."), 4), HOST_WIDTH));
    }
    return columns;
}

static void draw_names(struct sheet *sheet, enum style style, struct columns columns,
                       const char *rank, const char *host, const char *pid)
{
    sheet_move(sheet, TOP_INDENT);
    if (columns.rank_width)
        sheet_right(sheet, style, columns.rank_width, rank);
    if (columns.host_width)
        sheet_left(sheet, style, columns.host_width, host);
    sheet_right(sheet, style, PID_WIDTH, pid);
}

static struct phrase phrase_number(int64_t number)
{
    struct phrase phrase = {"-"};
    if (KNOWN(number))
        TEXT_SET(phrase.text, "%" PRId64, number);
    return phrase;
}

static void draw_entry(struct sheet *sheet, struct columns columns, const struct entry *entry)
{
    const struct process *process = entry->live->process;
    char host[sizeof(process->record.host)];
    TEXT_SET(host, "%.*s", (int)strcspn(process->record.host, "."), process->record.host);
    sheet_row(sheet)->key = entry->live->key;
    draw_names(sheet, STYLE_PLAIN, columns, phrase_number(entry->live->rank).text, host,
               phrase_number(process->record.pid).text);
    sheet_right(sheet, STYLE_PLAIN, TOP_BYTES_WIDTH,
                entry->live->is_running ? BYTES(entry->bytes) : "-");
    top_draw_trend(sheet, CHART_WIDTH, top_main_trend(process, entry->device));
    /* Other rows are cut, so that they keep their places while the words change. */
    if (entry->urgency == URGENCY_BLAMED || !entry->live->is_running)
        sheet_wrap(sheet, entry->doing.style, "%s", entry->doing.words.text);
    else
        sheet_put(sheet, entry->doing.style, "%s", entry->doing.words.text);
}

void top_draw_processes(struct sheet *sheet, const struct live *live, const struct live_run *run,
                        struct top_choices choices)
{
    size_t count = run->run.process_count;
    size_t limit = choices.shows_all ? count : PROCESSES_SHOWN;
    struct entry *entries = allocate(count * sizeof(*entries));
    bool others_wait = has_standstill(run);
    for (size_t i = 0; i < count; i++) {
        entries[i] = entry_of(live, &run->processes[i], choices.order);
        entries[i].urgency = urgency_of(run, &run->processes[i], others_wait);
    }
    qsort(entries, count, sizeof(*entries), by_key_and_rank);
    choose_shown(entries, count, limit);

    struct columns columns = columns_of(run);
    sheet_row(sheet);
    draw_names(sheet, STYLE_FAINT, columns, "RANK", "HOST", "PID");
    sheet_right(sheet, STYLE_FAINT, TOP_BYTES_WIDTH, "HOLDS");
    sheet_left(sheet, STYLE_FAINT, CHART_WIDTH, "TREND");
    sheet_put(sheet, STYLE_FAINT, "NOW");
    for (size_t i = 0; i < count; i++) {
        if (entries[i].is_shown)
            draw_entry(sheet, columns, &entries[i]);
    }
    if (count > limit) {
        sheet_row(sheet);
        sheet_put(sheet, STYLE_FAINT, "%*sand %zu more: a shows all", TOP_INDENT, "",
                  count - limit);
    }
    free(entries);
}
