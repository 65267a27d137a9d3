/* What a status and the other messages say. The figures are weighed in requests.c and room.c. */
#include "logs/candidates.h"
#include "logs/programs/program.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define LAUNCH_FAILED 719
#define BIT(meaning) (UINT64_C(1) << STATUS_##meaning)
_Static_assert(STATUS_CLASS_COUNT <= 64, "a set of status classes must fit in a uint64_t");
/* Statuses that libraries return for almost anything. */
#define VAGUE (BIT(INTERNAL) | BIT(NOT_STARTED) | BIT(UNKNOWN) | BIT(OTHER) | BIT(SYSTEM))
#define REFUSED (BIT(BAD_ARGUMENT) | BIT(UNSUPPORTED))

/* What a status means when nothing else is known. */
static const struct {
    uint64_t meanings;
    int score;
    enum cause cause;
    const char *why;
} by_status[] = {
    {BIT(STICKY), SCORE_SHOWN, CAUSE_EARLIER_ERROR,
     "a kernel faulted and poisoned the context; the call that reports it may be only the "
     "messenger"},
    {BIT(HARDWARE), SCORE_SHOWN, CAUSE_HARDWARE_FAULT,
     "the driver reports a fault of the GPU itself"},
    {BIT(NO_HOST_MEMORY), SCORE_LIKELY, CAUSE_HOST_MEMORY,
     "the status names host memory, not the GPU's"},
    {BIT(NO_HOST_MEMORY), SCORE_POSSIBLE, CAUSE_ADDRESS_SPACE, "ulimit -v refuses host memory too"},
    {BIT(NO_DEVICE), SCORE_LIKELY, CAUSE_NO_DEVICE, "this process sees no GPU"},
    {BIT(NO_DEVICE), SCORE_REMOTE, CAUSE_FILE_LIMIT,
     "a process with no file descriptors left is also told that there is no GPU"},
    {BIT(STUB), SCORE_SHOWN, CAUSE_NO_DEVICE,
     "the toolkit's stub libcuda was loaded, not the driver's"},
    {BIT(BAD_DEVICE), SCORE_LIKELY, CAUSE_BAD_ARGUMENT,
     "the program asked for a GPU by a number that it doesn't see; visible GPUs count from 0"},
    {BIT(BUSY), SCORE_LIKELY, CAUSE_EXCLUSIVE_MODE,
     "the GPU refused a new process, as it does when it admits only one"},
    {BIT(BUSY), SCORE_POSSIBLE, CAUSE_OTHER_PROCESS,
     "a full GPU can refuse a new context this way"},
    {BIT(OLD_DRIVER), SCORE_LIKELY, CAUSE_DRIVER_TOO_OLD,
     "the libraries need a newer driver than they found"},
    {BIT(OLD_DRIVER), SCORE_POSSIBLE, CAUSE_NO_DEVICE,
     "the same is said where there is no driver, as in a container without GPUs"},
    {BIT(DRIVER_MISMATCH), SCORE_SHOWN, CAUSE_DRIVER_MISMATCH,
     "the driver's libraries and its kernel module are of different releases"},
    {BIT(FABRIC), SCORE_LIKELY, CAUSE_FABRIC_MANAGER,
     "on a machine with NVSwitches, CUDA can't start until the Fabric Manager has set them up"},
    {BIT(MPS), SCORE_LIKELY + 10, CAUSE_MPS_UNAVAILABLE,
     "the MPS server is unreachable, not ready or full"},
    {BIT(NO_COMPILER), SCORE_LIKELY, CAUSE_TOOLKIT_MISSING,
     "the compiler for PTX, libnvidia-ptxjitcompiler, was not found"},
    {BIT(NO_BINARY), SCORE_SHOWN, CAUSE_UNSUPPORTED_ARCH, "the code was not built for this GPU"},
    {BIT(MISSING_PART), SCORE_LIKELY, CAUSE_LIBRARY_MISSING, "a CUDA library could not be loaded"},
    {BIT(MISSING_PART), SCORE_POSSIBLE, CAUSE_LIBRARY_MISMATCH,
     "a library of another release fails to load too"},
    {BIT(MISMATCHED_PART), SCORE_SHOWN, CAUSE_LIBRARY_MISMATCH,
     "the cuDNN that was loaded is not the release that is needed"},
    {BIT(CAPTURE), SCORE_SHOWN, CAUSE_GRAPH_CAPTURE, "a call broke the capture of a CUDA graph"},
    {REFUSED, SCORE_FAVOURED, CAUSE_BAD_ARGUMENT,
     "the library refuses the call's shapes, types or layout; the log doesn't say which"},
    {BIT(UNSUPPORTED), SCORE_POSSIBLE, CAUSE_TENSOR_TOO_LARGE,
     "tensors of 2^31 elements or more are refused this way"},
    {REFUSED, SCORE_REMOTE, CAUSE_LIBRARY_MISMATCH,
     "libraries of mixed releases refuse good calls"},
    {BIT(BAD_HANDLE), SCORE_FAVOURED, CAUSE_WRONG_DEVICE,
     "a stream, event or handle may belong to another GPU than the current one"},
    {BIT(NO_CONTEXT) | BIT(BAD_HANDLE), SCORE_POSSIBLE, CAUSE_FORK_AFTER_INIT,
     "a forked child can't use what its parent made"},
    {BIT(SYSTEM), SCORE_FAVOURED, CAUSE_FILE_LIMIT, "a system call failed inside the driver"},
    {BIT(EXECUTION), SCORE_FAVOURED, CAUSE_EARLIER_ERROR,
     "libraries return this after any earlier kernel has faulted"},
    {BIT(EXECUTION), SCORE_POSSIBLE + 2, CAUSE_UNSUPPORTED_ARCH,
     "a library that is older than the GPU can't launch its kernels"},
    {BIT(EXECUTION), SCORE_POSSIBLE + 1, CAUSE_WRONG_DEVICE,
     "a handle fails this way when another GPU than its own is current"},
    {BIT(EXECUTION), SCORE_POSSIBLE, CAUSE_WORKLOAD_TOO_LARGE,
     "a launch on a full GPU fails this way"},
    {BIT(EXECUTION), SCORE_REMOTE, CAUSE_LIBRARY_MISMATCH,
     "libraries of mixed releases fail this way"},
};

/* What another message of the log adds, for the statuses that it can explain. */
static const struct {
    enum clue clue;
    uint64_t meanings;
    int score;
    enum cause cause;
    const char *why; /* after "line N" */
} by_clue[] = {
    {CLUE_FORK, BIT(NOT_STARTED), SCORE_SHOWN, CAUSE_FORK_AFTER_INIT,
     "says that the process was forked after CUDA had started"},
    {CLUE_DRIVER_MISMATCH, VAGUE | BIT(NO_DEVICE) | BIT(OLD_DRIVER), SCORE_SHOWN,
     CAUSE_DRIVER_MISMATCH,
     "says that the driver's libraries and its kernel module are of different releases"},
    {CLUE_GPU_LOST, VAGUE | BIT(NO_DEVICE) | BIT(STICKY) | BIT(EXECUTION), SCORE_SHOWN + 1,
     CAUSE_HARDWARE_FAULT, "says that a GPU was lost"},
    {CLUE_NO_DRIVER, VAGUE | BIT(NO_DEVICE) | BIT(MISSING_PART) | BIT(OLD_DRIVER), SCORE_LIKELY + 8,
     CAUSE_NO_DEVICE, "says that no NVIDIA driver was found"},
    {CLUE_CONTAINER, BIT(NO_DEVICE) | BIT(OLD_DRIVER), SCORE_FAVOURED, CAUSE_CONTAINER_RUNTIME,
     "shows a container, which has a GPU and a driver only if it is given them"},
    {CLUE_HIDDEN_GPUS, BIT(NO_DEVICE), SCORE_LIKELY + 9, CAUSE_NO_DEVICE,
     "hides every GPU with CUDA_VISIBLE_DEVICES"},
    {CLUE_LIBRARY_MISMATCH, VAGUE | REFUSED | BIT(MISSING_PART) | BIT(EXECUTION), SCORE_LIKELY + 7,
     CAUSE_LIBRARY_MISMATCH, "shows libraries of different releases"},
    {CLUE_ARCH, VAGUE | BIT(EXECUTION), SCORE_LIKELY + 6, CAUSE_UNSUPPORTED_ARCH,
     "says that this build has no code for the GPU"},
    {CLUE_PTX_ONLY, BIT(BAD_HANDLE) | BIT(EXECUTION), SCORE_FAVOURED + 6, CAUSE_UNSUPPORTED_ARCH,
     "says that this build has no binaries for the GPU, and relies on the driver's compiler"},
    {CLUE_FILE_LIMIT, VAGUE | BIT(NO_DEVICE), SCORE_LIKELY + 5, CAUSE_FILE_LIMIT,
     "says that no file descriptors were left"},
    {CLUE_STICKY, VAGUE | BIT(EXECUTION) | BIT(NO_MEMORY), SCORE_FAVOURED + 9, CAUSE_EARLIER_ERROR,
     "reports a fault in a kernel, which may have come first"},
    {CLUE_HUGE_TENSOR, REFUSED, SCORE_LIKELY, CAUSE_TENSOR_TOO_LARGE,
     "shows a tensor that 32-bit indexes can't cover"},
    {CLUE_EXCLUSIVE, BIT(BUSY), SCORE_SHOWN, CAUSE_EXCLUSIVE_MODE,
     "shows a GPU that admits only one process, and the driver refused this one"},
    {CLUE_HOST_MEMORY, VAGUE | BIT(NO_MEMORY), SCORE_FAVOURED + 8, CAUSE_HOST_MEMORY,
     "says that the host refused memory"},
    {CLUE_OLD_DRIVER, VAGUE, SCORE_POSSIBLE + 5, CAUSE_DRIVER_TOO_OLD,
     "suspects the driver's version, as it does after any such failure"},
};

const char *weigh_certainty(int score)
{
    return score >= SCORE_SHOWN ? "shown" : score >= SCORE_LIKELY ? "likely" : "possible";
}

struct candidate *propose(struct candidates *candidates, enum cause cause, int score,
                          const char *why, ...)
{
    struct candidate *list = candidates->list;
    size_t old = 0;
    while (old < candidates->count && list[old].cause != cause)
        old++;
    if (old == CANDIDATE_LIMIT)
        old--;
    if (old < candidates->count && list[old].score >= score)
        return NULL;
    candidates->count += old == candidates->count;
    size_t place = old;
    for (; place > 0 && list[place - 1].score < score; place--)
        list[place] = list[place - 1];
    list[place] = (struct candidate){.cause = cause, .score = score};
    va_list values;
    va_start(values, why);
    vsnprintf(list[place].why, sizeof(list[place].why), why, values);
    va_end(values);
    return &list[place];
}

struct candidate *propose_at(struct candidates *candidates, enum cause cause, int score,
                             int64_t line, const char *why)
{
    struct candidate *candidate = propose(candidates, cause, score, "%s", why);
    if (candidate)
        candidate->line = line;
    return candidate;
}

struct reason candidate_reason(const struct candidate *candidate)
{
    struct reason reason = {""};
    if (candidate->line)
        TEXT_APPEND(reason.text, "line %" PRId64 " ", candidate->line);
    TEXT_APPEND(reason.text, "%s", candidate->why);
    return reason;
}

void rule_out(struct candidates *candidates, enum cause cause)
{
    if (candidates->ruled_out_count < RULED_OUT_LIMIT)
        candidates->ruled_out[candidates->ruled_out_count++] = cause;
}

static bool is_cudnn(const struct log_failure *failure)
{
    return !text_starts_with(failure->call, "cublas") &&
           !text_starts_with(failure->status, "CUBLAS");
}

/* A library that fails to start although it has room, or may have. */
static void suspect_installation(struct candidates *candidates, bool had_room)
{
    const struct figures *figures = candidates->figures;
    int score = had_room ? SCORE_FAVOURED : SCORE_REMOTE + 5;
    bool changed = figures_clue(figures, CLUE_WORKED_BEFORE);
    score += changed && !had_room ? SCORE_POSSIBLE - SCORE_REMOTE : 0;
    /* Where cuDNN comes in several packages, their releases are easily mixed. */
    bool packaged = figures->framework->has_packaged_cudnn &&
                    figures->release >= figures->framework->packaged_cudnn_release;
    /* Windows replaces both halves of its driver together. */
    if (!figures->windows)
        propose(candidates, CAUSE_DRIVER_MISMATCH, score + 3,
                "%san update can replace the driver's libraries under the running kernel module",
                changed ? "it is said to have worked before, and " : "");
    propose(candidates, CAUSE_JIT_CACHE, score + 2,
            "the libraries fail to start if the driver's cache of compiled kernels is damaged or "
            "belongs to another user");
    propose(candidates, CAUSE_LIBRARY_MISMATCH, score + (packaged && !changed ? 5 : 1),
            "a cuDNN or cuBLAS built for another CUDA release fails to start");
    if (had_room)
        propose(candidates, CAUSE_DRIVER_TOO_OLD, score + (packaged && !changed ? 4 : 0),
                "libraries fail to start on a driver that is older than their CUDA release");
}

/* TensorFlow warns of libraries that it may never use, so only the one that failed counts. */
static void suspect_missing_library(struct candidates *candidates)
{
    const struct figures *figures = candidates->figures;
    int64_t missing = figures_clue(figures, is_cudnn(figures->failure) ? CLUE_CUDNN_MISSING
                                                                       : CLUE_CUBLAS_MISSING);
    if (missing && figures_has_pool(figures))
        propose_at(candidates, CAUSE_LIBRARY_MISSING, SCORE_LIKELY + 7, missing,
                   "says that the library could not be loaded");
}

/* The driver itself failed to start, so no memory was asked of the GPU yet. */
static void suspect_start(struct candidates *candidates)
{
    const struct log_failure *failure = candidates->figures->failure;
    bool windows = candidates->figures->windows;
    if (failure->meaning == STATUS_NO_MEMORY) {
        propose(candidates, windows ? CAUSE_HOST_MEMORY : CAUSE_ADDRESS_SPACE, SCORE_FAVOURED,
                "the driver's start takes address space on the host, and no memory of the GPU");
        propose(candidates, CAUSE_HOST_MEMORY, SCORE_POSSIBLE,
                "the driver's start takes host memory");
        return;
    }
    if (failure->meaning == STATUS_NOT_STARTED && !windows)
        propose(candidates, CAUSE_FORK_AFTER_INIT, SCORE_FAVOURED + 1,
                "the driver says this in a child that was forked after CUDA had started");
    if (failure->meaning == STATUS_UNKNOWN)
        propose(candidates, CAUSE_DRIVER_STATE, SCORE_FAVOURED,
                "the driver says this when it is stuck, as after a suspend, or when nvidia_uvm is "
                "not loaded");
    propose(candidates, CAUSE_NO_DEVICE, SCORE_POSSIBLE + 2,
            "the driver could not open the GPU, as without its kernel modules");
    propose(candidates, CAUSE_DRIVER_MISMATCH, SCORE_POSSIBLE + 1,
            "the driver fails to start after an update, until the next boot");
}

/* For a framework that is known to use a handle on another GPU than its own. */
static void suspect_wrong_device(struct candidates *candidates)
{
    const struct log *log = candidates->figures->log;
    struct advice reason = figures_advice(candidates->figures, ADVICE_LOG_WHY_WRONG_DEVICE);
    const char *why = reason.text;
    if (!why[0])
        return;
    struct reason shown = {"shows a second GPU. "};
    TEXT_APPEND(shown.text, "%s", why);
    if (log->clues[CLUE_SEVERAL_GPUS])
        propose_at(candidates, CAUSE_WRONG_DEVICE, SCORE_LIKELY, log->clues[CLUE_SEVERAL_GPUS],
                   shown.text);
    else if (log->table.card_count != 1)
        propose(candidates, CAUSE_WRONG_DEVICE, SCORE_FAVOURED + 5,
                "if the program uses two GPUs: %s", why);
}

static void weigh_vague(struct candidates *candidates)
{
    const struct log_failure *failure = candidates->figures->failure;
    bool from_library = text_starts_with(failure->status, "CUBLAS") ||
                        text_starts_with(failure->status, "CUDNN") || !failure->status[0];
    bool starts =
        failure->purpose == PURPOSE_START ||
        (!from_library && (UINT64_C(1) << failure->meaning & (BIT(NOT_STARTED) | BIT(UNKNOWN))));
    if (starts) {
        suspect_start(candidates);
        if (failure->purpose != PURPOSE_START)
            propose(candidates, CAUSE_EARLIER_ERROR, SCORE_POSSIBLE,
                    "a kernel may have faulted before");
        return;
    }
    if (failure->meaning == STATUS_OTHER || failure->meaning == STATUS_SYSTEM)
        return;
    bool had_room = !weigh_room(candidates);
    if (had_room || !candidates->figures->ran_out)
        suspect_installation(candidates, had_room);
    if (failure->meaning != STATUS_NO_MEMORY)
        suspect_missing_library(candidates);
    if (from_library && !figures_has_pool(candidates->figures))
        propose(candidates, CAUSE_EARLIER_ERROR, SCORE_FAVOURED + 1,
                "after a fault in a kernel, such as an index out of range, libraries return this "
                "too");
    if (failure->purpose == PURPOSE_COMPUTE && is_cudnn(failure) && !had_room)
        propose(candidates, CAUSE_WORKSPACE_TOO_LARGE, SCORE_FAVOURED + 2,
                "a convolution needs a workspace beside its tensors, which may not have fitted");
}

static void weigh_failure(struct candidates *candidates)
{
    const struct figures *figures = candidates->figures;
    const struct log_failure *failure = figures->failure;
    bool no_memory = failure->meaning == STATUS_NO_MEMORY;
    if (no_memory && failure->purpose == PURPOSE_HOST_MEMORY) {
        propose(candidates, CAUSE_PINNED_LIMIT, SCORE_LIKELY,
                "the request was for page-locked memory of the host, not for the GPU's");
        propose(candidates, CAUSE_HOST_MEMORY, SCORE_FAVOURED,
                "page-locked memory is taken from RAM");
    } else if (failure->weight == WEIGHT_REFUSAL) {
        weigh_refusal(candidates);
    } else if (no_memory && failure->purpose == PURPOSE_DEVICE_MEMORY) {
        weigh_request(candidates);
    } else if (no_memory || (UINT64_C(1) << failure->meaning & VAGUE)) {
        weigh_vague(candidates);
    } else if (failure->meaning == STATUS_EXECUTION) {
        suspect_wrong_device(candidates);
    } else if (failure->meaning == STATUS_BAD_ARGUMENT && failure->purpose == PURPOSE_CLEANUP) {
        propose(
            candidates, CAUSE_UNDETERMINED, SCORE_FAVOURED + 1,
            "this follows when the handle could not be made, and that failure is not in the log");
    }
}

static void weigh_status(struct candidates *candidates)
{
    const struct figures *figures = candidates->figures;
    bool by_class = !weigh_code(candidates) && !figures->failure->message->score;
    if (by_class)
        weigh_failure(candidates);
    uint64_t meaning = UINT64_C(1) << figures->failure->meaning;
    for (size_t i = 0; i < COUNT_OF(by_status); i++) {
        if (by_class && by_status[i].meanings & meaning)
            propose(candidates, by_status[i].cause, by_status[i].score, "%s", by_status[i].why);
    }
    for (size_t i = 0; i < COUNT_OF(by_clue); i++) {
        int64_t line = figures_clue(figures, by_clue[i].clue);
        if (line && by_clue[i].meanings & meaning && !figures->failure->message->score)
            propose_at(candidates, by_clue[i].cause, by_clue[i].score, line, by_clue[i].why);
    }
    int64_t suspend = figures_clue(figures, CLUE_SUSPEND);
    if (suspend &&
        (figures->failure->meaning == STATUS_UNKNOWN || figures->failure->code == LAUNCH_FAILED))
        propose_at(candidates, CAUSE_DRIVER_STATE, SCORE_LIKELY, suspend,
                   "tells of a suspend, after which the driver often fails this way");
    weigh_named(candidates);
    if (candidates->count == 0)
        propose(candidates, CAUSE_UNDETERMINED, SCORE_REMOTE,
                "nothing in the log points to a cause");
}

/* Nothing is sure of a failure that didn't end the run, or of a status that is only mentioned. */
static int score_limit(const struct figures *figures)
{
    if (figures->went_on)
        return SCORE_LIKELY - 1;
    return figures->failure->weight == WEIGHT_MENTION ? SCORE_SHOWN - 1 : INT_MAX;
}

enum band candidates_band(const struct candidates *candidates)
{
    const struct figures *figures = candidates->figures;
    const struct log_failure *failure = figures->failure;
    if (figures_has_own_failure(figures) ||
        (candidates->count > 0 && candidates->list[0].cause == CAUSE_OOM_KILLED))
        return BAND_KNOWN_FAILURE;
    /* Every rank's log tells of a stop, so one with an exception tells more. */
    enum cause lead = candidates->count > 0 ? candidates->list[0].cause : CAUSE_UNDETERMINED;
    if (lead == CAUSE_STOPPED)
        return BAND_STOP;
    if (lead == CAUSE_CRASH)
        return BAND_UNKNOWN_FAILURE;
    if (failure && failure->message->is_echo && failure->weight != WEIGHT_SURVIVED)
        return BAND_ECHO;
    if (figures->log->ending.fatal_line)
        return BAND_UNKNOWN_FAILURE;
    return failure ? BAND_SURVIVED : BAND_NOTHING;
}

int candidates_rank(const struct candidates *candidates)
{
    const int above_any_score = 100;
    int within = candidates->count > 0 ? candidates->list[0].score
                                       : candidates->figures->log->ending.count > 0;
    return (int)candidates_band(candidates) * above_any_score + within;
}

void reading_weigh(struct reading *reading)
{
    struct candidates *candidates = &reading->candidates;
    const struct figures *figures = &reading->figures;
    figures_gather(&reading->figures, &reading->log);
    *candidates = (struct candidates){.figures = figures};
    if (figures->failure) {
        int limit = score_limit(figures);
        weigh_status(candidates);
        for (size_t i = 0; i < candidates->count; i++)
            candidates->list[i].score = min_of(candidates->list[i].score, limit);
    }
    suspect_kill(candidates);
    suspect_signal(candidates);

    /* Guesses beside a proof would only send the reader astray. */
    while (candidates->count > 0 && candidates->list[0].score >= SCORE_SHOWN &&
           candidates->list[candidates->count - 1].score < SCORE_LIKELY)
        candidates->count--;
    for (size_t i = 0; i < candidates->count; i++)
        advise(figures, &candidates->list[i]);
}
