/* System calls made directly. libc's wrappers are cancellation points and can be interposed, and
 * neither may happen while the shim holds its lock. Nothing here calls malloc. All set errno. */
#ifndef LIB_BASE_SYS_H
#define LIB_BASE_SYS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

int sys_open(const char *path, int flags, int mode); /* always close-on-exec */
void sys_close(int fd);
int sys_stat(const char *path, struct stat *status);
int sys_lstat(const char *path, struct stat *status);
int sys_fstat(int fd, struct stat *status);
int64_t sys_read_at(int fd, void *buffer, size_t bytes, int64_t offset);
/* Writes everything, at the file's position if `offset` is negative. A broken pipe or a file size
 * limit gives false, and no signal. */
bool sys_write(int fd, const void *data, size_t bytes, int64_t offset);
/* Likewise, but one write, which may be short. Returns the bytes written, or -1. */
int64_t sys_write_once(int fd, const void *data, size_t bytes);
/* Reads as much as fits, and ends it with a NUL. Returns the length, or -1 and an empty text. */
int64_t sys_read_file(const char *path, char *buffer, size_t size);
/* Streams a file of any length through `buffer`, until `matches` likes a line. */
bool sys_find_line(const char *path, char *buffer, size_t size,
                   bool (*matches)(char *line, void *context), void *context);
/* Calls `visit` with each name but "." and "..". False if the folder can't be read. */
bool sys_each_entry(const char *path, void (*visit)(const char *name, void *context),
                    void *context);
/* Whether memory that the program pointed us to is mapped. */
bool sys_is_mapped(const void *address, size_t bytes);
/* Has the kernel copy memory of this process or a child, which fails where a load would crash. */
bool sys_copy_from(int pid, void *into, uintptr_t address, size_t bytes);

void *sys_map(size_t bytes); /* zeroed pages, or NULL */
void sys_unmap(void *pages, size_t bytes);

int64_t sys_now_ns(void);  /* monotonic */
int64_t sys_wall_ns(void); /* since 1970 */
/* One moment by both clocks. Returns the monotonic time. */
int64_t sys_read_both_clocks(int64_t *wall_ns);
void sys_sleep_ns(int64_t time_ns);
/* Waits while *futex is `value`, until sys_wake or the deadline (0: none). False at the deadline.
 */
bool sys_wait_while(atomic_int *futex, int value, int64_t deadline_ns);
void sys_wake(atomic_int *futex, int threads);

/* A descriptor of ours that the program may close, or reuse the number of, at any time. */
struct owned_fd {
    int number; /* 0 if there is none */
    uint64_t device;
    uint64_t inode;
};

/* Moves `fd` out of the way of the standard streams and remembers its file. */
bool owned_fd_adopt(struct owned_fd *owned, int fd);
/* Likewise, to a number no higher than it must be, which stays usable if the limit is lowered. */
bool owned_fd_adopt_low(struct owned_fd *owned, int fd);
bool owned_fd_is_file(const struct owned_fd *owned, int fd);
bool owned_fd_is_intact(const struct owned_fd *owned);
void owned_fd_close(struct owned_fd *owned);

/* As mkdir -p, up to the path's last slash. Returns the errno of the first folder that could not be
 * made, or 0. */
int sys_make_folders(char *path);

#endif
