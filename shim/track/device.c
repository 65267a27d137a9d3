#include "track/device.h"

#include "core/driver.h"
#include "core/process.h"
#include "cuda/names.h"

void (*device_shrink_memory)(size_t *free_bytes, size_t *total_bytes);

void device_identify(struct device_record *device)
{
    int ordinal = (int)device->ordinal;
    if (DRIVER_CALL(cuDeviceGetName, device->name, sizeof(device->name) - 1, ordinal) != 0)
        device->name[0] = '\0';
    size_t total_bytes;
    device->total_bytes =
        DRIVER_CALL(cuDeviceTotalMem_v2, &total_bytes, ordinal) ? UNKNOWN : (int64_t)total_bytes;
    int64_t limit_bytes = process_settings()->gpu_memory_bytes;
    device->real_bytes = UNKNOWN;
    if (limit_bytes > 0 && limit_bytes < device->total_bytes) {
        device->real_bytes = device->total_bytes;
        device->total_bytes = limit_bytes;
    }
    unsigned char uuid[UUID_BYTES];
    if (DRIVER_CALL(cuDeviceGetUuid_v2, uuid, ordinal) &&
        DRIVER_CALL(cuDeviceGetUuid, uuid, ordinal))
        return;
    device_uuid_text(uuid, device->uuid, sizeof(device->uuid));
}

int device_read_memory(size_t *free_bytes, size_t *total_bytes)
{
    int status = DRIVER_CALL(cuMemGetInfo_v2, free_bytes, total_bytes);
    if (status == 0 && device_shrink_memory)
        device_shrink_memory(free_bytes, total_bytes);
    return status;
}

int64_t device_free_bytes(void)
{
    size_t free_bytes;
    size_t total_bytes;
    return device_read_memory(&free_bytes, &total_bytes) ? UNKNOWN : (int64_t)free_bytes;
}
