/* The variables that another process was started with. It needs no heap. */
#ifndef SHIM_EVIDENCE_KIN_H
#define SHIM_EVIDENCE_KIN_H

#include "evidence/gather.h"

/* Visits each NAME=value. Of one that is longer than the scratch, only the start. */
void gather_each_variable(int64_t pid, struct scratch *scratch,
                          void (*visit)(const char *variable, void *context), void *context);

#endif
