/* A process's side of each of its communicators, as its trace last told. */
#ifndef TOOLS_MODEL_MEMBERSHIPS_H
#define TOOLS_MODEL_MEMBERSHIPS_H

#include "model/process.h"

struct membership {
    struct communicator communicator;
    struct operation *operations; /* as in struct communicator_record */
    size_t operation_count;
    struct peer_counts *peers;
    size_t peer_count;
};

/* The collective with this number, or NULL if it is not among those that were kept. */
const struct operation *membership_collective(const struct membership *membership, int64_t number);
/* All zeros for a rank with which nothing was exchanged, and UNKNOWN if the list was cut. */
struct peer_counts membership_peer(const struct membership *membership, int64_t peer);

/* For how long its oldest unfinished operation had stood still when the process was last seen. */
int64_t membership_waited_ns(const struct process *process, const struct membership *membership);
/* Whether it has failed or was aborted, and the process went on to use others. */
bool membership_was_outlived(const struct process *process, const struct membership *membership);

/* These two are since the process began. */
int64_t process_alive_ns(const struct process *process);
int64_t memberships_changed_ns(const struct process *process);
/* The last that the process entered, or with `is_waiting` the oldest unfinished if it has one, and
 * then that is set. NULL without any. */
const struct operation *memberships_last_operation(const struct process *process, bool *is_waiting);
/* "in all-reduce 1,204" or "after all-reduce 1,203"; empty without NCCL. */
struct line process_tell_collective(const struct process *process);

/* For the loader. */
void memberships_take(struct process *process, const struct communicator_record *record);
void memberships_free(struct process *process);

#endif
