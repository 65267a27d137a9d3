/* For a preloaded library that stands in for libc's syscall(), by which the shim makes its own. */
#ifndef TESTS_SYSCALLS_H
#define TESTS_SYSCALLS_H

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The library defines this. */
static long take_call(long sysno, const long *words);

static long pass_on(long sysno, const long *words)
{
    static long (*_Atomic real)(long, ...);
    if (!real)
        real = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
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
