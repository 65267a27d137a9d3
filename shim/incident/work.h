/* Notices that the program does GPU work after a failure, and so has outlived it. That goes to the
 * trace at once, as a kill leaves no later chance. Called without the shim's lock. */
#ifndef SHIM_INCIDENT_WORK_H
#define SHIM_INCIDENT_WORK_H

#include "core/call_row.h"
#include "cuwhy/trace.h"
#include "stacks/stacks.h"

/* Where the process stood when a failure had been told of, so that none of our own work counts. */
struct work_baseline {
    bool is_taken;
    int64_t others_work;
    int64_t processor_ns; /* only where CUDA did not start */
    uintptr_t frames[24]; /* the innermost, of which a static cudart takes a dozen; then 0 */
};

/* Whether a success of this call is GPU work. */
bool work_is_call(const struct call_row *row);
/* This thread has just had the failure with this ID, in the code of this owner. */
void work_await(uint32_t id, enum cuwhy_owner owner, const struct stack *stack);
/* This thread has made a call with success. */
void work_note_call(const struct call_row *row);
/* Records the signs that the program went on all the same. The caller holds the lock. */
void work_note_signs(void);
/* The program has aborted here. */
void work_note_abort(const struct stack *stack, const struct site *site);

#endif
