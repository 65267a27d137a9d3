/* Runs the probe under the shim, and collects what it left. */
#include "commands/check/check.h"

#include "base/settings.h"
#include "commands/run/launch.h"
#include "job/runs.h"
#include "system/gather.h"
#include "util/common.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct start {
    int fd;
    bool without_cache;
};

static void become_probe(void *context)
{
    const struct start *start = context;
    if (start->without_cache)
        setenv("CUDA_CACHE_DISABLE", "1", 1);
    dup2(start->fd, STDIN_FILENO);
    /* If stdin was closed, the file was descriptor 0 already and is still close-on-exec. */
    fcntl(STDIN_FILENO, F_SETFD, 0);
    char *self = launch_own_path();
    execl(self ? self : "/proc/self/exe", "cuwhy", "check", PROBE_ARGUMENT, (char *)NULL);
    complain("can't start itself again: %s", strerror(errno));
    _exit(EXIT_BAD_INPUT);
}

static void keep_last_line(struct trial *trial, const char *output)
{
    for (const char *line = output; line; line = text_next_line(line)) {
        int length = (int)strcspn(line, "\n");
        if (length > 0)
            TEXT_SET(trial->output, "%.*s", length, line);
    }
}

static void read_trace(struct trial *trial, struct check *check, const char *id)
{
    char *folder = (char *)check->folder;
    struct runs runs;
    if (!runs_load(&runs, &folder, 1, (struct selection){.only_run = id}) || !runs.count)
        return;
    const struct process *process = &runs.runs[0].processes[0];
    if (trial == check->trials)
        check->software = *process->software;
    for (int64_t i = 0; i < process->software->file_count; i++)
        inventory_saw_loaded(&check->inventory, process->software->files[i].path);
    if (process->root) {
        const struct finding *finding = process_judge(process, process->root);
        trial->has_evidence = true;
        trial->evidence = finding->evidence;
        /* Recovery is for jobs, so have it count as set, and go unadvised. */
        trial->evidence.recovery = (struct recovery_evidence){
            .is_on = 1, .headroom_bytes = 1, .wait_ns = 1, .spill_bytes = 1};
        diagnose(&trial->evidence, &trial->verdict);
        process_name_sites(process, &trial->verdict);
    }
    runs_free(&runs);
}

static void instruct(struct probe *probe, const struct inventory *inventory, int ordinal)
{
    probe->device = (struct device_record){.ordinal = ordinal, .total_bytes = UNKNOWN};
    for (int library = 0; library < LIBRARY_COUNT; library++) {
        if (inventory->tested[library])
            TEXT_COPY(probe->paths[library], inventory->tested[library]->path);
    }
    TEXT_COPY(probe->paths[LIBRARY_DRIVER], "libcuda.so.1");
}

void trial_run(struct trial *trial, struct check *check, int ordinal, bool without_cache)
{
    static int serial;
    char id[24];
    TEXT_SET(id, "check-%d", ++serial);
    setenv(RUN_ID_VARIABLE, id, 1);

    struct start start = {.without_cache = without_cache};
    struct probe *probe = child_share(sizeof(*probe), &start.fd);
    instruct(probe, &check->inventory, ordinal);
    struct child child = child_run(become_probe, &start, check->limit_ns);
    memset(trial, 0, sizeof(*trial));
    trial->probe = *probe;
    trial->end = child.end;
    trial->wait_status = child.wait_status;
    keep_last_line(trial, child.output);
    free(child.output);
    munmap(probe, sizeof(*probe));
    close(start.fd);

    read_trace(trial, check, id);
    trial_judge(trial, check->limit_ns);
}

static void ask_nvml(void *context)
{
    static struct nvml_reading reading;
    static struct evidence evidence;
    static struct scratch scratch;
    struct device_evidence *card = context;
    gather_nvml(card->uuid, false, &reading);
    evidence.pid = getpid();
    evidence.device = reading.device;
    gather_holder_names(&evidence, &scratch);
    *card = evidence.device;
}

void trial_read_card(struct trial *trial)
{
    struct device_evidence *card = child_share(sizeof(*card), NULL);
    card->nvml = NVML_LATE;
    card->free_bytes = UNKNOWN;
    TEXT_COPY(card->uuid, trial->probe.device.uuid);
    free(child_run(ask_nvml, card, LOOKUP_LIMIT_NS).output);
    trial->card = *card;
    munmap(card, sizeof(*card));
}

static void count_gpus(void *count)
{
    static struct nvml_reading reading;
    gather_nvml("", false, &reading);
    *(int64_t *)count = reading.node_devices;
}

void trial_read_node(struct evidence *evidence)
{
    fields_clear(evidence_fields, evidence);
    gather_device_files(&evidence->start);
    gather_kernel_module(&evidence->software);
    int64_t *count = child_share(sizeof(*count), NULL);
    *count = UNKNOWN;
    free(child_run(count_gpus, count, LOOKUP_LIMIT_NS).output);
    evidence->start.node_devices = *count;
    munmap(count, sizeof(*count));
}

const char *trial_step_result(const struct trial *trial, enum step step)
{
    if (!trial->probe.paths[step_table[step].library][0])
        return "not-installed";
    if (!trial->has_failed || step < trial->probe.step)
        return "passed";
    return step == trial->probe.step ? "failed" : "not-tried";
}
