/* What happens before and after each role of call. A free's entry leaves the ledger before the real
 * call, as another thread may get its address at once, and is put back if that fails. Called
 * without the shim's lock. */
#ifndef SHIM_ENTRY_EFFECTS_H
#define SHIM_ENTRY_EFFECTS_H

#include "core/call.h"
#include "cuwhy/trace.h"
#include "track/launches.h"

struct effect {
    struct cuwhy_block taken;
    bool is_taken;
    struct launch_under_way launch;
};
/* The halves that only free and only allocate. */
void effects_take(struct effect *effect, enum cuwhy_block_kind kind, uint64_t key);
void effects_add(const struct call *call, enum cuwhy_block_kind kind, uint64_t key);
void effects_before(const struct call *call, struct effect *effect);
void effects_after(const struct call *call, const struct effect *effect);

#endif
