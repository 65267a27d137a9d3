/* What the driver says about a device. Called without the shim's lock; no context is created. */
#ifndef SHIM_TRACK_DEVICE_H
#define SHIM_TRACK_DEVICE_H

#include "format/records.h"

void device_identify(struct device_record *device); /* by its ordinal */
/* Of the current context's device; UNKNOWN without a context that answers. */
int64_t device_free_bytes(void);
/* cuMemGetInfo, with its status, and with the figures that the program would get. */
int device_read_memory(size_t *free_bytes, size_t *total_bytes);
/* Set under CUWHY_GPU_MEMORY, before any question. */
extern void (*device_shrink_memory)(size_t *free_bytes, size_t *total_bytes);

#endif
