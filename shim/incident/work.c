#include "incident/work.h"

#include "base/text.h"
#include "core/lock.h"
#include "core/thread.h"
#include "incident/incidents.h"
#include "track/request.h"

/* A program that gives up may still copy its results back or make a tensor for its message, and a
 * launch succeeds even if its memory was refused. So it takes this many of those to show what a
 * launch that was waited for does, or an allocation by the party that had failed. */
#define SMALL_WORK_COUNT 16

bool work_is_call(const struct call_row *row)
{
    enum purpose purpose = call_purpose(row);
    /* A poll is no work. */
    if (row->role == ROLE_TRANSFER)
        return text_starts_with(row->name, "cuMem");
    return purpose_is_allocation(purpose) || purpose == PURPOSE_LAUNCH ||
           purpose == PURPOSE_COMPUTE || purpose == PURPOSE_TRANSFER;
}

void work_await(enum cuwhy_owner owner)
{
    this_thread.failed_owner = owner;
    this_thread.small_work = 0;
    this_thread.has_launched = false;
    this_thread.attention |= ATTENTION_WORK;
}

void work_note_call(const struct call_row *row)
{
    if (!(this_thread.attention & ATTENTION_WORK) || !work_is_call(row))
        return;
    enum purpose purpose = call_purpose(row);
    bool is_wait = row->role == ROLE_SYNCHRONIZE;
    this_thread.has_launched |= purpose == PURPOSE_LAUNCH || purpose == PURPOSE_COMPUTE;
    bool has_memory = (purpose == PURPOSE_DEVICE_MEMORY || purpose == PURPOSE_MANAGED) &&
                      call_caller() == this_thread.failed_owner;
    if (has_memory ||
        (is_wait ? this_thread.has_launched : ++this_thread.small_work >= SMALL_WORK_COUNT)) {
        this_thread.attention &= ~ATTENTION_WORK;
        lock_acquire();
        incidents_note_work();
        lock_release();
    }
}
