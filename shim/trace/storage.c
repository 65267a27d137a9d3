#include "trace/storage.h"

#include "base/log.h"
#include "base/settings.h"
#include "core/lock.h"
#include "format/losses.h"
#include "format/notice.h"
#include "format/record_kinds.h"
#include "system/gather.h"
#include "trace/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A PID comes again after an exec, in another container, and after the numbers wrap. */
#define NAME_ATTEMPTS 100000
/* Under a lower `ulimit -f`, nearly every record would cost the program a checkpoint. */
#define LEAST_COMPACTED_BYTES (32 * KIB)
/* Events leave this much of the disk, and of the bound, to failures: some twenty, with stacks. */
#define FAILURE_ROOM_BYTES (64 * KIB)
/* Failures leave this much to the note of a loss, the exit, and what `cuwhy run` adds. */
#define EXIT_ROOM_BYTES 256
/* Enough to hold the deepest stack with its Python lines. */
#define HELD_BYTES (16 * KIB)

struct trace_file storage_file;
static char path[PATH_MAX];
static char runner[sizeof(((struct process_record *)0)->run)]; /* empty without `cuwhy run` */
static const struct compactor *compactor;
static enum storage_level level;
static bool is_closed;
static bool is_compaction_due;
static struct record_buffer totals;
static struct record_buffer copied;
/* Once events are given up, new stacks wait here, and take room only if a failure follows. */
static struct record_buffer held;
/* The file's last record, if that is a tally: a repeat overwrites it when room is short. */
static struct {
    uint64_t id;
    int64_t end;
} last_tally;

enum storage_level storage_level(void)
{
    return level;
}

static int64_t failure_room_bytes(void)
{
    return min_of(FAILURE_ROOM_BYTES, storage_file.limit_bytes / 4);
}

int64_t storage_window_end(void)
{
    if (level != STORAGE_EVERYTHING || !storage_file.window)
        return 0;
    return min_of(storage_file.window_end, storage_file.limit_bytes - failure_room_bytes());
}

static const char *error_words(int error)
{
    /* Not strerror, which may translate, and so allocate and load. */
    switch (error) {
    case ENOSPC:
    case EDQUOT:
        return "the disk is full";
    case EFBIG:
        return "the file size limit is reached";
    case EACCES:
    case EPERM:
    case EROFS:
        return "no permission to write";
    case EMFILE:
    case ENFILE:
        return "no file descriptor is left";
    case ENOENT:
    case ENOTDIR:
    case ESTALE:
        return "it or its folder is missing";
    case ENOMEM:
        return "no memory is left";
    case EEXIST:
        return "another file has taken its name";
    default:
        return "the system refused";
    }
}

static void tell_runner(void)
{
    if (!runner[0])
        return;
    bool spare_is_freed = gather_free_spare_fd();
    struct sockaddr_un address;
    socklen_t length = notice_address(&address, runner);
    int fd = (int)syscall(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        syscall(SYS_sendto, fd, "", 1L, MSG_DONTWAIT | MSG_NOSIGNAL, &address, length);
        sys_close(fd);
    }
    if (spare_is_freed)
        gather_keep_spare_fd();
}

static void write_loss(enum loss kind)
{
    if (!storage_file.length)
        return;
    struct {
        struct cuwhy_record header;
        uint8_t payload[64];
    } record;
    struct loss_record loss = {kind, trace_now_ns()};
    size_t bytes = fields_encode(loss_fields, &loss, record.payload, sizeof(record.payload));
    bytes = cuwhy_record_seal(&record.header, CUWHY_RECORD_LOSS, bytes);
    trace_file_append(&storage_file, &record.header, bytes, 0);
}

/* Gives up part of the trace, and says so. errno has the reason. */
static void fall_to(enum storage_level lower)
{
    if (level == STORAGE_EVERYTHING) {
        log_line("can't write %s: %s. Failures are still explained; CUWHY_DIR chooses the folder",
                 path, error_words(errno));
        trace_file_unmap(&storage_file);
        write_loss(LOSS_EVENTS);
    }
    if (lower == STORAGE_NOTHING && level != STORAGE_NOTHING) {
        write_loss(LOSS_FAILURES);
        tell_runner();
    }
    level = min_of(level, lower);
}

const char *storage_open(const char *dir, int64_t max_bytes, const struct process_record *process,
                         const struct compactor *when_full)
{
    TEXT_COPY(runner, secure_getenv(RUN_PID_VARIABLE) ? process->run : "");
    level = STORAGE_EVERYTHING;
    compactor = when_full;
    TEXT_SET(path, "%s/", dir);
    int folder_error = sys_make_folders(path);
    for (int attempt = 1; attempt <= NAME_ATTEMPTS; attempt++) {
        TEXT_SET(path, "%s/%s-%" PRId64, dir, process->host, process->pid);
        if (attempt > 1)
            TEXT_APPEND(path, "-%d", attempt);
        TEXT_APPEND(path, CUWHY_TRACE_SUFFIX);
        if (trace_file_create(&storage_file, path, max_bytes))
            return path;
        if (errno != EEXIST)
            break;
    }
    errno = errno == ENOENT && folder_error ? folder_error : errno;
    fall_to(STORAGE_NOTHING);
    return NULL;
}

static bool append_all(struct trace_file *file, const struct record_buffer *buffer)
{
    if (buffer->has_overflowed) {
        errno = ENOMEM;
        return false;
    }
    return trace_file_append(file, buffer_start(buffer), buffer->bytes,
                             is_closed ? 0 : failure_room_bytes());
}

/* Copies those of `records` that outlast a checkpoint. Returns the bytes read, or -1. */
static int64_t copy_some(struct trace_file *fresh, const struct cuwhy_record *records,
                         int64_t bytes)
{
    lock_resume();
    int64_t read_bytes = compactor->copy(records, bytes, &copied);
    lock_pause();
    bool is_written = append_all(fresh, &copied);
    buffer_clear(&copied);
    return is_written ? read_bytes : -1;
}

static bool copy_lasting(struct trace_file *fresh, int old_fd, const struct record_buffer *batch)
{
    static struct cuwhy_record chunk[2 * CUWHY_MAX_PAYLOAD / sizeof(struct cuwhy_record)];
    for (int i = 0; i < storage_file.span_count; i++) {
        struct trace_span span = storage_file.spans[i];
        for (int64_t step = 1; step > 0 && span.start < span.end; span.start += step) {
            int64_t bytes = min_of(sizeof(chunk), span.end - span.start);
            step = copy_some(fresh, chunk, sys_read_at(old_fd, chunk, bytes, span.start));
            if (step < 0)
                return false;
        }
    }
    return copy_some(fresh, buffer_start(batch), (int64_t)batch->bytes) >= 0;
}

/* The new file takes the old one's name in one step, so that there is a whole trace at any moment.
 */
static bool replace_file(const struct record_buffer *batch)
{
    static char new_path[PATH_MAX + 8];
    static struct trace_file fresh;
    TEXT_SET(new_path, "%s.new", path);
    int old_fd = trace_file_fd(&storage_file);
    if (old_fd < 0)
        return false;
    unlink(new_path); /* left by a killed process that had this name, or planted */
    if (!trace_file_create(&fresh, new_path, storage_file.limit_bytes))
        return false;
    if (copy_lasting(&fresh, old_fd, batch) && append_all(&fresh, &totals) &&
        !trace_file_is_replaced(&storage_file) && rename(new_path, path) == 0) {
        trace_file_drop(&storage_file);
        storage_file = fresh;
        storage_file.path = path;
        return true;
    }
    int error = errno;
    trace_file_drop(&fresh);
    unlink(new_path);
    errno = error;
    return false;
}

static bool compact(const struct record_buffer *batch)
{
    bool spare_is_freed = gather_free_spare_fd();
    bool is_replaced = replace_file(batch);
    int error = errno;
    if (spare_is_freed)
        gather_keep_spare_fd();
    buffer_clear(&totals);
    lock_resume();
    compactor->end();
    lock_pause();
    errno = error;
    return is_replaced;
}

static bool is_past_bound(const struct record_buffer *batch)
{
    return storage_file.length + (int64_t)batch->bytes + failure_room_bytes() >
           storage_file.limit_bytes;
}

void storage_prepare(const struct record_buffer *batch)
{
    is_compaction_due = level == STORAGE_EVERYTHING && is_past_bound(batch) &&
                        !batch->has_overflowed && storage_file.limit_bytes >= LEAST_COMPACTED_BYTES;
    if (is_compaction_due)
        compactor->begin(&totals);
}

static bool write_everything(const struct record_buffer *batch)
{
    if (is_compaction_due)
        return compact(batch);
    errno = EFBIG;
    return !is_past_bound(batch) && append_all(&storage_file, batch);
}

static bool append_for_failure(const struct cuwhy_record *records, size_t bytes)
{
    errno = EFBIG;
    return storage_file.length + (int64_t)bytes + EXIT_ROOM_BYTES <= storage_file.limit_bytes &&
           trace_file_append(&storage_file, records, bytes, EXIT_ROOM_BYTES);
}

static bool write_tally(const struct cuwhy_record *record)
{
    uint64_t id = ((const struct cuwhy_tally *)(record + 1))->id;
    if (last_tally.id == id && last_tally.end == storage_file.length)
        return sys_write(trace_file_fd(&storage_file), record, record_bytes(record),
                         last_tally.end - (int64_t)record_bytes(record));
    bool is_written = append_for_failure(record, record_bytes(record));
    last_tally.id = id;
    last_tally.end = storage_file.length;
    return is_written;
}

static bool write_failure(const struct cuwhy_record *record)
{
    if (record->type == CUWHY_RECORD_TALLY)
        return write_tally(record);
    /* The evidence goes first, as it is worth more than its stack. */
    bool is_written = append_for_failure(record, record_bytes(record));
    append_for_failure(buffer_start(&held), held.bytes);
    buffer_clear(&held);
    return is_written;
}

/* False if a failure is lost. */
static bool write_sparingly(const struct cuwhy_record *record)
{
    switch (record_kind_of(record->type)->on_full_disk) {
    case FULL_DISK_NEEDS:
        return write_failure(record);
    case FULL_DISK_HOLDS:
        buffer_append(&held, record);
        buffer_keep_newest(&held, HELD_BYTES);
        break;
    case FULL_DISK_TRIES:
        append_for_failure(record, record_bytes(record));
        break;
    case FULL_DISK_GIVES_UP:
        break;
    }
    return true;
}

void storage_write(const struct record_buffer *batch)
{
    if (level == STORAGE_EVERYTHING && !write_everything(batch)) {
        /* The record that names the process must stay the first, ahead of the note of a loss. */
        int error = errno;
        const struct cuwhy_record *first = buffer_start(batch);
        bool is_named = !batch->bytes || first->type != CUWHY_RECORD_PROCESS ||
                        append_for_failure(first, record_bytes(first));
        errno = error;
        fall_to(is_named ? STORAGE_FAILURES : STORAGE_NOTHING);
    }
    for (const struct cuwhy_record *record = buffer_start(batch);
         level == STORAGE_FAILURES && record < buffer_end(batch); record = record_next(record)) {
        if (record->type != CUWHY_RECORD_PROCESS && !write_sparingly(record))
            fall_to(STORAGE_NOTHING);
    }
    if (batch->has_overflowed)
        fall_to(STORAGE_NOTHING);
}

void storage_check_name(void)
{
    if (runner[0] && trace_file_lost_name(&storage_file))
        tell_runner();
}

void storage_close(const struct cuwhy_record *exit)
{
    is_closed = true;
    if (!trace_file_finish(&storage_file, exit))
        fall_to(STORAGE_NOTHING);
}

void storage_remove(void)
{
    if (!trace_file_is_replaced(&storage_file))
        unlink(path);
    trace_file_drop(&storage_file);
    level = STORAGE_NOTHING;
}

void storage_reset_in_child(void)
{
    trace_file_drop(&storage_file);
    buffer_forget(&totals);
    buffer_forget(&copied);
    buffer_forget(&held);
    last_tally.id = 0;
    is_closed = false;
    level = STORAGE_NOTHING;
}
