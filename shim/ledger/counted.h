/* A framework may get each tensor from the driver's pool. A small one without a stack adds to no
 * figure but the numbers of allocations, so it is only counted, by its size. Callers hold the
 * shim's lock. */
#ifndef SHIM_LEDGER_COUNTED_H
#define SHIM_LEDGER_COUNTED_H

#include "cuwhy/trace.h"

#include <stdbool.h>

/* False if the block needs a record. */
bool counted_take(const struct cuwhy_block *block, bool is_made);
/* The accounts and the trace have the counts only after this. */
void counted_enter_all(void);
void counted_reset_in_child(void);

#endif
