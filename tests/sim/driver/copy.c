/* Copies and fills. */
#include "driver.h"

#include <string.h>

struct copy {
    struct work work;
    void *to;
    const void *from;
    size_t bytes;
};

struct fill {
    struct work work;
    char *to;
    unsigned value;
    size_t value_bytes;
    size_t count;
};

static void run_copy(const struct work *work)
{
    const struct copy *copy = (const struct copy *)work;
    memmove(copy->to, copy->from, copy->bytes);
}

static void run_fill(const struct work *work)
{
    const struct fill *fill = (const struct fill *)work;
    if (fill->value_bytes == 1) {
        memset(fill->to, (int)fill->value, fill->count);
        return;
    }
    for (size_t i = 0; i < fill->count; i++)
        memcpy(fill->to + i * sizeof fill->value, &fill->value, sizeof fill->value);
}

/* An address that the GPU doesn't know is taken for pageable host memory. */
static bool is_usable(CUdeviceptr address, size_t bytes)
{
    return address && (!region_overlapping(address, 1) || region_covers(address, bytes));
}

static CUresult start_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    if (bytes == 0)
        return CUDA_SUCCESS;
    REQUIRE(is_usable(to, bytes) && is_usable(from, bytes), INVALID_VALUE);
    struct copy copy = {{.size = sizeof copy, .run = run_copy}, (void *)to, (void *)from, bytes};
    return stream_submit(stream, &copy.work);
}

static CUresult copy_and_wait(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    TRY(start_copy(to, from, bytes, NULL));
    return context_finish(context_current());
}

static CUresult start_fill(CUdeviceptr to, unsigned value, size_t value_bytes, size_t count,
                           CUstream stream)
{
    if (count == 0)
        return CUDA_SUCCESS;
    REQUIRE(region_covers(to, saturating_product(value_bytes, count)), INVALID_VALUE);
    struct fill fill = {
        {sizeof fill, run_fill, {(void *)to}}, (char *)to, value, value_bytes, count};
    return stream_submit(stream, &fill.work);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    ENTER(NEEDS_NO_CAPTURE);
    return copy_and_wait(to, from, bytes);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes)
{
    ENTER(NEEDS_NO_CAPTURE);
    REQUIRE(region_covers(to, bytes), INVALID_VALUE);
    return copy_and_wait(to, (CUdeviceptr)from, bytes);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes)
{
    ENTER(NEEDS_NO_CAPTURE);
    REQUIRE(region_covers(from, bytes), INVALID_VALUE);
    return copy_and_wait((CUdeviceptr)to, from, bytes);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    ENTER(NEEDS_NO_CAPTURE);
    REQUIRE(region_covers(to, bytes) && region_covers(from, bytes), INVALID_VALUE);
    return copy_and_wait(to, from, bytes);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    return start_copy(to, from, bytes, stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(region_covers(to, bytes), INVALID_VALUE);
    return start_copy(to, (CUdeviceptr)from, bytes, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(region_covers(from, bytes), INVALID_VALUE);
    return start_copy((CUdeviceptr)to, from, bytes, stream);
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count)
{
    ENTER(NEEDS_NO_CAPTURE);
    return start_fill(to, value, sizeof value, count, NULL);
}

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count)
{
    ENTER(NEEDS_NO_CAPTURE);
    return start_fill(to, value, sizeof value, count, NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    return start_fill(to, value, sizeof value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    return start_fill(to, value, sizeof value, count, stream);
}
