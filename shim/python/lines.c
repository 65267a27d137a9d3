#include "python/lines.h"

#include "base/text.h"
#include "ledger/stacks.h"
#include "trace/writer.h"

#include <inttypes.h>
#include <stdatomic.h>

/* With the indexes, these come to 368 KiB. */
#define LINE_COUNT_LIMIT 8192
#define NAME_COUNT_LIMIT 8192
#define NAME_WORDS 28672

/* Both tables only grow, and an index learns of an entry last. So a fork at any moment leaves them
 * whole. Slot 0 of each stays empty. */
static struct line_entry {
    int32_t line;
    uint16_t file;
    uint16_t function;
} lines[LINE_COUNT_LIMIT];
static uint8_t sorts[LINE_COUNT_LIMIT];
static bool is_written[LINE_COUNT_LIMIT];
static atomic_uint line_count;
static _Atomic uint16_t line_index[2 * LINE_COUNT_LIMIT];

static char names[NAME_WORDS][8]; /* a name takes as many as it needs */
static atomic_uint name_words;
static atomic_uint name_count;
static _Atomic uint16_t name_index[2 * NAME_COUNT_LIMIT];

static char *name_at(uint16_t at)
{
    return (char *)names + at * sizeof(names[0]);
}

/* 0 if it is new, and `may_add` or the room forbids it. */
static uint16_t intern_name(const char *name, bool may_add)
{
    size_t at = hash_mix(text_hash(0, name), 0) % COUNT_OF(name_index);
    while (name_index[at] && strcmp(name_at(name_index[at]), name) != 0)
        at = (at + 1) % COUNT_OF(name_index);
    size_t words = strlen(name) / sizeof(names[0]) + 1;
    if (!name_index[at] && may_add && name_count < NAME_COUNT_LIMIT &&
        name_words + words < NAME_WORDS) {
        uint16_t start = atomic_fetch_add(&name_words, words) + 1;
        name_count++;
        text_copy(name_at(start), words * sizeof(names[0]), name);
        name_index[at] = start;
    }
    return name_index[at];
}

static bool is_nearly_full(void)
{
    return line_count > LINE_COUNT_LIMIT / 4 * 3 || name_count > NAME_COUNT_LIMIT / 4 * 3 ||
           name_words > NAME_WORDS / 4 * 3;
}

uint16_t python_lines_intern(const struct python_line_record *line)
{
    enum python_file sort = python_file_sort(line->file);
    bool is_spared = sort == PYTHON_FRAMEWORK && is_nearly_full();
    bool may_add = !is_spared && line_count + 1 < LINE_COUNT_LIMIT;
    struct line_entry entry = {(int32_t)line->line, intern_name(line->file, may_add),
                               intern_name(line->function, may_add)};
    size_t at = hash_mix(hash_mix(entry.file, (uint64_t)entry.function << 16), entry.line) %
                COUNT_OF(line_index);
    while (line_index[at] && memcmp(&lines[line_index[at]], &entry, sizeof(entry)) != 0)
        at = (at + 1) % COUNT_OF(line_index);
    if (line_index[at])
        return line_index[at];
    if (!may_add || !entry.file || !entry.function)
        return is_spared ? PYTHON_LINE_SPARED : PYTHON_LINE_LOST;
    uint16_t id = ++line_count;
    lines[id] = entry;
    sorts[id] = sort;
    line_index[at] = id;
    return id;
}

enum python_file python_lines_sort(uint16_t id)
{
    return sorts[id];
}

void python_lines_name(uint16_t id, char *buffer, size_t size)
{
    const struct line_entry *entry = &lines[id];
    /* However long the file's name, the number is not cut. */
    buffer[0] = '\0';
    text_append(buffer, size, "%.*s", (int)size * 2 / 3, text_base_name(name_at(entry->file)));
    if (KNOWN(entry->line))
        text_append(buffer, size, ":%" PRId32, entry->line);
    text_append(buffer, size, " in %s", name_at(entry->function));
    text_clean(buffer);
}

static int64_t write_line(uint16_t id)
{
    static struct python_line_record record;
    record.id = id;
    record.line = lines[id].line;
    TEXT_COPY(record.file, name_at(lines[id].file));
    TEXT_COPY(record.function, name_at(lines[id].function));
    is_written[id] = true;
    return (int64_t)trace_write_fields(CUWHY_RECORD_PYTHON_LINE, python_line_fields, &record);
}

int64_t python_lines_write(uint64_t stack, const uint16_t *ids, size_t count)
{
    static struct {
        uint64_t stack;
        uint32_t ids[PYTHON_DEPTH + 1];
    } payload;
    int64_t written_bytes = 0;
    payload.stack = stack;
    for (size_t i = 0; i < count; i++) {
        payload.ids[i] = ids[i];
        written_bytes += is_written[ids[i]] ? 0 : write_line(ids[i]);
    }
    payload.ids[count] = 0;
    size_t bytes = sizeof(stack) + (count + 1) / 2 * 8;
    trace_write(CUWHY_RECORD_PYTHON_STACK, &payload, bytes);
    return written_bytes + (int64_t)(sizeof(struct cuwhy_record) + bytes);
}

void python_lines_reset_in_child(void)
{
    memset(is_written, 0, line_count ? line_count + 1 : 0);
}
