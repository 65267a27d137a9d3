#include "incident/work.h"

#include "base/text.h"
#include "core/lock.h"
#include "core/thread.h"
#include "incident/incidents.h"
#include "track/request.h"

#include <string.h>

/* A program that gives up may still compute a figure for its log, and a launch succeeds even if its
 * memory was refused. So it takes this many of those to show what an allocation by the party that
 * had failed does. */
#define SMALL_WORK_COUNT 16

/* A program that gives up may save a checkpoint of any number of tensors. So a copy counts only if
 * its name shows that it goes to the GPU. */
static bool writes_to_gpu(const char *name)
{
    return text_starts_with(name, "cuMemset") || strstr(name, "toD") || strstr(name, "toA") ||
           strstr(name, "Peer");
}

bool work_is_call(const struct call_row *row)
{
    enum purpose purpose = call_purpose(row);
    if (purpose == PURPOSE_TRANSFER)
        return writes_to_gpu(row->name);
    return purpose == PURPOSE_DEVICE_MEMORY || purpose == PURPOSE_MANAGED ||
           purpose == PURPOSE_LAUNCH || purpose == PURPOSE_COMPUTE;
}

void work_await(enum cuwhy_owner owner)
{
    this_thread.failed_owner = owner;
    this_thread.small_work = 0;
    this_thread.attention |= ATTENTION_WORK;
}

void work_note_call(const struct call_row *row)
{
    if (!(this_thread.attention & ATTENTION_WORK) || !work_is_call(row))
        return;
    enum purpose purpose = call_purpose(row);
    bool has_memory = (purpose == PURPOSE_DEVICE_MEMORY || purpose == PURPOSE_MANAGED) &&
                      call_caller() == this_thread.failed_owner;
    if (has_memory || ++this_thread.small_work >= SMALL_WORK_COUNT) {
        this_thread.attention &= ~ATTENTION_WORK;
        lock_acquire();
        incidents_note_work();
        lock_release();
    }
}
