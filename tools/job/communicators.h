/* A run's communicators, each with all its ranks. They are joined by ID, so that neither hosts nor
 * clocks matter. The pointers last as long as the run. */
#ifndef TOOLS_JOB_COMMUNICATORS_H
#define TOOLS_JOB_COMMUNICATORS_H

#include "model/memberships.h"

/* One rank of one communicator. */
struct party {
    const struct process *process;
    const struct membership *membership;
    const struct joined *joined;
    int64_t job_rank; /* by its launcher; may be UNKNOWN */
    /* The oldest operation that it has begun and not finished, or NULL. */
    const struct operation *unfinished;
    /* Of its process's parties on the same GPU, the one with the oldest of those, or NULL. */
    const struct party *blocked_in;
};

static inline const struct communicator *party_side(const struct party *party)
{
    return &party->membership->communicator;
}

struct joined {
    int64_t size;
    struct party *parties; /* those with a trace, by their rank in it */
    size_t party_count;
    bool has_job_ranks; /* each party has another */
    bool has_uncounted; /* so its numbers may differ between ranks that agree */
    int64_t least_entered, most_entered;
    int64_t mismatch; /* the first collective that is known to differ between ranks, or 0 */
    int trouble;      /* for their order */
};

struct communicators {
    struct joined *all; /* those with a mismatch or an unfinished operation first, then by size */
    size_t count;
    struct party *parties; /* what they point into */
    size_t party_count;
};

struct run;
struct member;

void communicators_join(struct communicators *communicators, const struct run *run,
                        const struct member *members);
void communicators_free(struct communicators *communicators);

const struct party *joined_party(const struct joined *joined, int64_t rank); /* or NULL */
/* The number by which users know it: its launcher's, or else the communicator's. */
int64_t party_label(const struct party *party);
/* "ranks 0-1, 3" of the parties for which `counts` holds, or of all if that is NULL. */
struct line joined_name_ranks(const struct joined *joined,
                              bool (*counts)(const struct party *, const void *),
                              const void *context, int64_t *count);
/* "ranks 0-7: 1203 to 1204 collectives; ranks 0-1, 3-7 in all-reduce 1,204" */
struct line joined_tell(const struct joined *joined);

#endif
