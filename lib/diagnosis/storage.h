/* Tells whether an exception is about a file system that has no room. Pure. */
#ifndef LIB_DIAGNOSIS_STORAGE_H
#define LIB_DIAGNOSIS_STORAGE_H

#include "format/evidence.h"

#define SHM_PATH "/dev/shm"

enum storage_error {
    STORAGE_NO_ERROR,
    STORAGE_WRITE_FAILED, /* without the reason, as torch.save says it */
    STORAGE_NO_SPACE,
    STORAGE_QUOTA,
    STORAGE_BUS_ERROR, /* of a worker that hands its batches over in /dev/shm */
    STORAGE_SHM_REFUSED,
};

enum storage_error storage_error_of(const struct exception *exception);
/* The exception of a chain that says most about a lack of room, or NULL. */
const struct exception *storage_exception_of(const struct exception *chain, int64_t count);
bool storage_is_full(const struct storage_evidence *storage);

#endif
