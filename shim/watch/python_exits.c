#include "watch/python_exits.h"

#include "base/modules.h"
#include "base/text.h"
#include "core/lock.h"
#include "stacks/python/api.h"
#include "stacks/python/objects.h"
#include "track/tensors.h"
#include "watch/exception.h"

#include <stdatomic.h>
#include <string.h>

/* Words of a type object, past the head that all objects have. That has 2 words, or 4 in a
 * free-threaded or trace-refs build. */
#define GETATTRO_WORD 16
#define LONGEST_HEAD_WORDS 4
#define WORKERS_MODULE "multiprocessing.process"
#define EXITS_LIMIT 16

/* A built-in function takes up to four words, whatever its convention. */
typedef void *builtin_function(void *self, void *const *arguments, ssize_t count, void *keywords);

struct replacement {
    struct python_method method;
    builtin_function *original;
};

static struct replacement excepthook;
static struct replacement exit_at_once;
static void (*conclude_process)(int status, void *unused);
static size_t head_words;
static atomic_bool is_busy;
/* These are never followed. */
static const void *uncaught;  /* the one that was recorded */
static const void *inherited; /* the parent's, if it forked inside an `except` */

/* A hook leaves Python's error as it found it. It may itself read a SystemExit. */
static void look(void (*work)(void *object), void *object)
{
    if (lock_is_held_here() || atomic_exchange(&is_busy, true))
        return;
    int number = errno;
    void *error[3];
    python_api.PyErr_Fetch(error, error + 1, error + 2);
    work(object);
    python_api.PyErr_Restore(error[0], error[1], error[2]);
    errno = number;
    is_busy = false;
}

/* Python stores it before it calls sys.excepthook. So do pytest and IPython, with ones that they
 * have caught, and a prompt survives all. */
static void record_uncaught(void *unused)
{
    (void)unused;
    void *exception = python_api.PySys_GetObject("last_value");
    if (exception == uncaught || !python_is(exception, *python_api.PyExc_BaseException) ||
        python_api.PySys_GetObject("ps1") || !exception_is_uncaught(exception))
        return;
    uncaught = exception;
    exception_record(exception, EXCEPTION_UNCAUGHT);
}

/* A SystemExit is only the way out. What matters is the exception behind it. */
static void record_behind_exits(void *exception, enum exception_end end)
{
    bool is_cause;
    for (int i = 0; python_is(exception, *python_api.PyExc_SystemExit); i++)
        exception = i < EXITS_LIMIT ? exception_before(exception, &is_cause) : NULL;
    if (exception != inherited && python_is(exception, *python_api.PyExc_BaseException))
        exception_record(exception, end);
}

/* A borrowed reference, as the thread has one. */
static void *handled_exception(void)
{
    void *handled[3];
    python_api.PyErr_GetExcInfo(handled, handled + 1, handled + 2);
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        python_api.Py_DecRef(handled[i]);
    return handled[1];
}

static bool is_called_from(const char *module)
{
    void *globals = python_api.PyEval_GetGlobals();
    void *own = globals ? python_get(python_module(module), "__dict__") : NULL;
    python_api.Py_DecRef(own);
    return own && globals == own;
}

static void record_exit(void *system_exit)
{
    if (python_api.PyEval_GetGlobals() && !is_called_from(WORKERS_MODULE))
        return;
    void *code = python_get(system_exit, "code");
    if (code && python_take_number(code) != 0)
        record_behind_exits(system_exit, EXCEPTION_EXITED);
}

/* A SystemExit may yet be caught. It is final once Python, with no frame left, or multiprocessing
 * asks for its code. */
static void *get_exits_attribute(void *system_exit, void *name)
{
    if (python_api.PyUnicode_CompareWithASCIIString(name, "code") == 0 ||
        python_api.PyUnicode_CompareWithASCIIString(name, "args") == 0)
        look(record_exit, system_exit);
    return python_api.PyObject_GenericGetAttr(system_exit, name);
}

static void *print_exception(void *self, void *const *arguments, ssize_t count, void *keywords)
{
    look(record_uncaught, NULL);
    return excepthook.original(self, arguments, count, keywords);
}

/* This also serves a program whose sys.excepthook never calls Python's. */
static void *run_at_exit(void *self, void *unused)
{
    (void)self;
    look(record_uncaught, unused);
    if (!lock_is_held_here())
        tensors_expect_pythons_end();
    return python_api.Py_BuildValue("");
}

static void record_exit_at_once(void *code)
{
    if (!python_is(code, python_api.PyLong_Type))
        return;
    long long status = python_api.PyLong_AsLongLong(code);
    /* Then os._exit() raises an error. */
    if (python_api.PyErr_Occurred() || status != (int)status)
        return;
    record_uncaught(NULL);
    if (status && !exception_last())
        record_behind_exits(handled_exception(), EXCEPTION_EXITED);
    conclude_process((int)status, NULL);
}

static void *exit_now(void *self, void *const *arguments, ssize_t count, void *keywords)
{
    if (count == 1 && !keywords)
        look(record_exit_at_once, arguments[0]);
    return exit_at_once.original(self, arguments, count, keywords);
}

static void record_workers(void *unused)
{
    (void)unused;
    if (is_called_from(WORKERS_MODULE))
        record_behind_exits(handled_exception(), EXCEPTION_ENDED_WORKER);
}

/* A worker reads its own name only to print "Process NAME:" above its traceback. */
static void *get_workers_name(void *original, void *process)
{
    look(record_workers, NULL);
    return python_api.PyObject_CallFunction(original, "(O)", process);
}

static void hook_workers(void *unused)
{
    static struct python_method getter = {"name", get_workers_name, PYTHON_TAKES_ONE_OBJECT, NULL};
    (void)unused;
    void *base = python_get(python_module(WORKERS_MODULE), "BaseProcess");
    void *old = base ? python_api.PyObject_GetAttrString(base, "name") : NULL;
    void *get = python_get(old, "fget");
    /* It is the shim's own already, if it is built in. */
    void *function = get && !python_is(get, python_api.PyCFunction_Type)
                         ? python_api.PyCFunction_NewEx(&getter, get, NULL)
                         : NULL;
    void *new = function ? python_api.PyObject_CallMethod(old, "getter", "(O)", function) : NULL;
    if (new)
        python_api.PyObject_SetAttrString(base, "name", new);
    void *references[] = {new, function, get, old, base};
    for (size_t i = 0; i < COUNT_OF(references); i++)
        python_api.Py_DecRef(references[i]);
}

static void *run_in_child(void *self, void *unused)
{
    (void)self;
    inherited = handled_exception();
    look(hook_workers, unused);
    return python_api.Py_BuildValue("");
}

/* multiprocessing may be imported later than this. */
static void hook_forks(void)
{
    static struct python_method method = {"cuwhy", run_in_child, PYTHON_TAKES_NOTHING, NULL};
    void *add = python_get(python_module("posix"), "register_at_fork");
    void *nothing = python_api.Py_BuildValue("()");
    void *keywords = python_api.Py_BuildValue("{sN}", "after_in_child",
                                              python_api.PyCFunction_NewEx(&method, NULL, NULL));
    void *result =
        add && nothing && keywords ? python_api.PyObject_Call(add, nothing, keywords) : NULL;
    void *references[] = {result, keywords, nothing, add};
    for (size_t i = 0; i < COUNT_OF(references); i++)
        python_api.Py_DecRef(references[i]);
}

/* The object stays the same, with its name and signature, so all who hold it get the hook. `flags`
 * of 0 allows any convention. */
static void replace_builtin(const char *module, const char *name, int flags, builtin_function *hook,
                            struct replacement *replacement)
{
    void *function = python_get(python_module(module), name);
    if (python_is(function, python_api.PyCFunction_Type)) {
        struct python_method **method = (struct python_method **)function + head_words;
        if (!flags || (*method)->flags == flags) {
            *replacement = (struct replacement){**method, (*method)->function};
            replacement->method.function = hook;
            __atomic_store_n(method, &replacement->method, __ATOMIC_RELEASE);
        }
    }
    python_api.Py_DecRef(function);
}

/* Finding the slot also tells how long a head is. */
static bool hook_system_exit(void)
{
    void **type = *python_api.PyExc_SystemExit;
    for (head_words = 2; head_words <= LONGEST_HEAD_WORDS; head_words += 2) {
        if (type[head_words + GETATTRO_WORD] == (void *)python_api.PyObject_GenericGetAttr) {
            type[head_words + GETATTRO_WORD] = get_exits_attribute;
            return true;
        }
    }
    return false;
}

static void set_hooks(void *unused)
{
    if (!hook_system_exit())
        return;
    replace_builtin("sys", "__excepthook__", 0, print_exception, &excepthook);
    replace_builtin("posix", "_exit", PYTHON_TAKES_ARRAY_AND_KEYWORDS, exit_now, &exit_at_once);
    hook_workers(unused);
    hook_forks();
}

static int start(void *unused)
{
    static struct python_method method = {"cuwhy", run_at_exit, PYTHON_TAKES_NOTHING, NULL};
    look(set_hooks, unused);
    void *module = python_module("atexit");
    void *imported = module ? NULL : python_api.PyImport_ImportModule("atexit");
    /* An import runs Python, and so the program's signal handlers. What they raise is the
     * program's. */
    if (!module && !imported && !python_api.PyErr_ExceptionMatches(*python_api.PyExc_ImportError) &&
        !python_api.PyErr_ExceptionMatches(*python_api.PyExc_RecursionError))
        return -1;
    if (module || imported)
        python_api.Py_DecRef(
            python_api.PyObject_CallMethod(module ? module : imported, "register", "(N)",
                                           python_api.PyCFunction_NewEx(&method, NULL, NULL)));
    python_api.PyErr_Clear();
    python_api.Py_DecRef(imported);
    return 0;
}

void python_exits_watch(void (*conclude)(int status, void *unused))
{
    conclude_process = conclude;
    /* Python 3.6 and PyPy have no such symbol. */
    if (modules_find_symbol("", "_PyRuntime") && python_api_find())
        python_call_later(start);
}

void python_exits_reset_in_child(void)
{
    is_busy = false;
    exception_reset_in_child();
}
