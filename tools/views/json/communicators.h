/* A run's communicators in the public JSON. */
#ifndef TOOLS_VIEWS_JSON_COMMUNICATORS_H
#define TOOLS_VIEWS_JSON_COMMUNICATORS_H

#include "job/communicators.h"
#include "util/json.h"

json_t *communicators_json(const struct communicators *communicators);

#endif
