/* Matches a pattern against text, and reads its numbers. match.h has the syntax. */
#include "logs/match.h"

#include <ctype.h>
#include <string.h>

#define GAP_BYTES 48
/* Beyond any memory, and small enough that sums and percentages of such figures can't overflow. */
#define LARGEST_NUMBER 9e15

#define IGNORED(c) \
    ((c) <= ' ' || (c) > '~' || (c) == '>' || (c) == '*' || (c) == '`' || (c) == '"' || (c) == '\'')
#define FOLD(c) (IGNORED(c) ? 0 : (c) >= 'A' && (c) <= 'Z' ? (c) - 'A' + 'a' : (c))
#define FOLD_4(c) FOLD(c), FOLD((c) + 1), FOLD((c) + 2), FOLD((c) + 3)
#define FOLD_16(c) FOLD_4(c), FOLD_4((c) + 4), FOLD_4((c) + 8), FOLD_4((c) + 12)
const char match_folded[256] = {[32] = FOLD_16(32), FOLD_16(48), FOLD_16(64),
                                FOLD_16(80),        FOLD_16(96), FOLD_16(112)};

/* In a compiled pattern, a byte below a blank is one of these or a slot, counted from 1. */
enum {
    MARK_STATUS = SLOT_COUNT + 1,
    MARK_CALL,
    MARK_GAP,
    MARK_LINE_END,
    MARK_COUNT
};
_Static_assert(MARK_COUNT <= ' ', "a mark must not look like a character");

static const char *const mark_names[MARK_COUNT] = {
    [1 + SLOT_GPU] = "{gpu}",
    [1 + SLOT_PID] = "{pid}",
    [1 + SLOT_CODE] = "{code}",
    [1 + SLOT_NUMBER] = "{number}",
    [1 + SLOT_FRACTION] = "{fraction}",
    [1 + SLOT_REQUEST] = "{request}",
    [1 + SLOT_TOTAL] = "{total}",
    [1 + SLOT_FREE] = "{free}",
    [1 + SLOT_POOL] = "{pool}",
    [1 + SLOT_ALLOCATED] = "{allocated}",
    [1 + SLOT_CACHED] = "{cached}",
    [1 + SLOT_RESERVED] = "{reserved}",
    [1 + SLOT_PROCESS] = "{process}",
    [1 + SLOT_CAP] = "{cap}",
    [1 + SLOT_HELD] = "{held}",
    [MARK_STATUS] = "{status}",
    [MARK_CALL] = "{call}",
    [MARK_GAP] = "~",
    [MARK_LINE_END] = "$",
};

/* All are binary: TensorFlow writes MiB as "MB" and as "M". Longer names stand first. */
static const struct {
    const char *name;
    int shift;
} units[] = {{"bytes", 0}, {"KiB", 10}, {"MiB", 20}, {"GiB", 30}, {"TiB", 40},
             {"KB", 10},   {"MB", 20},  {"GB", 30},  {"TB", 40},  {"B", 0},
             {"K", 10},    {"M", 20},   {"G", 30},   {"T", 40}};

void match_compile(const char *pattern, char *compiled)
{
    for (; *pattern; pattern++) {
        if (*pattern != '{' && *pattern != '~' && *pattern != '$') {
            *compiled = match_fold(*pattern);
            compiled += *compiled != 0;
            continue;
        }
        char mark = 1;
        while (!text_starts_with(pattern, mark_names[(int)mark]))
            mark++;
        pattern += strlen(mark_names[(int)mark]) - 1;
        *compiled++ = mark;
    }
    *compiled = '\0';
}

const char *match_words(const char *words, struct span text)
{
    for (; *words; words++) {
        char wanted = match_fold(*words);
        if (!wanted)
            continue;
        text.at = match_blanks(text);
        if (text.at == text.end || match_fold(*text.at++) != wanted)
            return NULL;
    }
    return text.at;
}

/* The next character of a number, which a terminal's edge may have cut in two. */
static char peek(struct span *text, bool across_lines)
{
    while (across_lines && text->at < text->end && (*text->at == '\n' || *text->at == '\r'))
        text->at++;
    return text->at < text->end ? *text->at : '\0';
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Appends a run of digits to *value and returns how many there were. */
static int read_digits(struct span *text, bool across_lines, double *value)
{
    int count = 0;
    for (struct span next = *text; is_digit(peek(&next, across_lines)); count++) {
        *value = *value * 10 + (*next.at++ - '0');
        *text = next;
    }
    return count;
}

/* A comma before three digits groups thousands. Any other is a locale's decimal point. */
static bool read_decimal(struct span *text, bool across_lines, double *value)
{
    int whole_digits = read_digits(text, across_lines, value);
    for (;;) {
        struct span next = *text;
        char mark = peek(&next, across_lines);
        if (mark != '.' && mark != ',')
            return whole_digits > 0;
        next.at++;
        bool may_group = mark == ',' && *value > 0;
        int digits = read_digits(&next, across_lines, value);
        if (digits == 0)
            return whole_digits > 0;
        *text = next;
        if (may_group && digits == 3)
            continue;
        while (digits-- > 0)
            *value /= 10;
        return true;
    }
}

static bool read_unit(struct span *text, double *value)
{
    const char *start = match_blanks(*text);
    for (size_t i = 0; start < text->end && i < COUNT_OF(units); i++) {
        if (match_fold(units[i].name[0]) != match_fold(*start))
            continue;
        const char *end = match_words(units[i].name, *text);
        bool starts_a_word =
            end && !units[i].name[1] && end < text->end && isalpha((unsigned char)*end);
        if (end && !starts_a_word) {
            text->at = end;
            *value *= (double)(INT64_C(1) << units[i].shift);
            return true;
        }
    }
    return false;
}

/* In "3.22/4.0 GiB" the second figure's unit serves for both. */
static void borrow_unit(struct span text, double *value)
{
    double second = 0;
    text.at = match_words("/", text);
    if (text.at && read_decimal(&text, false, &second))
        read_unit(&text, value);
}

/* `rest` is what the pattern wants next. Only that or a unit shows that a number has ended: the
 * paste may be cut short, and the next line may start with a date. */
static const char *read_slot(enum slot slot, struct span text, const char *rest, bool across_lines,
                             int64_t *result)
{
    double value = 0;
    text.at = match_blanks(text);
    if (slot < SLOT_FRACTION ? !read_digits(&text, across_lines, &value)
                             : !read_decimal(&text, across_lines, &value))
        return NULL;
    bool has_unit = slot > SLOT_FRACTION && read_unit(&text, &value);
    if (!has_unit && slot > SLOT_FRACTION)
        borrow_unit(text, &value);
    if (!has_unit && (across_lines ? !*rest || *rest == MARK_GAP : !*rest && slot > SLOT_FRACTION))
        return NULL;
    value *= slot == SLOT_FRACTION ? FRACTION_ONE : 1;
    if (!(value < LARGEST_NUMBER))
        return NULL;
    int64_t whole = (int64_t)value;
    *result = whole + (value - (double)whole >= 0.5);
    return text.at;
}

static const char *read_call(struct span text, struct span *call)
{
    call->at = call->end = match_blanks(text);
    const char *at = call->at;
    for (; at < text.end && (isalnum((unsigned char)*at) || (*at && strchr("_\r\n", *at))); at++)
        call->end = at + 1;
    return call->end > call->at ? call->end : NULL;
}

struct matcher {
    struct captures *found;
    struct attempts *attempts;
};

static void reach(struct matcher matcher, const char *pattern)
{
    if (matcher.attempts->reached < pattern)
        matcher.attempts->reached = pattern;
}

static const char *match_rest(const char *pattern, struct span text, struct matcher matcher);

static const char *match_slot(enum slot slot, const char *rest, struct span text,
                              struct matcher matcher)
{
    int64_t *value = &matcher.found->values[slot];
    reach(matcher, rest);
    const char *joined = read_slot(slot, text, rest, true, value);
    const char *end = joined ? match_rest(rest, (struct span){joined, text.end}, matcher) : NULL;
    if (end)
        return end;
    text.at = read_slot(slot, text, rest, false, value);
    return text.at && text.at != joined ? match_rest(rest, text, matcher) : NULL;
}

/* The next place before `last` at which the rest of a pattern may start, or else `last`. */
static const char *find_start(char wanted, struct span text, const char *last)
{
    if (wanted == MARK_STATUS)
        return match_find_status(text, last);
    text.end = last;
    if (!match_is_plain(wanted))
        return match_blanks(text);
    if (wanted < 'a' || wanted > 'z') {
        const char *found = memchr(text.at, wanted, text.end - text.at);
        return found ? found : text.end;
    }
    while (text.at < text.end && match_fold(*text.at) != wanted)
        text.at++;
    return text.at;
}

/* The rest is known to match nowhere before *tried, which moves on if it fails here too. */
static const char *match_gap(const char *rest, struct span text, const char **tried,
                             struct matcher matcher)
{
    int64_t bytes = GAP_BYTES;
    for (; *rest == MARK_GAP; rest++)
        bytes += GAP_BYTES;
    reach(matcher, rest);
    const char *last = text.at + min_of(bytes, text.end - text.at);
    /* Where gaps overlap, more will follow, and one long search costs less than many short ones. */
    const char *horizon = *tried > text.at ? last + min_of(bytes, text.end - last) : last;
    text.at = *tried > text.at ? *tried : text.at;
    for (; text.at < last && (text.at = find_start(*rest, text, horizon)) < last; text.at++) {
        const char *end = match_rest(rest, text, matcher);
        if (end)
            return end;
    }
    *tried = text.at;
    return NULL;
}

static const char *match_line_end(struct span text)
{
    const char *next = match_blanks(text);
    return next == text.end || memchr(text.at, '\n', next - text.at) ? text.at : NULL;
}

/* Matches the plain characters at the pattern's start, and moves it past those that fit. */
static inline const char *match_plain(const char **pattern, struct span text,
                                      struct matcher matcher)
{
    const char *wanted = *pattern;
    for (; match_is_plain(*wanted) && text.at < text.end; text.at++) {
        char folded = match_fold(*text.at);
        if (folded == *wanted)
            wanted++;
        else if (folded)
            break;
    }
    *pattern = wanted;
    reach(matcher, wanted);
    return match_is_plain(*wanted) ? NULL : text.at;
}

/* The recursion is as deep as the pattern has slots and gaps, whatever the text. */
static const char *match_rest(const char *pattern, struct span text, struct matcher matcher)
{
    while (text.at && (text.at = match_plain(&pattern, text, matcher)) && *pattern) {
        char mark = *pattern++;
        if (mark <= SLOT_COUNT)
            return match_slot(mark - 1, pattern, text, matcher);
        if (mark == MARK_GAP)
            return match_gap(pattern, text, &(const char *){text.at}, matcher);
        text.at = mark == MARK_STATUS ? match_status(text, &matcher.found->status)
                  : mark == MARK_CALL ? read_call(text, &matcher.found->call)
                                      : match_line_end(text);
    }
    return text.at;
}

const char *match(const char *compiled, struct span text, struct attempts *attempts,
                  struct captures *found)
{
    const char *pattern = compiled;
    struct matcher matcher = {found, attempts};
    text.at = match_plain(&pattern, text, matcher);
    if (!text.at)
        return NULL;
    memset(found->values, UNKNOWN, sizeof(found->values)); /* all of its bytes are alike */
    found->status = (struct named_status){0};
    found->call = (struct span){0};
    const char *end = *pattern == MARK_GAP ? match_gap(pattern + 1, text, &attempts->tried, matcher)
                      : *pattern           ? match_rest(pattern, text, matcher)
                                           : text.at;
    if (end && KNOWN(found->values[SLOT_CODE]) &&
        !match_code(found->values[SLOT_CODE], &found->status))
        return NULL;
    return end;
}
