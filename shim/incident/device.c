#include "incident/device.h"

#include "base/text.h"
#include "core/driver.h"
#include "cuda/abi.h"
#include "track/device.h"

#include <stdlib.h>
#include <string.h>

/* With fewer, it fails half way, and may keep those that it got from the program. */
#define FILES_FOR_NVML 8
/* The drivers that first knew these attributes. An older one would log our question as an error. */
#define NUMA_CONFIG_SINCE 12020
#define MPS_ENABLED_SINCE 12030

void (*gather_device_amend)(struct device_evidence *device);

/* Returns what is free now. */
static int64_t ask_context(struct device_evidence *device)
{
    size_t free_bytes;
    size_t total_bytes;
    device->context_code = device_read_memory(&free_bytes, &total_bytes);
    if (device->context_code != 0)
        return UNKNOWN;
    device->has_context = true;
    device->total_bytes = (int64_t)total_bytes;
    return (int64_t)free_bytes;
}

static void take_from_nvml(struct device_evidence *device, const struct device_evidence *read)
{
    device->nvml = read->nvml;
    device->nvml_code = read->nvml_code;
    device->reserved_bytes = read->reserved_bytes;
    device->card_free_bytes = read->free_bytes;
    device->whole_card_bytes = read->whole_card_bytes;
    device->is_mig_slice = read->is_mig_slice;
    device->lost_index = read->lost_index;
    device->compute_mode = read->compute_mode;
    device->ecc_errors = read->ecc_errors;
    device->holder_count = read->holder_count;
    device->more_holders = read->more_holders;
    device->more_holder_bytes = read->more_holder_bytes;
    memcpy(device->holders, read->holders, sizeof(device->holders));
    if (!KNOWN(device->total_bytes))
        device->total_bytes = read->total_bytes;
    /* An older NVML counts the reserved memory as used, and so does not tell it. */
    else if (!KNOWN(device->reserved_bytes) && read->total_bytes > device->total_bytes)
        device->reserved_bytes = read->total_bytes - device->total_bytes;
}

static int64_t attribute_of(const struct device_evidence *device, int attribute)
{
    int value;
    return DRIVER_CALL(cuDeviceGetAttribute, &value, attribute, (int)device->ordinal) ? UNKNOWN
                                                                                      : value;
}

static void read_attributes(struct device_evidence *device, struct scratch *scratch)
{
    device->is_integrated = attribute_of(device, CU_DEVICE_ATTRIBUTE_INTEGRATED);
    device->compute_capability =
        10 * attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
        attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    if (driver_version() >= NUMA_CONFIG_SINCE)
        device->is_numa_node = attribute_of(device, CU_DEVICE_ATTRIBUTE_NUMA_CONFIG);
    if (driver_version() >= MPS_ENABLED_SINCE)
        device->uses_mps = attribute_of(device, CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
    char address[32];
    TEXT_SET(address, "%08x:%02x:%02x.0",
             (unsigned)attribute_of(device, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
             (unsigned)attribute_of(device, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
             (unsigned)attribute_of(device, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID));
    gather_device_cgroup(address, device, scratch);
}

/* The driver has not started, though it was not told to hide every GPU. */
static bool may_have_lost_gpu(const struct evidence *evidence)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return !KNOWN(evidence->start.visible_devices) &&
           (!visible || (visible[0] && visible[0] != '-'));
}

void gather_device(struct evidence *evidence, bool is_current, struct scratch *scratch)
{
    struct device_evidence *device = &evidence->device;
    int count;
    if (DRIVER_CALL(cuDeviceGetCount, &count) == 0)
        evidence->start.visible_devices = count;
    if (KNOWN(evidence->start.visible_devices) &&
        device->ordinal >= evidence->start.visible_devices)
        device->ordinal = UNKNOWN;
    struct device_record identity = {.ordinal = device->ordinal, .total_bytes = UNKNOWN};
    if (KNOWN(device->ordinal))
        device_identify(&identity);
    TEXT_COPY(device->name, identity.name);
    TEXT_COPY(device->uuid, identity.uuid);
    device->total_bytes = identity.total_bytes;
    if (identity.name[0])
        read_attributes(device, scratch);
    int64_t free_bytes = is_current ? ask_context(device) : UNKNOWN;

    _Static_assert(sizeof(struct nvml_reading) <= sizeof(*scratch), "it lies in the scratch");
    struct nvml_reading *reading = (struct nvml_reading *)scratch;
    const struct host_evidence *host = &evidence->host;
    if (KNOWN(host->open_files) && host->file_limit - host->open_files < FILES_FOR_NVML)
        *reading = gather_no_nvml(NVML_NO_DESCRIPTORS);
    else
        gather_nvml(device->uuid, may_have_lost_gpu(evidence), reading);
    take_from_nvml(device, &reading->device);
    if (gather_device_amend)
        gather_device_amend(device);
    evidence->start.node_devices = reading->node_devices;
    if (!KNOWN(free_bytes))
        free_bytes = device->card_free_bytes;
    if (!KNOWN(device->free_bytes))
        device->free_bytes = free_bytes;
    else if (KNOWN(free_bytes))
        device->returned_bytes = max_of(0, free_bytes - device->free_bytes);
    gather_holder_names(evidence, scratch);
}
