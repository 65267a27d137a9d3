/* A trace's first record, as struct process_record has it, but with the command and the variables
 * at their own size. Room for the most that these can be would take 18 KiB for each rank. */
#ifndef TOOLS_MODEL_OPENING_H
#define TOOLS_MODEL_OPENING_H

#include "format/records.h"

#define OF struct process_record
struct opening {
    int64_t pid;
    int64_t parent_pid;
    int64_t started_ns;
    char host[sizeof(MEMBER(host))];
    char run[sizeof(MEMBER(run))];
    char writer[sizeof(MEMBER(writer))];
    char pid_space[sizeof(MEMBER(pid_space))];
    const char *command;
    const struct line *variables;
    int64_t variable_count;
    int64_t is_stand_in;
    int64_t tells_end;
};
#undef OF

/* Replaces what `opening` had, which may be all zeros. With no data, all is UNKNOWN or empty. */
void opening_decode(struct opening *opening, const void *data, size_t bytes);
void opening_free(struct opening *opening);

#endif
