/* A binding ties one row of the call table to one real function. Two releases of a library, or a
 * dispatcher and its parts, each get their own. entry/bindings.h makes them. */
#ifndef SHIM_CORE_BINDING_H
#define SHIM_CORE_BINDING_H

#include "core/arguments.h"
#include "core/layout.h"

#include <stdatomic.h>

struct binding {
    _Alignas(BINDING_BYTES) void *_Atomic wrapper;
    void *real;
    const struct call_row *row; /* NULL while the slot is free */
    int64_t library_version;    /* as far as the file's name tells */
    uint64_t module_identity;
    uint32_t attention_mask; /* the reasons for attention that concern this call */
    bool has_own_kernels;
    struct signature signature;
    uint8_t default_stream; /* what a stream of 0 means to it */
};

#endif
