/* What became of one process, as far as its trace and this machine tell. */
#include "job/job.h"

#include "cuda/variables.h"
#include "system/gather.h"
#include "system/procfs.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The clock may have been set since the trace began. */
#define CLOCK_STEP_NS (60 * SECOND_NS)

bool process_is_local(const struct process *process)
{
    static char space[sizeof(process->record.pid_space)];
    if (!space[0])
        gather_pid_space(space, sizeof(space));
    return process->record.pid > 0 && process->record.pid <= INT_MAX &&
           strcmp(space, process->record.pid_space) == 0;
}

bool process_is_gone(const struct process *process)
{
    return process_is_local(process) && kill((pid_t)process->record.pid, 0) != 0 && errno == ESRCH;
}

uint64_t process_clock(const struct process *process)
{
    const char *boot = strchr(process->record.pid_space, ' ');
    return text_hash(1, boot && boot[1] ? boot : process->record.host);
}

/* Its PID may be a zombie's by now, or a younger process's. */
static bool is_running(const struct process *process)
{
    static struct scratch scratch;
    struct process_stat stat;
    if (gather_proc_file(process->record.pid, "stat", &scratch) <= 0 ||
        !procfs_parse_stat(scratch.text, &stat))
        return !process_is_gone(process);
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    int64_t born_s = time(NULL) - uptime.tv_sec + stat.start_ticks / sysconf(_SC_CLK_TCK);
    return stat.state != 'Z' && born_s * SECOND_NS < process->record.started_ns + CLOCK_STEP_NS;
}

enum fate process_fate(const struct process *process)
{
    int64_t status = process_exit_status(process);
    if (KNOWN(process->reaped.signal))
        return signal_asks_to_stop(process->reaped.signal) ? FATE_STOPPED : FATE_CRASHED;
    if (status > 0)
        return signal_asks_to_stop(status - STATUS_OF_SIGNALS) ? FATE_STOPPED : FATE_EXITED;
    if (status == 0)
        return FATE_FINISHED;
    if (KNOWN(process->reaped.run_failed))
        return FATE_CUT_OFF;
    if (!process_is_local(process))
        return FATE_UNKNOWN;
    return is_running(process) ? FATE_RUNNING : FATE_CUT_OFF;
}

int64_t process_failed_at_ns(const struct process *process)
{
    int64_t started_ns = process->record.started_ns;
    if (process->blame.kind == BLAME_INCIDENT) {
        const struct incident *root = process->root;
        return started_ns +
               suspect_of(&root->tally, root->worked_ns, 0, 0, root->cause, NULL).since_ns;
    }
    if (process->exception && KNOWN(process->exception->time_ns))
        return started_ns + process->exception->time_ns;
    int64_t ended_ns = process_ended_at_ns(process);
    return KNOWN(ended_ns) ? ended_ns : started_ns + process->last_ns;
}

int64_t process_ended_at_ns(const struct process *process)
{
    int64_t ns = process->exit.time_ns;
    ns = !KNOWN(ns) && process->signal ? process->signal->time_ns : ns;
    ns = KNOWN(ns) ? ns : process->reaped.time_ns;
    return KNOWN(ns) ? process->record.started_ns + ns : UNKNOWN;
}

bool process_was_over_before(const struct process *process, const struct process *other)
{
    return process != other && KNOWN(process_ended_at_ns(process)) &&
           process_ended_at_ns(process) < other->record.started_ns;
}

bool process_met_time_limit(const struct process *process)
{
    const struct opening *record = &process->record;
    return is_at_time_limit(
        process_failed_at_ns(process) / SECOND_NS,
        variable_find(record->variables, record->variable_count, "SLURM_JOB_END_TIME"));
}

bool process_is_suspect(const struct process *process)
{
    return process->blame.kind == BLAME_INCIDENT;
}
