/* CuPy's pool is Cython, and calls nothing that can be interposed when it meets its limit. But each
 * refusal makes an OutOfMemoryError from the figures, so that class's __init__ is wrapped. The GIL
 * guards what is static here. */
#include "entry/pools/cupy.h"

#include "base/modules.h"
#include "base/text.h"
#include "cuda/owners.h"
#include "entry/entering.h"
#include "entry/pools/raised.h"
#include "stacks/python/api.h"

#include <errno.h>
#include <string.h>

/* Between a class's caller and its __init__ lie a few frames of the interpreter's. */
#define CALLER_DEPTH 16

static void *imported(const char *name)
{
    return python_api.PyDict_GetItemString(python_api.PyImport_GetModuleDict(), name);
}

/* Once one call has raised, no other is made. */
static void *call(void *object, const char *method)
{
    return object && !python_api.PyErr_Occurred()
               ? python_api.PyObject_CallMethod(object, method, NULL)
               : NULL;
}

static int64_t call_for_number(void *object, const char *method)
{
    void *result = call(object, method);
    int64_t number = result ? python_api.PyLong_AsLongLong(result) : UNKNOWN;
    python_api.Py_DecRef(result);
    return max_of(number, UNKNOWN);
}

/* 0 if the error is not of CuPy's making, as when one from a worker process is unpickled. */
__attribute__((noinline)) static uintptr_t frame_in_cupy(uintptr_t caller)
{
    static struct stack stack;
    stacks_capture(&stack, caller);
    struct module module;
    for (size_t i = 0; i < stack.depth && i < CALLER_DEPTH; i++) {
        if (modules_find_address(stack.frames[i], &module) &&
            owner_of_path(module.path) == CUWHY_OWNER_CUPY)
            return stack.frames[i];
    }
    return 0;
}

/* An error that ends the program is dropped with no Python code running, or as Python shuts down.
 */
static void *note_dropped(void *unused, void *reference)
{
    (void)unused, (void)reference;
    if (python_api.Py_IsInitialized() && python_api.PyEval_GetGlobals())
        raised_note_survived(CUWHY_OWNER_CUPY);
    return python_api.Py_BuildValue("");
}

static void await_drop(void *error)
{
    static struct python_method method = {"dropped", note_dropped, PYTHON_TAKES_ONE_OBJECT, NULL};
    static void *_Atomic last_reference;
    void *callback = python_api.PyCFunction_NewEx(&method, NULL, NULL);
    void *reference = callback ? python_api.PyWeakref_NewRef(error, callback) : NULL;
    python_api.Py_DecRef(callback);
    python_api.Py_DecRef(atomic_exchange(&last_reference, reference));
}

/* It may leave an exception set. */
static void note_refusal(void *arguments, uintptr_t caller)
{
    void *error;
    long long bytes;
    long long total_bytes;
    long long limit_bytes = 0;
    if (!python_api.PyArg_ParseTuple(arguments, "OLL|L", &error, &bytes, &total_bytes,
                                     &limit_bytes))
        return;
    struct pool_refusal refusal = {CUWHY_OWNER_CUPY, UNKNOWN, bytes, frame_in_cupy(caller),
                                   .totals = UNTOLD_TOTALS};
    if (!refusal.caller)
        return;
    /* It is only an attribute there, and imported under a private name. */
    void *cuda = imported("cupy.cuda");
    void *runtime = cuda ? python_api.PyObject_GetAttrString(cuda, "runtime") : NULL;
    refusal.device = call_for_number(runtime, "getDevice");
    python_api.Py_DecRef(runtime);
    refusal.totals.reserved_bytes = max_of(total_bytes, UNKNOWN);
    refusal.totals.limit_bytes = limit_bytes > 0 ? limit_bytes : UNKNOWN;
    /* The program may have made another pool, of which only the error's own figures are known. */
    void *pool = call(imported("cupy"), "get_default_memory_pool");
    if (call_for_number(pool, "total_bytes") == total_bytes)
        refusal.totals.allocated_bytes = call_for_number(pool, "used_bytes");
    python_api.Py_DecRef(pool);
    if (python_api.PyErr_Occurred())
        return;
    raised_note_refused(&refusal);
    await_drop(error);
}

static void *initialize_error(void *real, void *arguments, void *keywords)
{
    void *result = python_api.PyObject_Call(real, arguments, keywords);
    if (!result)
        return NULL;
    int error = errno;
    note_refusal(arguments, CALLER);
    errno = error;
    /* A signal's KeyboardInterrupt or SystemExit was meant for the program. */
    if (python_api.PyErr_Occurred() &&
        !python_api.PyErr_ExceptionMatches(*python_api.PyExc_Exception)) {
        python_api.Py_DecRef(result);
        return NULL;
    }
    python_api.PyErr_Clear();
    return result;
}

/* False if the class is not there yet. */
static bool wrap_error_class(void)
{
    static struct python_method method = {"__init__", initialize_error,
                                          PYTHON_TAKES_TUPLE_AND_KEYWORDS, NULL};
    void *module = imported("cupy.cuda.memory");
    void *class = module ? python_api.PyObject_GetAttrString(module, "OutOfMemoryError") : NULL;
    void *real = class ? python_api.PyObject_GetAttrString(class, "__init__") : NULL;
    void *function = real ? python_api.PyCFunction_NewEx(&method, real, NULL) : NULL;
    void *wrapper = function ? python_api.PyInstanceMethod_New(function) : NULL;
    if (wrapper && python_api.PyObject_SetAttrString(class, "__init__", wrapper) == 0)
        raised_note_hooked(CUWHY_OWNER_CUPY);
    python_api.PyErr_Clear();
    void *references[] = {wrapper, function, real, class};
    for (size_t i = 0; i < COUNT_OF(references); i++)
        python_api.Py_DecRef(references[i]);
    return class;
}

/* Python looks up each extension's PyInit_ function with the GIL held, and CuPy imports dozens of
 * extensions after the one that defines the class. */
void cupy_note_lookup(const char *name)
{
    static atomic_bool is_expected;
    static atomic_bool is_wrapped;
    if (is_wrapped || !text_starts_with(name, "PyInit_"))
        return;
    int error = errno;
    if (strcmp(name, "PyInit_memory") == 0)
        is_expected = raised_is_wanted() && python_api_find();
    else if (is_expected && python_api.Py_IsInitialized() && python_api.PyGILState_Check() &&
             !python_api.PyErr_Occurred())
        is_wrapped = wrap_error_class();
    errno = error;
}
