#include "incident/work.h"

#include "base/modules.h"
#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "core/thread.h"
#include "incident/incidents.h"
#include "ledger/ledger.h"
#include "track/launches.h"
#include "track/request.h"

#include <string.h>
#include <sys/resource.h>

/* A program that gives up may still compute a figure for its log, and a launch succeeds even if its
 * memory was refused. So it takes this many of those to show what an allocation by the party that
 * had failed does. */
#define SMALL_WORK_COUNT 16
/* More than it takes to say that there is no GPU, and to shut a framework down. */
#define MUCH_PROCESSOR_NS SECOND_NS
/* The call of a function that checks a status returns this near behind the call that gave it. */
#define CHECK_BYTES 32

/* Calls that queue work, by threads that have a failure to get over. Those are judged one by one.
 */
static _Atomic int64_t troubled_launches;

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

/* The caller holds the lock. */
static int64_t count_others_work(void)
{
    return (int64_t)(launches_count() + ledger_untroubled_count() * SMALL_WORK_COUNT) -
           troubled_launches;
}

static int64_t processor_ns_of(int who)
{
    struct rusage usage = {0};
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND_NS +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

static int64_t processor_ns(void)
{
    return processor_ns_of(RUSAGE_SELF) + processor_ns_of(RUSAGE_CHILDREN);
}

static void take_baseline(struct incident *incident, const struct stack *stack)
{
    struct work_baseline *baseline = &incident->baseline;
    baseline->is_taken = true;
    baseline->others_work = count_others_work();
    baseline->processor_ns = failure_found_no_gpu(&incident->failure) ? processor_ns() : UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(baseline->frames); i++)
        baseline->frames[i] = i < stack->depth ? stack->frames[i] : 0;
}

void work_await(uint32_t id, enum cuwhy_owner owner, const struct stack *stack)
{
    lock_acquire();
    struct incident *incident = incidents_find(id);
    if (incident)
        take_baseline(incident, stack);
    lock_release();
    this_thread.failed_owner = owner;
    this_thread.small_work = 0;
    this_thread.attention |= ATTENTION_WORK;
}

void work_note_call(const struct call_row *row)
{
    if (!(this_thread.attention & ATTENTION_WORK))
        return;
    enum purpose purpose = call_purpose(row);
    if (purpose == PURPOSE_TRANSFER || purpose == PURPOSE_LAUNCH || purpose == PURPOSE_COMPUTE)
        troubled_launches++;
    if (!work_is_call(row))
        return;
    bool has_memory = (purpose == PURPOSE_DEVICE_MEMORY || purpose == PURPOSE_MANAGED) &&
                      call_caller() == this_thread.failed_owner;
    if (has_memory || ++this_thread.small_work >= SMALL_WORK_COUNT) {
        this_thread.attention &= ~ATTENTION_WORK;
        lock_acquire();
        incidents_note_work();
        lock_release();
    }
}

static uint64_t find_signs_of_work(const struct incident *incident, const void *others_work)
{
    const struct work_baseline *baseline = &incident->baseline;
    uint64_t signs = 0;
    if (*(const int64_t *)others_work - baseline->others_work >= SMALL_WORK_COUNT)
        signs |= CUWHY_SIGN_OTHER_THREADS;
    if (KNOWN(baseline->processor_ns) &&
        processor_ns() - baseline->processor_ns >= MUCH_PROCESSOR_NS)
        signs |= CUWHY_SIGN_PROCESSOR_TIME;
    return signs;
}

void work_note_signs(void)
{
    int64_t others_work = count_others_work();
    incidents_note_signs(find_signs_of_work, &others_work);
}

struct abort_place {
    const struct site *site;
    uintptr_t caller; /* where the function that aborted would have returned to */
};

static bool is_at_failure(const struct abort_place *place, const struct incident *incident)
{
    if (incident->failure.line.function)
        return failure_is_checked_at(&incident->failure, place->site);
    /* That function was under way at the failure, or was called straight after it. */
    for (size_t i = 0; i < COUNT_OF(incident->baseline.frames); i++) {
        if (place->caller - incident->baseline.frames[i] <= CHECK_BYTES)
            return true;
    }
    return false;
}

static uint64_t find_sign_of_abort(const struct incident *incident, const void *place)
{
    bool is_sign = failure_found_no_gpu(&incident->failure) && !is_at_failure(place, incident);
    return is_sign ? CUWHY_SIGN_ABORT_ELSEWHERE : 0;
}

void work_note_abort(const struct stack *stack, const struct site *site)
{
    struct module libc;
    if (!modules_find_name("libc.so", &libc))
        return;
    size_t own = 0;
    while (own < stack->depth && module_has_address(&libc, stack->frames[own]))
        own++;
    struct abort_place place = {site, own + 1 < stack->depth ? stack->frames[own + 1] : 0};
    lock_acquire();
    incidents_note_signs(find_sign_of_abort, &place);
    lock_release();
}
