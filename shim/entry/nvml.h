/* NVML's two questions for a card's memory, as the program asks them: linked, or through dlsym.
 * Without CUWHY_GPU_MEMORY they are passed on untouched. */
#ifndef SHIM_ENTRY_NVML_H
#define SHIM_ENTRY_NVML_H

#include <stdbool.h>

bool nvml_is_hooked(const char *name);
/* What dlsym is to answer, having found `real` for such a name. */
void *nvml_wrap(const char *name, void *real);

#endif
