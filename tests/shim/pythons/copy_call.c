/* qemu-user lacks process_vm_readv, by which threads read their Python frames. This does its work.
 */
#include "../../support/programs/syscalls.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>

static long copy(long pid, const struct iovec *local, const struct iovec *remote)
{
    char path[40];
    snprintf(path, sizeof(path), "/proc/%ld/mem", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    long bytes = pread(fd, local->iov_base, local->iov_len, (off_t)remote->iov_base);
    close(fd);
    return bytes;
}

static long take_call(long sysno, const long *words)
{
    if (sysno == SYS_process_vm_readv)
        return copy(words[0], (struct iovec *)words[1], (struct iovec *)words[3]);
    return pass_on(sysno, words);
}
