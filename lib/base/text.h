/* Text in fixed buffers. Pure: no allocation, and no dependence on the locale. What doesn't fit is
 * cut, and a buffer always ends in a NUL. */
#ifndef LIB_BASE_TEXT_H
#define LIB_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))
/* For a definition: across files, it takes effect in a build with LTO. */
#define ALWAYS_INLINE __attribute__((always_inline)) inline
/* For a small variable, zero at first, that every launch or tensor reads. Between two of those a
 * framework evicts much of the caches, so each line and page more that we touch has its price. */
#define OFTEN_READ __attribute__((section(".bss.often_read")))

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS (1000 * MILLISECOND_NS)

static inline int64_t min_of(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_of(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* These take the buffer's size. The macros below them take an array. */
void text_append(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3);
void text_copy(char *buffer, size_t size, const char *source);
/* Appends the separator first, unless the buffer is empty. */
void text_join(char *buffer, size_t size, const char *separator, const char *format, ...)
    PRINTF_LIKE(4);
#define TEXT_APPEND(array, ...) text_append(array, sizeof(array), __VA_ARGS__)
#define TEXT_SET(array, ...) ((array)[0] = '\0', TEXT_APPEND(array, __VA_ARGS__))
#define TEXT_COPY(array, source) text_copy(array, sizeof(array), source)
#define TEXT_JOIN(array, separator, ...) text_join(array, sizeof(array), separator, __VA_ARGS__)

/* Replaces control characters and whatever isn't UTF-8 with '?', so that it stays text. */
void text_clean(char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Whether a word such as "GiB" begins here, which must stay on its number's line. */
bool text_is_unit(const char *word);
const char *text_base_name(const char *path);
/* The start of the next line, or NULL after the last. */
const char *text_next_line(const char *line);
/* Skips blanks and reads digits, moving *cursor past them. -1 without digits or on overflow. */
int64_t text_read_number(const char **cursor);
/* The same for "0.75" or ".5", in any locale. */
double text_read_decimal(const char **cursor);
/* Lower-case digits, with or without "0x". 0 without any. */
uint64_t text_read_hex(const char *text);
/* The number after `key` at the start of a line, times 1024 if "kB" follows. -1 if missing. */
int64_t text_keyed_number(const char *text, const char *key);
uint64_t text_hash(uint64_t hash, const char *text);

#define HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * HASH_FACTOR;
    return hash ^ hash >> 32;
}

/* Returned by value, so that several can stand in one printf. */
struct phrase {
    char text[32];
};

struct phrase phrase_bytes(int64_t bytes);      /* "530 MiB", "5.04 GiB", "139.8 GiB" */
struct phrase phrase_duration(int64_t time_ns); /* "40 ms", "3 s", "2 days" */
#define BYTES(bytes) (phrase_bytes(bytes).text)
#define DURATION(time_ns) (phrase_duration(time_ns).text)
#define PLURAL(count) ((count) == 1 ? "" : "s")

#endif
