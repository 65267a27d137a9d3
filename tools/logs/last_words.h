/* What the end of a log is about, even where it points to no cause. */
#ifndef TOOLS_LOGS_LAST_WORDS_H
#define TOOLS_LOGS_LAST_WORDS_H

#include "diagnosis/cause.h"

#include <stdbool.h>
#include <stdint.h>

/* Whether its last complaint is of something else than this cause, or than the GPU. */
bool last_words_differ(const char *text, enum cause cause);
/* The line of its last complaint if that has no word of the GPU, else 0. `text` is the end of a
 * log, and stops in `end_line`. */
int64_t last_words_other_line(const char *text, int64_t end_line);

#endif
