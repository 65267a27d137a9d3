#include "system/storage.h"

#include "base/sys.h"
#include "base/text.h"
#include "diagnosis/storage.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Small enough for a signal's stack. A longer path loses its end, and keeps its file system. */
#define PATH_BYTES 512

static bool go_to_parent(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash || !path[1])
        return false;
    slash[slash == path] = '\0';
    return true;
}

/* Replaces the path by that of its nearest part that exists, with no links in it. */
static bool resolve(char *path)
{
    int fd = sys_open(path, O_PATH, 0);
    while (fd < 0 && go_to_parent(path))
        fd = sys_open(path, O_PATH, 0);
    if (fd < 0)
        return false;
    char link[32];
    TEXT_SET(link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_BYTES - 1);
    sys_close(fd);
    if (length > 0)
        path[length] = '\0';
    return path[0] == '/';
}

static void measure(const char *name, size_t length, struct storage_evidence *storage)
{
    char path[PATH_BYTES];
    TEXT_SET(path, "%s%.*s", name[0] == '/' ? "" : "./", (int)length, name);
    struct statfs figures;
    struct stat file;
    struct stat above;
    if (!resolve(path) || statfs(path, &figures) != 0 || sys_stat(path, &file) != 0)
        return;
    /* An image, such as Apptainer's, has nothing free, and refuses a write in other words. */
    if (figures.f_flags & ST_RDONLY)
        return;
    storage->total_bytes = saturating_product(figures.f_blocks, figures.f_bsize);
    storage->free_bytes = saturating_product(figures.f_bavail, figures.f_bsize);
    /* Some, such as btrfs, don't count inodes. */
    storage->free_files = figures.f_files ? saturating_product(figures.f_ffree, 1) : UNKNOWN;
    do
        TEXT_COPY(storage->mount, path);
    while (go_to_parent(path) && sys_stat(path, &above) == 0 && above.st_dev == file.st_dev);
}

/* A failed write() has no path. Programs write to these places, so a full one is taken. */
static void find_full(struct storage_evidence *storage)
{
    const char *places[] = {".", getenv("TMPDIR"), "/tmp", SHM_PATH, getenv("HOME")};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct storage_evidence found = *storage;
        if (places[i])
            measure(places[i], strlen(places[i]), &found);
        if (storage_is_full(&found)) {
            *storage = found;
            return;
        }
    }
}

/* Python ends an OSError with its path in quotes; of "'from' -> 'to'", the last is written to. */
static const char *quoted_path(const char *message, size_t *length)
{
    const char *end = strrchr(message, '\'');
    const char *start = end && !end[1] ? memrchr(message, '\'', end - message) : NULL;
    if (!start || start - message < 2 || start[-1] != ' ' || !strchr(":>", start[-2]))
        return NULL;
    *length = end - start - 1;
    return start + 1;
}

static void follow_exception(const struct exception *exception, struct storage_evidence *storage)
{
    enum storage_error error = exception ? storage_error_of(exception) : STORAGE_NO_ERROR;
    if (error == STORAGE_NO_ERROR)
        return;
    size_t length;
    const char *path = quoted_path(exception->message, &length);
    if (error >= STORAGE_BUS_ERROR)
        measure(SHM_PATH, strlen(SHM_PATH), storage);
    else if (path)
        measure(path, length, storage);
    else if (error != STORAGE_QUOTA)
        find_full(storage);
}

void gather_storage_of_exception(struct exception_evidence *exception)
{
    follow_exception(storage_exception_of(exception->chain, exception->chain_count),
                     &exception->storage);
}

static bool measure_if_faulted(char *line, void *context)
{
    struct signal_evidence *signal = context;
    char *rest;
    uint64_t start = strtoull(line, &rest, 16);
    uint64_t end = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;
    if ((uint64_t)signal->address < start || (uint64_t)signal->address >= end)
        return false;
    /* A mapping that is private or read-only takes no room: its file was cut short. */
    const char *path = strchr(rest, '/');
    if (path && text_starts_with(rest, " rw-s") && !text_starts_with(path, "/memfd:"))
        measure(path, strlen(path), &signal->storage);
    return true;
}

void gather_storage_of_signal(struct signal_evidence *signal)
{
    char buffer[2 * PATH_BYTES];
    if (signal->number == SIGBUS && signal->code == BUS_ADRERR)
        sys_find_line("/proc/self/maps", buffer, sizeof(buffer), measure_if_faulted, signal);
    else
        follow_exception(&signal->thrown, &signal->storage);
}
