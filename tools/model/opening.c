#include "model/opening.h"

#include "util/common.h"

#include <stdlib.h>
#include <string.h>

void opening_decode(struct opening *opening, const void *data, size_t bytes)
{
    static struct process_record read;
    fields_decode(process_fields, &read, data, bytes);
    size_t variable_bytes = read.variable_count * sizeof(*read.variables);
    opening_free(opening);
    *opening = (struct opening){
        .pid = read.pid,
        .parent_pid = read.parent_pid,
        .started_ns = read.started_ns,
        .command = need(strdup(read.command)),
        .variables = memcpy(allocate(variable_bytes), read.variables, variable_bytes),
        .variable_count = read.variable_count,
        .is_stand_in = read.is_stand_in,
        .tells_end = read.tells_end,
    };
    TEXT_COPY(opening->host, read.host);
    TEXT_COPY(opening->run, read.run);
    TEXT_COPY(opening->writer, read.writer);
    TEXT_COPY(opening->pid_space, read.pid_space);
}

void opening_free(struct opening *opening)
{
    free((void *)opening->command);
    free((void *)opening->variables);
}
