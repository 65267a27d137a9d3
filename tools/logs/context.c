/* What the rest of its line says about a message: whether a program printed it, or it is prose, a
 * test's name or source code. */
#include "logs/record.h"

#include <ctype.h>
#include <string.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* Code counts only this close to the message. */
#define COMPARE_BYTES 8
#define LONGEST_LEAD_IN 11

/* The runners are pytest, unittest, GoogleTest, Go and Cargo. */
static const struct {
    char word[LONGEST_LEAD_IN + 1];
    enum lead_in shows;
} lead_ins[] = {
    {".cc:", LEAD_IN_REPORT},    {".cpp:", LEAD_IN_REPORT},      {".cu:", LEAD_IN_REPORT},
    {".c:", LEAD_IN_REPORT},     {"Error: ", LEAD_IN_REPORT},    {"RUN      ]", LEAD_IN_RUNNER},
    {"OK ]", LEAD_IN_RUNNER},    {"=== RUN", LEAD_IN_RUNNER},    {"PASS: ", LEAD_IN_RUNNER},
    {"PASSED ", LEAD_IN_RUNNER}, {"XFAIL ", LEAD_IN_RUNNER},     {"test_", LEAD_IN_TEST},
    {"if \"", LEAD_IN_COMPARE},  {"if '", LEAD_IN_COMPARE},      {"case ", LEAD_IN_COMPARE},
    {"match=", LEAD_IN_COMPARE}, {"WARN", LEAD_IN_MILD},         {"Warning", LEAD_IN_MILD},
    {"warning", LEAD_IN_MILD},   {"INFO ", LEAD_IN_MILD},        {"DEBUG", LEAD_IN_MILD},
    {": W ", LEAD_IN_MILD},      {": I ", LEAD_IN_MILD},         {"[W]", LEAD_IN_MILD},
    {"[W:", LEAD_IN_MILD},       {"[I]", LEAD_IN_MILD},          {"except ", LEAD_IN_MILD},
    {"raise ", LEAD_IN_MILD},    {"Warning: ", LEAD_IN_WARNING}, {"WARNING", LEAD_IN_WARNING},
};
_Static_assert(COUNT_OF(lead_ins) <= 32, "each has a bit in a uint32_t");

struct span context_after(const struct sighting *seen)
{
    struct span line = seen->after;
    for (const char *mark = "\n\r"; *mark; mark++) {
        const char *end = memchr(line.at, *mark, line.end - line.at);
        line.end = end ? end : line.end;
    }
    return line;
}

char context_character_before(const struct sighting *seen)
{
    for (const char *at = seen->before.end; at > seen->before.at; at--) {
        if (match_fold(at[-1]))
            return at[-1];
    }
    return '\0';
}

static bool starts_with(struct span text, const char *word)
{
    while (*word && text.at < text.end && *text.at == *word)
        text.at++, word++;
    return !*word;
}

static const char *find(struct span text, const char *word)
{
    /* memmem takes longer to set up than these short lines take to search. */
    for (; (text.at = memchr(text.at, word[0], text.end - text.at)); text.at++) {
        if (starts_with(text, word))
            return text.at;
    }
    return NULL;
}

bool context_has(struct span text, const char *word)
{
    return find(text, word);
}

static bool has_any(struct span text, const char *const *words)
{
    for (; *words; words++) {
        if (find(text, *words))
            return true;
    }
    return false;
}

/* One pass finds them all, by which of them have each of three bytes in its place. */
static void find_lead_ins(struct span text, struct lead_ins *found)
{
    static uint32_t having[3][256];
    static bool is_filled;
    for (size_t i = 0; !is_filled && i < 3 * COUNT_OF(lead_ins); i++)
        having[i % 3][(unsigned char)lead_ins[i / 3].word[i % 3]] |= UINT32_C(1) << i / 3;
    is_filled = true;

    found->resume = text.end - min_of(2, text.end - text.at);
    for (; text.at + 3 <= text.end; text.at++) {
        const unsigned char *bytes = (const unsigned char *)text.at;
        for (uint32_t fitting = having[0][bytes[0]] & having[1][bytes[1]] & having[2][bytes[2]];
             fitting; fitting &= fitting - 1) {
            int i = __builtin_ctz(fitting);
            if (starts_with(text, lead_ins[i].word)) {
                found->kinds |= lead_ins[i].shows;
                found->latest[__builtin_ctz(lead_ins[i].shows)] = text.at;
            } else if (text.end - text.at < LONGEST_LEAD_IN && text.at < found->resume) {
                found->resume = text.at;
            }
        }
    }
    found->searched = text.end;
}

unsigned context_lead_in(const struct sighting *seen)
{
    struct span line = context_before(seen);
    struct lead_ins *found = seen->lead_ins;
    if (found->searched > line.end || found->searched <= line.at) {
        found->kinds = 0;
        find_lead_ins(line, found);
    } else if (found->searched < line.end) {
        find_lead_ins((struct span){found->resume, line.end}, found);
    }
    unsigned shown = 0;
    for (unsigned kinds = found->kinds; kinds; kinds &= kinds - 1) {
        int kind = __builtin_ctz(kinds);
        const char *at = found->latest[kind];
        if (at >= line.at && (1u << kind != LEAD_IN_COMPARE || line.end - at <= COMPARE_BYTES))
            shown |= 1u << kind;
    }
    return shown;
}

bool context_is_report(const struct sighting *seen, unsigned lead_in)
{
    return lead_in & LEAD_IN_REPORT ||
           (status_is_sticky(seen->found.status.meaning) && context_character_before(seen) == ':');
}

/* What a failed test printed after its name is a real message. */
static bool is_test_name(const struct sighting *seen)
{
    struct span before = context_before(seen);
    const char *name = find(before, "test_");
    if (!name)
        return false;
    /* pytest names the file first, and the function after it. */
    const char *function = find((struct span){name, before.end}, "::test_");
    name = function ? function : name;
    struct span since = {name, before.end};
    if (has_any(context_after(seen), WORDS(" PASSED", " SKIPPED", " XFAIL", "... ok")))
        return true;
    const char *word_end = name;
    while (word_end < before.end &&
           (isalnum((unsigned char)*word_end) || *word_end == '_' || *word_end == ':'))
        word_end++;
    return word_end == before.end || (*word_end == '[' && !find(since, "]"));
}

bool context_allows(const struct sighting *seen, unsigned lead_in)
{
    if (lead_in & (LEAD_IN_RUNNER | LEAD_IN_COMPARE) ||
        (lead_in & LEAD_IN_TEST && is_test_name(seen)))
        return false;
    if (!seen->message->needs_cuda)
        return true;
    char mark = context_character_before(seen);
    struct span line = {context_before(seen).at, context_after(seen).end};
    return mark && strchr(":(=-[)0123456789", mark) &&
           has_any(line, WORDS("cuda", "Cuda", "CUDA", ".cu:", ".cu(", ".cu ", "NCCL", "cuMem",
                               "cuCtx", "cuInit", "GPU"));
}

void context_copy(char *buffer, size_t size, struct span text)
{
    size_t length = 0;
    for (; text.at < text.end && length + 1 < size; text.at++) {
        if ((unsigned char)*text.at > ' ')
            buffer[length++] = *text.at;
        else if (length > 0 && buffer[length - 1] != ' ')
            buffer[length++] = ' ';
    }
    buffer[length - (length > 0 && buffer[length - 1] == ' ')] = '\0';
    text_clean(buffer);
}
