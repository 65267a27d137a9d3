/* qemu-user lacks process_vm_readv, by which threads read their Python frames. This does its work.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static long (*next)(long number, ...);

__attribute__((constructor)) static void find_next(void)
{
    next = dlsym(RTLD_NEXT, "syscall");
}

static long copy(long pid, const struct iovec *local, const struct iovec *remote)
{
    char path[40];
    snprintf(path, sizeof(path), "/proc/%ld/mem", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    long bytes = pread(fd, local->iov_base, local->iov_len, (off_t)remote->iov_base);
    close(fd);
    return bytes;
}

long syscall(long sysno, ...)
{
    long words[6];
    va_list list;
    va_start(list, sysno);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    if (sysno == SYS_process_vm_readv)
        return copy(words[0], (struct iovec *)words[1], (struct iovec *)words[3]);
    if (!next)
        find_next();
    return next(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}
