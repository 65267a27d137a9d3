/* An append-only file whose bytes are with the kernel when an append returns, so that SIGKILL loses
 * none. The caller holds the shim's lock. */
#ifndef SHIM_TRACE_FILE_H
#define SHIM_TRACE_FILE_H

#include "base/sys.h"
#include "cuwhy/trace.h"

struct trace_file {
    struct owned_fd fd;
    const char *path;
    int64_t length;
    int64_t limit_bytes;
    bool mappable;
    char *window; /* the blocks from window_start to window_end, reserved and mapped */
    int64_t window_start;
    int64_t window_end;
};

/* Creates `path`, which must not exist and must outlive the file, and writes the header. */
bool trace_file_create(struct trace_file *file, const char *path, int64_t limit_bytes);
/* `record` is a struct cuwhy_record and its payload. */
bool trace_file_append(struct trace_file *file, const void *record, size_t bytes);
/* The descriptor, opened again if the program has closed it. -1 if the file is gone. */
int trace_file_fd(struct trace_file *file);
/* Whether it was deleted and another file stands at its path, which sets errno to EEXIST. */
bool trace_file_lost_name(const struct trace_file *file);
/* Gives back the reserved blocks. Later appends are plain writes. */
void trace_file_settle(struct trace_file *file);
/* Lets go of the file without touching it, as a forked child must. */
void trace_file_drop(struct trace_file *file);

#endif
