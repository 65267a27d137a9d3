#include "stacks/python/frames.h"

#include "base/text.h"
#include "stacks/python/code.h"
#include "trace/loss.h"

#define INSTRUCTION_BYTES 2

/* A view, or NULL if it is another object. */
static const char *view_code(struct python_reader *reader, uintptr_t address)
{
    const char *object = address ? python_view_code(reader, address) : NULL;
    size_t type = reader->layout->longer_head + PYTHON_OBJECT_TYPE;
    return object && python_word(object, type) == reader->interpreter->code_type ? object : NULL;
}

static bool read_frame_object(struct python_reader *reader, uintptr_t address, bool is_innermost,
                              struct python_frame *into)
{
    const struct python_layout *layout = reader->layout;
    const char *frame = (const char *)address;
    if (is_innermost)
        frame = python_view(reader, address, layout->frame.instruction + sizeof(int32_t));
    if (!frame)
        return false;
    into->previous = python_word(frame, layout->frame.previous);
    into->code = python_word(frame, layout->frame.code);
    into->offset = python_int(frame, layout->frame.instruction);
    if (layout->line_format == PYTHON_RANGES)
        into->offset *= INSTRUCTION_BYTES;
    return view_code(reader, into->code);
}

static bool read_bare_frame(struct python_reader *reader, uintptr_t address,
                            struct python_frame *into)
{
    const struct python_layout *layout = reader->layout;
    const char *frame = python_view(reader, address, layout->frame.owner + 1);
    if (!frame)
        return false;
    uint8_t owner = frame[layout->frame.owner];
    *into = (struct python_frame){.previous = python_word(frame, layout->frame.previous)};
    if (owner >= PYTHON_OWNER_INTERPRETER)
        return true;
    uintptr_t code = python_frame_code(layout, frame);
    uintptr_t instruction = python_word(frame, layout->frame.instruction);
    int32_t copy = python_frame_copy_index(layout, frame);
    const char *view = view_code(reader, code);
    if (!view)
        return false;
    int64_t first_traceable = python_int(view, layout->code.first_traceable);
    if (!python_code_offset(reader, code, view, copy, instruction, &into->offset))
        return false;
    if (owner == PYTHON_OWNER_GENERATOR || into->offset >= first_traceable * INSTRUCTION_BYTES)
        into->code = code;
    return true;
}

bool python_read_frame(struct python_reader *reader, uintptr_t address, bool is_innermost,
                       struct python_frame *into)
{
    return reader->layout->frame.owner ? read_bare_frame(reader, address, into)
                                       : read_frame_object(reader, address, is_innermost, into);
}

static bool has_users_line(const struct python_stack *stack)
{
    return stack->own_line && python_lines_sort(stack->own_line) == PYTHON_USER;
}

/* False once no outer line can matter. */
static bool add_line(struct python_stack *stack, uint16_t id, bool is_own_line)
{
    if (id >= PYTHON_LINE_NO_ROOM) {
        loss_note(LOSS_PYTHON_LINES);
        /* Past a gap in the user's own lines, an outer one would pass for the caller. */
        return python_lines_sort(id) != PYTHON_USER;
    }
    if (stack->depth < PYTHON_DEPTH)
        stack->lines[stack->depth++] = id;
    else if (is_own_line)
        stack->lines[PYTHON_DEPTH - 1] = id;
    return stack->depth < PYTHON_DEPTH || !has_users_line(stack);
}

/* No other line may stand in for it. A failure still gets the line's name. */
static bool keep_own_line_as_text(struct python_reader *reader, const struct python_frame *frame,
                                  struct stack *stack)
{
    struct python_stack *python = &stack->python;
    python->depth = 0;
    python->own_line = PYTHON_OWN_LINE_AS_TEXT;
    if (stack->use != STACK_FOR_FAILURE)
        return true;
    if (!python_code_name(reader, frame->code, frame->offset, python->own_line_text,
                          sizeof(python->own_line_text)))
        return false;
    python->own_line |= (uint32_t)text_hash(0, python->own_line_text);
    return true;
}

/* False if a line can't be read, so that the wrong one might pass for the user's own. */
static bool walk(const struct python_interpreter *interpreter, struct stack *stack)
{
    struct python_stack *python = &stack->python;
    struct python_reader reader;
    struct python_frame own_line = {0};
    const char *state = python_reader_open(&reader, interpreter);
    uintptr_t address = state ? python_innermost_frame(&reader, state) : 0;
    for (int count = 0; address && count < PYTHON_SEARCHED_DEPTH; count++) {
        struct python_frame frame;
        if (!python_read_frame(&reader, address, count == 0, &frame))
            return false;
        address = frame.previous;
        if (!frame.code)
            continue;
        uint16_t id = python_code_line(&reader, frame.code, frame.offset, stack->use);
        if (id == PYTHON_LINE_UNREAD)
            return has_users_line(python);
        bool is_own_line =
            !python->own_line || python_lines_sort(id) > python_lines_sort(python->own_line);
        if (is_own_line) {
            python->own_line = id;
            own_line = frame;
        }
        if (!add_line(python, id, is_own_line))
            break;
    }
    return python->own_line < PYTHON_LINE_NO_ROOM ||
           keep_own_line_as_text(&reader, &own_line, stack);
}

/* The interpreter's own frames differ with the depth of a recursion, and as it specializes a call.
 * To the user, those are all one place. */
static uint64_t hash_place(const struct python_interpreter *interpreter, const struct stack *stack)
{
    uint64_t hash = hash_mix(0, stack->python.own_line);
    size_t depth = python_frames_before(stack, interpreter->start, interpreter->end);
    for (size_t i = 0; i < depth; i++)
        hash = hash_mix(hash, stack->frames[i]);
    return hash | 1;
}

void python_capture(struct stack *stack)
{
    const struct python_interpreter *interpreter = python_find(stack);
    stack->python.depth = stack->python.own_line = 0;
    if (interpreter && !walk(interpreter, stack))
        stack->python.depth = stack->python.own_line = 0;
    if (interpreter && stack->python.own_line)
        stack->hash = hash_place(interpreter, stack);
}
