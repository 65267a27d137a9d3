#include "watch/progress.h"

#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "core/process.h"
#include "incident/incidents.h"
#include "trace/writer.h"
#include "track/collectives.h"
#include "track/launches.h"
#include "watch/alarm.h"
#include "watch/standstill.h"
#include "watch/threads.h"

#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A shorter pause is part of the work. */
#define PAUSE_NS (5 * SECOND_NS)
#define PAUSES_PER_HANG 4
/* Between two looks at the threads. With very many of them, looking takes at most this part of the
 * time, up to the longest gap. */
#define LOOK_GAP_NS (10 * SECOND_NS)
#define LONGEST_LOOK_GAP_NS (60 * SECOND_NS)
#define GAP_PER_COST 2500
/* How long an exit waits for the watcher to finish with the alarm. */
#define ALARM_WAIT_NS (2 * SECOND_NS)
/* As timeout(1) has it. */
#define STATUS_OF_HANG 124

struct counts {
    uint64_t launched;
    uint64_t finished;
    uint64_t operations; /* NCCL's, entered and finished */
};

/* The watcher's own. */
static struct {
    bool has_begun;
    bool is_released;
    struct watch_record record;
    struct counts counts;
    int64_t still_ns; /* since work last moved, or since a quiet process began to wait */
    int64_t until_look_ns;
    uint64_t threads_hash;
} now;

/* What the trace was last told. The lock guards it. */
static struct {
    bool has_record;
    struct watch_record record;
    struct counts counts;
    struct threads_record threads;
} told;

/* Else an exit could come between what the watcher prints and its note of that, and a verdict would
 * never be taken back. */
static atomic_int is_at_alarm;

static void leave_alarm(void)
{
    is_at_alarm = false;
    if (process_is_exiting())
        sys_wake(&is_at_alarm, 1);
}

static int64_t pause_ns(void)
{
    int64_t hang_ns = process_settings()->hang_ns;
    return hang_ns ? min_of(hang_ns / PAUSES_PER_HANG, PAUSE_NS) : PAUSE_NS;
}

static struct counts read_counts(int64_t elapsed_ns)
{
    return (struct counts){launches_count(), launches_finished_count(),
                           collectives_poll(elapsed_ns)};
}

static bool has_moved(struct counts before, struct counts after)
{
    return memcmp(&before, &after, sizeof(before)) != 0;
}

/* When NCCL gives up, as at PyTorch's timeout, all that waited for it finishes. That proves the
 * hang, which stands until the program has new work for the GPU. */
static bool was_released(const struct watch_record *record, struct counts before,
                         struct counts after)
{
    return record->is_overdue > 0 && after.launched == before.launched &&
           collectives_were_given_up();
}

static void go_on(struct watch_record *record, enum watch_state state)
{
    if (record->is_overdue > 0)
        record->overdue_ns = record->lasted_ns;
    record->is_overdue = false;
    record->state = state;
    record->lasted_ns = 0;
    fields_clear(hang_fields, &record->hang);
}

/* `threads` may be NULL. */
static void tell(const struct threads_record *threads)
{
    now.record.time_ns = trace_now_ns();
    now.record.launches = (int64_t)now.counts.launched;
    lock_acquire();
    if (!process_is_exiting()) {
        /* A reader drops them too when work goes on. */
        if (now.record.state == WATCH_WORKING && told.record.state != WATCH_WORKING)
            told.threads.thread_count = 0;
        if (now.record.is_overdue > told.record.is_overdue || now.record.is_ended > 0)
            collectives_write_all();
        told.has_record = true;
        told.record = now.record;
        told.counts = now.counts;
        /* The threads come first, so that whoever reads of a standstill has them. */
        if (threads) {
            told.threads = *threads;
            trace_write_record(CUWHY_RECORD_THREADS, threads);
        }
        trace_write_record(CUWHY_RECORD_WATCH, &told.record);
    }
    lock_release();
}

static void change_state(enum watch_state state)
{
    bool was_overdue = now.record.is_overdue > 0;
    go_on(&now.record, state);
    now.threads_hash = 0;
    is_at_alarm = was_overdue;
    /* An exit that has begun waits no more, and takes the verdict back itself. */
    bool takes_back = was_overdue && !process_is_exiting();
    tell(NULL);
    if (takes_back)
        alarm_take_back(now.record.overdue_ns);
    leave_alarm();
}

static bool is_due(void)
{
    int64_t hang_ns = process_settings()->hang_ns;
    return hang_ns && watch_is_standstill(now.record.state) && now.still_ns >= hang_ns;
}

static void judge_pause(const struct threads_record *threads)
{
    struct watch_record *record = &now.record;
    standstill_describe(threads, &record->hang);
    enum watch_state state = record->hang.state;
    if (state == WATCH_QUIET && watch_is_standstill(record->state)) {
        change_state(state);
        now.still_ns = 0;
    } else if (state != WATCH_QUIET && record->state == WATCH_QUIET) {
        now.still_ns = 0;
    }
    record->state = state;
    record->lasted_ns = now.still_ns;
    record->is_overdue = is_due();
    if (state == WATCH_QUIET)
        fields_clear(hang_fields, &record->hang);
    else
        record->hang.lasted_ns = now.still_ns;
}

static int64_t own_cpu_ns(void)
{
    struct timespec time = {0};
    syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

static bool look(void)
{
    int64_t began_ns = own_cpu_ns();
    bool is_working = now.record.state == WATCH_WORKING && now.still_ns < pause_ns();
    bool turns_overdue = is_due() && now.record.is_overdue <= 0;
    const struct threads_record *threads = threads_find(is_working      ? THREAD_LINE_ONLY
                                                        : turns_overdue ? THREAD_STACK_OF_FAILURE
                                                                        : THREAD_STACK);
    if (turns_overdue)
        standstill_learn_names();
    if (!is_working && !now.is_released)
        judge_pause(threads);
    uint64_t hash = threads_hash(threads);
    tell(hash != now.threads_hash ? threads : NULL);
    now.threads_hash = hash;
    int64_t gap_ns = min_of((own_cpu_ns() - began_ns) * GAP_PER_COST, LONGEST_LOOK_GAP_NS);
    bool is_young_pause = !is_working && now.still_ns < LOOK_GAP_NS;
    now.until_look_ns = is_young_pause ? pause_ns() : max_of(gap_ns, LOOK_GAP_NS);
    return threads->all_count != 0;
}

/* No handler of the program's runs: any that touched the GPU would hang too. */
static void end_process(void)
{
    now.record.is_ended = true;
    tell(NULL);
    lock_acquire();
    bool is_exiting = process_is_exiting();
    if (!is_exiting) {
        process_set_exiting(true);
        trace_close(
            &(struct exit_record){trace_now_ns(), STATUS_OF_HANG, incidents_failure_count()});
    }
    lock_release();
    if (!is_exiting)
        syscall(SYS_exit_group, STATUS_OF_HANG);
}

static void begin(struct counts counts)
{
    fields_clear(watch_fields, &now.record);
    now.has_begun = true;
    now.counts = counts;
    now.until_look_ns = pause_ns();
    change_state(WATCH_WORKING);
}

bool progress_watch(int64_t elapsed_ns)
{
    struct counts counts = read_counts(elapsed_ns);
    if (!now.has_begun)
        begin(counts);
    now.is_released = was_released(&now.record, now.counts, counts);
    bool moved = has_moved(now.counts, counts) && !now.is_released;
    now.counts = counts;
    now.still_ns = moved ? 0 : now.still_ns + elapsed_ns;
    now.until_look_ns -= elapsed_ns;
    if (moved && now.record.state != WATCH_WORKING)
        change_state(WATCH_WORKING);
    bool is_working = now.record.state == WATCH_WORKING;
    now.record.lasted_ns = is_working ? now.record.lasted_ns + elapsed_ns : now.still_ns;
    if ((now.until_look_ns <= 0 || (is_working && now.still_ns >= pause_ns()) ||
         (is_due() && now.record.is_overdue <= 0)) &&
        !look())
        return false;
    if (now.record.state == WATCH_WORKING)
        return true;
    is_at_alarm = true;
    bool ends = !process_is_exiting() && alarm_watch(&now.record);
    leave_alarm();
    if (ends)
        end_process();
    return true;
}

void progress_write_all(void)
{
    if (told.has_record)
        trace_write_record(CUWHY_RECORD_WATCH, &told.record);
    if (told.threads.thread_count > 0)
        trace_write_record(CUWHY_RECORD_THREADS, &told.threads);
}

void progress_conclude(void)
{
    sys_wait_while(&is_at_alarm, true, sys_now_ns() + ALARM_WAIT_NS);
    struct counts counts = read_counts(0);
    bool is_given_up = collectives_were_given_up();
    lock_acquire();
    bool has_gone_on = told.has_record && !is_given_up && has_moved(told.counts, counts);
    if (has_gone_on && told.record.state != WATCH_WORKING)
        go_on(&told.record, WATCH_WORKING);
    /* Wherever the threads were, the main one has left. Of a standstill, that is worth keeping. */
    if (told.record.state == WATCH_QUIET)
        go_on(&told.record, WATCH_WORKING);
    if (told.record.state == WATCH_WORKING)
        told.threads.thread_count = 0;
    told.record.launches = (int64_t)counts.launched;
    int64_t overdue_ns = told.record.overdue_ns;
    lock_release();
    if (has_gone_on)
        alarm_take_back(overdue_ns);
}

void progress_reset_in_child(void)
{
    is_at_alarm = false;
    memset(&now, 0, sizeof(now));
    told.has_record = false;
    told.threads.thread_count = 0;
    threads_reset_in_child();
}
