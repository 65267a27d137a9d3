#include "intervene/board.h"

#include "base/text.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A lock's start is made of the list and the PID. Its length is the MiB held. */
#define SLOT_SIZE (INT64_C(1) << 22)
#define PID_LIMIT (INT64_C(1) << 22)
#define LIST_SIZE (PID_LIMIT * SLOT_SIZE)
/* F_OFD_GETLK and F_OFD_SETLK, which glibc 2.17 doesn't name. */
#define GET_LASTING_LOCK 36
#define SET_LASTING_LOCK 37

bool board_open(struct board *board)
{
    return owned_fd_is_intact(&board->fd) ||
           owned_fd_adopt(&board->fd, sys_open("/dev", O_RDONLY | O_DIRECTORY, 0));
}

static bool set_lock(const struct board *board, short type, int64_t start, int64_t length)
{
    struct flock lock = {.l_type = type, .l_start = start, .l_len = length};
    return syscall(SYS_fcntl, board->fd.number, board->is_lasting ? SET_LASTING_LOCK : F_SETLK,
                   &lock) == 0;
}

bool board_publish(const struct board *board, int64_t list, int64_t bytes)
{
    int64_t start = list * LIST_SIZE + getpid() * SLOT_SIZE;
    int64_t length = min_of((bytes + MIB - 1) / MIB, SLOT_SIZE - 1);
    return (length <= 0 || set_lock(board, F_RDLCK, start, length)) &&
           set_lock(board, F_UNLCK, start + length, SLOT_SIZE - length);
}

/* The kernel names any one lock in a range, so the range is narrowed until that is the lowest. */
bool board_next(const struct board *board, int64_t list, int64_t *pid, int64_t *bytes)
{
    int64_t start = list * LIST_SIZE;
    int64_t from = start + (*pid + 1) * SLOT_SIZE;
    struct flock lowest = {.l_start = start + (LIST_SIZE - 1)};
    while (lowest.l_start > from) {
        struct flock lock = {.l_type = F_WRLCK, .l_start = from, .l_len = lowest.l_start - from};
        if (syscall(SYS_fcntl, board->fd.number, board->is_lasting ? GET_LASTING_LOCK : F_GETLK,
                    &lock) != 0 ||
            lock.l_type == F_UNLCK)
            break;
        lowest = lock;
    }
    if (lowest.l_start < from || lowest.l_len <= 0 || lowest.l_len >= SLOT_SIZE)
        return false;
    *pid = (lowest.l_start - start) / SLOT_SIZE;
    *bytes = lowest.l_len * MIB;
    return true;
}
