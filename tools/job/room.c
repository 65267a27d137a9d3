#include "job/room.h"

#include "cuda/frameworks/framework.h"
#include "cuda/names.h"
#include "model/pools.h"
#include "model/timeline.h"

#include <string.h>

/* What a full pool has free, in pieces that are too small: usually, and once the framework's
 * remedy for that is on. */
#define WASTE_PERCENT 5
#define REMEDIED_WASTE_PERCENT 2
/* Tensors of less than this are mostly the libraries' workspaces, and the pool's rounding. */
#define LEAST_BATCH_BYTES (16 * MIB)
/* More is a damaged trace's figure. */
#define MOST_BYTES (INT64_C(1) << 50)

/* Under `cuwhy run` the command's status counts, which may be a script's and not the process's. */
static bool has_succeeded(const struct process *process)
{
    int64_t run_failed = process->reaped.run_failed;
    return KNOWN(run_failed) ? !run_failed : process_exit_status(process) == 0;
}

bool run_has_succeeded(const struct run *run)
{
    for (size_t i = 0; i < run->process_count; i++) {
        if (!has_succeeded(&run->processes[i]))
            return false;
    }
    return !run_culprit(run);
}

/* What the card held beyond the ledger when it was last asked: by then, code has been loaded. */
static int64_t unlisted_bytes(const struct process *process, const struct device *device)
{
    int64_t bytes = device->record.baseline_bytes;
    struct timeline timeline = timeline_of(process, device);
    for (const struct moment *at = timeline.samples; at < timeline.samples + timeline.sample_count;
         at++) {
        if (at->bytes >= 0 && at->used_bytes > at->bytes)
            bytes = at->used_bytes - at->bytes;
    }
    timeline_free(&timeline);
    return bytes;
}

static int64_t beside_pool_bytes(const struct account *account, const struct pool *pool)
{
    int64_t bytes = 0;
    for (int64_t i = 0; pool && i < account->owner_count; i++) {
        const struct owner_account *owner = &account->owners[i];
        if (owner->owner != pool->owner)
            bytes += min_of(max_of(max_of(owner->at_peak_bytes, owner->live_bytes), 0), MOST_BYTES);
    }
    return bytes;
}

/* The busiest moment of a step that was refused, or of a leak, tells nothing of a batch. */
static bool was_disturbed(const struct process *process, const struct device *device)
{
    for (size_t i = 0; i < process->incident_count; i++) {
        const struct incident *incident = &process->incidents[i];
        if (incident->device == device->record.ordinal &&
            incident_evidence(incident)->trigger == TRIGGER_POOL)
            return true;
    }
    return process->leak != NULL;
}

static bool calls_model(const struct device *device)
{
    const struct pool *pool = device_largest_pool(device);
    return pool && pool_at(pool, POOL_NOW)->figures.batch_bytes >= LEAST_BATCH_BYTES;
}

/* One that had ended before this one began, or began after its end, shared nothing. */
static bool overlap(const struct process *a, const struct process *b)
{
    int64_t a_ended_ns = process_ended_at_ns(a);
    int64_t b_ended_ns = process_ended_at_ns(b);
    return (!KNOWN(a_ended_ns) || a_ended_ns > b->record.started_ns) &&
           (!KNOWN(b_ended_ns) || b_ended_ns > a->record.started_ns);
}

static int64_t count_sharers(const struct run *run, const struct room *room)
{
    const char *uuid = room->device->record.uuid;
    int64_t count = 1;
    for (const struct process *at = run->processes; at < run->processes + run->process_count;
         at++) {
        for (int i = 0; i < DEVICE_LIMIT && at != room->process && uuid[0]; i++)
            count += at->devices[i] && strcmp(at->devices[i]->record.uuid, uuid) == 0 &&
                     overlap(at, room->process) && calls_model(at->devices[i]);
    }
    return count;
}

static void look_into_pool(const struct run *run, struct room *room)
{
    const struct pool_figures *figures = &pool_at(room->pool, POOL_NOW)->figures;
    room->peak_bytes = room->pool->peak_bytes;
    room->is_capped = figures->limit_bytes > 0 && figures->limit_bytes < room->offered_bytes;
    if (room->is_capped)
        room->offered_bytes = figures->limit_bytes;
    if (figures->batch_bytes < LEAST_BATCH_BYTES || figures->batch_bytes > figures->busiest_bytes ||
        figures->busiest_bytes > room->peak_bytes || was_disturbed(room->process, room->device))
        return;
    room->busiest_bytes = figures->busiest_bytes;
    room->batch_bytes = figures->batch_bytes;
    room->sharers = count_sharers(run, room);
}

bool room_of_device(const struct run *run, const struct process *process,
                    const struct device *device, struct room *room)
{
    *room = (struct room){.process = process,
                          .device = device,
                          .pool = device_largest_pool(device),
                          .peak_bytes = device->account.peak_bytes,
                          .sharers = 1,
                          .busiest_bytes = UNKNOWN,
                          .batch_bytes = UNKNOWN,
                          .batch = batch_of_command(process->record.command)};
    /* A pool that takes its share in advance says nothing, from outside, of what was needed. */
    int64_t unseen = device_unseen_pool(device);
    int64_t total_bytes = device->record.total_bytes;
    int64_t unlisted = unlisted_bytes(process, device);
    if ((KNOWN(unseen) && owner_allocator(unseen) != ALLOCATOR_CACHING) || total_bytes <= 0 ||
        total_bytes > MOST_BYTES || !KNOWN(unlisted) || unlisted > total_bytes ||
        process_lost(process, LOSS_EVENTS))
        return false;
    room->taken_bytes = unlisted + beside_pool_bytes(&device->account, room->pool);
    room->offered_bytes = total_bytes - room->taken_bytes;
    if (room->pool)
        look_into_pool(run, room);
    if (room->peak_bytes <= 0 || room->peak_bytes > total_bytes)
        return false;
    /* Others took some of it only after the peak. */
    if (!room->is_capped && room->offered_bytes < room->peak_bytes) {
        room->offered_bytes = room->peak_bytes;
        room->taken_bytes = total_bytes - room->peak_bytes;
    }
    return true;
}

int64_t room_usable_bytes(const struct room *room, int64_t bytes)
{
    const struct process_record *record = &room->process->record;
    struct variables variables = {record->variables, record->variable_count};
    int percent = 0;
    if (room->pool) {
        const struct framework *framework = framework_of_owner(room->pool->owner);
        percent = framework->avoids_fragmentation && framework->avoids_fragmentation(variables)
                      ? REMEDIED_WASTE_PERCENT
                      : WASTE_PERCENT;
    }
    /* The others will grow as much. */
    return bytes + (room->offered_bytes / 100 * (100 - percent) - bytes) / room->sharers;
}

double room_factor(const struct room *room)
{
    if (!KNOWN(room->batch_bytes))
        return 0;
    int64_t spare_bytes = room_usable_bytes(room, room->busiest_bytes) - room->busiest_bytes;
    double more = (double)spare_bytes / (double)room->batch_bytes;
    /* A peak in the optimizer's step grows too, by the outputs that are still alive then. */
    int64_t outputs_bytes =
        pool_role_bytes(&pool_at(room->pool, POOL_AT_PEAK)->figures, TENSOR_ACTIVATIONS);
    double left_bytes = (double)(room->offered_bytes - room->peak_bytes) / (double)room->sharers;
    if (outputs_bytes > 0 && more * (double)outputs_bytes > left_bytes)
        more = left_bytes / (double)outputs_bytes;
    /* This batch did fit. */
    return more > 0 ? 1 + more : 1;
}

int64_t room_largest_batch(const struct room *room)
{
    return KNOWN(room->batch_bytes) && KNOWN(room->batch.size)
               ? (int64_t)(room_factor(room) * (double)room->batch.size)
               : UNKNOWN;
}

/* Where the batch has no estimate, the whole peak stands in for it. */
static double slack_of(const struct room *room)
{
    return KNOWN(room->batch_bytes) ? room_factor(room)
                                    : (double)room->offered_bytes / (double)room->peak_bytes;
}

bool room_of_run(const struct run *run, struct room *room)
{
    bool is_found = false;
    if (run->verdict.process)
        return false;
    for (const struct process *at = run->processes; at < run->processes + run->process_count;
         at++) {
        if (!has_succeeded(at) && process_fate(at) != FATE_RUNNING)
            return false;
        for (int i = 0; i < DEVICE_LIMIT; i++) {
            struct room next;
            if (at->devices[i] && room_of_device(run, at, at->devices[i], &next) &&
                (!is_found || slack_of(&next) < slack_of(room))) {
                *room = next;
                is_found = true;
            }
        }
    }
    return is_found;
}
