/* For code that stands in for libc's syscall(), by which the shim makes its own. */
#ifndef TESTS_SYSCALLS_H
#define TESTS_SYSCALLS_H

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Whoever includes this defines it. */
static long take_call(long sysno, const long *words);

static long (*_Atomic real_syscall)(long, ...);

/* Early, as the first call may come where the loader can't be asked. */
__attribute__((constructor)) static void find_real_syscall(void)
{
    real_syscall = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
}

static long pass_on(long sysno, const long *words)
{
    if (!real_syscall)
        find_real_syscall();
    return real_syscall(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}

long syscall(long sysno, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, sysno);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    return take_call(sysno, words);
}

#endif
