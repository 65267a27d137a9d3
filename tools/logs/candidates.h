/* The causes that fit a log, likeliest first. Pure. */
#ifndef TOOLS_LOGS_CANDIDATES_H
#define TOOLS_LOGS_CANDIDATES_H

#include "diagnosis/cause.h"
#include "logs/figures.h"

enum {
    CANDIDATE_LIMIT = 12,
    RULED_OUT_LIMIT = 6,
};

struct candidate {
    enum cause cause;
    int score;
    int64_t line; /* of the log, if that is the subject which `why` lacks; else 0 */
    char why[400];
    char settle[400];
    char fix[400];
};

struct candidates {
    const struct figures *figures;
    struct candidate list[CANDIDATE_LIMIT];
    size_t count;
    enum cause ruled_out[RULED_OUT_LIMIT];
    size_t ruled_out_count;
    char ruled_out_why[400];
};

/* A log with what was made of it. The parts point at each other, so it is never copied. */
struct reading {
    struct log log;
    struct figures figures;
    struct candidates candidates;
};

/* What a log ends with, the least telling first. */
enum band {
    BAND_NOTHING,
    BAND_SURVIVED,
    BAND_STOP,
    BAND_ECHO,
    BAND_UNKNOWN_FAILURE,
    BAND_KNOWN_FAILURE,
};

/* A candidate's `why` as a whole sentence. */
struct reason {
    char text[440];
};

/* Fills in the rest from the log. */
void reading_weigh(struct reading *reading);
struct reason candidate_reason(const struct candidate *candidate);
enum band candidates_band(const struct candidates *candidates);
/* Of the logs of one job, the one with the highest rank tells best why it ended. */
int candidates_rank(const struct candidates *candidates);
const char *weigh_certainty(int score);

/* For the rules. Of two proposals of one cause, the higher stays. Returns the new
 * candidate until the next call, or NULL. */
struct candidate *propose(struct candidates *candidates, enum cause cause, int score,
                          const char *why, ...) PRINTF_LIKE(4);
/* The same, for a `why` that follows "line N". */
struct candidate *propose_at(struct candidates *candidates, enum cause cause, int score,
                             int64_t line, const char *why);
void rule_out(struct candidates *candidates, enum cause cause);

/* named.c. weigh_code is false if the status says no more than its class. */
bool weigh_code(struct candidates *candidates);
void weigh_named(struct candidates *candidates);
void suspect_kill(struct candidates *candidates);
void suspect_signal(struct candidates *candidates);
/* requests.c: a request of the framework's own failed */
void weigh_refusal(struct candidates *candidates);
void weigh_request(struct candidates *candidates);
/* room.c: a call outside the framework's allocator failed. False if it had room. */
bool weigh_room(struct candidates *candidates);
/* holders.c. Blames whoever holds what the program lacks; `figure` shows that someone does. */
void blame_holders(struct candidates *candidates, int score, const char *figure);
/* Where the program's own figures don't tell, by nvidia-smi's table or else as a possibility. */
void suspect_holders(struct candidates *candidates);
/* advice.c */
void advise(const struct figures *figures, struct candidate *candidate);

#endif
