/* NCCL's operations: their names, their sizes, and which of them go together. Pure. The operations
 * may come from a trace, and hold any numbers. */
#ifndef LIB_CUDA_OPERATIONS_H
#define LIB_CUDA_OPERATIONS_H

#include "format/evidence.h"

/* How many of ncclRedOp_t are NCCL's own. Each rank has other numbers for those that it made. */
#define BUILT_IN_REDUCTIONS 5

/* UNKNOWN if that function of NCCL's is no collective, send or receive. */
int64_t operation_kind_of_call(const char *name);
const char *operation_kind_name(int64_t kind); /* "all-reduce" */
const char *operation_type_name(int64_t type); /* "float32", or "" */
int64_t operation_bytes(const struct operation *operation);
/* Whether two ranks may enter these collectives under one number. */
bool operations_match(const struct operation *first, const struct operation *second);

/* "all-reduce 1,204", "the creation of a communicator" */
struct line operation_name(const struct operation *operation);
/* "all-reduce (sum) of 1,024 float32" */
struct line operation_arguments(const struct operation *operation);

#endif
