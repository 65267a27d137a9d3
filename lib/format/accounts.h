/* Totals and peaks by device and owner, kept up from allocations and frees. Pure: the shim and the
 * trace's reader do the same arithmetic. Accounts start as all zeros. */
#ifndef LIB_FORMAT_ACCOUNTS_H
#define LIB_FORMAT_ACCOUNTS_H

#include "cuwhy/trace.h"
#include "format/block_kinds.h"
#include "format/evidence.h"

enum {
    DEVICE_LIMIT = 64,
    HOST_ACCOUNT = DEVICE_LIMIT, /* pinned and registered memory */
    ACCOUNT_COUNT,
    LARGEST_LIMIT = 8,
};

struct owner_account {
    int64_t owner;
    int64_t live_bytes;
    int64_t peak_bytes;
    int64_t at_peak_bytes; /* when the device was at its peak */
    int64_t live_blocks;
    int64_t handles;
};

/* Allocations of one size from one place. */
struct large_allocation {
    int64_t bytes;
    int64_t count;
    int64_t owner;
    int64_t kind;
    int64_t stack;
    int64_t time_ns; /* of the first */
};

struct account {
    int64_t device;
    int64_t live_bytes;
    int64_t peak_bytes;
    int64_t peak_ns;
    int64_t allocations; /* ever made */
    int64_t live_blocks;
    int64_t managed_bytes;
    int64_t managed_peak_bytes;
    int64_t contexts;
    struct owner_account owners[OWNER_COUNT]; /* in order of appearance; none: account unused */
    int64_t owner_count;
    struct large_allocation largest[LARGEST_LIMIT]; /* largest first */
    int64_t largest_count;
};

/* What one stack has allocated on one device. Blocks without a stack share stack 0. */
struct site_account {
    int64_t device;
    int64_t stack;
    int64_t owner;
    int64_t live_bytes;
    int64_t at_peak_bytes; /* holds only after site_settle() */
    int64_t settled_peak_bytes;
    int64_t live_blocks;
    /* An estimate from its sampled blocks: how much of stack 0's bytes is this stack's too. */
    int64_t implied_bytes;
    int64_t at_peak_implied_bytes; /* holds only after site_settle() */
};

struct accounts {
    struct account of[ACCOUNT_COUNT];
};

/* The index for a block's device, or UNKNOWN for one beyond the limit. */
int account_index(int64_t device);
void account_add(struct account *account, const struct cuwhy_block *block);
void account_remove(struct account *account, const struct cuwhy_block *block);
/* They take no room, and belong to no site. */
void account_count(struct account *account, const struct cuwhy_counted *counted);
int64_t account_owner_bytes(const struct account *account, int64_t owner);
/* Call this before the account changes. `sign` is 1 for an allocation and -1 for a free. */
void site_apply(struct site_account *site, const struct account *account,
                const struct cuwhy_block *block, int64_t sign);
void site_settle(struct site_account *site, const struct account *account);

#endif
