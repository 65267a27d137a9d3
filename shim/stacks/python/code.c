#include "stacks/python/code.h"

#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "stacks/python/line_tables.h"

#include <errno.h>
#include <stdatomic.h>

#define CACHE_SLOTS 8192
#define ID_MASK UINT64_C(0xffff)
/* A longer name keeps its end, which is the telling part of a path. */
#define NAME_CHARACTERS (PYTHON_VIEW_BYTES / 4)
#define CUT "..."

/* A key's upper bits, and its line's ID. The lower bits choose a pair of slots. */
static _Atomic uint64_t cache[CACHE_SLOTS];

struct characters {
    const char *data; /* a view */
    size_t count;
    size_t width;
};

static bool view_string(struct python_reader *reader, uintptr_t address, struct characters *into)
{
    const struct python_layout *layout = reader->layout;
    const char *head = python_view(reader, address, layout->string.ascii_data);
    if (!head)
        return false;
    int32_t state =
        python_int(head, layout->longer_head + PYTHON_STRING_STATE) >> layout->string.state_shift;
    size_t count = python_word(head, layout->longer_head + PYTHON_OBJECT_LENGTH);
    uintptr_t data = address + layout->string.data;
    if (!(state & PYTHON_STRING_COMPACT)) {
        const char *pointer = python_view(reader, data, sizeof(data));
        data = pointer ? python_word(pointer, 0) : 0;
    } else if (state & PYTHON_STRING_ASCII) {
        data = address + layout->string.ascii_data;
    }
    into->width = state >> PYTHON_STRING_WIDTH_SHIFT & 7;
    into->count = count < NAME_CHARACTERS ? count : NAME_CHARACTERS;
    if (!data || into->width == 0 || into->width > 4)
        return false;
    into->data =
        python_view(reader, data + (count - into->count) * into->width, into->count * into->width);
    return into->data;
}

/* Puts it before `end`, and returns where it starts. */
static char *prepend_utf8(char *end, uint32_t character)
{
    bool is_surrogate = character >= 0xd800 && character < 0xe000;
    if (character < 0x80 || is_surrogate) {
        *--end = (char)(is_surrogate || character == 0 ? '?' : character);
        return end;
    }
    int tails = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    for (int i = 0; i < tails; i++, character >>= 6)
        *--end = (char)(0x80 | (character & 0x3f));
    *--end = (char)(0xff80 >> tails | character);
    return end;
}

static bool read_string(struct python_reader *reader, uintptr_t address, char *buffer, size_t size)
{
    struct characters string;
    if (!view_string(reader, address, &string))
        return false;
    char *start = buffer + size - 1;
    *start = '\0';
    while (string.count && start >= buffer + strlen(CUT) + 4) {
        uint32_t character = 0;
        memcpy(&character, string.data + --string.count * string.width, string.width);
        start = prepend_utf8(start, character);
    }
    for (size_t i = 0; string.count && i < strlen(CUT); i++)
        *--start = CUT[i];
    memmove(buffer, start, buffer + size - start);
    text_clean(buffer);
    return true;
}

static uint64_t fold(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* No product waits for another, so this runs at many bytes a cycle. */
static uint64_t hash_bytes(const char *data, size_t bytes)
{
    uint64_t salt = UINT64_C(0xa0761d6478bd642f);
    uint64_t pepper = UINT64_C(0xe7037ed1a0b428db);
    uint64_t sum = bytes;
    if (bytes < 8) {
        for (size_t i = 0; i < bytes; i++)
            sum = sum << 8 | (uint8_t)data[i];
        return sum;
    }
    for (size_t at = 0; at + 16 < bytes; at += 16, salt += HASH_FACTOR)
        sum += fold(python_word(data, at) ^ salt, python_word(data, at + 8) ^ pepper);
    return sum + fold(python_word(data, bytes < 16 ? 0 : bytes - 16) ^ salt,
                      python_word(data, bytes - 8) ^ pepper);
}

static uint64_t hash_string(struct python_reader *reader, uintptr_t address)
{
    struct characters string;
    if (!view_string(reader, address, &string))
        return 0;
    return hash_bytes(string.data, string.count * string.width) + string.width;
}

static struct python_position position_in(const struct python_layout *layout, const char *code,
                                          int64_t offset)
{
    const char *table = (const char *)python_word(code, layout->code.lines) + layout->longer_head;
    return (struct python_position){(const uint8_t *)table + PYTHON_BYTES_DATA,
                                    python_word(table, PYTHON_OBJECT_LENGTH),
                                    python_int(code, layout->code.first_line), offset};
}

/* By content: code that is compiled, run and freed in a loop gets the same addresses every time. */
static uint64_t key_of(struct python_reader *reader, const char *code, int64_t offset)
{
    const struct python_layout *layout = reader->layout;
    uint64_t file = python_word(code, layout->code.file);
    uint64_t name = python_word(code, layout->code.name);
    uint64_t key =
        hash_mix(layout->minor, (int64_t)python_int(code, layout->code.first_line) << 32 ^ offset);
    bool is_exposed = reader->is_exposed;
    if (is_exposed && layout->code.version) {
        /* These names may be freed, and the count of code objects spares us copying them. */
        key = hash_mix(key, python_int(code, layout->code.version));
    } else {
        reader->is_exposed = false;
        file = hash_string(reader, file);
        name = hash_string(reader, name);
        reader->is_exposed = is_exposed;
    }
    key = hash_mix(hash_mix(key, file), name);
    if (python_code_may_go(reader))
        return hash_mix(key, python_word(code, layout->code.lines));
    struct python_position position = position_in(layout, code, offset);
    return hash_mix(key, hash_bytes((const char *)position.table, position.table_bytes));
}

bool python_code_offset(struct python_reader *reader, uintptr_t code, const char *view,
                        int32_t copy_index, uintptr_t instruction, int64_t *offset)
{
    const struct python_layout *layout = reader->layout;
    if (!copy_index) {
        *offset = (int64_t)(instruction - code - layout->code.instructions);
        return true;
    }
    /* Another thread may replace the list with a longer one, and free this. */
    uint64_t bytes = 2 * python_word(view, layout->longer_head + PYTHON_OBJECT_LENGTH);
    uintptr_t entry =
        python_word(view, layout->copies.list) + PYTHON_COPIES_DATA + copy_index * sizeof(entry);
    const char *start = python_copy(reader, entry, sizeof(entry));
    *offset = start ? (int64_t)(instruction - python_word(start, 0)) : -1;
    return (uint64_t)*offset < bytes;
}

bool python_code_read_line(struct python_reader *reader, const char *code, int64_t offset,
                           struct python_line_record *line)
{
    const struct python_layout *layout = reader->layout;
    struct python_position position = position_in(layout, code, offset);
    line->line = python_line_at(layout->line_format, &position);
    return read_string(reader, python_word(code, layout->code.file), line->file,
                       sizeof(line->file)) &&
           read_string(reader, python_word(code, layout->code.name), line->function,
                       sizeof(line->function));
}

static bool copy_whole(struct python_reader *reader, uintptr_t address, char *into, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += PYTHON_VIEW_BYTES) {
        size_t part = min_of((int64_t)(bytes - done), PYTHON_VIEW_BYTES);
        const char *view = python_copy(reader, address + done, part);
        if (!view)
            return false;
        memcpy(into + done, view, part);
    }
    return true;
}

/* Code that may go is read from a copy, which points to a copy of its line table. */
static bool read_line(struct python_reader *reader, uintptr_t address, int64_t offset,
                      struct python_line_record *line)
{
    const struct python_layout *layout = reader->layout;
    char code[PYTHON_CODE_BYTES];
    if (!python_code_may_go(reader))
        return python_code_read_line(reader, (const char *)address, offset, line);
    if (!copy_whole(reader, address, code, layout->code.basic_size))
        return false;
    uintptr_t lines = python_word(code, layout->code.lines);
    const char *length = python_copy(reader, lines + layout->longer_head + PYTHON_OBJECT_LENGTH, 8);
    if (!length)
        return false;
    size_t bytes = layout->longer_head + PYTHON_BYTES_DATA + python_word(length, 0);
    int error = errno;
    char *table = sys_map(bytes);
    errno = error;
    if (!table)
        return false;
    memcpy(code + layout->code.lines, (const void *)&table, sizeof(table));
    bool is_read = copy_whole(reader, lines, table, bytes) &&
                   python_code_read_line(reader, code, offset, line);
    sys_unmap(table, bytes);
    return is_read;
}

/* Apart, so that its buffers take no stack for a line that is known. */
__attribute__((noinline)) static uint16_t learn_line(struct python_reader *reader, uintptr_t code,
                                                     int64_t offset, enum stack_use use)
{
    struct python_line_record line;
    if (!read_line(reader, code, offset, &line))
        return PYTHON_LINE_UNREAD;
    lock_acquire();
    uint16_t id = python_lines_intern(&line, use);
    lock_release();
    return id;
}

__attribute__((noinline)) bool python_code_name(struct python_reader *reader, uintptr_t code,
                                                int64_t offset, char *buffer, size_t size)
{
    struct python_line_record line;
    if (!read_line(reader, code, offset, &line))
        return false;
    python_line_name(line.file, line.line, line.function, buffer, size);
    return true;
}

uint16_t python_code_line(struct python_reader *reader, uintptr_t code, int64_t offset,
                          enum stack_use use)
{
    const char *view = python_view_code(reader, code);
    if (!view)
        return PYTHON_LINE_UNREAD;
    uint64_t key = key_of(reader, view, offset);
    _Atomic uint64_t *pair = &cache[key % (CACHE_SLOTS / 2) * 2];
    for (int i = 0; i < 2; i++) {
        uint64_t entry = pair[i];
        /* What found no room for a small block may find some for a use that matters more. */
        if (entry && (entry ^ key) <= ID_MASK &&
            ((entry & ID_MASK) < PYTHON_LINE_NO_ROOM || use == STACK_FOR_BLOCK))
            return entry & ID_MASK;
    }
    uint16_t id = learn_line(reader, code, offset, use);
    pair[1] = pair[0];
    pair[0] = (key & ~ID_MASK) | id;
    return id;
}
