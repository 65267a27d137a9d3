/* Changes a setting of the running shim, so that one process can be timed with and without it. */
#include "base/settings.h"

#include <string.h>

__attribute__((visibility("default"))) bool switch_setting(struct settings *settings,
                                                           const char *variable, const char *value);

bool switch_setting(struct settings *settings, const char *variable, const char *value)
{
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (strcmp(setting_table[i].variable, variable) == 0)
            return !setting_parse(&setting_table[i], value, settings);
    }
    return false;
}
