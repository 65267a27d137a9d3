#include "base/settings.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define AT(member) offsetof(struct settings, member)

const struct setting setting_table[SETTING_COUNT] = {
    {"CUWHY_DIR", "dir", "DIR", "cuwhy-traces", "the folder for traces", SETTING_PATH, AT(dir), 0},
    {"CUWHY_LOG", "log", "WHERE", "stderr", "where explanations go: stderr, stdout, a path or none",
     SETTING_LOG, AT(log), 0},
    /* The least size holds a checkpoint and a few incidents. */
    {"CUWHY_MAX_TRACE", "max-trace", "SIZE", "64MiB", "the most that one trace may take",
     SETTING_SIZE, AT(max_trace_bytes), 64 * KIB},
    {"CUWHY_KEEP", "keep", "WHICH", "all", "the traces to keep: all or failed", SETTING_KEEP,
     AT(keep_only_failed), 0},
    {"CUWHY_POOLS", "pools", "", "1", "look inside frameworks' pools; --pools=0 turns that off",
     SETTING_SWITCH, AT(pools), 0},
    {"CUWHY_MARKS", "marks", "WHICH", "some", "how closely to follow the GPU: none, some or all",
     SETTING_MARKS, AT(marks), 0},
    /* Less would not hold a context: a number of GiB was meant. */
    {GPU_MEMORY_VARIABLE, "gpu-memory", "SIZE", "real", "pretend that each GPU is this small",
     SETTING_SIZE, AT(gpu_memory_bytes), 64 * MIB},
    {"CUWHY_HANG", "hang", "TIME", "5m",
     "how long GPU work may stand still unreported; 0 is for ever", SETTING_TIME, AT(hang_ns), 0},
    {"CUWHY_HANG_EXIT", "hang-exit", "", "0", "end a hung job once it is reported", SETTING_SWITCH,
     AT(hang_exit), 0},
    {"CUWHY_RETRY", "retry", "", "0", "when memory is refused, free caches and try again",
     SETTING_SWITCH, AT(retry), 0},
    {"CUWHY_HEADROOM", "headroom", "SIZE", "auto",
     "what TensorFlow's or XLA's pool must leave free", SETTING_SIZE, AT(headroom_bytes), 0},
    {"CUWHY_WAIT", "wait", "TIME", "0", "how long to wait for another process's memory",
     SETTING_TIME, AT(wait_ns), 0},
    {"CUWHY_SPILL", "spill", "SIZE", "0", "how much may be served from host memory, slowly",
     SETTING_SIZE, AT(spill_bytes), 0},
};

struct unit {
    char names[40]; /* lower case, each between blanks */
    int64_t factor;
};

static const struct unit size_units[] = {
    {"  b byte bytes ", 1},
    {" k ki kib ", KIB},
    {" m mi mib ", MIB},
    {" g gi gib ", GIB},
    {" t ti tib ", KIB *GIB},
    {" kb ", 1000},
    {" mb ", 1000000},
    {" gb ", 1000000000},
    {" tb ", INT64_C(1000000000000)},
    {"", 0},
};

static const struct unit time_units[] = {
    {"  s sec secs second seconds ", SECOND_NS},
    {" ms ", MILLISECOND_NS},
    {" m min mins minute minutes ", 60 * SECOND_NS},
    {" h hr hrs hour hours ", 3600 * SECOND_NS},
    {" d day days ", 86400 * SECOND_NS},
    {"", 0},
};

/* Whether `word`, in any case, is among `names`. */
static bool is_listed(const char *names, const char *word, size_t length)
{
    char spaced[16] = " ";
    if (length + 3 > sizeof(spaced))
        return false;
    for (size_t i = 0; i < length; i++)
        spaced[i + 1] = (char)(word[i] >= 'A' && word[i] <= 'Z' ? word[i] + 'a' - 'A' : word[i]);
    spaced[length + 1] = ' ';
    return strstr(names, spaced) != NULL;
}

/* Reads a decimal number and its unit. Not strtod, which follows the program's locale. */
static int64_t read_quantity(const char **cursor, const struct unit *units)
{
    const char *at = *cursor + strspn(*cursor, " ");
    bool bare_fraction = at[0] == '.' && at[1] >= '0' && at[1] <= '9';
    int64_t whole = bare_fraction ? 0 : text_read_number(&at);
    if (whole < 0)
        return -1;
    double amount = (double)whole;
    if (*at == '.') {
        double place = 1;
        for (at++; *at >= '0' && *at <= '9'; at++)
            amount += (*at - '0') * (place /= 10);
    }
    at += strspn(at, " ");
    size_t length = strcspn(at, " 0123456789");
    *cursor = at + length + strspn(at + length, " ");
    if (length == 0 && **cursor)
        return -1;
    for (; units->factor; units++) {
        double value = amount * (double)units->factor + 0.5;
        if (is_listed(units->names, at, length))
            return value < (double)(INT64_MAX / 4) ? (int64_t)value : -1;
    }
    return -1;
}

int64_t settings_parse_size(const char *text)
{
    int64_t bytes = read_quantity(&text, size_units);
    return *text ? -1 : bytes;
}

int64_t settings_parse_time_ns(const char *text)
{
    int64_t total_ns = 0;
    do {
        int64_t part_ns = read_quantity(&text, time_units);
        if (part_ns < 0 || total_ns > INT64_MAX / 4)
            return -1;
        total_ns += part_ns;
    } while (*text);
    return total_ns;
}

static const char *parse_choice(const char *value, const char *no, const char *yes, bool *into,
                                const char *expected)
{
    bool chosen = is_listed(yes, value, strlen(value));
    if (strchr(value, ' ') || (!chosen && !is_listed(no, value, strlen(value))))
        return expected;
    *into = chosen;
    return NULL;
}

static const char *parse_marks(const char *value, enum marks *into)
{
    static const char words[][20] = {
        [MARKS_NONE] = " none 0 off no ", [MARKS_SOME] = " some ", [MARKS_ALL] = " all "};
    for (size_t i = 0; !strchr(value, ' ') && i < COUNT_OF(words); i++) {
        if (is_listed(words[i], value, strlen(value))) {
            *into = i;
            return NULL;
        }
    }
    return "none, some or all";
}

/* A shell leaves the ~ alone in --dir=~/x and in quotes, and a Dockerfile or a unit always does. */
static const char *parse_path(const char *value, char *into)
{
    const char *home = secure_getenv("HOME");
    if (home && home[0] && value[0] == '~' && (!value[1] || value[1] == '/'))
        value++;
    else
        home = "";
    size_t length = strlen(home) + strlen(value);
    if (length == 0 || length >= PATH_MAX - NAME_MAX)
        return "a path";
    into[0] = '\0';
    text_append(into, PATH_MAX, "%s%s", home, value);
    return NULL;
}

/* The first word of each is how it is stored. */
static const char log_words[][64] = {
    " stderr 1 2 on yes true ",
    " stdout - ",
    " none 0 off no false null nil disable disabled quiet silent ",
};

static const char *find_log_words(const char *value)
{
    for (size_t i = 0; !strchr(value, ' ') && i < COUNT_OF(log_words); i++) {
        if (is_listed(log_words[i], value, strlen(value)))
            return log_words[i];
    }
    return NULL;
}

static const char *parse_log(const char *value, char *into)
{
    const char *words = find_log_words(value);
    if (!words)
        return parse_path(value, into);
    text_copy(into, strcspn(words + 1, " ") + 1, words + 1);
    return NULL;
}

bool settings_log_is_path(const struct settings *settings)
{
    return !find_log_words(settings->log);
}

const char *setting_doubt(const struct setting *setting, const char *value,
                          const struct settings *stored)
{
    const void *member = (const char *)stored + setting->offset;
    if ((setting->type == SETTING_PATH || setting->type == SETTING_LOG) &&
        *(const char *)member == '~')
        return "is taken as it stands: only ~ and ~/ are expanded, and only if HOME is set";
    /* So little GPU memory is of no use: a switch, a fraction or megabytes were meant. */
    if (setting->type == SETTING_SIZE && !setting->least && *(const int64_t *)member < MIB &&
        !value[strspn(value, " .0123456789")] && strpbrk(value, "123456789"))
        return "is taken as bytes; give a size with its unit, such as 512M or 2G";
    return NULL;
}

const char *setting_parse(const struct setting *setting, const char *value, struct settings *into)
{
    void *member = (char *)into + setting->offset;
    int64_t number;
    switch (setting->type) {
    case SETTING_PATH:
        return parse_path(value, member);
    case SETTING_LOG:
        return parse_log(value, member);
    case SETTING_SIZE:
        number = settings_parse_size(value);
        if (number < setting->least && strcmp(value, setting->fallback) != 0)
            return setting->least > MIB ? "a size of 64MiB or more, with its unit, such as 24GiB"
                   : setting->least     ? "a size of 64KiB or more, such as 512M or 1.5 GiB"
                                        : "a size, such as 512M or 1.5 GiB";
        break;
    case SETTING_TIME:
        number = settings_parse_time_ns(value);
        if (number < 0)
            return "a time, such as 90s or 10m";
        break;
    case SETTING_MARKS:
        return parse_marks(value, member);
    case SETTING_SWITCH:
        return parse_choice(value, " 0 no off false ", " 1 yes on true ", member, "1 or 0");
    default:
        return parse_choice(value, " all ", " failed ", member, "all or failed");
    }
    *(int64_t *)member = number;
    return NULL;
}
