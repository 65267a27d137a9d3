#include "diagnosis/whereabouts.h"

#include "base/text.h"
#include "cuda/python_files.h"

#include <string.h>

static bool is_worker(const struct thread_place *thread)
{
    return thread->pid > 0;
}

static bool is_in_call(const struct thread_place *thread)
{
    return thread->call[0] != '\0';
}

/* An idle worker waits for its next task, in the framework's own code. */
static bool is_busy_worker(const struct thread_place *thread)
{
    return is_worker(thread) && thread->line_sort > PYTHON_FRAMEWORK && thread->waits_for_peer <= 0;
}

static bool is_busy_thread(const struct thread_place *thread)
{
    return !is_worker(thread) && thread->line_sort == PYTHON_USER && thread->waits_for_peer <= 0;
}

/* The first after the main thread that matches, and how many do. */
static const struct thread_place *find_other(const struct threads_record *record,
                                             bool (*matches)(const struct thread_place *),
                                             int *count)
{
    const struct thread_place *first = NULL;
    *count = 0;
    for (int64_t i = 1; i < record->thread_count; i++) {
        if (matches(&record->threads[i]) && (*count)++ == 0)
            first = &record->threads[i];
    }
    return first;
}

struct whereabouts whereabouts_of(const struct threads_record *record)
{
    if (!record || record->thread_count <= 0)
        return (struct whereabouts){0};
    const struct thread_place *main_thread = &record->threads[0];
    int count;
    if (is_in_call(main_thread))
        return (struct whereabouts){main_thread, NULL};
    if (main_thread->waits_for_peer > 0) {
        const struct thread_place *other = find_other(record, is_busy_worker, &count);
        if (other)
            return (struct whereabouts){other, main_thread};
        /* Of several threads, any may be one that only logs or reports. */
        other = find_other(record, is_busy_thread, &count);
        if (count == 1)
            return (struct whereabouts){other, main_thread};
    }
    /* PyTorch's backward thread has no Python line, and the main thread has the one to show. */
    const struct thread_place *caller = find_other(record, is_in_call, &count);
    return (struct whereabouts){caller && !main_thread->site.where[0] ? caller : main_thread, NULL};
}

struct line thread_doing(const struct thread_place *thread)
{
    struct line line = {""};
    if (is_in_call(thread))
        TEXT_SET(line.text, "in %s", thread->call);
    else if (thread->state[0] == 'R')
        TEXT_COPY(line.text, "running");
    else if (thread->state[0] == 'T' || thread->state[0] == 't')
        TEXT_COPY(line.text, "stopped");
    else if (text_ends_with(thread->system_call, "sleep"))
        TEXT_COPY(line.text, "sleeping");
    else if (strcmp(thread->system_call, "futex") == 0)
        TEXT_COPY(line.text, "waiting for another thread");
    else if (thread->system_call[0] && thread->file[0])
        TEXT_SET(line.text, "blocked in %s of %s", thread->system_call, thread->file);
    else if (thread->system_call[0] || thread->wait_channel[0])
        TEXT_SET(line.text, "blocked in %s",
                 thread->system_call[0] ? thread->system_call : thread->wait_channel);
    else if (thread->state[0])
        TEXT_COPY(line.text, "blocked");
    return line;
}

struct line watch_tell(const struct watch_record *watch)
{
    static const char words[WATCH_STATE_COUNT][32] = {
        [WATCH_WORKING] = "working",
        [WATCH_QUIET] = "no GPU work",
        [WATCH_IN_KERNEL] = "in one kernel",
        [WATCH_IN_COLLECTIVE] = "waiting in a collective",
        [WATCH_IN_STREAM] = "GPU work standing still",
        [WATCH_IN_CALL] = "waiting for the GPU",
    };
    struct line line = {""};
    if (!KNOWN(watch->state) || watch->state >= WATCH_STATE_COUNT)
        return line;
    TEXT_COPY(line.text, words[watch->state]);
    if (watch->state != WATCH_WORKING && KNOWN(watch->lasted_ns))
        TEXT_APPEND(line.text, " for %s", DURATION(watch->lasted_ns));
    return line;
}
