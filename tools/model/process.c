/* What follows from a loaded process: its verdicts, and how it ended. */
#include "model/process.h"

#include "cuda/names.h"
#include "model/named_stack.h"
#include "util/common.h"

#include <stdlib.h>

/* Incidents, stacks, lines and modules each begin with a 64-bit ID. */
int compare_ids(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

void *find_by_id(const void *array, size_t count, size_t size, uint64_t id)
{
    if (!count)
        return NULL;
    /* Most IDs count from 1, with none missing. */
    if (id - 1 < count && compare_ids(&id, (const char *)array + (id - 1) * size) == 0)
        return (char *)array + (id - 1) * size;
    return bsearch(&id, array, count, size, compare_ids);
}

static struct finding *judge(const struct process *process, const struct incident *incident)
{
    static struct finding finding;
    struct earlier_evidence *earlier = &finding.evidence.earlier;
    fields_decode(evidence_fields, &finding.evidence, incident->encoded, incident->encoded_bytes);
    /* An Xid may have been posted only after the shim had looked. */
    if (process->xids)
        finding.evidence.xids = *process->xids;
    /* This release may know the earlier failure's cause better than the shim did. */
    const struct incident *root = FIND(process->incidents, process->incident_count, earlier->id);
    if (root && root < incident) {
        TEXT_COPY(earlier->cause, cause_id(root->cause));
        earlier->is_likely = root->is_likely;
    }
    diagnose(&finding.evidence, &finding.verdict);
    return &finding;
}

static void name_site(const struct process *process, int64_t id, struct verdict *verdict)
{
    struct named_stack stack = stack_name(process, id, NAME_OWN);
    const struct frame *own_frame = stack.depth ? &stack.frames[stack.own_frame] : NULL;
    if (own_frame && own_frame->function[0]) {
        /* Sentences say "at" before a site, so the line comes first, as it does for Python. */
        struct frame place = *own_frame;
        char text[FRAME_TEXT_BYTES];
        place.is_python = own_frame->file[0] != '\0';
        frame_text(&place, text);
        text[sizeof(verdict->line.where) - 1] = '\0';
        text_clean(text);
        verdict_name_site(verdict, id, text);
    }
    stack_free(&stack);
}

void process_name_sites(const struct process *process, struct verdict *verdict)
{
    for (size_t i = 0; i < verdict->value_count; i++) {
        if (verdict->values[i].kind == VALUE_NATIVE_SITE)
            name_site(process, verdict->values[i].number, verdict);
    }
}

const struct finding *process_judge(const struct process *process, const struct incident *incident)
{
    struct finding *finding = judge(process, incident);
    process_name_sites(process, &finding->verdict);
    return finding;
}

const struct finding *process_judge_end(const struct process_end *end, enum trigger trigger)
{
    static struct finding finding;
    blame_describe_end(end, trigger, &finding.evidence);
    diagnose(&finding.evidence, &finding.verdict);
    return &finding;
}

/* Free the result. */
static struct suspect *list_suspects(const struct process *process, size_t *count)
{
    struct suspect *list = allocate(process->incident_count * sizeof(*list));
    *count = 0;
    for (const struct incident *at = process->incidents;
         at < process->incidents + process->incident_count; at++) {
        if (at->tally.count > at->tally.recovered)
            list[(*count)++] = suspect_of(&at->tally, at->worked_ns, at->signs, at->follows,
                                          at->cause, &at->failure);
    }
    return list;
}

struct process_end process_end_of(const struct process *process, int64_t oom_kills)
{
    return (struct process_end){{.signal = process->reaped.signal,
                                 .status = process_exit_status(process),
                                 .oom_kills = oom_kills},
                                &process->host,
                                process->last_ns,
                                process->exception,
                                process->signal};
}

struct blame process_blame(const struct process *process, const struct process_end *end)
{
    size_t count;
    struct suspect *suspects = list_suspects(process, &count);
    struct blame blame = blame_process(end, suspects, count);
    free(suspects);
    return blame;
}

bool incident_is_listed(const struct incident *incident)
{
    return incident->encoded && incident->tally.count > 0;
}

static void drop_incidents_without_evidence(struct process *process)
{
    int64_t all = 0;
    int64_t kept = 0;
    size_t count = 0;
    for (size_t i = 0; i < process->incident_count; i++) {
        const struct incident *incident = &process->incidents[i];
        all += (int64_t)incident->tally.count;
        if (incident_is_listed(incident)) {
            kept += (int64_t)incident->tally.count;
            process->incidents[count++] = *incident;
        }
    }
    process->incident_count = count;
    all = max_of(all, max_of(process->checkpoint.failures, process->exit.failures));
    process->failures_without_evidence = all - kept;
}

static void find_root(struct process *process)
{
    struct process_end end = process_end_of(process, UNKNOWN);
    size_t count;
    struct suspect *suspects = list_suspects(process, &count);
    process->blame = blame_process(&end, suspects, count);
    const struct suspect *last = cascade_root(suspects, count);
    int64_t id = process->blame.incident ? process->blame.incident : last ? last->id : 0;
    process->root = id ? FIND(process->incidents, process->incident_count, id) : NULL;
    free(suspects);
}

void process_judge_all(struct process *process)
{
    /* What it has recorded itself needs no parent to tell. */
    if (process->signal && !KNOWN(process->reaped.signal) && !KNOWN(process->reaped.status))
        process->reaped.signal = process->signal->number;
    drop_incidents_without_evidence(process);
    for (size_t i = 0; i < process->incident_count; i++) {
        struct incident *incident = &process->incidents[i];
        const struct finding *finding = judge(process, incident);
        incident->device = finding->evidence.call.purpose == PURPOSE_HOST_MEMORY
                               ? HOST_ACCOUNT
                               : account_index(finding->evidence.device.ordinal);
        incident->cause = finding->verdict.cause;
        incident->is_likely = finding->verdict.likely;
        incident->follows = finding->verdict.follows ? finding->evidence.earlier.id : 0;
        incident->failure = failure_summarize(&finding->evidence);
        /* In a trace of release 0.1.0, the only work that shows is an allocation. */
        if (process->record.tells_end <= 0 && !cause_has(incident->cause, TRAIT_PERMANENT) &&
            (uint64_t)process->allocated_ns > incident->tally.last_ns)
            incident->worked_ns = process->allocated_ns;
    }
    find_root(process);
}

bool process_lost(const struct process *process, enum loss kind)
{
    for (size_t i = 0; i < process->loss_count; i++) {
        if (process->losses[i].kind == kind)
            return true;
    }
    return false;
}

bool process_is_complete(const struct process *process)
{
    return KNOWN(process->exit.status) && !process->is_cut;
}

int64_t process_exit_status(const struct process *process)
{
    if (KNOWN(process->reaped.signal))
        return UNKNOWN;
    return KNOWN(process->reaped.status) ? process->reaped.status : process->exit.status;
}

int64_t process_idle_ns(const struct process *process)
{
    if (!process->root || process->exception || cause_has(process->root->cause, TRAIT_PERMANENT))
        return 0;
    int64_t failed_ns = 0;
    for (size_t i = 0; i < process->incident_count; i++) {
        if (incident_outcome(&process->incidents[i]) == OUTCOME_FAILED)
            failed_ns = max_of(failed_ns, (int64_t)process->incidents[i].tally.last_ns);
    }
    return process->last_ns - failed_ns > CASCADE_GAP_NS ? process->last_ns - failed_ns : 0;
}

const struct frames *process_stack(const struct process *process, int64_t id)
{
    return FIND(process->stacks, process->stack_count, id);
}

const struct module_file *process_module(const struct process *process, int64_t id)
{
    return FIND(process->modules, process->module_count, id);
}

const struct evidence *incident_evidence(const struct incident *incident)
{
    static struct evidence evidence;
    fields_decode(evidence_fields, &evidence, incident->encoded, incident->encoded_bytes);
    return &evidence;
}

enum outcome incident_outcome(const struct incident *incident)
{
    const struct cuwhy_tally *tally = &incident->tally;
    if (tally->count > tally->handled + tally->recovered)
        return OUTCOME_FAILED;
    return tally->recovered ? OUTCOME_RECOVERED : OUTCOME_HANDLED;
}

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[] = {"failed", "handled", "recovered"};
    return names[outcome];
}
