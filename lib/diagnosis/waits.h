/* The verdict on ranks that wait for each other. Its evidence comes from the traces of all of them,
 * so only the command has it. Pure, with no allocation. */
#ifndef LIB_DIAGNOSIS_WAITS_H
#define LIB_DIAGNOSIS_WAITS_H

#include "diagnosis/verdict.h"

/* Why the wait at the end of a chain of waits doesn't finish. */
enum wait_reason {
    WAIT_ALIKE,    /* every rank with a trace has entered it in the same way */
    WAIT_UNTRACED, /* a rank that has not begun to create the communicator can't be named */
    WAIT_CYCLE,    /* the odd rank waits elsewhere, and in the end for these */
    WAIT_NOT_ENTERED,
    WAIT_NOT_STARTED, /* the odd rank's GPU has not reached it */
    WAIT_LEFT,        /* the odd rank ended, in it or at a point that its trace doesn't tell */
    WAIT_DIFFERENT,   /* the odd rank entered something else under that number */
};

/* Ranks that do the same, and what and where that is. */
struct wait_side {
    struct line ranks; /* "ranks 0-1, 3" */
    int64_t count;
    struct operation operation;
    struct site site;
};

struct waits_evidence {
    enum wait_reason reason;
    int64_t size; /* of the communicator */
    int64_t waited_ns;
    struct wait_side waiting;
    struct wait_side odd;      /* without an operation, its site is where that rank is */
    struct wait_side indirect; /* all that wait in something else; of one, the operation and site */

    /* Of the first of the odd ranks: */
    struct line process;   /* "rank 2 (pid 4127 on node3)" */
    struct line doing;     /* "blocked in read" */
    struct line fate;      /* "exited with status 0"; empty unless it ended while others waited */
    int64_t still_ns;      /* for how long it has been at its site */
    struct site last_site; /* of the last operation that it entered */
    struct site skipped;   /* where, in earlier steps, it entered what the others now have */

    int64_t untraced_count; /* of the communicator's ranks */
    int64_t finished_count; /* of those on which the operation has finished */
    bool ended_well;        /* it has exited, or is closing the communicator */
    bool has_uncounted;     /* replays of graphs may hide where ranks are */
    bool is_guess;          /* the odd rank is only the likeliest, or its state is outdated */
};

enum cause waits_cause(const struct waits_evidence *evidence);
void diagnose_waits(const struct waits_evidence *evidence, struct verdict *verdict);

#endif
