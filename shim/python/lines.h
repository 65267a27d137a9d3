/* The Python lines that stacks have had, each under one ID for good. A forked child keeps them, as
 * it may tell of a stack that its parent took. Callers hold the shim's lock. */
#ifndef SHIM_PYTHON_LINES_H
#define SHIM_PYTHON_LINES_H

#include "diagnosis/python_files.h"
#include "trace/records.h"

/* In place of an ID, once there is no room. */
enum {
    PYTHON_LINE_LOST = 0,        /* it might have led its stack */
    PYTHON_LINE_SPARED = 0xffff, /* a framework's, which leaves the last room to others */
};

uint16_t python_lines_intern(const struct python_line_record *line);
/* This one needs no lock. */
enum python_file python_lines_sort(uint16_t id);
/* "train.py:41 in forward" */
void python_lines_name(uint16_t id, char *buffer, size_t size);
/* Writes a stack's lines, after those of them that the trace lacks. Returns the bytes of all. */
int64_t python_lines_write(uint64_t stack, const uint16_t *ids, size_t count);
void python_lines_reset_in_child(void);

#endif
