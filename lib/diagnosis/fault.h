/* What follows from the candidates for a fault on the device. Pure. */
#ifndef LIB_DIAGNOSIS_FAULT_H
#define LIB_DIAGNOSIS_FAULT_H

#include "diagnosis/verdict.h"

/* It ends at a blank. Empty if the candidate is no kernel, or its name is not known. */
const char *fault_symbol(const struct fault_evidence *fault,
                         const struct fault_candidate *candidate);
/* And their stream. */
bool fault_shares_line(const struct fault_candidate *a, const struct fault_candidate *b);
/* Whether its one candidate is known to be the cause. */
bool fault_is_exact(const struct fault_evidence *fault, const struct verdict *verdict);

#endif
