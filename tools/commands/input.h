/* What `report`, `export` and `top` read. Each says what is wrong before it returns false. */
#ifndef TOOLS_COMMANDS_INPUT_H
#define TOOLS_COMMANDS_INPUT_H

#include "job/live.h"

/* With no paths, the latest run in the default folder. */
bool input_load(struct runs *runs, char *const *paths, size_t count);
/* With no paths, the default folder. `may_wait` lets a path be missing. Close `live` either way. */
bool input_follow(struct live *live, char *const *paths, size_t count, size_t ended_limit,
                  bool may_wait);
bool input_add_debug_folder(const char *folder);

#endif
