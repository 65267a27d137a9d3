/* The head of a report: the verdict, or why there is none. */
#include "views/views.h"

#include "cuda/names.h"
#include "model/pools.h"
#include "views/text/job.h"

#include <inttypes.h>
#include <string.h>

void render_ending(const struct process *process, char *buffer, size_t size)
{
    buffer[0] = '\0';
    int64_t signal = process->reaped.signal;
    if (KNOWN(signal))
        text_append(buffer, size, "was ended by signal %" PRId64 " (%s)", signal,
                    strsignal((int)signal));
    else if (KNOWN(process_exit_status(process)))
        text_append(buffer, size, "exited with status %" PRId64, process_exit_status(process));
    else if (process_fate(process) == FATE_RUNNING)
        text_append(buffer, size, "is still running");
    else if (process_fate(process) == FATE_CUT_OFF)
        text_append(buffer, size, "ended without closing its trace");
    else
        text_append(buffer, size, "is still running, or ended without closing its trace");
}

void render_process_name(const struct process *process, char *buffer, size_t size)
{
    buffer[0] = '\0';
    if (!KNOWN(process->record.pid))
        return text_append(buffer, size, "a process that the trace doesn't name");
    text_append(buffer, size, "pid %" PRId64 " on %s", process->record.pid, process->record.host);
    int64_t rank = place_of(&process->record).rank;
    if (KNOWN(rank))
        text_append(buffer, size, " (rank %" PRId64 ")", rank);
}

const char *render_why_no_verdict(const struct run *run)
{
    static char words[160];
    switch (run->verdict.why_none) {
    case NO_VERDICT_TRACE_UNWRITTEN:
        return "a trace could not be written, so failures may be missing";
    case NO_VERDICT_OTHER_FAILURE:
        TEXT_SET(words, "rank %" PRId64 " %s first, and not by a failed CUDA call",
                 run->job.first->number, run->job.doubt[0] ? "may have failed" : "failed");
        return words;
    case NO_VERDICT_EVIDENCE_LOST:
        return "a CUDA call failed, and the trace lacks its evidence";
    case NO_VERDICT_CARRIED_ON:
        return "CUDA calls failed, and the program carried on";
    case NO_VERDICT_REFUSAL_OUTLIVED:
        return "a pool refused a request, and the program carried on";
    case NO_VERDICT_RECOVERED:
        return "every failure was handled or recovered";
    case NO_VERDICT_UNTRACED:
        return "no CUDA call was seen";
    case NO_VERDICT_HANDLED:
        TEXT_SET(words, "the program handled every failure (the last was %s)",
                 cause_id(run->verdict.last_handled));
        return words;
    case NO_VERDICT_NO_FAILURE:
        break;
    }
    return "no CUDA call failed";
}

static void show_last_state(struct page *page, const struct process *process)
{
    struct printout *printout = &page->printout;
    char who[160];
    char ending[96];
    render_process_name(process, who, sizeof(who));
    render_ending(process, ending, sizeof(ending));
    printout_line(printout, "end", "%s %s", who, ending);
    const char *label = "last";
    const char *unseen_pool = NULL;
    bool has_seen_pool = false;
    for (int i = 0; i < DEVICE_LIMIT; i++) {
        const struct device *device = process->devices[i];
        if (!device || process_lost(process, LOSS_EVENTS))
            continue;
        printout_line(printout, label, "it held %s of GPU %d's %s, and %s at its peak",
                      BYTES(device->account.live_bytes), i, BYTES(device->record.total_bytes),
                      BYTES(device->account.peak_bytes));
        label = "";
        const struct pool *pool = device_largest_pool(device);
        if (pool)
            printout_line(printout, label, "%s's pool there had up to %s allocated",
                          owner_name(pool->owner), BYTES(pool->peak_bytes));
        has_seen_pool |= pool != NULL;
        if (KNOWN(device_unseen_pool(device)))
            unseen_pool = owner_name(device_unseen_pool(device));
    }
    if (KNOWN(process->last_host.available_bytes))
        printout_line(printout, label, "the host had %s available of %s",
                      BYTES(process->last_host.available_bytes),
                      BYTES(process->last_host.total_bytes));
    char pools[128] = "";
    if (unseen_pool || !has_seen_pool)
        TEXT_SET(pools, "running out inside %s's pool, which %s; ",
                 unseen_pool ? unseen_pool : "a framework",
                 unseen_pool ? "was not observed" : "makes no CUDA call");
    printout_line(printout, "unseen",
                  "%serrors of the program's own, and of libraries that are not observed", pools);
}

static void show_no_verdict(struct page *page, const struct run *run)
{
    job_print_first(page, &run->job);
    const struct process *failed = run_first_failed(run);
    bool is_whole = true;
    for (const struct process *at = run->processes; at < run->processes + run->process_count;
         at++) {
        is_whole &= process_is_complete(at) && !at->damaged_bytes && !at->failures_without_evidence;
        if (!failed && !run->job.has_numbers && process_exit_status(at) != 0 &&
            at->reaped.run_failed != 0)
            failed = at;
    }
    if (!is_whole)
        printout_line(&page->printout, "note",
                      "that is as far as the trace goes: it is incomplete");
    if (failed)
        show_last_state(page, failed);
}

static void show_failed_call(struct page *page, const struct run *run,
                             const struct finding *finding)
{
    const struct process *process = run->verdict.process;
    char who[160];
    render_process_name(process, who, sizeof(who));
    job_print_first(page, &run->job);
    bool is_named = run->job.first && job_has_rivals(&run->job);
    const struct call_evidence *call = &finding->evidence.call;
    char what[160];
    if (finding->evidence.trigger == TRIGGER_POOL)
        TEXT_SET(what, "%s refused %s", call->name,
                 call->bytes > 0 ? BYTES(call->bytes) : "a request");
    else
        TEXT_SET(what, "%s failed with %s", call->name, call->status);
    printout_line(&page->printout, "call", "%s%s%s", what, is_named ? "" : " in ",
                  is_named ? "" : who);
    render_stack(page, process, "at", finding->evidence.site.stack, 1);
    job_print_holder(page, &run->job);
    if (run->verdict.blame.doubt)
        printout_line(&page->printout, "note", "%s", run->verdict.blame.doubt);
    if (process_idle_ns(process))
        printout_line(
            &page->printout, "note",
            "the program went on for %s after that, so it may have ended for another reason",
            DURATION(process_idle_ns(process)));
    if (run_may_lack_failures(run))
        printout_line(&page->printout, "note",
                      "a trace could not be written, so the run may have ended of a later failure");
    if (cause_whose(finding->verdict.cause)[0])
        printout_line(&page->printout, "whose", "the %s's", cause_whose(finding->verdict.cause));
}

void render_verdict_holding(struct page *page, const struct run *run)
{
    const struct run_verdict *verdict = &run->verdict;
    if (verdict->incident && cause_has(verdict->cause, TRAIT_SHOWS_TOP_SITE) &&
        !process_lost(verdict->process, LOSS_EVENTS))
        render_top_site(page, verdict->process, verdict->incident);
}

void render_verdict_facts(struct page *page, const struct run *run, const struct finding *finding)
{
    if (!finding)
        return show_no_verdict(page, run);
    if (run->verdict.incident)
        return show_failed_call(page, run, finding);
    printout_detail(&page->printout, "", &finding->verdict);
    job_print_first(page, &run->job);
    /* Memory that ran out with no incident did so where the shim can't see. */
    bool is_unseen = finding->verdict.trigger == TRIGGER_EXIT ||
                     cause_has(finding->verdict.cause, TRAIT_OWN_MEMORY | TRAIT_NEIGHBOURS);
    if (is_unseen && !run->verdict.end.end.is_commands)
        show_last_state(page, run->verdict.process);
    if (cause_whose(finding->verdict.cause)[0])
        printout_line(&page->printout, "whose", "the %s's", cause_whose(finding->verdict.cause));
}

void render_verdict(struct page *page, const struct run *run, bool first)
{
    if (run->is_outdated) {
        page_title(page, first, OUTDATED_WORDS);
        first = false;
    }
    const struct finding *finding = run_finding(run);
    if (finding) {
        page_title(page, first, "Verdict: %s", cause_id(finding->verdict.cause));
        printout_cause(&page->printout, &finding->verdict);
    } else {
        page_title(page, first, "No verdict: %s", render_why_no_verdict(run));
    }
    render_verdict_holding(page, run);
    render_verdict_facts(page, run, finding);
    if (finding)
        printout_line(&page->printout, "fix", "%s", sentence_of(&finding->verdict, PART_FIX).text);
}
