/* Any bytes as a log: read, weighed, and shown as text and as JSON. */
#include "util/common.h"
#include "views/explain/show.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int in = memfd_create("log", 0);
    if (in < 0 || pwrite(in, data, size, 0) != (ssize_t)size)
        __builtin_trap();
    struct reading reading;
    if (!log_read(&reading.log, in)) {
        reading_weigh(&reading);
        struct show_files files = {.list = &(struct show_file){.cause = ""}, .count = 1};
        show_text(&reading.candidates, &files);
        show_json(&reading.candidates, &files);
    }
    return 0;
}
