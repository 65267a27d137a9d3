/* The report's sections on a process's memory and libraries. */
#include "views/views.h"

#include "cuda/names.h"
#include "model/holdings.h"
#include "model/named_stack.h"
#include "model/pools.h"

#include <inttypes.h>

#define LARGEST_SHOWN 3
#define LIBRARY_INDENT 11

static void show_owners(struct page *page, const struct account *account)
{
    printout_line(&page->printout, "owners", "%-22s %10s %10s %10s", "", "at peak", "own peak",
                  "live");
    for (int64_t i = 0; i < account->owner_count; i++) {
        const struct owner_account *owner = &account->owners[i];
        char name[64];
        TEXT_COPY(name, owner_name(owner->owner));
        if (owner->handles > 0)
            TEXT_APPEND(name, ", %" PRId64 " handle%s", owner->handles, PLURAL(owner->handles));
        if (owner->peak_bytes > 0 || owner->handles > 0)
            printout_line(&page->printout, "", "%-22s %10s %10s %10s", name,
                          BYTES(owner->at_peak_bytes), BYTES(owner->peak_bytes),
                          BYTES(owner->live_bytes));
    }
}

/* Makes one of those with the same size, owner and line. Returns how many are left. */
static int64_t merge_largest(const struct process *process, const struct account *account,
                             struct large_allocation *merged)
{
    int64_t count = 0;
    for (int64_t i = 0; i < account->largest_count; i++) {
        const struct large_allocation *large = &account->largest[i];
        struct large_allocation *same = merged;
        while (same < merged + count &&
               (same->bytes != large->bytes || same->owner != large->owner ||
                stack_keys_of(process, same->stack).own_frame !=
                    stack_keys_of(process, large->stack).own_frame))
            same++;
        if (same < merged + count)
            same->count += large->count;
        else
            merged[count++] = *large;
    }
    return count;
}

static bool is_first_of_its_line(const struct process *process,
                                 const struct large_allocation *largest, int64_t at)
{
    uint64_t key = stack_keys_of(process, largest[at].stack).own_frame;
    for (int64_t i = 0; i < at && key; i++) {
        if (largest[i].owner == largest[at].owner &&
            stack_keys_of(process, largest[i].stack).own_frame == key)
            return false;
    }
    return true;
}

static void show_largest(struct page *page, const struct process *process,
                         const struct account *account)
{
    struct large_allocation largest[LARGEST_LIMIT];
    int64_t count = merge_largest(process, account, largest);
    for (int64_t i = 0, shown = 0; i < count; i++) {
        if (!page->shows_all &&
            (!is_first_of_its_line(process, largest, i) || shown++ >= LARGEST_SHOWN))
            continue;
        const struct large_allocation *large = &largest[i];
        char line[FRAME_TEXT_BYTES + 80] = "";
        TEXT_SET(line, "%s", BYTES(large->bytes));
        if (large->count > 1)
            TEXT_APPEND(line, ", %" PRId64 " times", large->count);
        TEXT_APPEND(line, ", %s", owner_name(large->owner));
        char name[FRAME_TEXT_BYTES];
        if (stack_line_text(process, large->stack, name))
            TEXT_APPEND(line, ": %s", name);
        printout_line(&page->printout, i ? "" : "largest", "%s", line);
    }
}

static void show_title(struct page *page, const struct device *device)
{
    const struct device_record *record = &device->record;
    if (record->ordinal == CUWHY_DEVICE_HOST)
        page_title(page, false, "Pinned host memory");
    else if (record->name[0])
        page_title(page, false, "Memory on GPU %" PRId64 ", %s, of %s%s", record->ordinal,
                   record->name, record->real_bytes > 0 ? "a pretended " : "",
                   BYTES(record->total_bytes));
    else
        page_title(page, false, "Memory on GPU %" PRId64, record->ordinal);
}

void render_memory_brief(struct page *page, const struct process *process)
{
    const struct device *failed = process->root ? incident_device(process, process->root) : NULL;
    const struct device *chosen = failed;
    for (int index = 0; index < DEVICE_LIMIT && !failed; index++) {
        const struct device *device = process->devices[index];
        if (device && (!chosen || device->account.peak_bytes > chosen->account.peak_bytes))
            chosen = device;
    }
    if (!chosen || chosen->account.peak_bytes <= 0)
        return;
    show_title(page, chosen);
    if (!render_pools(page, process, chosen, true))
        render_timeline(page, process, chosen);
    render_sites_brief(page, process, chosen);
}

/* A pool's largest blocks say little, once its tensors are known. */
static void show_account(struct page *page, const struct process *process,
                         const struct device *device, bool has_tensors)
{
    const struct account *account = &device->account;
    if (device->record.ordinal != CUWHY_DEVICE_HOST)
        render_timeline(page, process, device);
    printout_line(&page->printout, "peak", "%s, of %" PRId64 " allocation%s in all",
                  BYTES(account->peak_bytes), account->allocations, PLURAL(account->allocations));
    printout_line(&page->printout, "live", "%s in %" PRId64 " allocation%s at the end",
                  BYTES(account->live_bytes), account->live_blocks, PLURAL(account->live_blocks));
    if (account->managed_peak_bytes > 0)
        printout_line(&page->printout, "managed", "counted apart: peak %s, live %s",
                      BYTES(account->managed_peak_bytes), BYTES(account->managed_bytes));
    if (account->peak_bytes > 0)
        show_owners(page, account);
    if (!has_tensors || page->shows_all)
        show_largest(page, process, account);
}

void render_memory(struct page *page, const struct process *process)
{
    for (int index = 0; index < ACCOUNT_COUNT; index++) {
        const struct device *device = process->devices[index];
        if (!device)
            continue;
        const struct account *account = &device->account;
        /* PyTorch pins a few bytes for every .item(). */
        if (index == HOST_ACCOUNT && account->peak_bytes < MIB && !page->shows_all) {
            page_title(page, false, "Pinned host memory: %s at its peak",
                       BYTES(account->peak_bytes));
            continue;
        }
        show_title(page, device);
        const struct pool *pool = device_largest_pool(device);
        bool has_tensors = pool && pool_at(pool, POOL_NOW)->figures.view == POOL_TENSORS;
        render_pools(page, process, device, false);
        if (!has_tensors)
            show_account(page, process, device, false);
        render_sites(page, process, device);
        render_unseen_pools(page, device);
        render_segments(page, process, device);
        if (has_tensors) {
            page_title(page, false, "Taken from the driver on GPU %d", index);
            show_account(page, process, device, true);
        }
    }
}

static void show_library(struct page *page, const struct software_evidence *software, int library)
{
    bool observed = KNOWN(software->observed) && (software->observed >> library & 1);
    const char *label = library_name(library);
    char line[400];
    int64_t count = 0;
    for (int64_t i = 0; i < software->file_count; i++) {
        const struct library_file *file = &software->files[i];
        if (file->library != library)
            continue;
        TEXT_SET(line, "%s", count ? "" : observed ? "observed" : "not observed");
        if (library == LIBRARY_DRIVER && software->driver_version[0])
            TEXT_JOIN(line, ", ", "%s", software->driver_version);
        if (library == LIBRARY_DRIVER && software->cuda_version > 0)
            TEXT_JOIN(line, ", ", "for CUDA %s", VERSION_TEXT(software->cuda_version));
        if (KNOWN(file->version))
            TEXT_JOIN(line, ", ", "%s", VERSION_TEXT(file->version));
        TEXT_JOIN(line, ", ", "%s", file->path);
        char head[LIBRARY_INDENT + 1];
        TEXT_SET(head, "  %s", count++ ? "" : label);
        page_row(page, head, LIBRARY_INDENT, line);
    }
    if (!count && (observed || library != LIBRARY_NCCL))
        printout_line(&page->printout, NULL, "%-9s%s", label,
                      observed ? "observed" : "not observed: not used, or linked statically");
}

void render_libraries(struct page *page, const struct process *process)
{
    page_title(page, false, "Libraries");
    for (int library = 0; library < LIBRARY_COUNT; library++)
        show_library(page, process->software, library);
    if (process->software->kernel_version[0])
        printout_line(&page->printout, NULL, "%-9smodule %s", "kernel",
                      process->software->kernel_version);
    page_flush(page);
}
