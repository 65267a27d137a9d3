/* Notices that the program does GPU work after a failure, and so has outlived it. That goes to the
 * trace at once, as a kill leaves no later chance. Called without the shim's lock. */
#ifndef SHIM_INCIDENT_WORK_H
#define SHIM_INCIDENT_WORK_H

#include "core/call_row.h"
#include "cuwhy/trace.h"

/* Whether a success of this call is GPU work. */
bool work_is_call(const struct call_row *row);
/* This thread has just had a failure, in the code of this owner. */
void work_await(enum cuwhy_owner owner);
/* This thread has made a call with success. */
void work_note_call(const struct call_row *row);

#endif
