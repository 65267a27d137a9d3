/* cuwhy top: shows running jobs, from their traces. */
#include "views/top/top.h"

#include "commands/commands.h"
#include "commands/input.h"
#include "commands/top/screen.h"
#include "util/common.h"
#include "views/views.h"

#include <getopt.h>
#include <locale.h>
#include <unistd.h>

/* More would only push the running ones' figures apart. */
#define ENDED_RUNS_SHOWN 4

static const char help[] =
    "Usage: cuwhy top [--once] [PATH...]\n"
    "\n"
    "Shows the jobs that are running or have just ended: who holds each GPU, memory\n"
    "by role and line with its trend, what each rank is doing, and incidents. A PATH\n"
    "is a trace or a folder of them. With none it is CUWHY_DIR, which is\n"
    "./cuwhy-traces by default. It only reads the traces, and needs no GPU.\n"
    "\n"
    "  --once  print plain text and exit, as it does into a pipe\n"
    "\n"
    "Keys: arrows, Page Up, Page Down, Home and End select and scroll. Enter opens a\n"
    "process, and Esc goes back. s sorts by rank, memory or growth, a shows all GPUs\n"
    "and processes, p pauses, and q quits.\n"
    "\n"
    "Examples:\n"
    "  cuwhy top\n"
    "  cuwhy top --once /scratch/traces\n"
    "\n"
    "It exits with 0 if it could read its input, and else with 2.\n";

static int read_options(int argc, char **argv, bool *is_once)
{
    static const struct option options[] = {
        {"once", no_argument, NULL, '1'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (code == 'h')
            return fputs(help, stdout) < 0;
        if (code != '1')
            return reject_option("top", code, argv);
        *is_once = true;
    }
    return GO_ON;
}

static void print_once(const struct live *live)
{
    /* Like a report, it passes names on in UTF-8 whatever the locale. */
    if (!sheet_locale_is_utf8())
        setlocale(LC_CTYPE, "C.UTF-8");
    struct sheet sheet = {.width = (int)min_of((int64_t)page_width(stdout), UINT16_MAX)};
    sheet_row(&sheet);
    sheet_put(&sheet, STYLE_TITLE, "cuwhy top: %s", top_summary(live).text);
    top_draw_overview(&sheet, live, (struct top_choices){.shows_all = true});
    sheet_print(&sheet, stdout);
    sheet_clear(&sheet);
}

int command_top(int argc, char **argv)
{
    bool is_once = !isatty(STDOUT_FILENO);
    int status = read_options(argc, argv, &is_once);
    if (status != GO_ON)
        return status;
    setlocale(LC_CTYPE, "");
    /* On a screen, the default folder may come with the first job. */
    bool may_wait = !is_once && optind == argc;
    struct live live;
    status = EXIT_BAD_INPUT;
    if (input_follow(&live, argv + optind, argc - optind, ENDED_RUNS_SHOWN, may_wait)) {
        if (is_once || !screen_show(&live))
            print_once(&live);
        status = 0;
    }
    live_close(&live);
    return status;
}
