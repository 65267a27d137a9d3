/* One line, once in a process, about a loop that is filling the card with tensors, while there is
 * still time. It asks the driver nothing. Callers hold the shim's lock. */
#ifndef SHIM_INCIDENT_LEAK_WARNING_H
#define SHIM_INCIDENT_LEAK_WARNING_H

#include "format/records.h"

/* Also in a forked child, which may then warn again. It keeps the pointer. */
void leak_warning_start(const struct process_record *process);

#endif
