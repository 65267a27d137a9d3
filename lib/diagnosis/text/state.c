/* The lines of a printout that show the device, the host and the software. */
#include "diagnosis/rules.h"
#include "diagnosis/text/printout.h"

#include <inttypes.h>

#define HOLDERS_SHOWN 4

static void show_holder(struct printout *printout, const struct holder *holder)
{
    char who[160] = "";
    TEXT_SET(who, "pid %" PRId64, holder->pid);
    if (holder->name[0])
        TEXT_APPEND(who, ", %s, uid %" PRId64, holder->name, holder->uid);
    else
        TEXT_APPEND(who, ", not visible from here");
    if (holder->graphics > 0)
        TEXT_APPEND(who, ", graphics");
    if (holder->relation == RELATION_SIBLING || holder->relation == RELATION_ORPHAN)
        TEXT_APPEND(who, holder->relation == RELATION_SIBLING ? ", of this job" : ", orphaned");
    if (KNOWN(holder->age_ns))
        TEXT_APPEND(who, ", running for %s", DURATION(holder->age_ns));
    printout_size(printout, holder->bytes, "%s", who);
}

static void show_others(struct printout *printout, const struct device_evidence *device,
                        const struct occupancy *occupancy)
{
    int64_t shown = 0;
    int64_t rest_bytes = occupancy->others_bytes;
    for (int64_t i = 0; i < device->holder_count && shown < HOLDERS_SHOWN; i++) {
        if (&device->holders[i] == occupancy->self)
            continue;
        show_holder(printout, &device->holders[i]);
        rest_bytes -= max_of(device->holders[i].bytes, 0);
        shown++;
    }
    int64_t rest = occupancy->other_count - shown;
    if (rest > 0)
        printout_size(printout, rest_bytes, "%" PRId64 " more process%s", rest,
                      rest == 1 ? "" : "es");
    if (occupancy->unlisted_bytes > 0)
        printout_size(printout, occupancy->unlisted_bytes, "others, which NVML doesn't list");
}

static void show_own(struct printout *printout, const struct evidence *evidence, int64_t own_bytes)
{
    const struct own_evidence *own = &evidence->own;
    char parts[512] = "";
    if (own_bytes > max_of(own->bytes, 0))
        TEXT_JOIN(parts, ", ", "context and code %s", BYTES(own_bytes - max_of(own->bytes, 0)));
    for (int64_t i = 0; i < own->share_count; i++) {
        const struct share *share = &own->shares[i];
        if (share->handles > 1 || share->bytes <= 0)
            TEXT_JOIN(parts, ", ", "%" PRId64 " %s handle%s", share->handles,
                      owner_name(share->owner), PLURAL(share->handles));
        else
            TEXT_JOIN(parts, ", ", "%s", owner_name(share->owner));
        if (share->bytes > 0)
            TEXT_APPEND(parts, " %s", BYTES(share->bytes));
    }
    if (own->managed_bytes > 0)
        TEXT_JOIN(parts, "; ", "managed, wherever it is, %s", BYTES(own->managed_bytes));
    if (parts[0])
        printout_size(printout, own_bytes, "this process (%s)", parts);
    else
        printout_size(printout, own_bytes, "this process%s",
                      evidence->device.has_context == 0 ? ", which has no context here" : "");
}

void printout_device(struct printout *printout, const struct evidence *evidence)
{
    const struct device_evidence *device = &evidence->device;
    if (!KNOWN(device->ordinal))
        return;
    char line[256] = "";
    TEXT_SET(line, "GPU %" PRId64 "%s%s", device->ordinal, device->name[0] ? ", " : "",
             device->name);
    if (KNOWN(device->free_bytes))
        TEXT_APPEND(line, ": %s free of %s", BYTES(device->free_bytes), BYTES(device->total_bytes));
    else if (KNOWN(device->total_bytes))
        TEXT_APPEND(line, ": %s in all", BYTES(device->total_bytes));
    if (device->real_bytes > 0)
        TEXT_APPEND(line, " (pretended; it really has %s)", BYTES(device->real_bytes));
    if (device->is_integrated > 0)
        TEXT_APPEND(line, ", shared with the host");
    if (device->reserved_bytes > 0)
        TEXT_APPEND(line, " (the driver reserves %s more)", BYTES(device->reserved_bytes));
    printout_line(printout, "device", "%s", line);

    struct occupancy occupancy = occupancy_of(evidence);
    show_others(printout, device, &occupancy);
    show_own(printout, evidence, occupancy.own_bytes);
    if (occupancy.unexplained_bytes >= MIB)
        printout_size(printout, occupancy.unexplained_bytes, "unexplained%s",
                      occupancy.self || device->has_context == 0 ? "" : ", our context among it");
}

static bool is_limited(int64_t limit)
{
    return KNOWN(limit) && limit < UNLIMITED;
}

void printout_host(struct printout *printout, const struct evidence *evidence, enum cause cause)
{
    const struct host_evidence *host = &evidence->host;
    if (!KNOWN(host->available_bytes))
        return;
    bool blamed = cause_has(cause, TRAIT_SHOWS_HOST_LIMITS) || evidence->device.is_integrated > 0;
    struct facts facts = facts_of(evidence);
    bool cleared = !blamed && !host_limit_is_near(host) && facts.wants_device_memory;
    printout_line(printout, "host", "%s available of %s%s", BYTES(host->available_bytes),
                  BYTES(host->total_bytes),
                  cleared ? ", no limit is near: host memory is not the cause" : "");
    if (cleared)
        return;
    char line[512] = "";
    if (host->swap_total_bytes > 0)
        TEXT_JOIN(line, ", ", "swap %s free", BYTES(host->swap_free_bytes));
    if (is_limited(host->cgroup_limit_bytes))
        TEXT_JOIN(line, ", ", "cgroup %s of %s", BYTES(host->cgroup_used_bytes),
                  BYTES(host->cgroup_limit_bytes));
    if (host->overcommit_mode == 2)
        TEXT_JOIN(line, ", ", "committed %s of %s", BYTES(host->committed_bytes),
                  BYTES(host->commit_limit_bytes));
    TEXT_JOIN(line, ", ", "this process maps %s", BYTES(host->mapped_bytes));
    if (is_limited(host->address_limit_bytes))
        TEXT_APPEND(line, " of %s", BYTES(host->address_limit_bytes));
    if (host->pinned_bytes > 0)
        TEXT_APPEND(line, " and pins %s", BYTES(host->pinned_bytes));
    printout_line(printout, "", "%s", line);
}

void printout_versions(struct printout *printout, const struct software_evidence *software)
{
    char line[256] = "";
    if (software->driver_version[0])
        TEXT_JOIN(line, ", ", "driver %s", software->driver_version);
    if (software->cuda_version > 0)
        TEXT_JOIN(line, " ",
                  line[0] ? "(CUDA %" PRId64 ".%" PRId64 ")"
                          : "a driver for CUDA %" PRId64 ".%" PRId64,
                  software->cuda_version / 1000000, software->cuda_version / 1000 % 1000);
    for (int64_t i = 0; i < software->file_count; i++) {
        const struct library_file *file = &software->files[i];
        bool shown = file->library == LIBRARY_DRIVER || file->library == LIBRARY_CUBLASLT;
        for (int64_t before = 0; before < i; before++)
            shown |= software->files[before].library == file->library;
        if (!shown && KNOWN(file->version))
            TEXT_JOIN(line, ", ", "%s %s", library_name(file->library),
                      VERSION_TEXT(file->version));
    }
    printout_line(printout, "using", "%s", line);
}
