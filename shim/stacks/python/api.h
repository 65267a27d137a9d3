/* The functions of CPython that the shim's hooks call, looked up in the process. Unlike the
 * rest of this folder, they need the GIL, and use the heap. Never call them with the shim's lock.
 */
#ifndef SHIM_STACKS_PYTHON_API_H
#define SHIM_STACKS_PYTHON_API_H

#include <stdbool.h>
#include <sys/types.h>

/* A PyMethodDef. */
struct python_method {
    const char *name;
    void *function;
    int flags;
    const char *documentation;
};

enum {
    PYTHON_TAKES_TUPLE_AND_KEYWORDS = 3,
    PYTHON_TAKES_NOTHING = 4,
    PYTHON_TAKES_ONE_OBJECT = 8,
    PYTHON_TAKES_ARRAY_AND_KEYWORDS = 0x82,
};

#define PYTHON_API(X)                                                          \
    X(void *, Py_BuildValue, (const char *, ...))                              \
    X(void, Py_DecRef, (void *))                                               \
    X(int, Py_IsInitialized, (void))                                           \
    X(int, PyArg_ParseTuple, (void *, const char *, ...))                      \
    X(char *, PyBytes_AsString, (void *))                                      \
    X(void *, PyCFunction_NewEx, (struct python_method *, void *, void *))     \
    X(void *, PyDict_GetItemString, (void *, const char *))                    \
    X(void, PyErr_Clear, (void))                                               \
    X(int, PyErr_ExceptionMatches, (void *))                                   \
    X(void, PyErr_Fetch, (void **, void **, void **))                          \
    X(void, PyErr_GetExcInfo, (void **, void **, void **))                     \
    X(void *, PyErr_Occurred, (void))                                          \
    X(void, PyErr_Restore, (void *, void *, void *))                           \
    X(void *, PyEval_GetGlobals, (void))                                       \
    X(void *, PyException_GetCause, (void *))                                  \
    X(void *, PyException_GetContext, (void *))                                \
    X(void *, PyException_GetTraceback, (void *))                              \
    X(int, PyGILState_Check, (void))                                           \
    X(void *, PyImport_GetModuleDict, (void))                                  \
    X(void *, PyImport_ImportModule, (const char *))                           \
    X(void *, PyInstanceMethod_New, (void *))                                  \
    X(long long, PyLong_AsLongLong, (void *))                                  \
    X(void *, PyObject_Call, (void *, void *, void *))                         \
    X(void *, PyObject_CallFunction, (void *, const char *, ...))              \
    X(void *, PyObject_CallMethod, (void *, const char *, const char *, ...))  \
    X(void *, PyObject_GenericGetAttr, (void *, void *))                       \
    X(void *, PyObject_GetAttrString, (void *, const char *))                  \
    X(int, PyObject_IsInstance, (void *, void *))                              \
    X(int, PyObject_SetAttrString, (void *, const char *, void *))             \
    X(void *, PyObject_Str, (void *))                                          \
    X(void *, PyObject_Type, (void *))                                         \
    X(void *, PySys_GetObject, (const char *))                                 \
    X(void *, PyTuple_GetItem, (void *, ssize_t))                              \
    X(ssize_t, PyTuple_Size, (void *))                                         \
    X(int, PyType_IsSubtype, (const void *, const void *))                     \
    X(void *, PyUnicode_AsEncodedString, (void *, const char *, const char *)) \
    X(const char *, PyUnicode_AsUTF8, (void *))                                \
    X(int, PyUnicode_CompareWithASCIIString, (void *, const char *))           \
    X(void *, PyWeakref_NewRef, (void *, void *))

/* clang-format off */
#define PYTHON_DATA(X) \
    X(void **, PyExc_BaseException) \
    X(void **, PyExc_Exception) \
    X(void **, PyExc_ImportError) \
    X(void **, PyExc_RecursionError) \
    X(void **, PyExc_SystemExit) \
    X(void *, PyBytes_Type) \
    X(void *, PyCFunction_Type) \
    X(void *, PyFloat_Type) \
    X(void *, PyLong_Type) \
    X(void *, PyUnicode_Type)
/* clang-format on */

extern struct python_api {
#define X(type, name, parameters) type(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    PYTHON_API(X)
#undef X
    /* NULL before Python 3.8. */
    int (*PySys_AddAuditHook)(int (*hook)(const char *event, void *arguments, void *), void *);
#define X(type, name) type name;
    PYTHON_DATA(X)
#undef X
    void *none;
} python_api;

/* Fills in `python_api`. False unless a Python that has all of it is running. It needs no GIL. */
bool python_api_find(void);
/* Has Python's main thread call it soon, unless Python is ending. This needs no GIL, and no
 * python_api_find(). */
void python_call_later(int (*function)(void *unused));

#endif
