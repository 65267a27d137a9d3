/* Rules about the state that the program is in. */
#include "diagnosis/rules.h"

#include <string.h>

#define CAPTURE_INVALIDATED 901

bool rule_wrong_device(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    const struct misplaced_evidence *misplaced = &evidence->misplaced;
    bool failed_to_run = facts->outer_meaning == STATUS_EXECUTION ||
                         facts->outer_meaning == STATUS_INTERNAL ||
                         facts->outer_meaning == STATUS_BAD_HANDLE;
    if (!KNOWN(misplaced->device) || !KNOWN(evidence->device.ordinal) ||
        misplaced->device == evidence->device.ordinal || !failed_to_run || facts->out_of_memory ||
        facts->meaning == STATUS_CAPTURE)
        return false;
    /* Peer access makes another GPU's buffer usable, and a handle may work by luck. */
    verdict->likely = misplaced->is_handle <= 0 || facts->meaning != STATUS_BAD_HANDLE;
    if (misplaced->made.where[0])
        DETAIL(verdict, "made at %s, used at %s", &misplaced->made, &evidence->site);
    verdict->related_label = "made at";
    verdict->related_stack = misplaced->made.stack;
    struct advice advice = facts_advice(facts, ADVICE_WRONG_DEVICE);
    if (advice.text[0])
        FIX(verdict, "%s", advice.text);
    else
        FIX(verdict, "Call cudaSetDevice(%s) before this call, or make one %s per GPU",
            misplaced->device, misplaced->is_handle > 0 ? "handle" : "buffer");
    return CONCLUDE(verdict, CAUSE_WRONG_DEVICE,
                    "%s%s was made on GPU %s and is used while GPU %s is current",
                    misplaced->is_handle > 0 ? "the " : "the buffer ", misplaced->argument,
                    misplaced->device, evidence->device.ordinal);
}

/* The program went on to use something whose creation had failed. */
bool rule_consequence(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    const struct earlier_evidence *earlier = &evidence->earlier;
    bool misuse =
        facts->outer_meaning == STATUS_BAD_ARGUMENT || facts->outer_meaning == STATUS_BAD_HANDLE ||
        facts->outer_meaning == STATUS_NOT_STARTED || facts->outer_meaning == STATUS_NO_CONTEXT;
    bool made_nothing = earlier->purpose != PURPOSE_COMPUTE && earlier->purpose != PURPOSE_QUERY &&
                        earlier->purpose != PURPOSE_CLEANUP && earlier->purpose != PURPOSE_LAUNCH;
    bool lacks_object = evidence->lacks_object > 0 || evidence->device.has_context == 0;
    if (earlier->id <= 0 || !misuse || !made_nothing || !lacks_object)
        return false;
    verdict->follows = true;
    verdict->likely = earlier->is_likely > 0 || !earlier_still_stands(earlier);
    FIX(verdict, "Cure the failure of %s, and this one goes with it", earlier->call);
    return CONCLUDE(verdict, cause_from_id(earlier->cause),
                    "it needs something that was never made, as %s had failed", earlier->call);
}

bool rule_fork_after_init(const struct facts *facts, struct verdict *verdict)
{
    const struct start_evidence *start = &facts->evidence->start;
    if (start->init_pid <= 0 ||
        (facts->meaning != STATUS_NOT_STARTED && facts->outer_meaning != STATUS_NOT_STARTED))
        return false;
    if (start->init_site.where[0])
        DETAIL(verdict, "CUDA was started at %s", &start->init_site);
    blame_site(verdict, "cuInit", &start->init_site);
    FIX(verdict, facts_run_from_python(facts)
                     ? "Use multiprocessing.set_start_method(\"spawn\"), or start the "
                       "workers before any use of CUDA"
                     : "Fork before the first CUDA call, or exec in the child");
    return CONCLUDE(verdict, CAUSE_FORK_AFTER_INIT,
                    "pid %s started CUDA and then forked, and its child can't use CUDA",
                    start->init_pid);
}

bool rule_graph_capture(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    if (facts->meaning != STATUS_CAPTURE)
        return false;
    if (evidence->call.purpose == PURPOSE_HANDLE)
        FIX(verdict,
            "Create the handle before the capture begins: run the work once, as a warm-up");
    else
        FIX(verdict, "Move allocations, frees and synchronization out of the capture, on every "
                     "thread; run the work once before it");
    if (facts->refused->code == CAPTURE_INVALIDATED)
        return CONCLUDE(
            verdict, CAUSE_GRAPH_CAPTURE,
            "an earlier call that is not allowed during graph capture has broken the capture");
    return CONCLUDE(verdict, CAUSE_GRAPH_CAPTURE,
                    "%s is not allowed while a graph is being captured", evidence->call.name);
}

static bool was_rejected(const struct facts *facts)
{
    return facts->outer_meaning == STATUS_BAD_ARGUMENT ||
           facts->outer_meaning == STATUS_UNSUPPORTED;
}

bool rule_tensor_too_large(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    if (evidence->tensor_elements <= INT32_MAX ||
        (!was_rejected(facts) && facts->outer_meaning != STATUS_EXECUTION) || facts->out_of_memory)
        return false;
    /* A call that computes rejects shapes that disagree with the same status. */
    verdict->likely = !was_rejected(facts) || (facts->outer_meaning == STATUS_BAD_ARGUMENT &&
                                               evidence->call.purpose == PURPOSE_COMPUTE);
    FIX(verdict, "Split the batch into %s or more parts",
        evidence->tensor_elements / INT32_MAX + 1);
    return CONCLUDE(verdict, CAUSE_TENSOR_TOO_LARGE,
                    "a tensor has %s elements, and cuDNN takes fewer than 2^31 here",
                    evidence->tensor_elements);
}

bool rule_bad_argument(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    int64_t count = evidence->start.visible_devices;
    if (facts->meaning == STATUS_BAD_DEVICE && count > 0 && evidence->asked_device >= count) {
        FIX(verdict, "Use a number below %s: CUDA counts the visible GPUs from 0%s", count,
            facts_variable(facts, "CUDA_VISIBLE_DEVICES")
                ? ", whatever CUDA_VISIBLE_DEVICES calls them"
                : "");
        return CONCLUDE(verdict, CAUSE_BAD_ARGUMENT, "there is no GPU %s: %s %s visible",
                        evidence->asked_device, count, count == 1 ? "is" : "are");
    }
    /* The driver's "not supported" is about the machine, and a rejection after a failure inside
     * may be about that. */
    bool is_library = evidence->call.library > LIBRARY_CUDART;
    if (!was_rejected(facts) || (!is_library && facts->outer_meaning == STATUS_UNSUPPORTED) ||
        (facts->meaning != STATUS_BAD_ARGUMENT && facts->meaning != STATUS_UNSUPPORTED))
        return false;
    const char *library = is_library ? library_name(evidence->call.library) : "CUDA";
    verdict->likely = is_library && evidence->call.library != LIBRARY_CUDNN &&
                      cublas_is_mixed(&evidence->software);
    if (verdict->likely)
        DETAIL(verdict, "cuBLAS and cuBLASLt are of different releases, and such a pair refuses "
                        "good calls too: see cuwhy check");
    if (facts->outer_meaning == STATUS_UNSUPPORTED) {
        FIX(verdict, "Choose another algorithm, type or layout for these shapes");
        return CONCLUDE(verdict, CAUSE_BAD_ARGUMENT,
                        "%s does not support this combination of arguments", library);
    }
    FIX(verdict, evidence->lacks_object > 0
                     ? "Check that each handle and buffer was made, and is not yet freed"
                     : "Check the arguments against each other: shapes, types, sizes and flags");
    return CONCLUDE(verdict, CAUSE_BAD_ARGUMENT, "%s rejects an argument of this call", library);
}
