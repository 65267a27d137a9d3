/* The screen of one process: its threads, its memory on each device, and its incidents. */
#include "views/top/top.h"

#include "model/threads.h"

#include <inttypes.h>

#define LINES_SHOWN 30

static void draw_threads(struct sheet *sheet, const struct process *process)
{
    const struct threads_record *record = process_threads(process);
    for (int64_t i = 0; record && i < record->thread_count; i++) {
        const struct thread_place *thread = &record->threads[i];
        struct line words = top_thread_words(process, thread);
        if (!words.text[0])
            continue;
        top_label(sheet, STYLE_FAINT, thread->pid > 0 ? "worker" : "thread");
        sheet_wrap(sheet, STYLE_PLAIN, "%" PRId64 " %s: %s", thread->tid, thread->name, words.text);
    }
}

static void draw_process(struct sheet *sheet, const struct live *live,
                         const struct live_process *live_process)
{
    const struct process *process = live_process->process;
    sheet_row(sheet);
    sheet_put(sheet, STYLE_TITLE, "%s", job_name_process(process).text);
    top_label(sheet, STYLE_FAINT, "command");
    sheet_wrap(sheet, STYLE_PLAIN, "%s", process->record.command);
    top_label(sheet, STYLE_FAINT, "trace");
    sheet_wrap(sheet, STYLE_PLAIN, "%s", process->path);
    struct doing doing = top_doing(live, live_process);
    top_label(sheet, STYLE_FAINT, "now");
    sheet_wrap(sheet, doing.style, "%s", doing.words.text);
    if (live_process->is_running)
        draw_threads(sheet, process);
    top_draw_incidents(sheet, live, live_process, 1, true);
    for (int i = 0; i < ACCOUNT_COUNT; i++) {
        if (!process->devices[i])
            continue;
        sheet_row(sheet);
        top_draw_memory(sheet, live_process, process->devices[i], LINES_SHOWN);
    }
}

bool top_draw_detail(struct sheet *sheet, const struct live *live, uint64_t key)
{
    for (const struct live_run *run = live->runs; run < live->runs + live->run_count; run++) {
        for (size_t i = 0; i < run->run.process_count; i++) {
            if (run->processes[i].key == key) {
                draw_process(sheet, live, &run->processes[i]);
                return true;
            }
        }
    }
    return false;
}
