#include "track/candidates.h"

#include "base/text.h"
#include "core/lock.h"
#include "cuda/asserts.h"
#include "cuda/kernel_names.h"
#include "diagnosis/fault.h"
#include "format/records.h"
#include "stacks/stacks.h"
#include "track/kernels.h"
#include "track/launches.h"

#include <string.h>

/* In the order in which candidates are listed. */
enum suspicion {
    SUSPICION_NAMED,    /* the assert names this kernel */
    SUSPICION_FAVOURED, /* such kernels are known for this assert */
    SUSPICION_UNSEEN,   /* its kernels' names are not known, so that no assert can clear it */
    SUSPICION_STOPPED,  /* a mark behind it has not passed */
    SUSPICION_TAIL,     /* no mark followed it, so it may have finished long ago */
    SUSPICION_NONE,
};

struct search {
    const struct context *context;
    struct fault_evidence *fault;
    const struct common_assert *common;
    struct blocked_launch blocked[BLOCKED_LIMIT];
    size_t blocked_count;
    bool kernels_block; /* so one whose launch succeeded has finished */
    bool folds_libraries;
    enum suspicion wanted;
    char symbol[KERNEL_SYMBOL_BYTES]; /* of the launch at hand */
};

static enum suspicion suspicion_of(struct search *search, const struct launch *launch,
                                   bool is_before_mark)
{
    const struct assert_evidence *assertion = &search->fault->assertion;
    bool is_assert = assertion->condition[0];
    if (launch->kind == LAUNCH_WAIT || (launch->kind == LAUNCH_COPY && is_assert))
        return SUSPICION_NONE;
    kernels_name_launch(launch, true, search->symbol, sizeof(search->symbol));
    if (is_assert && (launch->kind != LAUNCH_KERNEL || !search->symbol[0]))
        return SUSPICION_UNSEEN;
    if (is_assert && strcmp(kernel_bare_name(search->symbol).text, assertion->function) == 0)
        return SUSPICION_NAMED;
    if (search->common && strstr(search->symbol, search->common->kernel))
        return SUSPICION_FAVOURED;
    return is_before_mark ? SUSPICION_STOPPED : SUSPICION_TAIL;
}

/* Without room for the symbol, it keeps the kernel's bare name. */
static int64_t keep_symbol(struct fault_evidence *fault, const char *symbol)
{
    size_t length = strlen(symbol);
    const char *at = fault->symbols;
    for (; *at; at += strcspn(at, " "), at += *at == ' ') {
        if (strncmp(at, symbol, length) == 0 && at[length] == ' ')
            return at - fault->symbols;
    }
    if (fault->candidate_count == FAULT_CANDIDATE_LIMIT)
        return at - fault->symbols; /* that of no candidate, and no more will be added */
    size_t room = sizeof(fault->symbols) - (at - fault->symbols);
    size_t reserve =
        (FAULT_CANDIDATE_LIMIT - fault->candidate_count + 1) * sizeof(struct kernel_name);
    TEXT_APPEND(fault->symbols, "%s ",
                length + reserve < room ? symbol : kernel_bare_name(symbol).text);
    return at - fault->symbols;
}

/* A kernel that is launched again by the same call from the same line is the same candidate. */
static void add(struct fault_evidence *fault, const struct fault_candidate *candidate)
{
    struct fault_candidate *at = fault->candidates;
    for (; at < fault->candidates + fault->candidate_count; at++) {
        if (at->symbol_at == candidate->symbol_at && strcmp(at->work, candidate->work) == 0 &&
            strcmp(at->call, candidate->call) == 0 && fault_shares_line(at, candidate)) {
            at->later_launches = UNKNOWN;
            return;
        }
    }
    if (fault->candidate_count < FAULT_CANDIDATE_LIMIT)
        fault->candidates[fault->candidate_count++] = *candidate;
    else
        fault->lacks_launches = true;
}

/* All that a library launches in one call from one line becomes one candidate, which has a name
 * only if they share it. False if this is the first. */
static bool fold(struct search *search, const struct fault_candidate *candidate)
{
    struct fault_evidence *fault = search->fault;
    size_t length = strlen(search->symbol);
    for (struct fault_candidate *at = fault->candidates;
         at < fault->candidates + fault->candidate_count; at++) {
        if (at->work[0] || at->is_favoured || strcmp(at->call, candidate->call) != 0 ||
            !fault_shares_line(at, candidate))
            continue;
        const char *symbol = fault_symbol(fault, at);
        if (strncmp(symbol, search->symbol, length) != 0 || symbol[length] != ' ')
            at->symbol_at = UNKNOWN;
        at->later_launches = UNKNOWN;
        return true;
    }
    return false;
}

static void consider(struct search *search, const struct launch *launch, word stream,
                     uint64_t later_launches, bool is_before_mark)
{
    struct fault_evidence *fault = search->fault;
    if (suspicion_of(search, launch, is_before_mark) != search->wanted)
        return;
    struct fault_candidate candidate = {.symbol_at = UNKNOWN,
                                        .stream = (int64_t)stream,
                                        .later_launches = (int64_t)later_launches,
                                        .is_favoured = search->wanted <= SUSPICION_FAVOURED};
    TEXT_COPY(candidate.call, launch_call(launch)->name);
    fields_clear(site_fields, &candidate.site);
    lock_acquire();
    stacks_describe(launch->stack, &candidate.site);
    lock_release();
    if (launch->kind != LAUNCH_KERNEL)
        TEXT_COPY(candidate.work, search->symbol);
    else if (search->folds_libraries && !candidate.is_favoured &&
             call_has_own_kernels(launch_call(launch)) && fold(search, &candidate))
        return;
    else if (search->symbol[0])
        candidate.symbol_at = keep_symbol(fault, search->symbol);
    add(fault, &candidate);
}

static void search_stream(struct search *search, const struct stream *stream)
{
    uint64_t finished = streams_finished(stream);
    uint64_t issued = stream->issued;
    uint64_t marked = stream->marked;
    if (issued - finished > RING_LAUNCHES && !search->kernels_block)
        search->fault->lacks_launches = true;
    struct launch launch;
    for (uint64_t number = 0; launches_next_unfinished(stream - streams, &number, &launch);) {
        if (launch.kind != LAUNCH_KERNEL || !search->kernels_block)
            consider(search, &launch, stream->name, issued - number, number <= marked);
    }
}

static void search_for(struct search *search, enum suspicion wanted)
{
    const struct context *context = search->context;
    search->wanted = wanted;
    for (size_t i = 0; i < search->blocked_count; i++)
        consider(search, &search->blocked[i].launch, search->blocked[i].stream, 0, true);
    for (const struct stream *stream = streams; stream < streams + stream_count; stream++) {
        if (stream->context == context)
            search_stream(search, stream);
    }
}

/* A copy, as the other threads' launches are returning just now. */
static void take_blocked_launches(struct search *search)
{
    const struct context *context = search->context;
    lock_acquire();
    for (size_t i = 0; i < COUNT_OF(context->blocked); i++) {
        if (context->blocked[i].launch.kind)
            search->blocked[search->blocked_count++] = context->blocked[i];
    }
    lock_release();
    search->kernels_block = search->blocked_count && context->blocking == BLOCKING_YES;
}

static void search_all(struct search *search)
{
    struct fault_evidence *fault = search->fault;
    fault->candidate_count = 0;
    fault->symbols[0] = '\0';
    fault->lacks_launches = search->context->lacks_launches;
    search_for(search, SUSPICION_NAMED);
    /* A kernel is no function that another could call. An assert in any other clears no kernel. */
    if (fault->candidate_count > 0)
        return search_for(search, SUSPICION_UNSEEN);
    for (enum suspicion wanted = SUSPICION_FAVOURED; wanted < SUSPICION_NONE; wanted++)
        search_for(search, wanted);
}

void candidates_find(const struct context *context, struct fault_evidence *fault)
{
    struct search search = {
        .context = context, .fault = fault, .common = asserts_find(fault->assertion.condition)};
    take_blocked_launches(&search);
    search_all(&search);
    /* The user can change a library's call, and not its kernels. So their names go first. */
    search.folds_libraries = fault->candidate_count > CANDIDATE_GAP;
    if (search.folds_libraries)
        search_all(&search);
}
