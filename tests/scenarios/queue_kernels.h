/* Kernels for programs whose GPU runs behind the host. A real GPU runs their code, and the
 * simulated one reads their comments. */
#ifndef SCENARIO_QUEUE_KERNELS_H
#define SCENARIO_QUEUE_KERNELS_H

#include "common.h"

/* increment(counter) is harmless, and scatter(counter), given NULL, makes an illegal access.
 * spin(flag) runs until the flag is set. On a real GPU it gives up after 25 s. */
#define INCREMENT_PTX(name)                           \
    ".visible .entry " name "(.param .u64 counter)\n" \
    "{\n"                                             \
    "    // increments its pointer\n"                 \
    "    .reg .b64 %counter;\n"                       \
    "    .reg .b32 %value;\n"                         \
    "    ld.param.u64 %counter, [counter];\n"         \
    "    ld.global.u32 %value, [%counter];\n"         \
    "    add.u32 %value, %value, 1;\n"                \
    "    st.global.u32 [%counter], %value;\n"         \
    "    ret;\n"                                      \
    "}\n"

/* clang-format off */
static const char queue_ptx[] =
    ".version 7.0\n"
    ".target sm_75\n"
    ".address_size 64\n"
    INCREMENT_PTX("increment")
    INCREMENT_PTX("scatter")
    ".visible .entry spin(.param .u64 flag)\n"
    "{\n"
    "    // spins until its flag is set\n"
    "    .reg .pred %stop;\n"
    "    .reg .b32 %value;\n"
    "    .reg .b64 %flag, %now, %end;\n"
    "    ld.param.u64 %flag, [flag];\n"
    "    mov.u64 %end, %globaltimer;\n"
    "    add.u64 %end, %end, 25000000000;\n"
    "again:\n"
    "    ld.volatile.global.u32 %value, [%flag];\n"
    "    setp.ne.u32 %stop, %value, 0;\n"
    "    @%stop bra done;\n"
    "    mov.u64 %now, %globaltimer;\n"
    "    setp.gt.u64 %stop, %now, %end;\n"
    "    @!%stop bra again;\n"
    "done:\n"
    "    ret;\n"
    "}\n";
/* clang-format on */

/* A macro, so that the launch's line is the caller's. */
#define LAUNCH(kernel, stream, pointer) \
    cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&(void *){pointer}}, NULL)

/* A word of host memory that kernels can reach under the same address. It starts at 0. */
static inline unsigned *new_shared_word(void)
{
    unsigned *word;
    MUST(cuMemHostAlloc((void **)&word, sizeof *word, CU_MEMHOSTALLOC_DEVICEMAP));
    *word = 0;
    return word;
}

static inline void set_flag(unsigned *flag)
{
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
}

#endif
