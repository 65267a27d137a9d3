/* An append-only file whose bytes are with the kernel when an append returns, so that SIGKILL loses
 * none. The caller holds the shim's lock. */
#ifndef SHIM_TRACE_FILE_H
#define SHIM_TRACE_FILE_H

#include "base/sys.h"
#include "cuwhy/trace.h"

/* Where the records other than blocks lie, so that a checkpoint need not read the rest. */
#define SPAN_LIMIT 32
struct trace_span {
    int64_t start;
    int64_t end;
};

struct trace_file {
    struct owned_fd fd;
    const char *path;
    int64_t length;
    int64_t limit_bytes;
    bool mappable;
    char *window; /* the blocks from window_start to window_end, reserved and mapped */
    int64_t window_start;
    int64_t window_end;
    struct trace_span spans[SPAN_LIMIT];
    int span_count;
};

/* Creates `path`, which must not exist and must outlive the file, and writes the header. */
bool trace_file_create(struct trace_file *file, const char *path, int64_t limit_bytes);
/* `record` is a struct cuwhy_record and its payload. */
bool trace_file_append(struct trace_file *file, const void *record, size_t bytes);
/* Appends to a window that has the room. */
static inline void trace_file_put(struct trace_file *file, const struct cuwhy_record *header,
                                  const void *payload, size_t payload_bytes)
{
    char *at = file->window + (file->length - file->window_start);
    memcpy(at + sizeof(*header), payload, payload_bytes);
    /* The header goes last: until it is there, a reader sees the end of the trace. */
    uint64_t first;
    memcpy(&first, header, sizeof(first));
    __atomic_store_n((uint64_t *)at, first, __ATOMIC_RELEASE);
    file->length += (int64_t)(sizeof(*header) + payload_bytes);
    __builtin_prefetch(at + 128, 1);
}

/* The descriptor, opened again if the program has closed it. -1 if the file is gone. */
int trace_file_fd(struct trace_file *file);
/* Whether it was deleted and another file stands at its path, which sets errno to EEXIST. */
bool trace_file_lost_name(const struct trace_file *file);
/* Gives back the reserved blocks. Later appends are plain writes. */
void trace_file_settle(struct trace_file *file);
/* Lets go of the file without touching it, as a forked child must. */
void trace_file_drop(struct trace_file *file);

#endif
