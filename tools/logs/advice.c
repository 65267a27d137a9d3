/* For each cause, what would settle it and the fix, in the words of the log's framework and system.
 * No fix advises what the log shows to be set. */
#include "cuda/asserts.h"
#include "logs/candidates.h"

#include <inttypes.h>

/* What a pool should leave for the libraries' handles and kernels. */
#define LIBRARY_ROOM_BYTES (512 * MIB)
#define FIX(...) TEXT_APPEND(candidate->fix, __VA_ARGS__)
#define FRACTION_NAME(figures) (figures_pool_advice(figures, ADVICE_LOG_FRACTION_NAME).text)

static int64_t percent_of_card(const struct figures *figures, int64_t bytes)
{
    return min_of(max_of(bytes * 100 / max_of(figures->total_bytes, 1), 1), 99);
}

/* A share that leaves the libraries room, and is clearly less than the one that failed. */
static int64_t smaller_percent(const struct figures *figures)
{
    int64_t percent = 70;
    if (KNOWN(figures->start_free_bytes))
        percent = percent_of_card(figures, figures->start_free_bytes - 2 * LIBRARY_ROOM_BYTES);
    if (KNOWN(figures->pool_bytes) && KNOWN(figures->total_bytes))
        percent =
            min_of(percent, percent_of_card(figures, figures->pool_bytes - LIBRARY_ROOM_BYTES));
    if (KNOWN(figures->fraction))
        percent = min_of(percent, figures->fraction * 90 / FRACTION_ONE);
    return max_of(percent, 1);
}

/* Names the setting of every framework with a pool, as the log doesn't tell which this is. */
static void fix_any_pool(const struct situation *situation, struct candidate *candidate)
{
    struct line settings = {""};
    EACH_FRAMEWORK (framework) {
        struct advice growth = framework_advice(framework, ADVICE_LOG_GROWTH, situation);
        if (growth.text[0])
            TEXT_JOIN(settings.text, ", or ", "%s for %s", growth.text, framework->name);
    }
    FIX("Set %s", settings.text);
}

static void fix_pool(const struct figures *figures, struct candidate *candidate)
{
    struct situation situation = figures_situation(figures);
    situation.percent = smaller_percent(figures);
    if (KNOWN(figures->pool_bytes))
        situation.limit_bytes =
            max_of(figures->pool_bytes - 2 * LIBRARY_ROOM_BYTES, figures->pool_bytes / 2);
    struct advice advice =
        framework_advice(figures->framework, ADVICE_LOG_SMALLER_POOL, &situation);
    if (advice.text[0])
        FIX("%s", advice.text);
    else if (!figures_pool_grows(figures))
        fix_any_pool(&situation, candidate);
}

static void fix_request(const struct figures *figures, struct candidate *candidate)
{
    int64_t offered = figures->start_free_bytes;
    if (figures->failure->weight != WEIGHT_REFUSAL) {
        FIX("%s", figures->workload_fix ? figures->workload_fix : "");
        return;
    }
    if (offered >= 0 && offered < figures->request_bytes)
        FIX("None is needed if the run went on. The largest %s that fits is 0.%02" PRId64
            "; 0.%02" PRId64 " also leaves room for cuBLAS and cuDNN",
            FRACTION_NAME(figures), percent_of_card(figures, offered),
            percent_of_card(figures, offered - LIBRARY_ROOM_BYTES));
    else
        fix_pool(figures, candidate);
}

static void fix_workload(const struct figures *figures, struct candidate *candidate)
{
    FIX("%s", figures->workload_fix ? figures->workload_fix : cause_general_fix(candidate->cause));
}

static void fix_limit(const struct figures *figures, struct candidate *candidate)
{
    if (KNOWN(figures->cap_bytes))
        FIX("Raise the allocator's limit above %s",
            BYTES(figures->own_bytes + figures->request_bytes));
    else if (figures_clue(figures, CLUE_MEMORY_LIMIT))
        FIX("Raise the %s", figures_pool_advice(figures, ADVICE_LOG_LIMIT_NAME).text);
    else
        FIX("Raise %s", FRACTION_NAME(figures));
    FIX(", or use a smaller batch");
}

static void fix_cache(const struct figures *figures, struct candidate *candidate)
{
    bool in_pieces = candidate->cause == CAUSE_FRAGMENTATION;
    FIX("%s",
        figures_advice(figures, in_pieces ? ADVICE_LOG_FRAGMENTATION : ADVICE_LOG_FLUSH).text);
}

static void fix_fault(const struct figures *figures, struct candidate *candidate)
{
    const struct log_launch *launch = &figures->log->launch;
    const struct common_assert *common = launch->assertion;
    for (size_t i = 0; i < figures->log->failure_count && !common; i++) {
        const struct log_failure *failure = &figures->log->failures[i];
        common = failure->weight == WEIGHT_FAILURE ? asserts_find(failure->text) : NULL;
    }
    bool is_blocking = figures_clue(figures, CLUE_LAUNCH_BLOCKING);
    if (common) {
        TEXT_APPEND(candidate->why, ". Its assert says that %s", common->words);
        FIX("%s%s", common->fix,
            is_blocking || launch->line ? "" : ". CUDA_LAUNCH_BLOCKING=1 gives the line");
    } else if (launch->has_timed_out) {
        FIX("Shorten the kernel that is launched at %s, or end its loop", launch->site);
    } else if (launch->line) {
        FIX("Check the sizes, indexes and pointers that the launch at %s is given%s", launch->site,
            launch->is_doubtful ? ". A failing GPU is not ruled out: try cuwhy check" : "");
    } else if (is_blocking) {
        FIX("Find the kernel that faulted with compute-sanitizer, or by a run on the CPU; look for "
            "an index or a label out of range");
    }
}

static void fix_device(const struct figures *figures, struct candidate *candidate)
{
    FIX("%s", figures_advice(figures, ADVICE_LOG_WRONG_DEVICE).text);
}

static void fix_fork(const struct figures *figures, struct candidate *candidate)
{
    FIX("%s", figures_advice(figures, ADVICE_LOG_FORK).text);
}

static void fix_argument(const struct figures *figures, struct candidate *candidate)
{
    if (figures->failure->meaning != STATUS_BAD_DEVICE)
        return;
    TEXT_COPY(
        candidate->settle,
        "Run nvidia-smi -L in the same shell, job or container, and look at CUDA_VISIBLE_DEVICES");
    FIX("Use a lower device number, or fewer ranks, or make more GPUs visible");
}

static void fix_no_device(const struct figures *figures, struct candidate *candidate)
{
    if (figures->failure->meaning == STATUS_STUB)
        FIX("Take the toolkit's stubs folder out of LD_LIBRARY_PATH");
    else if (figures_clue(figures, CLUE_HIDDEN_GPUS))
        FIX("Unset CUDA_VISIBLE_DEVICES, or name a GPU in it");
}

#define WATCH "Watch nvidia-smi while it runs: "
#define IDLE "Run nvidia-smi while the program is not running: "

/* A row for Windows stands before the general one. Where a row gives no fix, or its function
 * writes none, the cause gets its general fix from causes.def. */
static const struct {
    enum cause cause;
    bool windows;
    const char *settle;
    const char *fix;
    void (*write_fix)(const struct figures *figures, struct candidate *candidate);
} advice[] = {
    {CAUSE_OWN_POOL, .settle = WATCH "this process alone fills the GPU just before the failure",
     .write_fix = fix_pool},
    {CAUSE_OWN_CACHE,
     .settle = "Compare the allocator's reserved and allocated bytes just before the failure",
     .write_fix = fix_cache},
    {CAUSE_OTHER_PROCESS,
     .settle = IDLE "memory is in use. Task Manager's Details tab shows whose it is",
     .fix = "Close the other program or notebook, or choose another GPU", .windows = true},
    {CAUSE_OTHER_PROCESS, .settle = IDLE "it lists the holder"},
    {CAUSE_SIBLING_PROCESS, .settle = WATCH "several ranks are on one GPU"},
    {CAUSE_ORPHAN_PROCESS, .settle = "Look in Task Manager for a python.exe of an earlier run",
     .fix = "End that process, or reboot", .windows = true},
    {CAUSE_ORPHAN_PROCESS, .settle = "Run fuser -v /dev/nvidia* as root, outside any container"},
    {CAUSE_DESKTOP, .settle = "Close the browser, and see what nvidia-smi gains"},
    {CAUSE_REQUEST_TOO_LARGE,
     .settle = "Compare the request with what nvidia-smi shows free on the idle GPU",
     .write_fix = fix_request},
    {CAUSE_WORKLOAD_TOO_LARGE, .settle = "Run it with half the batch, on an idle GPU",
     .write_fix = fix_workload},
    {CAUSE_MEMORY_LEAK, .settle = "Print the allocated bytes at each step: they keep rising"},
    {CAUSE_WORKSPACE_TOO_LARGE, .settle = "Run it with half the batch"},
    {CAUSE_HOST_MEMORY,
     .settle = "Watch Committed in Task Manager's Memory page: it reaches its limit",
     .fix = "Close other programs, use fewer workers, or enlarge the paging file", .windows = true},
    {CAUSE_HOST_MEMORY,
     .settle = "Watch free -h and the job's or container's memory limit while it runs"},
    {CAUSE_OOM_KILLED,
     .settle =
         "Look for Killed process in dmesg -T: it names this program, at the time of its end"},
    {CAUSE_ADDRESS_SPACE, .settle = "Run ulimit -v in the job's shell: it is not unlimited"},
    {CAUSE_PINNED_LIMIT, .settle = "See whether the host has RAM to spare at the failure"},
    {CAUSE_FILE_LIMIT, .settle = "Compare ulimit -n with the entries in /proc/PID/fd"},
    {CAUSE_EARLIER_ERROR,
     .settle = "Run it under compute-sanitizer: that names a kernel that faults",
     .write_fix = fix_fault},
    {CAUSE_WRONG_DEVICE, .settle = "Run it with only one GPU visible: the failure goes away",
     .write_fix = fix_device},
    {CAUSE_FORK_AFTER_INIT, .settle = "Run it without worker processes", .write_fix = fix_fork},
    {CAUSE_GRAPH_CAPTURE, .settle = "Run it without CUDA graphs"},
    {CAUSE_TENSOR_TOO_LARGE,
     .settle = "Multiply the dimensions of the call's tensors: 2^31 or more"},
    {CAUSE_BAD_ARGUMENT,
     .settle = "Read the library's own log: CUDNN_LOGLEVEL_DBG=2 CUDNN_LOGDEST_DBG=stderr for "
               "cuDNN 9, CUBLAS_LOGINFO_DBG=1 CUBLAS_LOGDEST_DBG=stderr for cuBLAS",
     .write_fix = fix_argument},
    {CAUSE_NO_DEVICE, .settle = "Run nvidia-smi -L in the same shell, job or container",
     .write_fix = fix_no_device},
    {CAUSE_DRIVER_TOO_OLD,
     .settle = "Compare the CUDA version in nvidia-smi's heading with the framework's"},
    {CAUSE_DRIVER_MISMATCH,
     .settle = "Compare /proc/driver/nvidia/version with the version in the file name of "
               "libcuda.so, and look in the package manager's log for what changed"},
    {CAUSE_LIBRARY_MISMATCH,
     .settle = "Run where cudnn64*.dll cublas64*.dll: it finds several, or another release",
     .fix = "Keep on PATH only the CUDA and cuDNN that the framework was built for",
     .windows = true},
    {CAUSE_LIBRARY_MISMATCH,
     .settle = "Run it with LD_DEBUG=libs, and see where cuDNN and cuBLAS come from"},
    {CAUSE_LIBRARY_MISSING, .settle = "Run where with the file's name",
     .fix = "Install that very release, and put its folder on PATH", .windows = true},
    {CAUSE_LIBRARY_MISSING, .settle = "Look for the file in ldconfig -p and along LD_LIBRARY_PATH"},
    {CAUSE_UNSUPPORTED_ARCH,
     .settle = "Compare the GPU's compute capability with those that the build lists"},
    {CAUSE_JIT_CACHE, .settle = "Run it with CUDA_CACHE_DISABLE=1: the failure goes away",
     .fix = "Delete %APPDATA%\\NVIDIA\\ComputeCache", .windows = true},
    {CAUSE_JIT_CACHE, .settle = "Run it with CUDA_CACHE_DISABLE=1: the failure goes away"},
    {CAUSE_EXCLUSIVE_MODE, .settle = "Run nvidia-smi -q -d COMPUTE,PIDS"},
    {CAUSE_HARDWARE_FAULT,
     .settle = "Run nvidia-smi -q -d ECC, and look for Xid in the system's log"},
    {CAUSE_FRAGMENTATION,
     .settle = "Compare the allocator's reserved and allocated bytes just before the failure",
     .write_fix = fix_cache},
    {CAUSE_POOL_LIMIT, .settle = WATCH "the GPU has room at the failure", .write_fix = fix_limit},
    {CAUSE_KV_CACHE_TOO_SMALL, .settle = "Start it with a short longest sequence, on an idle GPU"},
    {CAUSE_ENCODER_LIMIT, .settle = "Count the sessions with nvidia-smi encodersessions, and see "
                                    "that the GPU has memory free"},
    {CAUSE_SHM_TOO_SMALL, .settle = "Watch df -h /dev/shm in the same container while it runs"},
    {CAUSE_DISK_FULL, .settle = "Look at the free space of the drive that it writes to",
     .windows = true},
    {CAUSE_DISK_FULL, .settle = "Run df -h, df -i and quota -s where it writes, also in /dev/shm"},
    {CAUSE_COLLECTIVE_TIMEOUT, .settle = "Give every rank's log at once: cuwhy explain FILE..."},
    {CAUSE_RANK_STALLED, .settle = "Read that rank's own log: it ends with no error"},
    {CAUSE_COLLECTIVE_MISMATCH,
     .settle = "Run it with TORCH_DISTRIBUTED_DEBUG=DETAIL, which compares each collective"},
    {CAUSE_CRASH, .settle = "Run it under cuwhy run, or python -X faulthandler, for the stack"},
    {CAUSE_STOPPED, .settle = "Ask whoever ran it, or the scheduler: sacct -j JOB"},
    {CAUSE_FABRIC_MANAGER,
     .settle = "Run systemctl status nvidia-fabricmanager, and read Fabric in nvidia-smi -q"},
    {CAUSE_CONTAINER_RUNTIME,
     .settle = "Run nvidia-smi on the host and in the container: it works only on the host"},
    {CAUSE_DRIVER_STATE, .settle = "Restart the machine: the failure goes away",
     .fix = "Restart the machine; if it stays, reinstall the driver", .windows = true},
    {CAUSE_DRIVER_STATE,
     .settle = "Run any small CUDA program: it fails too, though nvidia-smi works"},
    {CAUSE_MPS_UNAVAILABLE,
     .settle = "Run echo get_server_list | nvidia-cuda-mps-control, and read MPS's server.log"},
    {CAUSE_CPU_ONLY_BUILD,
     .settle = "Look at the installed package's name and version, for cpu or no CUDA release"},
    {CAUSE_TOOLKIT_MISSING, .settle = "Run nvcc --version in the same shell, job or container"},
    {CAUSE_ENGINE_MISMATCH,
     .settle =
         "Compare the GPU and TensorRT release that built the engine with those that load it"},
    {CAUSE_UNDETERMINED,
     .settle = "Give the whole log from the program's start, with nvidia-smi's table"},
};

void advise(const struct figures *figures, struct candidate *candidate)
{
    for (size_t i = 0; i < COUNT_OF(advice); i++) {
        if (advice[i].cause != candidate->cause || (advice[i].windows && !figures->windows))
            continue;
        if (candidate->score < SCORE_SHOWN)
            TEXT_COPY(candidate->settle, advice[i].settle);
        if (candidate->fix[0]) /* the message came with its own */
            break;
        if (advice[i].write_fix)
            advice[i].write_fix(figures, candidate);
        else if (advice[i].fix)
            FIX("%s", advice[i].fix);
        break;
    }
    if (!candidate->fix[0])
        FIX("%s", cause_general_fix(candidate->cause));
}
