#include "model/threads.h"

const struct threads_record *process_threads(const struct process *process)
{
    static struct threads_record record;
    bool is_read = process->threads &&
                   fields_decode(threads_fields, &record, process->threads, process->threads_bytes);
    return is_read ? &record : NULL;
}
