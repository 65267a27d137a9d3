/* Causes that a log names: by a program's own message, by one particular status, or by a kill. */
#include "logs/candidates.h"
#include "logs/programs/program.h"

/* What a message that names a cause says, after "line N". */
static const char *const reasons[CAUSE_COUNT] = {
    [CAUSE_BAD_ARGUMENT] = "says that the call's arguments were refused",
    [CAUSE_COLLECTIVE_MISMATCH] =
        "says that ranks entered different collectives, or sent different sizes",
    [CAUSE_COLLECTIVE_TIMEOUT] =
        "says that a collective did not finish in time, but not which rank held it up",
    [CAUSE_CONTAINER_RUNTIME] = "says that the container could not be given a GPU",
    [CAUSE_CPU_ONLY_BUILD] = "says that this build has no CUDA support",
    [CAUSE_DISK_FULL] = "says that a file system has no space left",
    [CAUSE_DRIVER_MISMATCH] =
        "says that the driver's libraries and its kernel module are of different releases",
    [CAUSE_DRIVER_STATE] = "says that the driver is stuck",
    [CAUSE_DRIVER_TOO_OLD] = "says that the program needs a newer driver",
    [CAUSE_EARLIER_ERROR] = "reports a fault in a kernel, such as an access out of bounds",
    [CAUSE_ENCODER_LIMIT] =
        "says that NVENC refused a session, as it does when the GPU's limit of sessions is reached",
    [CAUSE_ENGINE_MISMATCH] =
        "says that the engine was built for another GPU or release of TensorRT",
    [CAUSE_FABRIC_MANAGER] = "says that the NVSwitch fabric is not ready",
    [CAUSE_FILE_LIMIT] = "says that no file descriptors were left",
    [CAUSE_HARDWARE_FAULT] = "reports a fault of the GPU or its link",
    [CAUSE_HOST_MEMORY] = "says that the host's memory ran out, not the GPU's",
    [CAUSE_KV_CACHE_TOO_SMALL] =
        "says that the memory left for the key-value cache can't hold the longest sequence",
    [CAUSE_LIBRARY_MISMATCH] = "shows parts that were built for different releases",
    [CAUSE_LIBRARY_MISSING] = "says that a CUDA library could not be loaded",
    [CAUSE_NO_DEVICE] = "says that no GPU or no driver was found",
    [CAUSE_OTHER_PROCESS] = "says that the GPU's memory was taken before the program started",
    [CAUSE_POOL_LIMIT] = "says that the allocator reached a limit of its own",
    [CAUSE_RANK_STALLED] =
        "names ranks that never entered the collective that the others waited in",
    [CAUSE_SHM_TOO_SMALL] =
        "says that shared memory, /dev/shm, ran out; a container has 64 MiB by default",
    [CAUSE_SIBLING_PROCESS] = "says that two ranks of the job are on one GPU",
    [CAUSE_TENSOR_TOO_LARGE] = "shows a tensor that 32-bit indexes can't cover",
    [CAUSE_TOOLKIT_MISSING] = "says that a part of the CUDA toolkit was not found",
    [CAUSE_UNDETERMINED] = "tells of a failure, but not of its cause",
    [CAUSE_UNSUPPORTED_ARCH] =
        "says that this build or feature doesn't support the GPU's compute capability",
    [CAUSE_WRONG_DEVICE] = "says that one operation was given data of different devices",
};

/* Statuses that say more, or less, than their class. These rows replace those of the class. */
static const struct {
    int code;
    int score;
    enum cause cause;
    const char *why;
} by_code[] = {
    {98, SCORE_LIKELY, CAUSE_UNSUPPORTED_ARCH,
     "older CUDA releases say this of code that was not built for the GPU"},
    {200, SCORE_FAVOURED + 1, CAUSE_DRIVER_TOO_OLD,
     "a driver can't load code from a newer major release of CUDA"},
    {200, SCORE_FAVOURED, CAUSE_UNSUPPORTED_ARCH, "the code may be for another GPU"},
    {218, SCORE_FAVOURED + 1, CAUSE_UNSUPPORTED_ARCH,
     "the driver can't compile PTX that is for a newer GPU"},
    {218, SCORE_FAVOURED, CAUSE_DRIVER_TOO_OLD, "nor PTX from a newer toolkit than itself"},
    {226, SCORE_FAVOURED + 1, CAUSE_HARDWARE_FAULT,
     "the GPU contained an error, of its own or of an access to a peer over NVLink"},
    {226, SCORE_FAVOURED, CAUSE_EARLIER_ERROR,
     "a kernel may have read a peer's memory out of bounds"},
    {702, SCORE_LIKELY, CAUSE_EARLIER_ERROR,
     "a kernel ran for longer than the watchdog of a GPU with a display allows"},
    {702, SCORE_POSSIBLE, CAUSE_HARDWARE_FAULT, "a GPU that has stopped answering times out too"},
    {715, SCORE_LIKELY, CAUSE_EARLIER_ERROR, "a kernel faulted and poisoned the context"},
    {715, SCORE_POSSIBLE, CAUSE_UNSUPPORTED_ARCH, "code for another GPU can fault this way"},
    {715, SCORE_POSSIBLE, CAUSE_HARDWARE_FAULT, "so can an unstable GPU"},
    {719, SCORE_FAVOURED + 9, CAUSE_EARLIER_ERROR,
     "a kernel may have faulted; the call that reports it is then only the messenger"},
    {719, SCORE_FAVOURED, CAUSE_HARDWARE_FAULT,
     "a GPU that is reset or lost gives the same status"},
    {719, SCORE_POSSIBLE, CAUSE_DRIVER_STATE, "so does a suspend while the program runs"},
    {801, SCORE_FAVOURED, CAUSE_UNSUPPORTED_ARCH,
     "this GPU or virtual GPU lacks a feature, such as the memory pools of cudaMallocAsync"},
    {801, SCORE_POSSIBLE, CAUSE_DRIVER_TOO_OLD, "an old driver lacks features too"},
    {801, SCORE_POSSIBLE, CAUSE_BAD_ARGUMENT,
     "the call may ask for what this system doesn't offer, such as IPC on Windows"},
    {810, SCORE_LIKELY, CAUSE_MPS_UNAVAILABLE, "the MPS server ended this client"},
    {803, SCORE_LIKELY + 10, CAUSE_DRIVER_MISMATCH,
     "libcuda and the kernel module are of different releases: after an update, or as a "
     "cuda-compat folder is on the library path"},
    {804, SCORE_FAVOURED + 9, CAUSE_DRIVER_MISMATCH,
     "libcuda is newer than the kernel module, as after an update without a reboot"},
    {804, SCORE_FAVOURED + 8, CAUSE_DRIVER_TOO_OLD,
     "an image for a newer CUDA brings its own libcuda, which works only on data-centre GPUs"},
    {3005, SCORE_LIKELY, CAUSE_DRIVER_TOO_OLD, "cuDNN can't do this with the driver that it found"},
    {3006, SCORE_LIKELY, CAUSE_LIBRARY_MISMATCH,
     "cuDNN can't do this with the CUDA runtime that it found"},
};

/* What tells of a kill for lack of host memory, at which no CUDA call fails. */
static const struct {
    enum clue clue;
    int score;
    const char *why; /* after "line N" */
} by_kill[] = {
    {CLUE_JOB_OOM_KILL, SCORE_SHOWN + 2,
     "says that a process of the job was killed for lack of host memory, not the GPU's"},
    {CLUE_KERNEL_OOM_KILL, SCORE_LIKELY + 10,
     "says that the kernel killed a process for lack of host memory, not the GPU's"},
    {CLUE_CONTAINER_OOM_KILL, SCORE_SHOWN,
     "says that the container was killed for lack of host memory, not the GPU's"},
    {CLUE_MONITOR_OOM_KILL, SCORE_LIKELY + 10,
     "says that a process was killed because the host's memory ran low, not the GPU's"},
    {CLUE_SIGKILL, SCORE_FAVOURED + 9,
     "says that a process got SIGKILL, which the kernel sends when host memory runs out; so do "
     "schedulers and people"},
    {CLUE_WORKER_KILLED, SCORE_FAVOURED,
     "says that a worker got SIGKILL, which the kernel sends when host memory runs out"},
};

/* The line after which a kill is the run's own end, and no part of a failure's aftermath. */
static int64_t end_of_failure(const struct figures *figures)
{
    const int64_t longest_traceback_lines = 150;
    if (!figures_has_own_failure(figures))
        return 0;
    int64_t last = 0;
    for (size_t i = 0; i < figures->log->failure_count; i++)
        last = max_of(last, figures->log->failures[i].last_line);
    return last + longest_traceback_lines;
}

void suspect_kill(struct candidates *candidates)
{
    const struct figures *figures = candidates->figures;
    for (size_t i = 0; i < COUNT_OF(by_kill); i++) {
        int64_t line = figures_clue(figures, by_kill[i].clue);
        /* A scheduler that ends a job sends SIGKILL too. */
        bool is_stop = by_kill[i].score < SCORE_LIKELY && figures_clue(figures, CLUE_STOPPED);
        if (line > end_of_failure(figures) && !is_stop)
            propose_at(candidates, CAUSE_OOM_KILLED, by_kill[i].score, line, by_kill[i].why);
    }
}

/* A stop or a crash is the cause only where nothing failed before it. */
void suspect_signal(struct candidates *candidates)
{
    const struct log_ending *ending = &candidates->figures->log->ending;
    const struct log_failure *failure = candidates->figures->failure;
    const struct message *message = ending->first_fatal;
    if (!ending->first_fatal_line || !message->score)
        return;
    /* A fallback or a warning often leads to a crash. A rank's crash leads to the others' echoes.
     */
    bool is_stop = message->cause == CAUSE_STOPPED;
    if (failure && (failure->weight == WEIGHT_FAILURE
                        ? !failure->message->is_echo || failure->line <= ending->first_fatal_line
                        : !is_stop && failure->weight != WEIGHT_SURVIVED))
        return;
    /* What follows may be its aftermath, or the end of a job that was started again. */
    int score = ending->last_fatal->cause == message->cause ? message->score : SCORE_FAVOURED + 5;
    struct candidate *candidate =
        propose_at(candidates, message->cause, score, ending->first_fatal_line, message->why);
    if (candidate && message->fix)
        TEXT_COPY(candidate->fix, message->fix);
}

bool weigh_code(struct candidates *candidates)
{
    int64_t code = candidates->figures->failure->code;
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(by_code); i++) {
        if (code == by_code[i].code) {
            propose(candidates, by_code[i].cause, by_code[i].score, "%s", by_code[i].why);
            found = true;
        }
    }
    return found;
}

static void propose_named(struct candidates *candidates, const struct log_failure *failure,
                          int score)
{
    const struct message *message = failure->message;
    /* An exception before an echo may be what it echoes. */
    int64_t exception_line = candidates->figures->log->ending.first_fatal_line;
    if (message->is_echo && exception_line && exception_line < failure->line)
        score = min_of(score, SCORE_FAVOURED);
    const char *why = message->why ? message->why : reasons[message->cause];
    struct candidate *candidate =
        propose_at(candidates, message->cause, score, failure->line, why ? why : "says so");
    if (candidate && message->fix)
        TEXT_COPY(candidate->fix, message->fix);
}

/* Another failure's message can explain a vague first one. It does not outrank one that explains
 * itself, and a warning is weak evidence beside a failure. */
static int score_beside(const struct figures *figures, const struct log_failure *other, int lead)
{
    int score = other->message->score;
    if (other->message->overrides)
        return score + 2;
    if ((other->message->is_echo && !figures->failure->message->is_echo) ||
        other->weight > WEIGHT_FALLBACK)
        return 0;
    if ((other->message->cause == figures->failure->message->cause || other->message->is_echo) &&
        other->weight == figures->failure->weight)
        return score;
    if (other->weight == WEIGHT_FALLBACK && figures_has_own_failure(figures))
        return min_of(score, SCORE_POSSIBLE + 5);
    return lead < SCORE_LIKELY ? min_of(score, SCORE_LIKELY + 10) : min_of(score, SCORE_FAVOURED);
}

/* A server that wants a share of the whole GPU also fails on an idle one, of which the driver and
 * a display keep a part. */
static bool blame_share(struct candidates *candidates)
{
    const struct figures *figures = candidates->figures;
    if (figures->failure->message->cause != CAUSE_OTHER_PROCESS || !KNOWN(figures->total_bytes) ||
        !KNOWN(figures->free_bytes) ||
        figures->total_bytes - figures->free_bytes > figures_overhead_bytes(figures))
        return false;
    struct candidate *candidate =
        propose(candidates, CAUSE_REQUEST_TOO_LARGE, SCORE_FAVOURED + 1,
                "the server wants more than the %s that is free of %s, and the rest is no more "
                "than the driver and a display take",
                BYTES(figures->free_bytes), BYTES(figures->total_bytes));
    if (candidate)
        TEXT_COPY(candidate->fix, "Lower the server's share of the GPU to what is free");
    return true;
}

void weigh_named(struct candidates *candidates)
{
    const struct figures *figures = candidates->figures;
    const struct log *log = figures->log;
    int own = blame_share(candidates) ? SCORE_FAVOURED : figures->failure->message->score;
    if (own)
        propose_named(candidates, figures->failure, own);
    int lead = candidates->count > 0 ? candidates->list[0].score : 0;
    for (const struct log_failure *other = log->failures;
         other < log->failures + log->failure_count; other++) {
        int score = other != figures->failure && other->message->score
                        ? score_beside(figures, other, lead)
                        : 0;
        if (score > 0)
            propose_named(candidates, other, score);
    }
}
