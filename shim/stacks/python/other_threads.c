#include "stacks/python/other_threads.h"

#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "stacks/python/code.h"

#include <unistd.h>

#define THREAD_LIMIT 1024
#define FRAME_LIMIT 1024
#define INSTRUCTION_BYTES 2
/* Enough for a function of some thousands of lines. Past its end, a frame has no line number. */
#define TABLE_BYTES (64 * KIB)

struct frame {
    uintptr_t address;
    uintptr_t code;
    uintptr_t instruction;
    bool is_generator;
    int32_t copy_index;
};

static struct python_interpreter interpreter;
static struct python_reader reader;
static uintptr_t code_type; /* in the open process; 0 until one of its objects has shown it */
static struct {
    uintptr_t pthread;
    uintptr_t state;
} threads[THREAD_LIMIT];
static size_t thread_count;

static uintptr_t word_at(uintptr_t address)
{
    uintptr_t value;
    return sys_copy_from(reader.other_pid, &value, address, sizeof(value)) ? value : 0;
}

static bool list_threads(uintptr_t runtime)
{
    const struct python_layout *layout = interpreter.layout;
    uintptr_t main_interpreter = word_at(runtime + interpreter.main_interpreter_offset);
    uintptr_t state = word_at(main_interpreter + interpreter.first_thread_offset);
    for (thread_count = 0; state && thread_count < THREAD_LIMIT; thread_count++) {
        const char *copy = python_copy(&reader, state, layout->thread.serial + 8);
        if (!copy || python_word(copy, PYTHON_THREAD_INTERPRETER) != main_interpreter)
            break;
        threads[thread_count].pthread = python_word(copy, layout->thread.pthread);
        threads[thread_count].state = state;
        state = python_word(copy, PYTHON_THREAD_NEXT);
    }
    return thread_count > 0;
}

/* A line of /proc/PID/maps is "START-END MODE OFFSET DEVICE INODE PATH". */
struct mapping {
    uintptr_t start;
    char file[64]; /* "OFFSET DEVICE INODE " */
};

static bool is_mapping(char *line, void *context)
{
    struct mapping *mapping = context;
    uintptr_t start = text_read_hex(line);
    char *offset = line + strcspn(line, " ");
    offset += strnlen(offset, strlen(" r--p "));
    if (mapping->file[0]) {
        mapping->start = start;
        return text_starts_with(offset, mapping->file);
    }
    if (start != mapping->start)
        return false;
    size_t length = 0;
    for (int field = 0; field < 3 && offset[length]; field++)
        length += strcspn(offset + length + 1, " ") + 1;
    TEXT_SET(mapping->file, "%.*s ", (int)length, offset);
    return true;
}

/* A worker that was not forked has the interpreter at another address. 0 if it has another. */
static uintptr_t runtime_in(int pid)
{
    static char buffer[8192];
    char path[32];
    TEXT_SET(path, "/proc/%d/maps", pid);
    uintptr_t start = interpreter.start & -(uintptr_t)getpagesize();
    struct mapping mapping = {.start = start};
    bool is_found =
        sys_find_line("/proc/self/maps", buffer, sizeof(buffer), is_mapping, &mapping) &&
        sys_find_line(path, buffer, sizeof(buffer), is_mapping, &mapping);
    return is_found ? interpreter.runtime - start + mapping.start : 0;
}

bool python_threads_open(int pid)
{
    thread_count = code_type = 0;
    if (!python_last_known(&interpreter))
        return false;
    reader.interpreter = &interpreter;
    reader.layout = interpreter.layout;
    reader.is_exposed = true;
    reader.other_pid = pid;
    reader.copy_start = reader.copy_end = 0;
    return list_threads(interpreter.runtime) || (pid != getpid() && list_threads(runtime_in(pid)));
}

static uintptr_t innermost_frame(uintptr_t state)
{
    const struct python_layout *layout = interpreter.layout;
    uintptr_t frame = word_at(state + layout->thread.frame);
    return frame && layout->thread.has_cframe ? word_at(frame + layout->thread.cframe_frame)
                                              : frame;
}

/* Innermost first. 0 unless the chain could be followed to its end, or to the limit. */
static size_t read_frames(uintptr_t state, struct frame *frames)
{
    const struct python_layout *layout = interpreter.layout;
    bool is_bare = layout->frame.owner;
    size_t bytes = is_bare ? layout->frame.owner + 1U : layout->frame.instruction + sizeof(int32_t);
    size_t count = 0;
    reader.copy_start = reader.copy_end = 0;
    uintptr_t address = innermost_frame(state);
    for (int step = 0; address && step < FRAME_LIMIT; step++) {
        const char *frame = python_copy(&reader, address, bytes);
        if (!frame)
            return 0;
        uint8_t owner = is_bare ? frame[layout->frame.owner] : 0;
        if (owner < PYTHON_OWNER_INTERPRETER)
            frames[count++] = (struct frame){
                address, python_frame_code(layout, frame),
                is_bare ? python_word(frame, layout->frame.instruction)
                        : (uintptr_t)(int64_t)python_int(frame, layout->frame.instruction),
                owner == PYTHON_OWNER_GENERATOR, python_frame_copy_index(layout, frame)};
        address = python_word(frame, layout->frame.previous);
    }
    return count;
}

/* A thread that runs changes its inner frames while they are read, which could join frames that
 * never were one stack. So only the outer ones that two readings share are kept. Returns the
 * innermost of them. */
static const struct frame *read_steady_frames(uintptr_t state, size_t *count)
{
    static struct frame readings[2][FRAME_LIMIT];
    const struct frame *first = readings[0] + read_frames(state, readings[0]);
    const struct frame *second = readings[1] + read_frames(state, readings[1]);
    for (*count = 0; first > readings[0] && second > readings[1]; ++*count) {
        if (first[-1].address != second[-1].address || first[-1].code != second[-1].code)
            break;
        first--;
        second--;
        if (first->instruction != second->instruction) {
            ++*count;
            break;
        }
    }
    return second;
}

static bool is_code_type(uintptr_t type)
{
    char name[sizeof("code")];
    if (!code_type &&
        sys_copy_from(reader.other_pid, name,
                      word_at(type + interpreter.layout->longer_head + PYTHON_TYPE_NAME),
                      sizeof(name)) &&
        memcmp(name, "code", sizeof(name)) == 0)
        code_type = type;
    return code_type && type == code_type;
}

/* Copies a code object and its line table, and points the one at the other. */
static const char *copy_code(uintptr_t address)
{
    static char code[PYTHON_CODE_BYTES];
    static char table[TABLE_BYTES];
    const struct python_layout *layout = interpreter.layout;
    if (!sys_copy_from(reader.other_pid, code, address, layout->code.basic_size) ||
        !is_code_type(python_word(code, layout->longer_head + PYTHON_OBJECT_TYPE)))
        return NULL;
    /* Nothing reads the part of its head that is left out. */
    uintptr_t lines = python_word(code, layout->code.lines) + layout->longer_head;
    size_t bytes = word_at(lines + PYTHON_OBJECT_LENGTH);
    bytes = bytes < sizeof(table) - PYTHON_BYTES_DATA ? bytes : sizeof(table) - PYTHON_BYTES_DATA;
    if (!sys_copy_from(reader.other_pid, table, lines, PYTHON_BYTES_DATA + bytes))
        return NULL;
    uintptr_t copy = (uintptr_t)table - layout->longer_head;
    memcpy(table + PYTHON_OBJECT_LENGTH, &bytes, sizeof(bytes));
    memcpy(code + layout->code.lines, &copy, sizeof(copy));
    return code;
}

enum reading {
    LINE_READ,
    LINE_LEFT_OUT, /* as a traceback does, of a frame that has not begun */
    LINE_LOST,
};

static enum reading read_line(const struct frame *frame, struct python_line_record *line)
{
    const struct python_layout *layout = interpreter.layout;
    const char *code = copy_code(frame->code);
    if (!code)
        return LINE_LOST;
    int64_t offset = (int64_t)frame->instruction;
    if (layout->frame.owner) {
        if (!python_code_offset(&reader, frame->code, code, frame->copy_index, frame->instruction,
                                &offset))
            return LINE_LOST;
        int64_t first_traceable = python_int(code, layout->code.first_traceable);
        if (!frame->is_generator && offset < first_traceable * INSTRUCTION_BYTES)
            return LINE_LEFT_OUT;
    } else if (layout->line_format == PYTHON_RANGES) {
        offset *= INSTRUCTION_BYTES;
    }
    return python_code_read_line(&reader, code, offset, line) ? LINE_READ : LINE_LOST;
}

static bool is_in_library(const struct python_line_record *line, const char *part)
{
    return strstr(line->file, part) && python_file_sort(line->file) == PYTHON_FRAMEWORK;
}

static bool waits_for_peer(const struct python_line_record *line)
{
    return is_in_library(line, "/threading.py") || is_in_library(line, "/queue.py") ||
           is_in_library(line, "/multiprocessing/") || is_in_library(line, "/concurrent/futures/");
}

/* A forked worker still has the frames that led to the fork, and those are its parent's lines. */
static bool begins_worker(const struct python_line_record *line)
{
    return strcmp(line->function, "_bootstrap") == 0 &&
           is_in_library(line, "/multiprocessing/process.py");
}

static void add_line(struct stack *stack, const struct python_line_record *line, bool is_own_line)
{
    struct python_stack *python = &stack->python;
    if (python->depth == PYTHON_DEPTH && !is_own_line)
        return;
    lock_acquire();
    uint16_t id = python_lines_intern(line, stack->use);
    lock_release();
    if (is_own_line)
        python->own_line = id;
    if (id < PYTHON_LINE_NO_ROOM)
        python->lines[python->depth < PYTHON_DEPTH ? python->depth++ : PYTHON_DEPTH - 1] = id;
}

static void describe_state(uintptr_t state, enum thread_detail detail, struct thread_place *place)
{
    static struct stack stack;
    static struct python_line_record line;
    stack = (struct stack){.use = detail == THREAD_STACK_OF_FAILURE ? STACK_FOR_FAILURE
                                                                    : STACK_FOR_BLOCK};
    size_t count;
    const struct frame *frames = read_steady_frames(state, &count);
    for (size_t i = 0; i < count; i++) {
        enum reading reading = read_line(&frames[i], &line);
        /* Past a gap, an outer line would pass for the user's own. */
        if (reading == LINE_LOST || (reading == LINE_READ && begins_worker(&line)))
            break;
        if (reading == LINE_LEFT_OUT)
            continue;
        if (!KNOWN(place->waits_for_peer) && !is_in_library(&line, "/selectors.py"))
            place->waits_for_peer = waits_for_peer(&line);
        bool is_own_line = (int64_t)python_file_sort(line.file) > place->line_sort;
        if (is_own_line) {
            place->line_sort = python_file_sort(line.file);
            place->site.is_python = true;
            python_line_name(line.file, line.line, line.function, place->site.where,
                             sizeof(place->site.where));
        }
        if (detail != THREAD_LINE_ONLY)
            add_line(&stack, &line, is_own_line);
        else if (place->line_sort == PYTHON_USER)
            break;
    }
    bool has_ids = stack.python.depth && stack.python.own_line < PYTHON_LINE_NO_ROOM;
    uint32_t id = has_ids ? stacks_intern(&stack) : 0;
    place->site.stack = id ? (int64_t)id : UNKNOWN;
}

void python_threads_describe(uintptr_t pthread, enum thread_detail detail,
                             struct thread_place *place)
{
    /* A thread's state has its creator's pthread_t until it starts, and has no frames yet. */
    for (size_t i = 0; pthread && i < thread_count && !place->site.where[0]; i++) {
        if (threads[i].pthread == pthread)
            describe_state(threads[i].state, detail, place);
    }
}
