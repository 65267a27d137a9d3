/* PyTorch's caching allocator, in libc10_cuda.so, tells its profiler of every tensor and every
 * refusal, whether or not that is on. It does so through two functions of libc10.so. */
#include "entry/pools/hooks.h"

#include <stdlib.h>

/* A c10::Device is a type and an index, one byte each. */
#define DEVICE_TYPE_CUDA 1
#define REFUSAL_SYMBOL "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define REFUSAL_1_SYMBOL "_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE"
#define GRAD_MODE_SYMBOL "_ZN3c108GradMode10is_enabledEv"

typedef void usage_function(void *address, int64_t bytes, int64_t allocated_bytes,
                            int64_t reserved_bytes, uint16_t device);
typedef void refusal_function(int64_t bytes, int64_t allocated_bytes, int64_t reserved_bytes,
                              uint16_t device);

static inline bool is_on_gpu(const void *address, uint16_t device)
{
    return (device & 0xff) == DEVICE_TYPE_CUDA && address;
}

/* `bytes` is negative for a free. */
static inline struct tensor_event event_of(void *address, int64_t bytes, int64_t allocated_bytes,
                                           int64_t reserved_bytes, uint16_t device)
{
    return (struct tensor_event){.owner = CUWHY_OWNER_PYTORCH,
                                 .device = (int8_t)(device >> 8),
                                 .address = (uintptr_t)address,
                                 .bytes = bytes,
                                 .allocated_bytes = allocated_bytes,
                                 .reserved_bytes = reserved_bytes};
}

static inline void note_usage(struct tensor_event event, void *caller)
{
    event.caller = (uintptr_t)caller;
    if (event.bytes > 0)
        hook_note_made(&event);
    else
        hook_note_freed(&event);
}

static ALWAYS_INLINE bool note_usage_quickly(struct tensor_event event)
{
    return event.bytes > 0 ? hook_note_quickly(&event, true) : hook_note_quickly(&event, false);
}

static void note_refusal(int64_t bytes, int64_t allocated_bytes, int64_t reserved_bytes,
                         uint16_t device, void *caller)
{
    static struct hooked_function grad_mode;
    /* It only reads a variable of this thread's. */
    bool (*records_graph)(void) = hook_find_real(&grad_mode, GRAD_MODE_SYMBOL);
    struct pool_refusal refusal = {
        CUWHY_OWNER_PYTORCH, (int8_t)(device >> 8), bytes,
        (uintptr_t)caller,   UNTOLD_TOTALS,         records_graph && !records_graph()};
    refusal.totals.allocated_bytes = allocated_bytes;
    refusal.totals.reserved_bytes = reserved_bytes;
    if ((device & 0xff) == DEVICE_TYPE_CUDA)
        hook_note_refused(&refusal);
}

#define USAGE_PARAMETERS \
    void *address, int64_t bytes, int64_t allocated, int64_t reserved, uint16_t device
#define USAGE address, bytes, allocated, reserved, device

/* The quick way calls nothing but the real function, and so has no registers to save. */
#define USAGE_HOOK(name, symbol)                                                             \
    static struct hooked_function name##_function OFTEN_READ;                                \
    __attribute__((noinline, hot)) static void name##_slowly(USAGE_PARAMETERS, void *caller) \
    {                                                                                        \
        if (is_on_gpu(address, device))                                                      \
            note_usage(event_of(USAGE), caller);                                             \
        usage_function *real = hook_find_real(&name##_function, symbol);                     \
        if (real)                                                                            \
            real(USAGE);                                                                     \
    }                                                                                        \
    usage_function name HOOK_EXPORT(symbol) __attribute__((hot));                            \
    void name(USAGE_PARAMETERS)                                                              \
    {                                                                                        \
        usage_function *real = hook_known_real(&name##_function);                            \
        if (real && is_on_gpu(address, device) && note_usage_quickly(event_of(USAGE)))       \
            return real(USAGE);                                                              \
        name##_slowly(USAGE, __builtin_return_address(0));                                   \
    }

#define REFUSAL_HOOK(name, symbol)                                                     \
    refusal_function name HOOK_EXPORT(symbol);                                         \
    void name(int64_t bytes, int64_t allocated, int64_t reserved, uint16_t device)     \
    {                                                                                  \
        static struct hooked_function function;                                        \
        note_refusal(bytes, allocated, reserved, device, __builtin_return_address(0)); \
        refusal_function *real = hook_find_real(&function, symbol);                    \
        if (real)                                                                      \
            real(bytes, allocated, reserved, device);                                  \
    }

USAGE_HOOK(pytorch_usage, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE")
REFUSAL_HOOK(pytorch_refusal, REFUSAL_SYMBOL)
/* Before PyTorch 2.0, the totals are signed. */
USAGE_HOOK(pytorch_1_usage, "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE")
REFUSAL_HOOK(pytorch_1_refusal, REFUSAL_1_SYMBOL)

/* Releases before 1.13 report tensors but no refusals. Without its cache, PyTorch reports neither.
 */
static bool reports_refusals(void)
{
    static struct hooked_function functions[2];
    const char *no_cache = getenv(framework_of_owner(CUWHY_OWNER_PYTORCH)->no_cache_variable);
    return (!no_cache || no_cache[0] == '0') && (hook_find_real(&functions[0], REFUSAL_SYMBOL) ||
                                                 hook_find_real(&functions[1], REFUSAL_1_SYMBOL));
}

__attribute__((constructor)) static void offer_refusals(void)
{
    pool_refusal_is_hooked[CUWHY_OWNER_PYTORCH] = reports_refusals;
}
