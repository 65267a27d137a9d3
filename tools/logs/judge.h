/* Judges a piece of text in memory, such as an exception's chain or the end of stderr, as `cuwhy
 * explain` would, and gives the leading cause as a verdict. It allocates, and keeps no state. */
#ifndef TOOLS_LOGS_JUDGE_H
#define TOOLS_LOGS_JUDGE_H

#include "diagnosis/verdict.h"

/* How much the text tells, the least first. */
enum log_certainty {
    LOG_NOTHING,    /* it points to no cause */
    LOG_SURVIVED,   /* a warning, or a failure that a program can go on from */
    LOG_SURVIVABLE, /* the same, with a cause that stands out, and no work seen after it */
    LOG_ECHO,       /* what ranks print after another has failed, such as a collective's timeout */
    LOG_POSSIBLE,   /* it fits, but so do other causes */
    LOG_LIKELY,
    LOG_SHOWN,
};

/* Give a chain of exceptions as Python prints it: the first cause first, each as "Type: message" on
 * a line of its own. `source` is the subject of the summary, as in "its exception says that ...".
 *
 * The verdict is overwritten. It gets the cause, `likely` unless that is LOG_SHOWN, a summary, the
 * fix, and as details the quoted line and the other causes that fit. Its line is NO_SITE, and its
 * trigger is left to the caller. Secrets in the text must be masked beforehand. */
enum log_certainty log_judge(const char *text, size_t length, const char *source,
                             struct verdict *verdict);
/* For a text that points to a cause: adds that to another verdict, which keeps its own. */
void log_add_hint(const char *text, const char *source, struct verdict *verdict);
/* Whether it tells of a step of work. */
bool log_shows_work(const char *text);

#endif
