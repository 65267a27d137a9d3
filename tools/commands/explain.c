/* cuwhy explain: reads a log, weighs the causes that fit it, and shows them. */
#include "commands/commands.h"
#include "util/common.h"
#include "views/explain/show.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: cuwhy explain [FILE...] [--json]\n"
    "\n"
    "Reads the log of a run that had no shim, from Linux or Windows, plain or gzipped. It\n"
    "finds the failure that ended the run, and lists the causes that fit, with what would\n"
    "settle each. It knows the usual frameworks and inference servers, NCCL, FFmpeg, Docker,\n"
    "the kernel's Xid lines and nvidia-smi's table. Several files are the logs of one job.\n"
    "With no FILE, or with -, it reads standard input. It needs no GPU.\n"
    "\n"
    "  --json  for programs\n"
    "\n"
    "Examples:\n"
    "  cuwhy explain slurm-4127.out\n"
    "  cuwhy explain logs/rank*.log.gz\n"
    "  (nvidia-smi; python train.py) 2>&1 | cuwhy explain\n"
    "  cuwhy explain train.log --json | jq -r '.candidates[0].cause'\n"
    "\n"
    "It exits with 0 if it could read its input, whatever that says, and else with 2.\n";

/* `path` is NULL for standard input. */
static bool load(struct reading *reading, const char *path)
{
    if (!path && isatty(STDIN_FILENO))
        complain("paste the log, then press Ctrl-D");
    int descriptor = path ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    const char *problem = descriptor >= 0 ? log_read(&reading->log, descriptor) : strerror(errno);
    if (problem) {
        complain("can't read %s: %s", path ? path : "standard input", problem);
        return false;
    }
    reading_weigh(reading);
    return true;
}

/* Each file is judged alone: one rank's steps don't show that another survived. Returns the
 * reading that tells most, or NULL if a file can't be read. */
static const struct reading *load_all(struct show_files *files)
{
    static struct reading readings[2];
    const struct reading *best = NULL;
    for (size_t i = 0; i < files->count; i++) {
        struct reading *next = &readings[best == readings];
        struct show_file *file = &files->list[i];
        if (!load(next, file->path))
            return NULL;
        const struct candidates *candidates = &next->candidates;
        file->cause = candidates->count > 0 ? cause_id(candidates->list[0].cause) : "";
        file->failed = candidates->count > 0 || show_has_ending(candidates);
        if (!best || candidates_rank(candidates) > candidates_rank(&best->candidates)) {
            best = next;
            files->chosen = i;
        }
    }
    return best;
}

int command_explain(int argc, char **argv)
{
    bool as_json;
    int status = read_json_option("explain", help, argc, argv, &as_json);
    if (status != GO_ON)
        return status;
    struct show_files files = {.count = max_of(argc - optind, 1)};
    files.list = allocate(files.count * sizeof(*files.list));
    for (int i = optind; i < argc; i++)
        files.list[i - optind].path = strcmp(argv[i], "-") == 0 ? NULL : argv[i];

    const struct reading *best = load_all(&files);
    if (best && as_json)
        show_json(&best->candidates, &files);
    else if (best)
        show_text(&best->candidates, &files);
    free(files.list);
    return best ? 0 : EXIT_BAD_INPUT;
}
