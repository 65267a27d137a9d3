/* Standstills that one process's own trace explains. */
#ifndef TOOLS_JOB_HANGS_H
#define TOOLS_JOB_HANGS_H

#include "job/verdict.h"

/* A kernel that hangs is also why other ranks wait, so this is asked before their waits are. */
standstill_finder find_kernel_hang;
/* What is left when no other step has an explanation. */
standstill_finder find_any_standstill;

#endif
