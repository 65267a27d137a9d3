/* A pool's tensors as figures, holdings and evidence. These look at every site, or at every tensor,
 * so they are not for the path of an allocation. Callers hold the shim's lock. */
#ifndef SHIM_LEDGER_TENSOR_SUMMARY_H
#define SHIM_LEDGER_TENSOR_SUMMARY_H

#include "format/records.h"
#include "ledger/tensors.h"

/* The result lasts until the next call. Its time is left to the caller. */
struct pool_record *tensor_summary(const struct pool *pool, enum pool_moment moment);
/* The largest holdings of a summary by own line and role, each under its largest stack. */
int64_t tensor_summary_lines(const struct pool_record *summary, struct tensor_holding *lines,
                             int64_t limit);
/* What the loop with this stack keeps, and the line to blame for it. */
void tensor_summary_loop(const struct pool *pool, uint32_t stack, struct growing_loop *growing);
/* All that a diagnosis needs. `refused` is the stack of the request, or 0. */
void tensor_summary_evidence(const struct pool *pool, uint32_t refused,
                             struct pool_evidence *evidence);

/* segments.c: lays the tensors over the driver's blocks. It maps memory for a moment, and leaves
 * `map` as it is if there is none. */
void segments_map(const struct pool *pool, struct segment_map *map, int64_t *largest_free_bytes);

#endif
