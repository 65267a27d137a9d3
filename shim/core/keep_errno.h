/* For work that is done now and then inside a wrapper that has no time to save errno always. */
#ifndef SHIM_CORE_KEEP_ERRNO_H
#define SHIM_CORE_KEEP_ERRNO_H

#include "core/thread.h"

#include <errno.h>

/* Asking libc is a call into code that a framework has pushed out of the caches. */
static inline int *errno_address(void)
{
    if (__builtin_expect(!this_thread.errno_address, 0))
        this_thread.errno_address = &errno;
    return this_thread.errno_address;
}

static inline void restore_errno(const int *kept)
{
    *this_thread.errno_address = *kept;
}

/* Until the end of the block. */
#define KEEP_ERRNO \
    __attribute__((cleanup(restore_errno), unused)) const int kept_errno = *errno_address()

#endif
