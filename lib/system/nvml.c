/* NVML, loaded and asked on a thread of its own: it can hang on a sick GPU, and needs more stack
 * than the failing thread may have. It is shut down again, so that it keeps no descriptors. */
#include "system/gather.h"

#include "base/deadline_thread.h"
#include "base/modules.h"
#include "base/sys.h"
#include "base/text.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#define NVML_LIBRARY "libnvidia-ml.so"
/* NVML starts in 20 ms, and in seconds where the driver must first wake the GPUs. */
#define DEADLINE_NS (5 * SECOND_NS)
#define PROCESS_LIMIT 512
/* Processes may start between NVML's count of them and its list. */
#define NEWCOMER_LIMIT 64
#define MAPPED_PROCESS_LIMIT (1 << 20)
/* Drivers 535.43 to 535.86 write this much for each process in the third version of the list. */
#define WIDEST_PROCESS_BYTES 32
#define INSUFFICIENT_SIZE 7
#define GPU_IS_LOST 15
#define UNKNOWN_ERROR 999
#define NOT_AVAILABLE UINT64_MAX
#define MISSING (-1)
#define UNCORRECTED_ERRORS 1
#define VOLATILE_COUNTER 0

struct nvml_memory {
    uint64_t total;
    uint64_t free;
    uint64_t used;
};

struct nvml_memory_v2 {
    unsigned version;
    uint64_t total;
    uint64_t reserved;
    uint64_t free;
    uint64_t used;
};

/* The first version of this struct ends after `bytes`. */
struct nvml_process {
    unsigned pid;
    uint64_t bytes;
    unsigned instances[2];
};

static struct {
    char uuid[48];
    bool seeks_lost;
    struct nvml_reading reading;
    _Alignas(struct nvml_process) char processes[PROCESS_LIMIT * WIDEST_PROCESS_BYTES];
} job;

/* For the functions that take at most three words. */
static int nvml(const char *name, void *first, void *second, void *third)
{
    int (*function)(void *, void *, void *) = modules_find_symbol(NVML_LIBRARY, name);
    return function ? function(first, second, third) : MISSING;
}

static void read_memory(void *handle, struct device_evidence *device)
{
    struct nvml_memory_v2 memory = {.version = sizeof(memory) | 2 << 24};
    struct nvml_memory old = {0};
    if (nvml("nvmlDeviceGetMemoryInfo_v2", handle, &memory, NULL) == 0) {
        device->total_bytes = (int64_t)(memory.total - memory.reserved);
        device->reserved_bytes = (int64_t)memory.reserved;
        device->free_bytes = (int64_t)memory.free;
    } else if ((device->nvml_code = nvml("nvmlDeviceGetMemoryInfo", handle, &old, NULL)) == 0) {
        device->total_bytes = (int64_t)old.total;
        device->free_bytes = (int64_t)old.free;
    }
}

static void add_holder(struct device_evidence *device, struct holder holder)
{
    struct holder *holders = device->holders;
    /* A process that both computes and draws is in both lists, with the same memory. */
    for (int64_t i = 0; holder.graphics && i < device->holder_count; i++) {
        if (holders[i].pid == holder.pid && !holders[i].graphics)
            return;
    }
    for (int64_t i = 0; i < device->holder_count; i++) {
        /* When the list is full, keep this process's own entry and drop another. */
        bool is_last_place = i == HOLDER_LIMIT - 1;
        if (is_last_place && holders[i].pid == getpid())
            break;
        if (holder.bytes > holders[i].bytes || (is_last_place && holder.pid == getpid())) {
            struct holder smaller = holders[i];
            holders[i] = holder;
            holder = smaller;
        }
    }
    if (device->holder_count < HOLDER_LIMIT) {
        holders[device->holder_count++] = holder;
    } else {
        device->more_holders++;
        device->more_holder_bytes += max_of(holder.bytes, 0);
    }
}

static int read_list(const char *name, size_t entry_bytes, void *handle, bool graphics)
{
    unsigned count = PROCESS_LIMIT;
    char *entries = job.processes;
    size_t mapped_bytes = 0;
    int status = nvml(name, handle, &count, entries);
    if (status == INSUFFICIENT_SIZE && count < MAPPED_PROCESS_LIMIT) {
        count += NEWCOMER_LIMIT;
        mapped_bytes = (size_t)count * WIDEST_PROCESS_BYTES;
        entries = sys_map(mapped_bytes);
        if (!entries)
            return status;
        status = nvml(name, handle, &count, entries);
    }
    for (unsigned at = 0; status == 0 && at < count; at++) {
        const struct nvml_process *process = (void *)(entries + at * entry_bytes);
        int64_t bytes = process->bytes == NOT_AVAILABLE ? UNKNOWN : (int64_t)process->bytes;
        add_holder(&job.reading.device,
                   (struct holder){process->pid, bytes, graphics, "", UNKNOWN, UNKNOWN, UNKNOWN});
    }
    if (mapped_bytes)
        sys_unmap(entries, mapped_bytes);
    return status;
}

static bool read_holders(void *handle, bool graphics)
{
    /* The second version comes first, as its entries have had the same size in every driver. */
    static const char suffixes[][4] = {"_v2", "_v3", ""};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char name[64];
        TEXT_SET(name, "nvmlDeviceGet%sRunningProcesses%s", graphics ? "Graphics" : "Compute",
                 suffixes[i]);
        size_t entry_bytes =
            suffixes[i][0] ? sizeof(struct nvml_process) : offsetof(struct nvml_process, instances);
        if (read_list(name, entry_bytes, handle, graphics) == 0)
            return true;
    }
    return false;
}

static void read_health(void *handle, struct device_evidence *device)
{
    void *card = handle;
    struct nvml_memory memory = {0};
    /* The whole card's size is told only to the privileged. */
    device->is_mig_slice = text_starts_with(job.uuid, "MIG");
    if (device->is_mig_slice &&
        nvml("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", handle, &card, NULL) == 0 &&
        nvml("nvmlDeviceGetMemoryInfo", card, &memory, NULL) == 0)
        device->whole_card_bytes = (int64_t)memory.total;
    int mode = 0;
    if (nvml("nvmlDeviceGetComputeMode", card, &mode, NULL) == 0)
        device->compute_mode = mode;
    int (*get_errors)(void *, int, int, uint64_t *) =
        modules_find_symbol(NVML_LIBRARY, "nvmlDeviceGetTotalEccErrors");
    uint64_t errors;
    if (get_errors && get_errors(card, UNCORRECTED_ERRORS, VOLATILE_COUNTER, &errors) == 0)
        device->ecc_errors = (int64_t)errors;
}

/* One lost GPU can keep CUDA from starting on any, and NVML tells of it only when asked for it. */
static enum nvml_state probe_node(struct device_evidence *device)
{
    for (int64_t index = 0; job.seeks_lost && index < job.reading.node_devices; index++) {
        void *handle = NULL;
        int status = nvml("nvmlDeviceGetHandleByIndex_v2", (void *)(uintptr_t)index, &handle, NULL);
        if (status == GPU_IS_LOST || status == UNKNOWN_ERROR) {
            device->nvml_code = status;
            device->lost_index = index;
            break;
        }
    }
    return NVML_NO_SUCH_DEVICE;
}

static enum nvml_state read_device(struct device_evidence *device)
{
    void *handle = NULL;
    if (!job.uuid[0])
        return probe_node(device);
    device->nvml_code = nvml("nvmlDeviceGetHandleByUUID", job.uuid, &handle, NULL);
    if (device->nvml_code != 0) {
        memcpy(job.uuid, "MIG", 3);
        if (nvml("nvmlDeviceGetHandleByUUID", job.uuid, &handle, NULL) != 0)
            return NVML_NO_SUCH_DEVICE;
    }
    read_memory(handle, device);
    read_health(handle, device);
    bool listed = read_holders(handle, false);
    read_holders(handle, true);
    return listed ? NVML_READ : NVML_NO_PROCESS_LIST;
}

static void ask_nvml(void)
{
    static void *library;
    struct device_evidence *device = &job.reading.device;
    if (!library)
        library = modules_load(NVML_LIBRARY ".1");
    if (!library) {
        dlerror();
        device->nvml = NVML_ABSENT;
        return;
    }
    device->nvml_code = nvml("nvmlInit_v2", NULL, NULL, NULL);
    if (device->nvml_code != 0) {
        device->nvml = NVML_FAILED;
        return;
    }
    unsigned count;
    if (nvml("nvmlDeviceGetCount_v2", &count, NULL, NULL) == 0)
        job.reading.node_devices = count;
    device->nvml = read_device(device);
    nvml("nvmlShutdown", NULL, NULL, NULL);
}

static struct deadline_thread worker = {.work = ask_nvml};

struct nvml_reading gather_no_nvml(enum nvml_state why)
{
    return (struct nvml_reading){.node_devices = UNKNOWN,
                                 .device = {.nvml = why,
                                            .nvml_code = UNKNOWN,
                                            .free_bytes = UNKNOWN,
                                            .total_bytes = UNKNOWN,
                                            .reserved_bytes = UNKNOWN,
                                            .whole_card_bytes = UNKNOWN,
                                            .is_mig_slice = UNKNOWN,
                                            .lost_index = UNKNOWN,
                                            .compute_mode = UNKNOWN,
                                            .ecc_errors = UNKNOWN}};
}

void gather_nvml(const char *uuid, bool seeks_lost, struct nvml_reading *reading)
{
    *reading = gather_no_nvml(NVML_LATE);
    int64_t deadline_ns = sys_now_ns() + DEADLINE_NS;
    if (!deadline_thread_claim(&worker, deadline_ns))
        return;
    TEXT_COPY(job.uuid, uuid);
    job.seeks_lost = seeks_lost;
    job.reading = *reading;
    enum deadline_thread_result result = deadline_thread_run(&worker, deadline_ns);
    if (result == WORK_LATE)
        return;
    if (result == WORK_NO_THREAD)
        ask_nvml();
    *reading = job.reading;
    deadline_thread_release(&worker);
}

void gather_nvml_reset_in_child(void)
{
    deadline_thread_release(&worker);
}
