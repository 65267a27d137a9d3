/* follow TRACE: answers each line of its input with one of JSON. "update" updates a loader that
 * follows the trace, and "load" loads the trace at once. Both describe the process: each part of it
 * by a number or a hash. */
#include "model/loader.h"
#include "model/threads.h"
#include "model/timeline.h"
#include "util/common.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t hash;

static void mix(const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        hash = hash_mix(hash + 1, ((const uint8_t *)data)[i]);
}

#define MIX(value) mix(&(value), sizeof(value))

static void mix_fields(const struct field *table, const void *object)
{
    static uint8_t encoded[CUWHY_MAX_PAYLOAD];
    mix(encoded, fields_encode(table, object, encoded, sizeof(encoded)));
}

static void mix_snapshot(const struct snapshot *snapshot)
{
    mix(snapshot->sites, snapshot->count * sizeof(*snapshot->sites));
}

static void print_hash(const char *name)
{
    printf("\"%s\": \"%" PRIx64 "\", ", name, hash);
    hash = 0;
}

static void describe_devices(const struct process *process)
{
    for (size_t i = 0; i < ACCOUNT_COUNT; i++) {
        const struct device *device = process->devices[i];
        if (!device)
            continue;
        mix_fields(device_fields, &device->record);
        mix_fields(account_fields, &device->account);
        struct timeline timeline = timeline_of(process, device);
        mix(timeline.ledger, timeline.ledger_count * sizeof(struct moment));
        mix(timeline.samples, timeline.sample_count * sizeof(struct moment));
        timeline_free(&timeline);
    }
    print_hash("devices");
    mix_snapshot(&process->at_peak);
    mix_snapshot(&process->at_end);
    print_hash("sites");
}

static void describe_incidents(const struct process *process)
{
    for (size_t i = 0; i < process->incident_count; i++) {
        const struct incident *incident = &process->incidents[i];
        MIX(incident->tally);
        MIX(incident->cause);
        MIX(incident->follows);
        mix(incident->encoded, incident->encoded_bytes);
        mix_snapshot(&incident->held);
    }
    MIX(process->failures_without_evidence);
    print_hash("incidents");
}

static void describe_stacks(const struct process *process)
{
    for (size_t i = 0; i < process->stack_count; i++) {
        const struct frames *stack = &process->stacks[i];
        mix(stack->frames, stack->depth * sizeof(*stack->frames));
        mix(stack->lines, stack->line_count * sizeof(*stack->lines));
    }
    for (size_t i = 0; i < process->module_count; i++)
        hash = text_hash(hash, process->modules[i].path);
    for (size_t i = 0; i < process->line_count; i++)
        hash = text_hash(hash + process->lines[i].id, process->lines[i].function);
    print_hash("stacks");
}

static void mix_opening(const struct opening *record)
{
    const char *texts[] = {record->host, record->run, record->writer, record->pid_space,
                           record->command};
    for (size_t i = 0; i < sizeof(texts) / sizeof(*texts); i++)
        mix(texts[i], strlen(texts[i]) + 1);
    for (int64_t i = 0; i < record->variable_count; i++)
        mix_fields(line_fields, &record->variables[i]);
    MIX(record->pid);
    MIX(record->parent_pid);
    MIX(record->started_ns);
    MIX(record->is_stand_in);
    MIX(record->tells_end);
}

static void describe(const struct process *process, struct loader_update update)
{
    printf("{\"has_error\": %d, \"has_changed\": %d, \"has_restarted\": %d, \"records\": %" PRId64
           ", \"process\": {",
           update.error != NULL, update.has_changed, update.has_restarted, update.record_count);
    describe_devices(process);
    describe_incidents(process);
    describe_stacks(process);
    mix_opening(&process->record);
    mix_fields(software_fields, process->software);
    mix_fields(watch_fields, process_watch(process));
    mix_fields(host_fields, &process->host);
    mix_fields(host_fields, &process->last_host);
    mix(process->losses, process->loss_count * sizeof(*process->losses));
    MIX(process->headroom_count);
    MIX(process->checkpoint);
    MIX(process->exit);
    MIX(process->reaped);
    MIX(process->last_ns);
    print_hash("rest");
    printf("\"root\": %" PRIu64 ", \"good_bytes\": %" PRId64 ", \"damaged_bytes\": %" PRId64
           ", \"is_cut\": %d, \"is_complete\": %d}}\n",
           process->root ? process->root->tally.id : 0, process->good_bytes, process->damaged_bytes,
           process->is_cut, process_is_complete(process));
    fflush(stdout);
}

/* In a child, because a command that has loaded many traces gives later ones a coarser timeline. */
static void load_at_once(const char *path)
{
    if (fork() == 0) {
        static struct process process;
        const char *error = process_load(&process, path);
        describe(&process, (struct loader_update){.error = error});
        _exit(0);
    }
    int status;
    if (wait(&status) < 0 || status != 0)
        exit(1);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_BAD_INPUT;
    struct loader *loader = loader_open(argv[1]);
    for (char line[16]; fgets(line, sizeof(line), stdin);) {
        if (text_starts_with(line, "load")) {
            load_at_once(argv[1]);
        } else {
            struct loader_update update = loader_update(loader);
            describe(loader_process(loader), update);
        }
    }
    loader_close(loader);
    return 0;
}
