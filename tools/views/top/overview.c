/* The first screen: the GPUs, and each job in a few lines. */
#include "views/top/top.h"

#include <string.h>

#define LINES_SHOWN MOMENT_LINES /* so many have a trend */
#define UNREADABLE_SHOWN 3

static bool run_hangs(const struct live_run *run)
{
    for (size_t i = 0; i < run->run.process_count; i++) {
        if (live_process_hangs(&run->processes[i]))
            return true;
    }
    return false;
}

struct line top_summary(const struct live *live)
{
    size_t running = 0;
    size_t hung = 0;
    for (size_t i = 0; i < live->run_count; i++) {
        running += live->runs[i].running_count > 0;
        hung += run_hangs(&live->runs[i]);
    }
    struct line summary = {"no job running"};
    if (running)
        TEXT_SET(summary.text, "%zu job%s running", running, PLURAL(running));
    if (hung)
        TEXT_APPEND(summary.text, " (%zu hung)", hung);
    if (running < live->run_count)
        TEXT_APPEND(summary.text, ", %zu ended", live->run_count - running);
    return summary;
}

/* The one that is blamed, or else the one that has been fullest, as that runs out first. Its peak
 * decides, since what ranks hold now would change the choice every second. */
static const struct live_process *featured_process(const struct live_run *run)
{
    const struct live_process *best = NULL;
    for (size_t i = 0; i < run->run.process_count; i++) {
        const struct live_process *at = &run->processes[i];
        const struct device *device = top_main_device(at->process);
        if (device && at->process == run->run.verdict.process)
            return at;
        if (!device || (run->running_count && !at->is_running))
            continue;
        int64_t more_bytes =
            best ? device->account.peak_bytes - top_main_device(best->process)->account.peak_bytes
                 : 1;
        if (more_bytes > 0 || (best && more_bytes == 0 && at->rank < best->rank))
            best = at;
    }
    return best;
}

/* Folders would push the script's name off the row. */
static struct line short_command(const char *command)
{
    struct line text = {""};
    for (const char *word = command; *word; word += strspn(word, " ")) {
        const char *end = word + strcspn(word, " ");
        const char *slash = *word == '/' ? memrchr(word, '/', end - word - 1) : NULL;
        word = slash ? slash + 1 : word;
        TEXT_JOIN(text.text, " ", "%.*s", (int)(end - word), word);
        word = end;
    }
    return text;
}

static struct line state_of(const struct live *live, const struct live_run *run)
{
    struct line state = {""};
    size_t rank_count = run->run.job.rank_count;
    if (run->run.job.has_numbers)
        TEXT_SET(state.text, "%zu rank%s, ", rank_count, PLURAL(rank_count));
    int64_t silent_ns = INT64_MAX;
    for (size_t i = 0; i < run->run.process_count; i++)
        silent_ns = min_of(silent_ns, run->processes[i].silent_ns);
    int64_t age_ns = max_of(live->followed.now_ns - run->run.processes->record.started_ns, 0);
    if (run->running_count)
        TEXT_APPEND(state.text, "%s %s", run_hangs(run) ? "hung, up" : "up", DURATION(age_ns));
    else
        TEXT_APPEND(state.text, "ended %s ago", DURATION(silent_ns));
    return state;
}

static void draw_run(struct sheet *sheet, const struct live *live, const struct live_run *run,
                     struct top_choices choices)
{
    const struct live_process *featured = featured_process(run);
    struct line command =
        short_command((featured ? featured : run->processes)->process->record.command);
    struct line state = state_of(live, run);
    int room = (int)max_of(sheet->width - sheet_text_width(state.text) - 2, sheet->width / 3);
    sheet_row(sheet);
    sheet_left(sheet, STYLE_TITLE, (int)min_of(sheet_text_width(command.text), room), command.text);
    enum style style = run->running_count ? STYLE_GOOD : STYLE_FAINT;
    sheet_put(sheet, run_hangs(run) ? STYLE_BAD : style, " %s", state.text);

    top_draw_verdict(sheet, run);
    top_draw_incidents(sheet, live, run->processes, run->run.process_count, false);
    top_draw_processes(sheet, live, run, choices);
    if (featured && (run->running_count || run == live->runs))
        top_draw_memory(sheet, featured, top_main_device(featured->process), LINES_SHOWN);
}

static void draw_note(struct sheet *sheet, const char *subject, const char *text)
{
    sheet_row(sheet);
    sheet_wrap(sheet, STYLE_WARNING, "%s%s%s", subject, subject[0] ? ": " : "", text);
}

static void draw_unreadable(struct sheet *sheet, const struct followed *followed)
{
    size_t count = 0;
    if (followed->error.text[0])
        draw_note(sheet, "", followed->error.text);
    for (size_t i = 0; i < followed->count; i++) {
        const struct followed_file *file = &followed->files[i];
        if (file->error.text[0] && count++ < UNREADABLE_SHOWN)
            draw_note(sheet, file->path, file->error.text);
    }
    if (count > UNREADABLE_SHOWN) {
        sheet_row(sheet);
        sheet_put(sheet, STYLE_WARNING, "and %zu more can't be read", count - UNREADABLE_SHOWN);
    }
}

void top_draw_overview(struct sheet *sheet, const struct live *live, struct top_choices choices)
{
    top_draw_cards(sheet, live, choices.shows_all);
    for (size_t i = 0; i < live->run_count; i++) {
        if (i)
            sheet_row(sheet);
        draw_run(sheet, live, &live->runs[i], choices);
    }
    if (!live->run_count) {
        sheet_row(sheet);
        sheet_wrap(sheet, STYLE_PLAIN,
                   "No trace in %s%s yet. Start a job with: cuwhy run -- COMMAND",
                   live->followed.paths[0], live->followed.path_count > 1 ? " or the others" : "");
    }
    draw_unreadable(sheet, &live->followed);
}
