#include "model/threads.h"

const struct threads_record *process_threads(const struct process *process)
{
    static struct threads_record record;
    if (process->watch.state == WATCH_WORKING && KNOWN(process->exit.status))
        return NULL;
    bool is_read = process->threads &&
                   fields_decode(threads_fields, &record, process->threads, process->threads_bytes);
    return is_read ? &record : NULL;
}

const struct watch_record *process_watch(const struct process *process)
{
    static struct watch_record record;
    if (process->encoded_watch)
        fields_decode(watch_fields, &record, process->encoded_watch, process->watch_bytes);
    else
        fields_clear(watch_fields, &record);
    return &record;
}

void process_summarize_watch(struct process *process)
{
    const struct watch_record *watch = process_watch(process);
    process->watch = (struct watch_summary){watch->time_ns,    watch->state,    watch->lasted_ns,
                                            watch->is_overdue, watch->is_ended, watch->hang.state};
}
