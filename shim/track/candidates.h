/* The launches that may have caused a context's fault. Called without the shim's lock. This asks
 * the driver for names. */
#ifndef SHIM_TRACK_CANDIDATES_H
#define SHIM_TRACK_CANDIDATES_H

#include "track/streams.h"

/* It reads the fault's assertion, and fills in its candidates, the likeliest first. */
void candidates_find(const struct context *context, struct fault_evidence *fault);

#endif
