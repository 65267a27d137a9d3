/* Jobs as metrics, in Prometheus's text format. */
#ifndef TOOLS_VIEWS_EXPORT_PROMETHEUS_H
#define TOOLS_VIEWS_EXPORT_PROMETHEUS_H

#include "job/live.h"

#include <stdio.h>

void prometheus_write(const struct live *live, FILE *out);

#endif
