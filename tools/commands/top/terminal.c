#include "commands/top/terminal.h"

#include "base/log.h"
#include "util/common.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ncurses would wait a second to tell Escape from the start of an arrow key. */
#define ESCAPE_MS 100

static FILE *keyboard;
static volatile sig_atomic_t ending_signal;
static attr_t attributes[STYLE_COUNT] = {
    [STYLE_TITLE] = A_BOLD, [STYLE_FAINT] = A_DIM, [STYLE_BAD] = A_BOLD};

static void note_signal(int number)
{
    ending_signal = number;
}

static void give_back(void)
{
    if (stdscr && !isendwin())
        endwin();
}

/* ncurses has handlers for two of these, which would exit with status 1. A second signal ends the
 * command at once, in case it is stuck on a file system. */
static void catch_endings(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction before;
        if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(endings[i], &action, NULL);
    }
}

static void set_colours(void)
{
    static const short colours[STYLE_COUNT] = {[STYLE_CHART] = COLOR_CYAN,
                                               [STYLE_GOOD] = COLOR_GREEN,
                                               [STYLE_WARNING] = COLOR_YELLOW,
                                               [STYLE_BAD] = COLOR_RED};
    if (!log_colour_suits(STDOUT_FILENO) || !has_colors() || start_color() != OK ||
        use_default_colors() != OK)
        return;
    for (int style = 0; style < STYLE_COUNT; style++) {
        if (colours[style] && init_pair((short)style, colours[style], -1) == OK)
            attributes[style] |= COLOR_PAIR(style);
    }
}

/* A node seldom has the description of a new terminal, and each of those can act as an old one. */
static bool start_screen(const char *name)
{
    const char *const names[] = {name, "xterm-256color", "xterm", "vt100"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (newterm(names[i], stdout, keyboard))
            return true;
    }
    complain("this machine has no description of the terminal '%s', so here is one picture; "
             "TERMINFO can name a folder of them",
             name);
    return false;
}

bool terminal_open(void)
{
    const char *name = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || !name || !name[0] || strcmp(name, "dumb") == 0)
        return false;
    keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!keyboard)
        return false;
    /* ncurses would keep to these, whatever becomes of the window. */
    unsetenv("COLUMNS");
    unsetenv("LINES");
    catch_endings();
    if (!start_screen(name))
        return false;
    atexit(give_back);
    cbreak();
    noecho();
    keypad(stdscr, true);
    curs_set(0);
    set_escdelay(ESCAPE_MS);
    set_colours();
    return true;
}

int terminal_read_key(int64_t wait_ns)
{
    struct pollfd input = {.fd = fileno(keyboard), .events = POLLIN};
    /* A signal does not end the wait in getch(), so the waiting is done here. */
    nodelay(stdscr, true);
    int key = getch();
    if (key == ERR && !ending_signal) {
        poll(&input, 1, (int)((max_of(wait_ns, 0) + MILLISECOND_NS - 1) / MILLISECOND_NS));
        key = getch();
    }
    bool is_gone = input.revents & (POLLHUP | POLLERR | POLLNVAL);
    return ending_signal || is_gone ? TERMINAL_ENDED : key;
}

void terminal_draw(int line, const struct row *row, bool is_reversed)
{
    move(line, 0);
    clrtoeol();
    for (size_t i = 0; row && i < row->count; i++) {
        attrset(is_reversed ? A_REVERSE : attributes[row->cells[i].style]);
        addnwstr(&row->cells[i].character, 1);
    }
    attrset(A_NORMAL);
    if (is_reversed)
        mvchgat(line, 0, -1, A_REVERSE, 0, NULL);
}

void terminal_close(void)
{
    give_back();
    if (ending_signal)
        raise(ending_signal);
}
