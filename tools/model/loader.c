/* Builds a process from its trace, at once or in steps. The records build up a draft. The process
 * that callers see is derived from the draft without changing it, so that reading can go on. */
#include "model/loader.h"

#include "format/record_kinds.h"
#include "model/memberships.h"
#include "model/reader.h"
#include "model/record_readers.h"
#include "model/threads.h"
#include "util/common.h"
#include "util/interned.h"
#include "util/progress.h"

#include <stdlib.h>

#define PROGRESS_STEP_BYTES (64 * KIB)
/* Of many ranks, few are looked at closely: the first ones, and those with an unhandled failure.
 * The others keep a coarser timeline, to save memory. */
#define FINE_PROCESSES 64
#define COARSE_MOMENTS 256

/* The last record that was read, if the writer may still overwrite it. */
struct provisional {
    struct cuwhy_record header; /* of type 0 if there is none */
    int64_t offset;
    struct reader_position before;
    struct exit_record exit_before;
};

struct loader {
    char *path;
    bool is_open; /* the file has a good header */
    struct reader reader;
    struct provisional provisional;
    struct replay replay;
    struct process draft;
    /* It shares the draft's stacks, modules, devices and evidence, and owns the rest. */
    struct process process;
};

static void begin_draft(struct loader *loader)
{
    struct process *draft = &loader->draft;
    *draft = (struct process){.path = need(strdup(loader->path))};
    static struct software_evidence no_software;
    fields_clear(software_fields, &no_software);
    draft->software = intern(&no_software, sizeof(no_software));
    opening_decode(&draft->record, "", 0);
    fields_clear(host_fields, &draft->host);
    fields_clear(host_fields, &draft->last_host);
    process_summarize_watch(draft);
    fields_clear(checkpoint_fields, &draft->checkpoint);
    fields_clear(exit_fields, &draft->exit);
    fields_clear(reaped_fields, &draft->reaped);
    loader->replay = (struct replay){.process = draft};
    loader->provisional = (struct provisional){0};
    loader->reader = (struct reader){.fd = -1};
    loader->is_open = false;
}

static void free_incident(const struct incident *incident)
{
    free(incident->encoded);
    intern_release(incident->held.sites);
}

/* Frees what only the draft has. The rest now belongs to the derived process. */
static void end_draft(struct loader *loader)
{
    reader_close(&loader->reader);
    replay_free(&loader->replay);
    for (size_t i = 0; i < loader->draft.incident_count; i++) {
        if (!incident_is_listed(&loader->draft.incidents[i]))
            free_incident(&loader->draft.incidents[i]);
    }
    free(loader->draft.incidents);
    free(loader->draft.lines);
}

static bool has_failure(const struct process *process)
{
    for (size_t i = 0; i < process->incident_count; i++) {
        if (incident_outcome(&process->incidents[i]) == OUTCOME_FAILED)
            return true;
    }
    return false;
}

static void derive_process(struct loader *loader, size_t moment_limit)
{
    struct process *draft = &loader->draft;
    struct process *process = &loader->process;
    *process = *draft;
    /* Judging drops the incidents that have no evidence, which may yet come. */
    process->incidents = allocate(draft->incident_count * sizeof(*draft->incidents));
    for (size_t i = 0; i < draft->incident_count; i++)
        process->incidents[i] = draft->incidents[i];
    if (draft->line_count)
        qsort(draft->lines, draft->line_count, sizeof(*draft->lines), compare_ids);
    /* Ranks that ran the same lines share one table. */
    process->lines =
        (struct python_line *)intern(draft->lines, draft->line_count * sizeof(*draft->lines));
    replay_summarize(&loader->replay, process, moment_limit);
    process->damaged_bytes = loader->reader.good.damaged_bytes;
    process->good_bytes = loader->reader.good.offset;
    process->is_cut = loader->reader.is_cut;
    process->last_ns = max_of(max_of(process->last_ns, process->checkpoint.time_ns),
                              max_of(process->exit.time_ns, process->reaped.time_ns));
    process_judge_all(process);
}

/* Frees what derive_process() made. */
static void free_derived(struct process *process)
{
    for (size_t i = 0; i < ACCOUNT_COUNT; i++) {
        struct device *device = process->devices[i];
        if (!device)
            continue;
        free(device->steps.data);
        free(device->samples.data);
        for (size_t at = 0; at < device->pool_count; at++)
            free(device->pools[at].samples.data);
    }
    intern_release(process->at_peak.sites);
    intern_release(process->at_end.sites);
    intern_release(process->lines);
    free(process->incidents);
}

static void free_shared(struct process *process)
{
    for (size_t i = 0; i < process->incident_count; i++)
        free_incident(&process->incidents[i]);
    for (size_t i = 0; i < process->stack_count; i++) {
        intern_release(process->stacks[i].frames);
        intern_release(process->stacks[i].lines);
    }
    for (size_t i = 0; i < process->module_count; i++) {
        intern_release(process->modules[i].path);
        intern_release(process->modules[i].build_id);
    }
    for (size_t i = 0; i < process->line_count; i++) {
        intern_release(process->lines[i].file);
        intern_release(process->lines[i].function);
    }
    opening_free(&process->record);
    intern_release(process->software);
    memberships_free(process);
    free(process->headroom);
    free(process->exception);
    free(process->xids);
    free(process->signal);
    free(process->leak);
    free(process->stderr_end);
    free(process->stacks);
    free(process->modules);
    free(process->encoded_watch);
    free(process->threads);
    free(process->path);
}

static void free_device(struct device *device)
{
    for (size_t i = 0; device && i < device->pool_count; i++) {
        free(device->pools[i].records[POOL_NOW].data);
        free(device->pools[i].records[POOL_AT_PEAK].data);
    }
    free(device);
}

void process_free(struct process *process)
{
    free_shared(process);
    free_derived(process);
    for (size_t i = 0; i < ACCOUNT_COUNT; i++)
        free_device(process->devices[i]);
}

const char *process_peek(const char *path, struct opening *record)
{
    struct reader reader;
    const char *error = reader_open(&reader, path);
    const struct cuwhy_record *first = error ? NULL : reader_next(&reader);
    if (first && first->type == CUWHY_RECORD_PROCESS)
        opening_decode(record, first + 1, first->words * sizeof(uint64_t));
    else
        opening_decode(record, "", 0);
    reader_close(&reader);
    return error;
}

static void take_record(struct loader *loader, const struct cuwhy_record *record)
{
    loader->replay.read_bytes = loader->reader.good.offset;
    record_read(&loader->replay, record);
}

static void read_all(struct loader *loader)
{
    int64_t told_bytes = 0;
    progress_next_trace();
    for (const struct cuwhy_record *record; (record = reader_next(&loader->reader));) {
        take_record(loader, record);
        if (loader->replay.read_bytes - told_bytes >= PROGRESS_STEP_BYTES) {
            progress_read(loader->replay.read_bytes - told_bytes);
            told_bytes = loader->replay.read_bytes;
        }
    }
    progress_read(loader->replay.read_bytes - told_bytes);
}

const char *process_load(struct process *process, const char *path)
{
    static size_t loaded_count;
    static struct loader loader; /* too large for the stack */
    loader.path = (char *)path;
    begin_draft(&loader);
    const char *error = reader_open(&loader.reader, path);
    if (!error)
        read_all(&loader);
    /* No stack will be added, so the array's spare room can go. */
    loader.draft.stacks =
        need(realloc(loader.draft.stacks, loader.draft.stack_count * sizeof(struct frames) + 1));
    bool is_fine = ++loaded_count <= FINE_PROCESSES || has_failure(&loader.draft);
    derive_process(&loader, is_fine ? TIMELINE_LIMIT : COARSE_MOMENTS);
    *process = loader.process;
    end_draft(&loader);
    return error;
}

/* The writer puts late records where its exit record was, and on a full disk it updates a tally in
 * place. Reading then goes back to that spot. A tally needs no undoing, as the new one replaces it.
 */
static bool go_back_if_overwritten(struct loader *loader)
{
    struct provisional *last = &loader->provisional;
    if (!last->header.type || reader_still_has(&loader->reader, last->offset, &last->header))
        return false;
    loader->draft.exit = last->exit_before;
    reader_go_to(&loader->reader, last->before);
    last->header.type = 0;
    return true;
}

static void read_added(struct loader *loader, struct loader_update *update)
{
    struct reader *reader = &loader->reader;
    reader_go_to(reader, reader->good);
    for (;;) {
        struct reader_position before = reader->good;
        const struct cuwhy_record *record = reader_next(reader);
        /* This comes after the read: once a record follows it, a record is never overwritten. */
        if (go_back_if_overwritten(loader)) {
            update->has_changed = true;
            continue;
        }
        if (!record)
            return;
        loader->provisional.header.type = 0;
        if (record_kind_of(record->type)->may_be_overwritten) {
            int64_t offset = reader->good.offset - (int64_t)sizeof(*record) * (1 + record->words);
            loader->provisional = (struct provisional){*record, offset, before, loader->draft.exit};
        }
        take_record(loader, record);
        update->record_count++;
        update->has_changed = true;
    }
}

static void begin_empty(struct loader *loader)
{
    begin_draft(loader);
    derive_process(loader, TIMELINE_LIMIT);
}

static void discard(struct loader *loader)
{
    process_free(&loader->process);
    end_draft(loader);
}

struct loader *loader_open(const char *path)
{
    struct loader *loader = allocate(sizeof(*loader));
    loader->path = need(strdup(path));
    begin_empty(loader);
    return loader;
}

struct loader_update loader_update(struct loader *loader)
{
    struct loader_update update = {0};
    const struct provisional *last = &loader->provisional;
    int64_t settled_bytes = last->header.type ? last->offset : loader->reader.good.offset;
    if (loader->is_open && reader_is_stale(&loader->reader, loader->path, settled_bytes)) {
        discard(loader);
        begin_empty(loader);
        update.has_restarted = update.has_changed = true;
    }
    if (!loader->is_open) {
        reader_close(&loader->reader);
        update.error = reader_open(&loader->reader, loader->path);
        if (update.error)
            return update;
        loader->is_open = loader->reader.is_following = update.has_changed = true;
    }
    read_added(loader, &update);
    update.has_changed |= loader->reader.is_cut != loader->process.is_cut;
    if (update.has_changed) {
        free_derived(&loader->process);
        derive_process(loader, TIMELINE_LIMIT);
    }
    return update;
}

const struct process *loader_process(const struct loader *loader)
{
    return &loader->process;
}

void loader_close(struct loader *loader)
{
    discard(loader);
    free(loader->path);
    free(loader);
}
