/* As LD_AUDIT, it holds the loader up when it has mapped NVML and not yet relocated it. */
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define DELAY_US 300000

static bool is_loading;

unsigned la_version(unsigned version)
{
    return version;
}

unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    (void)lmid;
    (void)cookie;
    is_loading |= strstr(map->l_name, "libnvidia-ml") != NULL;
    return 0;
}

void la_activity(uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    if (flag == LA_ACT_CONSISTENT && is_loading) {
        is_loading = false;
        usleep(DELAY_US);
    }
}
