/* The trigger of a framework's pool that refuses a request, whether or not a CUDA call has failed.
 * Called on the refused thread, without the shim's lock. */
#ifndef SHIM_INCIDENT_POOL_REFUSAL_H
#define SHIM_INCIDENT_POOL_REFUSAL_H

#include "ledger/tensors.h"

struct pool_refusal {
    enum cuwhy_owner owner;
    int64_t device;
    int64_t bytes;
    uintptr_t caller;          /* the return address into the framework */
    struct pool_totals totals; /* from UNTOLD_TOTALS, with what the framework tells */
    bool records_no_graph;     /* the framework says so of this thread, as under no_grad */
};

void pool_refusal_report(const struct pool_refusal *refusal);
/* The program has got past the pool's last refusal. */
void pool_refusal_note_handled(struct pool *pool);

/* Whether this owner's pool tells of its own refusals. The driver's refusals of its requests are
 * then only steps on the way, and are noted so that the pool's can take their place. */
bool pool_refusal_will_follow(enum cuwhy_owner owner, int64_t device);
/* A hook that can answer that before the pool's first tensor sets its owner's, as the shim loads.
 */
extern bool (*pool_refusal_is_hooked[OWNER_COUNT])(void);
void pool_refusal_note_drivers(uint32_t incident);

#endif
