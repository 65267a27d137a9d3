#include "stacks/python/frames.h"

#include "base/text.h"
#include "stacks/python/code.h"
#include "trace/loss.h"

/* Past PYTHON_DEPTH, this many frames are searched for the user's own line. */
#define SEARCHED_DEPTH 2048
#define INSTRUCTION_BYTES 2

struct frame {
    uintptr_t previous;
    uintptr_t code; /* 0 for a frame that a traceback leaves out */
    int64_t offset;
};

static uintptr_t innermost_frame(struct python_reader *reader, const char *state)
{
    const struct python_layout *layout = reader->layout;
    uintptr_t frame = python_word(state, layout->thread.frame);
    if (!frame || !layout->thread.has_cframe)
        return frame;
    const char *link = python_view(reader, frame + layout->thread.cframe_frame, sizeof(frame));
    return link ? python_word(link, 0) : 0;
}

/* A view, or NULL if it is another object. */
static const char *view_code(struct python_reader *reader, uintptr_t address)
{
    const char *object = address ? python_view_code(reader, address) : NULL;
    size_t type = reader->layout->longer_head + PYTHON_OBJECT_TYPE;
    return object && python_word(object, type) == reader->interpreter->code_type ? object : NULL;
}

static bool read_frame_object(struct python_reader *reader, uintptr_t address, bool is_innermost,
                              struct frame *into)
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

static bool read_bare_frame(struct python_reader *reader, uintptr_t address, struct frame *into)
{
    const struct python_layout *layout = reader->layout;
    const char *frame = python_view(reader, address, layout->frame.owner + 1);
    if (!frame)
        return false;
    uint8_t owner = frame[layout->frame.owner];
    *into = (struct frame){.previous = python_word(frame, layout->frame.previous)};
    if (owner >= PYTHON_OWNER_INTERPRETER)
        return true;
    uintptr_t code = python_word(frame, layout->frame.code) & ~(uintptr_t)PYTHON_POINTER_TAGS;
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

static bool read_frame(struct python_reader *reader, uintptr_t address, bool is_innermost,
                       struct frame *into)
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
static bool keep_own_line_as_text(struct python_reader *reader, const struct frame *frame,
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
    struct frame own_line = {0};
    const char *state = python_reader_open(&reader, interpreter);
    uintptr_t address = state ? innermost_frame(&reader, state) : 0;
    for (int count = 0; address && count < SEARCHED_DEPTH; count++) {
        struct frame frame;
        if (!read_frame(&reader, address, count == 0, &frame))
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

/* The version that tells a frame's code from all other code, or 0 for a frame of the interpreter's
 * own, which comes and goes as a call is specialized. */
static inline uint32_t version_of(const char *frame, struct python_layout layout, bool is_exposed)
{
    if ((uint8_t)frame[layout.frame.owner] >= PYTHON_OWNER_INTERPRETER)
        return 0;
    uintptr_t code = python_word(frame, layout.frame.code) & ~(uintptr_t)PYTHON_POINTER_TAGS;
    /* Where code may go, its address must do. */
    return is_exposed && layout.longer_head
               ? (uint32_t)code | 1
               : (uint32_t)python_int((const char *)code, layout.code.version);
}

/* This runs for every tensor and launch. The constant arguments give each case a loop of its own,
 * and the copy of the layout lets that stay in registers. */
__attribute__((always_inline)) static inline bool
hash_frames(struct python_glance *glance, uintptr_t address, bool is_exposed, bool has_versions)
{
    const struct python_layout layout = *glance->reader.layout;
    size_t frame_bytes = max_of(layout.frame.owner + 1, layout.frame.instruction + sizeof(int32_t));
    uint64_t hash = 0;
    size_t depth = 0;
    while (address && depth < SEARCHED_DEPTH) {
        const char *frame = (const char *)address;
        if (is_exposed && (layout.frame.owner || depth == 0) &&
            !(frame = python_copy(&glance->reader, address, frame_bytes)))
            return false;
        uint64_t code = has_versions ? version_of(frame, layout, is_exposed)
                                     : python_word(frame, layout.frame.code);
        if (!has_versions || code) {
            if (depth < PYTHON_DEPTH)
                glance->frames[depth] = address;
            depth++;
            hash = (hash + code) * HASH_FACTOR;
            hash =
                (hash << 32 | hash >> 32) ^ (uint32_t)python_int(frame, layout.frame.instruction);
        }
        address = python_word(frame, layout.frame.previous);
    }
    glance->hash = hash;
    glance->depth = depth;
    return depth > 0;
}

__attribute__((noinline)) static bool hash_any_frames(struct python_glance *glance,
                                                      uintptr_t innermost)
{
    bool has_versions = glance->reader.layout->code.version;
    return glance->reader.is_exposed || has_versions
               ? hash_frames(glance, innermost, glance->reader.is_exposed, has_versions)
               : hash_frames(glance, innermost, false, false);
}

/* The same for the usual case, with no branch but the loop's: between two calls, the processor
 * forgets which frames were the interpreter's own. Those read a word of themselves instead.
 * False if the stack is too deep. */
static inline bool hash_frames_quickly(struct python_glance *glance, uintptr_t address)
{
    const struct python_layout layout = *glance->reader.layout;
    uint64_t hash = 0;
    size_t depth = 0;
    for (size_t left = PYTHON_DEPTH; address && left; left--) {
        const char *frame = (const char *)address;
        uint64_t is_shown =
            -(uint64_t)((uint8_t)frame[layout.frame.owner] < PYTHON_OWNER_INTERPRETER);
        uintptr_t code = python_word(frame, layout.frame.code) & ~(uintptr_t)PYTHON_POINTER_TAGS;
        uintptr_t version = address + ((code + layout.code.version - address) & is_shown);
        uint64_t place = (uint64_t)python_int((const char *)version, 0) << 32 |
                         (uint32_t)python_int(frame, layout.frame.instruction);
        hash ^= (hash ^ ((hash << 29 | hash >> 35) * HASH_FACTOR + place)) & is_shown;
        glance->frames[depth] = address;
        depth -= is_shown;
        address = python_word(frame, layout.frame.previous);
    }
    glance->hash = hash;
    glance->depth = depth;
    return !address;
}

__attribute__((flatten, hot)) bool python_glance(struct python_glance *glance)
{
    const struct python_interpreter *interpreter = python_known();
    struct python_reader *reader = &glance->reader;
    const char *state = interpreter ? python_reader_open(reader, interpreter) : NULL;
    if (!state)
        return false;
    uintptr_t innermost = innermost_frame(reader, state);
    glance->is_exact = reader->layout->code.version && !python_code_may_go(reader);
    if (__builtin_expect(glance->is_exact && !reader->is_exposed, 1) &&
        hash_frames_quickly(glance, innermost))
        return glance->depth > 0;
    return hash_any_frames(glance, innermost);
}

uint16_t python_glance_line(struct python_glance *glance, size_t position)
{
    struct frame frame;
    if (position >= glance->depth ||
        !read_frame(&glance->reader, glance->frames[position], position == 0, &frame) ||
        !frame.code)
        return PYTHON_LINE_UNREAD;
    return python_code_line(&glance->reader, frame.code, frame.offset, STACK_FOR_BLOCK);
}

uintptr_t python_glance_self(struct python_glance *glance, size_t position)
{
    if (position >= glance->depth)
        return 0;
    uintptr_t address = glance->frames[position] + glance->reader.layout->frame.locals;
    const char *variable = python_view(&glance->reader, address, sizeof(uintptr_t));
    return variable ? python_word(variable, 0) & ~(uintptr_t)PYTHON_POINTER_TAGS : 0;
}
