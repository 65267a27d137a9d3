#include "base/sys.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* Above what programs number by hand, and below the usual limit of 1024. */
#define OUT_OF_THE_WAY_FD 500

int sys_open(const char *path, int flags, int mode)
{
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, mode);
}

void sys_close(int fd)
{
    syscall(SYS_close, fd);
}

int sys_stat(const char *path, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

int sys_lstat(const char *path, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

int sys_fstat(int fd, struct stat *status)
{
    return (int)syscall(SYS_fstat, fd, status);
}

int64_t sys_read_at(int fd, void *buffer, size_t bytes, int64_t offset)
{
    return syscall(SYS_pread64, fd, buffer, bytes, offset);
}

/* One write that raises no signal. With SIGTTOU blocked, a terminal in `stty tostop` mode doesn't
 * stop a background job for it. */
static int64_t write_quietly(int fd, const void *data, size_t bytes, int64_t offset)
{
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigaddset(&signals, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    sigset_t pending;
    sigemptyset(&pending);
    if (sigismember(&before, SIGPIPE) || sigismember(&before, SIGXFSZ))
        sigpending(&pending);
    int64_t written = offset < 0 ? syscall(SYS_write, fd, data, bytes)
                                 : syscall(SYS_pwrite64, fd, data, bytes, offset);
    int error = errno;
    int raised = error == EPIPE ? SIGPIPE : SIGXFSZ;
    /* Take back the signal that the write raised, unless it has merged with the program's own. */
    if (written < 0 && (error == EPIPE || error == EFBIG) && !sigismember(&pending, raised)) {
        sigemptyset(&signals);
        sigaddset(&signals, raised);
        syscall(SYS_rt_sigtimedwait, &signals, NULL, &(struct timespec){0}, _NSIG / 8);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return written;
}

int64_t sys_write_once(int fd, const void *data, size_t bytes)
{
    return write_quietly(fd, data, bytes, -1);
}

bool sys_write(int fd, const void *data, size_t bytes, int64_t offset)
{
    for (int64_t done = 0; done < (int64_t)bytes;) {
        int64_t step = write_quietly(fd, (const char *)data + done, bytes - done,
                                     offset < 0 ? offset : offset + done);
        if (step > 0)
            done += step;
        else if (step == 0 || errno != EINTR)
            return false;
    }
    return true;
}

int64_t sys_read_file(const char *path, char *buffer, size_t size)
{
    buffer[0] = '\0';
    int fd = sys_open(path, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    size_t used = 0;
    long step;
    while ((step = syscall(SYS_read, fd, buffer + used, size - 1 - used)) > 0)
        used += step;
    sys_close(fd);
    buffer[used] = '\0';
    return (int64_t)used;
}

bool sys_find_line(const char *path, char *buffer, size_t size,
                   bool (*matches)(char *line, void *context), void *context)
{
    int fd = sys_open(path, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return false;
    bool found = false;
    size_t kept = 0;
    long step;
    while (!found && (step = syscall(SYS_read, fd, buffer + kept, size - kept)) > 0) {
        char *line = buffer;
        char *end = buffer + kept + step;
        for (char *stop; !found && (stop = memchr(line, '\n', end - line)); line = stop + 1) {
            *stop = '\0';
            found = matches(line, context);
        }
        kept = (size_t)(end - line) < size ? end - line : 0;
        memmove(buffer, line, kept);
    }
    sys_close(fd);
    return found;
}

bool sys_each_entry(const char *path, void (*visit)(const char *name, void *context), void *context)
{
    int fd = sys_open(path, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0)
        return false;
    _Alignas(struct dirent64) char entries[1024] = {0};
    long bytes;
    while ((bytes = syscall(SYS_getdents64, fd, entries, sizeof(entries))) > 0) {
        for (long at = 0; at < bytes; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = entries + at + offsetof(struct dirent64, d_name);
            if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
                visit(name, context);
        }
    }
    sys_close(fd);
    return true;
}

bool sys_is_mapped(const void *address, size_t bytes)
{
    uintptr_t start = (uintptr_t)address & -(uintptr_t)getpagesize();
    return start && syscall(SYS_msync, start, (uintptr_t)address - start + bytes, MS_ASYNC) == 0;
}

bool sys_copy_from(int pid, void *into, uintptr_t address, size_t bytes)
{
    struct iovec local = {into, bytes};
    struct iovec remote = {(void *)address, bytes};
    return syscall(SYS_process_vm_readv, (long)pid, &local, 1L, &remote, 1L, 0L) == (long)bytes;
}

void *sys_map(size_t bytes)
{
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void sys_unmap(void *pages, size_t bytes)
{
    if (pages)
        munmap(pages, bytes);
}

int64_t sys_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

int64_t sys_wall_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

/* A thread may be preempted between two readings, so the closest of a few pairs counts. */
int64_t sys_read_both_clocks(int64_t *wall_ns)
{
    int64_t now_ns = 0;
    int64_t least_gap_ns = INT64_MAX;
    for (int pair = 0; pair < 3; pair++) {
        int64_t before_ns = sys_now_ns();
        int64_t between_ns = sys_wall_ns();
        int64_t gap_ns = sys_now_ns() - before_ns;
        if (gap_ns < least_gap_ns) {
            least_gap_ns = gap_ns;
            now_ns = before_ns;
            *wall_ns = between_ns;
        }
    }
    return now_ns;
}

void sys_sleep_ns(int64_t time_ns)
{
    syscall(SYS_nanosleep, &(struct timespec){time_ns / SECOND_NS, time_ns % SECOND_NS}, NULL);
}

bool sys_wait_while(atomic_int *futex, int value, int64_t deadline_ns)
{
    struct timespec deadline = {deadline_ns / SECOND_NS, deadline_ns % SECOND_NS};
    while (atomic_load(futex) == value) {
        if (deadline_ns && sys_now_ns() >= deadline_ns)
            return false;
        syscall(SYS_futex, futex, FUTEX_WAIT_BITSET_PRIVATE, value, deadline_ns ? &deadline : NULL,
                NULL, FUTEX_BITSET_MATCH_ANY);
    }
    return true;
}

void sys_wake(atomic_int *futex, int threads)
{
    syscall(SYS_futex, futex, FUTEX_WAKE_PRIVATE, threads);
}

/* Returns the new number, or -1 with `fd` left as it is. */
static int move_fd(int fd, int lowest)
{
    int moved = (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, lowest);
    if (moved >= 0)
        sys_close(fd);
    return moved;
}

bool owned_fd_adopt(struct owned_fd *owned, int fd)
{
    int moved = fd < 0 ? -1 : move_fd(fd, OUT_OF_THE_WAY_FD);
    return owned_fd_adopt_low(owned, moved < 0 ? fd : moved);
}

bool owned_fd_adopt_low(struct owned_fd *owned, int fd)
{
    if (fd >= 0 && fd <= STDERR_FILENO) {
        int moved = move_fd(fd, STDERR_FILENO + 1);
        if (moved < 0)
            sys_close(fd);
        fd = moved;
    }
    struct stat status = {0};
    if (fd < 0 || sys_fstat(fd, &status) != 0)
        return false;
    *owned = (struct owned_fd){fd, status.st_dev, status.st_ino};
    return true;
}

bool owned_fd_is_file(const struct owned_fd *owned, int fd)
{
    struct stat status = {0};
    return sys_fstat(fd, &status) == 0 && status.st_dev == owned->device &&
           status.st_ino == owned->inode;
}

bool owned_fd_is_intact(const struct owned_fd *owned)
{
    return owned->number && owned_fd_is_file(owned, owned->number);
}

void owned_fd_close(struct owned_fd *owned)
{
    if (owned_fd_is_intact(owned))
        sys_close(owned->number);
    owned->number = 0;
}

int sys_make_folders(char *path)
{
    int error = 0;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0777) == 0 || errno == EEXIST)
            error = 0;
        else if (!error)
            error = errno;
        *slash = '/';
    }
    return error;
}
