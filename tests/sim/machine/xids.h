/* The machine's Xid events, in libcusim.so. They are lines "CARD XID" in a file, so that other
 * processes see them and a test can add its own; without a file they stay in this process.
 * Thread-safe, and nothing is kept open. */
#ifndef CUSIM_XIDS_H
#define CUSIM_XIDS_H

#include <stdbool.h>

void xids_raise(int card, int xid);

/* Reads the event at `position`, which starts at 0, and steps over it. False at the end. */
bool xids_next(long *position, int *card, int *xid);

#endif
