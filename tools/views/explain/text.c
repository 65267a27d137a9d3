/* What `explain` found, for a terminal. */
#include "logs/programs/program.h"
#include "views/explain/show.h"
#include "views/views.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Beyond these, candidates are only named. */
#define DETAILED_LIMIT 4
#define HOLDERS_SHOWN 4

static void describe(const struct log_failure *failure, char *buffer, size_t size)
{
    if (failure->call[0] && failure->status[0])
        text_append(buffer, size, "%s failed: %s", failure->call, failure->status);
    else if (failure->call[0])
        text_append(buffer, size, "%s failed", failure->call);
    else
        text_append(buffer, size, "%s", failure->status[0] ? failure->status : failure->text);
}

static void show_failure(struct page *page, const struct figures *figures)
{
    static const char *const notes[] = {
        [WEIGHT_FAILURE] = "",
        [WEIGHT_FALLBACK] = "a program can go on from here, on the CPU or with less memory",
        [WEIGHT_SURVIVED] = "the work went on after this, so it did not end the run",
        [WEIGHT_WARNING] = "only a warning",
        [WEIGHT_REFUSAL] =
            "handled: the pool asks again for less, and the log has no failure after",
        [WEIGHT_MENTION] = "the log doesn't show which call this came from",
    };
    const struct log *log = figures->log;
    const struct log_failure *failure = figures->failure;
    char text[512] = "";
    describe(failure, text, sizeof(text));
    page_title(page, true, "Line %" PRId64 ": %s", failure->line, text);
    if (failure->status[0] && !failure->call[0] && strcmp(failure->text, failure->status) != 0)
        printout_line(&page->printout, "log", "%s", failure->text);
    const char *note = notes[failure->weight];
    if (failure->weight == WEIGHT_WARNING && failure->source && failure->source->warning_note)
        note = failure->source->warning_note;
    printout_line(&page->printout, "note", "%s", note);
    if (figures->refusal && figures->refusal < failure)
        printout_line(&page->printout, "before",
                      "line %" PRId64
                      ": the pool was refused %s and backed off, which is no failure",
                      figures->refusal->line, BYTES(figures->refusal->values[SLOT_REQUEST]));
    size_t later = 0;
    for (size_t i = 0; i < log->failure_count && later < DETAILED_LIMIT; i++) {
        if (!show_is_later(figures, &log->failures[i]))
            continue;
        if (later++ == 0)
            printout_line(&page->printout, "later", "%s",
                          log->failures[i].message->overrides
                              ? "the log also has:"
                              : "these most likely follow from the first:");
        text[0] = '\0';
        describe(&log->failures[i], text, sizeof(text));
        printout_line(&page->printout, "", "line %" PRId64 ": %s", log->failures[i].line, text);
    }
}

static void show_launch(struct printout *printout, const struct candidates *candidates)
{
    const struct log_launch *launch = &candidates->figures->log->launch;
    if (launch->line && candidates->list[0].cause == CAUSE_EARLIER_ERROR)
        printout_line(printout, "launch", "%s%s%sat %s, as cuwhy says in line %" PRId64,
                      launch->is_doubtful ? "most likely " : "", launch->kernel,
                      launch->kernel[0] ? ", " : "", launch->site, launch->line);
}

static void show_figures(struct printout *printout, const struct figures *figures)
{
    const struct {
        int64_t bytes;
        const char *what;
    } parts[] = {
        {figures->total_bytes, "in all"},
        {figures->start_free_bytes, "free at the start"},
        {figures->pool_bytes, "for the pool"},
        {figures->own_bytes, "held by this process"},
        {figures->free_bytes, "free at the failure"},
        {figures->request_bytes, "requested"},
    };
    char text[400] = "";
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (KNOWN(parts[i].bytes))
            TEXT_JOIN(text, ", ", "%s %s", BYTES(parts[i].bytes), parts[i].what);
    }
    if (KNOWN(figures->fraction))
        TEXT_JOIN(text, ", ", "a fraction of %g", (double)figures->fraction / FRACTION_ONE);
    if (figures->gpu_assumed)
        TEXT_JOIN(text, "; ",
                  "this is the first of several GPUs: the log doesn't say which failed");
    printout_line(printout, "device", "%s", text);

    const struct log_card *card = figures->card;
    if (!card)
        return;
    printout_line(printout, "holders", "nvidia-smi shows %s in use%s", BYTES(card->used_bytes),
                  card->sizes_hidden ? ", and no sizes by process" : "");
    for (size_t i = 0; i < card->holders.count && i < HOLDERS_SHOWN; i++) {
        const struct log_holder *holder = &card->holders.largest[i];
        if (KNOWN(holder->bytes))
            printout_line(printout, "", "  %9s  pid %" PRId64 ", %s", BYTES(holder->bytes),
                          holder->pid, holder->name);
    }
}

static void show_candidates(struct page *page, const struct candidates *candidates)
{
    if (!show_is_decided(candidates))
        page_title(page, false, "The log can't tell the cause. These fit, the likeliest first.");
    char rest[400] = "";
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->list[i];
        if (i >= DETAILED_LIMIT || (i > 0 && candidate->score < SCORE_POSSIBLE)) {
            TEXT_JOIN(rest, ", ", "%s", cause_id(candidate->cause));
            continue;
        }
        page_title(page, false, "%zu. %s (%s)", i + 1, cause_id(candidate->cause),
                   weigh_certainty(candidate->score));
        printout_line(&page->printout, "why", "%s", candidate_reason(candidate).text);
        printout_line(&page->printout, "check", "%s", candidate->settle);
        printout_line(&page->printout, "fix", "%s", candidate->fix);
    }
    if (rest[0])
        page_title(page, false, "Less likely: %s", rest);
}

static void show_next_step(struct page *page, const struct candidates *candidates)
{
    if (candidates->list[0].score >= SCORE_SHOWN || candidates->figures->log->launch.line)
        return;
    page_title(page, false, "To know more:");
    if (candidates->ruled_out_count > 0 || figures_clue(candidates->figures, CLUE_WORKED_BEFORE))
        printout_line(
            &page->printout, NULL,
            "If it worked before, look at what changed: the driver, the libraries, the user.");
    if (!candidates->figures->windows)
        printout_line(
            &page->printout, NULL,
            "Try the machine with cuwhy check, or see inside the program: cuwhy run -- COMMAND");
    else
        printout_line(
            &page->printout, NULL,
            "Run nvidia-smi just before the program, and put its table at the top of the log.");
}

static void show_ending(struct page *page, const struct log_ending *ending)
{
    for (size_t i = 0; i < ending->count; i++)
        printout_line(&page->printout, "log", "line %" PRId64 ": %s", ending->quotes[i].line,
                      ending->quotes[i].text);
}

static void show_without_failure(struct page *page, const struct candidates *candidates)
{
    const struct figures *figures = candidates->figures;
    if (candidates->count > 0)
        page_title(page, true, "A process %s.",
                   candidates->list[0].cause == CAUSE_CRASH     ? "crashed"
                   : candidates->list[0].cause == CAUSE_STOPPED ? "was stopped"
                                                                : "was killed");
    else if (show_has_ending(candidates))
        page_title(page, true, "This log has a failure that cuwhy doesn't know.");
    else if (figures->survived)
        page_title(page, true, "No CUDA failure ended this run.");
    else
        page_title(page, true, "No CUDA failure was found in this log.");
    show_ending(page, &figures->log->ending);
    if (figures->survived)
        printout_line(&page->printout, "before",
                      "line %" PRId64 ", which the work went on from: %s", figures->survived->line,
                      figures->survived->text);
    if (candidates->count > 0)
        show_candidates(page, candidates);
    else if (!show_has_ending(candidates))
        printout_line(&page->printout, NULL,
                      "Errors go to stderr; keep them with: COMMAND > LOG 2>&1");
}

static void show_choice(struct page *page, const struct show_files *files)
{
    size_t failed = 0;
    for (size_t i = 0; i < files->count; i++)
        failed += files->list[i].failed;
    const char *path = files->list[files->chosen].path;
    if (files->count > 1 && failed > 0)
        page_title(page, false, "Of %zu logs, %zu show%s a failure. This one tells most: %s",
                   files->count, failed, failed == 1 ? "s" : "", path ? path : "standard input");
}

void show_text(const struct candidates *candidates, const struct show_files *files)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    static struct page page;
    page_open(&page, stdout, window.ws_col >= 60 ? window.ws_col : 0);
    show_choice(&page, files);
    if (candidates->figures->failure) {
        show_failure(&page, candidates->figures);
        show_launch(&page.printout, candidates);
        if (show_has_ending(candidates))
            show_ending(&page, &candidates->figures->log->ending);
        show_figures(&page.printout, candidates->figures);
        printout_line(&page.printout, "cleared", "%s", candidates->ruled_out_why);
        show_candidates(&page, candidates);
        show_next_step(&page, candidates);
    } else {
        show_without_failure(&page, candidates);
    }
    page_flush(&page);
}
