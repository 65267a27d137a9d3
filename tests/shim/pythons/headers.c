/* Compares the shim's layout for a Python with that Python's own headers, and prints what differs.
 */
#if __has_include(<Python.h>)
#define Py_BUILD_CORE 1
#include <Python.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#else
#include <frameobject.h>
#endif
#if PY_MINOR_VERSION >= 13
#include <internal/pycore_runtime.h>
#elif PY_MINOR_VERSION == 8
#include <internal/pycore_pystate.h>
#endif

#include "stacks/python/layouts.h"

static int differences;

static void compare(const char *name, size_t ours, size_t theirs)
{
    if (ours != theirs)
        differences += printf("%s is %zu, and should be %zu\n", name, ours, theirs) > 0;
}

#define SAME(ours, theirs) compare(#ours, ours, theirs)
#define AT(ours, type, member) compare(#ours, ours, offsetof(type, member))

static void compare_objects(const struct python_layout *layout)
{
    AT(layout->longer_head + PYTHON_OBJECT_TYPE, PyObject, ob_type);
    AT(layout->longer_head + PYTHON_OBJECT_LENGTH, PyVarObject, ob_size);
    AT(layout->longer_head + PYTHON_OBJECT_LENGTH, PyASCIIObject, length);
    AT(layout->longer_head + PYTHON_TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
    AT(layout->longer_head + PYTHON_BYTES_DATA, PyBytesObject, ob_sval);
    AT(layout->longer_head + PYTHON_STRING_HASH, PyASCIIObject, hash);
    AT(layout->longer_head + PYTHON_STRING_STATE, PyASCIIObject, state);
    AT(layout->string.data, PyUnicodeObject, data);
    SAME(layout->string.data, sizeof(PyCompactUnicodeObject));
    SAME(layout->string.ascii_data, sizeof(PyASCIIObject));
    static PyASCIIObject strings[] = {{.state.kind = 7}, {.state.compact = 1}, {.state.ascii = 1}};
    uint32_t bits[] = {7 << PYTHON_STRING_WIDTH_SHIFT, PYTHON_STRING_COMPACT, PYTHON_STRING_ASCII};
    for (int i = 0; i < 3; i++) {
        bits[i] <<= layout->string.state_shift;
        SAME(memcmp(&bits[i], &strings[i].state, sizeof(bits[i])), 0);
    }
}

static void compare_thread(const struct python_layout *layout)
{
#if PY_MINOR_VERSION == 8
    AT(PYTHON_3_8_FINISHING, _PyRuntimeState, ceval.pending.finishing);
#endif
    AT(layout->thread.pthread, PyThreadState, thread_id);
    AT(layout->thread.serial, PyThreadState, id);
    SAME(layout->thread.serial > layout->thread.pthread, true);
    SAME(layout->thread.serial > layout->thread.frame, true);
    SAME(layout->thread.has_cframe, PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12);
#if PY_MINOR_VERSION >= 13
    AT(layout->thread.frame, PyThreadState, current_frame);
    AT(layout->published.thread, _Py_DebugOffsets, thread_state.current_frame);
    AT(layout->published.pthread, _Py_DebugOffsets, thread_state.thread_id);
    AT(layout->published.frame, _Py_DebugOffsets, interpreter_frame.previous);
    AT(layout->published.code, _Py_DebugOffsets, code_object.filename);
#elif PY_MINOR_VERSION >= 11
    AT(layout->thread.frame, PyThreadState, cframe);
    AT(layout->thread.cframe_frame, _PyCFrame, current_frame);
#else
    AT(layout->thread.frame, PyThreadState, frame);
#endif
}

static void compare_frame(const struct python_layout *layout)
{
#if PY_MINOR_VERSION >= 14
    SAME(PYTHON_POINTER_TAGS & Py_TAG_BITS, Py_TAG_BITS);
    SAME(PYTHON_OWNER_INTERPRETER, FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
    SAME(PYTHON_OWNER_INTERPRETER, FRAME_OWNED_BY_CSTACK);
#endif
#if PY_MINOR_VERSION >= 13
    AT(layout->frame.code, _PyInterpreterFrame, f_executable);
    AT(layout->frame.instruction, _PyInterpreterFrame, instr_ptr);
#elif PY_MINOR_VERSION >= 11
    AT(layout->frame.code, _PyInterpreterFrame, f_code);
    AT(layout->frame.instruction, _PyInterpreterFrame, prev_instr);
#endif
#if PY_MINOR_VERSION >= 11
    SAME(PYTHON_OWNER_GENERATOR, FRAME_OWNED_BY_GENERATOR);
    AT(layout->frame.previous, _PyInterpreterFrame, previous);
    AT(layout->frame.owner, _PyInterpreterFrame, owner);
    AT(layout->frame.locals, _PyInterpreterFrame, localsplus);
#else
    AT(layout->frame.previous, PyFrameObject, f_back);
    AT(layout->frame.code, PyFrameObject, f_code);
    AT(layout->frame.instruction, PyFrameObject, f_lasti);
    AT(layout->frame.locals, PyFrameObject, f_localsplus);
#endif
}

static void compare_code(const struct python_layout *layout)
{
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    AT(layout->copies.list, PyCodeObject, co_tlbc);
    AT(layout->copies.index, _PyInterpreterFrame, tlbc_index);
    AT(PYTHON_COPIES_DATA, _PyCodeArray, entries);
#endif
    SAME(layout->code.basic_size <= PYTHON_CODE_BYTES, true);
    AT(layout->code.file, PyCodeObject, co_filename);
    AT(layout->code.name, PyCodeObject, co_name);
    AT(layout->code.first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION >= 12
    AT(layout->code.version, PyCodeObject, co_version);
#endif
#if PY_MINOR_VERSION >= 11
    AT(layout->code.basic_size, PyCodeObject, co_code_adaptive);
    AT(layout->code.instructions, PyCodeObject, co_code_adaptive);
    AT(layout->code.first_traceable, PyCodeObject, _co_firsttraceable);
#else
    SAME(layout->code.basic_size, sizeof(PyCodeObject));
#endif
#if PY_MINOR_VERSION >= 10
    AT(layout->code.lines, PyCodeObject, co_linetable);
#else
    AT(layout->code.lines, PyCodeObject, co_lnotab);
#endif
}

int main(void)
{
    bool is_free_threaded = sizeof(PyObject) > 16;
    const struct python_layout *layout = python_layout_of(PY_VERSION_HEX, is_free_threaded);
    if (!layout)
        return puts("there is no layout");
    SAME(python_layout_of((PY_VERSION_HEX & ~0xff) | PY_RELEASE_LEVEL_GAMMA << 4 | 1,
                          is_free_threaded) == NULL,
         true);
    compare_objects(layout);
    compare_thread(layout);
    compare_frame(layout);
    compare_code(layout);
    return differences;
}
#endif /* The linter has no Python. */
