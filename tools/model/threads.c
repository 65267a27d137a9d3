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
