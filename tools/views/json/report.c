/* The report for programs. docs/json.md is its schema: keys are added, and never changed. */
#include "views/views.h"

#include "cuda/names.h"
#include "diagnosis/occupancy.h"
#include "model/symbols.h"
#include "views/json/fault.h"
#include "views/json/job.h"
#include "views/json/memory.h"
#include "views/json/threads.h"
#include "views/room.h"

/* clang-format off */

static json_t *holders_json(const struct evidence *evidence)
{
    const struct device_evidence *device = &evidence->device;
    if (device->nvml != NVML_READ)
        return json_null();
    const struct holder *self = occupancy_of(evidence).self;
    json_t *holders = json_array();
    for (const struct holder *at = device->holders; at < device->holders + device->holder_count; at++)
        json_array_append_new(holders, JSON_OBJECT(
            "pid", json_known(at->pid),
            "bytes", json_known(at->bytes),
            "name", json_text(at->name),
            "uid", json_known(at->uid),
            "graphics", json_boolean(at->graphics > 0),
            "self", json_boolean(at == self)));
    return holders;
}

static json_t *device_json(const struct evidence *evidence)
{
    const struct device_evidence *device = &evidence->device;
    json_t *owners = json_array();
    for (int64_t i = 0; i < evidence->own.share_count; i++) {
        const struct share *share = &evidence->own.shares[i];
        json_array_append_new(owners, JSON_OBJECT(
            "owner", json_text(owner_id(share->owner)),
            "live_bytes", json_known(share->bytes),
            "handles", json_known(share->handles)));
    }
    return JSON_OBJECT(
        "ordinal", json_known(device->ordinal),
        "name", json_text(device->name),
        "uuid", json_text(device->uuid),
        "free_bytes", json_known(device->free_bytes),
        "total_bytes", json_known(device->total_bytes),
        "real_total_bytes", json_known(device->real_bytes),
        "reserved_bytes", json_known(device->reserved_bytes),
        "holders", holders_json(evidence),
        "owners", owners);
}

static json_t *host_json(const struct host_evidence *host)
{
    return JSON_OBJECT(
        "available_bytes", json_known(host->available_bytes),
        "total_bytes", json_known(host->total_bytes),
        "swap_free_bytes", json_known(host->swap_free_bytes),
        "swap_total_bytes", json_known(host->swap_total_bytes),
        "overcommit_mode", json_known(host->overcommit_mode),
        "commit_limit_bytes", json_known(host->commit_limit_bytes),
        "committed_bytes", json_known(host->committed_bytes),
        "cgroup_version", json_known(host->cgroup_version),
        "cgroup_limit_bytes", json_limit(host->cgroup_limit_bytes),
        "cgroup_used_bytes", json_known(host->cgroup_used_bytes),
        "address_limit_bytes", json_limit(host->address_limit_bytes),
        "data_limit_bytes", json_limit(host->data_limit_bytes),
        "memlock_limit_bytes", json_limit(host->memlock_limit_bytes),
        "mapped_bytes", json_known(host->mapped_bytes),
        "resident_bytes", json_known(host->resident_bytes),
        "pinned_bytes", json_known(host->pinned_bytes),
        "file_limit", json_limit(host->file_limit),
        "open_files", json_known(host->open_files));
}

static json_t *lines_json(const struct line *lines, int64_t count)
{
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(array, json_text(lines[i].text));
    return array;
}

static json_t *inner_json(const struct call_evidence *inner)
{
    if (!inner->name[0])
        return json_null();
    return JSON_OBJECT(
        "call", json_text(inner->name),
        "status", json_text(inner->status),
        "code", json_known(inner->code),
        "bytes", json_known(inner->bytes));
}

static json_t *recovery_json(const struct recovery_evidence *recovery)
{
    if (recovery->step_count == 0)
        return json_null();
    json_t *steps = json_array();
    for (const struct recovery_step *at = recovery->steps; at < recovery->steps + recovery->step_count; at++)
        json_array_append_new(steps, JSON_OBJECT(
            "step", json_text(at->name),
            "bytes", json_known(at->bytes),
            "note", json_text(at->note)));
    return JSON_OBJECT("seconds", json_seconds(recovery->time_ns), "steps", steps);
}

/* A failure whose stack found no room still has its Python line, as text. */
json_t *json_site_line(const struct process *process, const struct site *site)
{
    if (KNOWN(site->stack) || site->is_python <= 0)
        return json_line(process, site->stack);
    return JSON_OBJECT(
        "text", json_text(site->where),
        "function", json_null(),
        "file", json_null(),
        "line", json_null(),
        "module", json_null(),
        "python", json_true(),
        "framework", json_null());
}

/* Null for one of a later release. */
static json_t *trigger_json(int64_t trigger)
{
    static const char *const triggers[] = {
        [TRIGGER_CALL] = "call", [TRIGGER_POOL] = "pool", [TRIGGER_EXCEPTION] = "exception",
        [TRIGGER_SIGNAL] = "signal", [TRIGGER_KILL] = "kill", [TRIGGER_HANG] = "hang",
        [TRIGGER_EXIT] = "exit"};
    trigger = KNOWN(trigger) ? trigger : TRIGGER_CALL;
    return json_text((uint64_t)trigger < COUNT_OF(triggers) ? triggers[trigger] : "");
}

static json_t *incident_json(const struct process *process, const struct incident *incident)
{
    const struct finding *finding = process_judge(process, incident);
    const struct evidence *evidence = &finding->evidence;
    const struct verdict *verdict = &finding->verdict;
    const struct cuwhy_tally *tally = &incident->tally;
    const struct device *device = incident_device(process, incident);
    return JSON_OBJECT(
        "id", json_known((int64_t)tally->id),
        "call", json_text(evidence->call.name),
        "trigger", trigger_json(evidence->trigger),
        "status", json_text(evidence->call.status),
        "code", json_known(evidence->call.code),
        "count", json_known((int64_t)tally->count),
        "handled_count", json_known((int64_t)tally->handled),
        "cause", json_text(cause_id(verdict->cause)),
        "outcome", json_text(outcome_name(incident_outcome(incident))),
        "follows", json_known(incident->follows ? incident->follows : UNKNOWN),
        "summary", json_text(sentence_of(verdict, PART_SUMMARY).text),
        "fix", json_text(sentence_of(verdict, PART_FIX).text),
        "certain", json_boolean(verdict_is_certain(verdict)),
        "ruled_out", json_text(sentence_of(verdict, PART_RULED_OUT).text),
        "library_message", json_text(evidence->message),
        "missing", json_text(sentence_of(verdict, PART_MISSING).text),
        "first_seconds", json_seconds((int64_t)tally->first_ns),
        "last_seconds", json_seconds((int64_t)tally->last_ns),
        "bytes", json_known(evidence->call.bytes),
        "arguments", json_text(evidence->arguments),
        "inner", inner_json(&evidence->inner),
        "recovery", recovery_json(&evidence->recovery),
        "driver_log", lines_json(evidence->driver_log, evidence->driver_log_count),
        "last_kernels", lines_json(evidence->fault.kernels, evidence->fault.kernel_count),
        "fault", json_fault(process, finding),
        "device", device_json(evidence),
        "host", host_json(&evidence->host),
        "held", device ? json_holdings(process, holdings_at_incident(device, incident)) : json_null(),
        "pool", json_incident_pool(process, incident),
        "line", json_site_line(process, &evidence->site),
        "stack", json_stack(process, evidence->site.stack));
}

static json_t *account_json(const struct process *process, const struct device *device)
{
    const struct account *account = &device->account;
    json_t *owners = json_array();
    for (const struct owner_account *at = account->owners; at < account->owners + account->owner_count; at++)
        json_array_append_new(owners, JSON_OBJECT(
            "owner", json_text(owner_id(at->owner)),
            "peak_bytes", json_known(at->peak_bytes),
            "at_peak_bytes", json_known(at->at_peak_bytes),
            "live_bytes", json_known(at->live_bytes),
            "handles", json_known(at->handles)));
    json_t *largest = json_array();
    for (const struct large_allocation *at = account->largest; at < account->largest + account->largest_count; at++)
        json_array_append_new(largest, JSON_OBJECT(
            "bytes", json_known(at->bytes),
            "count", json_known(at->count),
            "owner", json_text(owner_id(at->owner)),
            "line", json_line(process, at->stack),
            "stack", json_stack(process, at->stack)));
    return JSON_OBJECT(
        "peak_bytes", json_known(account->peak_bytes),
        "live_bytes", json_known(account->live_bytes),
        "allocations", json_known(account->allocations),
        "live_allocations", json_known(account->live_blocks),
        "owners", owners,
        "largest", largest,
        "at_peak", json_holdings(process, holdings_at_peak(process, device)),
        "at_end", json_holdings(process, holdings_at_end(process, device)));
}

static json_t *devices_json(const struct process *process)
{
    json_t *devices = json_array();
    for (int ordinal = 0; ordinal < DEVICE_LIMIT; ordinal++) {
        const struct device *device = process->devices[ordinal];
        if (!device)
            continue;
        json_t *object = JSON_OBJECT(
            "ordinal", json_known(ordinal),
            "name", json_text(device->record.name),
            "uuid", json_text(device->record.uuid),
            "total_bytes", json_known(device->record.total_bytes),
            "real_total_bytes", json_known(device->record.real_bytes),
            "managed_peak_bytes", json_known(device->account.managed_peak_bytes),
            "managed_live_bytes", json_known(device->account.managed_bytes));
        json_object_update_new(object, account_json(process, device));
        json_object_set_new(object, "timeline", json_timeline(process, device));
        json_object_set_new(object, "pools", json_pools(process, device));
        json_array_append_new(devices, object);
    }
    return devices;
}

static json_t *libraries_json(const struct software_evidence *software)
{
    json_t *libraries = json_object();
    for (int library = 0; library < LIBRARY_COUNT; library++) {
        json_t *files = json_array();
        for (const struct library_file *at = software->files; at < software->files + software->file_count; at++) {
            if (at->library == library)
                json_array_append_new(files, JSON_OBJECT(
                    "path", json_text(at->path),
                    "version", library == LIBRARY_DRIVER ? json_text(software->driver_version)
                                                         : json_version(at->version)));
        }
        json_object_set_new(libraries, library_id(library), JSON_OBJECT(
            "observed", json_boolean(KNOWN(software->observed) && software->observed >> library & 1),
            "files", files));
    }
    return libraries;
}

static json_t *losses_json(const struct process *process)
{
    json_t *losses = json_array();
    for (const struct loss_record *at = process->losses; at < process->losses + process->loss_count; at++)
        json_array_append_new(losses, JSON_OBJECT(
            "kind", json_text(loss_id(at->kind)),
            "seconds", json_seconds(at->time_ns),
            "summary", json_text(loss_sentence(at->kind))));
    return losses;
}

static json_t *process_json(const struct process *process)
{
    static const struct device none = {.record = {.ordinal = CUWHY_DEVICE_HOST}};
    const struct opening *record = &process->record;
    const struct device *host = process->devices[HOST_ACCOUNT];
    json_t *incidents = json_array();
    for (size_t i = 0; i < process->incident_count; i++)
        json_array_append_new(incidents, incident_json(process, &process->incidents[i]));
    return job_add_process_keys(JSON_OBJECT(
        "pid", json_known(record->pid),
        "host", json_text(record->host),
        "run", json_text(record->run),
        "trace", json_text(process->path),
        "command", json_text(record->command),
        "started_seconds", json_seconds(record->started_ns),
        "complete", json_boolean(process_is_complete(process)),
        "damaged_bytes", json_known(process->damaged_bytes),
        "failures_without_evidence", json_known(process->failures_without_evidence),
        "losses", losses_json(process),
        "folded_seconds", json_seconds(process->checkpoint.time_ns),
        "folded_allocations", json_known(max_of(process->checkpoint.folded_blocks, 0)),
        "folded_bytes", json_known(max_of(process->checkpoint.folded_bytes, 0)),
        "exit_status", json_known(process_exit_status(process)),
        "signal", json_known(process->signal ? process->signal->number : process->reaped.signal),
        "fatal_signal", json_fatal_signal(process),
        "exception", json_exception(process),
        "devices", devices_json(process),
        "pinned", account_json(process, host ? host : &none),
        "incidents", incidents,
        "leak_warning", json_leak_warning(process),
        "progress", json_progress(process),
        "threads", json_threads(process),
        "headroom", lines_json(process->headroom, process->headroom_count),
        "cuda_version", json_version(process->software->cuda_version),
        "kernel_module_version", json_text(process->software->kernel_version),
        "libraries", libraries_json(process->software),
        "variables", lines_json(record->variables, record->variable_count)), process);
}

static json_t *detail_json(struct verdict verdict)
{
    json_t *lines = json_array();
    struct sentence line;
    for (size_t i = 0; sentence_of_detail(&verdict, i, &line); i++)
        json_array_append_new(lines, json_text(line.text));
    return lines;
}

static json_t *verdict_json(const struct run *run)
{
    const struct finding *finding = run ? run_finding(run) : NULL;
    if (!finding)
        return json_null();
    const struct process *process = run->verdict.process;
    const struct incident *incident = run->verdict.incident;
    const struct verdict *verdict = &finding->verdict;
    return job_add_verdict_keys(JSON_OBJECT(
        "cause", json_text(cause_id(verdict->cause)),
        "pid", json_known(process->record.pid),
        "summary", json_text(sentence_of(verdict, PART_SUMMARY).text),
        "fix", json_text(sentence_of(verdict, PART_FIX).text),
        "certain", json_boolean(verdict_is_certain(verdict)),
        "whose", json_text(cause_whose(verdict->cause)),
        "call", json_text(finding->evidence.call.name),
        "incident", json_known(incident ? (int64_t)incident->tally.id : UNKNOWN),
        "trigger", trigger_json(verdict->trigger),
        "detail", detail_json(*verdict),
        "line", json_site_line(process, &verdict->line)), run);
}

void render_json(const struct runs *runs)
{
    json_t *run_list = json_array();
    for (const struct run *run = runs->runs; run < runs->runs + runs->count; run++) {
        json_array_append_new(run_list, job_add_run_keys(JSON_OBJECT(
            "run", json_text(run->processes[0].record.run),
            "verdict", verdict_json(run),
            "room", json_room(run)), run));
    }
    json_print_head(JSON_OBJECT(
        "schema", json_integer(JSON_SCHEMA),
        "verdict", verdict_json(runs_featured(runs)),
        "room", json_room(runs_featured(runs)),
        "runs", run_list), "processes");
    size_t count = 0;
    for (const struct run *run = runs->runs; run < runs->runs + runs->count; run++) {
        for (size_t i = 0; i < run->process_count; i++)
            json_print_item(process_json(&run->processes[i]), count++);
    }
    json_print_tail();
}

/* clang-format on */
