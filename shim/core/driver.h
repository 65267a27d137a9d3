/* The questions that the shim asks of the driver, in whichever libcuda the process has loaded. They
 * pass no wrapper, and are asked only in states where that is safe: docs/questions.md has the
 * measurements. Ask without the shim's lock. */
#ifndef SHIM_CORE_DRIVER_H
#define SHIM_CORE_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The driver lacks the function, or must not be asked now. */
#define DRIVER_MISSING (-1)

/* How a question may be asked while any thread captures a graph. */
enum during_capture {
    ASK_FREELY,
    ASK_RELAXED, /* it would destroy the capture, unless this thread's mode is relaxed for it */
    ASK_NEVER,
};

/* X(name, during a capture, parameters). tests/shim/questions must have each. */
#define DRIVER_FUNCTIONS(X)                                                   \
    X(cuCtxGetCurrent, FREELY, (void **))                                     \
    X(cuCtxGetDevice, FREELY, (int *))                                        \
    X(cuCtxPopCurrent_v2, FREELY, (void **))                                  \
    X(cuCtxPushCurrent_v2, FREELY, (void *))                                  \
    X(cuCtxSetCurrent, FREELY, (void *))                                      \
    X(cuCtxSynchronize, NEVER, (void))                                        \
    X(cuDeviceGetAttribute, FREELY, (int *, int, int))                        \
    X(cuDeviceGetCount, FREELY, (int *))                                      \
    X(cuDeviceGetGraphMemAttribute, FREELY, (int, int, void *))               \
    X(cuDeviceGetMemPool, FREELY, (void **, int))                             \
    X(cuDeviceGetName, FREELY, (char *, int, int))                            \
    X(cuDeviceGetUuid, FREELY, (void *, int))                                 \
    X(cuDeviceGetUuid_v2, FREELY, (void *, int))                              \
    X(cuDeviceGraphMemTrim, FREELY, (int))                                    \
    X(cuDevicePrimaryCtxGetState, FREELY, (int, unsigned *, int *))           \
    X(cuDeviceTotalMem_v2, FREELY, (size_t *, int))                           \
    X(cuDriverGetVersion, FREELY, (int *))                                    \
    X(cuFuncGetAttribute, FREELY, (int *, int, void *))                       \
    X(cuKernelGetAttribute, FREELY, (int *, int, void *, int))                \
    X(cuKernelGetName, FREELY, (const char **, void *))                       \
    X(cuLogsCurrent, FREELY, (unsigned *, unsigned))                          \
    X(cuLogsDumpToMemory, FREELY, (unsigned *, char *, size_t *, unsigned))   \
    X(cuMemFreeHost, FREELY, (void *))                                        \
    X(cuMemGetInfo_v2, FREELY, (size_t *, size_t *))                          \
    X(cuMemHostAlloc, NEVER, (void **, size_t, unsigned))                     \
    X(cuMemHostGetDevicePointer_v2, FREELY, (uint64_t *, void *, unsigned))   \
    X(cuMemHostRegister_v2, NEVER, (void *, size_t, unsigned))                \
    X(cuMemPoolTrimTo, NEVER, (void *, size_t))                               \
    X(cuMemPoolGetAttribute, RELAXED, (void *, int, void *))                  \
    X(cuPointerGetAttribute, FREELY, (void *, int, uint64_t))                 \
    X(cuStreamGetCtx, NEVER, (void *, void **))                               \
    X(cuStreamWriteValue32, NEVER, (void *, uint64_t, unsigned, unsigned))    \
    X(cuStreamWriteValue32_v2, NEVER, (void *, uint64_t, unsigned, unsigned)) \
    X(cuStreamIsCapturing, FREELY, (void *, int *))                           \
    X(cuThreadExchangeStreamCaptureMode, FREELY, (int *))

enum driver_function {
#define X(name, capture, parameters) DRIVER_##name,
    DRIVER_FUNCTIONS(X)
#undef X
    DRIVER_FUNCTION_COUNT
};

#define X(name, capture, parameters)          \
    typedef int driver_##name parameters;     \
    enum {                                    \
        DRIVER_CAPTURE_##name = ASK_##capture \
    };
DRIVER_FUNCTIONS(X)
#undef X

/* The function's status, or DRIVER_MISSING. */
#define DRIVER_CALL(name, ...)                                                 \
    ({                                                                         \
        driver_##name *function = driver_find(DRIVER_##name);                  \
        bool relaxes = function && (int)DRIVER_CAPTURE_##name == ASK_RELAXED;  \
        int capture_mode = relaxes ? driver_relax_capture() : 0;               \
        int driver_status = function ? function(__VA_ARGS__) : DRIVER_MISSING; \
        if (relaxes)                                                           \
            driver_restore_capture(capture_mode);                              \
        driver_status;                                                         \
    })

/* For DRIVER_CALL. */
void *driver_find(enum driver_function function);
int driver_relax_capture(void);
void driver_restore_capture(int mode);

/* cuCtxGetCurrent, without DRIVER_CALL's steps, as each launch asks. It may leave its output. */
extern driver_cuCtxGetCurrent *_Atomic driver_current_context __attribute__((visibility("hidden")));

void driver_forget_functions(void); /* a library was unloaded */
/* As cuDriverGetVersion gives it, or 0. A child that may not ask has its parent's answer. */
int driver_version(void);

/* A child that is forked once cuInit has begun, whatever came of it, asks nothing: the driver may
 * crash there, or wait for a lock whose holder stayed in the parent. */
void driver_note_init_begins(void);
void driver_note_init_succeeded(void);
void driver_reset_in_child(void);
/* _Fork and clone run no fork handlers. This costs a system call, and finds their children too. */
void driver_look_for_fork(void);

#endif
