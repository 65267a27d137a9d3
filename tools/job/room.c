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
/* An estimate that moves by more, between no such waste and twice as much, is only a guess. */
#define MOST_DOUBT 1.3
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

static struct variables variables_of_room(const struct room *room)
{
    const struct opening *record = &room->process->record;
    return (struct variables){record->variables, record->variable_count};
}

static void cap_by_pool(struct room *room, int64_t owner, int64_t told_bytes)
{
    int64_t bytes =
        framework_pool_limit_bytes(framework_of_owner(owner), told_bytes, variables_of_room(room),
                                   room->device->record.total_bytes);
    /* A pool that went past it was given another limit by the program. */
    if (bytes >= room->offered_bytes || bytes < room->peak_bytes)
        return;
    room->offered_bytes = bytes;
    room->capped_owner = owner;
}

static int waste_percent(const struct room *room)
{
    if (!room->pool)
        return 0;
    const struct framework *framework = framework_of_owner(room->pool->owner);
    return framework->avoids_fragmentation &&
                   framework->avoids_fragmentation(variables_of_room(room))
               ? REMEDIED_WASTE_PERCENT
               : WASTE_PERCENT;
}

/* The other processes will grow as much, but not into this pool's own limit. */
static int64_t spare_bytes(const struct room *room, int64_t bytes, int percent)
{
    int64_t card_bytes = room->device->record.total_bytes - room->taken_bytes;
    return min_of((card_bytes / 100 * (100 - percent) - bytes) / room->sharers,
                  room->offered_bytes / 100 * (100 - percent) - bytes);
}

/* A peak in the optimizer's step grows too, by the inputs and outputs that are still alive then. */
static double cap_by_peak(const struct room *room, const struct room *on, double factor,
                          int percent)
{
    if (!room->peak_batch_bytes)
        return factor;
    double most =
        1 + (double)spare_bytes(on, room->peak_bytes, percent) / (double)room->peak_batch_bytes;
    return most < factor ? most : factor;
}

static double factor_at_busiest(const struct room *room)
{
    return 1 + (double)spare_bytes(room, room->busiest_bytes, waste_percent(room)) /
                   (double)room->batch_bytes;
}

/* Where a peak that hardly grows with the batch has nearly filled the card, a few free pieces more
 * or less decide over many items. */
static bool hangs_on_waste(const struct room *room)
{
    double factor = factor_at_busiest(room);
    double least = cap_by_peak(room, room, factor, 2 * waste_percent(room));
    return cap_by_peak(room, room, factor, 0) > MOST_DOUBT * (least > 1 ? least : 1);
}

static void find_batch(const struct run *run, struct room *room)
{
    struct pool_figures now = pool_at(room->pool, POOL_NOW)->figures;
    const struct pool_figures *peak = &pool_at(room->pool, POOL_AT_PEAK)->figures;
    if (now.batch_bytes < LEAST_BATCH_BYTES || now.batch_bytes > now.busiest_bytes ||
        now.busiest_bytes > room->peak_bytes || room->was_disturbed || peak->view != POOL_TENSORS)
        return;
    /* The batch itself has no role. But nor have results that pile up, or data that came later. */
    int64_t standing_bytes =
        min_of(max_of(now.standing_bytes, 0), now.busiest_bytes - now.batch_bytes);
    int64_t unclear_bytes = max_of(pool_role_bytes(peak, TENSOR_OTHER) - standing_bytes, 0);
    if (unclear_bytes > now.batch_bytes / 2)
        return;
    room->busiest_bytes = now.busiest_bytes;
    room->batch_bytes = now.batch_bytes;
    room->standing_bytes = standing_bytes;
    room->sharers = count_sharers(run, room);
    /* A peak with more of these than the busiest moment is the first step's autotuning. */
    int64_t growing_bytes = unclear_bytes + pool_role_bytes(peak, TENSOR_ACTIVATIONS);
    if (room->peak_bytes > room->busiest_bytes && growing_bytes <= room->batch_bytes)
        room->peak_batch_bytes = growing_bytes;
    if (hangs_on_waste(room))
        room->busiest_bytes = room->batch_bytes = UNKNOWN;
}

bool room_of_device(const struct run *run, const struct process *process,
                    const struct device *device, struct room *room)
{
    *room = (struct room){.process = process,
                          .device = device,
                          .pool = device_largest_pool(device),
                          .peak_bytes = device->account.peak_bytes,
                          .capped_owner = UNKNOWN,
                          .was_disturbed = was_disturbed(process, device),
                          .sharers = 1,
                          .busiest_bytes = UNKNOWN,
                          .batch_bytes = UNKNOWN,
                          .standing_bytes = UNKNOWN,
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
        room->peak_bytes = room->pool->peak_bytes;
    if (room->peak_bytes <= 0 || room->peak_bytes > total_bytes)
        return false;
    /* Others took some of it only after the peak. */
    if (room->offered_bytes < room->peak_bytes) {
        room->offered_bytes = room->peak_bytes;
        room->taken_bytes = total_bytes - room->peak_bytes;
    }
    if (room->pool) {
        cap_by_pool(room, room->pool->owner, pool_at(room->pool, POOL_NOW)->figures.limit_bytes);
        find_batch(run, room);
    } else if (KNOWN(unseen)) {
        cap_by_pool(room, unseen, UNKNOWN);
    }
    return true;
}

int64_t room_usable_bytes(const struct room *room, int64_t bytes)
{
    return bytes + spare_bytes(room, bytes, waste_percent(room));
}

double room_cap_by_peak(const struct room *room, const struct room *on, double factor)
{
    return cap_by_peak(room, on, factor, waste_percent(on));
}

double room_factor(const struct room *room)
{
    if (!KNOWN(room->batch_bytes))
        return 0;
    double factor = room_cap_by_peak(room, room, factor_at_busiest(room));
    /* This batch did fit. */
    return factor > 1 ? factor : 1;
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
