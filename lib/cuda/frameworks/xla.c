/* XLA and JAX. In a process, XLA's own libraries are JAX's, as TensorFlow links its copy in. In a
 * log, XLA's messages may come from either, and only other lines can show that it is JAX. */
#include "cuda/frameworks/framework.h"
#include "cuda/frameworks/variables.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define ALLOCATOR "XLA_PYTHON_CLIENT_ALLOCATOR"

/* These read the variables as jaxlib's xla_client.py does. An empty one counts as unset. */
static bool is_set(const char *value)
{
    return value && value[0];
}

static bool is_false(const char *value)
{
    return value &&
           (strcmp(value, "false") == 0 || strcmp(value, "False") == 0 || strcmp(value, "0") == 0);
}

static bool backs_off(variable_reader *read)
{
    const char *name = read(ALLOCATOR);
    return !name || strcasecmp(name, "default") == 0 || strcasecmp(name, "bfc") == 0;
}

static bool lacks_pool(struct variables variables)
{
    const char *name = variables_get(variables, ALLOCATOR);
    return name && strcasecmp(name, "platform") == 0;
}

/* In jaxlib 0.12 the default fraction is only the first region. One that is set is still a cap. */
static bool extends(variable_reader *read)
{
    return !is_set(read(JAX_FRACTION)) && !is_set(read(JAX_OLD_FRACTION));
}

static bool preallocates(variable_reader *read)
{
    return !is_false(read(JAX_PREALLOCATE));
}

static bool pool_grows(struct variables variables)
{
    return is_false(variables_get(variables, JAX_PREALLOCATE));
}

/* JAX refuses to start with both of its variables set, so name the one in use. */
static const char *fraction_name(struct variables variables)
{
    return variables_get(variables, JAX_FRACTION) ? JAX_FRACTION : JAX_OLD_FRACTION;
}

static void advise_xla(enum advice_topic topic, const struct situation *situation,
                       struct advice *advice)
{
    if (topic == ADVICE_SMALLER_POOL && lacks_pool(situation->variables))
        ADVISE(advice, "Use a smaller batch or model, as " ALLOCATOR " leaves no pool to shrink");
    else if (topic == ADVICE_SMALLER_POOL)
        ADVISE(advice, "Set %s=0.%02" PRId64 " or less%s", fraction_name(situation->variables),
               situation->percent,
               pool_grows(situation->variables) ? "" : ", or " JAX_PREALLOCATE "=false");
    else if (topic == ADVICE_LARGER_POOL)
        ADVISE(advice, "Set %s=0.%02" PRId64, fraction_name(situation->variables),
               situation->percent);
    else if (topic == ADVICE_FRAGMENTATION && pool_grows(situation->variables))
        ADVISE(advice, "Unset " JAX_PREALLOCATE ", so that the pool is one piece");
}

static void advise_jax(enum advice_topic topic, const struct situation *situation,
                       struct advice *advice)
{
    if (topic == ADVICE_LOG_SMALLER_POOL)
        ADVISE(advice, "Set %s%s=0.%02" PRId64 " or less",
               pool_grows(situation->variables) ? "" : JAX_PREALLOCATE "=false, or ",
               fraction_name(situation->variables), situation->percent);
    else if (topic == ADVICE_LOG_GROWTH)
        ADVISE(advice, JAX_PREALLOCATE "=false");
    else if (topic == ADVICE_LOG_FRACTION_NAME)
        ADVISE(advice, "%s", fraction_name(situation->variables));
}

const struct framework framework_xla = {
    .name = "XLA",
    .id = "xla",
    .owner = CUWHY_OWNER_XLA,
    .library_marks = "xla_cuda_plugin xla_extension pjrt_c_api_gpu libjax_common /jaxlib/",
    .packages = {{"jax/", "JAX"}, {"jaxlib/", ""}},
    .is_run_from_python = true,
    .has_packaged_cudnn = true,
    .variables = {JAX_FRACTION, JAX_OLD_FRACTION, JAX_PREALLOCATE, ALLOCATOR},
    .allocator = ALLOCATOR_BFC,
    .allocator_name = "XLA's pool",
    .sizing = {.backs_off = backs_off,
               .preallocates = preallocates,
               .extends = extends,
               .fraction_variables = {JAX_FRACTION, JAX_OLD_FRACTION},
               .default_fraction = 0.75},
    .pool_grows = pool_grows,
    .lacks_pool = lacks_pool,
    .advise = advise_xla,
};

const struct framework framework_jax = {
    .name = "JAX",
    .id = "jax",
    .built_on = &framework_xla,
    .has_packaged_cudnn = true,
    .allocator = ALLOCATOR_BFC,
    .pool_grows = pool_grows,
    .advise = advise_jax,
};
