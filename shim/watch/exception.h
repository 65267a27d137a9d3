/* Reads the exception that ends Python, and writes it to the trace. Callers hold the GIL, have no
 * error set, and don't hold the shim's lock. None of the program's code is run, not even a __str__.
 */
#ifndef SHIM_WATCH_EXCEPTION_H
#define SHIM_WATCH_EXCEPTION_H

#include "format/evidence.h"

/* One thread at a time. A forked child that had no trace gets one. */
void exception_record(void *exception, enum exception_end end);
/* The exception that this one was raised from or during, as a borrowed reference, or NULL. */
void *exception_before(void *exception, bool *is_cause);
/* Whether it has left the outermost frame of the program. */
bool exception_is_uncaught(void *exception);

/* These two need no GIL. NULL if none was recorded. */
const struct exception_evidence *exception_last(void);
void exception_reset_in_child(void);

#endif
