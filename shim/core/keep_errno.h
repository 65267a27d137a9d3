/* For work that is done now and then inside a wrapper that has no time to save errno always. */
#ifndef SHIM_CORE_KEEP_ERRNO_H
#define SHIM_CORE_KEEP_ERRNO_H

#include <errno.h>

static inline void restore_errno(const int *kept)
{
    errno = *kept;
}

/* Until the end of the block. */
#define KEEP_ERRNO __attribute__((cleanup(restore_errno), unused)) const int kept_errno = errno

#endif
