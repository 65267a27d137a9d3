/* Where a tensor is made, and what the program is doing there. A training step makes hundreds, so a
 * Python stack that was seen before is recognized by its frames' addresses alone. Called on the
 * thread that makes the tensor, without the shim's lock. */
#ifndef SHIM_STACKS_TENSOR_ORIGIN_H
#define SHIM_STACKS_TENSOR_ORIGIN_H

#include "cuda/frameworks/framework.h"
#include "stacks/python/glance.h"

/* What follows from a stack. Only the last two change once the stack is known. */
struct tensor_place {
    uint16_t loop;    /* the stack outside the outermost call of a model; else this one itself */
    uint8_t activity; /* enum activity */
    bool is_in_model : 1;
    bool is_provisional : 1; /* for a launch: only the own lines hold, and a tensor replaces it */
    /* Positions among the Python frames, plus one: the calls of the model and of its layer. */
    uint8_t model_frame;
    uint8_t module_frame;
    /* Of the user's own frames inside and outside the model, the positions likewise, and the IDs.
     */
    uint8_t own_frames[2];
    uint16_t own_lines[2];
    uint16_t package_line;      /* the innermost line of an installed package, inside the model */
    _Atomic uint16_t next_pair; /* where the cache had the stack that followed it last time */
    /* The frames whose code may be freed, and other code put there, as in a notebook's cells.
     * Installed functions stay, and each code object that is read may be a cache miss. */
    struct python_positions replaceable;
};

struct tensor_origin {
    uint16_t stack;        /* 0 if it has no place */
    bool is_backward_pass; /* on a thread of the framework's, for the stack that called backward */
    bool is_new_call; /* in a model, and this thread's last tensor was made outside that call */
    uint32_t model;   /* these two objects, as python_glance_self() gives them */
    uint32_t module;
};

extern struct tensor_place tensor_places[STACK_LIMIT] __attribute__((visibility("hidden")));

static inline const struct tensor_place *tensor_place(uint32_t stack)
{
    return &tensor_places[stack];
}

/* `caller` is the return address into the framework. */
void tensor_origin_find(struct tensor_origin *origin, enum cuwhy_owner owner, uintptr_t caller,
                        int64_t bytes);
/* The same in a few instructions, and false if that takes a stack. */
bool tensor_origin_find_quickly(struct tensor_origin *origin, int64_t bytes);
/* The stack that a tensor would have, or 0. Only for a thread that launches_from_python. */
uint32_t tensor_origin_of_launch(uintptr_t caller);
void tensor_origin_reset_in_child(void);

#endif
