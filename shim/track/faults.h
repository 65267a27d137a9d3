/* A fault on the device: the context that it has poisoned, the first call that saw it, and the
 * launches that may have caused it. Called without the shim's lock. All ask the driver. */
#ifndef SHIM_TRACK_FAULTS_H
#define SHIM_TRACK_FAULTS_H

#include "core/call.h"

/* The call has met a poisoned context. Only the first counts, for each context. */
void faults_note(const struct call *call);
bool faults_in_current_context(void);
/* Of the context that this thread's failure has met, if that has a fault. */
void faults_describe(struct evidence *evidence);

#endif
