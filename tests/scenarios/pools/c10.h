/* The imitation of PyTorch's native libraries. Any thread may call these. */
#ifndef SCENARIO_POOLS_C10_H
#define SCENARIO_POOLS_C10_H

#include <stdbool.h>
#include <stdint.h>

/* ---- libc10.so. Only the names differ between releases. */

#if defined(RELEASE_1_13)
#define USAGE_NAME "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE"
#define REFUSAL_NAME "_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE"
#elif defined(RELEASE_UNKNOWN)
#define USAGE_NAME "_ZN3c108profiler11reportUsageEPvlmmNS_6DeviceE"
#define REFUSAL_NAME "_ZN3c108profiler13reportRefusalElmmNS_6DeviceE"
#else
#define USAGE_NAME "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REFUSAL_NAME "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#endif

#define DEVICE_TYPE_CUDA 1

/* The low byte of `device` is its type, and the high one its index. */
void report_usage(void *address, int64_t bytes, int64_t allocated_bytes, int64_t reserved_bytes,
                  uint16_t device) __asm__(USAGE_NAME);
void report_refusal(int64_t bytes, int64_t allocated_bytes, int64_t reserved_bytes,
                    uint16_t device) __asm__(REFUSAL_NAME);
bool grad_mode_is_enabled(void) __asm__("_ZN3c108GradMode10is_enabledEv");
void c10_set_no_grad(bool is_set); /* for the calling thread */
/* A checksum of all that the two reports were given. */
uint64_t c10_reports(void);

/* ---- libc10_cuda.so */

struct block;

struct allocator_totals {
    int64_t allocated_bytes;
    int64_t peak_bytes;
    int64_t reserved_bytes;
    int64_t limit_bytes; /* 0 for none */
};

extern struct allocator_totals allocator_totals;

/* Before all else. A process has one device. Returns the size of its memory. */
int64_t allocator_start(int index);
/* It has one reference. NULL if there is no room. */
struct block *allocator_allocate(int64_t bytes);
int64_t allocator_block_bytes(const struct block *block);
void allocator_retain(struct block *block);
void allocator_release(struct block *block);
void allocator_empty_cache(void);
/* Leaves out the next report, as a release might that has another way to allocate. */
void allocator_skip_report(void);

/* ---- libtorch_cuda.so */

/* Allocates if it has `bytes`. Else it releases `block`, or without one what step `made_by` made.
 */
struct backward_step {
    int64_t bytes;
    struct block *block;
    int64_t made_by;
};

/* Runs them on the backward thread, and returns how many were done before a refusal. */
int64_t engine_run(struct backward_step *steps, int64_t count);
void engine_launch(void);
int engine_create_blas_handle(void);

#endif
