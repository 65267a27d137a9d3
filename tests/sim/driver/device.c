/* Start-up, and the cards that CUDA_VISIBLE_DEVICES lets this process see. */
#include "driver.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* With a context's share, these make `ulimit -n 12` fail in cuInit and `ulimit -n 24` at the
 * context, and a bare context map 13.6 GiB. */
#define INIT_FILES 10
#define INIT_ADDRESS_BYTES (13312 * MIB)

static int cards[MAX_CARDS];
static int device_count;
static bool started;

bool device_driver_started(void)
{
    return started;
}

bool device_exists(CUdevice device)
{
    return device >= 0 && device < device_count;
}

int device_card(CUdevice device)
{
    return cards[device];
}

size_t device_total_bytes(CUdevice device)
{
    return settings_get()->card_bytes[cards[device]] - settings_get()->reserved_bytes;
}

/* The card that an index or an unambiguous start of a UUID names, or -1. */
static int card_named(const char *name, size_t length)
{
    char *end;
    long index = strtol(name, &end, 10);
    if (end != name)
        return index >= 0 && index < settings_get()->card_count ? (int)index : -1;
    int found = -1;
    for (int card = 0; card < settings_get()->card_count; card++) {
        char uuid[UUID_TEXT_SIZE];
        settings_uuid_text(strncmp(name, "MIG-", 4) == 0 ? settings_instance_of(card) : card, uuid);
        if (length <= strlen("GPU-") || strncmp(uuid, name, length) != 0)
            continue;
        if (found >= 0)
            return -1;
        found = card;
    }
    return found;
}

/* As in the real driver, the list ends at its first bad entry, and a repeat is an error. */
static CUresult choose_cards(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    device_count = 0;
    for (; !list && device_count < settings_get()->card_count; device_count++)
        cards[device_count] = device_count;
    while (list && *list) {
        size_t length = strcspn(list, ",");
        int card = card_named(list, length);
        if (card < 0)
            break;
        for (int i = 0; i < device_count; i++)
            REQUIRE(cards[i] != card, INVALID_DEVICE);
        cards[device_count++] = card;
        list += length + (list[length] == ',');
    }
    REQUIRE(device_count > 0, NO_DEVICE);
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    static struct footprint footprint;
    static pid_t first_pid;
    ENTER(NEEDS_NOTHING);
    REQUIRE(flags == 0, INVALID_VALUE);
    /* Driver 580 knows a child by its PID, so also one for which no fork handler ran. Where the
     * parent found no device, it crashes. */
    bool is_child = first_pid && first_pid != getpid();
    if (is_child && device_count == 0)
        raise(SIGSEGV);
    REQUIRE(!is_child || !started, NOT_INITIALIZED);
    if (started)
        return CUDA_SUCCESS;
    REQUIRE(!settings_get()->driver_mismatch, SYSTEM_DRIVER_MISMATCH);
    REQUIRE(settings_get()->loss != LOST_FROM_START, UNKNOWN);
    first_pid = getpid();
    kernel_read_environment();
    TRY(choose_cards());
    /* A driver that can't open its device files says that there is no device. */
    REQUIRE(accounts_open(), NO_DEVICE);
    CUresult status = host_take(&footprint, INIT_FILES, INIT_ADDRESS_BYTES);
    REQUIRE(status != CUDA_ERROR_OPERATING_SYSTEM, NO_DEVICE);
    REQUIRE(status == CUDA_SUCCESS, OUT_OF_MEMORY);
    started = true;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    ENTER(NEEDS_NOTHING);
    REQUIRE(version, INVALID_VALUE);
    *version = settings_get()->driver_version;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER(NEEDS_INIT);
    REQUIRE(count, INVALID_VALUE);
    *count = device_count;
    return CUDA_SUCCESS;
}

static CUresult check_query(const void *answer, CUdevice device)
{
    REQUIRE(answer, INVALID_VALUE);
    REQUIRE(device_exists(device), INVALID_DEVICE);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(device, ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(name, device));
    REQUIRE(size > 0, INVALID_VALUE);
    snprintf(name, size, "%s", CARD_NAME);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *id, int size, CUdevice device)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(id, device));
    REQUIRE(size > 0, INVALID_VALUE);
    snprintf(id, size, "0000:%02X:00.0", 1 + cards[device]);
    return CUDA_SUCCESS;
}

/* Only the second version tells a MIG instance from its card. */
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(uuid, device));
    settings_uuid(cards[device], (unsigned char *)uuid->bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(uuid, device));
    settings_uuid(settings_instance_of(cards[device]), (unsigned char *)uuid->bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(bytes, device));
    *bytes = device_total_bytes(device);
    return CUDA_SUCCESS;
}

/* Attributes that are not listed read as 0. */
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(value, device));
    const int values[] = {
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = THREADS_PER_BLOCK,
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = WARP_SIZE,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = CLOCK_KHZ,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = MULTIPROCESSORS,
        [CU_DEVICE_ATTRIBUTE_INTEGRATED] = settings_get()->unified,
        [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_MODE] = settings_get()->compute_mode,
        [CU_DEVICE_ATTRIBUTE_PCI_BUS_ID] = 1 + cards[device],
        [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = MEMORY_CLOCK_KHZ,
        [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = MEMORY_BUS_BITS,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = THREADS_PER_MULTIPROCESSOR,
        [CU_DEVICE_ATTRIBUTE_NUMA_CONFIG] = settings_get()->numa,
        [CU_DEVICE_ATTRIBUTE_MPS_ENABLED] = settings_get()->mps,
        [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = settings_get()->capability_major,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = settings_get()->capability_minor,
        [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
        [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1,
    };
    *value = (size_t)attribute < COUNT_OF(values) ? values[attribute] : 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(major, device));
    TRY(check_query(minor, device));
    *major = settings_get()->capability_major;
    *minor = settings_get()->capability_minor;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetProperties(CUdevprop *properties, CUdevice device)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(properties, device));
    *properties = (CUdevprop){.maxThreadsPerBlock = THREADS_PER_BLOCK,
                              .sharedMemPerBlock = SHARED_BYTES_PER_BLOCK,
                              .SIMDWidth = WARP_SIZE,
                              .clockRate = CLOCK_KHZ};
    return CUDA_SUCCESS;
}
