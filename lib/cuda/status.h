/* What a status is called and what it means, by the numbering of the library that gave it. Pure. */
#ifndef LIB_CUDA_STATUS_H
#define LIB_CUDA_STATUS_H

#include "format/evidence.h"

#include <stddef.h>

enum status_class {
    STATUS_SUCCESS,
    STATUS_OTHER,
    STATUS_PENDING,  /* not finished yet */
    STATUS_TEARDOWN, /* the library is unloading */
    STATUS_STICKY,   /* a fault on the device has poisoned the context */
    STATUS_HARDWARE, /* sticky too */
    STATUS_NO_MEMORY,
    STATUS_NO_HOST_MEMORY,
    STATUS_NO_DEVICE,
    STATUS_BAD_DEVICE,
    STATUS_BUSY,
    STATUS_NOT_STARTED,
    STATUS_NO_CONTEXT,
    STATUS_SYSTEM,
    STATUS_STUB,
    STATUS_OLD_DRIVER,
    STATUS_DRIVER_MISMATCH,
    STATUS_NO_BINARY,
    STATUS_MISSING_PART,
    STATUS_MISMATCHED_PART,
    STATUS_NOT_FOUND,
    STATUS_UNSUPPORTED,
    STATUS_BAD_ARGUMENT,
    STATUS_BAD_HANDLE,
    STATUS_CAPTURE,
    STATUS_EXECUTION,
    STATUS_INTERNAL,
    STATUS_UNKNOWN,
    STATUS_FABRIC,       /* NVSwitch's fabric, or another of the driver's services, is not ready */
    STATUS_MPS,          /* its server is unreachable, not ready or full */
    STATUS_NO_COMPILER,  /* the driver's own, for PTX */
    STATUS_INCOMPATIBLE, /* cuDNN can't do this with the driver or the cudart that it has */
    STATUS_PEER,         /* another rank is gone, or out of reach */
    STATUS_CLASS_COUNT,
};

enum status_class status_classify(int64_t library, int64_t version, int64_t code);
void status_name(int64_t library, int64_t version, int64_t code, char *buffer, size_t size);
/* Whether the status only answers a question, so that the call has not failed. */
bool status_is_answer(enum status_class meaning, enum purpose purpose);

static inline enum status_class status_of_driver(int64_t code)
{
    return status_classify(LIBRARY_DRIVER, UNKNOWN, code);
}

static inline enum status_class status_of_call(const struct call_evidence *call)
{
    return status_classify(call->library, call->library_version, call->code);
}

static inline bool status_is_sticky(enum status_class meaning)
{
    return meaning == STATUS_STICKY || meaning == STATUS_HARDWARE;
}

#endif
