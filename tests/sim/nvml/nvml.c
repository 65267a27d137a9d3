/* NVML: every card of the machine, whatever CUDA_VISIBLE_DEVICES says. */
#include "../include/nvml.h"
#include "../machine/accounts.h"
#include "../machine/xids.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Above the kernel's largest PID, so that a "host" PID names no process here by accident. */
#define HOST_PID_OFFSET 5000000
#define FIRST_CROWD_PID 4500000

/* A real card in use shows about this much more than its processes have. */
#define UNATTRIBUTED_BYTES (9 * MIB)

#define EVENT_POLL_MS 10U

#define ENTER(arguments_valid)                       \
    do {                                             \
        nvmlReturn_t refusal = check_call(__func__); \
        if (refusal != NVML_SUCCESS)                 \
            return refusal;                          \
        if (!(arguments_valid))                      \
            return NVML_ERROR_INVALID_ARGUMENT;      \
    } while (0)

struct nvmlDevice_st {
    char unused; /* a handle's place in `handles` says which card it is */
};

static struct nvmlDevice_st handles[MIG_INSTANCE + 1];
static atomic_int users;

static nvmlReturn_t check_call(const char *call)
{
    if (users <= 0)
        return NVML_ERROR_UNINITIALIZED;
    /* A lost card is still counted, and answers nothing else. */
    if (settings_get()->loss != LOST_NEVER && settings_get()->lost_card < 0 &&
        strstr(call, "Device") && !strstr(call, "GetCount"))
        return NVML_ERROR_GPU_IS_LOST;
    return (nvmlReturn_t)settings_forced_status(call);
}

static bool is_mig_instance(nvmlDevice_t device)
{
    return device == &handles[MIG_INSTANCE];
}

static int card_of(nvmlDevice_t device)
{
    return is_mig_instance(device) ? 0 : (int)(device - handles);
}

static nvmlReturn_t copy_text(char *to, unsigned size, const char *text)
{
    if (strlen(text) >= size)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    snprintf(to, size, "%s", text);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void)
{
    nvmlReturn_t forced = settings_forced_status(__func__);
    if (forced != NVML_SUCCESS)
        return forced;
    if (settings_get()->driver_mismatch)
        return NVML_ERROR_LIB_RM_VERSION_MISMATCH;
    if (!accounts_open())
        return NVML_ERROR_DRIVER_NOT_LOADED;
    users++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
    ENTER(true);
    users--;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    ENTER(version);
    return copy_text(version, size, settings_get()->driver_release);
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    ENTER(count);
    *count = settings_get()->card_count;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    ENTER(device && index < (unsigned)settings_get()->card_count);
    if (settings_get()->loss != LOST_NEVER && (int)index == settings_get()->lost_card)
        return NVML_ERROR_GPU_IS_LOST;
    *device = &handles[index];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    ENTER(uuid && device);
    bool wants_instance = strncmp(uuid, "MIG-", 4) == 0;
    for (int card = 0; card < settings_get()->card_count; card++) {
        int place = wants_instance ? settings_instance_of(card) : card;
        char text[UUID_TEXT_SIZE];
        settings_uuid_text(place, text);
        if (strcmp(text, uuid) == 0) {
            *device = &handles[place];
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size)
{
    ENTER(device && uuid);
    char text[UUID_TEXT_SIZE];
    settings_uuid_text((int)(device - handles), text);
    return copy_text(uuid, size, text);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size)
{
    ENTER(device && name);
    return copy_text(name, size, CARD_NAME);
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode)
{
    ENTER(device && mode);
    *mode = settings_get()->compute_mode;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t counter, unsigned long long *count)
{
    ENTER(device && count && counter <= NVML_AGGREGATE_ECC);
    *count = type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED ? settings_get()->ecc_errors : 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending)
{
    ENTER(device && !is_mig_instance(device) && current && pending);
    *current = *pending = settings_instance_of(card_of(device)) == MIG_INSTANCE;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned *is_instance)
{
    ENTER(device && is_instance);
    *is_instance = is_mig_instance(device);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t instance,
                                                          nvmlDevice_t *device)
{
    ENTER(is_mig_instance(instance) && device);
    *device = &handles[card_of(instance)];
    return NVML_SUCCESS;
}

static nvmlMemory_v2_t memory_of(nvmlDevice_t device)
{
    const struct settings *settings = settings_get();
    int card = card_of(device);
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2,
                              .total = settings->card_bytes[card],
                              .reserved = settings->reserved_bytes};
    memory.used = memory.total - memory.reserved - accounts_free_bytes(card);
    if (is_mig_instance(device)) {
        memory.total -= memory.reserved;
        memory.reserved = 0;
    } else if (settings_instance_of(card) == MIG_INSTANCE) {
        memory.total = settings->whole_card_bytes;
    }
    memory.free = memory.total - memory.reserved - memory.used;
    return memory;
}

static nvmlReturn_t check_memory_query(nvmlDevice_t device)
{
    if (settings_get()->unified)
        return NVML_ERROR_NOT_SUPPORTED;
    bool is_divided =
        !is_mig_instance(device) && settings_instance_of(card_of(device)) == MIG_INSTANCE;
    return is_divided && settings_get()->unprivileged ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
}

/* The first version counts the reserved memory as used; the second gives it apart. */
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    ENTER(device && memory);
    if (check_memory_query(device))
        return check_memory_query(device);
    nvmlMemory_v2_t figures = memory_of(device);
    *memory = (nvmlMemory_t){figures.total, figures.free, figures.used + figures.reserved};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    ENTER(device && memory);
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (check_memory_query(device))
        return check_memory_query(device);
    *memory = memory_of(device);
    return NVML_SUCCESS;
}

/* Drivers 535.43 to 535.86 have one more word in each entry of the third version's lists. */
static size_t third_entry_bytes(void)
{
    const char *release = settings_get()->driver_release;
    bool is_wide = strverscmp(release, "535.43") >= 0 && strverscmp(release, "535.87") < 0;
    return sizeof(nvmlProcessInfo_t) + (is_wide ? sizeof(unsigned long long) : 0);
}

struct list {
    unsigned *count;
    void *entries;
    size_t entry_bytes;
};

static nvmlReturn_t list_holders(const struct holder *holders, unsigned holder_count,
                                 unsigned crowd_count, struct list list)
{
    const char *view = settings_get()->nvml_pids;
    int offset = strcmp(view, "host") == 0 ? HOST_PID_OFFSET : 0;
    unsigned capacity = *list.count;
    *list.count = strcmp(view, "none") == 0 ? 0 : holder_count + crowd_count;
    if (*list.count > capacity)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    if (*list.count && !list.entries)
        return NVML_ERROR_INVALID_ARGUMENT;
    for (unsigned i = 0; i < *list.count; i++) {
        struct holder holder = i < holder_count
                                   ? holders[i]
                                   : (struct holder){FIRST_CROWD_PID + (int)i, CROWD_MEMBER_BYTES};
        void *entry = memset((char *)list.entries + i * list.entry_bytes, 0, list.entry_bytes);
        *(nvmlProcessInfo_t *)entry =
            (nvmlProcessInfo_t){holder.pid + offset, holder.bytes, UINT_MAX, UINT_MAX};
    }
    return NVML_SUCCESS;
}

static nvmlReturn_t list_compute(nvmlDevice_t device, struct list list)
{
    struct holder holders[MAX_HOLDERS];
    unsigned holder_count = accounts_holders(card_of(device), holders);
    /* Memory that a forked child keeps alive for its dead parent is given to nobody. */
    unsigned alive = 0;
    for (unsigned i = 0; i < holder_count; i++) {
        if (kill(holders[i].pid, 0) == 0 || errno != ESRCH)
            holders[alive++] = holders[i];
    }
    /* It comes out of a context's cost, which was measured as a drop in free memory. */
    if (alive > 0 && holders[0].bytes > UNATTRIBUTED_BYTES)
        holders[0].bytes -= UNATTRIBUTED_BYTES;
    return list_holders(holders, alive, card_of(device) == 0 ? settings_get()->crowd_count : 0,
                        list);
}

static nvmlReturn_t list_graphics(nvmlDevice_t device, struct list list)
{
    const struct settings *settings = settings_get();
    unsigned holder_count = card_of(device) == 0 ? settings->graphics_count : 0;
    return list_holders(settings->graphics, holder_count, 0, list);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *processes)
{
    ENTER(device && count);
    return list_compute(device, (struct list){count, processes, sizeof(*processes)});
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *processes)
{
    ENTER(device && count);
    return list_compute(device, (struct list){count, processes, third_entry_bytes()});
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v2(nvmlDevice_t device, unsigned *count,
                                                      nvmlProcessInfo_t *processes)
{
    ENTER(device && count);
    return list_graphics(device, (struct list){count, processes, sizeof(*processes)});
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                      nvmlProcessInfo_t *processes)
{
    ENTER(device && count);
    return list_graphics(device, (struct list){count, processes, third_entry_bytes()});
}

struct nvmlEventSet_st {
    long position; /* of the next event to read */
    bool listens[MAX_CARDS];
    long since[MAX_CARDS]; /* where the events ended when the card was registered */
    bool owes_staged_xid;
};

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    ENTER(set);
    *set = calloc(1, sizeof **set);
    return *set ? NVML_SUCCESS : NVML_ERROR_MEMORY;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set)
{
    ENTER(set);
    free(set);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSupportedEventTypes(nvmlDevice_t device, unsigned long long *types)
{
    ENTER(device && types);
    *types = nvmlEventTypeXidCriticalError;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types,
                                      nvmlEventSet_t set)
{
    ENTER(device && set);
    if (types != nvmlEventTypeXidCriticalError)
        return NVML_ERROR_NOT_SUPPORTED;
    int card, xid;
    while (xids_next(&set->since[card_of(device)], &card, &xid))
        continue;
    set->listens[card_of(device)] = true;
    set->owes_staged_xid |= card_of(device) == 0 && settings_get()->xid;
    return NVML_SUCCESS;
}

static bool next_event(nvmlEventSet_t set, int *card, int *xid)
{
    if (set->owes_staged_xid) {
        set->owes_staged_xid = false;
        *card = 0;
        *xid = settings_get()->xid;
        return true;
    }
    while (xids_next(&set->position, card, xid)) {
        if (*card >= 0 && *card < MAX_CARDS && set->listens[*card] &&
            set->position > set->since[*card])
            return true;
    }
    return false;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *data, unsigned timeout_ms)
{
    ENTER(set && data);
    int card, xid;
    while (!next_event(set, &card, &xid)) {
        if (timeout_ms == 0)
            return NVML_ERROR_TIMEOUT;
        unsigned pause_ms = timeout_ms < EVENT_POLL_MS ? timeout_ms : EVENT_POLL_MS;
        usleep(pause_ms * 1000);
        timeout_ms -= pause_ms;
    }
    *data =
        (nvmlEventData_t){&handles[card], nvmlEventTypeXidCriticalError, xid, UINT_MAX, UINT_MAX};
    return NVML_SUCCESS;
}
