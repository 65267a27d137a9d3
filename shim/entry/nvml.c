#include "entry/nvml.h"

#include "base/modules.h"
#include "base/text.h"
#include "core/lock.h"
#include "entry/pools/hooks.h"
#include "intervene/gpu_memory.h"
#include "system/gather.h"

#include <errno.h>
#include <stdlib.h>

#define LIBRARY_NOT_FOUND 12

/* The first version counts the driver's reserved memory as used. */
struct memory {
    uint64_t total, free, used;
};

struct memory_v2 {
    unsigned version;
    uint64_t total, reserved, free, used;
};

typedef int memory_function(void *device, void *memory);

/* A process may ask NVML and never call CUDA, and then it leaves no trace. */
static bool is_limited(void)
{
    static atomic_bool is_started;
    if (!secure_getenv(GPU_MEMORY_VARIABLE) && !gpu_memory_is_on())
        return false;
    if (!is_started) {
        static struct process_record process;
        static struct scratch scratch;
        lock_acquire();
        process_read_settings();
        if (!is_started && gpu_memory_is_on()) {
            gather_process(&process, &scratch);
            gpu_memory_start(process.run);
        }
        is_started = true;
        lock_release();
    }
    return gpu_memory_is_on();
}

static bool adjust(void *device, uint64_t *total, uint64_t *free, uint64_t *used)
{
    int error = errno;
    char uuid[96] = "";
    int (*get_uuid)(void *, char *, unsigned) =
        is_limited() ? modules_find_symbol("libnvidia-ml.so", "nvmlDeviceGetUUID") : NULL;
    bool is_adjusted = get_uuid && get_uuid(device, uuid, sizeof(uuid)) == 0 &&
                       gpu_memory_adjust_nvml(uuid, total, free, used);
    errno = error;
    return is_adjusted;
}

static int ask_first(void *device, void *into)
{
    static struct hooked_function function;
    memory_function *real = hook_find_real(&function, NVML_FIRST_SYMBOL);
    int status = real ? real(device, into) : LIBRARY_NOT_FOUND;
    struct memory *memory = into;
    if (status == 0)
        adjust(device, &memory->total, &memory->free, &memory->used);
    return status;
}

static int ask_second(void *device, void *into)
{
    static struct hooked_function function;
    memory_function *real = hook_find_real(&function, NVML_SECOND_SYMBOL);
    int status = real ? real(device, into) : LIBRARY_NOT_FOUND;
    struct memory_v2 *memory = into;
    if (status == 0 && adjust(device, &memory->total, &memory->free, &memory->used))
        memory->reserved = 0;
    return status;
}

memory_function nvml_first HOOK_EXPORT(NVML_FIRST_SYMBOL), nvml_second
    HOOK_EXPORT(NVML_SECOND_SYMBOL);

int nvml_first(void *device, void *memory)
{
    return ask_first(device, memory);
}

int nvml_second(void *device, void *memory)
{
    return ask_second(device, memory);
}

void *nvml_wrap(const char *name, void *real)
{
    if (!real || !is_limited())
        return real;
    return strcmp(name, NVML_FIRST_SYMBOL) == 0 ? ask_first : ask_second;
}
