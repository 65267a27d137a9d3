/* Where the calling thread launches from. It is called inside a wrapper, without the shim's lock,
 * and takes that only for a place that is new. It leaves errno alone. */
#ifndef SHIM_STACKS_LAUNCH_SITE_H
#define SHIM_STACKS_LAUNCH_SITE_H

#include <stdint.h>

struct launch_site {
    uint16_t stack; /* its ID, or 0 */
    uint16_t line;  /* changes with the user's line; only to be compared */
};

/* `subject` only helps to tell places apart quickly. */
struct launch_site launch_site_find(uintptr_t subject);
void launch_site_reset_in_child(void);

#endif
