/* Variables, limits and the host. */
#include "commands/diff/diff.h"

#include "cuda/names.h"
#include "system/job_relatives.h"

#include <inttypes.h>
#include <string.h>

/* The first row whose mark is a part of the name counts. */
static const struct variable_row {
    const char *mark;
    cause_set causes;
    bool is_ignored; /* it differs between any two runs */
} variable_rows[] = {
    {"_JOB_ID", .is_ignored = true},
    {"_STEP_ID", .is_ignored = true},
    {"_RUN_ID", .is_ignored = true},
    {"VISIBLE_DEVICES",
     TRAIT_NEIGHBOURS | SET_OF(CAUSE_NO_DEVICE) | SET_OF(CAUSE_WRONG_DEVICE) |
         SET_OF(CAUSE_DEVICE_LIMIT),
     false},
    {"DEVICE_ORDER", TRAIT_NEIGHBOURS | SET_OF(CAUSE_WRONG_DEVICE), false},
    {"CUDA_CACHE_", SET_OF(CAUSE_JIT_CACHE), false},
    {"PTX_JIT", SET_OF(CAUSE_JIT_CACHE) | SET_OF(CAUSE_UNSUPPORTED_ARCH), false},
    {"CUDA_MPS_", SET_OF(CAUSE_DEVICE_LIMIT), false},
    {"LD_", TRAIT_LIBRARIES | SET_OF(CAUSE_DRIVER_MISMATCH), false},
    {"CUDA_HOME", TRAIT_LIBRARIES, false},
    {"CONDA_PREFIX", TRAIT_LIBRARIES, false},
    {"VIRTUAL_ENV", TRAIT_LIBRARIES, false},
    {"MASTER_", .is_ignored = true},
    {"TORCHELASTIC_", .is_ignored = true},
    {"PMIX_", .is_ignored = true},
    {MPICH_ADDRESS, .is_ignored = true},
    {"SLURM_ARRAY_", .is_ignored = true},
    {"_PORT", .is_ignored = true},
    {"_RESTART_COUNT", .is_ignored = true},
    {"RANK", SET_OF(CAUSE_SIBLING_PROCESS), false},
    {"WORLD_SIZE", SET_OF(CAUSE_SIBLING_PROCESS), false},
    {"ALLOC", TRAIT_OWN_MEMORY, false},
    {"MEM", TRAIT_OWN_MEMORY, false},
    {"GROWTH", TRAIT_OWN_MEMORY, false},
    {"WORKSPACE", TRAIT_OWN_MEMORY, false},
    {"WSCAP", TRAIT_OWN_MEMORY, false},
    {"MODULE_LOADING", TRAIT_OWN_MEMORY, false},
    {"", UNSPECIFIC, false},
};

static const struct limit_row {
    const char *name;
    size_t offset;
    bool is_bytes;
    cause_set causes;
} limit_rows[] = {
#define AT(member) offsetof(struct host_evidence, member)
    {"address space (ulimit -v)", AT(address_limit_bytes), true, SET_OF(CAUSE_ADDRESS_SPACE)},
    {"data size (ulimit -d)", AT(data_limit_bytes), true,
     SET_OF(CAUSE_ADDRESS_SPACE) | SET_OF(CAUSE_HOST_MEMORY)},
    {"locked memory (ulimit -l)", AT(memlock_limit_bytes), true, SET_OF(CAUSE_PINNED_LIMIT)},
    {"open files (ulimit -n)", AT(file_limit), false, SET_OF(CAUSE_FILE_LIMIT)},
    {"the cgroup's memory", AT(cgroup_limit_bytes), true,
     SET_OF(CAUSE_HOST_MEMORY) | SET_OF(CAUSE_OOM_KILLED)},
#undef AT
};

/* The value, or NULL if it is unset. Where the shim lies is no difference between the programs. */
static const char *value_of(const struct side *side, const char *name, struct line *storage)
{
    const struct opening *record = &side->process->record;
    const char *value = variable_find(record->variables, record->variable_count, name);
    if (!value || strcmp(name, "LD_PRELOAD") != 0)
        return value;
    storage->text[0] = '\0';
    for (size_t length; (length = strcspn(value += strspn(value, ": "), ": ")); value += length) {
        if (!memmem(value, length, "libcuwhy", strlen("libcuwhy")))
            TEXT_JOIN(storage->text, ":", "%.*s", (int)length, value);
    }
    return storage->text[0] ? storage->text : NULL;
}

static void compare_variable(struct diff *diff, const struct line *assignment)
{
    struct line name;
    struct line storage[2];
    TEXT_SET(name.text, "%.*s", (int)strcspn(assignment->text, "="), assignment->text);
    const struct variable_row *row = variable_rows;
    while (!strstr(name.text, row->mark))
        row++;
    if (!row->is_ignored)
        diff_add(diff, (struct change){
                           TOPIC_VARIABLE, name.text, value_of(&diff->good, name.text, &storage[0]),
                           value_of(&diff->bad, name.text, &storage[1]), .causes = row->causes});
}

void compare_variables(struct diff *diff)
{
    const struct opening *good = &diff->good.process->record;
    const struct opening *bad = &diff->bad.process->record;
    if (!KNOWN(good->pid) || !KNOWN(bad->pid))
        return;
    for (int64_t i = 0; i < bad->variable_count; i++)
        compare_variable(diff, &bad->variables[i]);
    for (int64_t i = 0; i < good->variable_count; i++) {
        char name[sizeof(good->variables[i].text)];
        TEXT_COPY(name, good->variables[i].text);
        name[strcspn(name, "=")] = '\0';
        if (!variable_find(bad->variables, bad->variable_count, name))
            compare_variable(diff, &good->variables[i]);
    }
}

/* A program may lower a limit after its first CUDA call. */
static int64_t limit_of(const struct side *side, const struct limit_row *row)
{
    const struct host_evidence *hosts[] = {side->failure ? &side->failure->host : NULL,
                                           &side->process->last_host, &side->process->host};
    int64_t limit = UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(hosts) && !KNOWN(limit); i++) {
        if (hosts[i])
            memcpy(&limit, (const char *)hosts[i] + row->offset, sizeof(limit));
    }
    return limit;
}

static struct phrase phrase_limit(int64_t limit, const struct limit_row *row)
{
    struct phrase phrase = {"unlimited"};
    if (limit < UNLIMITED && row->is_bytes)
        return phrase_bytes(limit);
    if (limit < UNLIMITED)
        TEXT_SET(phrase.text, "%" PRId64, limit);
    return phrase;
}

static void compare_limits(struct diff *diff)
{
    for (const struct limit_row *row = limit_rows; row < limit_rows + COUNT_OF(limit_rows); row++) {
        int64_t good = limit_of(&diff->good, row);
        int64_t bad = limit_of(&diff->bad, row);
        if (KNOWN(good) && KNOWN(bad))
            diff_add(diff, (struct change){TOPIC_LIMIT, row->name, phrase_limit(good, row).text,
                                           phrase_limit(bad, row).text,
                                           .causes = bad < good ? row->causes : HARMLESS});
    }
}

void compare_host(struct diff *diff)
{
    static const char *const overcommit[] = {"0, heuristic", "1, always", "2, never"};
    const struct process *good = diff->good.process;
    const struct process *bad = diff->bad.process;
    compare_limits(diff);
    if (good->record.host[0] && bad->record.host[0])
        diff_add(diff,
                 (struct change){TOPIC_HOST, "node", good->record.host, bad->record.host,
                                 .causes = SET_OF(CAUSE_HARDWARE_FAULT) | SET_OF(CAUSE_NO_DEVICE)});
    uint64_t modes[] = {good->host.overcommit_mode, bad->host.overcommit_mode};
    if (modes[0] < COUNT_OF(overcommit) && modes[1] < COUNT_OF(overcommit))
        diff_add(diff,
                 (struct change){TOPIC_LIMIT, "vm.overcommit_memory", overcommit[modes[0]],
                                 overcommit[modes[1]],
                                 .causes = modes[1] == 2 ? SET_OF(CAUSE_HOST_MEMORY) : HARMLESS});
    /* It is never the same twice, so only a halving or a doubling is news. */
    int64_t before = good->host.available_bytes;
    int64_t now = bad->host.available_bytes;
    if (KNOWN(before) && KNOWN(now) && min_of(before, now) < max_of(before, now) / 2)
        diff_add(diff, (struct change){TOPIC_HOST, "host memory available at the start",
                                       BYTES(before), BYTES(now),
                                       .causes = now < before ? SET_OF(CAUSE_HOST_MEMORY) |
                                                                    SET_OF(CAUSE_OOM_KILLED)
                                                              : HARMLESS});
}
