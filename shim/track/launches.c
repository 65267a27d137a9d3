#include "track/launches.h"

#include "base/sys.h"
#include "base/text.h"
#include "core/captures.h"
#include "core/driver.h"
#include "core/keep_errno.h"
#include "core/lock.h"
#include "core/process.h"
#include "cuda/abi.h"
#include "cuda/status.h"
#include "stacks/launch_site.h"
#include "track/blocked_launches.h"
#include "track/kernels.h"

#define RELAXED(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define STORE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

/* By default a mark follows at most CANDIDATE_GAP candidates, or else this many launches. */
#define LAUNCH_GAP 128
/* Further marks go before a wait; before an event is recorded, which is how a side stream's work
 * ends; and where the user's line changes. One takes about 2 µs, and is earned by this much time.
 */
#define MARK_PRICE_NS (10 * MILLISECOND_NS)
/* While the host is this far ahead it has time to spare, and only the GPU pays. */
#define FAR_AHEAD 32
#define FAR_AHEAD_PRICE_NS MILLISECOND_NS
#define SAVINGS_NS (512 * MILLISECOND_NS)

#define TICKET_STREAM_BITS 8

static _Atomic uint64_t unrecorded_count;

/* ---- Marks */

static int queue_mark(struct stream *stream, word handle, uint64_t address)
{
    uint64_t number = stream->issued;
    int status = DRIVER_CALL(cuStreamWriteValue32_v2, (void *)handle, address, (uint32_t)number, 0);
    if (status == DRIVER_MISSING)
        status = DRIVER_CALL(cuStreamWriteValue32, (void *)handle, address, (uint32_t)number, 0);
    if (status == 0) {
        stream->marked = number;
        streams_cover(stream, number);
    } else if (!captures_active() && !status_is_sticky(status_of_driver(status))) {
        stream->mark_address = 0;
    }
    return status;
}

/* A mark is queued only next to a call of this thread's on the same stream. There it orders nothing
 * that the call does not, and no other thread may have destroyed the stream or begun to capture it.
 */
__attribute__((noinline)) static bool mark(struct stream *stream, word handle)
{
    uint64_t address = stream->mark_address;
    if (!address || process_settings()->marks == MARKS_NONE || !captures_hold_off())
        return false;
    KEEP_ERRNO;
    int status = DRIVER_MISSING;
    /* One at a time, or a lower number could overwrite a higher one. */
    if (!atomic_exchange(&stream->is_marking, true)) {
        status = queue_mark(stream, handle, address);
        atomic_store_explicit(&stream->is_marking, false, memory_order_release);
    }
    captures_let_begin();
    return status == 0;
}

static uint64_t unmarked_count(const struct stream *stream)
{
    return RELAXED(stream->issued) - RELAXED(stream->covered);
}

/* Threads that race here may get a mark too many. */
static bool can_afford(const struct stream *stream, int64_t reserve_ns)
{
    static _Atomic int64_t spent_until_ns;
    if (!RELAXED(stream->mark_address) || process_settings()->marks == MARKS_NONE)
        return false;
    bool is_far_ahead = stream->marked > streams_finished(stream) + FAR_AHEAD;
    int64_t now_ns = sys_now_ns();
    int64_t until_ns = max_of(RELAXED(spent_until_ns), now_ns - SAVINGS_NS) +
                       (is_far_ahead ? FAR_AHEAD_PRICE_NS : MARK_PRICE_NS);
    if (until_ns + reserve_ns > now_ns)
        return false;
    STORE(spent_until_ns, until_ns);
    return true;
}

/* A mark before such a kernel does no harm, but keeps it from starting early. */
static bool overlaps_previous(const struct launch_config *config)
{
    for (unsigned i = 0; config && config->attributes && i < config->attribute_count; i++) {
        if (config->attributes[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            return true;
    }
    return false;
}

__attribute__((noinline)) static void mark_new_line(struct stream *stream, word handle,
                                                    const struct launch_config *config)
{
    /* After a refusal the clock is left alone until the next mark. */
    uint64_t covered = RELAXED(stream->covered) + 1;
    if (RELAXED(stream->thrifty_at) == covered || overlaps_previous(config))
        return;
    /* Half of the savings are kept for tails, which would stay candidates for ever. */
    if (can_afford(stream, SAVINGS_NS / 2))
        mark(stream, handle);
    else
        STORE(stream->thrifty_at, covered);
}

__attribute__((noinline)) static void mark_tail(struct stream *stream, word handle)
{
    if (unmarked_count(stream) && can_afford(stream, 0))
        mark(stream, handle);
}

/* A pair's hash, and in the lower half the stretch between two marks in which it was seen. */
static inline uint64_t entry_of(const struct stream *stream, uint64_t pair)
{
    return pair * HASH_FACTOR >> 32 << 32 | RELAXED(stream->stretch);
}

/* The slot that has the entry, or else the one that it may take. An entry that is pushed out counts
 * again, which only brings the mark sooner. */
static inline _Atomic uint64_t *slot_of(struct stream *stream, uint64_t entry)
{
    _Atomic uint64_t *slot = &stream->pairs[entry >> (64 - PAIR_BITS)];
    for (int i = 1; i < PAIR_PROBES; i++, slot++) {
        uint64_t found = RELAXED(*slot);
        if (found == entry || (uint32_t)found != (uint32_t)entry)
            break;
    }
    return slot;
}

/* Marks if that is due before this launch, and counts it. */
static ALWAYS_INLINE void mark_if_due(struct stream *stream, const struct launch_under_way *launch,
                                      uint16_t line)
{
    const struct binding *outer = this_thread.outer;
    bool is_librarys = launch->role == ROLE_LAUNCH && outer->has_own_kernels;
    uint64_t place = ((word)outer->row ^ (uint64_t)line << 48) * HASH_FACTOR;
    uint64_t pair = is_librarys ? place : place ^ launch->subject;
    uint64_t entry = entry_of(stream, pair);
    bool is_repeat = RELAXED(*slot_of(stream, entry)) == entry;
    uint64_t unmarked = unmarked_count(stream);
    if (is_repeat && line == RELAXED(stream->last_line) && unmarked < LAUNCH_GAP)
        return;
    if (unmarked >= LAUNCH_GAP || (!is_repeat && RELAXED(stream->pair_count) >= CANDIDATE_GAP))
        mark(stream, launch->handle);
    else if (line != RELAXED(stream->last_line) && unmarked)
        mark_new_line(stream, launch->handle, launch->config);
    STORE(stream->last_line, line);
    entry = entry_of(stream, pair);
    _Atomic uint64_t *slot = slot_of(stream, entry);
    STORE(stream->pair_count, RELAXED(stream->pair_count) + (RELAXED(*slot) != entry));
    STORE(*slot, entry);
}

/* ---- Calls */

static inline struct stream_key key_of(word handle)
{
    if (handle > STREAM_PER_THREAD)
        return (struct stream_key){.handle = handle};
    void *context = NULL;
    RELAXED(driver_current_context)(&context);
    return (struct stream_key){handle, (word)context,
                               handle == STREAM_PER_THREAD ? thread_serial() : 0};
}

static inline enum launch_kind kind_of(enum call_role role)
{
    switch (role) {
    case ROLE_LAUNCH:
        return LAUNCH_KERNEL;
    case ROLE_GRAPH_LAUNCH:
        return LAUNCH_GRAPH;
    case ROLE_COPY:
        return LAUNCH_COPY;
    case ROLE_STREAM_WAIT:
        return LAUNCH_WAIT;
    default:
        return LAUNCH_NONE;
    }
}

static inline bool may_block(enum call_role role)
{
    return role == ROLE_COPY || role == ROLE_BLOCKING_READ || role == ROLE_STREAM_SYNCHRONIZE;
}

ALWAYS_INLINE struct launch_under_way launches_of_call(const struct call *call)
{
    const struct launch_config *config = (const void *)call_argument(call, ARGUMENT_CONFIG);
    struct launch_under_way launch =
        launches_of_kernel(call->binding, call_argument(call, ARGUMENT_KERNEL),
                           config ? (word)config->stream : call_argument(call, ARGUMENT_STREAM));
    launch.config = config;
    launch.role = call->binding->row->role;
    /* A read of nothing waits for nothing. */
    if (launch.role == ROLE_BLOCKING_READ && !call_argument(call, ARGUMENT_SPAN))
        launch.role = ROLE_EVENT_RECORD;
    if (launch.role != ROLE_LAUNCH)
        launch.subject = (word)call->binding->row;
    return launch;
}

struct stream *launches_stream_of(const struct call *call)
{
    return call_is_on_stream(call->binding->row)
               ? streams_find(key_of(launches_of_call(call).handle))
               : NULL;
}

static inline struct launch launch_of(struct launch_under_way launch)
{
    return (struct launch){.subject = launch.subject,
                           .marked = (uint32_t)launch.marked,
                           .call = launch_call_offset(this_thread.outer->row),
                           .stack = launch.stack,
                           .unloads = RELAXED(kernels_unloads),
                           .kind = kind_of(launch.role)};
}

ALWAYS_INLINE void launches_before(struct launch_under_way *launch)
{
    struct launch_site site = {0};
    if (kind_of(launch->role))
        site = launch_site_find(launch->subject);
    launch->stack = site.stack;
    struct stream *stream = launch->stream = streams_find(key_of(launch->handle));
    if (__builtin_expect(RELAXED(streams_may_block), 0) &&
        (launch->role == ROLE_LAUNCH || launch->role == ROLE_GRAPH_LAUNCH))
        launch->blocked = blocked_launches_begin(stream, launch->handle, launch_of(*launch));
    if (!stream)
        return;
    if (kind_of(launch->role))
        mark_if_due(stream, launch, site.line);
    else
        mark_tail(stream, launch->handle);
    launch->marked = atomic_load_explicit(&stream->marked, memory_order_acquire);
    if (may_block(launch->role)) {
        launch->issued = stream->issued;
        STORE(stream->is_awaited, true);
    }
}

/* A launch gets its number once it is queued, so a mark follows all that have a number, whichever
 * thread made them. */
TOUCHES_RING static inline uint64_t record(struct stream *stream, struct launch launch)
{
    uint64_t number = atomic_fetch_add(&stream->issued, 1) + 1;
    struct launch *slot = &stream->ring[number % RING_LAUNCHES];
    /* Field by field, as a copy of the whole is put together on the stack first. */
    __atomic_store_n(&slot->number, 0, __ATOMIC_RELAXED);
    atomic_signal_fence(memory_order_release);
    slot->subject = launch.subject;
    slot->marked = launch.marked;
    slot->call = launch.call;
    slot->stack = launch.stack;
    slot->unloads = launch.unloads;
    slot->kind = launch.kind;
    __atomic_store_n(&slot->number, (uint32_t)number, __ATOMIC_RELEASE);
    return number;
}

__attribute__((noinline)) static bool is_captured(word handle)
{
    KEEP_ERRNO;
    int status = CU_STREAM_CAPTURE_STATUS_NONE;
    return DRIVER_CALL(cuStreamIsCapturing, (void *)handle, &status) != 0 ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

__attribute__((noinline)) static struct stream *add_stream(word handle)
{
    KEEP_ERRNO;
    struct stream *stream = streams_add(key_of(handle));
    unrecorded_count += !stream;
    if (stream)
        stream->pair_count++;
    return stream;
}

static ALWAYS_INLINE void note_success(const struct launch_under_way *launch)
{
    struct stream *stream = launch->stream;
    if (!kind_of(launch->role)) {
        if (stream && may_block(launch->role))
            streams_note_finished(stream, launch->issued);
        return;
    }
    if (__builtin_expect(captures_active(), 0) && is_captured(launch->handle))
        return;
    struct launch_under_way made = *launch;
    if (__builtin_expect(!stream, 0)) {
        if (!(stream = add_stream(launch->handle)))
            return;
        made.marked = streams_finished(stream);
    }
    record(stream, launch_of(made));
    if (process_settings()->marks == MARKS_ALL)
        mark(stream, launch->handle);
}

ALWAYS_INLINE void launches_after(const struct launch_under_way *launch, int status)
{
    if (launch->stream && may_block(launch->role))
        STORE(launch->stream->is_awaited, false);
    if (__builtin_expect(status == 0, 1))
        note_success(launch);
    if (__builtin_expect(launch->blocked != NULL, 0))
        blocked_launches_end(launch->blocked, status);
}

/* Nothing else would ever show that its last launches have finished. */
void launches_destroy_stream(word handle)
{
    struct stream *stream = handle > STREAM_PER_THREAD ? streams_find(key_of(handle)) : NULL;
    if (stream && unmarked_count(stream))
        mark(stream, handle);
    streams_destroy(handle);
}

/* ---- Queries */

uint64_t launches_count(void)
{
    uint64_t count = unrecorded_count;
    for (size_t i = 0; i < stream_count; i++)
        count += streams[i].issued;
    return count;
}

uint64_t launches_finished_count(void)
{
    uint64_t count = 0;
    for (size_t i = 0; i < stream_count; i++)
        count += streams_finished(&streams[i]);
    return count;
}

bool launches_progress(size_t index, struct stream_progress *progress)
{
    const struct stream *stream = &streams[index];
    const struct context *context = stream->context;
    if (!context)
        return false;
    uint64_t marked = stream->marked;
    progress->device = context->device;
    progress->finished = streams_finished(stream);
    progress->issued = stream->issued;
    progress->has_pending_mark = progress->finished < marked;
    progress->is_awaited = stream->is_awaited;
    progress->is_context_awaited = context->is_awaited;
    return true;
}

TOUCHES_RING bool launches_next_unfinished(size_t index, uint64_t *number, struct launch *launch)
{
    const struct stream *stream = &streams[index];
    uint64_t finished = streams_finished(stream);
    uint64_t issued = stream->issued;
    *number = max_of(max_of((int64_t)*number, (int64_t)finished), (int64_t)issued - RING_LAUNCHES);
    while (*number < issued) {
        const struct launch *slot = &stream->ring[++*number % RING_LAUNCHES];
        if (__atomic_load_n(&slot->number, __ATOMIC_ACQUIRE) != (uint32_t)*number)
            continue;
        *launch = *slot;
        atomic_thread_fence(memory_order_acquire);
        /* Marks that were refused long ago are too far back for 32 bits, and hold nothing up. */
        bool is_behind_mark =
            stream->marked > finished && (int32_t)(launch->marked - (uint32_t)finished) > 0;
        if (slot->number == (uint32_t)*number && launch->kind && !is_behind_mark)
            return true;
    }
    return false;
}

/* ---- Tickets */

uint64_t launches_take_ticket(word handle)
{
    if (captures_active() || process_settings()->marks == MARKS_NONE)
        return 0;
    struct stream_key key = key_of(handle ? handle : STREAM_LEGACY);
    struct stream *stream = streams_find(key);
    stream = stream ? stream : streams_add(key);
    if (!stream || !stream->mark_address)
        return 0;
    /* The library may have queued its work in a way that we don't see. */
    uint64_t number = record(stream, (struct launch){.kind = LAUNCH_NONE});
    return mark(stream, key.handle) ? number << TICKET_STREAM_BITS | (stream - streams) : 0;
}

bool launches_ticket_has_passed(uint64_t ticket)
{
    return streams_finished(&streams[ticket % STREAM_LIMIT]) >= ticket >> TICKET_STREAM_BITS;
}
