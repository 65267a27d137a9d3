#include "commands/run/listener.h"

#include "base/sys.h"
#include "job/untraced.h"
#include "system/xid_board.h"
#include "util/common.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MEMFD_CLOSE_ON_EXEC 1
#define EVENT_TYPE_XID 8
#define NVML_TIMEOUT 10
/* NVML can't wait for a descriptor of ours too, so the end of the run is polled for. */
#define PERIOD_MS 100
/* A listener that is stuck in the driver is waited for no longer than this. */
#define PATIENCE_NS SECOND_NS
/* An Xid that ended a process may be posted after the last record of its trace. */
#define AFTER_END_NS (5 * SECOND_NS)

struct nvml_event {
    void *device;
    uint64_t type;
    uint64_t number;
    unsigned instances[2];
};

struct gpu {
    void *handle;
    char uuid[96];
};

static struct xid_board *board;
static pid_t listener;
static int runner_end = -1;

/* For the functions that take at most three words. */
static int nvml(const char *name, uintptr_t first, uintptr_t second, uintptr_t third)
{
    static void *library;
    if (!library)
        library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    int (*function)(uintptr_t, uintptr_t, uintptr_t) = library ? dlsym(library, name) : NULL;
    return function ? function(first, second, third) : UNKNOWN;
}
#define NVML(name, a, b, c) nvml(name, (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c))

/* The UUIDs are read now, as a GPU that has fallen off the bus won't tell its own. */
static size_t register_gpus(void *set, struct gpu *gpus)
{
    unsigned count = 0;
    size_t registered = 0;
    NVML("nvmlDeviceGetCount_v2", &count, 0, 0);
    for (unsigned i = 0; i < count && registered < DEVICE_LIMIT; i++) {
        struct gpu *gpu = &gpus[registered];
        registered += NVML("nvmlDeviceGetHandleByIndex_v2", i, &gpu->handle, 0) == 0 &&
                      NVML("nvmlDeviceGetUUID", gpu->handle, gpu->uuid, sizeof(gpu->uuid)) == 0 &&
                      NVML("nvmlDeviceRegisterEvents", gpu->handle, EVENT_TYPE_XID, set) == 0;
    }
    return registered;
}

static bool is_readable(int socket, int wait_ms)
{
    return poll(&(struct pollfd){socket, POLLIN, 0}, 1, wait_ms) > 0;
}

static void listen_until_hangup(int socket)
{
    static struct gpu gpus[DEVICE_LIMIT];
    void *set;
    if (NVML("nvmlInit_v2", 0, 0, 0) != 0 || NVML("nvmlEventSetCreate", &set, 0, 0) != 0)
        return;
    size_t count = register_gpus(set, gpus);
    board->is_listening = count > 0;
    while (count > 0) {
        bool is_over = is_readable(socket, 0);
        struct nvml_event event = {0};
        int status = NVML("nvmlEventSetWait_v2", set, &event, is_over ? 0 : PERIOD_MS);
        for (size_t i = 0; status == 0 && i < count; i++) {
            if (gpus[i].handle == event.device && event.type == EVENT_TYPE_XID)
                xid_board_post(board, gpus[i].uuid, (int64_t)event.number);
        }
        if (status != 0 && is_over)
            return;
        /* With one GPU lost, each wait may fail at once, and the others still have events. */
        if (status != 0 && status != NVML_TIMEOUT)
            is_readable(socket, PERIOD_MS);
    }
}

static void close_inherited(const char *name, void *kept)
{
    int fd = (int)text_read_number(&name);
    /* What closes on exec is the runner's own, as is the folder that is being listed. */
    if (fd > STDERR_FILENO && fd != *(int *)kept && !(fcntl(fd, F_GETFD) & FD_CLOEXEC))
        close(fd);
}

/* It keeps none of the job's descriptors, so that no reader of a pipe waits for it. */
static void become_listener(int socket, pid_t runner)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "xid-listener");
    prctl(PR_SET_DUMPABLE, 0);
    socket = fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    sys_each_entry("/proc/self/fd", close_inherited, &socket);
    if (getppid() == runner) {
        listen_until_hangup(socket);
        /* Also without NVML: its SIGCHLD could swallow one that is meant for the job. */
        is_readable(socket, -1);
    }
    _exit(EXIT_SUCCESS);
}

/* The descriptor stays open, for the shim to find. */
static struct xid_board *make_board(void)
{
    int fd = (int)syscall(SYS_memfd_create, XID_BOARD_NAME, MEMFD_CLOSE_ON_EXEC);
    int high = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    /* Written, as growing it beyond a limit on file sizes would raise a signal. */
    static const struct xid_board empty;
    if (!sys_write(high, &empty, sizeof(empty), 0))
        return NULL;
    void *pages = mmap(NULL, sizeof(empty), PROT_READ | PROT_WRITE, MAP_SHARED, high, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void listener_start(void)
{
    int ends[2];
    board = make_board();
    if (!board || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    pid_t runner = getpid();
    listener = fork();
    if (listener == 0) {
        close(ends[0]);
        become_listener(ends[1], runner);
    }
    close(ends[1]);
    runner_end = ends[0];
}

/* Also true if the supervisor has reaped it, when its PID may be another's by now. */
static bool ends_within(int64_t wait_ns)
{
    int64_t deadline_ns = sys_now_ns() + wait_ns;
    while (waitpid(listener, NULL, WNOHANG) == 0) {
        if (sys_now_ns() >= deadline_ns)
            return false;
        sys_sleep_ns(MILLISECOND_NS);
    }
    return true;
}

void listener_end(bool drains)
{
    close(runner_end);
    if (listener > 0 && !ends_within(drains && board->is_listening ? PATIENCE_NS : 0)) {
        kill(listener, SIGKILL);
        ends_within(PATIENCE_NS);
    }
}

void listener_put_record(FILE *stream, const struct process *process)
{
    struct xid_evidence xids = {.count = 0};
    for (size_t i = 0; board && i < ACCOUNT_COUNT; i++) {
        const struct device *device = process->devices[i];
        if (device)
            xid_board_select(board, device->record.uuid, device->record.ordinal,
                             process->record.started_ns, &xids);
    }
    while (xids.count > 0 && process_is_complete(process) &&
           xids.events[xids.count - 1].time_ns > process->last_ns + AFTER_END_NS)
        xids.count--;
    if (xids.count > 0)
        untraced_put_record(stream, CUWHY_RECORD_XIDS, &xids);
}
