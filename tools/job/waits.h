/* Follows ranks that wait for each other to the root of their waits. It compares counts, and
 * durations that each process has measured itself, and never two clocks. */
#ifndef TOOLS_JOB_WAITS_H
#define TOOLS_JOB_WAITS_H

#include "diagnosis/waits.h"
#include "job/communicators.h"
#include "job/verdict.h"

struct wait_root {
    enum wait_reason reason;
    const struct party *waiter;
    const struct operation *operation;     /* the waiter's */
    const struct party *odd;               /* on the waiter's communicator; may be NULL */
    const struct process *process;         /* the odd one, even if it never joined; may be NULL */
    const struct operation *odd_operation; /* what that entered instead, or NULL */
    const struct operation *skipped;       /* its like of `operation` in an earlier step, or NULL */
    bool has_left;                         /* it ended before the wait did */
    bool is_guess;
};

/* False if no rank has waited for long, or failed for want of another. */
bool waits_find_root(const struct run *run, struct wait_root *root);
/* Whether a timeout or CUWHY_HANG_EXIT has ended the wait of any rank. */
bool waits_were_cut_short(const struct run *run);
/* Whether `other` keeps the waiter's unfinished operation from finishing. */
bool party_holds_up(const struct party *other, const struct party *waiter);

/* wait_verdict.c */
standstill_finder waits_find_standstill;

#endif
