/* Stacks, written to the trace once each: native frames as modules and offsets, and the Python
 * lines that led to them. Nothing here uses the heap. */
#ifndef SHIM_STACKS_STACKS_H
#define SHIM_STACKS_STACKS_H

#include "cuwhy/trace.h"
#include "format/evidence.h"

enum {
    STACK_DEPTH = 64,
    PYTHON_DEPTH = 128,
    STACK_LIMIT = 16384,
};

/* What a stack is taken for, which decides how much of a table it may fill. */
enum stack_use {
    STACK_FOR_BLOCK,
    STACK_FOR_HUGE_BLOCK,
    STACK_FOR_FAILURE,
};

/* Sixteenths of a table. Details stop first, so that the last room goes to what matters most. */
enum room_share {
    ROOM_DETAIL = 11, /* callers, and frameworks' lines */
    ROOM_PLACE = 13,  /* the own line, or the native frames */
    ROOM_HUGE_PLACE = 14,
    ROOM_FAILURE_DETAIL = 15,
    ROOM_ALL = 16,
};

static inline enum room_share room_for_detail(enum stack_use use)
{
    return use == STACK_FOR_FAILURE ? ROOM_FAILURE_DETAIL : ROOM_DETAIL;
}

static inline enum room_share room_for_place(enum stack_use use)
{
    if (use == STACK_FOR_FAILURE)
        return ROOM_ALL;
    return use == STACK_FOR_HUGE_BLOCK ? ROOM_HUGE_PLACE : ROOM_PLACE;
}

/* Set in an own line that found no room for an ID. Its other bits tell one such line from another.
 */
#define PYTHON_OWN_LINE_AS_TEXT (UINT32_C(1) << 31)

/* By the IDs of stacks/python/lines.h. */
struct python_stack {
    uint32_t own_line; /* the user's own line, or the nearest thing to it; 0 without Python */
    uint16_t depth;
    uint16_t lines[PYTHON_DEPTH]; /* innermost first */
    /* Only of a failure whose own line has no ID. */
    char own_line_text[sizeof(((struct site *)0)->where)];
};

struct stack {
    uint64_t hash; /* of the place: under Python, the frames inside its own line, and that */
    uint64_t native_hash;
    enum stack_use use;
    size_t depth;
    uintptr_t frames[STACK_DEPTH];
    struct python_stack python;
};

/* These are called without the shim's lock, as they call into the loader. */
void stacks_start(void);
/* From `first`, the return address of the outermost wrapped call, outwards. Without an unwinder,
 * that is the only frame. This is for failures, which have room of their own in each table. */
void stacks_capture(struct stack *stack, uintptr_t first);
/* Also the stack pointer of each frame, as it called. The caller makes the hashes. */
void stacks_capture_with_bases(struct stack *stack, uintptr_t first, uintptr_t *bases);
/* The same for an allocation, as its ID. */
uint32_t stacks_take_for_block(uintptr_t first, int64_t bytes);
/* Only `first`, and the Python half, for a thread that is known to be inside Python. */
void stacks_capture_python(struct stack *stack, uintptr_t first);
/* The last step of those: `hash` has covered the native frames so far, and is odd. */
void stacks_add_python(struct stack *stack);
/* Its ID. As room runs out, a new stack keeps only its own Python line, and at last its ID is
 * 0. It never falls back on the interpreter's native frames, which are the same for many lines. */
uint32_t stacks_intern(const struct stack *stack);
/* Whose code made a call that returns to `caller`, looking past cudart and the driver. */
enum cuwhy_owner stacks_owner(uintptr_t caller);
/* Addresses mean something else after a library was unloaded. */
void stacks_forget_addresses(void);
extern _Atomic uintptr_t stacks_generation __attribute__((visibility("hidden"))); /* counts those */

/* These are called with the lock. */
uint32_t stacks_count(void);
void stacks_describe(uint32_t id, struct site *site);
/* Whether two stacks are shown under the same line or frame. */
bool stacks_share_place(uint32_t first, uint32_t second);
/* Names the stack's own Python line, even if its ID had no room for it. */
void stacks_describe_line(const struct stack *stack, struct site *site);
void stacks_reset_in_child(void);

#endif
