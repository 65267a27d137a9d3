/* An incident's `fault` in the public JSON. */
#ifndef TOOLS_VIEWS_JSON_FAULT_H
#define TOOLS_VIEWS_JSON_FAULT_H

#include "views/json/memory.h"

/* Null if it met none. */
json_t *json_fault(const struct process *process, const struct finding *finding);

#endif
