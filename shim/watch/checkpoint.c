#include "watch/checkpoint.h"

#include "base/text.h"
#include "format/record_kinds.h"
#include "incident/incidents.h"
#include "ledger/ledger.h"
#include "stacks/stacks.h"
#include "trace/loss.h"
#include "trace/writer.h"
#include "watch/thinning.h"
#include "watch/watcher.h"

#define CARRIED_BYTES ((int64_t)(sizeof(struct cuwhy_record) + sizeof(struct cuwhy_block)))

static struct {
    int64_t kept_bytes;
    int64_t remaining_bytes;
    const struct incident *root;
    /* The root may be a refusal that its thread is about to handle. This is then the verdict. */
    const struct incident *next_root;
} budget;

/* An incident keeps its first and its latest evidence. If those are too many, the middle goes,
 * but never the verdict. */
static bool incident_lasts(const struct cuwhy_record *record)
{
    const struct cuwhy_incident_prefix *prefix = (const struct cuwhy_incident_prefix *)(record + 1);
    if (!incidents_needs_evidence(prefix))
        return false;
    struct incident *incident = incidents_find(prefix->id);
    int64_t bytes = sizeof(*record) + record->words * 8;
    int64_t half_bytes = trace_share_bytes() / 2;
    budget.remaining_bytes -= bytes;
    if (incident != budget.root && incident != budget.next_root &&
        budget.kept_bytes >= half_bytes && budget.remaining_bytes >= half_bytes) {
        /* Its evidence is being dropped, so the next repeat must write it again. */
        if (prefix->serial == incident->serial)
            incident->evidence_ns[0] = incident->evidence_ns[1] = 0;
        return false;
    }
    budget.kept_bytes += bytes;
    return true;
}

static void copy_if_lasting(const struct cuwhy_record *record)
{
    switch (record_kind_of(record->type)->at_checkpoint) {
    case CHECKPOINT_COPIES:
        trace_write(record->type, record + 1, record->words * 8);
        break;
    case CHECKPOINT_SELECTS:
        if (incident_lasts(record)) {
            trace_write(record->type, record + 1, record->words * 8);
            incidents_write_tally((const struct cuwhy_incident_prefix *)(record + 1));
        }
        break;
    case CHECKPOINT_THINS:
        thinning_offer(record);
        break;
    case CHECKPOINT_DROPS:
        break;
    }
}

static int64_t copy_lasting(const struct cuwhy_record *records, int64_t bytes,
                            struct record_buffer *into)
{
    trace_divert(into);
    int64_t at = 0;
    for (const struct cuwhy_record *record = records;
         at < bytes && at + (int64_t)record_bytes(record) <= bytes &&
         record->words * 8 <= CUWHY_MAX_PAYLOAD;
         record = record_next(record)) {
        copy_if_lasting(record);
        at += (int64_t)record_bytes(record);
    }
    trace_divert(NULL);
    return at;
}

static int size_class(const struct cuwhy_block *block)
{
    return block->bytes ? 64 - __builtin_clzll(block->bytes) : 0;
}

/* Carries the largest blocks that fit, and only sums the rest. */
static void carry_blocks(struct checkpoint_record *checkpoint)
{
    int64_t room[65] = {0};
    const struct cuwhy_block *block;
    for (size_t at = 0; (block = ledger_next(&at));)
        room[size_class(block)]++;
    int64_t left = trace_share_bytes() / CARRIED_BYTES;
    for (int i = 64; i >= 0; i--) {
        room[i] = min_of(room[i], left);
        left -= room[i];
    }
    for (size_t at = 0; (block = ledger_next(&at));) {
        if (room[size_class(block)]-- > 0) {
            trace_write(CUWHY_RECORD_CARRIED, block, sizeof(*block));
        } else {
            checkpoint->folded_blocks++;
            checkpoint->folded_bytes += (int64_t)block->bytes;
        }
    }
}

static void write_account(const struct account *account, int64_t *site_room_bytes)
{
    trace_write_record(CUWHY_RECORD_ACCOUNT, account);
    struct ledger_site *sites = ledger_sites(account->device);
    for (uint32_t stack = 0; sites && stack <= stacks_count() && *site_room_bytes > 0; stack++) {
        struct site_account site = sites[stack].account;
        site_settle(&site, account);
        if (site.live_bytes || site.at_peak_bytes || site.implied_bytes ||
            site.at_peak_implied_bytes)
            *site_room_bytes -= (int64_t)trace_write_record(CUWHY_RECORD_SITE, &site);
    }
}

static void write_totals(struct record_buffer *into)
{
    struct checkpoint_record checkpoint = {.time_ns = trace_now_ns(),
                                           .failures = incidents_failure_count()};
    thinning_begin(trace_share_bytes() / 8);
    budget.kept_bytes = 0;
    budget.remaining_bytes = incidents_evidence_bytes();
    budget.root = incidents_root(NULL);
    budget.next_root = incidents_root(budget.root);
    trace_divert(into);
    int64_t site_room_bytes = trace_share_bytes() / 4;
    for (int i = 0; i < ACCOUNT_COUNT; i++) {
        const struct account *account = &ledger_accounts()->of[i];
        if (account->owner_count)
            write_account(account, &site_room_bytes);
    }
    if (site_room_bytes <= 0)
        loss_note(LOSS_SITES);
    watcher_write_all();
    carry_blocks(&checkpoint);
    trace_write_record(CUWHY_RECORD_CHECKPOINT, &checkpoint);
    trace_divert(NULL);
}

const struct compactor checkpoint_compactor = {write_totals, copy_lasting, thinning_end};
