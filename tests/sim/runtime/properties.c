/* What cudart says of a device, in the layout of CUDA 10 to 12. */
#include "../machine/release.h"
#include "../machine/settings.h"
#include "runtime.h"

/* The start of cudaDeviceProp. The caller's is longer, and its rest is left as it was. */
struct properties {
    char name[256];
    char identifiers[32];
    size_t total_bytes, shared_bytes_per_block;
    int registers_per_block, warp_size;
    size_t pitch_bytes;
    int threads_per_block, block_limits[3], grid_limits[3], clock_khz;
    size_t constant_bytes;
    int major, minor;
    char textures[20];
    int multiprocessors;
    char limits[216];
    int memory_clock_khz, bus_bits, cache_bytes;
#if RUNTIME_VERSION >= 11000
    int persisting_cache_bytes;
#endif
    int threads_per_multiprocessor;
};

#if RUNTIME_VERSION >= 12000
#define cudaGetDeviceProperties cudaGetDeviceProperties_v2
#endif

cudaError_t cudaGetDeviceProperties(struct properties *properties, int device);
cudaError_t cudaDeviceGetAttribute(int *value, CUdevice_attribute attribute, int device);
cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest);

cudaError_t cudaGetDeviceProperties(struct properties *properties, int device)
{
    size_t total_bytes = 0;
    CUresult status = runtime_start();
    if (status == CUDA_SUCCESS)
        status = driver.cuDeviceTotalMem(&total_bytes, device);
    if (status != CUDA_SUCCESS)
        return runtime_report(status);
    *properties = (struct properties){
        .name = CARD_NAME,
        .total_bytes = total_bytes,
        .shared_bytes_per_block = SHARED_BYTES_PER_BLOCK,
        .warp_size = WARP_SIZE,
        .threads_per_block = THREADS_PER_BLOCK,
        .clock_khz = CLOCK_KHZ,
        .major = settings_get()->capability_major,
        .minor = settings_get()->capability_minor,
        .multiprocessors = MULTIPROCESSORS,
        .memory_clock_khz = MEMORY_CLOCK_KHZ,
        .bus_bits = MEMORY_BUS_BITS,
        .threads_per_multiprocessor = THREADS_PER_MULTIPROCESSOR,
    };
    return cudaSuccess;
}

/* Its attributes have the driver's numbers. */
cudaError_t cudaDeviceGetAttribute(int *value, CUdevice_attribute attribute, int device)
{
    CUresult status = runtime_start();
    return runtime_report(status ? status : driver.cuDeviceGetAttribute(value, attribute, device));
}

/* All streams are equal here. */
cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    *least = *greatest = 0;
    return cudaSuccess;
}
