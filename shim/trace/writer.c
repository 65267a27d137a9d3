/* No file I/O happens under the shim's lock. A record goes straight into the file's mapped window
 * if it can, and else into a queue. A thread that has queued one flushes the queue as it releases
 * the lock. If another is flushing already, it leaves its records to that one and goes on, unless
 * they tell of a failure or the exit: then it waits, so that no SIGKILL after its call loses them.
 */
#include "trace/writer.h"

#include "base/text.h"
#include "core/lock.h"
#include "format/record_kinds.h"
#include "trace/storage.h"

#include <errno.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The bound is cut into this many shares. Stacks, incidents and live blocks get one each, so the
 * file has room left after a checkpoint. */
#define SHARES 5
/* Past this, threads wait for a slow disk rather than fill the host's memory. */
#define QUEUE_LIMIT_BYTES (4 * MIB)
/* After this many batches of other threads' records, the next thread takes over the flushing. */
#define FLUSH_LIMIT 16
#define WIPE_ON_FORK 18 /* MADV_WIPEONFORK, which old headers lack */

static const char *_Atomic path;
static int64_t limit_bytes;
static int64_t started_ns;
/* A child of _Fork, or of the bare system call, runs no fork handler, and would write into its
 * parent's trace. These tell it that the trace is not its own. */
static const bool no_mark;
static const bool *owner_mark = &no_mark; /* true, in a page that every child gets zeroed */
static long owner_pid;

/* Copies of what storage.c says, which only the flushing thread may ask. */
static enum storage_level level;
static int64_t window_end; /* also 0 while records are queued or being flushed */

static struct record_buffer buffers[2];
static struct record_buffer *queue = buffers;
static struct record_buffer *diverted;
static atomic_int is_flushing;
static int flush_count; /* by the thread that is flushing */
static int waiter_count;
static bool must_wait; /* the holder of the lock has queued what SIGKILL must not lose */
static bool is_unwanted;
static bool has_incident;
static bool is_name_check_due;

static struct {
    struct cuwhy_record header;
    uint8_t payload[CUWHY_MAX_PAYLOAD];
} record;

static struct closing {
    struct cuwhy_record header; /* of no type until the trace is closed */
    uint8_t payload[64];
} closing;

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
    return (level != STORAGE_NOTHING || diverted) && is_ours();
}

const char *trace_path(void)
{
    return is_ours() ? path : NULL;
}

bool trace_takes_failures(void)
{
    return may_write();
}

int64_t trace_share_bytes(void)
{
    return limit_bytes / SHARES;
}

void trace_open(const char *dir, int64_t max_bytes, struct process_record *process,
                const struct compactor *when_full)
{
    /* The processes of a host are compared by the sum of the two. */
    started_ns = sys_read_both_clocks(&process->started_ns);
    /* The user chose the working directory, and must not get files there with another's rights. */
    if (getauxval(AT_SECURE))
        return;
    mark_as_ours();
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < (rlim_t)max_bytes)
        max_bytes = (int64_t)limit.rlim_cur;
    limit_bytes = max_bytes;
    path = storage_open(dir, max_bytes, process, when_full);
    level = storage_level();
    trace_write_record(CUWHY_RECORD_PROCESS, process);
}

static void flush_batch(void)
{
    struct record_buffer *batch = queue;
    queue = batch == buffers ? buffers + 1 : buffers;
    struct closing exit = closing;
    bool removes = is_unwanted;
    bool checks_name = is_name_check_due;
    is_unwanted = is_name_check_due = false;
    storage_prepare(batch);
    lock_pause();
    storage_write(batch);
    buffer_clear(batch);
    if (checks_name)
        storage_check_name();
    if (removes)
        storage_remove();
    else if (exit.header.type)
        storage_close(&exit.header);
    lock_resume();
    level = storage_level();
}

/* Moves a short queue straight into the window, so that busy threads can stop queueing. Returns
 * whether the queue is empty. */
static bool empty_queue_into_window(void)
{
    if (queue->bytes && !queue->mapped && !queue->has_overflowed && !closing.header.type &&
        storage_file.length + (int64_t)queue->bytes <= storage_window_end()) {
        trace_file_put_records(&storage_file, buffer_start(queue), queue->bytes);
        buffer_clear(queue);
    }
    return queue->bytes == 0;
}

static void wait_for_flusher(void)
{
    waiter_count++;
    while (is_flushing) {
        lock_pause();
        sys_wait_while(&is_flushing, true, 0);
        lock_resume();
    }
    waiter_count--;
}

static void flush(void)
{
    bool waits = must_wait || queue->bytes > QUEUE_LIMIT_BYTES || flush_count > FLUSH_LIMIT;
    must_wait = false;
    if ((is_flushing || waiter_count) && !waits)
        return;
    int error = errno;
    wait_for_flusher();
    is_flushing = true;
    window_end = 0;
    do {
        flush_count++;
        flush_batch();
    } while (!waiter_count && !empty_queue_into_window());
    flush_count = 0;
    is_flushing = false;
    if (waiter_count)
        sys_wake(&is_flushing, INT_MAX);
    else
        window_end = storage_window_end();
    errno = error;
}

static void flush_at_release(bool waits)
{
    window_end = 0;
    must_wait |= waits;
    lock_call_at_release(flush);
}

void trace_divert(struct record_buffer *into)
{
    diverted = into;
}

static size_t commit(enum cuwhy_record_type type, size_t payload_bytes)
{
    size_t bytes = cuwhy_record_seal(&record.header, type, payload_bytes);
    if (diverted) {
        buffer_append(diverted, &record.header);
    } else if (window_end && storage_file.length + (int64_t)bytes <= window_end) {
        trace_file_put_records(&storage_file, &record.header, bytes);
    } else if (level == STORAGE_EVERYTHING ||
               record_kind_of(type)->on_full_disk != FULL_DISK_GIVES_UP) {
        buffer_append(queue, &record.header);
        flush_at_release(record_kind_of(type)->on_full_disk == FULL_DISK_NEEDS ||
                         closing.header.type);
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
    struct cuwhy_record header = {type, 0, sizeof(*block) / 8, 0};
    /* In this order, as the length is the flushing thread's while there is no window. */
    if (!window_end ||
        storage_file.length + (int64_t)(sizeof(header) + sizeof(*block)) > window_end || !is_ours())
        return trace_write(type, block, sizeof(*block));
    header.guard = cuwhy_record_guard(type, header.words);
    header.checksum = cuwhy_record_checksum(type, block, header.words);
    trace_file_put(&storage_file, &header, block, sizeof(*block));
}

size_t trace_write_record(enum cuwhy_record_type type, const void *object)
{
    if (!may_write())
        return 0;
    const struct record_kind *kind = record_kind_of(type);
    size_t room = max_of(min_of(sizeof(record.payload), limit_bytes / 8), 64) - kind->fixed_bytes;
    size_t bytes = fields_encode(kind->fields, object, record.payload + kind->fixed_bytes, room);
    return commit(type, kind->fixed_bytes + bytes);
}

size_t trace_write_incident(struct cuwhy_incident_prefix prefix, const struct evidence *evidence)
{
    if (!may_write())
        return 0;
    memcpy(record.payload, &prefix, sizeof(prefix));
    size_t bytes = trace_write_record(CUWHY_RECORD_INCIDENT, evidence);
    has_incident = is_name_check_due = true;
    flush_at_release(true);
    return bytes;
}

void trace_close(const struct exit_record *exit)
{
    if (!trace_path())
        return;
    size_t bytes = fields_encode(exit_fields, exit, closing.payload, sizeof(closing.payload));
    cuwhy_record_seal(&closing.header, CUWHY_RECORD_EXIT, bytes);
    is_name_check_due = has_incident;
    flush_at_release(true);
}

void trace_remove(void)
{
    if (!trace_path())
        return;
    path = NULL;
    is_unwanted = true;
    flush_at_release(true);
}

void trace_reset_in_child(void)
{
    storage_reset_in_child();
    buffer_forget(&buffers[0]);
    buffer_forget(&buffers[1]);
    path = NULL;
    diverted = NULL;
    level = STORAGE_NOTHING;
    window_end = flush_count = waiter_count = 0;
    closing.header.type = 0;
    is_flushing = must_wait = is_unwanted = has_incident = is_name_check_due = false;
}
