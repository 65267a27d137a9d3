#include "model/replay.h"

#include "model/pools.h"
#include "util/common.h"
#include "util/interned.h"

#include <stdlib.h>

/* Each incident's snapshot visits every site, so a crafted trace could take quadratic time. Real
 * traces stay well below this many visits. */
#define VISITS_PER_BYTE 16

struct replayed_site {
    struct site_account account;
    int64_t at_peak_blocks;
    int device;
    uint32_t next; /* of the same stack, on another device */
};

struct device *replay_device(struct replay *replay, int64_t ordinal)
{
    int index = account_index(ordinal);
    if (!KNOWN(index))
        return NULL;
    struct device **device = &replay->process->devices[index];
    if (!*device) {
        *device = allocate(sizeof(**device));
        (*device)->record = (struct device_record){.ordinal = ordinal,
                                                   .total_bytes = UNKNOWN,
                                                   .baseline_bytes = UNKNOWN,
                                                   .real_bytes = UNKNOWN};
    }
    return *device;
}

struct pool *replay_pool(struct replay *replay, int64_t ordinal, const struct pool_figures *figures,
                         int64_t time_ns)
{
    if (!KNOWN(figures->owner) || ordinal == CUWHY_DEVICE_HOST)
        return NULL;
    struct device *device = replay_device(replay, ordinal);
    if (!device)
        return NULL;
    struct pool *pool = (struct pool *)device_pool(device, figures->owner);
    if (!pool && device->pool_count == POOLS_PER_DEVICE)
        return NULL;
    if (!pool) {
        pool = &device->pools[device->pool_count++];
        *pool = (struct pool){.owner = figures->owner, .peak_bytes = UNKNOWN, .peak_ns = UNKNOWN};
    }
    if (figures->peak_allocated_bytes > pool->peak_bytes) {
        pool->peak_bytes = figures->peak_allocated_bytes;
        pool->peak_ns = time_ns;
    }
    return pool;
}

/* A stack's record comes before its first use. If damage took it, the block counts as having none.
 */
static struct replayed_site *site_of(struct replay *replay, int device, int64_t id)
{
    const struct frames *stack = id > 0 ? process_stack(replay->process, id) : NULL;
    size_t slot = stack ? 1 + (size_t)(stack - replay->process->stacks) : 0;
    while (replay->first_site_count <= slot)
        *APPEND(replay->first_sites, replay->first_site_count) = 0;
    for (uint32_t at = replay->first_sites[slot]; at; at = replay->sites[at - 1].next) {
        if (replay->sites[at - 1].device == device)
            return &replay->sites[at - 1];
    }
    struct replayed_site *site = APPEND(replay->sites, replay->site_count);
    site->account.stack = stack ? id : 0;
    site->device = device;
    site->next = replay->first_sites[slot];
    replay->first_sites[slot] = (uint32_t)replay->site_count;
    return site;
}

static void settle(struct replayed_site *site, const struct account *account)
{
    if (site->account.settled_peak_bytes != account->peak_bytes)
        site->at_peak_blocks = site->account.live_blocks;
    site_settle(&site->account, account);
}

static void add_step(struct replay *replay, int index, int64_t time_ns)
{
    const struct account *account = &replay->process->devices[index]->account;
    struct moment moment = moment_at(time_ns);
    for (int64_t i = 0; i < account->owner_count; i++)
        moment_add(&moment, account->owners[i].owner, account->owners[i].live_bytes);
    series_add(&replay->steps[index], &moment);
}

void replay_block(struct replay *replay, const struct cuwhy_block *block, bool is_allocation)
{
    struct device *device = replay_device(replay, block->device);
    if (!device)
        return;
    int index = account_index(block->device);
    struct replayed_site *site = site_of(replay, index, block->stack);
    int64_t stack = site->account.stack;
    settle(site, &device->account);
    site_apply(&site->account, &device->account, block, is_allocation ? 1 : -1);
    site->account.stack = stack;
    if (is_allocation)
        account_add(&device->account, block);
    else
        account_remove(&device->account, block);
    if (block_takes_room(block))
        add_step(replay, index, (int64_t)block->time_ns);
}

void replay_site(struct replay *replay, const struct site_account *read)
{
    const struct device *device = replay_device(replay, read->device);
    if (!device)
        return;
    struct replayed_site *site = site_of(replay, account_index(read->device), read->stack);
    int64_t stack = site->account.stack;
    site->account = *read;
    site->account.stack = stack;
    site->account.settled_peak_bytes = device->account.peak_bytes;
    /* Older traces lack these two. */
    site->account.implied_bytes = max_of(read->implied_bytes, 0);
    site->account.at_peak_implied_bytes = max_of(read->at_peak_implied_bytes, 0);
    site->at_peak_blocks = UNKNOWN;
}

static void add_pool_sample(struct replay *replay, const struct sample_record *sample,
                            const struct pool_sample *read)
{
    const struct pool *pool = replay_pool(replay, sample->device, &read->figures, sample->time_ns);
    if (!pool || !KNOWN(read->figures.allocated_bytes))
        return;
    struct moment moment =
        moment_of_pool(sample->time_ns, read->figures, read->lines, read->line_count);
    moment.high_bytes = max_of(moment.high_bytes, read->high_bytes);
    int index = account_index(sample->device);
    series_add(&replay->pool_samples[index][pool - replay->process->devices[index]->pools],
               &moment);
}

void replay_sample(struct replay *replay, const struct sample_record *sample)
{
    if (!KNOWN(sample->time_ns) || !replay_device(replay, sample->device))
        return;
    struct moment moment = moment_at(sample->time_ns);
    for (int64_t i = 0; i < sample->share_count; i++)
        moment_add(&moment, sample->shares[i].owner, sample->shares[i].bytes);
    moment.high_bytes = max_of(moment.high_bytes, sample->high_bytes);
    moment.used_bytes = sample->used_bytes;
    moment.host_available_bytes = sample->host_available_bytes;
    moment.resident_bytes = sample->resident_bytes;
    series_add(&replay->samples[account_index(sample->device)], &moment);
    for (int64_t i = 0; i < sample->pool_count; i++)
        add_pool_sample(replay, sample, &sample->pools[i]);
}

static int64_t within_range(int64_t bytes)
{
    return min_of(max_of(bytes, 0), UNLIMITED / 2);
}

static struct held held_by(const struct replayed_site *site, bool at_peak)
{
    const struct site_account *account = &site->account;
    return (struct held){
        .bytes = within_range(at_peak ? account->at_peak_bytes : account->live_bytes),
        .implied_bytes =
            within_range(at_peak ? account->at_peak_implied_bytes : account->implied_bytes),
        .blocks = at_peak ? site->at_peak_blocks : account->live_blocks,
        .stack = (uint32_t)account->stack,
        .device = (uint16_t)site->device,
        .owner = (uint16_t)account->owner,
    };
}

/* Stack 0 gets what the others leave of the total, as a checkpoint may have left sites out. */
static struct snapshot take_snapshot(const struct replay *replay, bool at_peak)
{
    int64_t rest_bytes[ACCOUNT_COUNT] = {0};
    for (int index = 0; index < ACCOUNT_COUNT; index++) {
        const struct device *device = replay->process->devices[index];
        if (device)
            rest_bytes[index] =
                within_range(at_peak ? device->account.peak_bytes : device->account.live_bytes);
    }
    struct held *sites = need(malloc((replay->site_count + ACCOUNT_COUNT) * sizeof(*sites)));
    size_t count = 0;
    for (size_t i = 0; i < replay->site_count; i++) {
        struct replayed_site site = replay->sites[i];
        if (at_peak)
            settle(&site, &replay->process->devices[site.device]->account);
        struct held held = held_by(&site, at_peak);
        held.bytes = min_of(held.bytes, rest_bytes[held.device]);
        if (held.stack && (held.bytes || held.implied_bytes)) {
            rest_bytes[held.device] -= held.bytes;
            sites[count++] = held;
        }
    }
    for (int index = 0; index < ACCOUNT_COUNT; index++) {
        if (rest_bytes[index])
            sites[count++] = (struct held){.bytes = rest_bytes[index], .device = (uint16_t)index};
    }
    struct snapshot snapshot = {intern(sites, count * sizeof(*sites)), count};
    free(sites);
    return snapshot;
}

static void forget_snapshot(struct incident *incident)
{
    if (!incident)
        return;
    intern_release(incident->held.sites);
    incident->held = (struct snapshot){0};
}

void replay_incident(struct replay *replay, struct incident *incident)
{
    struct process *process = replay->process;
    bool had_snapshot = incident->held.sites != NULL;
    forget_snapshot(incident);
    if (replay->visited_sites > VISITS_PER_BYTE * replay->read_bytes)
        return;
    replay->visited_sites += (int64_t)replay->site_count + ACCOUNT_COUNT;
    if (!had_snapshot && replay->snapshot_count++ >= FIRST_SNAPSHOTS) {
        uint64_t *oldest = &replay->latest_ids[replay->snapshot_count % LATEST_SNAPSHOTS];
        forget_snapshot(FIND(process->incidents, process->incident_count, *oldest));
        *oldest = incident->tally.id;
    }
    incident->held = take_snapshot(replay, false);
}

void replay_checkpoint(struct replay *replay)
{
    struct process *process = replay->process;
    /* A trace has only one checkpoint. The incidents before it were copied without the events
     * around them, so their snapshots are wrong. */
    if (replay->has_checkpoint)
        return;
    replay->has_checkpoint = true;
    for (size_t i = 0; i < process->incident_count; i++)
        forget_snapshot(&process->incidents[i]);
    replay->snapshot_count = 0;
    memset(replay->latest_ids, 0, sizeof(replay->latest_ids));
    for (int index = 0; index < ACCOUNT_COUNT; index++) {
        if (process->devices[index])
            add_step(replay, index, process->checkpoint.time_ns);
    }
}

void replay_summarize(const struct replay *replay, struct process *process, size_t moment_limit)
{
    process->at_peak = take_snapshot(replay, true);
    process->at_end = take_snapshot(replay, false);
    for (int index = 0; index < ACCOUNT_COUNT; index++) {
        struct device *device = process->devices[index];
        if (!device)
            continue;
        device->steps = series_pack(&replay->steps[index], moment_limit);
        device->samples = series_pack(&replay->samples[index], moment_limit);
        for (size_t i = 0; i < device->pool_count; i++)
            device->pools[i].samples = series_pack(&replay->pool_samples[index][i], moment_limit);
    }
}

void replay_free(struct replay *replay)
{
    for (int index = 0; index < ACCOUNT_COUNT; index++) {
        free(replay->steps[index].moments);
        free(replay->samples[index].moments);
        for (size_t i = 0; i < POOLS_PER_DEVICE; i++)
            free(replay->pool_samples[index][i].moments);
    }
    free(replay->sites);
    free(replay->first_sites);
}
