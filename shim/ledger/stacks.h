/* Stacks, written to the trace once each: native frames as modules and offsets, and the Python
 * lines that led to them. Nothing here allocates. */
#ifndef SHIM_LEDGER_STACKS_H
#define SHIM_LEDGER_STACKS_H

#include "cuwhy/trace.h"
#include "diagnosis/evidence.h"

enum {
    STACK_DEPTH = 64,
    PYTHON_DEPTH = 128,
    STACK_LIMIT = 16384,
};

/* By the IDs of python/lines.h. */
struct python_stack {
    uint16_t lead; /* the user's own line, or the nearest thing to it; 0 without Python */
    uint16_t depth;
    uint16_t lines[PYTHON_DEPTH]; /* innermost first */
};

struct stack {
    uint64_t hash; /* of the place: under Python, the frames inside its leading line, and that */
    uint64_t native_hash;
    size_t depth;
    uintptr_t frames[STACK_DEPTH];
    struct python_stack python;
};

/* These are called without the shim's lock, as they call into the loader. */
void stacks_start(void);
/* From `first`, the return address of the outermost wrapped call, outwards. Without an unwinder,
 * that is the only frame. */
void stacks_capture(struct stack *stack, uintptr_t first);
/* The last step of that: `hash` has covered the native frames so far, and is odd. */
void stacks_add_python(struct stack *stack);
/* Its ID. As the trace runs out of room, a new stack keeps only its leading Python line, then none,
 * and at last its ID is 0. */
uint32_t stacks_intern(const struct stack *stack);
/* Whose code made a call that returns to `caller`, looking past cudart and the driver. */
enum cuwhy_owner stacks_owner(uintptr_t caller);
/* Addresses mean something else after a library was unloaded. */
void stacks_forget_addresses(void);

/* These are called with the lock. */
uint32_t stacks_count(void);
void stacks_describe(uint32_t id, struct site *site);
/* Names the stack's own Python line, even if its ID had no room for it. */
void stacks_describe_line(const struct stack *stack, struct site *site);
void stacks_reset_in_child(void);

#endif
