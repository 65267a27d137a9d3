/* cuwhy export: writes a run for Perfetto or as folded stacks, or jobs as metrics. */
#include "views/export/export.h"

#include "commands/commands.h"
#include "commands/input.h"
#include "util/common.h"
#include "util/output.h"
#include "views/export/prometheus.h"

#include <getopt.h>

/* Enough for a sweep of short runs that all fail. */
#define ENDED_RUNS_COUNTED 256

static const char help[] =
    "Usage: cuwhy export --format FORMAT [-o FILE] [OPTION...] [PATH...]\n"
    "\n"
    "Writes traces, or folders of them, for other viewers. With no PATH, it takes the\n"
    "latest run in CUWHY_DIR, which is ./cuwhy-traces by default.\n"
    "\n"
    "  -f, --format perfetto  memory counters and incidents, as Trace Event JSON\n"
    "  -f, --format folded    stacks and the bytes that they held, for flame graphs\n"
    "  -f, --format prometheus\n"
    "                         memory, incidents and hangs of the jobs that are\n"
    "                         running or have just ended, as metrics\n"
    "  -o, --output FILE      by default, the standard output\n"
    "  --at MOMENT            folded: peak (the default), failure or end\n"
    "  --device DEVICE        folded: a GPU's number, or host for pinned memory;\n"
    "                         by default, every GPU\n"
    "  --debug-dir DIR        also look here for binaries and their debug files\n"
    "\n"
    "Examples:\n"
    "  cuwhy export --format perfetto -o run.json\n"
    "  cuwhy export --format folded | flamegraph.pl --countname bytes > peak.svg\n"
    "  cuwhy export --format prometheus -o /var/lib/node_exporter/cuwhy.prom\n"
    "\n"
    "It exits with 0 if it could read its input and write its output, and else with 2.\n";

enum format {
    FORMAT_PERFETTO,
    FORMAT_FOLDED,
    FORMAT_PROMETHEUS,
    FORMAT_COUNT,
};

struct request {
    const char *format;
    const char *output;
    const char *moment;
    const char *device;
};

static int read_options(int argc, char **argv, struct request *request)
{
    static const struct option options[] = {
        {"format", required_argument, NULL, 'f'},
        {"output", required_argument, NULL, 'o'},
        {"at", required_argument, NULL, 'a'},
        {"device", required_argument, NULL, 'd'},
        {"debug-dir", required_argument, NULL, 'g'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int code; (code = getopt_long(argc, argv, ":f:o:h", options, NULL)) != -1;) {
        if (code == 'h')
            return fputs(help, stdout) < 0;
        if (code == 'f')
            request->format = optarg;
        else if (code == 'o')
            request->output = optarg;
        else if (code == 'a')
            request->moment = optarg;
        else if (code == 'd')
            request->device = optarg;
        else if (code != 'g')
            return reject_option("export", code, argv);
        else if (!input_add_debug_folder(optarg))
            return EXIT_BAD_INPUT;
    }
    return GO_ON;
}

static bool read_format(const struct request *request, enum format *format)
{
    static const char *const names[FORMAT_COUNT] = {"perfetto", "folded", "prometheus"};
    *format = 0;
    while (request->format && *format < FORMAT_COUNT &&
           strcmp(request->format, names[*format]) != 0)
        ++*format;
    if (!request->format)
        complain("choose --format perfetto, folded or prometheus; see cuwhy export --help");
    else if (*format == FORMAT_COUNT)
        complain("--format is perfetto, folded or prometheus, not '%s'", request->format);
    else if (*format != FORMAT_FOLDED && (request->moment || request->device))
        complain("%s is for --format folded", request->moment ? "--at" : "--device");
    else
        return true;
    return false;
}

static bool read_moment(const char *text, enum folded_moment *moment)
{
    static const char *const names[] = {
        [AT_PEAK] = "peak", [AT_FAILURE] = "failure", [AT_END] = "end"};
    for (*moment = 0; *moment < COUNT_OF(names); ++*moment) {
        if (strcmp(text, names[*moment]) == 0)
            return true;
    }
    complain("--at is peak, failure or end, not '%s'", text);
    return false;
}

static bool read_device(const char *text, int *device)
{
    const char *rest = text;
    int64_t ordinal = text_read_number(&rest);
    if (strcmp(text, "host") == 0) {
        *device = HOST_ACCOUNT;
    } else if (KNOWN(ordinal) && ordinal < DEVICE_LIMIT && !*rest) {
        *device = (int)ordinal;
    } else {
        complain("--device is a number below %d, or host, not '%s'", DEVICE_LIMIT, text);
        return false;
    }
    return true;
}

static int export_metrics(const char *output, char *const *paths, size_t count)
{
    struct live live;
    bool is_read = input_follow(&live, paths, count, ENDED_RUNS_COUNTED, false);
    FILE *out = is_read ? output_open(output) : NULL;
    if (out)
        prometheus_write(&live, out);
    live_close(&live);
    return out && output_close(out) ? 0 : EXIT_BAD_INPUT;
}

int command_export(int argc, char **argv)
{
    struct request request = {.output = "-"};
    int status = read_options(argc, argv, &request);
    if (status != GO_ON)
        return status;
    enum format format;
    struct folded_choice choice = {AT_PEAK, UNKNOWN};
    struct runs runs;
    if (!read_format(&request, &format) ||
        (request.moment && !read_moment(request.moment, &choice.moment)) ||
        (request.device && !read_device(request.device, &choice.device)) ||
        !output_check(request.output))
        return EXIT_BAD_INPUT;
    if (format == FORMAT_PROMETHEUS)
        return export_metrics(request.output, argv + optind, argc - optind);
    if (!input_load(&runs, argv + optind, argc - optind))
        return EXIT_BAD_INPUT;
    bool is_folded = format == FORMAT_FOLDED;
    FILE *out = !is_folded || folded_check(&runs, choice) ? output_open(request.output) : NULL;
    if (out && is_folded)
        folded_write(&runs, choice, out);
    else if (out)
        perfetto_write(&runs, out);
    runs_free(&runs);
    return out && output_close(out) ? 0 : EXIT_BAD_INPUT;
}
