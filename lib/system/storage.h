/* Measures the file system that an ending points to. Nothing is touched unless it points to one, as
 * a network file system can hang. These need no heap, and are safe in a signal's handler. Call them
 * after fields_clear(), and without the shim's lock. */
#ifndef LIB_SYSTEM_STORAGE_H
#define LIB_SYSTEM_STORAGE_H

#include "format/evidence.h"

void gather_storage_of_exception(struct exception_evidence *exception);
/* For a bus error in a mapped file, or an uncaught exception of C++. */
void gather_storage_of_signal(struct signal_evidence *signal);

#endif
