/* The room that is left, and the warning for a leak, in the public JSON. */
#include "views/room.h"

#include "diagnosis/text/leak_warning.h"
#include "model/pools.h"
#include "views/json/memory.h"

/* clang-format off */

json_t *json_room(const struct run *run)
{
    struct room room;
    if (!run || !room_of_run(run, &room))
        return json_null();
    double factor = (double)(int64_t)(room_factor(&room) * 1000) / 1000;
    return JSON_OBJECT(
        "pid", json_known(room.process->record.pid),
        "device", json_known(room.device->record.ordinal),
        "peak_bytes", json_known(room.peak_bytes),
        "offered_bytes", json_known(room.offered_bytes),
        "roles", room.pool ? json_roles(&pool_at(room.pool, POOL_AT_PEAK)->figures) : json_null(),
        "estimate", !KNOWN(room.batch_bytes) ? json_null() : JSON_OBJECT(
            "fixed_bytes", json_known(room.busiest_bytes - room.batch_bytes),
            "batch_bytes", json_known(room.batch_bytes),
            "factor", json_real(factor),
            "batch", json_known(room.batch.size),
            "largest_batch", json_known(room_largest_batch(&room))));
}

json_t *json_leak_warning(const struct process *process)
{
    const struct leak_record *leak = process->leak;
    return !leak ? json_null() : JSON_OBJECT(
        "summary", json_text(leak_warning_text(leak).text),
        "line", json_line(process, leak->site.stack),
        "seconds", json_seconds(leak->time_ns),
        "kept_bytes", json_known(leak->kept_bytes),
        "step_bytes", json_known(leak->step_bytes),
        "steps_left", json_known(leak->left_steps),
        "seconds_left", json_seconds(leak->left_ns));
}

/* clang-format on */
