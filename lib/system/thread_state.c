#include "system/thread_state.h"

#include "base/sys.h"
#include "base/text.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SMALLEST_PAGE_BYTES 4096

/* Which argument names what a system call waits for. */
enum subject {
    NO_SUBJECT,
    FIRST_IS_DESCRIPTOR,
    FIRST_IS_PATH,
    SECOND_IS_PATH,
    FIRST_IS_COUNT, /* of descriptors: with none, the call is a way to sleep */
};

static const struct {
    int number;
    enum subject subject;
    char name[16];
} system_calls[] = {
#define CALL(name, subject)        \
    {                              \
        SYS_##name, subject, #name \
    }
    CALL(read, FIRST_IS_DESCRIPTOR),
    CALL(readv, FIRST_IS_DESCRIPTOR),
    CALL(pread64, FIRST_IS_DESCRIPTOR),
    CALL(write, FIRST_IS_DESCRIPTOR),
    CALL(writev, FIRST_IS_DESCRIPTOR),
    CALL(pwrite64, FIRST_IS_DESCRIPTOR),
    CALL(close, FIRST_IS_DESCRIPTOR),
    CALL(fsync, FIRST_IS_DESCRIPTOR),
    CALL(fdatasync, FIRST_IS_DESCRIPTOR),
    CALL(flock, FIRST_IS_DESCRIPTOR),
    CALL(fcntl, FIRST_IS_DESCRIPTOR),
    CALL(ioctl, FIRST_IS_DESCRIPTOR),
    CALL(getdents64, FIRST_IS_DESCRIPTOR),
    CALL(openat, SECOND_IS_PATH),
    CALL(newfstatat, SECOND_IS_PATH),
    CALL(connect, NO_SUBJECT),
    CALL(accept, NO_SUBJECT),
    CALL(accept4, NO_SUBJECT),
    CALL(recvfrom, NO_SUBJECT),
    CALL(recvmsg, NO_SUBJECT),
    CALL(sendto, NO_SUBJECT),
    CALL(sendmsg, NO_SUBJECT),
    CALL(ppoll, NO_SUBJECT),
    CALL(pselect6, FIRST_IS_COUNT),
    CALL(epoll_pwait, NO_SUBJECT),
    CALL(futex, NO_SUBJECT),
    CALL(nanosleep, NO_SUBJECT),
    CALL(clock_nanosleep, NO_SUBJECT),
    CALL(wait4, NO_SUBJECT),
    CALL(waitid, NO_SUBJECT),
    CALL(rt_sigtimedwait, NO_SUBJECT),
#ifdef SYS_open
    CALL(open, FIRST_IS_PATH),
    CALL(stat, FIRST_IS_PATH),
    CALL(poll, NO_SUBJECT),
    CALL(select, FIRST_IS_COUNT),
    CALL(epoll_wait, NO_SUBJECT),
    CALL(pause, NO_SUBJECT),
#endif
#undef CALL
};

static void read_task_file(int pid, int tid, const char *name, char *text, size_t size)
{
    char path[64];
    TEXT_SET(path, "/proc/%d/task/%d/%s", pid, tid, name);
    sys_read_file(path, text, size);
}

/* A long path keeps its end, which is the telling part. */
static void keep_file(const char *path, struct thread_place *place)
{
    size_t room = sizeof(place->file) - sizeof("...");
    size_t length = strlen(path);
    TEXT_SET(place->file, "%s%s", length > room ? "..." : "",
             path + (length > room ? length - room : 0));
    text_clean(place->file);
}

static void name_descriptor(int pid, int fd, struct thread_place *place)
{
    char link[48];
    char path[1024] = "";
    TEXT_SET(link, "/proc/%d/fd/%d", pid, fd);
    if (readlink(link, path, sizeof(path) - 1) <= 0)
        return;
    /* The kernel's name for these is "pipe:[4127]". */
    if (text_starts_with(path, "pipe:") || text_starts_with(path, "socket:"))
        TEXT_SET(place->file, "a %.*s", (int)strcspn(path, ":"), path);
    else
        keep_file(path, place);
}

static void name_path(int pid, uintptr_t address, struct thread_place *place)
{
    char path[1024] = "";
    /* The text may end just before a page that is not mapped. */
    size_t in_page = SMALLEST_PAGE_BYTES - address % SMALLEST_PAGE_BYTES;
    if (sys_copy_from(pid, path, address, sizeof(path) - 1) ||
        (in_page < sizeof(path) && sys_copy_from(pid, path, address, in_page)))
        keep_file(path, place);
}

/* The text is "NUMBER 0xFIRST 0xSECOND ...", or "running", or has the number -1 outside a call. */
static void read_system_call(int pid, const char *text, struct thread_place *place)
{
    int64_t number = text_read_number(&text);
    const char *second = text[0] ? strchr(text + 1, ' ') : NULL;
    for (size_t i = 0; second && i < COUNT_OF(system_calls); i++) {
        if (system_calls[i].number != number)
            continue;
        enum subject subject = system_calls[i].subject;
        uint64_t first = text_read_hex(text + 1);
        TEXT_COPY(place->system_call,
                  subject == FIRST_IS_COUNT && !first ? "sleep" : system_calls[i].name);
        if (subject == FIRST_IS_DESCRIPTOR)
            name_descriptor(pid, (int)first, place);
        else if (subject == FIRST_IS_PATH || subject == SECOND_IS_PATH)
            name_path(pid, subject == FIRST_IS_PATH ? first : text_read_hex(second + 1), place);
    }
}

bool thread_state_read(int pid, int tid, struct thread_place *place)
{
    char text[128];
    read_task_file(pid, tid, "stat", text, sizeof(text));
    const char *name = strchr(text, '(');
    const char *end = strrchr(text, ')');
    if (!name || !end || end < name || !end[1] || strchr("ZX", end[2]))
        return false;
    place->tid = tid;
    TEXT_SET(place->name, "%.*s", (int)(end - name - 1), name + 1);
    text_clean(place->name);
    TEXT_SET(place->state, "%c", end[2]);
    if (end[2] == 'R')
        return true;
    read_task_file(pid, tid, "syscall", text, sizeof(text));
    read_system_call(pid, text, place);
    if (end[2] == 'D' || !place->system_call[0])
        read_task_file(pid, tid, "wchan", place->wait_channel, sizeof(place->wait_channel));
    if (strcmp(place->wait_channel, "0") == 0)
        place->wait_channel[0] = '\0';
    return true;
}
