/* Tries the rules on an incident's evidence, and says what is known where none of them holds. */
#include "diagnosis/rules.h"

#include <string.h>

#define ON(trigger) (1 << TRIGGER_##trigger)

static const struct {
    rule *judge;
    unsigned triggers;
} rules[] = {
#define RULE(name, triggers) {rule_##name, triggers},
#include "diagnosis/rules.def"
#undef RULE
};

void blame_site(struct verdict *verdict, const char *label, const struct site *site)
{
    verdict->line = *site;
    verdict->related_label = label;
    verdict->related_stack = site->stack;
}

static void note_missing(const struct facts *facts, struct verdict *verdict)
{
    static const char nvml_reasons[][48] = {
        [NVML_ABSENT] = "NVML could not be loaded",
        [NVML_FAILED] = "NVML did not start",
        [NVML_NO_SUCH_DEVICE] = "NVML doesn't know this GPU",
        [NVML_LATE] = "NVML did not answer in time",
        [NVML_NO_PROCESS_LIST] = "NVML lists no processes here",
        [NVML_NO_DESCRIPTORS] = "too few descriptors are left for NVML",
    };
    const struct device_evidence *device = &facts->evidence->device;
    if (!KNOWN(device->ordinal))
        MISSING(verdict, "device memory and its users (no GPU was in use yet)");
    else if (!KNOWN(device->free_bytes))
        MISSING(verdict, "free device memory (%s)",
                device->has_context > 0 ? "the context doesn't answer" : "there is no context");
    if (KNOWN(device->ordinal) && device->nvml > 0 &&
        device->nvml < (int64_t)COUNT_OF(nvml_reasons))
        MISSING(verdict, "the GPU's other users (%s)", nvml_reasons[device->nvml]);
    if (!KNOWN(facts->evidence->host.available_bytes))
        MISSING(verdict, "host memory (/proc/meminfo could not be read)");
}

void note_ruled_out(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    if (evidence->device.free_bytes > max_of(facts->need_bytes, CONTEXT_BYTES))
        RULED_OUT(verdict, "a full GPU%s",
                  facts->occupancy.other_count ? " and its other users" : "");
    if (host_room_bytes(&evidence->host) > facts->need_bytes &&
        !host_limit_is_near(&evidence->host))
        RULED_OUT(verdict, "host memory and address space");
    if (evidence->device.context_code == 0)
        RULED_OUT(verdict, "an earlier fault on the device");
}

/* The variable that makes this release of cuDNN give its reasons, or NULL. 7.1 brought the log of
 * calls, and 8.3 that of errors, which 8.2 ignores. */
static const char *cudnn_log_setting(const struct facts *facts)
{
    const struct library_file *file = software_main_file(&facts->evidence->software, LIBRARY_CUDNN);
    int64_t version = file ? file->version : UNKNOWN;
    if (!KNOWN(version) || version >= VERSION(9, 0, 0))
        return facts_variable(facts, "CUDNN_LOGLEVEL_DBG") ? NULL : "CUDNN_LOGLEVEL_DBG=2";
    if (version >= VERSION(8, 3, 0))
        return "CUDNN_LOGERR_DBG=1 CUDNN_LOGWARN_DBG=1";
    return version >= VERSION(7, 1, 0) ? "CUDNN_LOGINFO_DBG=1" : NULL;
}

static void leave_undetermined(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    if (facts->device_is_full)
        CONCLUDE(verdict, CAUSE_UNDETERMINED,
                 "GPU %s is full, and who holds its memory could not be established",
                 evidence->device.ordinal);
    else if (facts->out_of_memory && facts->wants_device_memory &&
             !KNOWN(evidence->device.free_bytes))
        CONCLUDE(verdict, CAUSE_UNDETERMINED,
                 "device memory was refused: the GPU may be full, and could not be measured");
    else if (facts->out_of_memory)
        CONCLUDE(verdict, CAUSE_UNDETERMINED,
                 "memory was refused, and nothing that could be measured had run out");
    else
        CONCLUDE(verdict, CAUSE_UNDETERMINED, "the evidence shows none of the known causes");
    note_ruled_out(facts, verdict);
    if (facts->out_of_memory)
        FIX(verdict, "Look at nvidia-smi, outside any container, while the program runs");
    else if (evidence->call.purpose == PURPOSE_HANDLE || facts->start_meaning != STATUS_SUCCESS)
        FIX(verdict, "Run cuwhy check, which tries the driver, the libraries and the JIT cache; if "
                     "this worked before, cuwhy diff shows what has changed");
    else if (evidence->call.library == LIBRARY_CUDNN && cudnn_log_setting(facts))
        FIX(verdict,
            "Check the arguments, and rerun with %s CUDNN_LOGDEST_DBG=stderr for cuDNN's own "
            "account",
            cudnn_log_setting(facts));
    else if (evidence->call.library == LIBRARY_NCCL)
        FIX(verdict, "Rerun with NCCL_DEBUG=INFO for NCCL's own account");
    else
        FIX(verdict, "Check the call's arguments, and what the program did just before it");
}

static bool try_rules(const struct facts *facts, struct verdict *verdict)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if ((rules[i].triggers >> verdict->trigger & 1) && rules[i].judge(facts, verdict))
            return true;
    }
    return false;
}

void diagnose(const struct evidence *evidence, struct verdict *verdict)
{
    memset(verdict, 0, sizeof(*verdict));
    bool has_trigger = KNOWN(evidence->trigger) && evidence->trigger <= TRIGGER_EXIT;
    verdict->trigger = has_trigger ? (enum trigger)evidence->trigger : TRIGGER_CALL;
    verdict->line = evidence->site;
    struct facts facts = facts_of(evidence);
    if (!try_rules(&facts, verdict))
        leave_undetermined(&facts, verdict);
    if (verdict->trigger == TRIGGER_CALL || verdict->trigger == TRIGGER_POOL) {
        note_program_xid(&facts, verdict);
        advise_recovery(&facts, verdict);
        note_missing(&facts, verdict);
    }
    if (evidence->device.real_bytes > 0 && facts.out_of_memory && facts.wants_device_memory)
        SUMMARY(verdict, " (the GPU's %s are pretended, by --gpu-memory)",
                AS_BYTES(evidence->device.total_bytes));

    const struct earlier_evidence *earlier = &evidence->earlier;
    if (earlier->id > 0 && verdict->cause != CAUSE_UNDETERMINED &&
        verdict->cause == cause_from_id(earlier->cause) && earlier_still_stands(earlier))
        verdict->follows = true;
}
