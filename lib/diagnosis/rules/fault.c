/* The rule for a context that a fault has poisoned, and the launch behind it. */
#include "diagnosis/fault.h"

#include "base/settings.h"
#include "cuda/abi.h"
#include "cuda/asserts.h"
#include "cuda/kernel_names.h"
#include "diagnosis/rules.h"

#include <string.h>

#define MPS_CLIENT_TERMINATED 810
#define EXTERNAL_DEVICE 911
#define LINES_SHOWN 16
#define KERNELS_SHOWN 2 /* for each line */

/* The sticky statuses. The first row is for those without one. */
static const struct fault {
    int code;
    char words[56];
    bool is_doubtful; /* no kernel need be at fault */
    char fix[112];    /* where it is not to find the kernel */
} faults[] = {
    {0, "a fault on the device", false, ""},
    {226, "a bad access to another GPU, or a hardware error,", true,
     "Look for Xid lines in dmesg; if they show no fault of the node, check each use of another "
     "GPU's memory"},
    {700, "an illegal memory access in a kernel", false, ""},
    {702, "a kernel that timed out", false,
     "Shorten the kernel or end its loop, or run it on a GPU that drives no display"},
    {CUDA_ERROR_ASSERT, "a device-side assert", false, ""},
    {714, "a stack error in a kernel", false, ""},
    {715, "an illegal instruction in a kernel", false, ""},
    {716, "a misaligned access in a kernel", false, ""},
    {719, "an exception in a kernel", true, ""},
    {911, "an error in a device outside CUDA", false,
     "Look in dmesg, and in the log of the device whose signal CUDA waited for"},
};

static const struct fault *fault_of(int64_t code)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if (faults[i].code == code)
            return &faults[i];
    }
    return &faults[0];
}

const char *fault_symbol(const struct fault_evidence *fault,
                         const struct fault_candidate *candidate)
{
    return (uint64_t)candidate->symbol_at < strlen(fault->symbols)
               ? fault->symbols + candidate->symbol_at
               : "";
}

bool fault_is_exact(const struct fault_evidence *fault, const struct verdict *verdict)
{
    return fault->candidate_count == 1 && fault->lacks_launches <= 0 &&
           verdict->cause == CAUSE_EARLIER_ERROR && !verdict->likely &&
           fault->code != EXTERNAL_DEVICE;
}

/* A native site's words may be those of a frame in a static cudart, which all launches share. */
static bool is_same_line(const struct site *a, const struct site *b)
{
    return a->is_python > 0 ? strcmp(a->where, b->where) == 0 : a->stack == b->stack;
}

static const struct site *agreed_line(const struct fault_evidence *fault)
{
    const struct site *first = &fault->candidates[0].site;
    for (int64_t i = 1; i < fault->candidate_count; i++) {
        if (!is_same_line(first, &fault->candidates[i].site))
            return NULL;
    }
    return fault->candidate_count > 0 && fault->lacks_launches <= 0 && first->where[0] ? first
                                                                                       : NULL;
}

static struct line name_of(const struct fault_evidence *fault,
                           const struct fault_candidate *candidate)
{
    struct line name;
    const char *symbol = fault_symbol(fault, candidate);
    bool is_inside =
        candidate->call[0] && !candidate->work[0] && !strstr(candidate->call, "Launch");
    if (strcmp(candidate->work, "cuGraphLaunch") == 0)
        TEXT_SET(name.text, "a kernel%s in a graph's replay",
                 fault->assertion.condition[0] ? "" : " or copy");
    else if (candidate->work[0])
        TEXT_COPY(name.text, candidate->work);
    else if (symbol[0])
        TEXT_COPY(name.text, kernel_name_of(symbol).text);
    else
        TEXT_COPY(name.text, is_inside ? "a kernel" : "a kernel of unknown name");
    if (is_inside)
        TEXT_APPEND(name.text, " inside %s", candidate->call);
    return name;
}

/* ---- Several candidates, as a row for each line on each stream */

bool fault_shares_line(const struct fault_candidate *a, const struct fault_candidate *b)
{
    return a->stream == b->stream && is_same_line(&a->site, &b->site);
}

static bool starts_row(const struct fault_evidence *fault, const struct fault_candidate *candidate)
{
    const struct fault_candidate *at = fault->candidates;
    while (at < candidate && !fault_shares_line(at, candidate))
        at++;
    return at == candidate;
}

static bool repeats_name(const struct fault_evidence *fault,
                         const struct fault_candidate *candidate)
{
    for (const struct fault_candidate *at = fault->candidates; at < candidate; at++) {
        if (fault_shares_line(at, candidate) &&
            strcmp(name_of(fault, at).text, name_of(fault, candidate).text) == 0)
            return true;
    }
    return false;
}

static void add_stream(const struct fault_evidence *fault, int64_t stream, struct line *row)
{
    bool has_others = false;
    for (int64_t i = 0; i < fault->candidate_count; i++)
        has_others |= fault->candidates[i].stream != stream;
    if (has_others && stream <= STREAM_PER_THREAD)
        TEXT_APPEND(row->text, ", on the default stream");
    else if (has_others)
        TEXT_APPEND(row->text, ", on stream %#llx", (long long)stream);
}

static void show_row(const struct fault_evidence *fault, const struct fault_candidate *first,
                     struct verdict *verdict)
{
    struct line row = {""};
    int names = 0;
    const struct fault_candidate *end = fault->candidates + fault->candidate_count;
    for (const struct fault_candidate *at = first; at < end; at++) {
        if (fault_shares_line(first, at) && !repeats_name(fault, at) && ++names <= KERNELS_SHOWN)
            TEXT_JOIN(row.text, ", ", "%s%s", name_of(fault, at).text,
                      at->is_favoured > 0 && end[-1].is_favoured <= 0 ? " (fits the assert)" : "");
    }
    if (names > KERNELS_SHOWN)
        TEXT_APPEND(row.text, " and %d more", names - KERNELS_SHOWN);
    add_stream(fault, first->stream, &row);
    text_clean(row.text);
    if (first->site.where[0])
        DETAIL(verdict, "- %s: %s", &first->site, row.text);
    else
        DETAIL(verdict, "- at an unknown line: %s", row.text);
}

static void list_candidates(const struct fault_evidence *fault, bool is_certain,
                            struct verdict *verdict)
{
    if (fault->lacks_launches > 0)
        DETAIL(verdict, "too many launches were unfinished to list; among them:");
    else if (is_certain)
        DETAIL(verdict, "it was one of these:");
    else
        DETAIL(verdict, "launches that were not known to be finished:");
    int64_t rows = 0;
    for (int64_t i = 0; i < fault->candidate_count; i++) {
        if (starts_row(fault, &fault->candidates[i]) && ++rows <= LINES_SHOWN)
            show_row(fault, &fault->candidates[i], verdict);
    }
    if (rows > LINES_SHOWN)
        DETAIL(verdict, "- and %s more lines, which report --json has", rows - LINES_SHOWN);
}

/* ---- The verdict */

static void show_one(const struct evidence *evidence, struct verdict *verdict)
{
    const struct fault_candidate *only = &evidence->fault.candidates[0];
    DETAIL(verdict, "it was %s", name_of(&evidence->fault, only).text);
    /* A replay's kernels have no names, but the assert may have one. Triton's say "unknown". */
    const char *function = evidence->fault.assertion.function;
    if (only->work[0] && function[0] && strcmp(function, "unknown") != 0)
        DETAIL(verdict, "the assert is in %s", function);
    if (only->later_launches > 0)
        DETAIL(verdict, "first seen by %s, %s launch%s later", evidence->fault.first_call,
               only->later_launches, only->later_launches == 1 ? "" : "es");
}

static void show_launches(const struct evidence *evidence, struct verdict *verdict)
{
    const struct fault_evidence *fault = &evidence->fault;
    if (fault->assertion.condition[0])
        DETAIL(verdict, "the assert is `%s`, at %s", fault->assertion.condition,
               fault->assertion.place);
    if (fault_is_exact(fault, verdict))
        return show_one(evidence, verdict);
    if (fault->first_call[0])
        DETAIL(verdict, "first seen by %s", fault->first_call);
    if (fault->candidate_count > 0)
        return list_candidates(fault, !verdict->likely && fault->candidate_count > 1, verdict);
    if (fault->kernel_count > 0)
        DETAIL(verdict, "last kernels launched, newest first:");
    for (int64_t i = 0; i < fault->kernel_count; i++)
        DETAIL(verdict, "  %s", AS_SYMBOL(fault->kernels[i].text));
}

static void advise_search(const struct facts *facts, struct verdict *verdict)
{
    const struct fault_evidence *fault = &facts->evidence->fault;
    bool is_assert = fault->assertion.condition[0];
    const char *stop = verdict_has(verdict, PART_FIX) ? ". " : "";
    if (verdict->line.where[0] || fault_is_exact(fault, verdict)) {
        if (stop[0])
            return;
        if (is_assert)
            FIX(verdict, "Check what that launch is given against the assert's condition");
        else
            FIX(verdict, "Check the sizes, indexes and pointers that this launch is given; "
                         "compute-sanitizer finds the line in the kernel");
    } else if (fault->candidate_count > 1 &&
               (fault->marks == MARKS_NONE || fault->marks == MARKS_SOME)) {
        FIX(verdict, "%sRerun with --marks all (CUWHY_MARKS=all), which will tell the launch",
            stop);
    } else if (facts_enabled(facts, "CUDA_LAUNCH_BLOCKING")) {
        FIX(verdict, "%sRun it under compute-sanitizer to find the line in the kernel that faults",
            stop);
    } else {
        FIX(verdict,
            "%sRerun with CUDA_LAUNCH_BLOCKING=1, or under compute-sanitizer, to stop at the "
            "kernel that faults",
            stop);
    }
}

static void summarize(const struct facts *facts, const struct fault *kind, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    const char *condition = evidence->fault.assertion.condition;
    const struct common_assert *common = asserts_find(condition);
    if (common)
        SUMMARY(verdict, "%s, says an assert in a kernel", common->words);
    else if (condition[0])
        SUMMARY(verdict, "the assert `%s` failed in a kernel", condition);
    else
        SUMMARY(verdict, "%s", kind->words);
    if (verdict->line.where[0])
        SUMMARY(verdict, "%s at %s",
                condition[0] || text_ends_with(kind->words, "in a kernel") ? " launched"
                                                                           : ", from a launch",
                &verdict->line);
    else if (!condition[0])
        SUMMARY(verdict, " poisoned the context earlier");
    /* Where launches block, the guilty one reports its own fault. */
    if (!verdict->line.where[0] || !facts_enabled(facts, "CUDA_LAUNCH_BLOCKING"))
        SUMMARY(verdict, "; %s is only the messenger", evidence->call.name);
    if (common)
        FIX(verdict, "%s", common->fix);
}

bool rule_earlier_error(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    bool in_context = status_of_driver(evidence->device.context_code) == STATUS_STICKY;
    if (facts->meaning != STATUS_STICKY && !in_context)
        return false;
    verdict->line = NO_SITE;
    int64_t code = in_context ? evidence->device.context_code : evidence->fault.code;
    if (code == MPS_CLIENT_TERMINATED) {
        FIX(verdict, "Start it again; MPS's control.log shows who had it terminated");
        return CONCLUDE(verdict, CAUSE_MPS_UNAVAILABLE,
                        "the MPS server has terminated this process's context");
    }
    const struct fault *kind = fault_of(code);
    bool is_shared = evidence->device.uses_mps > 0 && code != CUDA_ERROR_ASSERT;
    bool is_foreign = is_shared || code == EXTERNAL_DEVICE || (kind->is_doubtful && kind->fix[0]);
    verdict->likely = kind->is_doubtful || is_shared;
    verdict_set_cause(verdict, CAUSE_EARLIER_ERROR);
    const struct site *line = is_foreign ? NULL : agreed_line(&evidence->fault);
    /* Launches that share a line may differ in its callers. */
    if (line && evidence->fault.candidate_count == 1 &&
        KNOWN(evidence->fault.candidates[0].later_launches))
        blame_site(verdict, "launch", line);
    else if (line)
        verdict->line = *line;
    summarize(facts, kind, verdict);
    if (kind->fix[0])
        FIX(verdict, "%s", kind->fix);
    else
        advise_search(facts, verdict);
    if (kind->is_doubtful && !kind->fix[0])
        FIX(verdict, ". A suspend or a failing GPU gives this status too: look in dmesg");
    if (is_shared)
        DETAIL(verdict, "under MPS, a fault of any client on this GPU is reported to all of them");
    show_launches(evidence, verdict);
    return true;
}
