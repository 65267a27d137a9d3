#include "ledger/ledger.h"

#include "base/sys.h"
#include "base/text.h"
#include "core/thread.h"
#include "ledger/counted.h"
#include "stacks/stacks.h"
#include "trace/loss.h"
#include "trace/writer.h"

static struct blocks blocks;
static struct accounts accounts;
static struct ledger_site *sites[ACCOUNT_COUNT]; /* each by stack ID, in pages made on first use */
static int64_t free_counts[ACCOUNT_COUNT];
static int64_t high_bytes[ACCOUNT_COUNT]; /* since the last sample */
static int64_t unlisted_bytes[ACCOUNT_COUNT];
static int64_t spilled_bytes;
static int64_t last_ns;

int64_t ledger_spilled_bytes(void)
{
    return spilled_bytes;
}

void ledger_raise_high(int device, int64_t bytes)
{
    high_bytes[device] = max_of(high_bytes[device], bytes);
}

int64_t ledger_unlisted_bytes(int device)
{
    return unlisted_bytes[device];
}

void ledger_sample(int device, struct sample_record *sample)
{
    sample->time_ns = last_ns = trace_now_ns();
    sample->device = device;
    sample->share_count = ledger_shares(device, sample->shares);
    sample->high_bytes = high_bytes[device];
    high_bytes[device] = accounts.of[device].live_bytes;
    if (KNOWN(sample->used_bytes))
        unlisted_bytes[device] = max_of(sample->used_bytes - accounts.of[device].live_bytes, 0);
}

struct ledger_site *ledger_sites(int64_t device)
{
    int index = account_index(device);
    return KNOWN(index) ? sites[index] : NULL;
}

int64_t ledger_free_count(int64_t device)
{
    int index = account_index(device);
    return KNOWN(index) ? free_counts[index] : 0;
}

static void note_site(int index, const struct cuwhy_block *block, int64_t sign)
{
    if (!sites[index])
        sites[index] = sys_map(STACK_LIMIT * sizeof(struct ledger_site));
    if (!sites[index])
        return;
    struct ledger_site *site = &sites[index][block->stack];
    site_apply(&site->account, &accounts.of[index], block, sign);
    if (block_has(block, BLOCK_IS_HANDLE)) {
        site->handles += sign;
        site->handle_owner = block->owner;
    }
    if (!block_takes_room(block) || block->flags & CUWHY_BLOCK_ADJUSTED)
        return;
    site->blocks += sign;
    free_counts[index] += sign < 0;
    if (sign < 0 || site->blocks <= site->most_blocks)
        return;
    site->most_blocks = site->blocks;
    if (site->steps && site->last_step_frees == free_counts[index])
        return;
    if (site->steps++ == 0)
        site->first_step_frees = free_counts[index];
    site->last_step_frees = free_counts[index];
}

static void record(enum cuwhy_record_type type, const struct cuwhy_block *block)
{
    int index = account_index(block->device);
    if (block->kind >= BLOCK_PRIVATE)
        return;
    if (!KNOWN(index))
        return loss_note(LOSS_DEVICES);
    int64_t sign = type == CUWHY_RECORD_ALLOCATE ? 1 : -1;
    if (block_has(block, BLOCK_IS_SPILLED))
        spilled_bytes += sign * (int64_t)block->bytes;
    note_site(index, block, sign);
    if (type == CUWHY_RECORD_ALLOCATE)
        account_add(&accounts.of[index], block);
    else
        account_remove(&accounts.of[index], block);
    ledger_raise_high(index, accounts.of[index].live_bytes);
    trace_write_block(type, block);
    if (!sites[index])
        loss_note(LOSS_BLOCKS);
}

/* Reading the precise clock would be much of a small allocation's cost, so those are timed by the
 * kernel's tick. */
static int64_t time_of(const struct cuwhy_block *block)
{
    bool is_small = block_has(block, BLOCK_IN_POOL) ||
                    (!block->stack && block_takes_room(block) && block->bytes < MIB);
    return last_ns = is_small ? max_of(last_ns, trace_coarse_ns()) : trace_now_ns();
}

void ledger_add_counted(const struct cuwhy_counted *counted)
{
    account_count(&accounts.of[counted->like.device], counted);
    trace_write(CUWHY_RECORD_COUNTED, counted, sizeof(*counted));
}

static ALWAYS_INLINE void note(enum cuwhy_record_type type, struct cuwhy_block *block)
{
    if (counted_take(block, type == CUWHY_RECORD_ALLOCATE))
        return;
    block->time_ns = time_of(block);
    record(type, block);
}

static ALWAYS_INLINE struct cuwhy_block erase(struct cuwhy_block *slot)
{
    struct cuwhy_block block = *slot;
    blocks_erase(&blocks, slot);
    note(CUWHY_RECORD_FREE, &block);
    return block;
}

static uint64_t untroubled_count;

uint64_t ledger_untroubled_count(void)
{
    return untroubled_count;
}

void ledger_add(struct cuwhy_block block)
{
    untroubled_count +=
        block.kind <= CUWHY_BLOCK_MANAGED && !(this_thread.attention & ATTENTION_WORK);
    struct cuwhy_block *slot;
    while ((slot = blocks_make_room(&blocks, block.kind, block.key)) && slot->kind)
        erase(slot);
    if (!slot)
        return loss_note(LOSS_BLOCKS);
    blocks_fill(&blocks, slot, &block);
    note(CUWHY_RECORD_ALLOCATE, slot);
}

bool ledger_remove(uint8_t kind, uint64_t key, struct cuwhy_block *removed)
{
    struct cuwhy_block *slot = blocks_find(&blocks, kind, key);
    if (!slot)
        return false;
    struct cuwhy_block block = erase(slot);
    if (removed)
        *removed = block;
    return true;
}

struct cuwhy_block *ledger_find(uint8_t kind, uint64_t key)
{
    return blocks_find(&blocks, kind, key);
}

void ledger_drop_context(uint64_t context)
{
    struct cuwhy_block *block;
    for (size_t at = 0; (block = blocks_next(&blocks, &at));) {
        if (block_has(block, BLOCK_IN_CONTEXT) && block->link == context) {
            erase(block);
            at--;
        }
    }
}

void ledger_drop_pool(uint64_t pool)
{
    ledger_remove(CUWHY_BLOCK_POOL, pool, NULL);
    struct cuwhy_block *slot;
    for (size_t at = 0; (slot = blocks_next(&blocks, &at));) {
        if (!block_has(slot, BLOCK_IN_POOL) || slot->link != pool)
            continue;
        struct cuwhy_block block = erase(slot);
        block.kind = CUWHY_BLOCK_DEVICE;
        block.link = 0;
        block.flags |= CUWHY_BLOCK_ADJUSTED;
        ledger_add(block);
        at--;
    }
}

const struct cuwhy_block *ledger_next(size_t *at)
{
    const struct cuwhy_block *block;
    do
        block = blocks_next(&blocks, at);
    while (block && block->kind >= BLOCK_PRIVATE);
    return block;
}

const struct cuwhy_block *ledger_next_of_any_kind(size_t *at)
{
    return blocks_next(&blocks, at);
}

const struct accounts *ledger_accounts(void)
{
    return &accounts;
}

const struct account *ledger_account(int64_t device)
{
    static const struct account empty;
    int index = account_index(device);
    return KNOWN(index) ? &accounts.of[index] : &empty;
}

void ledger_reset_in_child(void)
{
    /* Another thread may have been growing the table at the fork, so it is left, not freed. */
    blocks = (struct blocks){0};
    spilled_bytes = last_ns = 0;
    counted_reset_in_child();
    for (int i = 0; i < ACCOUNT_COUNT; i++) {
        if (accounts.of[i].owner_count)
            accounts.of[i] = (struct account){0};
        sys_unmap(sites[i], STACK_LIMIT * sizeof(struct ledger_site));
        sites[i] = NULL;
        high_bytes[i] = unlisted_bytes[i] = 0;
    }
}
