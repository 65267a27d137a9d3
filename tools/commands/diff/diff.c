/* cuwhy diff */
#include "commands/diff/diff.h"

#include "commands/commands.h"
#include "diagnosis/occupancy.h"
#include "job/room.h"
#include "util/common.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

static const char help[] =
    "Usage: cuwhy diff [--json] [--batch N,M] GOOD BAD\n"
    "\n"
    "Shows what changed between a run that worked and one that didn't, the likeliest\n"
    "culprit first: driver, libraries, variables, limits, GPU, neighbours and memory.\n"
    "Each is a trace, or a folder, of which the latest run is taken. It needs no GPU.\n"
    "Of runs that differ in batch size, it also estimates the largest that fits.\n"
    "\n"
    "  --json       for programs\n"
    "  --batch N,M  the batch sizes of GOOD and BAD, if their commands don't tell\n"
    "\n"
    "Examples:\n"
    "  cuwhy diff last-week/ cuwhy-traces/\n"
    "  cuwhy diff cuwhy-traces/node7-4127.cuwhy cuwhy-traces/node7-9310.cuwhy\n"
    "  cuwhy diff --json last-week/ cuwhy-traces/ | jq .culprit\n"
    "\n"
    "It exits with 0 if it could read its input, whatever that says, and else with 2.\n";

static void add_note(struct diff *diff, char *text)
{
    *APPEND(diff->notes, diff->note_count) = text;
}

/* Memory is what people suspect first, so say when the failure shows that it is innocent. */
static void weigh_verdict(struct diff *diff)
{
    if (!run_culprit(diff->bad_run))
        return;
    const struct evidence *evidence = &run_finding(diff->bad_run)->evidence;
    enum cause cause = diff->bad_run->verdict.cause;
    int64_t asked_bytes = max_of(0, max_of(evidence->call.bytes, evidence->inner.bytes));
    diff->memory_is_cleared = !cause_has(cause, TRAIT_OWN_MEMORY | TRAIT_NEIGHBOURS |
                                                    TRAIT_HOST_MEMORY | TRAIT_DEVICE_SHARE) &&
                              evidence->device.free_bytes > asked_bytes + CONTEXT_BYTES;
    if (diff->memory_is_cleared)
        add_note(diff, format_text("device memory is not the cause, whoever holds some: %s of %s "
                                   "was free at the failure",
                                   BYTES(evidence->device.free_bytes),
                                   BYTES(evidence->device.total_bytes)));
    if (cause_has(cause, TRAIT_NEEDS_CHECK))
        add_note(diff, format_text("run cuwhy check on that node: it tests the driver and the JIT "
                                   "cache, whose files no trace records"));
}

static bool is_damaged(const struct run *run)
{
    for (size_t i = 0; i < run->process_count; i++) {
        if (run->processes[i].is_cut || run->processes[i].damaged_bytes)
            return true;
    }
    return false;
}

static void warn_of_inputs(struct diff *diff)
{
    const struct opening *good = &diff->good_run->processes->record;
    const struct opening *bad = &diff->bad_run->processes->record;
    if (KNOWN(good->pid) && good->pid == bad->pid && good->started_ns == bad->started_ns)
        add_note(diff, format_text("both are the same run; name two traces, or two folders"));
    else if (run_culprit(diff->good_run) && !run_culprit(diff->bad_run))
        add_note(diff, format_text("GOOD has a verdict and BAD has none: are they swapped?"));
    else if (diff->bad_succeeded)
        add_note(diff, format_text("BAD succeeded, so no change is called a culprit"));
    if (is_damaged(diff->good_run) || is_damaged(diff->bad_run))
        add_note(diff, format_text("a trace is cut short or damaged, so changes may be missed"));
}

static int compare_paths(char **paths, bool as_json, const int64_t batches[2])
{
    struct runs runs[2];
    bool readable = true;
    for (int i = 0; i < 2; i++)
        readable &= runs_load(&runs[i], &paths[i], 1, (struct selection){.only_latest = true});
    if (readable) {
        struct diff diff = {paths[0], paths[1], runs[0].runs, .bad_run = runs[1].runs};
        diff.bad_succeeded = run_has_succeeded(diff.bad_run);
        warn_of_inputs(&diff);
        weigh_verdict(&diff);
        diff_compare_runs(&diff);
        compare_batches(&diff, batches);
        diff_rank(&diff);
        (as_json ? diff_print_json : diff_print_text)(&diff);
        diff_free(&diff);
    }
    runs_free(&runs[0]);
    runs_free(&runs[1]);
    return readable ? 0 : EXIT_BAD_INPUT;
}

static bool read_batches(const char *text, int64_t batches[2])
{
    const char *at = text;
    batches[0] = batch_read_size(&at);
    if (KNOWN(batches[0]) && *at++ == ',' && KNOWN(batches[1] = batch_read_size(&at)) && !*at)
        return true;
    complain("--batch takes the batch sizes of GOOD and BAD, such as 16,32, and not '%s'", text);
    return false;
}

int command_diff(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"batch", required_argument, NULL, 'b'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    bool as_json = false;
    int64_t batches[2] = {UNKNOWN, UNKNOWN};
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (code == 'h')
            return fputs(help, stdout) < 0;
        if (code != 'j' && code != 'b')
            return reject_option("diff", code, argv);
        if (code == 'b' && !read_batches(optarg, batches))
            return EXIT_BAD_INPUT;
        as_json |= code == 'j';
    }
    if (argc - optind != 2) {
        complain("diff takes two traces or folders; try: cuwhy diff last-week/ cuwhy-traces/");
        return EXIT_BAD_INPUT;
    }
    return compare_paths(argv + optind, as_json, batches);
}
