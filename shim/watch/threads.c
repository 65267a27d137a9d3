#include "watch/threads.h"

#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "core/thread.h"
#include "stacks/stacks.h"
#include "system/thread_state.h"
#include "trace/writer.h"

#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A process that is often quiet, each time at other lines, must not fill the table of stacks. */
#define NEW_STACK_LIMIT 512
/* The rest of a record is for workers. */
#define OWN_THREAD_LIMIT 32
/* A fork server stands between a process and its workers. */
#define WORKER_GENERATIONS 2

static struct threads_record record;
static enum thread_detail detail;
static int64_t new_stack_count;
/* Threads in neither Python nor CUDA, which get the room that is left. */
static int plain_tids[OWN_THREAD_LIMIT];
static size_t plain_count;

/* glibc keeps a thread's list of robust mutexes in its descriptor, and tells the kernel. So that
 * address leads from a TID to the thread's pthread_t, and to its static TLS. 0 if it has none. */
static uintptr_t anchor_of(int tid)
{
    uintptr_t head = 0;
    size_t bytes;
    return syscall(SYS_get_robust_list, (long)tid, &head, &bytes) == 0 ? head : 0;
}

/* The other thread's counterpart of an address in the calling thread's descriptor or TLS. */
static uintptr_t counterpart(uintptr_t anchor, uintptr_t own_address)
{
    static uintptr_t own_distance;
    uintptr_t self = (uintptr_t)pthread_self();
    if (!own_distance)
        own_distance = anchor_of(0) - self;
    return anchor ? anchor - own_distance + (own_address - self) : 0;
}

/* The thread may end meanwhile, and its memory be used again, so no pointer in it is followed. */
static void read_call(int pid, uintptr_t anchor, struct thread_place *place)
{
    struct thread_state state;
    uintptr_t caller;
    uintptr_t row;
    bool is_in_call =
        sys_copy_from(pid, &state, counterpart(anchor, (uintptr_t)&this_thread), sizeof(state)) &&
        state.outer_frame &&
        sys_copy_from(pid, &caller, state.outer_frame + sizeof(caller), sizeof(caller)) &&
        caller == state.outer_caller &&
        sys_copy_from(pid, &row, (uintptr_t)state.outer + offsetof(struct binding, row),
                      sizeof(row)) &&
        sys_copy_from(pid, place->call, row + offsetof(struct call_row, name), sizeof(place->call));
    place->call[is_in_call ? sizeof(place->call) - 1 : 0] = '\0';
}

static int64_t stack_count(void)
{
    lock_acquire();
    int64_t count = stacks_count();
    lock_release();
    return count;
}

/* The record's next place, which counts once it is kept. */
static struct thread_place *next_place(void)
{
    struct thread_place *place = &record.threads[record.thread_count];
    fields_clear(thread_place_fields, place);
    return place;
}

static void keep_if_alive(int pid, int tid)
{
    record.thread_count += thread_state_read(pid, tid, &record.threads[record.thread_count]);
}

static void read_python(uintptr_t anchor, struct thread_place *place)
{
    int64_t count_before = stack_count();
    bool has_no_room = detail == THREAD_STACK && new_stack_count >= NEW_STACK_LIMIT;
    python_threads_describe(counterpart(anchor, (uintptr_t)pthread_self()),
                            has_no_room ? THREAD_LINE_ONLY : detail, place);
    new_stack_count += place->site.stack > count_before;
}

static bool matters(const struct thread_place *place)
{
    return place->call[0] || place->site.where[0];
}

static void add_thread(int pid, int tid)
{
    struct thread_place *place = next_place();
    uintptr_t anchor = anchor_of(tid);
    read_call(pid, anchor, place);
    read_python(anchor, place);
    if (matters(place) || tid == pid)
        keep_if_alive(pid, tid);
    else if (plain_count < COUNT_OF(plain_tids))
        plain_tids[plain_count++] = tid;
}

static void visit_thread(const char *name, void *context)
{
    const int *skipped = context;
    int tid = (int)text_read_number(&name);
    if (tid == skipped[0] || tid == skipped[1])
        return;
    record.all_count++;
    if (record.thread_count < OWN_THREAD_LIMIT)
        add_thread(skipped[0], tid);
}

static void add_worker(int pid)
{
    if (record.thread_count == THREAD_PLACE_LIMIT || !python_threads_open(pid))
        return;
    struct thread_place *place = next_place();
    place->pid = pid;
    read_python(anchor_of(pid), place);
    if (matters(place))
        keep_if_alive(pid, pid);
}

/* The children of the main thread, and theirs. */
static void add_workers(int own_pid)
{
    int pids[THREAD_PLACE_LIMIT] = {own_pid};
    size_t count = 1;
    size_t at = 0;
    for (int generation = 0; generation < WORKER_GENERATIONS; generation++) {
        for (size_t end = count; at < end; at++) {
            char path[64];
            char text[8 * THREAD_PLACE_LIMIT];
            TEXT_SET(path, "/proc/%d/task/%d/children", pids[at], pids[at]);
            sys_read_file(path, text, sizeof(text));
            const char *cursor = text;
            for (int64_t pid;
                 count < COUNT_OF(pids) && (pid = text_read_number(&cursor)) > 0 && *cursor == ' ';)
                pids[count++] = (int)pid;
        }
    }
    for (size_t i = 1; i < count; i++)
        add_worker(pids[i]);
}

/* In a PID namespace with its parent's /proc, our numbers are other processes' there. */
static bool is_own_proc(int pid)
{
    char link[16] = "";
    const char *text = link;
    return readlink("/proc/self", link, sizeof(link) - 1) > 0 && text_read_number(&text) == pid;
}

const struct threads_record *threads_find(enum thread_detail wanted)
{
    int pid = getpid();
    int skipped[] = {pid, (int)syscall(SYS_gettid)};
    detail = wanted;
    plain_count = 0;
    fields_clear(threads_fields, &record);
    record.time_ns = trace_now_ns();
    if (!is_own_proc(pid))
        return &record;
    python_threads_open(pid);
    add_thread(pid, pid);
    record.all_count = record.thread_count;
    if (!sys_each_entry("/proc/self/task", visit_thread, skipped))
        record.all_count = UNKNOWN;
    for (size_t i = 0;
         detail != THREAD_LINE_ONLY && i < plain_count && record.thread_count < OWN_THREAD_LIMIT;
         i++) {
        next_place();
        keep_if_alive(pid, plain_tids[i]);
    }
    if (detail != THREAD_LINE_ONLY && record.thread_count && record.threads[0].waits_for_peer > 0)
        add_workers(pid);
    return &record;
}

uint64_t threads_hash(const struct threads_record *of)
{
    uint64_t hash = 1;
    for (int64_t i = 0; i < of->thread_count; i++) {
        const struct thread_place *place = &of->threads[i];
        const char *texts[] = {place->site.where, place->call, place->state, place->system_call,
                               place->file};
        if (i > 0 && !matters(place))
            continue;
        hash = hash_mix(hash_mix(hash, place->tid), place->site.stack);
        for (size_t at = 0; at < COUNT_OF(texts); at++)
            hash = text_hash(hash, texts[at]);
    }
    return hash;
}

void threads_reset_in_child(void)
{
    new_stack_count = 0;
}
