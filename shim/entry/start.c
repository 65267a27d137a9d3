#include "entry/start.h"

#include "base/modules.h"
#include "core/driver.h"
#include "core/lock.h"
#include "core/process.h"
#include "core/side_stack.h"
#include "entry/bindings.h"
#include "entry/signal_calls.h"
#include "incident/announce.h"
#include "incident/incidents.h"
#include "incident/investigation.h"
#include "incident/leak_warning.h"
#include "intervene/gpu_memory.h"
#include "intervene/recovery.h"
#include "intervene/smaller_card.h"
#include "ledger/ledger.h"
#include "ledger/tensors.h"
#include "stacks/launch_site.h"
#include "trace/loss.h"
#include "trace/writer.h"
#include "track/collectives.h"
#include "track/contexts.h"
#include "track/origin.h"
#include "track/pools.h"
#include "track/sampler.h"
#include "track/software.h"
#include "watch/alarm.h"
#include "watch/checkpoint.h"
#include "watch/ending.h"
#include "watch/python_exits.h"
#include "watch/signals.h"
#include "watch/watcher.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_int started_pid; /* 0 until this process, not its parent, has started */

static void reset_in_child(void)
{
    lock_reset_in_child();
    modules_reset_in_child();
    driver_reset_in_child();
    started_pid = 0;
    process_set_exiting(false);
    trace_reset_in_child();
    loss_reset_in_child();
    ledger_reset_in_child();
    tensors_reset_in_child();
    stacks_reset_in_child();
    tensor_origin_reset_in_child();
    launch_site_reset_in_child();
    watcher_reset_in_child();
    signals_reset_in_child();
    python_exits_reset_in_child();
    incidents_reset_in_child();
    investigation_reset_in_child();
    announce_reset_in_child();
    contexts_reset_in_child();
    collectives_reset_in_child();
    origin_reset_in_child();
    pools_reset_in_child();
    sampler_reset_in_child();
    software_reset_in_child();
    gather_nvml_reset_in_child();
    recovery_reset_in_child();
    smaller_card_reset_in_child();
    bindings_reset_in_child();
}

static void conclude(void *status)
{
    ending_conclude(*(int *)status & 0xff);
}

static void finish(int status, void *unused)
{
    (void)unused;
    signals_wait_if_dying();
    if (started_pid == getpid() && !lock_is_held_here())
        side_stack_run(conclude, &status);
}

void shim_start(void)
{
    if (started_pid)
        return;
    /* Threads may race here. No once-lock: its holder could wait for the loader's lock, which a
     * constructor that calls CUDA holds. */
    static atomic_bool hooked;
    bool is_first = !atomic_exchange(&hooked, true);
    if (is_first) {
        pthread_atfork(modules_before_fork, modules_after_fork, reset_in_child);
        on_exit(finish, NULL);
    }
    stacks_start();
    lock_acquire();
    if (!started_pid) {
        static struct process_record process;
        static struct scratch scratch;
        process_read_settings();
        gather_process(&process, &scratch);
        if (gpu_memory_is_on())
            gpu_memory_start(process.run);
        trace_open(process_settings()->dir, process_settings()->max_trace_bytes, &process,
                   &checkpoint_compactor);
        loss_write_noted();
        ending_prepare(shim_start);
        leak_warning_start(&process);
        alarm_prepare(&process);
        gather_keep_spare_fd();
        started_pid = (int)process.pid;
    }
    lock_release();
    if (is_first) {
        signal_calls_start();
        python_exits_watch(finish);
    }
}
