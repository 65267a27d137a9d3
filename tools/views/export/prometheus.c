/* Jobs as metrics, in Prometheus's text format. No label names a run, a process, a rank or a line,
 * so the series don't multiply as jobs come and go: each label is a GPU, or one of a fixed list.
 * All are gauges, since runs drop out of view. */
#include "views/export/prometheus.h"

#include "cuda/names.h"
#include "model/pools.h"
#include "util/common.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

/* The GPUs beyond these are summed under one name. */
#define GPU_LIMIT 1024
#define LABELS_BYTES 512

enum metric {
    GPU_TOTAL,
    GPU_OTHER,
    MEMORY,
    MEMORY_PEAK,
    POOL,
    POOL_PEAK,
    INCIDENTS,
    VERDICTS,
    JOBS,
    PROCESSES,
    HUNG,
    STANDSTILL,
    UNREADABLE,
};

static const struct {
    const char *name;
    bool is_highest; /* and not the sum, of what has the same labels */
    const char *help;
} metrics[] = {
    [GPU_TOTAL] = {"gpu_total_bytes", false, "The memory of a GPU that a running job uses."},
    [GPU_OTHER] = {"gpu_other_bytes", false,
                   "What contexts and untraced processes held there, at the last sample."},
    [MEMORY] = {"memory_bytes", false, "GPU memory that running processes hold, by owner."},
    [MEMORY_PEAK] = {"memory_peak_bytes", true, "The most that an owner has held in one process."},
    [POOL] = {"pool_bytes", false, "The inside of running processes' pools, by role."},
    [POOL_PEAK] = {"pool_peak_bytes", true, "The most that a role held at the peak of one pool."},
    [INCIDENTS] = {"incidents", false,
                   "Failures in running and recent jobs, by cause and outcome."},
    [VERDICTS] = {"verdicts", false, "Jobs that hang or have recently failed, by cause."},
    [JOBS] = {"jobs", false, "Jobs that are running or have recently ended."},
    [PROCESSES] = {"processes", false, "Running processes."},
    [HUNG] = {"hung_processes", false, "Those whose GPU work has stood still for CUWHY_HANG."},
    [STANDSTILL] = {"standstill_seconds", true,
                    "The longest that any one's work now stands still."},
    [UNREADABLE] = {"unreadable_traces", false, "Files that could not be read as traces."},
};

struct series {
    enum metric metric;
    char labels[LABELS_BYTES];
    int64_t value;
};

struct collection {
    void *series; /* a tree */
    void *gpus;   /* a tree of their labels */
    size_t gpu_count;
    struct series **all;
    size_t count;
};

static int compare_series(const void *a, const void *b)
{
    const struct series *first = a;
    const struct series *second = b;
    return first->metric != second->metric ? ORDER(first->metric, second->metric)
                                           : strcmp(first->labels, second->labels);
}

static int compare_listed(const void *a, const void *b)
{
    return compare_series(*(struct series *const *)a, *(struct series *const *)b);
}

static void add(struct collection *collection, const struct series *series)
{
    if (!KNOWN(series->value))
        return;
    struct series **slot = need(tsearch(series, &collection->series, compare_series));
    if (*slot == series) {
        *slot = memcpy(allocate(sizeof(*series)), series, sizeof(*series));
        collection->all = grow_array(collection->all, collection->count, sizeof(struct series *));
        collection->all[collection->count++] = *slot;
    } else if (metrics[series->metric].is_highest) {
        (*slot)->value = max_of((*slot)->value, series->value);
    } else {
        (*slot)->value += min_of(series->value, INT64_MAX - (*slot)->value);
    }
}

static struct series labelled(struct series series, const char *name, const char *value)
{
    char clean[80];
    TEXT_COPY(clean, value);
    text_clean(clean);
    TEXT_JOIN(series.labels, ",", "%s=\"", name);
    for (const char *at = clean; *at; at++)
        TEXT_APPEND(series.labels, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    TEXT_APPEND(series.labels, "\"");
    return series;
}

static void add_value(struct collection *collection, enum metric metric, struct series series,
                      int64_t value)
{
    series.metric = metric;
    series.value = value;
    add(collection, &series);
}

#define NO_LABELS ((struct series){0})

/* The UUID stands alone: a container's host name is new with each job. */
static struct series of_gpu(struct collection *collection, const struct process *process,
                            const struct device *device)
{
    struct line name;
    TEXT_COPY(name.text, device->record.uuid);
    if (!name.text[0])
        TEXT_SET(name.text, "%.50s:%" PRId64, process->record.host, card_number(process, device));
    struct series series = labelled(NO_LABELS, "gpu", name.text);
    if (tfind(&series, &collection->gpus, compare_series))
        return series;
    if (collection->gpu_count == GPU_LIMIT)
        return labelled(NO_LABELS, "gpu", "other");
    collection->gpu_count++;
    need(tsearch(memcpy(allocate(sizeof(series)), &series, sizeof(series)), &collection->gpus,
                 compare_series));
    return series;
}

static void add_roles(struct collection *collection, enum metric metric, struct series owner,
                      const struct pool_figures *figures)
{
    if (figures->view == POOL_UNSEEN)
        return;
    for (int role = 0; role < TENSOR_ROLE_COUNT; role++) {
        if (figures->view == POOL_TENSORS || role == TENSOR_OTHER)
            add_value(collection, metric, labelled(owner, "role", role_id(role)),
                      pool_role_bytes(figures, role));
    }
    if (metric == POOL)
        add_value(collection, metric, labelled(owner, "role", "free"),
                  figures->reserved_bytes - figures->allocated_bytes);
}

static void add_device(struct collection *collection, const struct live_process *process,
                       const struct device *device)
{
    struct series gpu = of_gpu(collection, process->process, device);
    for (int64_t i = 0; i < device->account.owner_count; i++) {
        const struct owner_account *account = &device->account.owners[i];
        struct series owner = labelled(gpu, "owner", owner_id(account->owner));
        add_value(collection, MEMORY, owner, process->is_running ? account->live_bytes : 0);
        add_value(collection, MEMORY_PEAK, owner, account->peak_bytes);
    }
    for (const struct pool *pool = device->pools; pool < device->pools + device->pool_count;
         pool++) {
        struct series owner = labelled(gpu, "owner", owner_id(pool->owner));
        if (process->is_running)
            add_roles(collection, POOL, owner, &pool_at(pool, POOL_NOW)->figures);
        add_roles(collection, POOL_PEAK, owner, &pool_at(pool, POOL_AT_PEAK)->figures);
    }
}

static void add_incident(struct collection *collection, const struct incident *incident)
{
    const struct cuwhy_tally *tally = &incident->tally;
    int64_t all = saturating_product(tally->count, 1);
    int64_t counts[] = {[OUTCOME_HANDLED] = min_of(saturating_product(tally->handled, 1), all),
                        [OUTCOME_RECOVERED] = saturating_product(tally->recovered, 1)};
    counts[OUTCOME_RECOVERED] = min_of(counts[OUTCOME_RECOVERED], all - counts[OUTCOME_HANDLED]);
    counts[OUTCOME_FAILED] = all - counts[OUTCOME_HANDLED] - counts[OUTCOME_RECOVERED];
    struct series cause = labelled(NO_LABELS, "cause", cause_id(incident->cause));
    for (size_t outcome = 0; outcome < COUNT_OF(counts); outcome++)
        add_value(collection, INCIDENTS, labelled(cause, "outcome", outcome_name(outcome)),
                  counts[outcome]);
}

static void add_process(struct collection *collection, const struct live_process *live_process)
{
    const struct process *process = live_process->process;
    for (int i = 0; i < DEVICE_LIMIT; i++) {
        if (process->devices[i])
            add_device(collection, live_process, process->devices[i]);
    }
    for (size_t i = 0; i < process->incident_count; i++)
        add_incident(collection, &process->incidents[i]);
    add_value(collection, PROCESSES, NO_LABELS, live_process->is_running);
    add_value(collection, HUNG, NO_LABELS, live_process_hangs(live_process));
    if (live_process->is_running && watch_is_standstill(process->watch.state))
        add_value(collection, STANDSTILL, NO_LABELS, process->watch.lasted_ns / SECOND_NS);
}

static void add_run(struct collection *collection, const struct live_run *run)
{
    add_value(collection, JOBS,
              labelled(NO_LABELS, "state", run->running_count ? "running" : "ended"), 1);
    const struct finding *finding = live_finding(run);
    if (finding)
        add_value(collection, VERDICTS,
                  labelled(NO_LABELS, "cause", cause_id(finding->verdict.cause)), 1);
    for (size_t i = 0; i < run->run.process_count; i++)
        add_process(collection, &run->processes[i]);
}

static void collect(struct collection *collection, const struct live *live)
{
    /* An alert on these must see 0, and not a gap. */
    add_value(collection, JOBS, labelled(NO_LABELS, "state", "running"), 0);
    add_value(collection, JOBS, labelled(NO_LABELS, "state", "ended"), 0);
    for (enum metric metric = PROCESSES; metric <= UNREADABLE; metric++)
        add_value(collection, metric, NO_LABELS, 0);
    for (const struct card *card = live->cards; card < live->cards + live->card_count; card++) {
        struct series gpu =
            of_gpu(collection, card->holders->process->process, card->holders->device);
        add_value(collection, GPU_TOTAL, gpu, card->total_bytes);
        add_value(collection, GPU_OTHER, gpu, card->other_bytes);
    }
    /* An old failure would keep its alert firing until the next job came. */
    for (size_t i = 0; i < live->run_count; i++) {
        if (live->runs[i].is_current)
            add_run(collection, &live->runs[i]);
    }
    for (size_t i = 0; i < live->followed.count; i++)
        add_value(collection, UNREADABLE, NO_LABELS, live->followed.files[i].error.text[0] != '\0');
}

void prometheus_write(const struct live *live, FILE *out)
{
    struct collection collection = {0};
    collect(&collection, live);
    qsort(collection.all, collection.count, sizeof(struct series *), compare_listed);
    for (size_t i = 0; i < collection.count; i++) {
        const struct series *series = collection.all[i];
        const char *name = metrics[series->metric].name;
        if (!i || collection.all[i - 1]->metric != series->metric)
            fprintf(out, "# HELP cuwhy_%s %s\n# TYPE cuwhy_%s gauge\n", name,
                    metrics[series->metric].help, name);
        if (series->labels[0])
            fprintf(out, "cuwhy_%s{%s} %" PRId64 "\n", name, series->labels, series->value);
        else
            fprintf(out, "cuwhy_%s %" PRId64 "\n", name, series->value);
    }
    tdestroy(collection.series, free);
    tdestroy(collection.gpus, free);
    free(collection.all);
}
