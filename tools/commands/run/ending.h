/* What `cuwhy run` does once its command has ended: it adds to the traces what only a parent can
 * know, and prints the verdict as the last line. */
#ifndef TOOLS_COMMANDS_RUN_ENDING_H
#define TOOLS_COMMANDS_RUN_ENDING_H

#include "base/settings.h"
#include "format/evidence.h"

#include <sys/types.h>

struct ending {
    const struct settings *settings;
    const char *run;
    struct host_evidence host; /* from before the command began */
    int64_t started_ns;        /* since 1970 */
    pid_t child;
    int wait_status;
    char *stderr_end; /* if the command failed, and that points to a cause */
};

/* Before the command begins. */
void ending_prepare(struct ending *ending);
void ending_conclude(struct ending *ending);

#endif
