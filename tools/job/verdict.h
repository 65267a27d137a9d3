/* The one verdict of a run. job_judge() gives it, and every view only displays it. */
#ifndef TOOLS_JOB_VERDICT_H
#define TOOLS_JOB_VERDICT_H

#include "model/process.h"

struct run;
struct runs;

/* Why a run has no verdict. The first that holds is given. */
enum no_verdict {
    NO_VERDICT_TRACE_UNWRITTEN, /* so failures may be missing */
    NO_VERDICT_OTHER_FAILURE,   /* the job's first rank failed, and not by a call */
    NO_VERDICT_EVIDENCE_LOST,
    NO_VERDICT_CARRIED_ON,
    NO_VERDICT_REFUSAL_OUTLIVED, /* the same, where only pools refused */
    NO_VERDICT_RECOVERED,
    NO_VERDICT_UNTRACED, /* only the mark that `cuwhy run` left tells of it */
    NO_VERDICT_HANDLED,
    NO_VERDICT_NO_FAILURE,
};

/* GPU work that stood still when the job was ended, or still does. It is no incident of a trace, so
 * whoever finds it also gives its evidence. */
struct standstill {
    const struct process *process; /* to blame; the verdict's sites are stacks of its trace */
    /* When it was first recorded, since 1970, or UNKNOWN. A rank that died before that is the cause
     * of it, and not its victim. */
    int64_t noted_ns;
    /* Adds to evidence that has the trigger TRIGGER_HANG, and the process's end. It is called each
     * time that the verdict is shown. */
    void (*describe)(const struct run *run, const struct process *process,
                     struct evidence *evidence);
    /* Or this makes the whole verdict, with its sites named. With neither, the waits end at a
     * process that died first, and its own end is the verdict. */
    void (*judge)(const struct run *run, struct verdict *verdict);
};

/* The run's job has its ranks by then. False if there is no such standstill. */
typedef bool standstill_finder(struct run *run, struct standstill *found);
/* In the order in which they are asked, and then NULL. */
extern standstill_finder *const standstill_finders[];

struct run_verdict {
    const struct process *process;   /* that is blamed; NULL if the run has no verdict */
    const struct incident *incident; /* of that process; NULL if its end is the incident */
    enum cause cause;
    /* For run_finding(): */
    struct blame blame;
    struct process_end end;
    struct standstill standstill; /* if it has a process */
    const char *doubt;            /* why it is no more than likely, or NULL */

    /* Without a verdict: */
    enum no_verdict why_none;
    enum cause last_handled;
};

/* The verdict with its evidence and statements, or NULL if the run has none. Naming its sites can
 * be slow. It lasts until the next process_judge(). */
const struct finding *run_finding(const struct run *run);
/* The same for `cuwhy run`, which also saw how its command ended. What died may never have used
 * CUDA, and so have no trace. `run` and `stderr_end` may be NULL. */
const struct finding *run_finding_with_command(const struct run *run,
                                               const struct process_end *command,
                                               const char *stderr_end);
/* The process whose unhandled incident is the verdict, or NULL. */
const struct process *run_culprit(const struct run *run);
/* The run that a report opens with: the latest with a verdict, or else with a failed rank, or else
 * of all. */
const struct run *runs_featured(const struct runs *runs);

#endif
