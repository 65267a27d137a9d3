/* Reads the calling thread's Python state without the GIL. While a thread is in a call, nobody else
 * changes its frames, with one exception: the thread that ends Python frees the states of all
 * others, at any moment, and their frames may go too. So those others are `exposed`, and have the
 * kernel copy what may be freed, which fails where a load would crash.
 *
 * The references that their frames held are never given back. So a code object and its line table
 * last, and before 3.12 its names do, and so do all frames but the innermost before 3.11. In a
 * free-threaded build, frames hold no counted reference, so code may go too. */
#ifndef SHIM_STACKS_PYTHON_MEMORY_H
#define SHIM_STACKS_PYTHON_MEMORY_H

#include "stacks/python/interpreter.h"

#include <string.h>

#define PYTHON_VIEW_BYTES 2048

struct python_reader {
    const struct python_interpreter *interpreter;
    const struct python_layout *layout;
    uintptr_t state;
    bool is_exposed;
    int other_pid; /* not 0 where another thread is read: see other_threads.h */
    uintptr_t copy_start;
    uintptr_t copy_end;
    char copy[PYTHON_VIEW_BYTES];
};

/* Returns the thread's state as a view, or NULL if it has none. */
const char *python_reader_open(struct python_reader *reader,
                               const struct python_interpreter *interpreter);
const char *python_copy(struct python_reader *reader, uintptr_t address, size_t bytes);
void python_reader_reset_in_child(void);

/* Up to PYTHON_VIEW_BYTES that may be freed, valid until the next view. NULL if Python has ended.
 */
static inline const char *python_view(struct python_reader *reader, uintptr_t address, size_t bytes)
{
    return reader->is_exposed ? python_copy(reader, address, bytes) : (const char *)address;
}

static inline bool python_code_may_go(const struct python_reader *reader)
{
    return reader->is_exposed && reader->layout->longer_head;
}

/* All of a code object but its instructions, as python_view() gives it. */
static inline const char *python_view_code(struct python_reader *reader, uintptr_t address)
{
    return python_code_may_go(reader)
               ? python_copy(reader, address, reader->layout->code.basic_size)
               : (const char *)address;
}

static inline uintptr_t python_word(const char *object, size_t offset)
{
    uintptr_t value;
    memcpy(&value, object + offset, sizeof(value));
    return value;
}

static inline int32_t python_int(const char *object, size_t offset)
{
    int32_t number;
    memcpy(&number, object + offset, sizeof(number));
    return number;
}

#endif
