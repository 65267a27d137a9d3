#include "watch/traceback.h"

#include "base/text.h"
#include "core/lock.h"
#include "stacks/python/lines.h"
#include "system/secrets.h"

#include <string.h>

#define HEADING "Traceback (most recent call last):"
#define BEFORE_FILE "  File \""
#define BEFORE_LINE "\", line "
#define BEFORE_FUNCTION ", in "

void traceback_add(struct traceback *traceback, const struct python_line_record *line)
{
    lock_acquire();
    uint16_t id = python_lines_intern(line, STACK_FOR_FAILURE);
    lock_release();
    if (!traceback->own_line || python_lines_sort(id) >= python_lines_sort(traceback->own_line)) {
        traceback->own_line = id;
        traceback->own_position = traceback->count;
        python_line_name(line->file, line->line, line->function, traceback->own_line_text,
                         sizeof(traceback->own_line_text));
    }
    if (id < PYTHON_LINE_NO_ROOM)
        traceback->lines[traceback->count++ % PYTHON_DEPTH] = id;
}

static bool parse_frame(const char *text, size_t length, struct python_line_record *line)
{
    if (!text_starts_with(text, BEFORE_FILE))
        return false;
    const char *end = text + length;
    const char *file = text + strlen(BEFORE_FILE);
    const char *at = memmem(file, end - file, BEFORE_LINE, strlen(BEFORE_LINE));
    if (!at)
        return false;
    TEXT_SET(line->file, "%.*s", (int)(at - file), file);
    at += strlen(BEFORE_LINE);
    line->line = text_read_number(&at);
    if (at > end || !text_starts_with(at, BEFORE_FUNCTION))
        return false;
    at += strlen(BEFORE_FUNCTION);
    TEXT_SET(line->function, "%.*s", (int)(end - at), at);
    text_clean(line->file);
    text_clean(line->function);
    return true;
}

static bool is_heading(const char *line)
{
    return memmem(line, strcspn(line, "\n"), HEADING, strlen(HEADING));
}

/* Where a wrapper's message has the real error: behind the last frames, or else in its last line.
 */
static const char *find_end(const char *message)
{
    const char *end = message;
    bool has_traceback = false;
    bool is_in_traceback = false;
    for (const char *at = message; at; at = text_next_line(at)) {
        if (is_heading(at)) {
            has_traceback = is_in_traceback = true;
        } else if (at[0] != ' ' && at[0] != '\n' && (is_in_traceback || !has_traceback)) {
            is_in_traceback = false;
            end = at;
        }
    }
    return end;
}

void traceback_read_message(struct traceback *traceback, const char *message, char *buffer,
                            size_t size)
{
    const struct traceback own = *traceback;
    const char *end = find_end(message);
    size_t start_size = size - strnlen(end, size / 2) - sizeof(MESSAGE_BREAK);
    bool is_in_traceback = false;
    size_t margin = 0; /* pip and torchrun indent a traceback that they quote */
    for (const char *at = message; at; at = text_next_line(at)) {
        struct python_line_record line;
        if (is_heading(at)) {
            is_in_traceback = true;
            margin = strspn(at, " ");
            *traceback = own;
        } else if (!is_in_traceback || strspn(at, " ") <= margin) {
            is_in_traceback = false;
            secrets_append_line(at, MESSAGE_BREAK, buffer, at < end ? start_size : size);
        } else if (parse_frame(at, strcspn(at, "\n"), &line)) {
            traceback_add(traceback, &line);
        }
    }
}

void traceback_describe(const struct traceback *traceback, struct site *site)
{
    if (!traceback->own_line)
        return;
    struct stack stack = {.use = STACK_FOR_FAILURE};
    struct python_stack *python = &stack.python;
    /* No stack with native frames has this hash. */
    stack.hash = stack.native_hash = text_hash(0, HEADING) | 1;
    python->own_line = traceback->own_line;
    python->depth = min_of((int64_t)traceback->count, PYTHON_DEPTH);
    for (size_t i = 0; i < python->depth; i++)
        python->lines[i] = traceback->lines[(traceback->count - 1 - i) % PYTHON_DEPTH];
    if (traceback->count - traceback->own_position > PYTHON_DEPTH)
        python->lines[PYTHON_DEPTH - 1] = traceback->own_line;
    if (traceback->own_line >= PYTHON_LINE_NO_ROOM)
        python->own_line = PYTHON_OWN_LINE_AS_TEXT;
    uint32_t id = stacks_intern(&stack);
    site->stack = id ? (int64_t)id : UNKNOWN;
    site->is_python = true;
    TEXT_COPY(site->where, traceback->own_line_text);
}
