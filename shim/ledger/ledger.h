/* What is alive in this process: allocations, handles and contexts. Each change goes to the trace.
 * Callers hold the shim's lock. */
#ifndef SHIM_LEDGER_LEDGER_H
#define SHIM_LEDGER_LEDGER_H

#include "format/accounts.h"
#include "format/records.h"
#include "ledger/blocks.h"

/* Stamps the block with the time. An older block with the same key must have been freed by a call
 * that the shim didn't see, so it is removed. */
void ledger_add(struct cuwhy_block block);
void ledger_add_counted(const struct cuwhy_counted *counted); /* for counted.c */
/* `removed` may be NULL. */
bool ledger_remove(uint8_t kind, uint64_t key, struct cuwhy_block *removed);
/* The pointer lasts until the next change. */
struct cuwhy_block *ledger_find(uint8_t kind, uint64_t key);
/* Drops a context, and the memory that goes with it. */
void ledger_drop_context(uint64_t context);
/* Drops a pool. Blocks that are still allocated from it become plain device memory. */
void ledger_drop_pool(uint64_t pool);
/* Visits the blocks that traces know of. *at starts at 0. */
const struct cuwhy_block *ledger_next(size_t *at);
/* The same, with the shim's private ones. */
const struct cuwhy_block *ledger_next_of_any_kind(size_t *at);
const struct accounts *ledger_accounts(void);
/* An empty account for a device that is unknown. */
const struct account *ledger_account(int64_t device);
int64_t ledger_spilled_bytes(void);
/* How many allocations on a GPU were made by threads that had no failure to get over. */
uint64_t ledger_untroubled_count(void);
/* Fills in the time and the ledger's figures, and begins the stretch up to the next sample. */
void ledger_sample(int device, struct sample_record *sample);
/* What the card held beyond the ledger at its last sample: contexts, and other processes. Or 0. */
int64_t ledger_unlisted_bytes(int device);
/* The next sample's high is at least this. */
void ledger_raise_high(int device, int64_t bytes);
void ledger_reset_in_child(void);

/* A site takes a step when its count of blocks reaches a new high, and something was freed on the
 * device since its last step. A loop that leaks takes one in each round. The device's count of
 * frees serves as the clock for steps. */
struct ledger_site {
    struct site_account account;
    int64_t first_step_frees;
    int64_t last_step_frees;
    int32_t steps;
    int32_t blocks;
    int32_t most_blocks;
    int32_t handles;
    int32_t handle_owner;
};

struct ledger_site *ledger_sites(int64_t device); /* by stack ID; NULL if there are none */
int64_t ledger_free_count(int64_t device);

/* summary.c: the ledger as evidence */
void ledger_summarize(int64_t device, struct own_evidence *own);
/* Returns how many owners have something. */
int64_t ledger_shares(int64_t device, struct share shares[OWNER_COUNT]);
/* The device allocation that `address` lies in, or NULL. It looks at every block. */
const struct cuwhy_block *ledger_find_containing(uint64_t address);

/* physical.c: memory from cuMemCreate, which lives until it is both released and unmapped */
void ledger_physical_create(uint64_t handle, struct cuwhy_block block);
void ledger_physical_retain(uint64_t handle, uint64_t address);
void ledger_physical_release(uint64_t handle);
void ledger_physical_map(uint64_t address, uint64_t bytes, uint64_t handle);
void ledger_physical_unmap(uint64_t address, uint64_t bytes);

#endif
