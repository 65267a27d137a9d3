/* One process in full: its devices, incidents and libraries. */
#include "views/html/document.h"

#include "cuda/names.h"
#include "diagnosis/occupancy.h"
#include "util/common.h"
#include "views/html/lines.h"
#include "views/text/report.h"

#define THREAD_FRAMES 8

/* The verdict's, then the unhandled, then the rest. */
static void choose_incidents(struct detail *detail)
{
    const struct process *process = detail->process;
    detail->incidents = allocate(detail->limits.incidents * sizeof(const struct incident *));
    if (process->root)
        detail->incidents[detail->incident_count++] = process->root;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < process->incident_count; i++) {
            const struct incident *incident = &process->incidents[i];
            bool is_unhandled = incident_outcome(incident) == OUTCOME_FAILED;
            if (incident != process->root && is_unhandled == (pass == 0) &&
                detail->incident_count < detail->limits.incidents)
                detail->incidents[detail->incident_count++] = incident;
        }
    }
}

/* clang-format off */

/* Only what NVML or the baseline shows to be others' counts as the neighbours'. */
static json_t *card_json(const struct evidence *evidence)
{
    const struct device_evidence *device = &evidence->device;
    if (!KNOWN(device->ordinal) || !KNOWN(device->free_bytes) || device->total_bytes <= 0)
        return json_null();
    struct occupancy occupancy = occupancy_of(evidence);
    return JSON_OBJECT(
        "total", json_known(device->total_bytes),
        "free", json_known(device->free_bytes),
        "allocated", json_known(max_of(evidence->own.bytes, 0)),
        "own", json_known(occupancy.own_bytes),
        "neighbours", json_known(occupancy.others_bytes + occupancy.unlisted_bytes),
        "unexplained", json_known(occupancy.unexplained_bytes),
        "is_inferred", json_boolean(occupancy.inferred));
}

static json_t *incident_json(struct detail *detail, const struct incident *incident)
{
    const struct process *process = detail->process;
    const struct cuwhy_tally *tally = &incident->tally;
    json_t *lines = json_array();
    render_incident(lines_page(lines), process, incident, 1);
    const struct evidence *evidence = &process_judge(process, incident)->evidence;
    int64_t last_ns = tally->count > 1 || !KNOWN(evidence->time_ns) ? (int64_t)tally->last_ns
                                                                    : evidence->time_ns;
    return JSON_OBJECT(
        "id", json_known((int64_t)tally->id),
        "call", json_text(evidence->call.name[0] ? evidence->call.name : "an unnamed call"),
        "status", json_text(evidence->call.status),
        "cause", json_text(cause_id(incident->cause)),
        "outcome", json_text(outcome_name(incident_outcome(incident))),
        "count", json_known(max_of((int64_t)tally->count, 0)),
        "first", json_seconds(max_of(min_of((int64_t)tally->first_ns, last_ns), 0)),
        "last", json_seconds(max_of(last_ns, 0)),
        "is_root", json_boolean(incident == process->root),
        "device", json_known(evidence->device.ordinal),
        "card", card_json(evidence),
        "lines", lines,
        "stack", sites_stack(detail, evidence->site.stack));
}

static json_t *device_json(struct detail *detail, int index)
{
    const struct device *device = detail->process->devices[index];
    const struct account *account = &device->account;
    return JSON_OBJECT(
        "ordinal", json_known(index == HOST_ACCOUNT ? UNKNOWN : index),
        "name", json_text(device->record.name),
        "total", json_known(device->record.total_bytes),
        "used_before", json_known(device->record.baseline_bytes - CONTEXT_ALLOWANCE_BYTES),
        "peak", json_known(account->peak_bytes),
        "peak_time", json_seconds(account->peak_ns),
        "live", json_known(account->live_bytes),
        "live_blocks", json_known(max_of(account->live_blocks, 0)),
        "allocations", json_known(max_of(account->allocations, 0)),
        "managed_peak", json_known(account->managed_peak_bytes),
        "curves", curves_of(detail, device),
        "pool", curves_of_pool(detail, device),
        "moments", sites_moments(detail, device));
}

static void add_library(json_t *list, const char *name, json_t *version, json_t *observed,
                        const char *path)
{
    json_array_append_new(list, JSON_OBJECT(
        "name", json_text(name), "version", version, "observed", observed, "path", json_text(path)));
}

/* clang-format on */

static json_t *libraries_json(const struct software_evidence *software)
{
    json_t *list = json_array();
    for (int library = 0; library < LIBRARY_COUNT; library++) {
        bool observed = KNOWN(software->observed) && (software->observed >> library & 1);
        size_t before = json_array_size(list);
        for (int64_t i = 0; i < software->file_count; i++) {
            const struct library_file *file = &software->files[i];
            if (file->library == library)
                add_library(list, library_name(library),
                            library == LIBRARY_DRIVER ? json_text(software->driver_version)
                                                      : json_version(file->version),
                            json_boolean(observed), file->path);
        }
        if (json_array_size(list) == before && (observed || library != LIBRARY_NCCL))
            add_library(list, library_name(library), json_null(), json_boolean(observed), "");
    }
    if (software->cuda_version > 0)
        add_library(list, "driver's CUDA", json_version(software->cuda_version), json_null(), "");
    if (software->kernel_version[0])
        add_library(list, "kernel module", json_text(software->kernel_version), json_null(), "");
    return list;
}

static json_t *notes_json(const struct process *process)
{
    json_t *lines = json_array();
    struct page *page = lines_page(lines);
    render_death(page, process, 0);
    render_losses(page, process);
    for (int64_t i = 0; i < process->headroom_count; i++)
        printout_line(&page->printout, "note", "%s", process->headroom[i].text);
    for (int i = 0; i < DEVICE_LIMIT; i++) {
        if (process->devices[i])
            render_unseen_pools(page, process->devices[i]);
    }
    return lines;
}

static json_t *threads_json(const struct process *process)
{
    json_t *lines = json_array();
    render_threads(lines_page(lines), process, THREAD_FRAMES);
    return lines;
}

json_t *detail_of(const struct run *run, const struct process *process, struct detail_limits limits)
{
    struct detail detail = {run,
                            process,
                            limits,
                            .places = json_array(),
                            .frames = json_array(),
                            .stacks = json_array(),
                            .leads = json_array(),
                            .models = json_array(),
                            .indexes = json_object()};
    choose_incidents(&detail);
    json_t *incidents = json_array();
    for (size_t i = 0; i < detail.incident_count; i++)
        json_array_append_new(incidents, incident_json(&detail, detail.incidents[i]));
    json_t *devices = json_array();
    for (int index = 0; index < ACCOUNT_COUNT; index++) {
        if (process->devices[index])
            json_array_append_new(devices, device_json(&detail, index));
    }
    json_t *variables = json_array();
    for (int64_t i = 0; i < process->record.variable_count; i++)
        json_array_append_new(variables, json_text(process->record.variables[i].text));
    free(detail.incidents);
    json_decref(detail.indexes);
    /* clang-format off */
    return JSON_OBJECT(
        "command", json_text(process->record.command),
        "variables", variables,
        "notes", notes_json(process),
        "threads", threads_json(process),
        "host", JSON_OBJECT("total", json_known(process->host.total_bytes),
                            "limit", json_limit(process->host.cgroup_limit_bytes)),
        "libraries", libraries_json(process->software),
        "incidents", incidents,
        "devices", devices,
        "places", detail.places,
        "frames", detail.frames,
        "stacks", detail.stacks,
        "leads", detail.leads,
        "models", detail.models);
    /* clang-format on */
}
