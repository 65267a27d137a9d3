/* Preloaded, it holds the shim's watcher up just after it has printed that the job hangs. */
#include "syscalls.h"

#include <string.h>

#define DELAY_US 400000
#define WORDS "the job hangs"

static long take_call(long sysno, const long *words)
{
    long result = pass_on(sysno, words);
    if (sysno == SYS_write && memmem((const void *)words[1], words[2], WORDS, strlen(WORDS)))
        usleep(DELAY_US);
    return result;
}
