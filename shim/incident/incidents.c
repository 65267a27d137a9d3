/* A fixed table of incidents. When it is full, the least telling makes way for a new one. */
#include "incident/incidents.h"

#include "base/text.h"
#include "core/thread.h"
#include "diagnosis/text/sentences.h"
#include "trace/loss.h"
#include "trace/writer.h"

#define INCIDENT_LIMIT 512

static struct incident incidents[INCIDENT_LIMIT];
static uint64_t keys[INCIDENT_LIMIT]; /* these two are side by side, for a quick search */
static uint32_t ids[INCIDENT_LIMIT];
static struct suspect suspects[INCIDENT_LIMIT];
static uint32_t last_id;
static int64_t failure_count;

static size_t used_slots(void)
{
    return min_of(last_id, INCIDENT_LIMIT);
}

static uint64_t unhandled_count(const struct cuwhy_tally *tally)
{
    return tally->count - tally->handled - tally->recovered;
}

static void write_tally(const struct incident *incident)
{
    struct cuwhy_long_tally record = {incident->tally, incident->worked_ns, incident->signs};
    trace_write(CUWHY_RECORD_TALLY, &record, sizeof(record));
}

/* An unhandled incident may be the verdict, and another thread is using one that is being gathered.
 */
static int worth(const struct incident *incident, const struct incident *root)
{
    return incident == root || incident->gathering ? 2 : unhandled_count(&incident->tally) > 0;
}

/* Once all slots are taken, the first half keeps the first incidents. Of the rest, the one that is
 * worth least goes, and among equals the one that has not come for longest. */
static size_t take_slot(void)
{
    if (last_id < INCIDENT_LIMIT)
        return last_id;
    const struct incident *root = incidents_root(NULL);
    const struct incident *least = &incidents[INCIDENT_LIMIT / 2];
    for (const struct incident *at = least; at < incidents + INCIDENT_LIMIT; at++) {
        int difference = worth(at, root) - worth(least, root);
        if (difference < 0 || (difference == 0 && at->tally.last_ns < least->tally.last_ns))
            least = at;
    }
    return least - incidents;
}

struct incident *incidents_count(uint64_t kind, uint64_t key, const char *name)
{
    int64_t now_ns = trace_now_ns();
    size_t slot = 0;
    while (slot < used_slots() && keys[slot] != key)
        slot++;
    if (slot == used_slots()) {
        slot = take_slot();
        ids[slot] = ++last_id;
        keys[slot] = key;
        incidents[slot] = (struct incident){
            .kind = kind, .name = name, .tally = {.id = last_id, .first_ns = now_ns}};
    }
    struct cuwhy_tally *tally = &incidents[slot].tally;
    if (unhandled_count(tally) == 0)
        tally->standing_ns = now_ns;
    tally->count++;
    tally->last_ns = now_ns;
    incidents[slot].worked_ns = min_of((int64_t)incidents[slot].worked_ns, now_ns);
    incidents[slot].signs = incidents[slot].baseline.is_taken = 0;
    incidents[slot].thread = thread_serial();
    failure_count++;
    write_tally(&incidents[slot]);
    return &incidents[slot];
}

struct incident *incidents_find(uint32_t id)
{
    for (size_t slot = 0; slot < used_slots(); slot++) {
        if (ids[slot] == id)
            return &incidents[slot];
    }
    return NULL;
}

void incidents_note_handled(uint32_t id, uint32_t count)
{
    struct incident *incident = incidents_find(id);
    if (!incident)
        return loss_note(LOSS_OUTCOMES);
    incident->tally.handled += min_of(count, (int64_t)unhandled_count(&incident->tally));
    write_tally(incident);
}

bool incidents_reopen(struct incident *incident)
{
    if (!incident->tally.handled)
        return false;
    incident->tally.handled--;
    write_tally(incident);
    return true;
}

void incidents_withdraw(uint32_t id, uint32_t count)
{
    struct incident *incident = incidents_find(id);
    if (!incident)
        return;
    struct cuwhy_tally *tally = &incident->tally;
    count = min_of(count, (int64_t)(tally->count - tally->recovered));
    tally->count -= count;
    tally->handled = min_of((int64_t)tally->handled, (int64_t)(tally->count - tally->recovered));
    failure_count -= count;
    write_tally(incident);
}

bool incidents_keep_pending(uint64_t thread, uint64_t request, uint32_t id, uint32_t count)
{
    struct incident *incident = incidents_find(id);
    if (!incident || (incident->pending.count &&
                      (incident->pending.thread != thread || incident->pending.request != request)))
        return false;
    incident->pending.thread = thread;
    incident->pending.request = request;
    incident->pending.count += count;
    return true;
}

void incidents_resolve_pending(uint64_t thread, uint64_t request)
{
    for (struct incident *at = incidents; at < incidents + used_slots(); at++) {
        if (at->pending.count && at->pending.thread == thread && at->pending.request == request) {
            incidents_note_handled(at->tally.id, at->pending.count);
            at->pending.count = 0;
        }
    }
}

void incidents_note_work(void)
{
    for (struct incident *at = incidents; at < incidents + used_slots(); at++) {
        if (at->thread != thread_serial() || at->worked_ns > at->tally.last_ns ||
            !unhandled_count(&at->tally))
            continue;
        at->worked_ns = max_of(trace_now_ns(), (int64_t)at->tally.last_ns + 1);
        write_tally(at);
    }
}

void incidents_note_signs(uint64_t (*find)(const struct incident *incident, const void *context),
                          const void *context)
{
    for (struct incident *at = incidents; at < incidents + used_slots(); at++) {
        if (!at->baseline.is_taken || at->worked_ns > at->tally.last_ns ||
            !unhandled_count(&at->tally))
            continue;
        uint64_t signs = at->signs | find(at, context);
        if (signs != at->signs) {
            at->signs = signs;
            write_tally(at);
        }
    }
}

void incidents_note_recovered(struct incident *incident)
{
    incident->tally.recovered++;
    write_tally(incident);
}

void incidents_store(struct incident *incident, const struct evidence *evidence,
                     const struct verdict *verdict)
{
    incident->cause = verdict->cause;
    incident->purpose = evidence->call.purpose;
    incident->trigger = verdict->trigger;
    incident->follows = verdict->follows ? evidence->earlier.id : 0;
    TEXT_COPY(incident->summary, sentence_of_cause(verdict).text);
    incident->failure = failure_summarize(evidence);
    struct cuwhy_incident_prefix prefix = {incident->tally.id, ++incident->serial};
    size_t bytes = trace_write_incident(prefix, evidence);
    if (prefix.serial == 1)
        incident->first_record_bytes = bytes;
    else
        incident->last_record_bytes = bytes;
    /* A checkpoint since it was counted kept its tally only if it had evidence by then. */
    write_tally(incident);
}

bool incidents_was_printed(uint64_t kind, enum cause cause)
{
    for (size_t i = 0; i < used_slots(); i++) {
        if (incidents[i].kind == kind && incidents[i].printed_causes >> cause & 1)
            return true;
    }
    return false;
}

/* Fills `suspects`, and returns how many there are. */
static size_t list_suspects(const struct incident *except)
{
    size_t count = 0;
    for (const struct incident *at = incidents; at < incidents + used_slots(); at++) {
        if (at != except && at->serial && at->tally.count > at->tally.recovered)
            suspects[count++] = suspect_of(&at->tally, at->worked_ns, at->signs, at->follows,
                                           at->cause, &at->failure);
    }
    return count;
}

const struct incident *incidents_root(const struct incident *except)
{
    const struct suspect *root = cascade_root(suspects, list_suspects(except));
    return root ? incidents_find(root->id) : NULL;
}

struct blame incidents_blame(const struct process_end *end)
{
    return blame_process(end, suspects, list_suspects(NULL));
}

int64_t incidents_failure_count(void)
{
    return failure_count;
}

void incidents_reset_in_child(void)
{
    last_id = 0;
    failure_count = 0;
}

bool incidents_needs_evidence(const struct cuwhy_incident_prefix *prefix)
{
    const struct incident *incident = incidents_find(prefix->id);
    return incident && (prefix->serial == 1 || prefix->serial == incident->serial);
}

int64_t incidents_evidence_bytes(void)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < used_slots(); i++)
        bytes += incidents[i].first_record_bytes + incidents[i].last_record_bytes;
    return bytes;
}

void incidents_write_tally(const struct cuwhy_incident_prefix *prefix)
{
    write_tally(incidents_find(prefix->id));
}
