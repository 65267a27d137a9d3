/* The one way of every incident, whatever its trigger: it is counted, its evidence is gathered and
 * diagnosed, and it goes to the trace and the log. A trigger fills in a `struct failure`, and calls
 * failure_report(). Called on the failing thread, without the shim's lock. Nothing uses the heap.
 */
#ifndef SHIM_INCIDENT_FAILURE_H
#define SHIM_INCIDENT_FAILURE_H

#include "stacks/stacks.h"

/* What the log gets at once. Whatever is held back is printed if the process dies of it. */
enum volume {
    VOLUME_WHOLE,
    VOLUME_ONE_LINE, /* programs often survive this */
    VOLUME_SILENT,   /* the framework will try again by itself */
};

struct failure {
    enum trigger trigger;
    const char *name;   /* a constant, such as the call's */
    uint64_t kind;      /* failures of one kind get one message */
    uint64_t situation; /* of those, the ones in the same situation are one incident */
    int64_t device;
    int64_t bytes;          /* asked for, if it was a request for memory */
    int64_t free_bytes;     /* on the device at the failure, if that was read then */
    int64_t driver_code;    /* the driver's status, by which to find it in the driver's log */
    enum cuwhy_owner owner; /* of the code that failed */
    enum volume volume;
    bool pool_will_tell;   /* of the request that this was a part of, if that fails too */
    uint32_t tensor_stack; /* where a pool was asked for a tensor, or 0 */
    struct stack stack;    /* of no depth until it is needed */
    /* Adds the evidence that only this trigger has. The rest has been gathered by then. */
    void (*describe)(const struct failure *failure, struct evidence *evidence);
};

/* Returns the incident's ID. */
uint32_t failure_report(struct failure *failure);
/* The same for one that a recovery has cured. Its evidence is from before the cure. */
struct investigation;
void failure_report_recovered(struct failure *failure, struct investigation *investigation);

#endif
