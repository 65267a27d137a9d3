/* The verdict on an ending that no incident explains, with what its words add. */
#ifndef TOOLS_JOB_ENDING_H
#define TOOLS_JOB_ENDING_H

#include "job/runs.h"

/* Of the run's verdict, which must be BLAME_END. It lasts until the next call. */
struct finding *run_judge_end(const struct run *run);
/* Gives a verdict that has no cause yet the one that `explain` reads in the blamed process's last
 * exception, or in the end of the run's stderr. One that is too weak for that is added as a hint.
 */
void run_read_last_words(const struct run *run, struct verdict *verdict);
/* The same from stderr alone, for a command that left no trace. False if it shows no cause. */
bool stderr_judge(const char *text, struct verdict *verdict);
/* For such a command's last words where it shows none. False if it hints at none either. */
bool stderr_hint(const char *text, struct verdict *verdict);
/* Whether this end of stderr bears on the verdict of the run, which may be NULL. */
bool run_needs_stderr(const struct run *run, const char *text);
/* The end of its stderr, as its traces have it, or NULL. */
const char *run_stderr(const struct run *run);
/* Whether the run is blamed on finding no GPU, while this end of stderr tells of something else. */
bool run_is_doubted_by(const struct run *run, const char *text);

#endif
