/* What a row of the call table says about one wrapped call. The rows themselves are in
 * entry/tables. Pure. */
#ifndef SHIM_CORE_CALL_ROW_H
#define SHIM_CORE_CALL_ROW_H

#include "format/evidence.h"

/* X(role, purpose, path). entry/effects.c has what happens before and after each.
 * A FAST call changes nothing when it succeeds, and takes the short wrapper. So do all of cudart's.
 */
#define CALL_ROLES(X)                               \
    X(START, PURPOSE_START, FULL)                   \
    X(RESOLVE, PURPOSE_PROBE, FULL)                 \
    X(SELECT, PURPOSE_CONTEXT, FAST)                \
    X(CONTEXT_CREATE, PURPOSE_CONTEXT, FULL)        \
    X(CONTEXT_DESTROY, PURPOSE_CLEANUP, FULL)       \
    X(PRIMARY_RETAIN, PURPOSE_CONTEXT, FULL)        \
    X(PRIMARY_RELEASE, PURPOSE_CLEANUP, FULL)       \
    X(PRIMARY_RESET, PURPOSE_CLEANUP, FULL)         \
    X(MEASURE, PURPOSE_PROBE, FULL)                 \
    X(MEASURE_TOTAL, PURPOSE_PROBE, FULL)           \
    X(ALLOC, PURPOSE_DEVICE_MEMORY, FULL)           \
    X(ALLOC_PITCHED, PURPOSE_DEVICE_MEMORY, FULL)   \
    X(ALLOC_ARRAY, PURPOSE_DEVICE_MEMORY, FULL)     \
    X(ALLOC_POOLED, PURPOSE_DEVICE_MEMORY, FULL)    \
    X(ALLOC_MANAGED, PURPOSE_MANAGED, FULL)         \
    X(ALLOC_PINNED, PURPOSE_HOST_MEMORY, FULL)      \
    X(REGISTER, PURPOSE_HOST_MEMORY, FULL)          \
    X(FREE, PURPOSE_CLEANUP, FULL)                  \
    X(FREE_ARRAY, PURPOSE_CLEANUP, FULL)            \
    X(UNREGISTER, PURPOSE_CLEANUP, FULL)            \
    X(POOL_CREATE, PURPOSE_RESOURCE, FULL)          \
    X(POOL_DESTROY, PURPOSE_CLEANUP, FULL)          \
    X(TRIM, PURPOSE_CLEANUP, FULL)                  \
    X(PHYSICAL_CREATE, PURPOSE_DEVICE_MEMORY, FULL) \
    X(PHYSICAL_RETAIN, PURPOSE_PROBE, FULL)         \
    X(PHYSICAL_RELEASE, PURPOSE_CLEANUP, FULL)      \
    X(PHYSICAL_MAP, PURPOSE_RESOURCE, FULL)         \
    X(PHYSICAL_UNMAP, PURPOSE_CLEANUP, FULL)        \
    X(RESERVE, PURPOSE_ADDRESSES, FAST)             \
    X(RESOURCE, PURPOSE_RESOURCE, FAST)             \
    X(LOAD, PURPOSE_LOAD, FAST)                     \
    X(LOOKUP, PURPOSE_LOOKUP, FAST)                 \
    X(KERNEL_LOOKUP, PURPOSE_LOOKUP, FULL)          \
    X(UNLOAD, PURPOSE_CLEANUP, FULL)                \
    X(LAUNCH, PURPOSE_LAUNCH, FAST)                 \
    X(GRAPH_LAUNCH, PURPOSE_COMPUTE, FAST)          \
    X(COPY, PURPOSE_TRANSFER, FAST)                 \
    X(BLOCKING_READ, PURPOSE_TRANSFER, FAST)        \
    X(EVENT_RECORD, PURPOSE_OTHER, FAST)            \
    X(STREAM_WAIT, PURPOSE_OTHER, FAST)             \
    X(STREAM_DESTROY, PURPOSE_CLEANUP, FULL)        \
    X(STREAM_SYNCHRONIZE, PURPOSE_TRANSFER, FULL)   \
    X(CONTEXT_SYNCHRONIZE, PURPOSE_TRANSFER, FULL)  \
    X(CAPTURE_BEGIN, PURPOSE_OTHER, FULL)           \
    X(CAPTURE_END, PURPOSE_OTHER, FULL)             \
    X(SYNCHRONIZE, PURPOSE_TRANSFER, FULL)          \
    X(TRANSFER, PURPOSE_TRANSFER, FAST)             \
    X(HANDLE_CREATE, PURPOSE_HANDLE, FULL)          \
    X(HANDLE_DESTROY, PURPOSE_CLEANUP, FULL)        \
    X(COMPUTE, PURPOSE_COMPUTE, FAST)               \
    X(QUERY, PURPOSE_QUERY, FAST)                   \
    X(WORKSPACE_QUERY, PURPOSE_QUERY, FULL)         \
    X(DESCRIBE, PURPOSE_OTHER, FAST)                \
    X(LAST_MESSAGE, PURPOSE_OTHER, FULL)            \
    X(COMMUNICATOR_CREATE, PURPOSE_OTHER, FULL)     \
    X(COMMUNICATOR_CREATE_ALL, PURPOSE_OTHER, FULL) \
    X(COMMUNICATOR_SPLIT, PURPOSE_OTHER, FULL)      \
    X(COMMUNICATOR_SHRINK, PURPOSE_OTHER, FULL)     \
    X(COMMUNICATOR_POLL, PURPOSE_OTHER, FULL)       \
    X(COMMUNICATOR_FINALIZE, PURPOSE_CLEANUP, FULL) \
    X(COMMUNICATOR_DESTROY, PURPOSE_CLEANUP, FULL)  \
    X(COMMUNICATOR_ABORT, PURPOSE_CLEANUP, FULL)    \
    X(GROUP_START, PURPOSE_OTHER, FULL)             \
    X(GROUP_END, PURPOSE_OTHER, FULL)               \
    X(COLLECTIVE, PURPOSE_OTHER, FULL)              \
    X(CLEANUP, PURPOSE_CLEANUP, FAST)

enum call_role {
#define X(role, purpose, path) ROLE_##role,
    CALL_ROLES(X)
#undef X
    ROLE_COUNT
};

struct call_row {
    char symbol[56];
    char name[56];
    uint8_t library;
    uint8_t role;
    uint16_t since;
    char arguments[332];
};

enum purpose call_purpose(const struct call_row *row);
/* A library computes in it, with kernels of its own choice. */
bool call_has_own_kernels(const struct call_row *row);
bool call_is_fast(const struct call_row *row);
/* Fast in that only a failure takes the full way, though a success has its effects. */
bool call_is_frequent(const struct call_row *row);
/* It adds to a stream's work, or waits for it: track/launches.h follows these. */
bool call_is_on_stream(const struct call_row *row);

#endif
