#include "model/record_readers.h"

#include "format/record_kinds.h"
#include "model/death.h"
#include "model/memberships.h"
#include "model/pools.h"
#include "model/threads.h"
#include "util/common.h"
#include "util/interned.h"

#include <signal.h>
#include <stdlib.h>

/* The shim writes no deeper stack. A crafted one would slow every report that names it. */
#define DEPTH_LIMIT 256
/* The shim writes only a few headroom lines for each device. */
#define HEADROOM_LIMIT ((size_t)8 * DEVICE_LIMIT)

static size_t payload_bytes(const struct cuwhy_record *record)
{
    return (size_t)record->words * 8;
}

bool record_decode(const struct cuwhy_record *record, void *object)
{
    const struct record_kind *kind = record_kind_of(record->type);
    return fields_decode(kind->fields, object, (const uint8_t *)(record + 1) + kind->fixed_bytes,
                         payload_bytes(record) - kind->fixed_bytes);
}

/* Adds the incident if it is new. NULL if its ID is too far out of order, as only damage makes it.
 */
static struct incident *incident_with_id(struct process *process, uint64_t id)
{
    struct incident *found = FIND(process->incidents, process->incident_count, id);
    /* Only a damaged trace has an ID of 0, which elsewhere means "none". */
    if (found || !id)
        return found;
    size_t count = process->incident_count;
    if (count > OUT_OF_TURN_LIMIT && process->incidents[count - OUT_OF_TURN_LIMIT].tally.id > id)
        return NULL;
    struct incident *at = APPEND(process->incidents, process->incident_count);
    for (; at > process->incidents && at[-1].tally.id > id; at--)
        *at = at[-1];
    *at = (struct incident){.tally = {.id = id, .count = 1}};
    return at;
}

static void *copy_of(const void *data, size_t bytes)
{
    return memcpy(allocate(bytes), data, bytes);
}

static void note_time(struct process *process, uint64_t time_ns)
{
    process->last_ns = max_of(process->last_ns, min_of((int64_t)time_ns, UNLIMITED));
}

static void read_site(struct replay *replay, const struct cuwhy_record *record)
{
    struct site_account site;
    if (record_decode(record, &site))
        replay_site(replay, &site);
}

static void read_sample(struct replay *replay, const struct cuwhy_record *record)
{
    struct sample_record sample;
    if (!record_decode(record, &sample))
        return;
    note_time(replay->process, sample.time_ns);
    replay_sample(replay, &sample);
}

/* The threads' places are outdated once work has gone on. */
static void read_watch(struct replay *replay, const struct cuwhy_record *record)
{
    struct process *process = replay->process;
    int64_t state_before = process->watch.state;
    free(process->encoded_watch);
    process->watch_bytes = payload_bytes(record);
    process->encoded_watch = copy_of(record + 1, process->watch_bytes);
    process_summarize_watch(process);
    note_time(process, process->watch.time_ns);
    if (process->watch.state == WATCH_WORKING && state_before > WATCH_WORKING) {
        free(process->threads);
        process->threads = NULL;
    }
}

static void read_threads(struct replay *replay, const struct cuwhy_record *record)
{
    struct process *process = replay->process;
    free(process->threads);
    process->threads_bytes = payload_bytes(record);
    process->threads = copy_of(record + 1, process->threads_bytes);
}

static void read_communicator(struct replay *replay, const struct cuwhy_record *record)
{
    static struct communicator_record read;
    if (!record_decode(record, &read))
        return;
    note_time(replay->process, read.communicator.time_ns);
    memberships_take(replay->process, &read);
}

static void keep_pool(struct encoded_pool *into, const void *data, size_t bytes,
                      const struct pool_record *head)
{
    free(into->data);
    *into = (struct encoded_pool){copy_of(data, bytes), bytes, head->time_ns,
                                  head->figures.allocated_bytes};
}

/* A process may die of a refusal before the pool's next record is due, or its first. */
static void read_pool_of_incident(struct replay *replay, const struct incident *incident)
{
    static uint8_t data[CUWHY_MAX_PAYLOAD];
    const struct pool_record *record = pool_at_incident(incident);
    struct pool *pool =
        record ? replay_pool(replay, record->device, &record->figures, record->time_ns) : NULL;
    if (pool && record->time_ns > pool->records[POOL_NOW].time_ns)
        keep_pool(&pool->records[POOL_NOW], data,
                  fields_encode(pool_record_fields, record, data, sizeof(data)), record);
}

/* Most of these are replaced by a later one, so their holdings are left encoded. */
static void read_pool(struct replay *replay, const struct cuwhy_record *record)
{
#define OF struct pool_record
    static const struct field head_fields[] = {
        NUMBER(1, time_ns),
        NUMBER(2, device),
        NUMBER(3, moment),
        GROUP(4, figures, pool_figures_fields),
        {0},
    };
#undef OF
    static struct pool_record head;
    size_t bytes = payload_bytes(record);
    if (!fields_decode(head_fields, &head, (const uint8_t *)(record + 1), bytes) ||
        (uint64_t)head.moment > POOL_AT_PEAK)
        return;
    struct pool *pool = replay_pool(replay, head.device, &head.figures, head.time_ns);
    if (!pool)
        return;
    note_time(replay->process, head.time_ns);
    keep_pool(&pool->records[head.moment], record + 1, bytes, &head);
}

static void read_host(struct replay *replay, const struct cuwhy_record *record)
{
    struct process *process = replay->process;
    record_decode(record, &process->last_host);
    if (!KNOWN(process->host.file_limit))
        process->host = process->last_host;
}

static void read_headroom(struct replay *replay, const struct cuwhy_record *record)
{
    struct process *process = replay->process;
    size_t count = process->headroom_count;
    if (count == HEADROOM_LIMIT)
        return;
    record_decode(record, APPEND(process->headroom, count));
    process->headroom_count = (int64_t)count;
}

static void read_leak(struct replay *replay, const struct cuwhy_record *record)
{
    struct leak_record read;
    if (record_decode(record, &read) && KNOWN(read.time_ns) && !replay->process->leak)
        replay->process->leak = copy_of(&read, sizeof(read));
}

static void read_loss(struct replay *replay, const struct cuwhy_record *record)
{
    struct process *process = replay->process;
    struct loss_record loss;
    if (record_decode(record, &loss) && loss.kind > 0 && loss.kind < LOSS_LIMIT &&
        !process_lost(process, (enum loss)loss.kind))
        process->losses[process->loss_count++] = loss;
}

static void note_allocation(struct process *process, const struct cuwhy_block *block)
{
    bool is_librarys = block->owner == CUWHY_OWNER_CUBLAS || block->owner == CUWHY_OWNER_CUDNN;
    if (block->kind <= CUWHY_BLOCK_MANAGED && !is_librarys)
        process->allocated_ns =
            max_of(process->allocated_ns, min_of((int64_t)block->time_ns, UNLIMITED));
}

static void read_block(struct replay *replay, const struct cuwhy_record *record)
{
    const struct cuwhy_block *block = (const struct cuwhy_block *)(record + 1);
    note_time(replay->process, block->time_ns);
    if (record->type == CUWHY_RECORD_ALLOCATE)
        note_allocation(replay->process, block);
    replay_block(replay, block, record->type == CUWHY_RECORD_ALLOCATE);
}

static void read_counted(struct replay *replay, const struct cuwhy_record *record)
{
    const struct cuwhy_counted *counted = (const struct cuwhy_counted *)(record + 1);
    struct device *device = replay_device(replay, counted->like.device);
    note_time(replay->process, counted->like.time_ns);
    if (counted->made)
        note_allocation(replay->process, &counted->like);
    if (device)
        account_count(&device->account, counted);
}

static void read_tally(struct replay *replay, const struct cuwhy_record *record)
{
    struct process *process = replay->process;
    const struct cuwhy_tally *tally = (const struct cuwhy_tally *)(record + 1);
    struct incident *incident = incident_with_id(process, tally->id);
    if (!incident)
        return;
    incident->tally = *tally;
    struct cuwhy_long_tally whole = {0};
    memcpy(&whole, tally, min_of((int64_t)payload_bytes(record), sizeof(whole)));
    incident->worked_ns = whole.worked_ns;
    incident->signs = whole.signs;
    note_time(process, tally->last_ns);
}

static void read_incident(struct replay *replay, const struct cuwhy_record *record)
{
    const struct cuwhy_incident_prefix *prefix = (const struct cuwhy_incident_prefix *)(record + 1);
    size_t bytes = payload_bytes(record);
    struct incident *incident =
        bytes > sizeof(*prefix) ? incident_with_id(replay->process, prefix->id) : NULL;
    if (!incident)
        return;
    free(incident->encoded);
    incident->encoded_bytes = bytes - sizeof(*prefix);
    incident->encoded = copy_of(prefix + 1, incident->encoded_bytes);
    replay_incident(replay, incident);
    read_pool_of_incident(replay, incident);
}

static void read_stack(struct replay *replay, const struct cuwhy_record *record)
{
    struct process *process = replay->process;
    const uint64_t *words = (const uint64_t *)(record + 1);
    size_t count = process->stack_count;
    size_t bytes = min_of((int64_t)payload_bytes(record), 8 + DEPTH_LIMIT * sizeof(uint64_t));
    if (!count || words[0] > process->stacks[count - 1].id)
        *APPEND(process->stacks, process->stack_count) = (struct frames){
            .id = words[0], .frames = intern(words + 1, bytes - 8), .depth = bytes / 8 - 1};
}

static void read_python_stack(struct replay *replay, const struct cuwhy_record *record)
{
    struct process *process = replay->process;
    const uint64_t *words = (const uint64_t *)(record + 1);
    size_t bytes = payload_bytes(record);
    struct frames *stack = bytes > 8 ? FIND(process->stacks, process->stack_count, words[0]) : NULL;
    if (!stack || stack->lines)
        return;
    bytes = min_of((int64_t)bytes, 8 + DEPTH_LIMIT * sizeof(*stack->lines));
    stack->keys = (struct stack_keys){0}; /* they may have been asked for without the lines */
    stack->lines = intern(words + 1, bytes - 8);
    stack->line_count = (bytes - 8) / sizeof(*stack->lines);
    while (stack->line_count && !stack->lines[stack->line_count - 1])
        stack->line_count--;
}

static void read_python_line(struct replay *replay, const struct cuwhy_record *record)
{
    struct process *process = replay->process;
    struct python_line_record line;
    if (record_decode(record, &line) && line.id > 0)
        *APPEND(process->lines, process->line_count) =
            (struct python_line){line.id, intern_text(line.file), intern_text(line.function),
                                 line.line, python_file_sort(line.file)};
}

static void read_module(struct replay *replay, const struct cuwhy_record *record)
{
    struct process *process = replay->process;
    struct module_record module;
    size_t count = process->module_count;
    if (record_decode(record, &module) && module.id > 0 &&
        (!count || (uint64_t)module.id > process->modules[count - 1].id))
        *APPEND(process->modules, process->module_count) =
            (struct module_file){module.id, intern_text(module.path), intern_text(module.build_id),
                                 module_sort_of(module.path)};
}

static void read_xids(struct replay *replay, const struct cuwhy_record *record)
{
    struct xid_evidence read;
    if (!record_decode(record, &read))
        return;
    free(replay->process->xids);
    replay->process->xids = copy_of(&read, sizeof(read));
}

static void read_device(struct replay *replay, const struct cuwhy_record *record)
{
    struct device_record read;
    struct device *device =
        record_decode(record, &read) ? replay_device(replay, read.ordinal) : NULL;
    if (device)
        device->record = read;
}

static void read_account(struct replay *replay, const struct cuwhy_record *record)
{
    struct account read;
    struct device *device =
        record_decode(record, &read) ? replay_device(replay, read.device) : NULL;
    if (device)
        device->account = read;
}

/* Each record lists what was loaded at its time, and the one at exit lacks the versions. So the
 * records are merged. */
static void read_libraries(struct replay *replay, const struct cuwhy_record *record)
{
    struct process *process = replay->process;
    struct software_evidence now = {0}; /* stray bytes would spoil interning */
    const struct software_evidence *before = process->software;
    if (!record_decode(record, &now))
        return;
    now.cuda_version = max_of(now.cuda_version, before->cuda_version);
    for (int64_t old = 0; old < before->file_count; old++) {
        int64_t at = 0;
        while (at < now.file_count && strcmp(now.files[at].path, before->files[old].path) != 0)
            at++;
        if (at < now.file_count)
            now.files[at].version = max_of(now.files[at].version, before->files[old].version);
        else if (at < LIBRARY_FILE_LIMIT)
            now.files[now.file_count++] = before->files[old];
    }
    process->software = intern(&now, sizeof(now));
    intern_release(before);
}

static void read_process(struct replay *replay, const struct cuwhy_record *record)
{
    opening_decode(&replay->process->record, record + 1, payload_bytes(record));
}

static void read_checkpoint(struct replay *replay, const struct cuwhy_record *record)
{
    record_decode(record, &replay->process->checkpoint);
    replay_checkpoint(replay);
}

static void read_exit(struct replay *replay, const struct cuwhy_record *record)
{
    record_decode(record, &replay->process->exit);
}

static void read_exception(struct replay *replay, const struct cuwhy_record *record)
{
    struct exception_evidence read;
    if (!record_decode(record, &read) || !read.chain_count)
        return;
    free(replay->process->exception);
    replay->process->exception = copy_of(&read, sizeof(read));
}

static void read_signal(struct replay *replay, const struct cuwhy_record *record)
{
    struct signal_evidence read;
    if (!record_decode(record, &read) || read.number <= 0 || read.number >= NSIG)
        return;
    death_demangle(&read.thrown);
    free(replay->process->signal);
    replay->process->signal = copy_of(&read, sizeof(read));
}

static void read_stderr(struct replay *replay, const struct cuwhy_record *record)
{
    free(replay->process->stderr_end);
    replay->process->stderr_end = need(strndup((const char *)(record + 1), payload_bytes(record)));
}

static void read_reaped(struct replay *replay, const struct cuwhy_record *record)
{
    record_decode(record, &replay->process->reaped);
}

/* Carried blocks have no reader: the checkpoint's totals already count them. */
static void (*const readers[UINT8_MAX + 1])(struct replay *, const struct cuwhy_record *) = {
    [CUWHY_RECORD_PROCESS] = read_process,
    [CUWHY_RECORD_MODULE] = read_module,
    [CUWHY_RECORD_STACK] = read_stack,
    [CUWHY_RECORD_ALLOCATE] = read_block,
    [CUWHY_RECORD_FREE] = read_block,
    [CUWHY_RECORD_COUNTED] = read_counted,
    [CUWHY_RECORD_INCIDENT] = read_incident,
    [CUWHY_RECORD_TALLY] = read_tally,
    [CUWHY_RECORD_LIBRARIES] = read_libraries,
    [CUWHY_RECORD_CHECKPOINT] = read_checkpoint,
    [CUWHY_RECORD_ACCOUNT] = read_account,
    [CUWHY_RECORD_DEVICE] = read_device,
    [CUWHY_RECORD_EXIT] = read_exit,
    [CUWHY_RECORD_EXCEPTION] = read_exception,
    [CUWHY_RECORD_SIGNAL] = read_signal,
    [CUWHY_RECORD_REAPED] = read_reaped,
    [CUWHY_RECORD_XIDS] = read_xids,
    [CUWHY_RECORD_STDERR] = read_stderr,
    [CUWHY_RECORD_HOST] = read_host,
    [CUWHY_RECORD_SITE] = read_site,
    [CUWHY_RECORD_HEADROOM] = read_headroom,
    [CUWHY_RECORD_PYTHON_LINE] = read_python_line,
    [CUWHY_RECORD_PYTHON_STACK] = read_python_stack,
    [CUWHY_RECORD_SAMPLE] = read_sample,
    [CUWHY_RECORD_WATCH] = read_watch,
    [CUWHY_RECORD_THREADS] = read_threads,
    [CUWHY_RECORD_COMMUNICATOR] = read_communicator,
    [CUWHY_RECORD_LOSS] = read_loss,
    [CUWHY_RECORD_POOL] = read_pool,
    [CUWHY_RECORD_LEAK] = read_leak,
};

void record_read(struct replay *replay, const struct cuwhy_record *record)
{
    if (readers[record->type] && payload_bytes(record) >= record_kind_of(record->type)->fixed_bytes)
        readers[record->type](replay, record);
}
