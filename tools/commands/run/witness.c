#include "commands/run/witness.h"

#include "base/sys.h"
#include "commands/run/launch.h"
#include "system/procfs.h"
#include "util/common.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WITNESS_NAME "signal-witness"
/* Only its parent is told when a process goes on, so a stopped job is polled. */
#define WATCH_PERIOD_MS 100

enum request {
    REQUEST_REPORT,
    REQUEST_WATCH,
    REQUEST_REST
};

/* pkill, killall and pidof choose by name, command line or executable. If one that means cuwhy hit
 * the witness too, the job would never get the signal. So the witness shares none of the three: the
 * loader runs it, from a descriptor. */
static void become_witness(int socket, pid_t job)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    char *self = launch_own_path();
    int program = self ? open(self, O_RDONLY | O_CLOEXEC) : -1;
    char *path = format_text("/proc/self/fd/%d", fcntl(program, F_DUPFD, STDERR_FILENO + 1));
    dup2(fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), STDIN_FILENO);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    unsetenv("LD_PRELOAD");
    Dl_info loader;
    bool has_loader = dladdr((void *)getauxval(AT_BASE), &loader);
    execl(has_loader ? loader.dli_fname : "/proc/self/exe", WITNESS_NAME, path, WITNESS_COMMAND,
          format_text("%d", job), NULL);
    _exit(EXIT_FAILURE);
}

struct witness witness_start(pid_t job)
{
    struct witness none = {.socket = -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return none;
    pid_t pid = fork();
    if (pid == 0)
        become_witness(ends[1], job);
    close(ends[1]);
    if (pid > 0)
        return (struct witness){.pid = pid, .socket = ends[0]};
    close(ends[0]);
    return none;
}

static bool request(const struct witness *witness, char what)
{
    return send(witness->socket, &what, 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

void witness_ask(struct witness *witness)
{
    witness->unanswered += request(witness, REQUEST_REPORT);
}

void witness_watch_job(struct witness *witness, bool is_stopping)
{
    request(witness, is_stopping ? REQUEST_WATCH : REQUEST_REST);
}

bool witness_read(struct witness *witness, struct signalfd_siginfo *info)
{
    while (witness->socket >= 0) {
        ssize_t bytes = recv(witness->socket, info, sizeof(*info), MSG_DONTWAIT);
        if (bytes < 0 && errno == EAGAIN)
            break;
        if (bytes != sizeof(*info))
            witness_end(witness);
        else if (info->ssi_signo)
            return true;
        else
            witness->unanswered--;
    }
    return false;
}

void witness_end(struct witness *witness)
{
    if (witness->pid) {
        kill(witness->pid, SIGKILL);
        waitpid(witness->pid, NULL, 0);
    }
    if (witness->socket >= 0)
        close(witness->socket);
    *witness = (struct witness){.socket = -1};
}

/* Stopped by a signal, or held by a debugger. */
static bool is_stopped(pid_t pid)
{
    char text[512];
    char path[32];
    TEXT_SET(path, "/proc/%d/stat", pid);
    sys_read_file(path, text, sizeof(text));
    struct process_stat stat;
    return procfs_parse_stat(text, &stat) && (stat.state == 'T' || stat.state == 't');
}

int witness_main(int argc, char **argv)
{
    const char *argument = argc == 2 ? argv[1] : "";
    pid_t job = (pid_t)text_read_number(&argument);
    pid_t runner = getppid();
    sigset_t all;
    sigfillset(&all);
    int signals = signalfd(-1, &all, SFD_NONBLOCK);
    if (job <= 0 || signals < 0)
        return EXIT_BAD_INPUT;
    prctl(PR_SET_NAME, WITNESS_NAME);
    struct pollfd inputs[] = {{STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}};
    for (bool is_watching = false;;) {
        /* SIGCONT discards pending stop signals, so a runner that is awake must not get one. */
        if (poll(inputs, COUNT_OF(inputs), is_watching ? WATCH_PERIOD_MS : -1) == 0 &&
            !is_stopped(job) && is_stopped(runner))
            kill(runner, SIGCONT);
        char what = -1;
        if (inputs[0].revents && recv(STDIN_FILENO, &what, 1, 0) != 1)
            return 0;
        struct signalfd_siginfo info;
        while (read(signals, &info, sizeof(info)) == sizeof(info))
            send(STDIN_FILENO, &info, sizeof(info), MSG_NOSIGNAL);
        if (what == REQUEST_REPORT)
            send(STDIN_FILENO, &(struct signalfd_siginfo){0}, sizeof(info), MSG_NOSIGNAL);
        else if (inputs[0].revents)
            is_watching = what == REQUEST_WATCH;
    }
}
