#include "commands/run/launch.h"

#include "base/sys.h"
#include "commands/run/hang_watch.h"
#include "commands/run/listener.h"
#include "commands/run/preload.h"
#include "commands/run/supervise.h"
#include "cuwhy/cuwhy.h"
#include "util/common.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHIM_NAME "libcuwhy.so"
/* As shells have them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_BY_SIGNAL 128

static void append_to_variable(const char *name, const char *value)
{
    const char *before = getenv(name);
    char *joined = before && before[0] ? format_text("%s:%s", before, value) : need(strdup(value));
    setenv(name, joined, 1);
    free(joined);
}

char *launch_own_path(void)
{
    /* Run as an argument of the loader, we have no interpreter, and the kernel names the loader. */
    if (!getauxval(AT_BASE))
        return realpath(program_invocation_name, NULL);
    char *self = realpath("/proc/self/exe", NULL);
    return self ? self : realpath((const char *)getauxval(AT_EXECFN), NULL);
}

static bool is_readable(const char *path)
{
    return access(path, R_OK) == 0;
}

static char *find_shim(void)
{
    static const char *const places[] = {".",      "../lib/cuwhy",   "../libexec/cuwhy",
                                         "../lib", "../lib64/cuwhy", "../lib64"};
    char *self = launch_own_path();
    char *shim = NULL;
    for (size_t i = 0; self && !shim && i < COUNT_OF(places); i++) {
        char *path =
            format_text("%.*s%s/" SHIM_NAME, (int)(text_base_name(self) - self), self, places[i]);
        shim = realpath(path, NULL);
        free(path);
    }
    const char *folders = getenv("LD_LIBRARY_PATH");
    if (!shim && folders && folders[0]) {
        char *path = search_folders(folders, SHIM_NAME, is_readable);
        shim = path ? realpath(path, NULL) : NULL;
        free(path);
    }
    if (!shim)
        complain("can't find " SHIM_NAME " beside %s, in ../lib/cuwhy from there, or along "
                 "LD_LIBRARY_PATH; put it in one of them, or name it in LD_PRELOAD",
                 self ? self : "cuwhy");
    free(self);
    return shim;
}

bool launch_preload_shim(void)
{
    /* A second copy would see every call twice. Only the loader knows if the entry is any good. */
    const char *preload = getenv("LD_PRELOAD");
    if (preload && preload[0] && cuwhy_is_loaded())
        return true;
    char *shim = find_shim();
    bool usable = shim && !strpbrk(shim, ":;");
    if (shim && !usable) {
        complain("the loader can't take %s, as its path has a colon or a semicolon", shim);
    } else if (usable) {
        /* It goes last, as a sanitizer's runtime must come first. LD_PRELOAD is split at blanks,
         * and LD_LIBRARY_PATH is not. */
        bool has_blank = strchr(shim, ' ');
        append_to_variable("LD_PRELOAD", has_blank ? text_base_name(shim) : shim);
        shim[text_base_name(shim) - shim] = '\0';
        if (has_blank)
            append_to_variable("LD_LIBRARY_PATH", shim);
    }
    free(shim);
    return usable;
}

static bool is_binary(const char *path)
{
    char magic[SELFMAG] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        sys_read_at(fd, magic, sizeof(magic), 0);
        close(fd);
    }
    return memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static void become(char **command, pid_t parent)
{
    /* SIGKILL can't be passed on, so the kernel does that. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_CANNOT_RUN);
    /* execvp would hand another architecture's binary to sh, as if it were a script. */
    char *path = find_program(command[0]);
    if (path && is_binary(path))
        execv(path, command);
    else
        execvp(command[0], command);
    int error = errno;
    complain("can't run %s: %s", command[0], strerror(error));
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int launch_and_wait(char **command, pid_t *pid)
{
    preload_warn_if_futile(command);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    sighandler_t child_handler = signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid();
    int signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    int gate[2];
    *pid = signals >= 0 && pipe2(gate, O_CLOEXEC) == 0 ? fork() : -1;
    if (*pid < 0) {
        complain("can't run %s: %s", command[0], strerror(errno));
        return W_EXITCODE(EXIT_CANNOT_RUN, 0);
    }
    /* The witness is forked second, so that it sees no signal that the job missed. The job waits at
     * the gate until then, so that it handles none that the witness missed. */
    if (*pid == 0) {
        close(gate[1]);
        poll(&(struct pollfd){gate[0], POLLIN, 0}, 1, -1);
        signal(SIGCHLD, child_handler);
        sigprocmask(SIG_SETMASK, &before, NULL);
        become(command, parent);
    }
    close(gate[0]);
    struct witness witness = witness_start(*pid);
    close(gate[1]);
    listener_start();
    hang_watch_start();
    int status = supervise(*pid, signals, witness);
    listener_end(status != 0);
    close(signals);
    return status;
}

int launch_end_like(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    fflush(NULL);
    prctl(PR_SET_DUMPABLE, 0); /* the core worth having is the command's */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    /* PID 1 is immune to its own signals. */
    return EXIT_BY_SIGNAL + number;
}
