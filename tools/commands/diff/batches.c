/* Two runs that differ in their batch size: the line through both, and where it meets the card. */
#include "commands/diff/diff.h"

#include "job/room.h"
#include "model/holdings.h"
#include "model/pools.h"
#include "util/common.h"

/* Runs of one model hold the same weights, but for the pool's slack. */
#define WEIGHTS_NOISE_DIVISOR 20
/* The line's slope is within these shares of what the tensors of one run give. Workspaces that
 * count as a batch's make it lower. */
#define LEAST_SLOPE_SHARE 0.75
#define MOST_SLOPE_SHARE 1.15

static int64_t weight_bytes(const struct room *room)
{
    const struct pool_figures *figures =
        room->pool ? &pool_at(room->pool, POOL_AT_PEAK)->figures : NULL;
    return figures && figures->view == POOL_TENSORS ? pool_role_bytes(figures, TENSOR_WEIGHTS) : 0;
}

static bool have_same_weights(const struct room rooms[2])
{
    int64_t first = weight_bytes(&rooms[0]);
    int64_t second = weight_bytes(&rooms[1]);
    return max_of(first, second) - min_of(first, second) <= first / WEIGHTS_NOISE_DIVISOR;
}

/* The busiest moment, where the tensors tell it. Else the peak, unless it has a cache in it. */
static int64_t point_bytes(const struct room *room)
{
    if (room->pool && pool_at(room->pool, POOL_NOW)->figures.view == POOL_TENSORS &&
        (KNOWN(room->busiest_bytes) || weight_bytes(room) > 0))
        return room->busiest_bytes;
    return KNOWN(device_unseen_pool(room->device)) || room->was_disturbed ? UNKNOWN
                                                                          : room->peak_bytes;
}

/* If not, the runs differ in more than the batch: in a sequence's length, say. */
static bool slope_suits(const struct room *room, int64_t batch, double item_bytes)
{
    double bytes = item_bytes * (double)batch;
    return !KNOWN(room->batch_bytes) ||
           (bytes >= LEAST_SLOPE_SHARE * (double)room->batch_bytes &&
            bytes <= MOST_SLOPE_SHARE * (double)(room->batch_bytes + room->standing_bytes));
}

/* These two return NULL, or why there is no line. */
static const char *draw_through_both(const struct room rooms[2], struct batch_line *line)
{
    int large = line->batches[1] > line->batches[0];
    int small = !large;
    for (int i = 0; i < 2; i++)
        line->bytes[i] = point_bytes(&rooms[i]);
    if (!KNOWN(line->bytes[0]) || !KNOWN(line->bytes[1]) ||
        KNOWN(rooms[0].busiest_bytes) != KNOWN(rooms[1].busiest_bytes))
        return "a trace doesn't tell what a step needs";
    if (!have_same_weights(rooms))
        return "the models differ";
    if (!memory_grew(line->bytes[small], line->bytes[large]))
        return "the larger batch took hardly more memory, or less";
    line->item_bytes = (double)(line->bytes[large] - line->bytes[small]) /
                       (double)(line->batches[large] - line->batches[small]);
    line->fixed_bytes =
        line->bytes[small] - (int64_t)(line->item_bytes * (double)line->batches[small]);
    if (line->fixed_bytes < -line->bytes[large] / WEIGHTS_NOISE_DIVISOR)
        return "memory grew faster than the batch, so something else has changed too";
    if (!slope_suits(&rooms[large], line->batches[large], line->item_bytes))
        return "activations did not grow as the batch did, so something else has changed too";
    line->fixed_bytes = max_of(line->fixed_bytes, 0);
    return NULL;
}

static const char *draw_through_good(const struct room rooms[2], struct batch_line *line)
{
    if (!KNOWN(rooms[0].batch_bytes))
        return "BAD failed, and GOOD alone doesn't tell what grows with the batch";
    if (!have_same_weights(rooms))
        return "the models differ";
    line->bytes[0] = rooms[0].busiest_bytes;
    line->bytes[1] = UNKNOWN;
    line->item_bytes = (double)rooms[0].batch_bytes / (double)line->batches[0];
    line->fixed_bytes = rooms[0].busiest_bytes - rooms[0].batch_bytes;
    return NULL;
}

static bool room_of_bad(const struct run *run, struct room *room)
{
    const struct process *culprit = run_culprit(run);
    if (!culprit)
        return room_of_run(run, room);
    const struct device *device = incident_device(culprit, run->verdict.incident);
    enum cause cause = run->verdict.cause;
    bool is_too_large = cause == CAUSE_WORKLOAD_TOO_LARGE || cause == CAUSE_REQUEST_TOO_LARGE ||
                        cause == CAUSE_FRAGMENTATION;
    return is_too_large && device && room_of_device(run, culprit, device, room);
}

/* The card is BAD's, as that is the one in use now. */
static const char *draw(const struct diff *diff, struct room rooms[2], struct batch_line *line)
{
    bool has_failed = run_culprit(diff->bad_run);
    if (line->batches[0] == line->batches[1])
        return "the batches are the same";
    const char *why_not = (has_failed ? draw_through_good : draw_through_both)(rooms, line);
    if (why_not)
        return why_not;
    rooms[1].sharers = has_failed ? rooms[0].sharers : rooms[1].sharers;
    line->offered_bytes = rooms[1].offered_bytes;
    line->is_pretended = rooms[1].device->record.real_bytes > 0;
    int known = !has_failed;
    int64_t usable_bytes = room_usable_bytes(&rooms[1], line->bytes[known]);
    double batch = (double)line->batches[known];
    double factor = (double)(usable_bytes - line->fixed_bytes) / line->item_bytes / batch;
    line->largest = (int64_t)(room_cap_by_peak(&rooms[known], &rooms[1], factor) * batch);
    /* No estimate is below a batch that has fitted in as much room. */
    for (int i = 0; i <= known; i++) {
        if (rooms[i].offered_bytes <= line->offered_bytes)
            line->largest = max_of(line->largest, line->batches[i]);
    }
    if (line->largest < 1)
        return "by GOOD's figures, no batch fits on BAD's GPU";
    return has_failed && line->largest >= line->batches[1]
               ? "by GOOD's figures, BAD's batch should have fitted"
               : NULL;
}

void compare_batches(struct diff *diff, const int64_t given[2])
{
    struct room rooms[2];
    struct batch_line *line = &diff->batch_line;
    bool is_asked = KNOWN(given[0]);
    const char *why_not = "it takes a GOOD that succeeded, and a BAD that did too or was too large";
    if (room_of_run(diff->good_run, &rooms[0]) && room_of_bad(diff->bad_run, &rooms[1])) {
        for (int i = 0; i < 2; i++)
            line->batches[i] = is_asked ? given[i] : rooms[i].batch.size;
        if (!is_asked && (!KNOWN(line->batches[0]) || !KNOWN(line->batches[1]) ||
                          line->batches[0] == line->batches[1]))
            return;
        why_not = draw(diff, rooms, line);
    } else if (!is_asked) {
        return;
    }
    diff->has_batch_line = !why_not;
    if (why_not)
        *APPEND(diff->notes, diff->note_count) =
            format_text("no largest batch is estimated: %s", why_not);
}
