#include "watch/alarm.h"

#include "base/log.h"
#include "base/sys.h"
#include "core/lock.h"
#include "core/process.h"
#include "cuda/variables.h"
#include "diagnosis/text/printout.h"
#include "format/hang_request.h"
#include "system/job_relatives.h"
#include "trace/writer.h"
#include "track/collectives.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A runner that has not answered by then is gone, or sees another folder. */
#define ANSWER_NS (60 * SECOND_NS)
#define ANSWER_HANGS 30
/* A rank that only waits lets one that knows more go first. */
#define DEFERENCE_NS (2 * SECOND_NS)
#define CLAIM_LIMIT 10000
/* What the holder of a claim writes in it, for the job's other processes. */
#define CLAIM_ENDS 'e'
#define CLAIM_WAITS 'w'

enum turn {
    TURN_UNCLAIMED,
    TURN_WITH_RUNNER,
    TURN_EXCUSED, /* the runner has found that this wait is no hang so far */
    TURN_SAID,
};

static uint64_t job_key;
static bool has_launcher;
static char run[sizeof(((struct process_record *)0)->run)]; /* empty without a runner */
static char own_name[128];
static char claim_path[PATH_MAX]; /* these two are empty without a trace */
static char request_path[PATH_MAX];
static char folder[PATH_MAX];
static atomic_int turn;
/* These count from the start of the standstill. */
static int64_t excused_ns;
static int64_t answer_due_ns;
static int64_t next_claim_ns;

/* What tells one launch from another, the innermost launcher first. It needs the first two. */
static const char *const launches[][5] = {
    {"MASTER_ADDR", "WORLD_SIZE", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "SLURM_JOB_ID"},
    {"PMIX_NAMESPACE", "OMPI_COMM_WORLD_SIZE", "SLURM_JOB_ID"},
    {MPICH_ADDRESS, "PMI_SIZE"},
    {"SLURM_SRUN_COMM_PORT", "SLURM_STEP_ID", "SLURM_JOB_ID"},
};

/* 0 without a launcher. */
static uint64_t launch_key(const struct process_record *process)
{
    struct variables variables = {process->variables, process->variable_count};
    for (size_t i = 0; i < COUNT_OF(launches); i++) {
        const char *const *names = launches[i];
        const char *address = variables_get(variables, names[0]);
        if (!address || !variables_get(variables, names[1]))
            continue;
        /* Jobs on different hosts, or in different containers, may all meet at this address. */
        bool is_local = text_starts_with(address, "127.") || strcmp(address, "localhost") == 0 ||
                        strcmp(address, "::1") == 0 || strcmp(address, "0.0.0.0") == 0;
        uint64_t key = text_hash(1, is_local ? process->pid_space : "");
        for (size_t at = 0; at < COUNT_OF(launches[i]) && names[at]; at++) {
            const char *value = variables_get(variables, names[at]);
            key = text_hash(key + 1, value ? value : "");
        }
        return key;
    }
    return 0;
}

void alarm_prepare(const struct process_record *process)
{
    job_key = launch_key(process);
    has_launcher = job_key != 0;
    if (!has_launcher)
        job_key = text_hash(1, process->run);
    TEXT_COPY(run, secure_getenv(RUN_PID_VARIABLE) ? process->run : "");
    TEXT_SET(own_name, "pid %" PRId64 " on %s", process->pid, process->host);
    claim_path[0] = request_path[0] = folder[0] = '\0';
    turn = TURN_UNCLAIMED;
    next_claim_ns = excused_ns = 0;
}

static bool exists(const char *path)
{
    struct stat status;
    return sys_lstat(path, &status) == 0;
}

static bool make_file(const char *path)
{
    int fd = sys_open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd >= 0)
        sys_close(fd);
    return fd >= 0;
}

static bool remove_file(const char *path)
{
    return syscall(SYS_unlinkat, AT_FDCWD, path, 0) == 0;
}

static char first_letter(const char *path)
{
    char text[2];
    return sys_read_file(path, text, sizeof(text)) > 0 ? text[0] : '\0';
}

static void write_in_claim(char letter)
{
    int fd = sys_open(claim_path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    if (fd < 0)
        return;
    sys_write(fd, &letter, 1, 0);
    sys_close(fd);
}

/* A job that ended while it hung leaves its claim, and the next may have the same key. That one's
 * processes all find the same name to be the first that is free, with no clock to compare. */
void alarm_find_claim(void)
{
    const char *trace = trace_path();
    if (!trace || !process_settings()->hang_ns)
        return;
    TEXT_SET(folder, "%.*s", (int)(text_base_name(trace) - trace - 1), trace);
    hang_request_path(request_path, folder, run);
    int number = 0;
    do
        TEXT_SET(claim_path, "%s/.hang-%016" PRIx64 "-%d", folder, job_key, number);
    while (exists(claim_path) && ++number < CLAIM_LIMIT);
}

static void say_own_verdict(const struct watch_record *record)
{
    static struct evidence evidence;
    static struct verdict verdict;
    static char text[PRINTOUT_BYTES];
    fields_clear(evidence_fields, &evidence);
    evidence.trigger = TRIGGER_HANG;
    evidence.hang = record->hang;
    collectives_describe_wait(&evidence.wait, &evidence.site);
    diagnose(&evidence, &verdict);
    text[0] = '\0';
    struct printout printout = {text, sizeof(text), .colour = log_wants_colour()};
    printout_hang(&printout, &verdict, own_name);
    if (folder[0])
        printout_more(&printout, folder);
    log_write(text);
}

static bool can_ask_runner(void)
{
    lock_acquire();
    bool is_traced = trace_takes_failures();
    lock_release();
    return run[0] && is_traced;
}

/* A claim may be given up while this process still stands, so it tries again now and then. With no
 * folder to agree in, each process speaks for itself. */
static void try_claim(const struct watch_record *record, int64_t hang_ns)
{
    int64_t deference_ns = record->state == WATCH_IN_KERNEL ? 0 : min_of(DEFERENCE_NS, hang_ns / 2);
    if (record->lasted_ns < max_of(next_claim_ns, hang_ns + deference_ns))
        return;
    next_claim_ns = record->lasted_ns + hang_ns;
    if (turn == TURN_UNCLAIMED && !make_file(claim_path) && errno == EEXIST)
        return;
    if (can_ask_runner() && make_file(request_path)) {
        answer_due_ns =
            record->lasted_ns + min_of(hang_ns, ANSWER_NS / ANSWER_HANGS) * ANSWER_HANGS;
        turn = TURN_WITH_RUNNER;
    } else {
        say_own_verdict(record);
        turn = TURN_SAID;
    }
}

static void await_runner(const struct watch_record *record, int64_t hang_ns)
{
    if (first_letter(request_path) && remove_file(request_path)) {
        write_in_claim(CLAIM_WAITS);
        next_claim_ns = record->lasted_ns + hang_ns;
        atomic_compare_exchange_strong(&turn, &(int){TURN_WITH_RUNNER}, TURN_EXCUSED);
        return;
    }
    if (record->lasted_ns < answer_due_ns && exists(request_path))
        return;
    if (remove_file(request_path))
        say_own_verdict(record);
    atomic_compare_exchange_strong(&turn, &(int){TURN_WITH_RUNNER}, TURN_SAID);
}

/* The rank that the others wait for is never overdue, but it has been quiet for about as long.
 * Without a launcher, a quiet process may be another experiment of the same script. One that is
 * overdue doesn't wait for ever, as the process whose turn it is may have died. */
static bool follows_to_end(const struct watch_record *record, int64_t hang_ns)
{
    bool is_overdue = record->is_overdue > 0;
    if (!is_overdue && (!has_launcher || record->lasted_ns < hang_ns / 2))
        return false;
    char letter = first_letter(claim_path);
    if (letter == CLAIM_WAITS)
        excused_ns = record->lasted_ns;
    return letter == CLAIM_ENDS ||
           (is_overdue && record->lasted_ns - excused_ns - hang_ns > 2 * ANSWER_NS);
}

bool alarm_watch(const struct watch_record *record)
{
    const struct settings *settings = process_settings();
    if (record->is_overdue <= 0)
        next_claim_ns = excused_ns = 0;
    else if (turn == TURN_UNCLAIMED || turn == TURN_EXCUSED)
        try_claim(record, settings->hang_ns);
    else if (turn == TURN_WITH_RUNNER)
        await_runner(record, settings->hang_ns);
    if (!settings->hang_exit || !settings->hang_ns)
        return false;
    if (turn != TURN_SAID)
        return turn == TURN_UNCLAIMED && follows_to_end(record, settings->hang_ns);
    log_line("ending the job, as --hang-exit (CUWHY_HANG_EXIT) asks; a launcher will blame "
             "whichever rank exits first");
    write_in_claim(CLAIM_ENDS);
    return true;
}

void alarm_take_back(int64_t lasted_ns)
{
    enum turn was = atomic_exchange(&turn, TURN_UNCLAIMED);
    if (was == TURN_UNCLAIMED)
        return;
    if (was == TURN_SAID || (was == TURN_WITH_RUNNER && !remove_file(request_path)))
        log_line("that was no hang: GPU work went on after %s", DURATION(lasted_ns));
    remove_file(claim_path);
}
