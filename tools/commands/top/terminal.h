/* The terminal, through ncurses. It is given back as it was found, however the command ends. */
#ifndef TOOLS_COMMANDS_TOP_TERMINAL_H
#define TOOLS_COMMANDS_TOP_TERMINAL_H

#include "views/top/sheet.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>

/* In place of a key. */
enum {
    TERMINAL_TIMEOUT = ERR,
    TERMINAL_ENDED = ERR - 1, /* by a signal, or as the terminal is gone */
};

/* False if there is no terminal that can move its cursor. It says why only if there is one. */
bool terminal_open(void);
/* A character or one of ncurses's KEY_ codes, which include KEY_RESIZE. */
int terminal_read_key(int64_t wait_ns);
/* A row may be NULL, which leaves the line empty. refresh() shows it. */
void terminal_draw(int line, const struct row *row, bool is_reversed);
/* If a signal has ended the view, the command now dies of it. */
void terminal_close(void);

#endif
