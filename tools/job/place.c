/* Reads a process's rank and job from its launcher's variables. */
#include "job/place.h"

#include "cuda/names.h"
#include "system/job_relatives.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* From here up, a step is one of Slurm's own: the batch script, or salloc's shell. */
#define SLURM_FIRST_SPECIAL_STEP INT64_C(0xfffffff0)

/* The innermost first: torchrun and mpirun run inside Slurm's tasks. */
static const struct {
    const char *rank;
    const char *local_rank;
    const char *size;
} numberings[] = {
    {"RANK", "LOCAL_RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_NUM_TASKS"},
};

static const char *text_of(const struct opening *record, const char *name)
{
    const char *value =
        record ? variable_find(record->variables, record->variable_count, name) : getenv(name);
    return value ? value : "";
}

static int64_t number_of(const struct opening *record, const char *name)
{
    const char *value = text_of(record, name);
    return text_read_number(&value);
}

static uint64_t hash_of(const struct opening *record, uint64_t hash, const char *const *names)
{
    for (; *names; names++)
        hash = text_hash(hash + 1, text_of(record, *names));
    return hash;
}
#define HASH(record, seed, ...) hash_of(record, seed, (const char *const[]){__VA_ARGS__, NULL})

static bool is_under_torchrun(const struct opening *record)
{
    return text_of(record, "TORCHELASTIC_RUN_ID")[0];
}

static bool is_under_mpirun(const struct opening *record)
{
    return KNOWN(number_of(record, "OMPI_COMM_WORLD_RANK"));
}

/* Slurm sets PMI_RANK too. The local rank comes from Hydra, which is MPICH's mpiexec. */
static bool is_under_mpich(const struct opening *record)
{
    return KNOWN(number_of(record, "PMI_RANK")) && KNOWN(number_of(record, "MPI_LOCALRANKID"));
}

/* What is typed into `srun --pty bash` has a task's variables too, and is no part of a launch. A
 * trace has that variable only from a process with a terminal. */
static bool is_in_slurms_terminal(const struct opening *record)
{
    static struct scratch scratch;
    return text_of(record, "SLURM_PTY_PORT")[0] && (record || gather_has_terminal(&scratch));
}

static bool is_under_srun(const struct opening *record)
{
    int64_t step = number_of(record, "SLURM_STEP_ID");
    return text_of(record, "SLURM_JOB_ID")[0] && KNOWN(step) && step < SLURM_FIRST_SPECIAL_STEP &&
           !is_in_slurms_terminal(record);
}

static void read_numbers(const struct opening *record, struct place *place)
{
    for (size_t i = 0; i < COUNT_OF(numberings); i++) {
        int64_t rank = number_of(record, numberings[i].rank);
        if (!KNOWN(place->rank))
            place->rank = rank;
        /* A script may copy its launcher's rank to RANK, and not the rest. */
        if (!KNOWN(rank) || rank != place->rank)
            continue;
        if (!KNOWN(place->local_rank))
            place->local_rank = number_of(record, numberings[i].local_rank);
        bool is_slurms = i == COUNT_OF(numberings) - 1;
        if (!KNOWN(place->size) && (!is_slurms || is_under_srun(record)))
            place->size = number_of(record, numberings[i].size);
    }
}

/* Called from the inside out. */
static void add_launcher(struct place *place, const char *launcher, const char *job)
{
    if (!place->launcher[0])
        place->launcher = launcher;
    TEXT_JOIN(place->name, " in ", "%s", launcher);
    if (job[0]) {
        TEXT_COPY(place->job, job);
        TEXT_APPEND(place->name, " job %s", place->job);
    }
}

static void add_slurm(const struct opening *record, struct place *place)
{
    add_launcher(place, "Slurm", text_of(record, "SLURM_JOB_ID"));
    if (text_of(record, "SLURM_ARRAY_TASK_ID")[0])
        TEXT_APPEND(place->name, " (%s_%s)", text_of(record, "SLURM_ARRAY_JOB_ID"),
                    text_of(record, "SLURM_ARRAY_TASK_ID"));
    /* The step that mpirun makes for its daemons is none of the user's. */
    if (is_under_srun(record) && !is_under_mpirun(record) && !is_under_mpich(record))
        TEXT_APPEND(place->name, ", step %s", text_of(record, "SLURM_STEP_ID"));
    int64_t requeues = number_of(record, "SLURM_RESTART_COUNT");
    if (requeues > 0)
        TEXT_APPEND(place->name, ", after %" PRId64 " requeue%s", requeues, PLURAL(requeues));
}

struct place place_of(const struct opening *record)
{
    struct place place = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, .launcher = ""};
    read_numbers(record, &place);
    if (is_under_torchrun(record)) {
        const char *id = text_of(record, "TORCHELASTIC_RUN_ID");
        add_launcher(&place, "torchrun", strcmp(id, "none") == 0 ? "" : id);
        place.restarts = number_of(record, "TORCHELASTIC_RESTART_COUNT");
    }
    if (is_under_mpirun(record))
        add_launcher(&place, "Open MPI", text_of(record, "PMIX_NAMESPACE"));
    else if (is_under_mpich(record))
        add_launcher(&place, "MPICH", "");
    if (text_of(record, "SLURM_JOB_ID")[0])
        add_slurm(record, &place);
    return place;
}

/* An agent makes a folder with a random name, and its workers' files are in FOLDER/attempt_N/. */
static uint64_t torchrun_agent(const struct opening *record)
{
    struct line path;
    TEXT_COPY(path.text, text_of(record, "TORCHELASTIC_ERROR_FILE"));
    char *attempt = strstr(path.text, "/attempt_");
    if (!attempt)
        return 0;
    *attempt = '\0';
    return text_hash(TIE_DAEMON, path.text);
}

/* Where a PID namespace hides the proxy, only their times tell launches of one size apart. */
static uint64_t mpich_launch(const struct opening *record, uint64_t job)
{
    static struct scratch scratch;
    char address[80] = "";
    if (record)
        TEXT_COPY(address, text_of(record, MPICH_ADDRESS));
    else
        gather_mpich_address(getpid(), address, sizeof(address), &scratch);
    return text_hash(HASH(record, job, "PMI_SIZE"), address);
}

struct ties ties_of(const struct opening *record)
{
    struct ties ties = {.task = number_of(record, "SLURM_PROCID"),
                        .seat = place_of(record).rank,
                        .started_ns = record ? record->started_ns : UNKNOWN};
    if (record && record->run[0])
        ties.keys[TIE_TREE] = text_hash(TIE_COUNT, record->run);
    uint64_t job = HASH(record, TIE_STEP, "SLURM_JOB_ID", "SLURM_RESTART_COUNT");
    /* srun's port tells apart two clusters, or two lives of one, that give out the same IDs. */
    if (is_under_srun(record))
        ties.keys[TIE_STEP] = HASH(record, job, "SLURM_STEP_ID", "SLURM_SRUN_COMM_PORT");
    uint64_t rendezvous =
        HASH(record, job, "TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE");
    bool has_rendezvous = text_of(record, "MASTER_ADDR")[0] && KNOWN(number_of(record, "RANK"));
    if (is_under_torchrun(record)) {
        ties.keys[TIE_DAEMON] = torchrun_agent(record);
        ties.keys[TIE_MEETING] = has_rendezvous ? rendezvous : 0;
        if (ties.keys[TIE_DAEMON])
            ties.seat = number_of(record, "GROUP_RANK");
    } else if (is_under_mpirun(record) && text_of(record, "PMIX_NAMESPACE")[0]) {
        /* The namespace is made of mpirun's host and PID, which containers repeat. */
        ties.keys[TIE_MEETING] = HASH(record, job, "PMIX_NAMESPACE", "OMPI_COMM_WORLD_SIZE");
        if (text_of(record, "PMIX_SERVER_URI2")[0])
            ties.keys[TIE_DAEMON] = HASH(record, ties.keys[TIE_MEETING], "PMIX_SERVER_URI2");
    } else if (is_under_mpich(record)) {
        ties.keys[TIE_MEETING] = mpich_launch(record, job);
    } else if (has_rendezvous && !(is_under_srun(record) && ties.task == ties.seat)) {
        ties.keys[TIE_MEETING] = rendezvous;
    }
    return ties;
}

void ties_narrow_to_launch(struct ties *ties)
{
    uint64_t *keys = ties->keys;
    uint64_t tree = keys[TIE_TREE];
    if (!keys[TIE_DAEMON])
        keys[TIE_DAEMON] = keys[TIE_STEP] && !keys[TIE_MEETING] ? keys[TIE_STEP] : tree;
    keys[TIE_TREE] = keys[TIE_STEP] = 0;
}
