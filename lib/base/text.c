#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_list(char *buffer, size_t size, const char *format, va_list list)
{
    size_t used = strnlen(buffer, size - 1);
    if (vsnprintf(buffer + used, size - used, format, list) < 0)
        buffer[used] = '\0';
}

void text_append(char *buffer, size_t size, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    append_list(buffer, size, format, list);
    va_end(list);
}

void text_join(char *buffer, size_t size, const char *separator, const char *format, ...)
{
    if (buffer[0])
        text_append(buffer, size, "%s", separator);
    va_list list;
    va_start(list, format);
    append_list(buffer, size, format, list);
    va_end(list);
}

void text_copy(char *buffer, size_t size, const char *source)
{
    size_t length = strnlen(source, size - 1);
    memmove(buffer, source, length);
    buffer[length] = '\0';
}

/* The length of the printable character at `at`, or 0 if there is none. */
static size_t printable_length(const unsigned char *at)
{
    static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (*at < 0x80)
        return *at >= ' ' && *at != 0x7f;
    if (*at < 0xc2 || *at > 0xf4)
        return 0;
    size_t length = 2 + (*at >= 0xe0) + (*at >= 0xf0);
    uint32_t point = *at & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (at[i] & 0x3f);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    bool reorders = (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return point < least[length] || point > 0x10ffff || surrogate || reorders ? 0 : length;
}

void text_clean(char *text)
{
    while (*text) {
        size_t length = printable_length((const unsigned char *)text);
        if (length == 0)
            *text++ = '?';
        text += length;
    }
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

bool text_is_unit(const char *word)
{
    return word[0] && word[1] == 'i' && word[2] == 'B';
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *text_next_line(const char *line)
{
    const char *end = strchr(line, '\n');
    return end && end[1] ? end + 1 : NULL;
}

int64_t text_read_number(const char **cursor)
{
    const char *at = *cursor + strspn(*cursor, " \t");
    if (*at < '0' || *at > '9')
        return -1;
    int64_t value = 0;
    bool overflow = false;
    for (; *at >= '0' && *at <= '9'; at++) {
        overflow |= __builtin_mul_overflow(value, 10, &value);
        overflow |= __builtin_add_overflow(value, *at - '0', &value);
    }
    *cursor = at;
    return overflow ? -1 : value;
}

double text_read_decimal(const char **cursor)
{
    double value = **cursor == '.' ? 0 : (double)text_read_number(cursor);
    if (value < 0 || **cursor != '.')
        return value;
    double place = 1;
    for (++*cursor; **cursor >= '0' && **cursor <= '9'; ++*cursor)
        value += (**cursor - '0') * (place /= 10);
    return value;
}

uint64_t text_read_hex(const char *text)
{
    uint64_t value = 0;
    text += text_starts_with(text, "0x") ? 2 : 0;
    for (; (*text >= '0' && *text <= '9') || (*text >= 'a' && *text <= 'f'); text++)
        value = value << 4 | (*text <= '9' ? *text - '0' : *text - 'a' + 10);
    return value;
}

int64_t text_keyed_number(const char *text, const char *key)
{
    for (const char *line = text; line; line = text_next_line(line)) {
        if (!text_starts_with(line, key))
            continue;
        const char *at = line + strlen(key);
        int64_t value = text_read_number(&at);
        if (value > 0 && text_starts_with(at, " kB") && __builtin_mul_overflow(value, KIB, &value))
            return -1;
        return value;
    }
    return -1;
}

uint64_t text_hash(uint64_t hash, const char *text)
{
    while (*text)
        hash = hash_mix(hash, (unsigned char)*text++);
    return hash;
}

struct phrase phrase_bytes(int64_t bytes)
{
    static const char units[][4] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct phrase phrase = {"unknown"};
    if (bytes < 0)
        return phrase;
    int unit = 0;
    while (unit < 6 && bytes >> (10 * (unit + 1)))
        unit++;
    double amount = (double)bytes / (double)(INT64_C(1) << (10 * unit));
    /* Gigabytes get more digits: 5.04 against 5.01 GiB can be the whole story. */
    int scale = amount < 10 ? 10 : 1;
    if (unit >= 3)
        scale *= 10;
    int64_t scaled = (int64_t)(amount * scale + 0.5);
    TEXT_SET(phrase.text, "%" PRId64, scaled / scale);
    if (scaled % scale)
        TEXT_APPEND(phrase.text, ".%0*" PRId64, scale == 100 ? 2 : 1, scaled % scale);
    TEXT_APPEND(phrase.text, " %s", units[unit]);
    return phrase;
}

struct phrase phrase_duration(int64_t time_ns)
{
    static const struct {
        int64_t unit_ns;
        int least;
        char name[8];
    } units[] = {{86400 * SECOND_NS, 2, "days"},
                 {3600 * SECOND_NS, 2, "hours"},
                 {60 * SECOND_NS, 2, "min"},
                 {SECOND_NS, 1, "s"},
                 {MILLISECOND_NS, 0, "ms"}};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && time_ns < units[unit].least * units[unit].unit_ns)
        unit++;
    struct phrase phrase;
    TEXT_SET(phrase.text, "%" PRId64 " %s", time_ns / units[unit].unit_ns, units[unit].name);
    return phrase;
}
