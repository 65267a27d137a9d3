#include "track/streams.h"

#include "base/text.h"
#include "core/captures.h"
#include "core/driver.h"
#include "core/lock.h"
#include "core/process.h"
#include "core/thread.h"
#include "cuda/abi.h"
#include "track/assert_text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct stream streams[STREAM_LIMIT];
struct context stream_contexts[CONTEXT_LIMIT];
atomic_size_t stream_count;
static struct launch rings[STREAM_LIMIT][RING_LAUNCHES];
/* A word for each stream. They are never unmapped, as another thread may be reading. */
static atomic_uint *pages[CONTEXT_LIMIT];

uint64_t streams_finished(const struct stream *stream)
{
    uint64_t finished = stream->synchronized;
    uint64_t marked = stream->marked;
    const atomic_uint *mark = stream->mark;
    /* A mark has 32 bits, and may pass before its thread has noted that it is queued. */
    uint64_t passed = mark ? marked + (int32_t)(*mark - (uint32_t)marked) : 0;
    return passed > finished && passed <= stream->issued ? passed : finished;
}

void streams_note_finished(struct stream *stream, uint64_t number)
{
    uint64_t known = stream->synchronized;
    while (known < number && !atomic_compare_exchange_weak(&stream->synchronized, &known, number))
        continue;
    if (stream->covered < number)
        streams_cover(stream, number);
}

static struct context *find_context(word handle)
{
    for (size_t i = 0; handle && i < CONTEXT_LIMIT; i++) {
        if (stream_contexts[i].handle == handle)
            return &stream_contexts[i];
    }
    return NULL;
}

static struct context *find_primary_context(int device)
{
    for (struct context *at = stream_contexts; at < stream_contexts + CONTEXT_LIMIT; at++) {
        if (at->handle && at->is_primary && at->device == device)
            return at;
    }
    return NULL;
}

struct context *streams_current_context(void)
{
    void *handle = NULL;
    if (DRIVER_CALL(cuCtxGetCurrent, &handle) != 0 || !handle)
        return NULL;
    struct context *context = find_context((word)handle);
    int device;
    if (context || DRIVER_CALL(cuCtxGetDevice, &device) != 0)
        return context;
    return find_primary_context(device);
}

struct context *streams_only_context(void)
{
    struct context *only = NULL;
    for (struct context *at = stream_contexts; at < stream_contexts + CONTEXT_LIMIT; at++) {
        if (at->handle && only)
            return NULL;
        only = at->handle ? at : only;
    }
    return only;
}

/* ---- Streams */

static void leave(struct stream *stream)
{
    stream->key.handle = 0;
    stream->mark_address = 0;
    streams_note_finished(stream, stream->issued);
    stream->context = NULL;
    stream->mark = NULL;
    stream->is_awaited = false;
}

/* How much is lost by taking a slot, or -1 if it can't be taken: a pending mark would pass for the
 * new stream's, and a thread that is using a live stream may still mark its word. */
static int cost_of_taking(const struct stream *stream, const struct context *context)
{
    if (!stream->context)
        return 0;
    uint64_t finished = streams_finished(stream);
    if (finished < stream->marked || (stream->key.handle && stream->context != context))
        return -1;
    if (finished == stream->issued)
        return stream->key.handle ? 2 : 0;
    return stream->key.handle ? -1 : 3;
}

static struct stream *take_slot(const struct context *context)
{
    struct stream *best = stream_count < STREAM_LIMIT ? &streams[stream_count] : NULL;
    int least = best ? 1 : 4;
    for (struct stream *stream = streams; stream < streams + stream_count; stream++) {
        int cost = cost_of_taking(stream, context);
        if (cost >= 0 && cost < least) {
            best = stream;
            least = cost;
        }
    }
    if (best && least == 3)
        best->context->lacks_launches = true;
    return best;
}

static void fill_slot(struct stream *stream, struct stream_key key, struct context *context,
                      word context_handle)
{
    size_t index = stream - streams;
    leave(stream);
    if (!stream->ring)
        stream->ring = rings[index];
    stream->marked = stream->issued;
    stream->name = key.handle;
    stream->context_handle = context_handle;
    stream->synchronizer = 0;
    /* Nothing promises that a green context may write to its parent's page. */
    if (context->page_address && context_handle == context->handle) {
        atomic_uint *mark = &pages[context - stream_contexts][index];
        *mark = (uint32_t)stream->issued;
        stream->mark = mark;
        stream->mark_address = context->page_address + index * sizeof(*mark);
    }
    stream->context = context;
    stream->key.context = key.context;
    stream->key.thread = key.thread;
    stream->key.handle = key.handle;
    if (index == stream_count)
        stream_count++;
}

/* False during a capture. A guess could have marks written to another context's address. */
static bool ask_context(word stream, void **handle)
{
    if (!captures_hold_off())
        return false;
    int status = DRIVER_CALL(cuStreamGetCtx, (void *)stream, handle);
    captures_let_begin();
    if (status == DRIVER_MISSING && !captures_active())
        status = DRIVER_CALL(cuCtxGetCurrent, handle);
    return status == 0;
}

struct stream *streams_add(struct stream_key key)
{
    void *handle = (void *)key.context;
    bool is_known = handle || ask_context(key.handle, &handle);
    struct context *context = find_context((word)handle);
    context = context ? context : streams_current_context();
    if (!context)
        return NULL;
    lock_acquire();
    struct stream *stream = streams_find(key);
    if (!stream && is_known && (stream = take_slot(context)))
        fill_slot(stream, key, context, (word)handle);
    lock_release();
    if (!stream)
        context->lacks_launches = true;
    return stream;
}

/* Its work goes on, and may yet fault, so the slot keeps its launches until another needs it. */
void streams_destroy(word handle)
{
    lock_acquire();
    struct stream *stream = handle ? streams_find((struct stream_key){.handle = handle}) : NULL;
    if (stream)
        stream->key.handle = 0;
    lock_release();
}

/* ---- Contexts */

/* The page is our own and not the driver's, which would free it with the context. It is shared, so
 * that a fork can't leave the GPU with the child's copy. A new mapping replaces a dead context's.
 */
static uint64_t map_page(struct context *context, word handle)
{
    atomic_uint **page = &pages[context - stream_contexts];
    size_t bytes = (size_t)getpagesize();
    void *mapped = mmap(*page, bytes, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | (*page ? MAP_FIXED : 0), -1, 0);
    if (mapped == MAP_FAILED)
        return 0;
    *page = mapped;
    **page = 0;
    uint64_t address = 0;
    if (DRIVER_CALL(cuCtxPushCurrent_v2, (void *)handle) != 0)
        return 0;
    if (DRIVER_CALL(cuMemHostRegister_v2, mapped, bytes, CU_MEMHOSTREGISTER_DEVICEMAP) != 0 ||
        DRIVER_CALL(cuMemHostGetDevicePointer_v2, &address, mapped, 0) != 0)
        address = 0;
    void *popped;
    DRIVER_CALL(cuCtxPopCurrent_v2, &popped);
    return address;
}

atomic_bool streams_may_block OFTEN_READ;
static atomic_int blocking_at_init = UNKNOWN;

static enum blocking blocking_now(void)
{
    const char *text = getenv("CUDA_LAUNCH_BLOCKING");
    if (!text || !text[0] || strcmp(text, "0") == 0)
        return BLOCKING_NO;
    return strcmp(text, "1") == 0 ? BLOCKING_YES : BLOCKING_PERHAPS;
}

void streams_note_init_begins(void)
{
    if (blocking_at_init == UNKNOWN)
        blocking_at_init = blocking_now();
}

void streams_add_context(word handle, int device, bool is_primary)
{
    enum blocking blocking = blocking_now();
    if ((int)blocking != blocking_at_init)
        blocking = BLOCKING_PERHAPS;
    if (blocking != BLOCKING_NO)
        streams_may_block = true;
    lock_acquire();
    struct context *context = find_context(handle) ? NULL : stream_contexts;
    while (context && context->handle)
        context = context + 1 < stream_contexts + CONTEXT_LIMIT ? context + 1 : NULL;
    if (context)
        *context = (struct context){
            .handle = handle, .device = device, .is_primary = is_primary, .blocking = blocking};
    lock_release();
    assert_text_listen();
    if (context && process_settings()->marks != MARKS_NONE && captures_hold_off()) {
        context->page_address = map_page(context, handle);
        captures_let_begin();
    }
}

void streams_stop_marks(int device)
{
    lock_acquire();
    struct context *context = find_primary_context(device);
    for (struct stream *stream = streams; context && stream < streams + stream_count; stream++) {
        if (stream->context == context)
            stream->mark_address = 0;
    }
    if (context)
        context->page_address = 0;
    lock_release();
}

void streams_drop_context(word handle)
{
    lock_acquire();
    struct context *context = find_context(handle);
    for (struct stream *stream = streams; context && stream < streams + stream_count; stream++) {
        if (stream->context == context)
            leave(stream);
    }
    if (context)
        *context = (struct context){0};
    lock_release();
}

void streams_await_context(word handle)
{
    lock_acquire();
    for (struct stream *stream = streams; stream < streams + stream_count; stream++) {
        if (stream->context && stream->context_handle == handle) {
            stream->synchronizer = thread_serial();
            stream->synchronizing = stream->issued;
            stream->context->is_awaited = true;
        }
    }
    lock_release();
}

void streams_end_await(word handle, bool has_succeeded)
{
    lock_acquire();
    for (struct stream *stream = streams; stream < streams + stream_count; stream++) {
        if (!stream->context || stream->context_handle != handle)
            continue;
        stream->context->is_awaited = false;
        if (!has_succeeded || stream->synchronizer != thread_serial())
            continue;
        streams_note_finished(stream, stream->synchronizing);
        if (handle == stream->context->handle)
            stream->context->lacks_launches = false;
    }
    lock_release();
}

void streams_reset_in_child(void)
{
    memset(streams, 0, stream_count * sizeof(*streams));
    memset(stream_contexts, 0, sizeof(stream_contexts));
    stream_count = 0;
    /* A driver may keep its pages from a child, where the addresses are then free for others. */
    memset(pages, 0, sizeof(pages));
}
