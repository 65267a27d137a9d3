/* What a healthy run's report opens with. */
#include "views/room.h"

#include "cuda/names.h"
#include "diagnosis/text/leak_warning.h"
#include "model/pools.h"

#include <inttypes.h>

/* Less is within the estimate's error. */
#define LEAST_FACTOR 1.1
/* What is there from the start may be a data set, or one batch that is used again and again. Less
 * than this part of what grows is within the error either way. */
#define STANDING_PART 10

struct line room_summary(const struct room *room)
{
    struct line line;
    TEXT_SET(line.text, "the peak %s %s of the %s that ",
             process_fate(room->process) == FATE_RUNNING ? "so far is" : "was",
             BYTES(room->peak_bytes), BYTES(room->offered_bytes));
    if (KNOWN(room->capped_owner))
        TEXT_APPEND(line.text, "%s's pool on ", owner_name(room->capped_owner));
    TEXT_APPEND(line.text, "%sGPU %" PRId64 " offers (%.0f%%)",
                room->device->record.real_bytes > 0 ? "a pretended " : "",
                room->device->record.ordinal,
                100.0 * (double)room->peak_bytes / (double)room->offered_bytes);
    return line;
}

static void show_roles(struct page *page, const struct room *room)
{
    const struct pool_figures *figures =
        room->pool ? &pool_at(room->pool, POOL_AT_PEAK)->figures : NULL;
    char text[200] = "";
    for (int i = 0; figures && figures->view == POOL_TENSORS && i < TENSOR_ROLE_COUNT; i++) {
        int64_t bytes = pool_role_bytes(figures, roles_in_order[i]);
        if (bytes > 0)
            TEXT_JOIN(text, ", ", "%s %s", role_id(roles_in_order[i]), BYTES(bytes));
    }
    int64_t unseen = device_unseen_pool(room->device);
    if (!room->pool && KNOWN(unseen))
        TEXT_SET(text, "that includes %s's cache, so it may need less", owner_name(unseen));
    printout_line(&page->printout, "peak", "%s", text);
}

static void show_estimate(struct page *page, const struct room *room)
{
    double factor = room_factor(room);
    char text[240];
    /* Rounded down, and to no more digits than it deserves. */
    int tenths = factor < 10;
    double shown = (double)(int64_t)(factor * (tenths ? 10 : 1)) / (tenths ? 10 : 1);
    if (factor < LEAST_FACTOR)
        TEXT_SET(text, "activations could hardly be larger");
    else
        TEXT_SET(text, "activations could be %.*f times as large", tenths, shown);
    if (factor >= LEAST_FACTOR && room_largest_batch(room) > room->batch.size)
        TEXT_APPEND(text, ": %s about %" PRId64, room->batch.option, room_largest_batch(room));
    printout_line(&page->printout, "batch", "%s", text);
    TEXT_SET(text, "an estimate: %s grows with the batch, beside %s that stays",
             BYTES(room->batch_bytes), BYTES(room->busiest_bytes - room->batch_bytes));
    if (room->sharers > 1)
        TEXT_APPEND(text, ", and %" PRId64 " processes share the room", room->sharers);
    printout_line(&page->printout, "", "%s", text);
    if (factor >= LEAST_FACTOR && room->standing_bytes > room->batch_bytes / STANDING_PART)
        printout_line(&page->printout, "",
                      "less, if the %s made before the first step grow with it too",
                      BYTES(room->standing_bytes));
}

void render_room_lines(struct page *page, const struct run *run, const struct room *room)
{
    const struct device_record *record = &room->device->record;
    show_roles(page, room);
    if (KNOWN(room->batch_bytes))
        show_estimate(page, room);
    printout_line(&page->printout, "card", "%s%s, less %s for contexts%s and other processes",
                  record->real_bytes > 0 ? "a pretended " : "", BYTES(record->total_bytes),
                  BYTES(room->taken_bytes), room->pool ? ", libraries" : "");
    char who[160];
    render_process_name(room->process, who, sizeof(who));
    if (run->process_count > 1)
        printout_line(&page->printout, "of", "%s, which has the least room", who);
    render_leak_warning(page, room->process);
}

bool render_room(struct page *page, const struct run *run, bool first)
{
    struct room room;
    if (run->is_outdated || !room_of_run(run, &room))
        return false;
    page_title(page, first, "Room: %s", room_summary(&room).text);
    render_room_lines(page, run, &room);
    return true;
}

void render_leak_warning(struct page *page, const struct process *process)
{
    if (process->leak)
        printout_line(&page->printout, "warned", "after %s: %s", DURATION(process->leak->time_ns),
                      leak_warning_text(process->leak).text);
}
