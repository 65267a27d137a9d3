#include "model/memberships.h"

#include "cuda/operations.h"
#include "util/common.h"

#include <stdlib.h>
#include <string.h>

const struct operation *membership_collective(const struct membership *membership, int64_t number)
{
    for (size_t i = 0; i < membership->operation_count; i++) {
        const struct operation *operation = &membership->operations[i];
        if (operation->number == number && operation_is_collective(operation->kind))
            return operation;
    }
    return NULL;
}

struct peer_counts membership_peer(const struct membership *membership, int64_t peer)
{
    const struct peer_counts *found = FIND(membership->peers, membership->peer_count, peer);
    int64_t count = membership->communicator.lacks_peers > 0 ? UNKNOWN : 0;
    return found ? *found : (struct peer_counts){peer, count, count};
}

int64_t process_alive_ns(const struct process *process)
{
    return max_of(max_of(process->last_ns, process->exit.time_ns),
                  process->signal ? process->signal->time_ns : 0);
}

int64_t membership_waited_ns(const struct process *process, const struct membership *membership)
{
    const struct communicator *side = &membership->communicator;
    int64_t waited_ns = max_of(side->waited_ns, 0);
    if (side->is_current <= 0 || side->state > COMMUNICATOR_CLOSING)
        return waited_ns;
    /* Without marks, only the watcher has seen it. */
    return max_of(waited_ns + max_of(process_alive_ns(process) - side->time_ns, 0),
                  watch_is_standstill(process->watch.state) ? process->watch.lasted_ns : 0);
}

bool membership_was_outlived(const struct process *process, const struct membership *membership)
{
    const struct communicator *side = &membership->communicator;
    const struct operation *last =
        side->state >= COMMUNICATOR_FAILED ? memberships_last_operation(process, NULL) : NULL;
    return last && last->serial > side->last_serial;
}

int64_t memberships_changed_ns(const struct process *process)
{
    int64_t changed_ns = 0;
    for (size_t i = 0; i < process->membership_count; i++) {
        const struct communicator *side = &process->memberships[i].communicator;
        changed_ns = max_of(changed_ns, side->is_current > 0 ? side->changed_ns : side->time_ns);
    }
    return changed_ns;
}

const struct operation *memberships_last_operation(const struct process *process, bool *is_waiting)
{
    const struct operation *last = NULL;
    const struct operation *waiting = NULL;
    for (size_t slot = 0; slot < process->membership_count; slot++) {
        const struct membership *membership = &process->memberships[slot];
        for (size_t i = 0; i < membership->operation_count; i++) {
            const struct operation *at = &membership->operations[i];
            last = !last || at->serial > last->serial ? at : last;
            if (is_waiting && at->progress == OPERATION_RUNNING &&
                membership->communicator.is_current > 0 &&
                membership->communicator.state <= COMMUNICATOR_CLOSING &&
                (!waiting || at->serial < waiting->serial))
                waiting = at;
        }
    }
    if (is_waiting)
        *is_waiting = waiting;
    return waiting ? waiting : last;
}

struct line process_tell_collective(const struct process *process)
{
    struct line words = {""};
    bool is_waiting;
    const struct operation *operation = memberships_last_operation(process, &is_waiting);
    if (operation)
        TEXT_SET(words.text, "%s %s", is_waiting ? "in" : "after", operation_name(operation).text);
    return words;
}

static void *copy_of(const void *items, size_t count, size_t size)
{
    return count ? memcpy(allocate(count * size), items, count * size) : NULL;
}

void memberships_take(struct process *process, const struct communicator_record *record)
{
    int64_t slot = record->communicator.slot;
    if ((uint64_t)slot >= COMMUNICATOR_LIMIT)
        return;
    while (process->membership_count <= (size_t)slot)
        fields_clear(communicator_fields,
                     &APPEND(process->memberships, process->membership_count)->communicator);
    struct membership *membership = &process->memberships[slot];
    free(membership->operations);
    free(membership->peers);
    *membership = (struct membership){
        record->communicator,
        copy_of(record->operations, record->operation_count, sizeof(*record->operations)),
        record->operation_count, copy_of(record->peers, record->peer_count, sizeof(*record->peers)),
        record->peer_count};
    if (membership->peers)
        qsort(membership->peers, membership->peer_count, sizeof(*membership->peers), compare_ids);
}

void memberships_free(struct process *process)
{
    for (size_t i = 0; i < process->membership_count; i++) {
        free(process->memberships[i].operations);
        free(process->memberships[i].peers);
    }
    free(process->memberships);
}
