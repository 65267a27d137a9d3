/* The ledger as evidence. These look at every block, so they are for failures only. */
#include "ledger/counted.h"
#include "ledger/ledger.h"
#include "stacks/stacks.h"

#include "base/text.h"

static void describe_site(int64_t device, uint32_t stack, struct site *into)
{
    const struct ledger_site *site = &ledger_sites(device)[stack];
    stacks_describe(stack, into);
    into->owner = site->account.owner;
    into->bytes = site->account.live_bytes;
    into->blocks = site->blocks;
    into->steps = site->steps;
    int64_t span = site->last_step_frees - site->first_step_frees;
    int64_t idle = ledger_free_count(device) - site->last_step_frees;
    into->idle_steps = span > 0 ? idle * (site->steps - 1) / span : UNKNOWN;
}

static void find_largest_sites(int64_t device, struct own_evidence *own)
{
    const struct ledger_site *sites = ledger_sites(device);
    uint32_t most_handles = 0;
    for (uint32_t stack = 1; sites && stack <= stacks_count(); stack++) {
        if (sites[stack].handles > (most_handles ? sites[most_handles].handles : 0))
            most_handles = stack;
        int64_t bytes = sites[stack].account.live_bytes;
        int64_t at = own->site_count;
        while (at > 0 && own->sites[at - 1].bytes < bytes)
            at--;
        if (bytes == 0 || at == SITE_LIMIT)
            continue;
        own->site_count = min_of(own->site_count + 1, SITE_LIMIT);
        memmove(&own->sites[at + 1], &own->sites[at],
                (own->site_count - 1 - at) * sizeof(own->sites[0]));
        describe_site(device, stack, &own->sites[at]);
    }
    if (most_handles) {
        stacks_describe(most_handles, &own->handle_site);
        own->handle_site.owner = sites[most_handles].handle_owner;
        own->handle_site.blocks = sites[most_handles].handles;
    }
}

static void scan_blocks(int64_t device, struct own_evidence *own)
{
    int64_t idle_bytes = 0;
    own->unplaced_bytes = 0;
    const struct cuwhy_block *block;
    for (size_t at = 0; (block = ledger_next(&at));) {
        int64_t bytes = block->device == device ? (int64_t)block->bytes : 0;
        if (block_has(block, BLOCK_IS_POOL) && block->owner != CUWHY_OWNER_GRAPHS)
            idle_bytes += bytes;
        if (block_has(block, BLOCK_IN_POOL))
            idle_bytes -= bytes;
        if (block_takes_room(block) && !block_has(block, BLOCK_IS_POOL) && !block->stack &&
            bytes >= MIB && !(block->flags & CUWHY_BLOCK_ADJUSTED))
            own->unplaced_bytes += bytes;
        if (block_takes_room(block) && bytes > max_of(own->largest_bytes, 0)) {
            own->largest_bytes = bytes;
            own->largest_owner = block->owner;
            own->largest_kind = block->kind;
        }
    }
    own->idle_pool_bytes = max_of(idle_bytes, 0);
}

int64_t ledger_shares(int64_t device, struct share shares[OWNER_COUNT])
{
    const struct account *account = ledger_account(device);
    int64_t count = 0;
    for (int64_t i = 0; i < account->owner_count; i++) {
        const struct owner_account *owner = &account->owners[i];
        if (owner->live_bytes || owner->handles)
            shares[count++] = (struct share){owner->owner, owner->live_bytes, owner->handles};
    }
    return count;
}

void ledger_summarize(int64_t device, struct own_evidence *own)
{
    counted_enter_all();
    const struct account *account = ledger_account(device);
    own->bytes = account->live_bytes;
    own->blocks = account->live_blocks;
    own->managed_bytes = account->managed_bytes;
    own->share_count = ledger_shares(device, own->shares);
    scan_blocks(device, own);
    find_largest_sites(device, own);
}

const struct cuwhy_block *ledger_find_containing(uint64_t address)
{
    const struct cuwhy_block *block;
    for (size_t at = 0; (block = ledger_next(&at));) {
        if (block_has(block, BLOCK_ON_DEVICE) && address - block->key < block->bytes)
            return block;
    }
    return NULL;
}
