#include "job/live.h"

#include "job/activity.h"
#include "util/common.h"

#include <stdlib.h>
#include <sys/resource.h>

/* job_judge() may rewrite a process and its incidents, so it gets a copy of those. The rest stays
 * the loader's. */
static void copy_process(struct process *copy, const struct process *process)
{
    *copy = *process;
    copy->incidents = allocate(process->incident_count * sizeof(*copy->incidents));
    for (size_t i = 0; i < process->incident_count; i++) {
        const struct incident *incident = &process->incidents[i];
        copy->incidents[i] = *incident;
        copy->incidents[i].encoded =
            memcpy(allocate(incident->encoded_bytes), incident->encoded, incident->encoded_bytes);
    }
    if (process->root)
        copy->root = copy->incidents + (process->root - process->incidents);
}

static void free_run(struct live_run *run)
{
    for (size_t i = 0; i < run->run.process_count; i++) {
        const struct process *copy = &run->run.processes[i];
        for (size_t at = 0; at < copy->incident_count; at++)
            free(copy->incidents[at].encoded);
        free(copy->incidents);
    }
    job_free(&run->run.job);
    free(run->run.processes);
    free(run->processes);
}

static void add_run(struct live *live, struct followed_file *const *files, size_t count)
{
    struct live_run *run = APPEND(live->runs, live->run_count);
    run->run.processes = need(malloc(count * sizeof(*run->run.processes)));
    run->processes = allocate(count * sizeof(*run->processes));
    for (size_t i = 0; i < count; i++) {
        const struct followed_file *file = files[i];
        /* One file may be reached by two paths. */
        if (i && file->key == files[i - 1]->key)
            continue;
        struct process *copy = &run->run.processes[run->run.process_count];
        copy_process(copy, loader_process(file->loader));
        bool is_running = followed_is_running(&live->followed, file);
        run->processes[run->run.process_count++] =
            (struct live_process){.process = copy,
                                  .key = file->key,
                                  .rank = place_of(&copy->record).rank,
                                  .fate = file->fate,
                                  .is_running = is_running,
                                  .is_stopped = file->is_stopped,
                                  .silent_ns = max_of(live->followed.now_ns - file->heard_ns, 0)};
        run->running_count += is_running;
        run->is_current |= !followed_is_old(&live->followed, file);
    }
}

static int by_run_and_start(const void *a, const void *b)
{
    const struct followed_file *first = *(struct followed_file *const *)a;
    const struct followed_file *second = *(struct followed_file *const *)b;
    int order = ORDER(first->run, second->run);
    order = order ? order : ORDER(first->ties.started_ns, second->ties.started_ns);
    return order ? order : ORDER(first->key, second->key);
}

static int running_and_latest_first(const void *a, const void *b)
{
    const struct live_run *first = a;
    const struct live_run *second = b;
    int order = ORDER(!first->running_count, !second->running_count);
    return order ? order
                 : ORDER(second->run.processes->record.started_ns,
                         first->run.processes->record.started_ns);
}

static void judge(struct live_run *run)
{
    job_judge(&run->run);
    bool waits_by_design = activity_is_no_hang(activity_awaited(&run->run));
    for (size_t i = 0; i < run->run.process_count; i++)
        run->processes[i].waits_by_design =
            waits_by_design && run->processes[i].process->watch.state != WATCH_IN_KERNEL;
}

static void find_runs(struct live *live)
{
    struct followed_file **files = allocate(live->followed.count * sizeof(struct followed_file *));
    size_t count = 0;
    for (size_t i = 0; i < live->followed.count; i++) {
        if (live->followed.files[i].loader)
            files[count++] = &live->followed.files[i];
    }
    qsort(files, count, sizeof(struct followed_file *), by_run_and_start);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && files[end]->run == files[start]->run)
            end++;
        add_run(live, files + start, end - start);
    }
    free(files);
    if (live->run_count)
        qsort(live->runs, live->run_count, sizeof(*live->runs), running_and_latest_first);
    for (size_t i = 0; i < live->run_count; i++)
        judge(&live->runs[i]);
}

static void forget(struct live *live)
{
    for (size_t i = 0; i < live->run_count; i++)
        free_run(&live->runs[i]);
    free(live->runs);
    free(live->cards);
    free(live->holders);
    *live = (struct live){.followed = live->followed};
}

void live_update(struct live *live)
{
    forget(live);
    followed_update(&live->followed);
    find_runs(live);
    cards_find(live);
}

void live_open(struct live *live, char *const *paths, size_t path_count, size_t ended_limit)
{
    /* Each trace keeps a descriptor, and a large job has more ranks than the usual 1,024. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    *live = (struct live){
        .followed = {.paths = paths, .path_count = path_count, .ended_limit = ended_limit}};
    live_update(live);
}

void live_close(struct live *live)
{
    forget(live);
    followed_close(&live->followed);
}

bool live_process_hangs(const struct live_process *process)
{
    return process->is_running && process->process->watch.is_overdue > 0 &&
           !process->waits_by_design;
}

const struct finding *live_finding(const struct live_run *run)
{
    const struct finding *finding = run_finding(&run->run);
    if (!finding || finding->verdict.trigger == TRIGGER_HANG)
        return finding;
    for (size_t i = 0; i < run->run.process_count; i++) {
        if (run->processes[i].process == run->run.verdict.process && run->processes[i].is_running)
            return NULL;
    }
    return finding;
}
