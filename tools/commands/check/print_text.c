/* The check for people: the verdict, each GPU, then the libraries. */
#include "commands/check/check.h"

#include "cuda/names.h"
#include "views/views.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void show_cause(struct printout *printout, const struct verdict *verdict)
{
    printout_cause(printout, verdict);
    printout_detail(printout, "", verdict);
    if (verdict_has(verdict, PART_RULED_OUT))
        printout_line(printout, "", "ruled out: %s", sentence_of(verdict, PART_RULED_OUT).text);
    printout_line(printout, "missing", "%s", sentence_of(verdict, PART_MISSING).text);
    printout_line(printout, "fix", "%s", sentence_of(verdict, PART_FIX).text);
}

static void show_verdict(struct page *page, const struct check *check)
{
    if (check->is_unhealthy) {
        page_title(page, true, "Unhealthy: %s", cause_id(check->verdict.cause));
        show_cause(&page->printout, &check->verdict);
    } else {
        page_title(page, true, "Healthy: %zu GPU%s passed", check->trial_count,
                   PLURAL(check->trial_count));
    }
    for (size_t i = 0; i < check->note_count; i++)
        printout_line(&page->printout, "note", "%s", check->notes[i]);
}

static void show_steps(struct printout *printout, const struct trial *trial)
{
    static const char *const results[] = {"passed", "failed"};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        char steps[128] = "";
        for (enum step step = 0; step < PROBE_STEP_COUNT; step++) {
            if (strcmp(trial_step_result(trial, step), results[i]) == 0)
                TEXT_JOIN(steps, ", ", "%s", step_table[step].id);
        }
        printout_line(printout, results[i], "%s", steps);
    }
}

static void show_failure(struct printout *printout, const struct trial *trial)
{
    const struct evidence *evidence = &trial->evidence;
    if (trial->has_evidence) {
        printout_line(printout, "call", "%s returned %s (%" PRId64 ")", evidence->call.name,
                      evidence->call.status, evidence->call.code);
        if (evidence->inner.name[0])
            printout_line(printout, "inside", "%s returned %s", evidence->inner.name,
                          evidence->inner.status);
        for (int64_t i = 0; i < evidence->driver_log_count; i++)
            printout_line(printout, i ? "" : "driver", "%s", evidence->driver_log[i].text);
        printout_host(printout, evidence, trial->verdict.cause);
    }
    printout_line(printout, "printed", "%s", trial->output);
}

static void show_holders(struct printout *printout, const struct device_evidence *card)
{
    if (card->nvml != NVML_READ)
        return printout_line(printout, "holders", "unknown: NVML %s",
                             card->nvml == NVML_ABSENT ? "could not be loaded"
                                                       : "did not list them");
    if (!card->holder_count)
        printout_line(printout, "holders", "none that NVML lists");
    for (int64_t i = 0; i < card->holder_count; i++) {
        const struct holder *holder = &card->holders[i];
        char who[160] = "not visible from here";
        if (holder->name[0])
            TEXT_SET(who, "%s, uid %" PRId64, holder->name, holder->uid);
        if (holder->graphics > 0)
            TEXT_APPEND(who, ", graphics");
        if (KNOWN(holder->age_ns))
            TEXT_APPEND(who, ", running for %s", DURATION(holder->age_ns));
        printout_line(printout, i ? "" : "holders", "%9s  pid %" PRId64 ", %s",
                      BYTES(holder->bytes), holder->pid, who);
    }
    if (card->more_holders > 0)
        printout_line(printout, "", "%9s  %" PRId64 " more", BYTES(card->more_holder_bytes),
                      card->more_holders);
}

static void show_trial(struct page *page, const struct check *check, const struct trial *trial)
{
    const struct device_record *device = &trial->probe.device;
    struct printout *printout = &page->printout;
    if (device->name[0])
        page_title(page, false, "GPU %" PRId64 ", %s", device->ordinal, device->name);
    else if (device->ordinal > 0 || trial->probe.device_count > 0)
        page_title(page, false, "GPU %" PRId64, device->ordinal);
    else
        page_title(page, false, "No GPU could be tried");
    show_steps(printout, trial);
    if (trial->has_failed)
        show_failure(printout, trial);
    if (trial->has_failed && trial != check->culprit)
        show_cause(printout, &trial->verdict);
    if (!device->name[0])
        return;
    printout_line(printout, "uuid", "%s", device->uuid);
    if (KNOWN(trial->card.free_bytes))
        printout_line(printout, "memory", "%s free of %s", BYTES(trial->card.free_bytes),
                      BYTES(device->total_bytes));
    else
        printout_line(printout, "memory", "%s in all", BYTES(device->total_bytes));
    show_holders(printout, &trial->card);
}

static bool share_a_line(const struct copy *one, const struct copy *other)
{
    return one->library == other->library && one->major == other->major &&
           (one->is_part || other->is_part || one == other) && one->state == other->state &&
           strcmp(one->folder, other->folder) == 0 && strcmp(one->version, other->version) == 0;
}

/* How many files this copy's line covers: none if another copy's line covers it. */
static int files_on_line(const struct inventory *inventory, const struct copy *copy)
{
    int count = 0;
    for (const struct copy *at = inventory->copies; at < inventory->copies + inventory->count;
         at++) {
        if (!share_a_line(at, copy))
            continue;
        if (copy->is_part && (!at->is_part || at < copy))
            return 0;
        count++;
    }
    return count;
}

static void show_library(struct page *page, const struct inventory *inventory, enum library library)
{
    const char *label = library_name(library);
    for (int state = COPY_PICKED; state >= 0; state--) {
        for (size_t i = 0; i < inventory->count; i++) {
            const struct copy *copy = &inventory->copies[i];
            int count = files_on_line(inventory, copy);
            if (copy->library != library || (int)copy->state != state || !count)
                continue;
            char parts[32] = "";
            if (count > 1)
                TEXT_SET(parts, " and %d part%s", count - 1, PLURAL(count - 1));
            printout_line(&page->printout, label, "%-8s  %-9s %s%s (%s%s)",
                          copy_state_name(copy->state), copy->version[0] ? copy->version : "?",
                          copy->path, parts, origin_name(copy->origin),
                          copy->is_tested ? "; for the test" : "");
            page_flush(page);
            label = "";
        }
    }
    if (label[0])
        printout_line(&page->printout, label, "not found");
}

void check_print_text(const struct check *check)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    static struct page page;
    page_open(&page, stdout, window.ws_col >= 60 ? window.ws_col : 0);
    show_verdict(&page, check);
    for (size_t i = 0; i < check->trial_count; i++)
        show_trial(&page, check, &check->trials[i]);
    page_title(&page, false, "Libraries");
    for (int library = 0; library < LIBRARY_COUNT; library++) {
        if (library != LIBRARY_CUBLASLT && library != LIBRARY_NCCL)
            show_library(&page, &check->inventory, library);
        if (library == LIBRARY_DRIVER && check->software.cuda_version > 0)
            printout_line(&page.printout, "", "for CUDA %s",
                          VERSION_TEXT(check->software.cuda_version));
        if (library == LIBRARY_DRIVER && check->software.kernel_version[0])
            printout_line(&page.printout, "kernel", "module %s", check->software.kernel_version);
    }
    page_flush(&page);
}
