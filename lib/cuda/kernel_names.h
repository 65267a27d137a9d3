/* A kernel's name for people, from its symbol. The shim has no demangler, and a whole name can fill
 * a screen. A symbol ends at a NUL or a blank, and may be any text. Pure. */
#ifndef LIB_CUDA_KERNEL_NAMES_H
#define LIB_CUDA_KERNEL_NAMES_H

struct kernel_name {
    char text[112];
};

/* Without namespaces and parameters: "reduce<float, 4>". Template arguments that are not so plain
 * are folded to the name that tells most: "vectorized_elementwise_kernel<..CUDAFunctor_add..>". */
struct kernel_name kernel_name_of(const char *symbol);
/* Without template arguments too. */
struct kernel_name kernel_bare_name(const char *symbol);

#endif
