/* The view on a terminal: its keys, its scrolling and its pace. */
#ifndef TOOLS_COMMANDS_TOP_SCREEN_H
#define TOOLS_COMMANDS_TOP_SCREEN_H

#include "job/live.h"

/* Returns when the user quits. False at once if there is no terminal for it. */
bool screen_show(struct live *live);

#endif
