/* Any bytes as traces, a new one at each magic number: loaded, rendered in every form, and the
 * first compared with the last. */
#include "commands/commands.h"
#include "commands/diff/diff.h"
#include "util/common.h"
#include "views/export/export.h"
#include "views/export/prometheus.h"
#include "views/html/html.h"
#include "views/top/top.h"
#include "views/views.h"

#include <getopt.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define FILE_LIMIT 4
#define MAGIC_BYTES 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A mutated record would only ever be skipped as damage. One whose checksum has its lowest four
 * bits clear and is wrong stays so, which keeps the way over damage in reach. */
static void reseal(char *bytes, size_t size)
{
    size_t at = sizeof(struct cuwhy_trace_header);
    while (at + sizeof(struct cuwhy_record) <= size) {
        struct cuwhy_record *record = (struct cuwhy_record *)(bytes + at);
        size_t payload_bytes = record->words * sizeof(uint64_t);
        at += sizeof(*record) + payload_bytes;
        if (at <= size && record->checksum % 16)
            cuwhy_record_seal(record, record->type, payload_bytes);
    }
}

static int file_of(const uint8_t *data, size_t size)
{
    char *bytes = allocate(size);
    memcpy(bytes, data, size);
    reseal(bytes, size);
    int fd = memfd_create("trace", 0);
    if (write(fd, bytes, size) != (ssize_t)size)
        abort();
    free(bytes);
    return fd;
}

static void render_all(const struct runs *runs)
{
    render_text(runs, false);
    render_text(runs, true);
    render_json(runs);
    html_write(runs, "-");
    perfetto_write(runs, stdout);
    for (enum folded_moment moment = AT_PEAK; moment <= AT_END; moment++) {
        struct folded_choice choice = {moment, UNKNOWN};
        if (folded_check(runs, choice))
            folded_write(runs, choice, stdout);
    }
}

static void render_live(char *const *paths, size_t count)
{
    struct live live;
    struct sheet sheet = {.width = 80};
    live_open(&live, paths, count, 1);
    top_draw_overview(&sheet, &live, (struct top_choices){ORDER_BY_GROWTH, true});
    if (live.run_count)
        top_draw_detail(&sheet, &live, live.runs->processes->key);
    sheet_clear(&sheet);
    prometheus_write(&live, stdout);
    live_close(&live);
}

static void compare(char *good, char *bad)
{
    optind = 0;
    command_diff(3, (char *[]){"diff", good, bad, NULL});
    optind = 0;
    command_diff(4, (char *[]){"diff", "--json", good, bad, NULL});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fds[FILE_LIMIT];
    char *paths[FILE_LIMIT];
    int count = 0;
    const uint8_t *end = data + size;
    do {
        const uint8_t *next = data < end && count + 1 < FILE_LIMIT
                                  ? memmem(data + 1, end - data - 1, CUWHY_TRACE_MAGIC, MAGIC_BYTES)
                                  : NULL;
        next = next ? next : end;
        fds[count] = file_of(data, next - data);
        paths[count] = format_text("/proc/self/fd/%d", fds[count]);
        count++;
        data = next;
    } while (data < end);
    struct runs runs;
    if (runs_load(&runs, paths, count, (struct selection){0}))
        render_all(&runs);
    runs_free(&runs);
    render_live(paths, count);
    if (count > 1)
        compare(paths[0], paths[count - 1]);
    while (count-- > 0) {
        close(fds[count]);
        free(paths[count]);
    }
    return 0;
}
