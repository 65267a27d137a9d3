/* Lays out labelled lines, and chooses those that tell of a failure. */
#include "diagnosis/text/printout.h"

#include "diagnosis/rules.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define INDENT 10
#define TABLE_INDENT 23 /* past a column of sizes */
#define BOLD "\033[1m"
#define BOLD_RED "\033[1;31m"
#define GREEN "\033[32m"
#define PLAIN "\033[0m"

/* How much of `text` goes on this line: up to the last blank that fits, or else one long word. */
static size_t fitting_length(const char *text, size_t room)
{
    size_t length = strlen(text);
    if (length <= room)
        return length;
    size_t indent = strspn(text, " ");
    size_t cut = room;
    while (cut > indent && (text[cut] != ' ' || text_is_unit(text + cut + 1)))
        cut--;
    return cut > indent ? cut : indent + strcspn(text + indent, " ");
}

static const char *colour_of(const struct printout *printout, const char *label)
{
    if (printout->colour && strcmp(label, "cause") == 0)
        return BOLD;
    return printout->colour && strcmp(label, "fix") == 0 ? GREEN : "";
}

static void lay_out(struct printout *printout, const char *label, const char *line)
{
    int indent = label ? INDENT : 2;
    label = label ? label : "";
    const char *colour = colour_of(printout, label);
    for (const char *rest = line; *rest; label = "") {
        size_t length = fitting_length(rest, printout->width ? printout->width - indent : SIZE_MAX);
        text_append(printout->text, printout->size, "  %-*s%s%.*s%s\n", indent - 2, label, colour,
                    (int)length, rest, colour[0] ? PLAIN : "");
        indent = line[0] == ' ' ? TABLE_INDENT : INDENT;
        rest += length;
        rest += strspn(rest, " ");
    }
}

static void print(struct printout *printout, struct printed_line line, const char *format,
                  va_list list)
{
    char text[1024] = "";
    if (line.size && !printout->sink)
        TEXT_SET(text, "%11s  ", line.size);
    size_t used = strlen(text);
    if (vsnprintf(text + used, sizeof(text) - used, format, list) <= 0)
        return;
    text_clean(text);
    if (!printout->sink)
        return lay_out(printout, line.label, text);
    line.label = line.label ? line.label : "";
    line.text = text;
    printout->sink(printout->context, &line);
}

void printout_line(struct printout *printout, const char *label, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    print(printout, (struct printed_line){.label = label}, format, list);
    va_end(list);
}

void printout_size(struct printout *printout, int64_t bytes, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    print(printout, (struct printed_line){.label = "", .size = BYTES(bytes)}, format, list);
    va_end(list);
}

void printout_labelled_size(struct printout *printout, const char *label, int64_t bytes,
                            const char *format, ...)
{
    va_list list;
    va_start(list, format);
    print(printout, (struct printed_line){.label = label, .size = BYTES(bytes)}, format, list);
    va_end(list);
}

void printout_count(struct printout *printout, int64_t count, const char *format, ...)
{
    char label[24];
    TEXT_SET(label, "%" PRId64, count);
    va_list list;
    va_start(list, format);
    print(printout, (struct printed_line){.label = label, .is_count = true}, format, list);
    va_end(list);
}

struct line printout_what_failed(int64_t trigger, const char *call)
{
    struct line words;
    if (trigger == TRIGGER_POOL)
        TEXT_COPY(words.text, "out of GPU memory");
    else
        TEXT_SET(words.text, "%s failed", call);
    return words;
}

static void show_title(struct printout *printout, char *title, const char *after)
{
    text_clean(title);
    if (printout->sink)
        return printout->sink(printout->context, &(struct printed_line){.text = title});
    text_append(printout->text, printout->size, "%s%s%s%s\n", printout->colour ? BOLD_RED : "",
                title, printout->colour ? PLAIN : "", after);
}

void printout_heading(struct printout *printout, const char *before,
                      const struct evidence *evidence, const char *after)
{
    const struct call_evidence *call = &evidence->call;
    char title[256];
    TEXT_SET(title, "%s%s: ", before, printout_what_failed(evidence->trigger, call->name).text);
    if (evidence->trigger == TRIGGER_POOL)
        TEXT_APPEND(title, "%s refused %s", call->name,
                    call->bytes > 0 ? BYTES(call->bytes) : "a request");
    else
        TEXT_APPEND(title, "%s (%" PRId64 ")", call->status, call->code);
    show_title(printout, title, after);
}

void printout_cause(struct printout *printout, const struct verdict *verdict)
{
    printout_line(printout, "cause", "%s [%s]", sentence_of_cause(verdict).text,
                  cause_id(verdict->cause));
}

void printout_detail(struct printout *printout, const char *label, const struct verdict *verdict)
{
    struct sentence line;
    for (size_t i = 0; sentence_of_detail(verdict, i, &line); i++)
        printout_line(printout, i ? "" : label, "%s", line.text);
}

static void show_inner(struct printout *printout, const struct call_evidence *inner)
{
    if (inner->bytes > 0 && inner->purpose == PURPOSE_LAUNCH)
        printout_line(printout, "inside", "%s, with %s of local memory, returned %s", inner->name,
                      BYTES(inner->bytes), inner->status);
    else if (inner->bytes > 0)
        printout_line(printout, "inside", "%s of %s returned %s", inner->name, BYTES(inner->bytes),
                      inner->status);
    else if (inner->name[0])
        printout_line(printout, "inside", "%s returned %s", inner->name, inner->status);
}

static void show_line(struct printout *printout, const struct evidence *evidence)
{
    const struct site *site = &evidence->site;
    if (site->is_python <= 0)
        return;
    if (evidence->trigger != TRIGGER_POOL && evidence->call.purpose == PURPOSE_DEVICE_MEMORY &&
        owner_allocator(site->owner) != ALLOCATOR_NONE)
        printout_line(printout, "line", "%s, which needed %s's cache to grow", site->where,
                      owner_name(site->owner));
    else
        printout_line(printout, "line", "%s", site->where);
}

/* An allocator hands its memory on, so these lines may not be those that use it now. Only the
 * largest stacks are known, and a line may have more. */
static void show_growth(struct printout *printout, const struct own_evidence *own)
{
    for (int64_t i = 0; i < own->site_count; i++) {
        struct site sum;
        if (sum_sites_of_place(own, i, &sum) && sum.is_python > 0 &&
            owner_allocator(sum.owner) != ALLOCATOR_NONE && sum.bytes >= own->bytes / 20)
            printout_line(printout, "", "%s made %s's cache grow by at least %s", sum.where,
                          owner_name(sum.owner), BYTES(sum.bytes));
    }
}

void printout_body(struct printout *printout, const struct evidence *evidence,
                   const struct verdict *verdict)
{
    show_line(printout, evidence);
    if (verdict->follows) {
        printout_line(printout, "cause", "follows from the failure of %s [%s]",
                      evidence->earlier.call, cause_id(verdict->cause));
        printout_line(printout, "args", "%s", evidence->arguments);
        show_inner(printout, &evidence->inner);
        return;
    }
    printout_cause(printout, verdict);
    printout_detail(printout, "", verdict);
    if (verdict->cause == CAUSE_WORKLOAD_TOO_LARGE && evidence->pool.figures.view != POOL_TENSORS)
        show_growth(printout, &evidence->own);
    if (verdict_has(verdict, PART_RULED_OUT))
        printout_line(printout, "", "ruled out: %s", sentence_of(verdict, PART_RULED_OUT).text);
    printout_line(printout, "args", "%s", evidence->arguments);
    show_inner(printout, &evidence->inner);
    printout_line(printout, library_name(evidence->call.library), "%s", evidence->message);
    for (int64_t i = 0; i < evidence->driver_log_count; i++)
        printout_line(printout, i ? "" : "driver", "%s", evidence->driver_log[i].text);
    if (evidence->trigger == TRIGGER_POOL || cause_has(verdict->cause, TRAIT_OWN_MEMORY))
        printout_pool(printout, &evidence->pool);
    printout_device(printout, evidence);
    printout_host(printout, evidence, verdict->cause);
    printout_versions(printout, &evidence->software);
    char summary[400];
    recovery_text(&evidence->recovery, summary, sizeof(summary));
    printout_line(printout, "tried", "%s", summary);
    printout_line(printout, "missing", "%s", sentence_of(verdict, PART_MISSING).text);
    printout_line(printout, "fix", "%s", sentence_of(verdict, PART_FIX).text);
}

/* The framework's own exception follows it, so it has only what that lacks. */
static void show_refusal_briefly(struct printout *printout, const struct evidence *evidence,
                                 const struct verdict *verdict)
{
    char title[640];
    TEXT_SET(title, "cuwhy: %s: %s [%s]", printout_what_failed(TRIGGER_POOL, "").text,
             sentence_of_cause(verdict).text, cause_id(verdict->cause));
    show_title(printout, title, "");
    printout_detail(printout, "why", verdict);
    printout_pool(printout, &evidence->pool);
    printout_refusal(printout, evidence);
    if (cause_has(verdict->cause, TRAIT_NEIGHBOURS) || verdict->cause == CAUSE_UNDETERMINED)
        printout_device(printout, evidence);
    if (cause_has(verdict->cause, TRAIT_HOST_MEMORY))
        printout_host(printout, evidence, verdict->cause);
    char summary[400];
    recovery_text(&evidence->recovery, summary, sizeof(summary));
    printout_line(printout, "tried", "%s", summary);
    printout_line(printout, "missing", "%s", sentence_of(verdict, PART_MISSING).text);
    printout_line(printout, "fix", "%s", sentence_of(verdict, PART_FIX).text);
}

/* The call that saw it, and the state of memory, have no part in a program's own fault. */
static void show_fault_briefly(struct printout *printout, const struct evidence *evidence,
                               const struct verdict *verdict)
{
    printout_cause(printout, verdict);
    printout_detail(printout, "", verdict);
    if (evidence->site.is_python > 0)
        printout_line(printout, "seen", "at %s", evidence->site.where);
    printout_line(printout, "fix", "%s", sentence_of(verdict, PART_FIX).text);
}

void printout_hang(struct printout *printout, const struct verdict *verdict, const char *who)
{
    char title[640];
    TEXT_SET(title, "cuwhy: the job hangs: %s [%s]", sentence_of_cause(verdict).text,
             cause_id(verdict->cause));
    show_title(printout, title, "");
    printout_line(printout, "process", "%s", who);
    printout_detail(printout, "why", verdict);
    printout_line(printout, "missing", "%s", sentence_of(verdict, PART_MISSING).text);
    printout_line(printout, "fix", "%s", sentence_of(verdict, PART_FIX).text);
}

void printout_for_log(struct printout *printout, const struct evidence *evidence,
                      const struct verdict *verdict)
{
    if (evidence->trigger == TRIGGER_POOL)
        return show_refusal_briefly(printout, evidence, verdict);
    printout_heading(printout, "cuwhy: ", evidence, "");
    if (verdict->cause == CAUSE_EARLIER_ERROR && !verdict->likely && !verdict->follows)
        return show_fault_briefly(printout, evidence, verdict);
    printout_body(printout, evidence, verdict);
}

void printout_more(struct printout *printout, const char *path)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+:@";
    const char *quote = path[strspn(path, plain)] ? "'" : "";
    printout_line(printout, "more", "cuwhy report %s%s%s", quote, path, quote);
}
