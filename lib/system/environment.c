/* Who this process is: its command, its variables, and the run that it belongs to. */
#include "system/gather.h"

#include "base/settings.h"
#include "base/sys.h"
#include "base/text.h"
#include "cuda/frameworks/framework.h"
#include "system/job_relatives.h"
#include "system/procfs.h"
#include "system/secrets.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define ANCESTOR_LIMIT 32
#define CUT "..."

/* Traces record CUDA's variables, then the frameworks', then the job's: the most telling first.
 * These are whole names, never prefixes, which could match another tool's secret. */
static const char cuda_variables[][36] = {
    "CUDA_VISIBLE_DEVICES",    "CUDA_DEVICE_ORDER",       "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",     "CUDA_CACHE_PATH",         "CUDA_CACHE_DISABLE",
    "CUDA_FORCE_PTX_JIT",      "CUDA_MPS_PIPE_DIRECTORY", "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT",
    "NVIDIA_VISIBLE_DEVICES",  "CUDNN_LOGLEVEL_DBG",      "CUDNN_CONV_WSCAP_DBG",
    "CUBLAS_WORKSPACE_CONFIG",
};

/* The job and the installation. */
static const char job_variables[][28] = {
    "RANK",
    "LOCAL_RANK",
    "WORLD_SIZE",
    "TORCHELASTIC_RUN_ID",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "SLURM_PROCID",
    "SLURM_LOCALID",
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "PMI_RANK",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "CUDA_HOME",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
};

/* What ties a process to the other ranks of its job. The process's record has these too. */
static const char launcher_variables[][28] = {
    "TORCHELASTIC_ERROR_FILE",
    "TORCHELASTIC_RESTART_COUNT",
    "GROUP_RANK",
    "MASTER_ADDR",
    "MASTER_PORT",
    "PMIX_NAMESPACE",
    "PMIX_SERVER_URI2",
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "MPI_LOCALRANKID",
    "SLURM_SRUN_COMM_PORT",
    "SLURM_RESTART_COUNT",
    "SLURM_JOB_END_TIME",
    "SLURM_STEP_NUM_TASKS",
    "SLURM_ARRAY_JOB_ID",
    "SLURM_ARRAY_TASK_ID",
};

/* SLURM_PTY_PORT and MPICH's address take one slot each. */
const int64_t gather_framework_variable_limit = VARIABLE_LIMIT - COUNT_OF(cuda_variables) -
                                                COUNT_OF(job_variables) -
                                                COUNT_OF(launcher_variables) - 2;

static void add_variable(const char *name, struct line *variables, int64_t *count)
{
    const char *value = getenv(name);
    if (!value || *count == VARIABLE_LIMIT)
        return;
    struct line *variable = &variables[(*count)++];
    TEXT_SET(variable->text, "%s=%s", name, value);
    if (strlen(name) + 1 + strlen(value) >= sizeof(variable->text)) {
        variable->text[sizeof(variable->text) - sizeof(CUT)] = '\0';
        text_clean(variable->text); /* the cut may have split a character */
        TEXT_APPEND(variable->text, CUT);
    }
}

void gather_variables(struct line *variables, int64_t *count)
{
    *count = 0;
    for (size_t i = 0; i < COUNT_OF(cuda_variables); i++)
        add_variable(cuda_variables[i], variables, count);
    EACH_FRAMEWORK (framework) {
        for (size_t i = 0; i < COUNT_OF(framework->variables) && framework->variables[i][0]; i++)
            add_variable(framework->variables[i], variables, count);
    }
    for (size_t i = 0; i < COUNT_OF(job_variables); i++)
        add_variable(job_variables[i], variables, count);
}

static void look_for_shim(const char *variable, void *has_shim)
{
    *(bool *)has_shim |= text_starts_with(variable, "LD_PRELOAD=") && strstr(variable, "libcuwhy");
}

static bool was_started_under_shim(int64_t pid, struct scratch *scratch)
{
    bool has_shim = false;
    gather_each_variable(pid, scratch, look_for_shim, &has_shim);
    return has_shim;
}

/* Without `cuwhy run`, a run is the topmost ancestor that has the shim, and all below it. The shim
 * can't hand down a variable, as the program would see it. A shell with job control starts runs,
 * and is no part of one. */
static void name_run(struct process_record *process, struct scratch *scratch)
{
    int64_t pid = process->pid;
    struct process_stat stat = {0};
    struct process_stat parent;
    gather_proc_file(pid, "stat", scratch);
    procfs_parse_stat(scratch->text, &stat);
    for (int depth = 0; depth < ANCESTOR_LIMIT; depth++) {
        if (!was_started_under_shim(stat.parent_pid, scratch) ||
            gather_proc_file(stat.parent_pid, "stat", scratch) <= 0 ||
            !procfs_parse_stat(scratch->text, &parent) ||
            (parent.session == stat.session && parent.group != stat.group && stat.terminal > 0))
            break;
        pid = stat.parent_pid;
        stat = parent;
    }
    /* Nodes from one image may have the same name, and start the same PIDs at the same tick. */
    TEXT_SET(process->run, "%.50s-%" PRId64 "-%" PRId64 "-%08" PRIx32, process->host, pid,
             stat.start_ticks, (uint32_t)text_hash(1, process->pid_space));
}

void gather_process(struct process_record *process, struct scratch *scratch)
{
    process->pid = getpid();
    process->parent_pid = getppid();
    struct utsname system;
    TEXT_COPY(process->host, uname(&system) == 0 && system.nodename[0] ? system.nodename : "host");
    /* The host's name becomes part of the trace's file name. */
    text_clean(process->host);
    for (char *slash = process->host; (slash = strchr(slash, '/'));)
        *slash = '_';
    TEXT_COPY(process->writer, CUWHY_VERSION);
    process->tells_end = 1;
    gather_pid_space(process->pid_space, sizeof(process->pid_space));

    int64_t length = gather_proc_file(process->pid, "cmdline", scratch);
    secrets_mask_command(scratch->text, max_of(length, 0), process->command,
                         sizeof(process->command));
    gather_variables(process->variables, &process->variable_count);
    for (size_t i = 0; i < COUNT_OF(launcher_variables); i++)
        add_variable(launcher_variables[i], process->variables, &process->variable_count);
    if (getenv("SLURM_PTY_PORT") && gather_has_terminal(scratch))
        add_variable("SLURM_PTY_PORT", process->variables, &process->variable_count);
    char address[80];
    if (getenv("MPI_LOCALRANKID") && process->variable_count < VARIABLE_LIMIT &&
        gather_mpich_address(process->pid, address, sizeof(address), scratch))
        TEXT_SET(process->variables[process->variable_count++].text, MPICH_ADDRESS "=%s", address);
    const char *run = secure_getenv(RUN_ID_VARIABLE);
    if (run && run[0])
        TEXT_COPY(process->run, run);
    else
        name_run(process, scratch);
}
