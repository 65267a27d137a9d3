#include "format/accounts.h"

#include "base/text.h"

_Static_assert((int)CUWHY_OWNER_CUBLASLT < OWNER_COUNT, "every owner has a slot in an account");

int account_index(int64_t device)
{
    if (device == CUWHY_DEVICE_HOST)
        return HOST_ACCOUNT;
    return (uint64_t)device < DEVICE_LIMIT ? (int)device : UNKNOWN;
}

static struct owner_account *owner_account(struct account *account, int64_t owner)
{
    for (int64_t i = 0; i < account->owner_count; i++) {
        if (account->owners[i].owner == owner)
            return &account->owners[i];
    }
    if (account->owner_count < OWNER_COUNT)
        account->owners[account->owner_count++] = (struct owner_account){.owner = owner};
    return &account->owners[account->owner_count - 1];
}

static void note_if_large(struct account *account, const struct cuwhy_block *block, int64_t count)
{
    struct large_allocation *largest = account->largest;
    int64_t bytes = (int64_t)block->bytes;
    int64_t at = account->largest_count;
    for (; at > 0 && largest[at - 1].bytes <= bytes; at--) {
        struct large_allocation *same = &largest[at - 1];
        /* Only some small allocations have a stack, and the others belong with them. */
        if (same->bytes == bytes && same->owner == block->owner && same->kind == block->kind &&
            (same->stack == block->stack || !same->stack || !block->stack)) {
            same->stack = same->stack ? same->stack : block->stack;
            same->count += count;
            return;
        }
    }
    while (at < account->largest_count && largest[at].bytes == bytes)
        at++;
    if (at == LARGEST_LIMIT)
        return;
    account->largest_count = min_of(account->largest_count + 1, LARGEST_LIMIT);
    memmove(&largest[at + 1], &largest[at], (account->largest_count - 1 - at) * sizeof(*largest));
    largest[at] = (struct large_allocation){bytes,       count,        block->owner,
                                            block->kind, block->stack, (int64_t)block->time_ns};
}

/* Figures stop at 0, because a damaged trace may have lost an allocation and kept its free. */
static void step(int64_t *figure, int64_t change)
{
    *figure = max_of(0, *figure + change);
}

static struct owner_account *apply(struct account *account, const struct cuwhy_block *block,
                                   int64_t sign)
{
    struct owner_account *owner = owner_account(account, block->owner);
    account->device = block->device;
    if (block_takes_room(block)) {
        step(&account->live_bytes, sign * (int64_t)block->bytes);
        step(&owner->live_bytes, sign * (int64_t)block->bytes);
    }
    if (block_has(block, BLOCK_IS_ALLOCATION)) {
        step(&account->live_blocks, sign);
        step(&owner->live_blocks, sign);
    } else if (block_has(block, BLOCK_IS_MANAGED)) {
        step(&account->managed_bytes, sign * (int64_t)block->bytes);
    } else if (block_has(block, BLOCK_IS_HANDLE)) {
        step(&owner->handles, sign);
    } else if (block_has(block, BLOCK_IS_CONTEXT)) {
        step(&account->contexts, sign);
    }
    return owner;
}

void account_add(struct account *account, const struct cuwhy_block *block)
{
    struct owner_account *owner = apply(account, block, 1);
    owner->peak_bytes = max_of(owner->peak_bytes, owner->live_bytes);
    account->managed_peak_bytes = max_of(account->managed_peak_bytes, account->managed_bytes);
    if (account->live_bytes > account->peak_bytes) {
        account->peak_bytes = account->live_bytes;
        account->peak_ns = (int64_t)block->time_ns;
        for (int64_t i = 0; i < account->owner_count; i++)
            account->owners[i].at_peak_bytes = account->owners[i].live_bytes;
    }
    if (block_has(block, BLOCK_IS_ALLOCATION) && !(block->flags & CUWHY_BLOCK_ADJUSTED)) {
        account->allocations++;
        note_if_large(account, block, 1);
    }
}

void account_remove(struct account *account, const struct cuwhy_block *block)
{
    apply(account, block, -1);
}

void account_count(struct account *account, const struct cuwhy_counted *counted)
{
    if (!block_has(&counted->like, BLOCK_IN_POOL))
        return;
    apply(account, &counted->like, (int64_t)counted->made - counted->freed);
    account->allocations += counted->made;
    if (counted->made)
        note_if_large(account, &counted->like, counted->made);
}

int64_t account_owner_bytes(const struct account *account, int64_t owner)
{
    for (int64_t i = 0; i < account->owner_count; i++) {
        if (account->owners[i].owner == owner)
            return account->owners[i].live_bytes;
    }
    return 0;
}

/* Visiting every site at each new peak would be slow. A site that hasn't changed since the peak
 * still holds what it held then, so its figures are copied just before its next change. */
void site_settle(struct site_account *site, const struct account *account)
{
    if (site->settled_peak_bytes != account->peak_bytes) {
        site->at_peak_bytes = site->live_bytes;
        site->at_peak_implied_bytes = site->implied_bytes;
    }
    site->settled_peak_bytes = account->peak_bytes;
}

/* What a block with a sampled stack stands for, beyond what is counted for it exactly. */
static int64_t implied_bytes(const struct cuwhy_block *block)
{
    int bits = block->flags >> CUWHY_SAMPLE_SHIFT;
    if (!bits || !block->stack)
        return 0;
    int64_t bytes = (int64_t)block->bytes;
    return max_of(bytes, INT64_C(1) << bits) - (block_takes_room(block) ? bytes : 0);
}

void site_apply(struct site_account *site, const struct account *account,
                const struct cuwhy_block *block, int64_t sign)
{
    if (!block_has(block, BLOCK_TAKES_ROOM | BLOCK_IS_ALLOCATION))
        return;
    site_settle(site, account);
    site->device = block->device;
    site->stack = block->stack;
    site->owner = block->owner;
    if (block_takes_room(block))
        step(&site->live_bytes, sign * (int64_t)block->bytes);
    if (block_has(block, BLOCK_IS_ALLOCATION))
        step(&site->live_blocks, sign);
    step(&site->implied_bytes, sign * implied_bytes(block));
}
