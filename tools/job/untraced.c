#include "job/untraced.h"

#include "base/sys.h"
#include "format/notice.h"
#include "format/record_kinds.h"
#include "util/common.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static struct owned_fd listener;

void untraced_listen(const char *run)
{
    struct sockaddr_un address;
    socklen_t length = notice_address(&address, run);
    /* With a standard stream closed, the socket must not take its number. */
    if (owned_fd_adopt_low(&listener, socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)) &&
        bind(listener.number, (struct sockaddr *)&address, length) != 0)
        owned_fd_close(&listener);
}

bool untraced_was_noticed(void)
{
    char byte;
    return listener.number && recv(listener.number, &byte, 1, MSG_DONTWAIT | MSG_PEEK) >= 0;
}

void untraced_put_record(FILE *stream, enum cuwhy_record_type type, const void *object)
{
    struct {
        struct cuwhy_record header;
        uint8_t payload[4096];
    } record;
    size_t bytes = fields_encode(record_kind_of(type)->fields, object, record.payload,
                                 sizeof(record.payload) - 8);
    fwrite(&record, cuwhy_record_seal(&record.header, type, bytes), 1, stream);
}

static void remove_mark(const char *folder, const char *name)
{
    char *path = format_text("%s/%s", folder, name);
    unlink(path);
    free(path);
}

int64_t untraced_empty_mark_ns(const char *name)
{
    if (!text_starts_with(name, UNTRACED_EMPTY_PREFIX))
        return UNKNOWN;
    const char *digits = name + strlen(UNTRACED_EMPTY_PREFIX);
    return *digits && !digits[strspn(digits, "0123456789")] ? strtoll(digits, NULL, 10) : UNKNOWN;
}

void untraced_unmark(const char *folder)
{
    remove_mark(folder, UNTRACED_NAME);
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (KNOWN(untraced_empty_mark_ns(entry->d_name)))
            remove_mark(folder, entry->d_name);
    }
    closedir(entries);
}

static int create_mark(const char *folder, const char *name)
{
    char *path = format_text("%s/%s", folder, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    free(path);
    return fd;
}

static bool write_trace(const char *folder, const char *name, const char *records, size_t bytes)
{
    int fd = create_mark(folder, name);
    if (fd < 0)
        return false;
    struct cuwhy_trace_header header = {CUWHY_TRACE_MAGIC, CUWHY_TRACE_VERSION, sizeof(header), 0,
                                        0};
    bool is_whole = sys_write(fd, &header, sizeof(header), -1) && sys_write(fd, records, bytes, -1);
    if (close(fd) == 0 && is_whole)
        return true;
    remove_mark(folder, name);
    return false;
}

void untraced_write_first(const char *folder, const char *records, size_t bytes)
{
    char *path = format_text("%s/", folder);
    sys_make_folders(path);
    free(path);
    untraced_unmark(folder);
    char name[64];
    TEXT_SET(name, "run-%d" CUWHY_TRACE_SUFFIX, getpid());
    write_trace(folder, name, records, bytes);
}

void untraced_mark(const char *folder, int64_t time_ns, const char *records, size_t bytes)
{
    untraced_unmark(folder);
    if (bytes && write_trace(folder, UNTRACED_NAME, records, bytes))
        return;
    char name[64];
    TEXT_SET(name, UNTRACED_EMPTY_PREFIX "%" PRId64, time_ns);
    int fd = create_mark(folder, name);
    if (fd >= 0)
        close(fd);
}
