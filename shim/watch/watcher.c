#include "watch/watcher.h"

#include "base/deadline_thread.h"
#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "core/process.h"
#include "incident/work.h"
#include "ledger/counted.h"
#include "ledger/tensor_summary.h"
#include "trace/writer.h"
#include "track/collectives.h"
#include "track/sampler.h"
#include "track/tensors.h"
#include "watch/alarm.h"
#include "watch/progress.h"
#include "watch/signals.h"

#include <sys/prctl.h>

#define PERIOD_NS (500 * MILLISECOND_NS)
/* For a CUWHY_HANG of a few seconds or less. */
#define PERIODS_PER_HANG 8
#define SHORTEST_PERIOD_NS (10 * MILLISECOND_NS)

static atomic_bool is_started OFTEN_READ;

static void write_moment(const struct pool *pool, enum pool_moment moment)
{
    struct pool_record *record = tensor_summary(pool, moment);
    record->time_ns = trace_now_ns();
    /* Sorting all tensors is too dear for every period. */
    if (moment == POOL_NOW && process_is_exiting() && record->figures.view == POOL_TENSORS)
        segments_map(pool, &record->segments, &record->figures.largest_free_bytes);
    trace_write_record(CUWHY_RECORD_POOL, record);
}

static void write_pools(bool all)
{
    struct pool *pool;
    for (size_t i = 0; (pool = tensors_pool_at(i)); i++) {
        if (all || pool->has_changed)
            write_moment(pool, POOL_NOW);
        if (pool->has_tensors && (all || pool->written_peak_serial != pool->peak_serial))
            write_moment(pool, POOL_AT_PEAK);
        pool->has_changed = false;
        pool->written_peak_serial = pool->peak_serial;
    }
}

void watcher_write_all(void)
{
    write_pools(true);
    collectives_write_all();
    progress_write_all();
}

static void watch_memory(void)
{
    bool has_changed = false;
    lock_acquire();
    const struct pool *pool;
    for (size_t i = 0; (pool = tensors_pool_at(i)); i++)
        has_changed |= pool->has_changed;
    /* Once the trace is closed, the process may end in the middle of a write. */
    bool is_open = !process_is_exiting();
    if (has_changed && is_open)
        write_pools(false);
    if (is_open) {
        work_note_signs();
        counted_enter_all();
    }
    lock_release();
    if (is_open)
        sampler_tick_for_watcher(has_changed);
}

static int64_t period_ns(void)
{
    int64_t hang_ns = process_settings()->hang_ns;
    return hang_ns ? min_of(max_of(hang_ns / PERIODS_PER_HANG, SHORTEST_PERIOD_NS), PERIOD_NS)
                   : PERIOD_NS;
}

static void *watch(void *unused)
{
    prctl(PR_SET_NAME, "cuwhy");
    alarm_find_claim();
    int64_t before_ns = sys_now_ns();
    for (bool goes_on = true; goes_on && !process_is_exiting();) {
        tensors_follow_for(period_ns());
        int64_t now_ns = sys_now_ns();
        signals_take_overdue();
        watch_memory();
        /* After a longer gap, the process was stopped or frozen, and that time counts for nothing.
         */
        goes_on = progress_watch(min_of(now_ns - before_ns, 2 * period_ns()));
        before_ns = now_ns;
    }
    return unused;
}

ALWAYS_INLINE void watcher_start(void)
{
    if (__builtin_expect(!atomic_load_explicit(&is_started, memory_order_relaxed), 0) &&
        !atomic_exchange(&is_started, true))
        thread_start_detached(watch, NULL);
}

void watcher_reset_in_child(void)
{
    is_started = false;
    progress_reset_in_child();
}
