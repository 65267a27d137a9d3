/* Makes a stack of the lines of a traceback, which come outermost first. Called without the shim's
 * lock. It uses no heap. */
#ifndef SHIM_WATCH_TRACEBACK_H
#define SHIM_WATCH_TRACEBACK_H

#include "format/records.h"
#include "stacks/stacks.h"

/* It starts as zeros. */
struct traceback {
    size_t count;
    uint16_t lines[PYTHON_DEPTH]; /* a ring of the innermost */
    uint16_t own_line;
    size_t own_position;
    char own_line_text[sizeof(((struct site *)0)->where)];
};

void traceback_add(struct traceback *traceback, const struct python_line_record *line);
/* Adds the lines of the last traceback that `message` quotes, as a DataLoader's does of its worker.
 * The rest of the message goes into the buffer, with its secrets masked. A long one loses its
 * middle. */
void traceback_read_message(struct traceback *traceback, const char *message, char *buffer,
                            size_t size);
void traceback_describe(const struct traceback *traceback, struct site *site);

#endif
