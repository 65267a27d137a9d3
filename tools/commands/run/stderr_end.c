#include "commands/run/stderr_end.h"

#include "job/ending.h"
#include "system/secrets.h"
#include "util/common.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* It fits one record, with its NUL. */
#define END_BYTES (CUWHY_MAX_PAYLOAD - 8)

static int64_t start_offset = UNKNOWN;

static int64_t size_of_stderr(void)
{
    struct stat status;
    return fstat(STDERR_FILENO, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : UNKNOWN;
}

void stderr_end_prepare(void)
{
    start_offset = size_of_stderr();
}

static char *mask(char *raw, size_t bytes)
{
    char *text = allocate(END_BYTES);
    size_t used = 0;
    /* A progress bar's line has no end, and the message would be lost behind it. */
    for (size_t i = 0; i < bytes; i++)
        raw[i] = raw[i] == '\r' || raw[i] == '\0' ? '\n' : raw[i];
    for (const char *line = raw; line && used + 2 < END_BYTES; line = text_next_line(line)) {
        secrets_append_line(line, "", text + used, END_BYTES - used - 1);
        size_t length = strlen(text + used);
        used += length;
        if (length)
            text[used++] = '\n';
    }
    return text;
}

static char *read_masked(void)
{
    int64_t size = size_of_stderr();
    /* The descriptor itself is open only for writing. */
    int fd = KNOWN(start_offset) && size > 0 ? open("/proc/self/fd/2", O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    char *raw = allocate(END_BYTES);
    int64_t from = max_of(size < start_offset ? 0 : start_offset, size - (END_BYTES - 2));
    int64_t bytes = max_of(pread(fd, raw, size - from, from), 0);
    close(fd);
    /* Half a line may have half a secret, which could not be recognized. */
    char *whole = from > start_offset ? raw + strcspn(raw, "\r\n") : raw;
    char *text = mask(whole, raw + bytes - whole);
    free(raw);
    return text;
}

char *stderr_end_read(const struct run *run)
{
    char *text = read_masked();
    if (text && run_needs_stderr(run, text))
        return text;
    free(text);
    return NULL;
}

void stderr_end_put_record(FILE *stream, const char *text)
{
    struct cuwhy_record *record = allocate(sizeof(*record) + CUWHY_MAX_PAYLOAD);
    size_t bytes = strlen(text) + 1;
    memcpy(record + 1, text, bytes);
    fwrite(record, cuwhy_record_seal(record, CUWHY_RECORD_STDERR, bytes), 1, stream);
    free(record);
}
