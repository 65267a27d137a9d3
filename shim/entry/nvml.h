/* NVML's two questions for a card's memory, as the program asks them: linked, or through dlsym.
 * Without CUWHY_GPU_MEMORY they are passed on untouched. */
#ifndef SHIM_ENTRY_NVML_H
#define SHIM_ENTRY_NVML_H

#include <stdbool.h>
#include <string.h>

#define NVML_FIRST_SYMBOL "nvmlDeviceGetMemoryInfo"
#define NVML_SECOND_SYMBOL NVML_FIRST_SYMBOL "_v2"

/* A sanitizer calls dlsym before it is ready. So this is built as a part of the resolver, and the
 * names that a sanitizer asks for never reach strcmp, which it intercepts. */
static inline bool nvml_is_hooked(const char *name)
{
    return name[0] == 'n' && name[1] == 'v' &&
           (strcmp(name, NVML_FIRST_SYMBOL) == 0 || strcmp(name, NVML_SECOND_SYMBOL) == 0);
}

/* What dlsym is to answer, having found `real` for such a name. */
void *nvml_wrap(const char *name, void *real);

#endif
