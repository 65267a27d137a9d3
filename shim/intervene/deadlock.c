#include "intervene/deadlock.h"

#include "diagnosis/occupancy.h"
#include "intervene/board.h"

#include <unistd.h>

enum list {
    LIST_WAITING,
    LIST_STUCK, /* those that would lack memory even if all who aren't waiting left */
    LIST_COUNT
};

struct waiters {
    int64_t bytes;
    int64_t highest_pid;
};

static struct board board;

static int64_t list_number(const struct evidence *evidence, enum list list)
{
    uint64_t card = text_hash(1, evidence->device.uuid) % (BOARD_LISTS / LIST_COUNT);
    return (int64_t)card * LIST_COUNT + list;
}

/* Anyone can take a lock, so where NVML's PIDs are ours, it must agree. */
static bool may_be_holder(const struct evidence *evidence, int64_t pid)
{
    struct occupancy occupancy = occupancy_of(evidence);
    bool is_listed = !occupancy.self || occupancy.foreign_pids || evidence->device.more_holders > 0;
    for (int64_t i = 0; i < evidence->device.holder_count; i++)
        is_listed |= evidence->device.holders[i].pid == pid;
    return is_listed;
}

/* The others on a list. */
static struct waiters read_list(const struct evidence *evidence, enum list list)
{
    struct waiters waiters = {0};
    for (int64_t pid = 0, bytes; board_next(&board, list_number(evidence, list), &pid, &bytes);) {
        if (may_be_holder(evidence, pid)) {
            waiters.bytes += bytes;
            waiters.highest_pid = pid;
        }
    }
    return waiters;
}

int64_t deadlock_check(const struct evidence *evidence, int64_t need_bytes)
{
    const struct device_evidence *device = &evidence->device;
    struct occupancy occupancy = occupancy_of(evidence);
    int64_t own_bytes = occupancy.own_bytes;
    if (occupancy.foreign_pids)
        own_bytes = min_of(own_bytes, max_of(evidence->own.bytes, 0) + CONTEXT_ALLOWANCE_BYTES);
    if (occupancy.self)
        own_bytes -= max_of(device->returned_bytes, 0);
    if (own_bytes <= 0 || !KNOWN(device->total_bytes) || !board_open(&board))
        return 0;
    /* Once our own share is measured, what nobody holds is the driver's, and never comes free. */
    int64_t most_bytes =
        device->total_bytes - own_bytes - (occupancy.self ? occupancy.unexplained_bytes : 0);
    board_publish(&board, list_number(evidence, LIST_WAITING), own_bytes);
    struct waiters waiting = read_list(evidence, LIST_WAITING);
    bool is_stuck = waiting.bytes && most_bytes - waiting.bytes < need_bytes;
    board_publish(&board, list_number(evidence, LIST_STUCK), is_stuck ? own_bytes : 0);
    /* A waiter that isn't stuck may yet get its memory from a third process, finish and leave. */
    struct waiters stuck = read_list(evidence, LIST_STUCK);
    /* The highest PID is mostly the youngest process, which has the least work to lose. */
    bool must_yield =
        is_stuck && most_bytes - stuck.bytes < need_bytes && stuck.highest_pid < getpid();
    return must_yield ? stuck.highest_pid : 0;
}

void deadlock_leave(void)
{
    owned_fd_close(&board.fd);
}
