/* The tables behind track/launches.h: contexts, each with a page that the GPU writes its marks to,
 * and streams, each with a ring of its latest launches. Called without the shim's lock, which
 * guards only the taking and leaving of slots. A slot's memory is always readable, and its counts
 * never go back, so any thread may look at one at any time. */
#ifndef SHIM_TRACK_STREAMS_H
#define SHIM_TRACK_STREAMS_H

#include "core/arguments.h"

#include <stdatomic.h>

enum {
    CONTEXT_LIMIT = 32,
    STREAM_LIMIT = 64,
    BLOCKED_LIMIT = 8,
    /* A candidate is a kernel, a call and a line, however often they repeat. The kernels that a
     * library launches in one of its calls count as one: see candidates.c. */
    CANDIDATE_GAP = 16,
    PAIR_BITS = 6,
    PAIR_PROBES = 4,
    RING_LAUNCHES = 2048, /* twice what the driver lets the host run ahead */
};

enum launch_kind {
    LAUNCH_NONE, /* it only has a number, for a ticket */
    LAUNCH_KERNEL,
    LAUNCH_GRAPH,
    LAUNCH_COPY, /* or a fill */
    LAUNCH_WAIT, /* for an event, a value, a semaphore or a function of the host's */
};

struct launch {
    word subject;    /* a kernel's handle; of other kinds, the driver call's row */
    uint32_t number; /* these two are the low halves of the stream's counts */
    uint32_t marked; /* the last mark that is certain to precede it */
    int32_t call;    /* see launch_call() */
    uint16_t stack;
    uint8_t unloads; /* kernels_unloads, as it was */
    uint8_t kind;
};

/* The driver reads CUDA_LAUNCH_BLOCKING as it starts, and programs often set it too late. */
enum blocking {
    BLOCKING_NO,
    BLOCKING_PERHAPS, /* it changed between cuInit and the context's making, or is an odd word */
    BLOCKING_YES,
};

/* See blocked_launches.h. The shim's lock guards it. */
struct blocked_launch {
    struct launch launch; /* of no kind in a free slot */
    word stream;
    bool was_refused; /* with the fault's status */
};

struct context {
    _Atomic word handle; /* 0: a free slot */
    int device;
    enum blocking blocking;
    bool is_primary;
    atomic_bool is_awaited;
    atomic_bool lacks_launches; /* some found no slot, or their stream did not */
    uint64_t page_address;      /* for the GPU; 0 if it takes no marks */
    const struct call_row *first_to_see_fault;
    int64_t fault_code;
    struct assert_evidence assertion;
    uint64_t last_witness; /* the thread whose failure has met the fault, until that is described */
    struct blocked_launch blocked[BLOCKED_LIMIT];
};

/* A default stream's handle means another stream in each context, or on each thread. */
struct stream_key {
    word handle;
    word context;    /* 0 for a stream that the program made */
    uint64_t thread; /* 0 but for a per-thread default stream */
};

struct stream {
    _Alignas(64) struct {
        _Atomic word handle; /* 0 once it is destroyed */
        _Atomic word context;
        _Atomic uint64_t thread;
    } key;
    struct context *_Atomic context; /* NULL: a free slot */
    _Atomic word name;               /* that handle, which stays */
    word context_handle;             /* a green context's differs from its parent's */
    _Atomic uint64_t issued;
    _Atomic uint64_t marked; /* the number that the last queued mark will write */
    _Atomic uint64_t synchronized;
    _Atomic uint64_t covered;      /* about the greater of those two */
    _Atomic uint64_t thrifty_at;   /* one more than that, when a mark could not be afforded */
    _Atomic uint64_t mark_address; /* for the GPU; 0 if it takes no marks */
    atomic_uint *_Atomic mark;     /* the same word for us, or NULL */
    atomic_bool is_marking;
    atomic_bool is_awaited;
    _Atomic uint16_t last_line;
    /* The thread that synchronizes the context, and what had been issued when it began. */
    uint64_t synchronizer;
    uint64_t synchronizing;
    struct launch *ring;
    /* The pairs of a kernel and a line since `covered`. Threads that race may miscount them. */
    atomic_uint stretch; /* changes with that */
    atomic_uint pair_count;
    _Atomic uint64_t pairs[(1 << PAIR_BITS) + PAIR_PROBES - 1];
};

/* A ring's slots are read while they may be written, and their numbers show whether they were. */
#define TOUCHES_RING __attribute__((no_sanitize("thread")))

#define HIDDEN __attribute__((visibility("hidden")))
extern struct stream streams[STREAM_LIMIT] HIDDEN;
extern struct context stream_contexts[CONTEXT_LIMIT] HIDDEN;
extern atomic_bool streams_may_block HIDDEN;
extern atomic_size_t stream_count HIDDEN; /* no slot beyond these was ever used */

/* The outermost wrapped call around a launch. An offset takes half the room of a pointer. */
static inline const struct call_row *launch_call(const struct launch *launch)
{
    return (const struct call_row *)((uintptr_t)streams + launch->call);
}

static inline int32_t launch_call_offset(const struct call_row *row)
{
    return (int32_t)((uintptr_t)row - (uintptr_t)streams);
}

static inline struct stream *streams_find(struct stream_key key)
{
    struct stream *end = streams + atomic_load_explicit(&stream_count, memory_order_acquire);
    for (struct stream *stream = streams; stream < end; stream++) {
        if (stream->key.handle == key.handle && stream->key.context == key.context &&
            stream->key.thread == key.thread)
            return stream;
    }
    return NULL;
}

static inline void streams_cover(struct stream *stream, uint64_t number)
{
    atomic_store_explicit(&stream->covered, number, memory_order_relaxed);
    stream->stretch++;
    atomic_store_explicit(&stream->pair_count, 0, memory_order_relaxed);
}

/* Only for a handle that the driver has just accepted. NULL if there is no room. */
struct stream *streams_add(struct stream_key key);
void streams_destroy(word handle);
uint64_t streams_finished(const struct stream *stream);
void streams_note_finished(struct stream *stream, uint64_t number);

void streams_note_init_begins(void);
/* Just after it was made, when mapping its page can wait for no work. */
void streams_add_context(word handle, int device, bool is_primary);
/* Before a reset, after which its page is no longer mapped. */
void streams_stop_marks(int device);
void streams_drop_context(word handle);
/* The current one's, or for a green context its parent's. NULL if there is none. */
struct context *streams_current_context(void);
struct context *streams_only_context(void); /* NULL if there are several */
/* Around a synchronization of a context, which proves that all before it has finished. */
void streams_await_context(word handle);
void streams_end_await(word handle, bool has_succeeded);
void streams_reset_in_child(void);

#endif
