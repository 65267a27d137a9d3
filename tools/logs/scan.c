/* Slides a window over the text, and looks up messages by a hash of their first characters. */
#include "logs/scan.h"

#include "logs/record.h"
#include "util/common.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_BYTES = 65536,
    AHEAD_BYTES = 1024, /* more than the longest message, wrapped and indented */
    BEHIND_BYTES = 512, /* enough for a logger's prefix */
    TAIL_BYTES = 8192,  /* in which the log's last words are looked for */
    KEY_LENGTH = 6,
    BUCKET_BITS = 15, /* sparse, so that ordinary text seldom meets a full bucket */
};

enum escape {
    ESCAPE_NONE,
    ESCAPE_BEGUN,
    ESCAPE_PARAMETERS,
};

/* Messages are indexed by their first plain characters, four to KEY_LENGTH, which fit in one
 * register. The last four choose the bucket. Dozens start with "failed to", so a second register
 * has the plain characters after the key. */
struct entry {
    uint64_t key;
    uint64_t mask;
    uint32_t following; /* the first is the lowest byte */
    uint32_t following_mask;
    uint16_t bucket;
    uint16_t order; /* in the tables */
    uint16_t program;
    uint16_t length; /* of the key */
    uint16_t shared; /* bytes at the start of its pattern, with the entry before it */
    uint16_t run;    /* entries from this one on that share as many or more */
    const struct message *message;
    char *pattern; /* compiled */
    struct attempts attempts;
};

struct scanner {
    struct log *log;
    struct entry *entries; /* by bucket, and then in the tables' order */
    size_t entry_count;
    uint16_t buckets[1 << BUCKET_BITS]; /* the first entry of each, counted from 1 */
    unsigned char shifts[256];          /* of the key: none for a byte that doesn't count */
    enum escape escape;
    struct lead_ins lead_ins;
    uint64_t key;
    int64_t line;
    const char *line_start; /* after the last '\n' or '\r' that has been passed */
    const char *newline;    /* the next of each, or the end of the text */
    const char *carriage_return;
    size_t counted; /* these three are offsets in the window */
    size_t scanned;
    size_t filled;
    char window[WINDOW_BYTES];
};

static size_t bucket_of(uint64_t key)
{
    return (uint32_t)key * UINT32_C(0x9e3779b1) >> (32 - BUCKET_BITS);
}

static void add_entry(struct scanner *scanner, size_t index, size_t program,
                      const struct message *message)
{
    struct entry *entry = &scanner->entries[index];
    *entry = (struct entry){.message = message, .program = program, .order = index};
    entry->pattern = allocate(strlen(message->pattern) + 1);
    match_compile(message->pattern, entry->pattern);
    while (entry->length < KEY_LENGTH && match_is_plain(entry->pattern[entry->length])) {
        entry->key = entry->key << 8 | entry->pattern[entry->length++];
        entry->mask = entry->mask << 8 | UINT8_MAX;
    }
    const char *rest = entry->pattern + entry->length;
    for (int shift = 0; shift < 32 && match_is_plain(*rest); shift += 8) {
        entry->following |= (uint32_t)*rest++ << shift;
        entry->following_mask |= (uint32_t)UINT8_MAX << shift;
    }
    entry->bucket = bucket_of(entry->key);
}

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first;
    const struct entry *b = second;
    return a->bucket != b->bucket ? a->bucket - b->bucket : a->order - b->order;
}

static void find_runs(struct entry *entries, size_t count)
{
    for (size_t i = count - 1; i > 0; i--) {
        struct entry *entry = &entries[i];
        while (entry->pattern[entry->shared] &&
               entry->pattern[entry->shared] == entry[-1].pattern[entry->shared])
            entry->shared++;
        entry->run = 1;
        while (i + entry->run < count && entry[entry->run].shared >= entry->shared)
            entry->run += entry[entry->run].run;
    }
}

struct scanner *scanner_open(struct log *log)
{
    struct scanner *scanner = allocate(sizeof(*scanner));
    record_start(log);
    scanner->log = log;
    scanner->line = 1;
    for (int byte = 0; byte < 256; byte++)
        scanner->shifts[byte] = match_fold((char)byte) ? 8 : 0;
    size_t count = 0;
    for (size_t program = 0; program < PROGRAM_COUNT; program++)
        count += programs[program]->message_count;
    scanner->entries = allocate(count * sizeof(struct entry));
    for (size_t program = 0; program < PROGRAM_COUNT; program++) {
        for (size_t i = 0; i < programs[program]->message_count; i++)
            add_entry(scanner, scanner->entry_count++, program, &programs[program]->messages[i]);
    }
    qsort(scanner->entries, count, sizeof(struct entry), compare_entries);
    find_runs(scanner->entries, count);
    for (size_t i = count; i > 0; i--)
        scanner->buckets[scanner->entries[i - 1].bucket] = i;
    return scanner;
}

static const char *find_next(const struct scanner *scanner, const char *at, char byte)
{
    const char *end = scanner->window + scanner->filled;
    const char *found = memchr(at, byte, end - at);
    return found ? found : end;
}

/* Only forwards, so that no line is searched twice, however many messages it has. */
static void count_lines(struct scanner *scanner, const char *place)
{
    for (; scanner->newline < place; scanner->line++) {
        scanner->line_start = scanner->newline + 1;
        scanner->newline = find_next(scanner, scanner->line_start, '\n');
    }
    if (scanner->carriage_return < place) {
        const char *last = memrchr(scanner->line_start, '\r', place - scanner->line_start);
        scanner->line_start = last ? last + 1 : scanner->line_start;
        scanner->carriage_return = find_next(scanner, place, '\r');
    }
    scanner->counted = max_of(scanner->counted, place - scanner->window);
}

/* A carriage return ends a line too, as progress bars write no other. */
static const char *find_line_start(const struct scanner *scanner, struct span before)
{
    if (scanner->line_start <= before.end)
        return scanner->line_start > before.at ? scanner->line_start : before.at;
    /* The message starts in a line that another has left already. */
    while (before.end > before.at && before.end[-1] != '\n' && before.end[-1] != '\r')
        before.end--;
    return before.end;
}

static struct span text_ahead(const struct scanner *scanner, const char *at)
{
    return (struct span){at, at + min_of(AHEAD_BYTES, scanner->window + scanner->filled - at)};
}

/* Fills in the rest for a pattern that has matched from its key's end at `at` to `end`. */
static bool locate(struct scanner *scanner, const struct entry *entry, const char *at,
                   const char *end, struct sighting *seen)
{
    struct span ahead = text_ahead(scanner, at);
    const char *earliest = at - min_of(BEHIND_BYTES, at - scanner->window);
    const char *start = match_back((struct span){earliest, at}, entry->length);
    if (entry->message->role == ROLE_STATUS)
        end = match_status((struct span){start, ahead.end}, &seen->found.status);
    if (!end)
        return false;
    seen->message = entry->message;
    seen->program = entry->program;
    seen->before = (struct span){earliest, start};
    seen->text = (struct span){start, end};
    seen->after = (struct span){end, ahead.end};
    seen->lead_ins = &scanner->lead_ins;
    count_lines(scanner, start);
    seen->line = scanner->line;
    seen->line_start = find_line_start(scanner, seen->before);
    return true;
}

static uint32_t read_following(const struct scanner *scanner, struct span text)
{
    uint32_t following = 0;
    for (int shift = 0; shift < 32 && text.at < text.end; text.at++) {
        following |= (uint32_t)match_fold(*text.at) << shift;
        shift += scanner->shifts[(unsigned char)*text.at];
    }
    return following;
}

/* If an entry fails at a byte of its pattern, so do those that are the same up to there. */
static struct entry *skip_alike(struct entry *entry, const struct entry *end, ptrdiff_t failed_at)
{
    for (entry++; entry < end && entry->shared > failed_at;)
        entry += entry->run;
    return entry;
}

/* Tries the messages whose key ends before `at`. Returns the end of one that is used up, or NULL.
 */
static const char *try_messages(struct scanner *scanner, uint64_t key, const char *at)
{
    struct span ahead = text_ahead(scanner, at);
    uint32_t following = 0;
    size_t bucket = bucket_of(key);
    const struct entry *end = scanner->entries + scanner->entry_count;
    struct entry *entry = &scanner->entries[scanner->buckets[bucket] - 1];
    while (entry < end && entry->bucket == bucket) {
        if (entry->key != (key & entry->mask) || !may_matter(scanner->log, entry->message)) {
            entry++;
            continue;
        }
        if (entry->following && !following)
            following = read_following(scanner, ahead);
        uint32_t differing = entry->following ^ (following & entry->following_mask);
        if (differing) {
            entry = skip_alike(entry, end, entry->length + __builtin_ctz(differing) / 8);
            continue;
        }
        struct sighting seen;
        const char *matched =
            match(entry->pattern + entry->length, ahead, &entry->attempts, &seen.found);
        if (matched && locate(scanner, entry, at, matched, &seen) &&
            record_message(scanner->log, &seen))
            return seen.text.end;
        entry =
            matched ? entry + 1 : skip_alike(entry, end, entry->attempts.reached - entry->pattern);
    }
    return NULL;
}

/* Returns the place after the next byte that ends a key or a table's cell, or else `end`. Nearly
 * all time is spent here, so blanks take no branch: the processor can't predict them. */
static const char *skip_plain(const struct scanner *scanner, uint64_t *key, const char *at,
                              const char *end)
{
    uint64_t recent = *key;
    unsigned char byte;
    do {
        byte = *at++;
        recent = recent << scanner->shifts[byte] | (unsigned char)match_folded[byte];
    } while (!scanner->buckets[bucket_of(recent)] && byte != '|' && at < end);
    *key = recent;
    return at;
}

/* The text has moved since the last time. */
static void forget_places(struct scanner *scanner)
{
    scanner->lead_ins = (struct lead_ins){.searched = scanner->window};
    scanner->newline = find_next(scanner, scanner->window + scanner->counted, '\n');
    const char *last = memrchr(scanner->window, '\n', scanner->counted);
    scanner->line_start = last ? last + 1 : scanner->window;
    scanner->carriage_return = scanner->line_start;
    for (size_t i = 0; i < scanner->entry_count; i++)
        scanner->entries[i].attempts =
            (struct attempts){scanner->window, scanner->entries[i].pattern};
}

static void scan_to(struct scanner *scanner, size_t limit)
{
    const char *at = scanner->window + scanner->scanned;
    uint64_t key = scanner->key;
    forget_places(scanner);
    while (at < scanner->window + limit) {
        at = skip_plain(scanner, &key, at, scanner->window + limit);
        if (at[-1] == '|') {
            table_read_cell(scanner->log, text_ahead(scanner, at));
        } else if (match_fold(at[-1]) && scanner->buckets[bucket_of(key)]) {
            /* A message is used up, so that the status in it doesn't count a second time. */
            const char *end = try_messages(scanner, key, at);
            key = end ? 0 : key;
            at = end ? end : at;
        }
    }
    scanner->key = key;
    scanner->scanned = at - scanner->window;
}

/* The length of "#12 34.56 ", which docker build puts before each line of a step, or 0. */
static size_t build_prefix_length(const char *start, const char *end)
{
    const char *at = start + 1;
    for (const char *mark = " . "; *mark; mark++) {
        const char *digits = at;
        while (at < end && isdigit((unsigned char)*at))
            at++;
        if (at == digits || at == end || *at++ != *mark)
            return 0;
    }
    return at - start;
}

/* Such a prefix would look like a comment, and its numbers like a wrapped message's figures. */
static void drop_build_prefixes(struct scanner *scanner)
{
    char *end = scanner->window + scanner->filled;
    char *kept = scanner->window + scanner->scanned;
    char *to = kept;
    for (char *at = kept; (at = memchr(at, '#', end - at));) {
        size_t length = build_prefix_length(at, end);
        if (length) {
            to = (char *)memmove(to, kept, at - kept) + (at - kept);
            kept = at + length;
        }
        at += length ? length : 1;
    }
    memmove(to, kept, end - kept);
    scanner->filled -= kept - to;
}

static void slide(struct scanner *scanner)
{
    drop_build_prefixes(scanner);
    if (scanner->filled < WINDOW_BYTES / 2)
        return;
    scan_to(scanner, scanner->filled - AHEAD_BYTES);
    size_t dropped = scanner->scanned - TAIL_BYTES;
    count_lines(scanner, scanner->window + dropped);
    memmove(scanner->window, scanner->window + dropped, scanner->filled - dropped);
    scanner->counted -= dropped;
    scanner->scanned -= dropped;
    scanner->filled -= dropped;
}

/* Whether the byte is text, and no part of a colour code. NULs go too: PowerShell's >> appends
 * UTF-16 without a mark. */
static bool is_text(enum escape *escape, unsigned char byte)
{
    enum escape was = *escape;
    if (byte == '\033')
        *escape = ESCAPE_BEGUN;
    else if (byte == '\0')
        return false;
    else if (was == ESCAPE_BEGUN && byte == '[')
        *escape = ESCAPE_PARAMETERS;
    else if (was != ESCAPE_PARAMETERS || byte < '0' || byte > '?')
        *escape = ESCAPE_NONE;
    return *escape == ESCAPE_NONE && (was != ESCAPE_PARAMETERS || byte < '@');
}

void scanner_feed(struct scanner *scanner, const char *text, size_t length)
{
    while (length > 0) {
        size_t taken = min_of(length, WINDOW_BYTES - scanner->filled);
        char *to = scanner->window + scanner->filled;
        enum escape escape = scanner->escape;
        if (escape == ESCAPE_NONE && !memchr(text, '\033', taken) && !memchr(text, '\0', taken)) {
            to = mempcpy(to, text, taken);
        } else {
            for (size_t i = 0; i < taken; i++) {
                if (is_text(&escape, text[i]))
                    *to++ = text[i];
            }
        }
        scanner->escape = escape;
        scanner->filled = to - scanner->window;
        if (scanner->filled == WINDOW_BYTES)
            slide(scanner);
        text += taken;
        length -= taken;
    }
}

void scanner_close(struct scanner *scanner)
{
    drop_build_prefixes(scanner);
    scan_to(scanner, scanner->filled);
    const char *end = scanner->window + scanner->filled;
    struct span tail = {end - min_of(scanner->filled, TAIL_BYTES), end};
    /* Half a line may lack its word of the GPU. */
    if (tail.at > scanner->window)
        tail.at = find_next(scanner, tail.at, '\n');
    count_lines(scanner, end);
    ending_close(scanner->log, tail, scanner->line);
    for (size_t i = 0; i < scanner->entry_count; i++)
        free(scanner->entries[i].pattern);
    free(scanner->entries);
    free(scanner);
}
