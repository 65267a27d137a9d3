/* The incidents of this process: each kind of failure, how often it came, and how it ended. Callers
 * hold the shim's lock. */
#ifndef SHIM_INCIDENT_INCIDENTS_H
#define SHIM_INCIDENT_INCIDENTS_H

#include "cuwhy/trace.h"
#include "diagnosis/blame.h"
#include "incident/work.h"

#include <stdatomic.h>

struct incident {
    uint64_t kind; /* the call, its status and its site */
    struct cuwhy_tally tally;
    uint64_t worked_ns; /* these two, as in struct cuwhy_long_tally */
    uint64_t signs;
    struct work_baseline baseline;
    uint64_t thread;  /* that failed last */
    const char *name; /* a constant: of the call, or of whatever else failed */
    enum purpose purpose;
    enum trigger trigger;
    atomic_int gathering;     /* while its first evidence is on the way */
    int64_t evidence_ns[2];   /* when it was last taken: quietly, and for the log */
    int64_t request_bytes[2]; /* of the failures that it was taken of */
    uint64_t printed_causes;  /* a bit for each that the log has a message of */
    /* Failures that may yet be handled, and that their thread had no more room to remember. */
    struct {
        uint64_t thread;
        uint64_t request;
        uint32_t count;
    } pending;
    uint32_t serial;
    uint32_t first_record_bytes;
    uint32_t last_record_bytes;
    /* From the latest evidence: */
    enum cause cause;
    uint32_t follows;
    bool is_likely;
    char summary[400];
    struct failure_summary failure;
};

_Static_assert(CAUSE_COUNT <= 64, "each has a bit in printed_causes");

/* Finds or makes the incident, and counts one more failure. */
struct incident *incidents_count(uint64_t kind, uint64_t key, const char *name);
/* NULL if it had to make way for a newer one. */
struct incident *incidents_find(uint32_t id);
void incidents_note_handled(uint32_t id, uint32_t count);
/* One failure that was counted as handled was not handled after all. False if none was. */
bool incidents_reopen(struct incident *incident);
/* So many of its failures turned out to be steps of another incident, and are not counted. */
void incidents_withdraw(uint32_t id, uint32_t count);
/* Takes over what a thread has no room for. False if there is none here either. */
bool incidents_keep_pending(uint64_t thread, uint64_t request, uint32_t id, uint32_t count);
/* The thread's request has now succeeded, so what was taken over for it is handled. */
void incidents_resolve_pending(uint64_t thread, uint64_t request);
/* This thread has done GPU work since its failures. */
void incidents_note_work(void);
/* Adds the signs that `find` gives to each failure that still stands. */
void incidents_note_signs(uint64_t (*find)(const struct incident *incident, const void *context),
                          const void *context);
void incidents_note_recovered(struct incident *incident);
void incidents_store(struct incident *incident, const struct evidence *evidence,
                     const struct verdict *verdict);
/* Whether the log already has a failure of this kind with this cause. */
bool incidents_was_printed(uint64_t kind, enum cause cause);
/* The one to blame among the unhandled, leaving out `except`. NULL if there is none. */
const struct incident *incidents_root(const struct incident *except);
/* What this end of the process is blamed on. */
struct blame incidents_blame(const struct process_end *end);
int64_t incidents_failure_count(void);
void incidents_reset_in_child(void);

/* For checkpoints: */
bool incidents_needs_evidence(const struct cuwhy_incident_prefix *prefix);
int64_t incidents_evidence_bytes(void);
void incidents_write_tally(const struct cuwhy_incident_prefix *prefix);

#endif
