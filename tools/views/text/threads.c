/* What a process was doing when its GPU work paused, and where each of its threads was. */
#include "views/text/report.h"

#include "cuda/kernel_names.h"
#include "model/named_stack.h"
#include "model/threads.h"

#include <inttypes.h>

#define THREADS_SHOWN 6

static void show_launch(struct page *page, const struct process *process, const char *label,
                        struct unfinished_launch launch)
{
    char where[FRAME_TEXT_BYTES];
    if (!stack_line_text(process, launch.site.stack, where))
        TEXT_COPY(where, launch.site.where);
    printout_line(&page->printout, label, "%s%s%s",
                  launch.name[0] ? kernel_name_of(launch.name).text
                                 : "a kernel without a known name",
                  where[0] ? ", launched at " : "", where);
    page_flush(page);
}

static void show_thread(struct page *page, const struct process *process,
                        const struct thread_place *thread, size_t frames)
{
    struct line doing = thread_doing(thread);
    bool is_worker = thread->pid > 0;
    printout_line(&page->printout, is_worker ? "worker" : "thread", "%" PRId64 " (%s)%s%s",
                  thread->tid, thread->tid == process->record.pid ? "main" : thread->name,
                  doing.text[0] ? ": " : "", doing.text);
    if (process_stack(process, thread->site.stack))
        render_stack(page, process, "at", thread->site.stack, frames);
    else
        printout_line(&page->printout, "at", "%s", thread->site.where);
    page_flush(page);
}

/* The one that tells where the process is comes first. */
static void show_threads(struct page *page, const struct process *process, size_t frames)
{
    const struct threads_record *record = process_threads(process);
    const struct thread_place *first = whereabouts_of(record).thread;
    if (!first)
        return;
    show_thread(page, process, first, frames);
    int64_t shown = 1;
    for (const struct thread_place *at = record->threads;
         at < record->threads + record->thread_count; at++) {
        bool is_telling = shown < THREADS_SHOWN && (at->call[0] || at->site.where[0]);
        if (at != first && (frames == SIZE_MAX || is_telling)) {
            show_thread(page, process, at, frames);
            shown++;
        }
    }
    if (shown < record->thread_count)
        printout_line(&page->printout, "", "and %" PRId64 " more: report --all shows them",
                      record->thread_count - shown);
}

void render_threads(struct page *page, const struct process *process, size_t frames)
{
    const struct watch_record *watch = process_watch(process);
    if (KNOWN(watch->overdue_ns))
        printout_line(&page->printout, "note", "GPU work stood still for %s, and then went on",
                      DURATION(watch->overdue_ns));
    if (watch->state <= WATCH_WORKING)
        return;
    printout_line(&page->printout, "state", "%s%s", watch_tell(watch).text,
                  watch->is_ended > 0 ? ", until CUWHY_HANG_EXIT ended it" : "");
    for (int64_t i = 0;
         (frames == SIZE_MAX || watch->is_overdue <= 0) && i < watch->hang.launch_count; i++)
        show_launch(page, process, i ? "" : "pending", watch->hang.launches[i]);
    show_threads(page, process, frames);
}
