/* The timeline's view beyond the ledger: the card's whole use, and the host's memory. Only a
 * thread with a context can ask the card, so now and then a call that has just succeeded takes a
 * sample. */
#ifndef SHIM_TRACK_SAMPLER_H
#define SHIM_TRACK_SAMPLER_H

#include <stdbool.h>

/* Without the shim's lock. It costs a coarse reading of the clock, unless a sample is due. */
void sampler_tick(void);
/* A sample of the ledger, the pools and the host, which asks the driver nothing. */
void sampler_tick_for_watcher(bool have_pools_changed);
void sampler_reset_in_child(void);

#endif
