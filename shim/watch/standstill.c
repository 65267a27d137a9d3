#include "watch/standstill.h"

#include "base/deadline_thread.h"
#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "core/process.h"
#include "format/records.h"
#include "stacks/stacks.h"
#include "track/collectives.h"
#include "track/kernels.h"
#include "track/launches.h"

#include <string.h>

/* Without marks, many short kernels look like one that doesn't end. */
#define UNMARKED_LIMIT 16
/* With marks, so many may follow the last one. More means that the driver refused them. */
#define MARK_GAP_LIMIT 128
#define NAMING_NS SECOND_NS

/* What may hold a stream up. */
struct holdup {
    int64_t count; /* of launches */
    bool is_busy;  /* rather than only not known to have finished */
    bool is_followed;
    bool has_kernel;
    bool has_nccl;
    bool waits_for_event;
    bool waits_otherwise;
};

/* A call that compiles or loads may take long with an idle GPU, and is none of these. */
static bool waits_for_gpu(const char *call)
{
    return strstr(call, "Synchronize") || strstr(call, "Memcpy") || strstr(call, "Free");
}

static bool find_waiting_thread(const struct threads_record *threads, struct hang_evidence *hang)
{
    const struct thread_place *found = NULL;
    for (const struct thread_place *at = threads->threads;
         at < threads->threads + threads->thread_count; at++) {
        if (at->call[0] && (!found || (waits_for_gpu(at->call) && !waits_for_gpu(found->call))))
            found = at;
    }
    if (!found)
        return false;
    TEXT_COPY(hang->waiting_call, found->call);
    hang->waiting_site = found->site;
    return waits_for_gpu(found->call);
}

static bool is_poisoned(size_t index)
{
    const struct context *context = streams[index].context;
    return context && __atomic_load_n(&context->first_to_see_fault, __ATOMIC_RELAXED);
}

static struct holdup holdup_of(size_t index, bool is_awaited)
{
    struct holdup holdup = {0};
    struct stream_progress progress;
    if (!launches_progress(index, &progress) || is_poisoned(index))
        return holdup;
    holdup.is_followed = progress.has_pending_mark;
    holdup.is_busy = progress.has_pending_mark || progress.is_awaited;
    if (!holdup.is_busy && !progress.is_context_awaited && !is_awaited)
        return holdup;
    struct launch launch;
    for (uint64_t number = 0; launches_next_unfinished(index, &number, &launch); holdup.count++) {
        char name[32];
        kernels_name_launch(&launch, false, name, sizeof(name));
        bool is_event = launch.kind == LAUNCH_WAIT && strstr(name, "WaitEvent");
        holdup.has_kernel |= launch.kind == LAUNCH_KERNEL || launch.kind == LAUNCH_GRAPH;
        holdup.has_nccl |= launch.kind == LAUNCH_KERNEL && strstr(name, "nccl");
        holdup.waits_for_event |= is_event;
        holdup.waits_otherwise |= (launch.kind == LAUNCH_WAIT && !is_event) ||
                                  (launch.kind == LAUNCH_GRAPH && collectives_may_be_replayed());
    }
    return holdup;
}

static bool is_listed(const struct hang_evidence *hang, const struct unfinished_launch *launch)
{
    for (int64_t i = 0; i < hang->launch_count; i++) {
        if (strcmp(hang->launches[i].name, launch->name) == 0 &&
            strcmp(hang->launches[i].site.where, launch->site.where) == 0)
            return true;
    }
    return false;
}

static void list_launches(size_t index, bool lists_all, struct hang_evidence *hang)
{
    struct stream_progress progress;
    if (!KNOWN(hang->device) && launches_progress(index, &progress))
        hang->device = progress.device;
    struct launch launch;
    for (uint64_t number = 0; launches_next_unfinished(index, &number, &launch);) {
        if (!lists_all && (launch.kind == LAUNCH_WAIT || launch.kind == LAUNCH_COPY))
            continue;
        hang->all_count++;
        if (hang->launch_count == UNFINISHED_LIMIT)
            continue;
        struct unfinished_launch *next = &hang->launches[hang->launch_count];
        fields_clear(site_fields, &next->site);
        next->is_kernel = launch.kind == LAUNCH_KERNEL;
        kernels_name_launch(&launch, false, next->name, sizeof(next->name));
        lock_acquire();
        stacks_describe(launch.stack, &next->site);
        lock_release();
        hang->launch_count += !is_listed(hang, next);
    }
}

/* An event was recorded on another stream. With none unfinished, it holds nothing up. */
static enum watch_state state_of(const struct holdup *holdup, size_t unfinished_streams)
{
    if (holdup->has_nccl)
        return WATCH_IN_COLLECTIVE;
    int64_t limit = process_settings()->marks == MARKS_NONE ? UNMARKED_LIMIT : MARK_GAP_LIMIT;
    if (holdup->count > limit && !holdup->is_followed)
        return WATCH_IN_CALL;
    if (!holdup->has_kernel || holdup->waits_otherwise ||
        (holdup->waits_for_event && unfinished_streams > 1))
        return WATCH_IN_STREAM;
    return WATCH_IN_KERNEL;
}

static size_t count_unfinished_streams(void)
{
    size_t count = 0;
    for (size_t i = 0; i < STREAM_LIMIT; i++) {
        struct stream_progress progress;
        count += launches_progress(i, &progress) && progress.finished < progress.issued;
    }
    return count;
}

/* A stream that is known to be busy with its own work explains the others. Failing that, any may be
 * the one, and the state is the least definite of theirs. */
static void describe_streams(bool is_awaited, struct hang_evidence *hang)
{
    enum watch_state states[STREAM_LIMIT];
    bool is_root[STREAM_LIMIT];
    bool has_root = false;
    size_t unfinished_streams = count_unfinished_streams();
    for (size_t i = 0; i < STREAM_LIMIT; i++) {
        struct holdup holdup = holdup_of(i, is_awaited);
        states[i] = holdup.count ? state_of(&holdup, unfinished_streams) : WATCH_QUIET;
        is_root[i] =
            holdup.is_busy && (states[i] == WATCH_IN_KERNEL || states[i] == WATCH_IN_COLLECTIVE);
        has_root |= is_root[i];
    }
    for (size_t i = 0; i < STREAM_LIMIT; i++) {
        if (has_root && !is_root[i])
            states[i] = WATCH_QUIET;
        hang->state = max_of(hang->state, states[i]);
    }
    for (size_t i = 0; i < STREAM_LIMIT; i++) {
        if (states[i] != WATCH_QUIET)
            list_launches(i, hang->state == WATCH_IN_STREAM, hang);
    }
}

static void ask_for_names(void)
{
    for (size_t i = 0; i < STREAM_LIMIT; i++) {
        struct launch launch;
        uint64_t number = 0;
        int64_t count = min_of(holdup_of(i, true).count, UNFINISHED_LIMIT);
        for (; count > 0 && launches_next_unfinished(i, &number, &launch); count--) {
            struct line name;
            kernels_name_launch(&launch, true, name.text, sizeof(name.text));
            if (launch.kind == LAUNCH_KERNEL && name.text[0])
                kernels_name(launch.subject, name.text);
        }
    }
}

/* A thread that waits for the GPU may hold a lock of the driver's, so another thread asks. */
void standstill_learn_names(void)
{
    static struct deadline_thread worker = {.work = ask_for_names};
    int64_t deadline_ns = sys_now_ns() + NAMING_NS;
    if (deadline_thread_claim(&worker, deadline_ns) &&
        deadline_thread_run(&worker, deadline_ns) != WORK_LATE)
        deadline_thread_release(&worker);
}

void standstill_describe(const struct threads_record *threads, struct hang_evidence *hang)
{
    fields_clear(hang_fields, hang);
    hang->state = WATCH_QUIET;
    hang->all_count = 0;
    hang->marks_all = process_settings()->marks == MARKS_ALL;
    describe_streams(find_waiting_thread(threads, hang), hang);
    /* Other kernels may only be waiting for the room that a collective's takes. */
    struct wait_evidence wait;
    struct site site;
    if (collectives_describe_wait(&wait, &site))
        hang->state = WATCH_IN_COLLECTIVE;
}
