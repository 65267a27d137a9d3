/* Gathers how the process ended, for its last line and its trace's last record. */
#include "watch/ending.h"

#include "base/log.h"
#include "core/lock.h"
#include "core/process.h"
#include "diagnosis/blame.h"
#include "incident/announce.h"
#include "incident/incidents.h"
#include "incident/work.h"
#include "ledger/counted.h"
#include "system/gather.h"
#include "trace/writer.h"
#include "track/software.h"
#include "watch/exception.h"
#include "watch/progress.h"
#include "watch/watcher.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* The lock guards these. */
static struct scratch scratch;
static struct host_evidence first_host;
static void (*start_shim)(void);

/* The caller holds the lock. */
static void record_host(struct host_evidence *host)
{
    fields_clear(host_fields, host);
    gather_host(host, &scratch);
    trace_write_record(CUWHY_RECORD_HOST, host);
}

void ending_prepare(void (*start)(void))
{
    start_shim = start;
    record_host(&first_host);
}

void ending_ensure_trace(void)
{
    start_shim();
}

static bool runner_is_parent(void)
{
    const char *runner = secure_getenv(RUN_PID_VARIABLE);
    return runner && text_read_number(&runner) == getppid() && trace_path();
}

static void tell_of_failure(int64_t status, const struct signal_evidence *signal)
{
    static struct host_evidence host;
    bool runner_will_repeat = runner_is_parent() && log_is_stderr();
    lock_acquire();
    work_note_signs();
    record_host(&host);
    struct process_end end = {
        {.signal = signal ? signal->number : UNKNOWN,
         .status = status,
         .oom_kills = host_oom_kills_between(&first_host, &host),
         .is_time_limit = is_at_time_limit(time(NULL), getenv("SLURM_JOB_END_TIME"))},
        &first_host,
        trace_now_ns(),
        exception_last(),
        signal};
    lock_release();
    announce_exit(&end, runner_will_repeat);
}

void ending_tell_signal(const struct signal_evidence *signal)
{
    tell_of_failure(UNKNOWN, signal);
}

void ending_conclude(int status)
{
    process_set_exiting(true);
    progress_conclude();
    software_record(false);
    if (status != 0)
        tell_of_failure(status, NULL);
    lock_acquire();
    counted_enter_all();
    watcher_write_all();
    /* Under `cuwhy run` it is the run that fails or not, and the command removes the traces. */
    if (status == 0 && process_settings()->keep_only_failed && !secure_getenv(RUN_PID_VARIABLE))
        trace_remove();
    else
        trace_close(&(struct exit_record){trace_now_ns(), status, incidents_failure_count()});
    lock_release();
}
