#include "model/named_stack.h"

#include "cuda/names.h"
#include "cuda/python_files.h"
#include "model/symbols.h"
#include "util/common.h"

#include <inttypes.h>
#include <stdlib.h>

/* This many of the innermost frames may turn out to be inside a static cudart. */
#define CUDART_DEPTH 6

/* Runtimes and glue, which allocate only on another's behalf. Each starts a file's name. */
static const char *const runtime_files[] = {
    "libc.so",   "libc-2.",   "ld-linux", "ld-2.",    "libpthread", "libdl.",   "libstdc++",
    "libc++",    "libgcc_s",  "libgomp",  "libiomp",  "libomp.",    "libffi",   "libnvidia-",
    "libcuwhy.", "libcupti.", "libnvrtc", "libnvJit", "libasan",    "libtsan.", "libglog.",
};
/* Templates and inline functions in these become part of the user's binary. */
static const char *const header_folders[] = {
    "/usr/include/", "/include/c++/",   "/thrust/", "/cub/",
    "/include/crt/", "/cuda_runtime.h", "/rustc/",  "/.cargo/registry/",
};
/* A static cudart lies in the program's own file, and only its names give it away. */
static const char *const runtime_functions[] = {
    "libcudart_static_", "__cudart", "cudart::", "__device_stub__", "std::", "__gnu_cxx::",
};

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_starts_with(text, prefixes[i]))
            return true;
    }
    return false;
}

static bool is_interpreter(const char *path)
{
    const char *name = text_base_name(path);
    name += text_starts_with(name, "libpython") ? strlen("lib") : 0;
    return text_starts_with(name, "python") && strchr("23", name[strlen("python")]);
}

enum module_sort module_sort_of(const char *path)
{
    if (KNOWN(library_of_path(path)) ||
        starts_with_any(text_base_name(path), runtime_files, COUNT_OF(runtime_files)))
        return MODULE_SYSTEM;
    if (is_interpreter(path))
        return MODULE_INTERPRETER;
    enum cuwhy_owner owner = owner_of_path(path);
    bool is_given =
        (owner != CUWHY_OWNER_PROGRAM && !framework_of_owner(owner)->is_built_by_users) ||
        framework_has_support_library(path) || python_file_sort(path) == PYTHON_FRAMEWORK;
    return is_given ? MODULE_FRAMEWORK : MODULE_OWN;
}

static bool is_given_code(const struct source_place *place)
{
    const char *name = place->function;
    for (size_t i = 0; i < COUNT_OF(header_folders); i++) {
        if (strstr(place->file, header_folders[i]))
            return true;
    }
    return strcmp(name, "_start") == 0 || framework_has_header(place->file) ||
           starts_with_any(name, runtime_functions, COUNT_OF(runtime_functions));
}

/* A user's function such as cudaSetup() must not be taken for part of cudart. It has a
 * source file, and a name outside these families. */
static bool is_cudart_entry(const struct frame *frame)
{
    static const char *const families[] = {"Malloc", "Free",   "Mem",       "Host",
                                           "Launch", "Stream", "Event",     "Graph",
                                           "Device", "Func",   "SetDevice", "Get"};
    if (!text_starts_with(frame->function, "cuda"))
        return false;
    const char *rest = frame->function + strlen("cuda");
    return frame->file[0] ? starts_with_any(rest, families, COUNT_OF(families))
                          : *rest >= 'A' && *rest <= 'Z';
}

static void add_native(struct named_stack *stack, const struct module_file *module, uint64_t offset,
                       enum naming naming)
{
    struct frame frame = {.function = "",
                          .file = "",
                          .line = UNKNOWN,
                          .module = module ? module->path : "",
                          .offset = offset,
                          .is_framework = !module || module->sort != MODULE_OWN};
    struct source_places found = {0};
    if (module && (naming == NAME_ALL || module->sort == MODULE_OWN ||
                   (naming == NAME_FRAMEWORKS && module->sort != MODULE_SYSTEM)))
        found = symbols_find(module, offset);
    if (!found.count)
        *APPEND(stack->frames, stack->depth) = frame;
    for (size_t i = 0; i < found.count; i++) {
        struct frame *named = APPEND(stack->frames, stack->depth);
        *named = frame;
        named->function = found.places[i].function;
        named->file = found.places[i].file;
        named->line = found.places[i].line;
        named->is_inlined = i + 1 < found.count;
        named->is_framework = frame.is_framework || is_given_code(&found.places[i]);
        for (size_t inner = 0; is_cudart_entry(named) && inner < stack->depth; inner++)
            stack->frames[inner].is_framework = true;
    }
}

/* Since Python 3.11 one native frame runs any number of Python's, so the two can't be interleaved
 * past the first. */
static void add_natives(struct named_stack *stack, const struct process *process,
                        const struct frames *raw, enum naming naming, size_t own_limit)
{
    for (size_t i = 0, own = 0; i < raw->depth && own < own_limit; i++) {
        const struct module_file *module =
            process_module(process, CUWHY_FRAME_MODULE(raw->frames[i]));
        if (raw->line_count && module && module->sort == MODULE_INTERPRETER)
            return;
        /* A tensor's stack has just one native frame, which is the allocator's. */
        if (raw->line_count && raw->depth == 1 && module && module->sort == MODULE_FRAMEWORK)
            return;
        size_t before = stack->depth;
        add_native(stack, module, CUWHY_FRAME_OFFSET(raw->frames[i]), naming);
        const char *function = stack->frames[stack->depth - 1].function;
        /* A program may have the interpreter linked into it. */
        if (raw->line_count && text_starts_with(function, "_PyEval_EvalFrame")) {
            stack->depth = before;
            return;
        }
        if (strcmp(function, "main") == 0)
            return;
        own += i >= CUDART_DEPTH && !stack->frames[stack->depth - 1].is_framework;
    }
}

static struct frame python_frame(const struct python_line *line)
{
    return (struct frame){.function = line->function,
                          .file = line->file,
                          .line = line->line,
                          .module = "",
                          .is_python = true,
                          .is_framework = line->sort == PYTHON_FRAMEWORK};
}

/* The innermost of the Python lines that are most likely the user's: see enum python_file. */
static const struct python_line *leading_line(const struct process *process,
                                              const struct frames *raw)
{
    const struct python_line *best = NULL;
    for (size_t i = 0; i < raw->line_count && (!best || best->sort != PYTHON_USER); i++) {
        const struct python_line *line = FIND(process->lines, process->line_count, raw->lines[i]);
        if (line && (!best || line->sort > best->sort))
            best = line;
    }
    return best;
}

static size_t native_own_frame(const struct named_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++) {
        if (!stack->frames[i].is_framework)
            return i;
    }
    for (size_t i = 0; i < stack->depth; i++) {
        if (framework_has_backward_node(stack->frames[i].function))
            return i;
    }
    for (size_t i = 0; i < stack->depth; i++) {
        if (!KNOWN(library_of_path(stack->frames[i].module)))
            return i;
    }
    return 0;
}

static struct named_stack name_frames(const struct process *process, const struct frames *raw,
                                      enum naming naming, size_t own_limit)
{
    struct named_stack stack = {0};
    add_natives(&stack, process, raw, naming, own_limit);
    stack.own_frame = native_own_frame(&stack);
    const struct python_line *own_frame = leading_line(process, raw);
    for (size_t i = 0; i < raw->line_count; i++) {
        const struct python_line *line = FIND(process->lines, process->line_count, raw->lines[i]);
        if (!line)
            continue;
        if (line == own_frame) {
            stack.own_frame = stack.depth;
            own_frame = NULL;
        }
        *APPEND(stack.frames, stack.depth) = python_frame(line);
    }
    return stack;
}

/* It may stop after `own_limit` native frames of the user's. */
static struct named_stack name_some(const struct process *process, const struct frames *raw,
                                    enum naming naming, size_t own_limit)
{
    struct named_stack stack = name_frames(process, raw, naming, own_limit);
    if (naming == NAME_ALL || !stack.depth || stack.frames[stack.own_frame].is_python ||
        !stack.frames[stack.own_frame].is_framework)
        return stack;
    /* None of it is the user's, so a framework's name is all that there is to show. */
    stack_free(&stack);
    return name_frames(process, raw, NAME_FRAMEWORKS, SIZE_MAX);
}

struct named_stack stack_name(const struct process *process, int64_t id, enum naming naming)
{
    const struct frames *raw = process_stack(process, id);
    return raw ? name_some(process, raw, naming, SIZE_MAX) : (struct named_stack){0};
}

size_t stack_caller(const struct named_stack *stack, size_t at)
{
    bool has_own = !stack->frames[stack->own_frame].is_framework;
    do
        at++;
    while (at < stack->depth && has_own && stack->frames[at].is_framework);
    return at;
}

static bool is_module_call(const struct frame *frame)
{
    EACH_FRAMEWORK (framework) {
        if (framework_activity(framework, frame->file, frame->function) == ACTIVITY_MODULE_CALL)
            return true;
    }
    return false;
}

size_t stack_model_frame(const struct named_stack *stack)
{
    size_t at = 0;
    while (at < stack->own_frame &&
           (!stack->frames[at].is_python || stack->frames[at].is_framework))
        at++;
    for (size_t outer = at + 1; outer < stack->own_frame; outer++) {
        if (is_module_call(&stack->frames[outer]))
            return at;
    }
    return stack->depth;
}

void stack_free(struct named_stack *stack)
{
    free(stack->frames);
    *stack = (struct named_stack){0};
}

static uint64_t frame_key(const struct frame *frame)
{
    uint64_t key = text_hash(text_hash(1, frame->file), frame->function);
    if (frame->file[0])
        return hash_mix(key, (uint64_t)frame->line);
    return hash_mix(text_hash(key, frame->module), frame->function[0] ? 0 : frame->offset);
}

struct stack_keys stack_keys_of(const struct process *process, int64_t id)
{
    struct frames *raw = FIND(process->stacks, process->stack_count, id);
    if (!raw || raw->keys.own_frame)
        return raw ? raw->keys : (struct stack_keys){0};
    struct named_stack stack =
        name_some(process, raw, NAME_OWN, leading_line(process, raw) ? 0 : 2);
    if (stack.depth) {
        size_t caller = stack_caller(&stack, stack.own_frame);
        raw->keys.own_frame = frame_key(&stack.frames[stack.own_frame]);
        raw->keys.caller = caller < stack.depth ? frame_key(&stack.frames[caller]) : 0;
        size_t model = stack_model_frame(&stack);
        raw->keys.model_frame = model < stack.depth ? frame_key(&stack.frames[model]) : 0;
    }
    stack_free(&stack);
    return raw->keys;
}

void frame_text(const struct frame *frame, char buffer[FRAME_TEXT_BYTES])
{
    const char *file = text_base_name(frame->file);
    const char *module = text_base_name(frame->module);
    char line[24] = "";
    if (frame->line > 0)
        TEXT_SET(line, ":%" PRId64, frame->line);
    buffer[0] = '\0';
    if (frame->is_python)
        text_append(buffer, FRAME_TEXT_BYTES, "%.200s%s in %s", file, line, frame->function);
    else if (!frame->function[0])
        text_append(buffer, FRAME_TEXT_BYTES, "%.300s+%#" PRIx64, module, frame->offset);
    else if (file[0])
        text_append(buffer, FRAME_TEXT_BYTES, "%.200s at %.160s%s", frame->function, file, line);
    else
        text_append(buffer, FRAME_TEXT_BYTES, "%.200s in %s", frame->function, module);
    /* A cut may have split a character. */
    text_clean(buffer);
}

bool stack_line_text(const struct process *process, int64_t id, char buffer[FRAME_TEXT_BYTES])
{
    struct named_stack stack = stack_name(process, id, NAME_OWN);
    buffer[0] = '\0';
    if (stack.depth)
        frame_text(&stack.frames[stack.own_frame], buffer);
    stack_free(&stack);
    return buffer[0] != '\0';
}
