/* The cuwhy command: finds the subcommand. */
#include "base/settings.h"
#include "commands/commands.h"
#include "commands/run/witness.h"
#include "util/common.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *job;
} commands[] = {
    {"run", command_run, "run a program, and explain its failed CUDA calls"},
    {"report", command_report, "summarize the traces of a run"},
    {"top", command_top, "show running jobs, live"},
    {"export", command_export, "write a run for Perfetto, a flame graph or Prometheus"},
    {"check", command_check, "try this machine's CUDA, cuBLAS and cuDNN"},
    {"diff", command_diff, "show what changed between a good run and a bad one"},
    {"explain", command_explain, "read the log of a run that had no shim"},
};

static void print_help(FILE *out)
{
    fputs("cuwhy tells you why a CUDA program failed.\n\nUsage: cuwhy COMMAND [ARGUMENT...]\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-8s  %s\n", commands[i].name, commands[i].job);
    fputs("\nExamples:\n"
          "  cuwhy run -- python train.py\n"
          "  cuwhy report\n"
          "\n'cuwhy COMMAND --help' tells more, and 'cuwhy --version' the release.\n",
          out);
}

/* So that each subcommand looks for traces where the shim puts them. */
static void expand_trace_folder(void)
{
    static struct settings settings;
    const struct setting *dir = &setting_table[SETTING_DIR];
    const char *value = getenv(dir->variable);
    if (value && !setting_parse(dir, value, &settings))
        setenv(dir->variable, settings.dir, 1);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_BAD_INPUT;
    }
    const char *name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_help(stdout);
        return 0;
    }
    if (strcmp(name, "--version") == 0) {
        puts("cuwhy " CUWHY_VERSION);
        return 0;
    }
    if (strcmp(name, WITNESS_COMMAND) == 0)
        return witness_main(argc - 1, argv + 1);
    expand_trace_folder();
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    }
    complain("'%s' is no command; see cuwhy --help", name);
    return EXIT_BAD_INPUT;
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("can't write the output: %s", strerror(errno));
        return EXIT_BAD_INPUT;
    }
    return status;
}
