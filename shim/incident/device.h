/* A device's state at an incident, from the driver and NVML. Called without the shim's lock. It
 * needs no heap, and creates no context. */
#ifndef SHIM_INCIDENT_DEVICE_H
#define SHIM_INCIDENT_DEVICE_H

#include "system/gather.h"

/* The ordinal and has_context are set beforehand, and free_bytes if it was read at the refusal. */
void gather_device(struct evidence *evidence, bool is_current, struct scratch *scratch);
/* Set under CUWHY_GPU_MEMORY. It gets the evidence once NVML has been read. */
extern void (*gather_device_amend)(struct device_evidence *device);

#endif
