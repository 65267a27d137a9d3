/* From a code object and an instruction in it to a line's ID. Called without the shim's lock. */
#ifndef SHIM_STACKS_PYTHON_CODE_H
#define SHIM_STACKS_PYTHON_CODE_H

#include "stacks/python/lines.h"
#include "stacks/python/memory.h"

static inline uintptr_t python_frame_code(const struct python_layout *layout, const char *frame)
{
    return python_word(frame, layout->frame.code) & ~(uintptr_t)PYTHON_POINTER_TAGS;
}

/* Which copy of its code's instructions a frame runs. 0 is the original. */
static inline int32_t python_frame_copy_index(const struct python_layout *layout, const char *frame)
{
    return layout->copies.index ? python_int(frame, layout->copies.index) : 0;
}

/* From 3.11 on: how many bytes `instruction` is into the code, of which `view` is a view. That view
 * may end here. False if it can't be told. */
bool python_code_offset(struct python_reader *reader, uintptr_t code, const char *view,
                        int32_t copy_index, uintptr_t instruction, int64_t *offset);
/* As python_lines_intern(). `offset` is in bytes. */
uint16_t python_code_line(struct python_reader *reader, uintptr_t code, int64_t offset,
                          enum stack_use use);
/* For a line that has no ID: its name as python_lines_name() gives it. False if it can't be read.
 */
bool python_code_name(struct python_reader *reader, uintptr_t code, int64_t offset, char *buffer,
                      size_t size);
/* The line itself, with no ID. `code` and its line table must last, and its names need not. */
bool python_code_read_line(struct python_reader *reader, const char *code, int64_t offset,
                           struct python_line_record *line);

#endif
