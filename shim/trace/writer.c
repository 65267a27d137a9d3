#include "trace/writer.h"

#include "base/log.h"
#include "evidence/gather.h"
#include "trace/file.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A PID comes again after an exec, in another container, and after the numbers wrap. */
#define NAME_ATTEMPTS 100000
/* The lasting records take little over three shares, so a checkpoint leaves room to go on. */
#define SHARES 5
/* Under a lower `ulimit -f`, nearly every record would cost the program a checkpoint. */
#define LEAST_COMPACTED_BYTES (32 * KIB)
#define WIPE_ON_FORK 18 /* MADV_WIPEONFORK, which old headers lack */

static struct trace_file file;
static char path[PATH_MAX];
static int64_t started_ns;
static bool writing;
static bool compacting;
/* A child of _Fork, or of the bare system call, runs no fork handler, and has all of the above. */
static const bool no_mark;
static const bool *owner_mark = &no_mark; /* true, in a page that every child gets zeroed */
static long owner_pid;

static struct {
    struct cuwhy_record header;
    uint8_t payload[CUWHY_MAX_PAYLOAD];
} record;

static struct {
    struct cuwhy_record header;
    uint8_t payload[64];
    size_t bytes; /* 0 until the trace is closed */
} closing;

#define LARGEST_MARGIN_BYTES ((int64_t)(sizeof(record) + sizeof(closing)))

int64_t trace_now_ns(void)
{
    return sys_now_ns() - started_ns;
}

int64_t trace_coarse_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return max_of(now.tv_sec * SECOND_NS + now.tv_nsec - started_ns, 0);
}

static void mark_as_ours(void)
{
    static bool *page;
    owner_pid = syscall(SYS_getpid);
    if (!page)
        page = sys_map(sizeof(*page));
    if (page && madvise(page, sizeof(*page), WIPE_ON_FORK) == 0) {
        *page = true;
        owner_mark = page;
    }
}

/* Before Linux 4.14 no page is zeroed at a fork, and only the PID tells. */
static bool is_ours(void)
{
    return *owner_mark || (owner_mark == &no_mark && syscall(SYS_getpid) == owner_pid);
}

static bool may_write(void)
{
    return writing && is_ours();
}

const char *trace_path(void)
{
    return path[0] && is_ours() ? path : NULL;
}

int64_t trace_share_bytes(void)
{
    return file.limit_bytes / SHARES;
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
    case EEXIST:
        return "another file has taken its name";
    default:
        return "the system refused";
    }
}

static void stop_writing(void)
{
    if (!compacting)
        log_line("can't write %s: %s. Failures are still explained; CUWHY_DIR chooses the folder",
                 path, error_words(errno));
    writing = false;
}

/* Returns why the first that is still missing could not be made, or 0. */
static int make_folders(const char *dir)
{
    int error = 0;
    TEXT_SET(path, "%s/", dir);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0777) == 0 || errno == EEXIST)
            error = 0;
        else if (!error)
            error = errno;
        *slash = '/';
    }
    return error;
}

void trace_open(const char *dir, int64_t max_bytes, const struct process_record *process)
{
    started_ns = sys_now_ns();
    /* The user chose the working directory, and must not get files there with another's rights. */
    if (getauxval(AT_SECURE))
        return;
    mark_as_ours();
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < (rlim_t)max_bytes)
        max_bytes = (int64_t)limit.rlim_cur;
    int folder_error = make_folders(dir);
    for (int attempt = 1; attempt <= NAME_ATTEMPTS && !writing; attempt++) {
        TEXT_SET(path, "%s/%s-%" PRId64, dir, process->host, process->pid);
        if (attempt > 1)
            TEXT_APPEND(path, "-%d", attempt);
        TEXT_APPEND(path, CUWHY_TRACE_SUFFIX);
        writing = trace_file_create(&file, path, max_bytes);
        if (!writing && errno != EEXIST)
            break;
    }
    if (!writing) {
        errno = errno == ENOENT && folder_error ? folder_error : errno;
        stop_writing();
        path[0] = '\0';
    }
    trace_write_fields(CUWHY_RECORD_PROCESS, process_fields, process);
}

/* The new file takes the old one's name in one step, so that there is a whole trace at any moment.
 */
static bool replace_file(void)
{
    static char new_path[PATH_MAX + 8];
    TEXT_SET(new_path, "%s.new", path);
    struct trace_file old = file;
    int old_fd = trace_file_fd(&old);
    compacting = true;
    unlink(new_path); /* left by a killed process that had this name, or planted */
    writing = old_fd >= 0 && trace_file_create(&file, new_path, old.limit_bytes);
    bool created = writing;
    if (created)
        checkpoint_write(old_fd, &old);
    compacting = false;
    if (writing && !trace_file_lost_name(&old) && rename(new_path, path) == 0) {
        file.path = path;
        trace_file_drop(&old);
        if (closing.bytes)
            trace_file_settle(&file);
        return true;
    }
    int error = errno;
    if (created) {
        trace_file_drop(&file);
        unlink(new_path);
    }
    file = old;
    errno = error;
    return false;
}

static bool compact(void)
{
    bool spare_is_freed = gather_free_spare_fd();
    bool replaced = replace_file();
    int error = errno;
    if (spare_is_freed)
        gather_keep_spare_fd();
    errno = error;
    return replaced;
}

static bool write_closing(void)
{
    return !closing.bytes || compacting ||
           sys_write(trace_file_fd(&file), &closing, closing.bytes, file.length);
}

/* Room is made after a record, not before, so that no checkpoint comes between a change and the
 * record of it. This keeps the room that the largest record needs. */
static bool needs_room(void)
{
    int64_t margin_bytes = min_of(sizeof(record), file.limit_bytes / 4) + sizeof(closing);
    return file.length + margin_bytes > file.limit_bytes && !compacting &&
           file.limit_bytes >= LEAST_COMPACTED_BYTES;
}

static size_t commit(enum cuwhy_record_type type, size_t payload_bytes)
{
    size_t bytes = cuwhy_record_seal(&record.header, type, payload_bytes);
    if (file.length + (int64_t)bytes > file.limit_bytes) {
        errno = EFBIG;
        stop_writing();
    } else if (!trace_file_append(&file, &record, bytes) || (needs_room() && !compact()) ||
               !write_closing()) {
        stop_writing();
    }
    return bytes;
}

void trace_write(enum cuwhy_record_type type, const void *payload, size_t bytes)
{
    if (!may_write())
        return;
    memcpy(record.payload, payload, bytes);
    commit(type, bytes);
}

void trace_write_block(enum cuwhy_record_type type, const struct cuwhy_block *block)
{
    /* Far from every limit, it goes straight into the window. A closed trace has none. */
    struct cuwhy_record header = {type, 0, sizeof(*block) / 8, 0};
    int64_t end = file.length + (int64_t)(sizeof(header) + sizeof(*block));
    if (!file.window || end > file.window_end || end + LARGEST_MARGIN_BYTES > file.limit_bytes ||
        !may_write())
        return trace_write(type, block, sizeof(*block));
    header.guard = cuwhy_record_guard(type, header.words);
    header.checksum = cuwhy_record_checksum(type, block, header.words);
    trace_file_put(&file, &header, block, sizeof(*block));
}

static size_t write_after_prefix(enum cuwhy_record_type type, size_t prefix_bytes,
                                 const struct field *table, const void *object)
{
    if (!may_write())
        return 0;
    size_t room = max_of(min_of(sizeof(record.payload), file.limit_bytes / 8), 64) - prefix_bytes;
    return commit(type,
                  prefix_bytes + fields_encode(table, object, record.payload + prefix_bytes, room));
}

size_t trace_write_fields(enum cuwhy_record_type type, const struct field *table,
                          const void *object)
{
    return write_after_prefix(type, 0, table, object);
}

size_t trace_write_incident(struct cuwhy_incident_prefix prefix, const struct evidence *evidence)
{
    memcpy(record.payload, &prefix, sizeof(prefix));
    return write_after_prefix(CUWHY_RECORD_INCIDENT, sizeof(prefix), evidence_fields, evidence);
}

void trace_close(const struct exit_record *exit)
{
    if (!may_write())
        return;
    size_t bytes = fields_encode(exit_fields, exit, closing.payload, sizeof(closing.payload));
    closing.bytes = cuwhy_record_seal(&closing.header, CUWHY_RECORD_EXIT, bytes);
    trace_file_settle(&file);
    if (!write_closing())
        stop_writing();
}

void trace_remove(void)
{
    if (trace_path() && !trace_file_lost_name(&file))
        unlink(path);
    trace_reset_in_child();
}

void trace_reset_in_child(void)
{
    trace_file_drop(&file);
    path[0] = '\0';
    closing.bytes = 0;
    writing = compacting = false;
}
