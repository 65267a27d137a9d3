/* Where CPython keeps what a stack is made of, by version. tests/shim/pythons/headers.c checks each
 * row against that version's own headers. Pure. */
#ifndef SHIM_STACKS_PYTHON_LAYOUTS_H
#define SHIM_STACKS_PYTHON_LAYOUTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What all the versions share. Offsets in an object are that much further on as its head is
 * longer, and the bits of a string's state as its `state_shift` says. */
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16, /* of bytes and of a string */
    PYTHON_TYPE_BASIC_SIZE = 32,
    PYTHON_TYPE_NAME = 24,
    PYTHON_THREAD_NEXT = 8,
    PYTHON_THREAD_INTERPRETER = 16,
    PYTHON_BYTES_DATA = 32,
    PYTHON_STRING_HASH = 24, /* set in every name of a function */
    PYTHON_STRING_STATE = 32,
    PYTHON_STRING_WIDTH_SHIFT = 2, /* three bits of the state: bytes per character */
    PYTHON_STRING_COMPACT = 1 << 5,
    PYTHON_STRING_ASCII = 1 << 6,
    PYTHON_COPIES_DATA = 8,
    PYTHON_3_8_FINISHING = 600, /* in _PyRuntime: it takes no more pending calls */
    PYTHON_CODE_BYTES = 256,    /* no `basic_size` is larger */
    PYTHON_POINTER_TAGS = 3,    /* the low bits of a frame's code */
    PYTHON_OWNER_GENERATOR = 1,
    PYTHON_OWNER_INTERPRETER = 3, /* from here on, a frame only marks an entry from C */
};

enum python_line_format {
    PYTHON_LNOTAB,    /* pairs of steps, to the start of the next line */
    PYTHON_RANGES,    /* pairs of a length and a step */
    PYTHON_LOCATIONS, /* entries of many lengths, with columns */
};

/* Offsets in bytes, unless the name says otherwise. */
struct python_layout {
    uint16_t minor;
    uint16_t longer_head; /* 0 unless it is free-threaded */
    uint16_t line_format;
    struct {
        uint16_t pthread, serial, frame; /* `serial` is the last of them */
        bool has_cframe; /* `frame` leads to a struct on the C stack, and that to the frame */
        uint16_t cframe_frame;
    } thread;
    struct {
        uint16_t previous, code, instruction;
        uint16_t owner; /* 0 where frames are objects, and `instruction` is an int, no pointer */
        uint16_t locals;
    } frame;
    struct {
        uint16_t basic_size, file, name, first_line, lines;
        uint16_t instructions, first_traceable;
        uint16_t version; /* 0 if there is none */
    } code;
    struct {
        uint16_t ascii_data, data, state_shift;
    } string;
    /* Where _Py_DebugOffsets has those of a thread, a frame and a code object. 0 without it. */
    struct {
        uint16_t thread, pthread, frame, code;
    } published;
    /* Where threads run their own copies of the instructions: a code object's list of them, and a
     * frame's index in it. 0 elsewhere. */
    struct {
        uint16_t list, index;
    } copies;
};

/* By PY_VERSION_HEX. NULL for a version that was not tested, and for any pre-release. */
const struct python_layout *python_layout_of(uint64_t version, bool is_free_threaded);
/* Whether the _Py_DebugOffsets at `runtime`, if this version has them, agree with the layout. */
bool python_layout_is_confirmed(const struct python_layout *layout, const void *runtime);
/* Where _PyRuntime points to the main interpreter, and where that points to its first thread. */
void python_layout_find_threads(const struct python_layout *layout, const void *runtime,
                                size_t *main_interpreter, size_t *first_thread);

#endif
