/* What shows that XLA's messages come from JAX, and JAX's settings. Its old releases have
 * TensorFlow's paths in their messages. */
#include "cuda/frameworks/variables.h"
#include "logs/programs/program.h"

static const struct message messages[] = {
    ROW("XLA backend will use up to ~ on device {number} for BFC", ROLE_CLUE,
        .setting = JAX_PREALLOCATE "=false"),
    SIGN("org_tensorflow/tensorflow/"),
    SIGN("external/xla/"),
    SIGN("jaxlib.xla"),
    SIGN("jax.errors"),
    SIGN("jax/_src"),
    SIGN("import jax"),
    VARIABLE(JAX_PREALLOCATE, "false", .setting = JAX_PREALLOCATE "=false"),
    VARIABLE(JAX_FRACTION, "{fraction}", .setting = JAX_FRACTION "="),
    VARIABLE(JAX_OLD_FRACTION, "{fraction}", .is_sign = true),
    WARNS("but a CUDA-enabled jaxlib is not installed", CPU_ONLY_BUILD, LIKELY,
          .fix = "Install JAX with its CUDA plugin: pip install -U 'jax[cuda12]'"),
    WARNS("but JAX was built against version", LIBRARY_MISMATCH, LIKELY),
    WARNS("Outdated cu~ installation found", LIBRARY_MISMATCH, LIKELY),
    WARNS("Unable to load cu~. Is it installed", LIBRARY_MISSING, LIKELY),
};

const struct program program_jax = {
    MESSAGES(messages),
    .framework = &framework_jax,
};
