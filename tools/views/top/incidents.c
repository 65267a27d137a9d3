/* A job's verdict, and its incidents by cause. */
#include "views/top/top.h"

#include "diagnosis/text/leak_warning.h"
#include "diagnosis/text/sentences.h"
#include "model/named_stack.h"
#include "util/common.h"

#include <inttypes.h>
#include <stdlib.h>

#define ENTRIES_IN_BRIEF 3

struct entry {
    const struct incident *latest;
    const struct live_process *process; /* of that one */
    int64_t latest_ns;                  /* since 1970 */
    int64_t count;
};

void top_label(struct sheet *sheet, enum style style, const char *label)
{
    sheet_row(sheet);
    sheet_put(sheet, style, "%*s%s", TOP_INDENT, "", label);
    sheet_move(sheet, TOP_TEXT_COLUMN);
}

static void draw_fix(struct sheet *sheet, const struct verdict *verdict)
{
    if (!verdict_has(verdict, PART_FIX))
        return;
    top_label(sheet, STYLE_FAINT, "fix");
    sheet_wrap(sheet, STYLE_PLAIN, "%s", sentence_of(verdict, PART_FIX).text);
}

static void draw_leak_warning(struct sheet *sheet, const struct live_process *process)
{
    top_label(sheet, STYLE_WARNING, "warned");
    struct phrase who = {""};
    if (KNOWN(process->rank))
        TEXT_SET(who.text, " in rank %" PRId64, process->rank);
    sheet_wrap(sheet, STYLE_WARNING, "after %s%s: %s", DURATION(process->process->leak->time_ns),
               who.text, leak_warning_text(process->process->leak).text);
}

void top_draw_verdict(struct sheet *sheet, const struct live_run *run)
{
    const struct finding *finding = live_finding(run);
    if (!finding)
        return;
    top_label(sheet, STYLE_BAD, "verdict");
    sheet_wrap(sheet, STYLE_BAD, "%s [%s]", sentence_of_cause(&finding->verdict).text,
               cause_id(finding->verdict.cause));
    draw_fix(sheet, &finding->verdict);
}

static void add_incident(struct entry **entries, size_t *count, const struct live_process *process,
                         const struct incident *incident)
{
    size_t at = 0;
    while (at < *count && ((*entries)[at].latest->cause != incident->cause ||
                           incident_outcome((*entries)[at].latest) != incident_outcome(incident)))
        at++;
    struct entry *entry = at < *count ? &(*entries)[at] : APPEND(*entries, *count);
    int64_t times = saturating_product(incident->tally.count, 1);
    int64_t last_ns = process->process->record.started_ns + (int64_t)incident->tally.last_ns;
    entry->count += min_of(times, UNLIMITED - entry->count);
    if (!entry->latest || last_ns > entry->latest_ns)
        *entry = (struct entry){incident, process, last_ns, entry->count};
}

static int failed_and_latest_first(const void *a, const void *b)
{
    const struct entry *first = a;
    const struct entry *second = b;
    int order = ORDER(incident_outcome(first->latest) != OUTCOME_FAILED,
                      incident_outcome(second->latest) != OUTCOME_FAILED);
    return order ? order : ORDER(second->latest_ns, first->latest_ns);
}

static void draw_entry(struct sheet *sheet, const struct live *live, const struct entry *entry,
                       bool with_fix)
{
    const struct process *process = entry->process->process;
    const struct finding *finding = process_judge(process, entry->latest);
    enum outcome outcome = incident_outcome(entry->latest);
    struct line when = {""};
    if (entry->count > 1)
        TEXT_SET(when.text, "%" PRId64 " times, last ", entry->count);
    TEXT_APPEND(when.text, "%s ago", DURATION(max_of(live->followed.now_ns - entry->latest_ns, 0)));
    if (KNOWN(entry->process->rank))
        TEXT_APPEND(when.text, " in rank %" PRId64, entry->process->rank);
    char line[FRAME_TEXT_BYTES];
    if (stack_line_text(process, finding->evidence.site.stack, line))
        TEXT_APPEND(when.text, ": %s", line);
    top_label(sheet, STYLE_FAINT, "incident");
    sheet_wrap(sheet, outcome == OUTCOME_FAILED ? STYLE_WARNING : STYLE_PLAIN, "%s, %s %s",
               cause_id(entry->latest->cause), outcome_name(outcome), when.text);
    if (!with_fix)
        return;
    top_label(sheet, STYLE_FAINT, "");
    sheet_wrap(sheet, STYLE_PLAIN, "%s", sentence_of_cause(&finding->verdict).text);
    draw_fix(sheet, &finding->verdict);
}

void top_draw_incidents(struct sheet *sheet, const struct live *live,
                        const struct live_process *processes, size_t count, bool with_fixes)
{
    struct entry *entries = NULL;
    size_t entry_count = 0;
    bool has_warned = false; /* the ranks of a job leak alike */
    for (const struct live_process *at = processes; at < processes + count; at++) {
        if (at->is_running && at->process->leak && !has_warned) {
            draw_leak_warning(sheet, at);
            has_warned = true;
        }
        for (size_t i = 0; i < at->process->incident_count; i++)
            add_incident(&entries, &entry_count, at, &at->process->incidents[i]);
    }
    if (entry_count)
        qsort(entries, entry_count, sizeof(*entries), failed_and_latest_first);
    size_t shown = with_fixes ? entry_count : (size_t)min_of(entry_count, ENTRIES_IN_BRIEF);
    for (size_t i = 0; i < shown; i++)
        draw_entry(sheet, live, &entries[i], with_fixes);
    if (shown < entry_count) {
        top_label(sheet, STYLE_FAINT, "");
        sheet_put(sheet, STYLE_FAINT, "and %zu more cause%s", entry_count - shown,
                  PLURAL(entry_count - shown));
    }
    free(entries);
}
