/* What the end of a failed command's stderr is about, even where it points to no cause. */
#ifndef TOOLS_JOB_LAST_WORDS_H
#define TOOLS_JOB_LAST_WORDS_H

#include "diagnosis/cause.h"

#include <stdbool.h>

/* Whether its last complaint is of something else than this cause, or than the GPU. */
bool last_words_differ(const char *text, enum cause cause);

#endif
