/* Preloaded, it holds the shim's watcher up just after it has printed that the job hangs. */
#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DELAY_US 400000
#define WORDS "the job hangs"

long syscall(long sysno, ...)
{
    static long (*_Atomic real)(long, ...);
    if (!real)
        real = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list arguments;
    va_start(arguments, sysno);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    long result = real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (sysno == SYS_write && memmem((const void *)words[1], words[2], WORDS, strlen(WORDS)))
        usleep(DELAY_US);
    return result;
}
