/* Rules about the Xid errors of this process's GPUs. NVML doesn't say which process an Xid belongs
 * to, so one counts only where it fits this process's own failure, in kind and in time. */
#include "cuda/xids.h"
#include "diagnosis/rules.h"

/* An event is stamped when the listener gets it, which may be after the failure that it caused. */
#define LISTENER_LAG_NS (5 * SECOND_NS)
/* A fault that may have spared this process counts only if its failure followed this soon. */
#define RECENT_NS (60 * SECOND_NS)

#define ILLEGAL_ADDRESS 700
#define TIMED_OUT 702
#define ASSERT_FAILED 710

static bool is_about_call(const struct evidence *evidence)
{
    return evidence->trigger <= TRIGGER_POOL;
}

/* The status that has poisoned the context, or UNKNOWN. */
static int64_t sticky_code(const struct evidence *evidence)
{
    if (status_is_sticky(status_of_driver(evidence->device.context_code)))
        return evidence->device.context_code;
    return status_is_sticky(status_of_call(&evidence->call)) ? evidence->fault.code : UNKNOWN;
}

/* How long before the failure it came; for what has no time, such as a kill, UNLIMITED. */
static int64_t age_ns(const struct evidence *evidence, const struct xid_event *event)
{
    if (!KNOWN(evidence->time_ns) || !KNOWN(event->time_ns))
        return UNLIMITED;
    return evidence->time_ns - event->time_ns;
}

static bool may_have_caused(const struct evidence *evidence, const struct xid_event *event)
{
    return !is_about_call(evidence) || (event->device == evidence->device.ordinal &&
                                        age_ns(evidence, event) >= -LISTENER_LAG_NS);
}

static bool fits_status(int64_t number, int64_t code)
{
    switch (number) {
    case 13:
        return code != ASSERT_FAILED && code != TIMED_OUT;
    case 31:
        return code == ILLEGAL_ADDRESS;
    case 43:
        return code != ILLEGAL_ADDRESS && code != TIMED_OUT;
    default:
        return code == TIMED_OUT;
    }
}

static bool has_neighbours(const struct evidence *evidence)
{
    const struct device_evidence *device = &evidence->device;
    int64_t computing = 0;
    for (int64_t i = 0; i < device->holder_count; i++)
        computing += device->holders[i].graphics <= 0;
    return computing > 1 || device->uses_mps > 0;
}

/* The latest Xid of a program's kind that fits the poisoned context, or NULL. */
static const struct xid_event *program_xid(const struct evidence *evidence)
{
    int64_t code = sticky_code(evidence);
    const struct xid_event *latest = NULL;
    for (int64_t i = 0; i < evidence->xids.count; i++) {
        const struct xid_event *event = &evidence->xids.events[i];
        if (status_of_driver(code) == STATUS_STICKY && may_have_caused(evidence, event) &&
            xid_find(event->number)->kind == XID_PROGRAM && fits_status(event->number, code))
            latest = event;
    }
    return latest;
}

/* Whether a broken GPU could have made the call fail as it did. */
static bool looks_like_hardware(const struct evidence *evidence)
{
    enum status_class meaning = status_of_call(&evidence->call);
    int64_t code = sticky_code(evidence);
    if (KNOWN(code))
        return code != ASSERT_FAILED;
    return meaning == STATUS_UNKNOWN || meaning == STATUS_EXECUTION || meaning == STATUS_INTERNAL ||
           meaning == STATUS_NOT_STARTED || meaning == STATUS_BUSY || meaning == STATUS_SYSTEM ||
           status_is_sticky(meaning) ||
           status_of_driver(evidence->device.context_code) == STATUS_UNKNOWN;
}

static bool is_tied(const struct evidence *evidence, const struct xid_event *event)
{
    enum xid_kind kind = xid_find(event->number)->kind;
    if (kind < XID_SUSPECT || !may_have_caused(evidence, event))
        return false;
    if (kind == XID_FATAL)
        return true;
    /* A hang is noticed minutes after its cause. Any other end needs a failed call for a tie. */
    if (!is_about_call(evidence))
        return evidence->trigger == TRIGGER_HANG && kind != XID_PARTIAL;
    if (status_of_driver(sticky_code(evidence)) == STATUS_HARDWARE)
        return true;
    return age_ns(evidence, event) <= RECENT_NS && !program_xid(evidence);
}

/* The gravest Xid of the hardware that is tied to this failure, or NULL. */
static const struct xid_event *hardware_xid(const struct evidence *evidence)
{
    if (is_about_call(evidence) && !looks_like_hardware(evidence))
        return NULL;
    const struct xid_event *gravest = NULL;
    for (int64_t i = 0; i < evidence->xids.count; i++) {
        const struct xid_event *event = &evidence->xids.events[i];
        if (is_tied(evidence, event) &&
            (!gravest || xid_find(event->number)->kind > xid_find(gravest->number)->kind))
            gravest = event;
    }
    return gravest;
}

int64_t xid_of_failure(const struct evidence *evidence)
{
    const struct xid_event *event = hardware_xid(evidence);
    if (!event && !has_neighbours(evidence))
        event = program_xid(evidence);
    return event ? event->number : UNKNOWN;
}

bool rule_hardware_xid(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    const struct xid_event *event = hardware_xid(evidence);
    if (!event)
        return false;
    const struct xid *xid = xid_find(event->number);
    bool said_so = status_of_driver(sticky_code(evidence)) == STATUS_HARDWARE;
    bool met_it = is_about_call(evidence) || evidence->trigger == TRIGGER_HANG;
    verdict->likely = !said_so && !(xid->kind == XID_FATAL && met_it);
    verdict->line = NO_SITE;
    FIX(verdict,
        "Move the job to another node, and give its administrators the Xid lines of dmesg");
    return CONCLUDE(verdict, CAUSE_HARDWARE_FAULT, "GPU %s reported Xid %s: %s", event->device,
                    xid->number, xid->words);
}

void note_program_xid(const struct facts *facts, struct verdict *verdict)
{
    const struct xid *xid = xid_find(xid_of_failure(facts->evidence));
    if (verdict->cause != CAUSE_EARLIER_ERROR || xid->kind != XID_PROGRAM)
        return;
    DETAIL(verdict, "the driver reported Xid %s, %s", xid->number, xid->words);
}
