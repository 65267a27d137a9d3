/* Patterns for messages as people paste them. Case, blanks, line breaks, quotes and Markdown's
 * marks don't count, on either side, so a message may be wrapped anywhere, even inside a number.
 *
 *   {request}   a number, by its name in enum slot; sizes as 5.04G, 5.01 GiB or 1,024 bytes
 *   {status}    a status by its name, or in the words that its library has for it
 *   {code}      a status of the driver or cudart by its number
 *   {call}      a function's name
 *   ~           up to 48 bytes of anything; ~~ twice as many
 *   $           the end of a line
 */
#ifndef TOOLS_LOGS_MATCH_H
#define TOOLS_LOGS_MATCH_H

#include "logs/log.h"

struct span {
    const char *at;
    const char *end;
};

struct named_status {
    const char *prefix;
    const char *name; /* NULL if there is no status */
    enum status_class meaning;
    int code; /* today's, of the driver, cudart or cuDNN; else 0 */
};

struct captures {
    int64_t values[SLOT_COUNT];
    struct named_status status;
    struct span call;
};

/* What one pattern's attempts on one buffer have shown. `tried` starts at or before the text, and
 * `reached` at or before the pattern. */
struct attempts {
    const char *tried;   /* saves searching the first gap twice where its start is repeated */
    const char *reached; /* no attempt depended on a later byte of the pattern */
};

extern const char match_folded[256];

/* The byte in lower case, or 0 if it doesn't count. */
static inline char match_fold(char byte)
{
    return match_folded[(unsigned char)byte];
}

/* Returns the place of the first byte that counts, or the end. */
static inline const char *match_blanks(struct span text)
{
    while (text.at < text.end && !match_fold(*text.at))
        text.at++;
    return text.at;
}

/* The place of the `count`th byte that counts, backwards from the end, or else the start. */
static inline const char *match_back(struct span text, int count)
{
    while (count > 0 && text.end > text.at)
        count -= match_fold(*--text.end) != 0;
    return text.end;
}

/* Writes the pattern folded, with one byte for each mark. That is never longer. */
void match_compile(const char *pattern, char *compiled);

/* Whether a byte of a compiled pattern stands for itself. */
static inline bool match_is_plain(char byte)
{
    return byte > ' ';
}

/* These match at the start of the text, and return where the match ends, or NULL. */
const char *match(const char *compiled, struct span text, struct attempts *attempts,
                  struct captures *found);
const char *match_words(const char *words, struct span text);
/* statuses.c */
const char *match_status(struct span text, struct named_status *status);
/* The first place before `last` at which a status may start, or else `last`. */
const char *match_find_status(struct span text, const char *last);
bool match_code(int64_t code, struct named_status *status);

#endif
