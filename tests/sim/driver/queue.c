/* The GPU's queues. Work runs as it is submitted, unless earlier work holds its stream: then it
 * joins one list of all pending work, in the order of submission. After a fault a context runs
 * nothing more, but accepts work until its queue is full. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    QUEUE_DEPTH = 1024, /* a real host runs about this many launches ahead */
    POLL_NS = 2000000,
};

struct entry {
    struct entry *next;
    struct queue queue;
    ticket_t ticket;
    bool takes_slot;
    bool started;
    _Alignas(max_align_t) struct work work; /* the rest of its structure follows */
};

static struct entry *pending;
static ticket_t last_ticket;
static CUcontext running_context;

/* The legacy stream and the blocking streams of a context wait for each other. */
static bool are_ordered(struct queue a, struct queue b)
{
    if (a.context != b.context)
        return false;
    if (a.id == b.id || a.id == ALL_QUEUES || b.id == ALL_QUEUES)
        return true;
    return (a.id == LEGACY_QUEUE && b.blocking) || (b.id == LEGACY_QUEUE && a.blocking);
}

static bool has_work_before(struct queue queue, ticket_t ticket)
{
    for (const struct entry *entry = pending; entry && entry->ticket < ticket;
         entry = entry->next) {
        if (are_ordered(entry->queue, queue))
            return true;
    }
    return false;
}

bool queue_is_busy(struct queue queue)
{
    return pending && has_work_before(queue, last_ticket + 1);
}

bool queue_is_pending(ticket_t ticket)
{
    const struct entry *entry = pending;
    while (entry && entry->ticket < ticket)
        entry = entry->next;
    return entry && entry->ticket == ticket;
}

ticket_t queue_last_ticket(void)
{
    return last_ticket;
}

CUcontext queue_running_context(void)
{
    return running_context;
}

/* True once the work has finished. A kernel that holds its stream gets here again and again. */
static bool step(CUcontext context, const struct work *work)
{
    for (int i = 0; i < WORK_BUFFERS; i++) {
        if (work->buffers[i] && !region_covers((CUdeviceptr)work->buffers[i], 1)) {
            fault_raise(context, CUDA_ERROR_ILLEGAL_ADDRESS);
            return true;
        }
    }
    if (work->is_ready && !work->is_ready(work))
        return false;
    running_context = context;
    if (work->run)
        work->run(work);
    return true;
}

static void advance(void);

/* The thread has a copy of the entry, as another thread may finish and free the original. */
static void *attend(void *argument)
{
    struct entry *entry = argument;
    for (bool held = true; held;) {
        if (entry->work.sleep)
            entry->work.sleep(&entry->work);
        else
            nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
        call_lock();
        advance();
        held = queue_is_pending(entry->ticket);
        call_unlock();
    }
    free(entry);
    return NULL;
}

static struct entry *new_entry(struct entry header, const struct work *work)
{
    struct entry *entry = malloc(sizeof *entry + work->size);
    if (!entry)
        abort();
    *entry = header;
    memcpy((char *)entry + offsetof(struct entry, work), work, work->size);
    return entry;
}

/* True when the entry has finished, or will never run. */
static bool try_entry(struct entry *entry)
{
    CUcontext context = entry->queue.context;
    if (context->fault != CUDA_SUCCESS || !context->active) {
        context->lost_launches += entry->takes_slot;
        return true;
    }
    if (has_work_before(entry->queue, entry->ticket))
        return false;
    if (step(context, &entry->work))
        return true;
    pthread_t thread;
    if (!entry->started) {
        if (!host_start_thread(&thread, attend, new_entry(*entry, &entry->work)))
            abort();
        pthread_detach(thread);
    }
    entry->started = true;
    return false;
}

static void advance(void)
{
    for (bool moved = true; moved;) {
        moved = false;
        for (struct entry **link = &pending; *link;) {
            struct entry *entry = *link;
            if (!try_entry(entry)) {
                link = &entry->next;
                continue;
            }
            *link = entry->next;
            free(entry);
            moved = true;
            call_wake_all();
        }
    }
}

void queue_abandon(void)
{
    advance();
}

static bool is_full(struct queue queue)
{
    unsigned count = 0;
    for (const struct entry *entry = pending; entry; entry = entry->next)
        count += entry->takes_slot && entry->queue.context == queue.context &&
                 entry->queue.id == queue.id;
    return count >= QUEUE_DEPTH;
}

CUresult queue_make_room(struct queue queue)
{
    while (is_full(queue))
        call_wait();
    if (queue.context->lost_launches >= QUEUE_DEPTH)
        return fault_reveal(queue.context);
    return context_check(queue.context);
}

void queue_add(struct queue queue, const struct work *work, bool takes_slot)
{
    CUcontext context = queue.context;
    last_ticket++;
    if (context->fault != CUDA_SUCCESS) {
        context->lost_launches += takes_slot;
        return;
    }
    if (!pending && !work->is_ready) {
        step(context, work);
        return;
    }
    struct entry **end = &pending;
    while (*end)
        end = &(*end)->next;
    *end = new_entry(
        (struct entry){.queue = queue, .ticket = last_ticket, .takes_slot = takes_slot}, work);
    advance();
}

void queue_drain(struct queue queue)
{
    ticket_t end = last_ticket + 1;
    while (has_work_before(queue, end))
        call_wait();
}

CUresult queue_finish(struct queue queue)
{
    queue_drain(queue);
    return fault_reveal(queue.context);
}
