#include "commands/run/hang_watch.h"

#include "base/log.h"
#include "base/sys.h"
#include "format/hang_request.h"
#include "job/activity.h"
#include "job/hangs.h"
#include "views/views.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A thousand ranks may each have a runner, and all ask one file server. */
#define LONGEST_PERIOD_NS (5 * SECOND_NS)
#define SHORTEST_PERIOD_NS (20 * MILLISECOND_NS)
#define PERIODS_PER_HANG 16
#define END_PATIENCE_NS (10 * SECOND_NS)

enum stage {
    STAGE_WAITING,
    STAGE_JUDGING,
    STAGE_ENDED,
};

static const struct settings *settings;
static const char *run_id;
static char request[PATH_MAX];
static atomic_int stage;
static atomic_bool was_asked;

static void print_verdict(const struct run *run)
{
    static char text[2 * PRINTOUT_BYTES];
    const struct finding *finding = run_finding(run);
    if (!finding)
        return;
    log_start(settings->log);
    struct printout printout = {text, sizeof(text), .colour = log_wants_colour()};
    printout_hang(&printout, &finding->verdict, job_name_process(run->verdict.process).text);
    printout_more(&printout, settings->dir);
    if (unlink(request) == 0)
        log_write(text);
}

/* A job is ended once it has been told of, so one that still works is then not told of. */
static bool is_excused(struct run *run)
{
    enum activity activity = activity_awaited(run);
    return !find_kernel_hang(run, &(struct standstill){0}) &&
           (activity_is_no_hang(activity) || (settings->hang_exit && activity == ACTIVITY_WORKING));
}

static void answer(struct run *run)
{
    if (is_excused(run))
        sys_write(open(request, O_WRONLY | O_NOFOLLOW | O_NONBLOCK), "w", 1, 0);
    else
        print_verdict(run);
}

/* Without a verdict the request stays, and the process that made it speaks for itself. */
static void judge(pid_t runner)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 0);
    char *folder = (char *)settings->dir;
    struct runs runs;
    if (getppid() == runner &&
        runs_load(&runs, &folder, 1, (struct selection){.only_run = run_id}) && runs.count)
        answer(runs.runs);
    _exit(0);
}

/* The supervisor reaps every child, so only a pipe can tell of this one's end. */
static void judge_in_child(void)
{
    int ends[2];
    pid_t runner = getpid();
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    if (fork() == 0)
        judge(runner);
    close(ends[1]);
    poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1);
    close(ends[0]);
}

static void *watch(void *unused)
{
    int64_t period_ns =
        min_of(max_of(settings->hang_ns / PERIODS_PER_HANG, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);
    for (bool was_tried = false;;) {
        sys_sleep_ns(period_ns);
        bool is_asked = access(request, F_OK) == 0;
        if (is_asked && !was_tried) {
            if (!atomic_compare_exchange_strong(&stage, &(int){STAGE_WAITING}, STAGE_JUDGING))
                return unused;
            judge_in_child();
            is_asked = access(request, F_OK) == 0;
            was_asked = true;
            atomic_compare_exchange_strong(&stage, &(int){STAGE_JUDGING}, STAGE_WAITING);
            sys_wake(&stage, 1);
        }
        was_tried = is_asked;
    }
}

void hang_watch_prepare(const struct settings *run_settings, const char *run)
{
    settings = run_settings;
    run_id = run;
    hang_request_path(request, settings->dir, run);
}

void hang_watch_start(void)
{
    pthread_t thread;
    if (settings->hang_ns && pthread_create(&thread, NULL, watch, NULL) == 0)
        pthread_detach(thread);
}

void hang_watch_end(void)
{
    int64_t deadline_ns = sys_now_ns() + END_PATIENCE_NS;
    unlink(request);
    while (!atomic_compare_exchange_strong(&stage, &(int){STAGE_WAITING}, STAGE_ENDED) &&
           sys_wait_while(&stage, STAGE_JUDGING, deadline_ns))
        continue;
}

bool hang_watch_was_asked(void)
{
    return was_asked;
}

bool hang_watch_covers(const struct run *run)
{
    for (size_t i = 0; run && !run->verdict.incident && i < run->process_count; i++) {
        if (run->processes[i].watch.is_overdue > 0 || run->processes[i].watch.is_ended > 0)
            return true;
    }
    return false;
}
