/* The changes as text and as JSON. docs/diff.md is the schema: keys are added, and never changed.
 */
#include "commands/diff/diff.h"

#include "job/place.h"
#include "util/json.h"
#include "views/views.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CHANGES_SHOWN 24

static const struct {
    const char *id;
    const char *title;
} suspicions[] = {
    [SUSPICION_NONE] = {"unlikely", "Changes that are unlikely to matter"},
    [SUSPICION_POSSIBLE] = {"possible", "Changes that may matter"},
    [SUSPICION_FITS] = {"fits", "Changes that fit the verdict"},
};

static const char *value_text(const struct change *change, const char *value)
{
    if (!value)
        return change->topic == TOPIC_VARIABLE ? "(unset)" : "(none)";
    return value[0] ? value : "(empty)";
}

/* Where a cause is known, only a change that fits it is accused. */
static const struct change *likeliest(const struct diff *diff)
{
    bool has_cause =
        run_culprit(diff->bad_run) && diff->bad_run->verdict.cause != CAUSE_UNDETERMINED;
    return diff->change_count && !diff->bad_succeeded &&
                   diff->changes->suspicion >= (has_cause ? SUSPICION_FITS : SUSPICION_POSSIBLE)
               ? diff->changes
               : NULL;
}

static void show_run(struct page *page, const char *label, const char *path, const struct run *run)
{
    const struct process *process = run_culprit(run) ? run_culprit(run) : run->processes;
    char ending[96];
    render_ending(process, ending, sizeof(ending));
    printout_line(&page->printout, label, "%s: pid %" PRId64 " %s", path, process->record.pid,
                  ending);
    const struct finding *finding = run_finding(run);
    if (run->verdict.incident)
        printout_line(
            &page->printout, "", "%s: %s [%s]",
            printout_what_failed(finding->evidence.trigger, finding->evidence.call.name).text,
            sentence_of_cause(&finding->verdict).text, cause_id(finding->verdict.cause));
    else if (finding)
        printout_cause(&page->printout, &finding->verdict);
}

static void show_change(struct page *page, const struct diff *diff, const struct change *change)
{
    char who[80] = "";
    if (change->process_count > 1)
        TEXT_SET(who, " (in %zu processes)", change->process_count);
    else if (diff->bad_run->process_count > 1 && KNOWN(place_of(&change->process->record).rank))
        TEXT_SET(who, " (rank %" PRId64 ")", place_of(&change->process->record).rank);
    else if (diff->bad_run->process_count > 1)
        TEXT_SET(who, " (pid %" PRId64 ")", change->process->record.pid);
    printout_line(&page->printout, NULL, "%s%s", change->item, who);
    printout_line(&page->printout, "  good", "%s", value_text(change, change->good));
    printout_line(&page->printout, "  bad", "%s", value_text(change, change->bad));
    printout_line(&page->printout, "", "%s", change->remark ? change->remark : "");
    page_flush(page);
}

static void show_batch_line(struct page *page, const struct batch_line *line)
{
    struct printout *printout = &page->printout;
    page_title(page, false,
               "Room: the largest batch that fits is about %" PRId64 ", an estimate from %s",
               line->largest, KNOWN(line->bytes[1]) ? "both runs" : "GOOD alone");
    for (int i = 0; i < 2; i++)
        printout_line(printout, i ? "bad" : "good", "a batch of %" PRId64 " %s%s", line->batches[i],
                      KNOWN(line->bytes[i]) ? "took " : "did not fit",
                      KNOWN(line->bytes[i]) ? BYTES(line->bytes[i]) : "");
    printout_line(printout, "line", "%s, and %s for each item of a batch; BAD's %sGPU offers %s",
                  BYTES(line->fixed_bytes), BYTES((int64_t)line->item_bytes),
                  line->is_pretended ? "pretended " : "", BYTES(line->offered_bytes));
}

void diff_print_text(const struct diff *diff)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    static struct page page;
    page_open(&page, stdout, window.ws_col >= 60 ? window.ws_col : 0);
    const struct change *first = likeliest(diff);
    if (first)
        page_title(&page, true, "Likeliest culprit: %s%s was %s, and is now %s",
                   first->topic == TOPIC_SITE ? "the memory of " : "", first->item,
                   value_text(first, first->good), value_text(first, first->bad));
    else if (diff->change_count)
        page_title(&page, true, "No likely culprit among %zu change%s", diff->change_count,
                   PLURAL(diff->change_count));
    else
        page_title(&page, true, "No difference: the runs are identical in all that is compared");
    show_run(&page, "good", diff->good_path, diff->good_run);
    show_run(&page, "bad", diff->bad_path, diff->bad_run);
    for (size_t i = 0; i < diff->note_count; i++)
        printout_line(&page.printout, "note", "%s", diff->notes[i]);
    if (diff->has_batch_line)
        show_batch_line(&page, &diff->batch_line);
    for (size_t i = 0; i < diff->change_count && i < CHANGES_SHOWN; i++) {
        const struct change *change = &diff->changes[i];
        if (i == 0 || change->suspicion != change[-1].suspicion)
            page_title(&page, false, "%s", suspicions[change->suspicion].title);
        show_change(&page, diff, change);
    }
    if (diff->change_count > CHANGES_SHOWN)
        page_title(&page, false, "%zu more: --json lists them", diff->change_count - CHANGES_SHOWN);
    page_flush(&page);
}

/* A variable that is empty is not one that is unset. */
static json_t *value_json(const char *value)
{
    return value && !value[0] ? json_string("") : json_text(value);
}

/* clang-format off */

static json_t *run_json(const char *path, const struct run *run)
{
    const struct process *culprit = run_culprit(run);
    const struct verdict *verdict = culprit ? &run_finding(run)->verdict : NULL;
    return JSON_OBJECT(
        "path", json_text(path),
        "processes", json_known((int64_t)run->process_count),
        "verdict", !culprit ? json_null() : JSON_OBJECT(
            "cause", json_text(cause_id(verdict->cause)),
            "pid", json_known(culprit->record.pid),
            "summary", json_text(sentence_of(verdict, PART_SUMMARY).text),
            "fix", json_text(sentence_of(verdict, PART_FIX).text)));
}

static json_t *change_json(const struct change *change)
{
    return JSON_OBJECT(
        "topic", json_text(topic_id(change->topic)),
        "item", json_text(change->item),
        "good", value_json(change->good),
        "bad", value_json(change->bad),
        "remark", json_text(change->remark),
        "suspicion", json_text(suspicions[change->suspicion].id),
        "pid", json_known(change->process->record.pid),
        "rank", json_known(place_of(&change->process->record).rank),
        "processes", json_known((int64_t)change->process_count));
}

static json_t *batch_line_json(const struct batch_line *line)
{
    return JSON_OBJECT(
        "good_batch", json_known(line->batches[0]),
        "bad_batch", json_known(line->batches[1]),
        "good_bytes", json_known(line->bytes[0]),
        "bad_bytes", json_known(line->bytes[1]),
        "fixed_bytes", json_known(line->fixed_bytes),
        "item_bytes", json_known((int64_t)line->item_bytes),
        "offered_bytes", json_known(line->offered_bytes),
        "largest_batch", json_known(line->largest));
}

void diff_print_json(const struct diff *diff)
{
    json_t *changes = json_array();
    for (size_t i = 0; i < diff->change_count; i++)
        json_array_append_new(changes, change_json(&diff->changes[i]));
    json_t *notes = json_array();
    for (size_t i = 0; i < diff->note_count; i++)
        json_array_append_new(notes, json_text(diff->notes[i]));
    json_print(JSON_OBJECT(
        "schema", json_integer(JSON_SCHEMA),
        "identical", json_boolean(!diff->change_count),
        "culprit", likeliest(diff) ? change_json(likeliest(diff)) : json_null(),
        "good", run_json(diff->good_path, diff->good_run),
        "bad", run_json(diff->bad_path, diff->bad_run),
        "room", diff->has_batch_line ? batch_line_json(&diff->batch_line) : json_null(),
        "notes", notes,
        "changes", changes));
}

/* clang-format on */
