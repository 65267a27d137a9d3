/* Copies and fills. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>

struct copy {
    struct work work;
    void *to;
    const void *from; /* or NULL, and the bytes follow */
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
    memmove(copy->to, copy->from ? copy->from : copy + 1, copy->bytes);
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

/* The program may reuse pageable memory as soon as the call returns, so a late copy keeps its own.
 */
static CUresult submit_staged(struct copy copy, CUstream stream)
{
    copy.work.size += round_up(copy.bytes, sizeof(max_align_t));
    struct copy *staged = calloc(1, copy.work.size);
    REQUIRE(staged, OUT_OF_MEMORY);
    *staged = copy;
    staged->from = NULL;
    memcpy(staged + 1, copy.from, copy.bytes);
    CUresult status = stream_submit(stream, &staged->work);
    free(staged);
    return status;
}

static void *if_known(CUdeviceptr address)
{
    return region_overlapping(address, 1) ? (void *)address : NULL;
}

static CUresult start_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    if (bytes == 0)
        return CUDA_SUCCESS;
    REQUIRE(is_usable(to, bytes) && is_usable(from, bytes), INVALID_VALUE);
    TRY(stream_check(stream));
    struct copy copy = {
        {.size = sizeof copy, .run = run_copy, .buffers = {if_known(to), if_known(from)}},
        (void *)to,
        (void *)from,
        bytes};
    if (graph_of(stream))
        return stream_submit(stream, &copy.work);
    struct queue queue = stream_queue(stream);
    if (!copy.work.buffers[1] && queue_is_busy(queue))
        TRY(submit_staged(copy, stream));
    else
        TRY(stream_submit(stream, &copy.work));
    /* A copy into pageable memory blocks, whatever the call's name. */
    return copy.work.buffers[0] ? CUDA_SUCCESS : queue_finish(queue);
}

static CUresult copy_and_wait(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    TRY(start_copy(to, from, bytes, NULL));
    return queue_finish(stream_queue(NULL));
}

static CUresult start_fill(CUdeviceptr to, unsigned value, size_t value_bytes, size_t count,
                           CUstream stream)
{
    if (count == 0)
        return CUDA_SUCCESS;
    REQUIRE(region_covers(to, saturating_product(value_bytes, count)), INVALID_VALUE);
    struct fill fill = {{.size = sizeof fill, .run = run_fill, .buffers = {(void *)to}},
                        (char *)to,
                        value,
                        value_bytes,
                        count};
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
