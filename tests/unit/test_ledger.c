/* The table of blocks and the accounts, against a plain model of each. */
#include "unit.h"

#include "base/text.h"
#include "format/accounts.h"
#include "ledger/blocks.h"

enum {
    KEYS = 3000,
    SITES = 7,
    ROUNDS = 100000
};

TEST(seeded_changes_agree_with_a_model)
{
    static struct cuwhy_block model[KEYS];
    static struct account account;
    struct site_account sites[SITES] = {0};
    int64_t live[SITES] = {0}, at_peak[SITES] = {0}, total = 0, peak = 0;
    struct blocks blocks = {0};
    uint64_t dice = 1;
    for (int round = 0; round < ROUNDS; round++) {
        dice = hash_mix(dice, round);
        struct cuwhy_block *block = &model[dice % KEYS];
        struct cuwhy_block *found = blocks_find(&blocks, CUWHY_BLOCK_PINNED, dice % KEYS << 12);
        assert_int_equal(found != NULL, block->kind != 0);
        int64_t sign = found ? -1 : 1;
        if (!found)
            *block = (struct cuwhy_block){.key = dice % KEYS << 12,
                                          .bytes = 1 + (dice >> 40),
                                          .stack = (dice >> 20) % SITES,
                                          .kind = CUWHY_BLOCK_DEVICE};
        site_apply(&sites[block->stack], &account, block, sign);
        (found ? account_remove : account_add)(&account, block);
        live[block->stack] += sign * (int64_t)block->bytes;
        total += sign * (int64_t)block->bytes;
        if (total > peak) {
            peak = total;
            memcpy(at_peak, live, sizeof(live));
        }
        if (found) {
            assert_int_equal(found->bytes, block->bytes);
            blocks_erase(&blocks, found);
            block->kind = 0;
        } else {
            blocks_fill(&blocks, blocks_make_room(&blocks, block->kind, block->key), block);
        }
    }
    assert_int_equal(account.live_bytes, total);
    assert_int_equal(account.peak_bytes, peak);
    assert_int_equal(account.live_blocks, blocks.count);
    for (int i = 0; i < SITES; i++) {
        site_settle(&sites[i], &account);
        assert_int_equal(sites[i].at_peak_bytes, at_peak[i]);
    }
}

MAIN(RUN(seeded_changes_agree_with_a_model))
