/* A process's `progress` and `threads`. */
#include "views/json/threads.h"

#include "base/text.h"
#include "cuda/kernel_names.h"
#include "model/threads.h"
#include "views/json/memory.h"

/* clang-format off */

static json_t *launch_json(const struct process *process, struct unfinished_launch launch)
{
    return JSON_OBJECT(
        "kernel", json_text(launch.is_kernel > 0 ? kernel_name_of(launch.name).text : ""),
        "call", json_text(launch.is_kernel > 0 ? "" : launch.name),
        "line", json_site_line(process, &launch.site));
}

json_t *json_progress(const struct process *process)
{
    static const char states[WATCH_STATE_COUNT][12] = {
        [WATCH_WORKING] = "working", [WATCH_QUIET] = "quiet", [WATCH_IN_KERNEL] = "kernel",
        [WATCH_IN_COLLECTIVE] = "collective", [WATCH_IN_STREAM] = "stream", [WATCH_IN_CALL] = "call"};
    const struct watch_record *watch = process_watch(process);
    if (!KNOWN(watch->state))
        return json_null();
    json_t *unfinished = json_array();
    for (int64_t i = 0; i < watch->hang.launch_count; i++)
        json_array_append_new(unfinished, launch_json(process, watch->hang.launches[i]));
    return JSON_OBJECT(
        "state", json_text(watch->state < WATCH_STATE_COUNT ? states[watch->state] : ""),
        "seconds", json_seconds(watch->lasted_ns),
        "overdue", json_boolean(watch->is_overdue > 0),
        "ended", json_boolean(watch->is_ended > 0),
        "taken_back_seconds", json_seconds(watch->overdue_ns),
        "unfinished", unfinished);
}

json_t *json_threads(const struct process *process)
{
    json_t *threads = json_array();
    const struct threads_record *record = process_threads(process);
    for (int64_t i = 0; record && i < record->thread_count; i++) {
        const struct thread_place *thread = &record->threads[i];
        json_array_append_new(threads, JSON_OBJECT(
            "tid", json_known(thread->tid),
            "name", json_text(thread->name),
            "worker", json_boolean(thread->pid > 0),
            "call", json_text(thread->call),
            "doing", json_text(thread_doing(thread).text),
            "line", json_site_line(process, &thread->site),
            "stack", json_stack(process, thread->site.stack)));
    }
    return threads;
}

/* clang-format on */
