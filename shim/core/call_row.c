#include "core/call_row.h"

#include <string.h>

enum path {
    FULL,
    FAST
};

static const struct {
    uint8_t purpose;
    uint8_t path;
} roles[] = {
#define X(role, purpose, path) {purpose, path},
    CALL_ROLES(X)
#undef X
};

enum purpose call_purpose(const struct call_row *row)
{
    return roles[row->role].purpose;
}

bool call_is_frequent(const struct call_row *row)
{
    return row->library == LIBRARY_DRIVER &&
           (row->role == ROLE_ALLOC || row->role == ROLE_ALLOC_POOLED || row->role == ROLE_FREE ||
            (row->role == ROLE_KERNEL_LOOKUP && strcmp(row->name, "cuKernelGetFunction") == 0));
}

bool call_is_on_stream(const struct call_row *row)
{
    return row->library == LIBRARY_DRIVER &&
           (row->role == ROLE_LAUNCH || row->role == ROLE_GRAPH_LAUNCH || row->role == ROLE_COPY ||
            row->role == ROLE_BLOCKING_READ || row->role == ROLE_EVENT_RECORD ||
            row->role == ROLE_STREAM_WAIT || row->role == ROLE_STREAM_SYNCHRONIZE);
}

bool call_has_own_kernels(const struct call_row *row)
{
    return row->role == ROLE_COMPUTE && row->library != LIBRARY_DRIVER;
}

bool call_is_fast(const struct call_row *row)
{
    return roles[row->role].path == FAST || row->library == LIBRARY_CUDART || call_is_frequent(row);
}
