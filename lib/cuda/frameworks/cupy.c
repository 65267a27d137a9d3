/* CuPy. */
#include "cuda/frameworks/framework.h"

#include <inttypes.h>

#define LIMIT "CUPY_GPU_MEMORY_LIMIT"

/* "50%", or a number of bytes. */
static int64_t pool_limit_bytes(struct variables variables, int64_t total_bytes)
{
    const char *at = variables_get(variables, LIMIT);
    if (!at)
        return 0;
    double bytes = text_read_decimal(&at);
    if (*at == '%')
        bytes *= (double)total_bytes / 100;
    return bytes > 0 && bytes < (double)total_bytes ? (int64_t)bytes : 0;
}

static void advise(enum advice_topic topic, const struct situation *situation,
                   struct advice *advice)
{
    if (topic == ADVICE_LARGER_POOL && variables_get(situation->variables, LIMIT))
        ADVISE(advice, "Set " LIMIT "=%" PRId64 "%%, or unset it", situation->percent);
    else if (topic == ADVICE_LARGER_POOL)
        ADVISE(advice,
               "Raise the pool's limit with set_limit(fraction=0.%02" PRId64 "), or set none",
               situation->percent);
    else if (topic == ADVICE_FLUSH)
        ADVISE(advice, "Call cupy.get_default_memory_pool().free_all_blocks() before this");
    else if (topic == ADVICE_LOG_FLUSH || topic == ADVICE_LOG_FRAGMENTATION)
        ADVISE(advice, "Call cupy.get_default_memory_pool().free_all_blocks() before that call");
}

const struct framework framework_cupy = {
    .name = "CuPy",
    .id = "cupy",
    .owner = CUWHY_OWNER_CUPY,
    .library_marks = "/cupy_backends/ /cupy/cuda/",
    .packages = {{"cupy/", "CuPy"}, {"cupyx/", ""}, {"cupy_backends/", ""}},
    .is_run_from_python = true,
    .variables = {LIMIT},
    .allocator = ALLOCATOR_CACHING,
    .allocator_name = "CuPy's pool",
    .cache_name = "CuPy's pool",
    .device_flush = {"cupy", "get_default_memory_pool", "free_all_blocks"},
    .host_flush = {"cupy", "get_default_pinned_memory_pool", "free_all_blocks"},
    .pool_limit_bytes = pool_limit_bytes,
    .advise = advise,
};
