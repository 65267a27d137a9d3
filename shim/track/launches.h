/* The work that was queued on each stream, and how far the GPU has come with it. Kernels, replays
 * of graphs, copies, fills and waits all count as launches. A mark is a write that the GPU makes to
 * host memory once it has finished all that came before it on a stream.
 *
 * All is called without the shim's lock. Nothing allocates. The queries make no CUDA call, and are
 * safe on any thread. */
#ifndef SHIM_TRACK_LAUNCHES_H
#define SHIM_TRACK_LAUNCHES_H

#include "core/call.h"
#include "cuda/abi.h"
#include "track/streams.h"

/* ---- Around each of the driver's calls that queues work, or waits for it. */

struct launch_under_way {
    enum call_role role;
    word handle; /* of the stream, never 0 */
    word subject;
    const struct launch_config *config;
    /* What the first half leaves for the second. */
    struct stream *stream; /* NULL until a call on it has succeeded */
    uint64_t marked;       /* the stream's, as the call began */
    uint64_t issued;
    struct blocked_launch *blocked;
    uint16_t stack;
};

static inline struct launch_under_way launches_of_kernel(const struct binding *binding, word kernel,
                                                         word stream)
{
    return (struct launch_under_way){.role = ROLE_LAUNCH,
                                     .handle = stream ? stream : binding->default_stream,
                                     .subject = kernel};
}

struct launch_under_way launches_of_call(const struct call *call);
/* Neither changes errno, or takes the lock but for a new stream or place, or if launches block. */
void launches_before(struct launch_under_way *launch);
void launches_after(const struct launch_under_way *launch, int status);

/* Before the real call. */
void launches_destroy_stream(word handle);

/* ---- Queries */

/* Of all streams. The second grows whenever more launches are known to be finished. */
uint64_t launches_count(void);
uint64_t launches_finished_count(void);

struct stream_progress {
    int64_t device;
    uint64_t issued;   /* launches are numbered from 1 to this */
    uint64_t finished; /* these are known to be; more may be */
    /* Without one of these, the rest may be the unmarked tail of an idle program. */
    bool has_pending_mark;   /* a mark is queued and has not passed */
    bool is_awaited;         /* a thread is inside a synchronize or a copy on this stream */
    bool is_context_awaited; /* or synchronizes the context, so one of its streams is busy */
};

/* `index` is below STREAM_LIMIT. False if there is no such stream. */
bool launches_progress(size_t index, struct stream_progress *progress);

/* The launches at which a stream may stand, oldest first: those that are not known to be finished,
 * and that no pending mark precedes. Start with *number at 0. Call kernels_name_launch() for a
 * name. */
bool launches_next_unfinished(size_t index, uint64_t *number, struct launch *launch);

/* The stream that a call has named, if it has had a launch. This calls the driver. */
struct stream *launches_stream_of(const struct call *call);

/* ---- Tickets */

/* Marks a stream on which this thread has just queued work, as a library's call would take it: 0 is
 * the legacy stream. This calls the driver. It gives 0 if there can be no mark, as in a capture. */
uint64_t launches_take_ticket(word handle);
/* Whether the GPU has finished all that was queued before it, or its context is gone. */
bool launches_ticket_has_passed(uint64_t ticket);

#endif
