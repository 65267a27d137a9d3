/* How many processes the kernel's OOM killer took while a process ran. */
#include "job/steps.h"

#include "base/sys.h"
#include "system/gather.h"

#define RECENT_DEATH_NS (3600 * SECOND_NS)

int64_t process_oom_kills_now(const struct process *process)
{
    static struct scratch scratch;
    struct host_evidence now = process->host;
    /* The path comes from a trace, which may be anybody's. */
    bool is_counter =
        text_starts_with(now.oom_file, "/sys/") || strcmp(now.oom_file, "/proc/vmstat") == 0;
    now.oom_kills = is_counter && !strstr(now.oom_file, "/../")
                        ? gather_oom_kills(now.oom_file, &scratch)
                        : UNKNOWN;
    return host_oom_kills_between(&process->host, &now);
}

int64_t process_oom_kills(const struct process *process)
{
    if (KNOWN(process->reaped.oom_kills))
        return process->reaped.oom_kills;
    if (process_is_complete(process))
        return host_oom_kills_between(&process->host, &process->last_host);
    /* Nobody saw it die. The counter still tells, here and soon after, before others add to it. */
    int64_t silent_ns = sys_wall_ns() - process->record.started_ns - process->last_ns;
    return !process->root && silent_ns < RECENT_DEATH_NS && process_is_gone(process)
               ? process_oom_kills_now(process)
               : UNKNOWN;
}
