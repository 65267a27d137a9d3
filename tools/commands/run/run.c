/* cuwhy run: reads the settings, runs the command under the shim, and ends as it did. */
#include "base/settings.h"
#include "base/stream.h"
#include "base/sys.h"
#include "commands/commands.h"
#include "commands/run/ending.h"
#include "commands/run/hang_watch.h"
#include "commands/run/launch.h"
#include "util/common.h"

#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FIRST_SETTING_CODE 256
/* How much longer the last lines wait for a reader that has paused, such as a pager. There is a
 * bound because a parent may be waiting for our exit before it reads. */
#define LAST_LINES_WAIT_NS (30 * SECOND_NS)

static bool is_job_over;

static void print_help(void)
{
    puts("Usage: cuwhy run [OPTION...] -- COMMAND [ARGUMENT...]\n"
         "\n"
         "Runs COMMAND under the shim, passes on signals and its exit status, and prints\n"
         "the verdict last if it failed. Each option sets the variable beside it.\n");
    for (const struct setting *at = setting_table; at < setting_table + SETTING_COUNT; at++) {
        char flag[32];
        TEXT_SET(flag, "--%s %s", at->flag, at->placeholder);
        printf("  %-18s%s (default: %s)\n  %-18s%s\n", flag, at->variable, at->fallback, "",
               at->help);
    }
    puts("\nThe last three options imply --retry.\n"
         "\nExamples:\n"
         "  cuwhy run -- python train.py --epochs 3\n"
         "  cuwhy run --retry --wait 10m -- python train.py\n"
         "  srun cuwhy run -- python train.py\n"
         "  cuwhy run --dir /scratch/traces --keep failed -- ./caffe train");
}

/* Turns flags into variables. Returns GO_ON, or the status to exit with. */
static int read_options(int argc, char **argv, struct settings *settings)
{
    struct option options[SETTING_COUNT + 2] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0; i < SETTING_COUNT; i++)
        options[i + 1] = (struct option){
            setting_table[i].flag,
            setting_table[i].type == SETTING_SWITCH ? optional_argument : required_argument, NULL,
            FIRST_SETTING_CODE + i};
    for (int code; (code = getopt_long(argc, argv, "+:h", options, NULL)) != -1;) {
        if (code == 'h') {
            print_help();
            return 0;
        }
        if (code < FIRST_SETTING_CODE)
            return reject_option("run", code, argv);
        const struct setting *setting = &setting_table[code - FIRST_SETTING_CODE];
        const char *value = optarg ? optarg : "1";
        const char *expected = setting_parse(setting, value, settings);
        if (expected) {
            complain("--%s '%s' is not %s", setting->flag, value, expected);
            return EXIT_BAD_INPUT;
        }
        setenv(setting->variable, value, 1);
        if (setting > &setting_table[SETTING_RETRY])
            setenv(setting_table[SETTING_RETRY].variable, "1", 1);
    }
    if (optind < argc)
        return GO_ON;
    complain("there is no command to run; try: cuwhy run -- python train.py");
    return EXIT_BAD_INPUT;
}

static bool read_variables(struct settings *settings)
{
    for (const struct setting *at = setting_table; at < setting_table + SETTING_COUNT; at++) {
        const char *value = getenv(at->variable);
        const char *expected =
            setting_parse(at, value && value[0] ? value : at->fallback, settings);
        if (expected) {
            complain("%s=%s is not %s", at->variable, value, expected);
            return false;
        }
        const char *doubt = value ? setting_doubt(at, value, settings) : NULL;
        if (doubt && strcmp(settings->log, "none") != 0)
            complain("%s=%s %s", at->variable, value, doubt);
        /* With its unit, so that each process of the run doesn't warn again. */
        if (doubt && at->type == SETTING_SIZE) {
            char *with_unit = format_text("%sB", value);
            setenv(at->variable, with_unit, 1);
            free(with_unit);
        }
    }
    return true;
}

/* All processes of the run write to one place, wherever they change directory to. */
static void export_absolute(const char *variable, const char *path)
{
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *absolute = here ? format_text("%s/%s", here, path) : NULL;
    setenv(variable, absolute ? absolute : path, 1);
    free(absolute);
    free(here);
}

static void export_run(const struct settings *settings, char *id, size_t size)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(id, size, "%lld.%09ld-%d", (long long)now.tv_sec, now.tv_nsec, getpid());
    setenv(RUN_ID_VARIABLE, id, 1);
    char pid[16];
    TEXT_SET(pid, "%d", getpid());
    setenv(RUN_PID_VARIABLE, pid, 1);
    export_absolute("CUWHY_DIR", settings->dir);
    if (settings_log_is_path(settings))
        export_absolute("CUWHY_LOG", settings->log);
}

/* The runner keeps all signals blocked, so one that is meant to end it shows as pending. */
static bool is_asked_to_end(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
            sigismember(&pending, SIGHUP) || sigismember(&pending, SIGQUIT));
}

static bool should_wait_for_reader(void)
{
    static int64_t deadline_ns;
    if (!is_job_over)
        return false;
    if (!deadline_ns)
        deadline_ns = sys_now_ns() + LAST_LINES_WAIT_NS;
    return sys_now_ns() < deadline_ns && !is_asked_to_end();
}

static ssize_t write_to_stderr(void *unused, const char *data, size_t bytes)
{
    (void)unused;
    stream_write_patiently(STDERR_FILENO, data, bytes, should_wait_for_reader);
    return (ssize_t)bytes;
}

/* The runner's own lines must not hold up the run either, if nobody reads them. */
static void bound_stderr_waits(void)
{
    stderr = need(fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_to_stderr}));
    stderr->_fileno = STDERR_FILENO; /* for those who ask whether it is a terminal */
    setvbuf(stderr, NULL, _IOLBF, 0);
}

int command_run(int argc, char **argv)
{
    static struct settings settings;
    bound_stderr_waits();
    int status = read_options(argc, argv, &settings);
    if (status != GO_ON)
        return status;
    if (!read_variables(&settings) || !launch_preload_shim())
        return EXIT_BAD_INPUT;
    char id[64];
    export_run(&settings, id, sizeof(id));
    struct ending ending = {.settings = &settings, .run = id};
    ending_prepare(&ending);
    hang_watch_prepare(&settings, id);
    ending.wait_status = launch_and_wait(argv + optind, &ending.child);
    hang_watch_end();
    is_job_over = true;
    ending_conclude(&ending);
    return launch_end_like(ending.wait_status);
}
