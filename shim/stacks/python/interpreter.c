#include "stacks/python/interpreter.h"

#include "base/modules.h"
#include "base/text.h"
#include "core/lock.h"

#include <stdatomic.h>

#define SEEN_SLOTS 512

static struct python_interpreter interpreter OFTEN_READ;
static atomic_bool is_found OFTEN_READ;
/* Searches that were in vain: from which stacks, and after how many libraries had been loaded. */
static _Atomic uint32_t seen_hashes[SEEN_SLOTS];
static _Atomic uint64_t searched_loads;

static int read_load_count(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = info->dlpi_adds;
    return 1;
}

static uint64_t load_count(void)
{
    uint64_t count = 0;
    modules_begin_walk();
    dl_iterate_phdr(read_load_count, &count);
    modules_end_walk();
    return count;
}

size_t python_frames_before(const struct stack *stack, uintptr_t start, uintptr_t end)
{
    size_t count = 0;
    while (count < stack->depth && (stack->frames[count] < start || stack->frames[count] >= end))
        count++;
    return count;
}

static bool passes_through(const struct stack *stack, uintptr_t start, uintptr_t end)
{
    return python_frames_before(stack, start, end) < stack->depth;
}

/* Python 3.6 and PyPy have no such symbol. */
static bool is_python(const struct module *module, void *found)
{
    *(struct module *)found = *module;
    return module_symbol(module, "_PyRuntime", NULL) &&
           module_symbol(module, "PyGILState_GetThisThreadState", NULL);
}

/* As PY_VERSION_HEX, or 0. */
static uint64_t version_of(const struct module *module)
{
    const unsigned long *number = module_symbol(module, "Py_Version", NULL);
    if (number)
        return *number;
    const char *(*get_text)(void) = module_symbol(module, "Py_GetVersion", NULL);
    if (!get_text)
        return 0;
    /* Past "3.": every call prints the same text again, and blanks its first byte meanwhile. */
    const char *text = get_text() + 2;
    int64_t minor = text_read_number(&text);
    int64_t micro = *text++ == '.' ? text_read_number(&text) : -1;
    bool is_final = *text == ' ' || *text == '+';
    return minor >= 0 && micro >= 0 && is_final ? 3 << 24 | minor << 16 | micro << 8 | 0xf0 : 0;
}

static const struct python_layout *layout_of(const struct module *module, const char *code_type)
{
    bool is_debug = module_symbol(module, "_Py_NegativeRefcount", NULL);
    bool is_free_threaded = module_symbol(module, "_Py_DecRefShared", NULL);
    const struct python_layout *layout =
        is_debug ? NULL : python_layout_of(version_of(module), is_free_threaded);
    /* This moves too in a build with trace-refs, where every object has a longer head. */
    if (!layout || *(const int64_t *)(code_type + layout->longer_head + PYTHON_TYPE_BASIC_SIZE) !=
                       layout->code.basic_size)
        return NULL;
    return python_layout_is_confirmed(layout, module_symbol(module, "_PyRuntime", NULL)) ? layout
                                                                                         : NULL;
}

/* False if this stack can't tell. */
static bool search(const struct stack *stack)
{
    struct module module;
    if (!modules_each(is_python, &module))
        return true;
    /* Else another thread may be loading it, and we would call what isn't relocated yet. */
    if (module.path[0] && !passes_through(stack, module.start, module.end))
        return false;
    /* A program that names a library's data has its own copy, which is the one in use. */
    const char *code_type = modules_find_symbol("", "PyCode_Type");
    struct python_interpreter found = {
        .start = module.start,
        .end = module.end,
        .code_type = (uintptr_t)code_type,
        .runtime = (uintptr_t)module_symbol(&module, "_PyRuntime", NULL),
        .is_initialized = module_symbol(&module, "Py_IsInitialized", NULL),
        .own_state = module_symbol(&module, "PyGILState_GetThisThreadState", NULL),
    };
    if (!code_type || !found.is_initialized)
        return true;
    found.layout = layout_of(&module, code_type);
    if (found.layout)
        python_layout_find_threads(found.layout, (const void *)found.runtime,
                                   &found.main_interpreter_offset, &found.first_thread_offset);
    lock_acquire();
    if (found.layout && !is_found) {
        interpreter = found;
        is_found = true;
    }
    lock_release();
    return true;
}

static void search_if_new(const struct stack *stack)
{
    _Atomic uint32_t *seen = &seen_hashes[(stack->native_hash >> 32) % SEEN_SLOTS];
    if (*seen == (uint32_t)stack->native_hash)
        return;
    uint64_t loads = load_count();
    if (loads != searched_loads && search(stack) && !is_found)
        searched_loads = loads;
    if (!is_found)
        *seen = (uint32_t)stack->native_hash;
}

const struct python_interpreter *python_find(const struct stack *stack)
{
    if (!is_found)
        search_if_new(stack);
    if (!is_found)
        return NULL;
    /* A thread outside the interpreter may have lent its state to another, which now runs it. */
    bool is_cut = stack->depth == 1 || stack->depth == STACK_DEPTH;
    return is_cut || passes_through(stack, interpreter.start, interpreter.end) ? &interpreter
                                                                               : NULL;
}

const struct python_interpreter *python_known(void)
{
    return is_found ? &interpreter : NULL;
}

bool python_last_known(struct python_interpreter *copy)
{
    lock_acquire();
    *copy = interpreter;
    lock_release();
    return copy->layout;
}

bool python_has_ended(void)
{
    return is_found && !interpreter.is_initialized();
}

void python_forget(void)
{
    is_found = false;
    searched_loads = 0;
}
