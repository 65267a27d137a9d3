/* cuwhy report */
#include "binaries.h"
#include "common.h"
#include "progress.h"
#include "render.h"

#include <getopt.h>

static const char help[] =
    "Usage: cuwhy report [--json] [--all] [--debug-dir DIR] [PATH...]\n"
    "\n"
    "Summarizes traces, or folders of them. With no PATH, it takes the latest run in\n"
    "CUWHY_DIR, which is ./cuwhy-traces by default. It needs no GPU.\n"
    "\n"
    "  --json           for programs\n"
    "  --all            every process, incident, place and stack frame\n"
    "  --debug-dir DIR  also look here for binaries and their debug files\n"
    "\n"
    "Examples:\n"
    "  cuwhy report\n"
    "  cuwhy report cuwhy-traces/node7-4127.cuwhy\n"
    "  cuwhy report --json | jq -r .verdict.cause\n"
    "\n"
    "It exits with 0 if it could read its input, whatever that says, and else with 2.\n";

int command_report(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"all", no_argument, NULL, 'a'},
        {"debug-dir", required_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    bool as_json = false;
    bool everything = false;
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (code == 'h')
            return fputs(help, stdout) < 0;
        if (code != 'j' && code != 'a' && code != 'd')
            return reject_option("report", code, argv);
        if (code == 'd' && !binaries_add_folder(optarg)) {
            complain("--debug-dir %s: there is no such folder", optarg);
            return EXIT_BAD_INPUT;
        }
        as_json |= code == 'j';
        everything |= code == 'a';
    }

    char *folder = (char *)runs_default_folder();
    struct selection selection = {.only_latest = optind == argc};
    struct runs runs;
    progress_begin();
    bool is_read = runs_load(&runs, selection.only_latest ? &folder : argv + optind,
                             selection.only_latest ? 1 : argc - optind, selection);
    progress_end();
    if (!is_read) {
        if (selection.only_latest)
            complain("name a trace, or make one with: cuwhy run -- COMMAND");
        return EXIT_BAD_INPUT;
    }
    if (as_json)
        render_json(&runs);
    else
        render_text(&runs, everything);
    runs_free(&runs);
    return 0;
}
