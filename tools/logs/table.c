/* nvidia-smi's table, read cell by cell: its columns have moved with the releases, and a paste may
 * hold any part of it, behind any prefix, with the blanks collapsed. */
#include "logs/record.h"

#include <ctype.h>
#include <string.h>

enum {
    CELL_BYTES = 160,
    WORD_LIMIT = 24,
};

struct cell {
    char text[CELL_BYTES];
    char *words[WORD_LIMIT];
    size_t count;
};

void table_start(struct log *log)
{
    struct log_table *table = &log->table;
    /* The last table before the failure tells most, or else the first after it. */
    if (log->failed && table->card_count > 0) {
        table->closed = true;
        return;
    }
    *table = (struct log_table){.before_run = !log->started};
    for (size_t i = 0; i < LOG_GPU_LIMIT; i++)
        table->cards[i].total_bytes = table->cards[i].used_bytes = UNKNOWN;
}

static void split(struct cell *cell, struct span text, bool join_lines)
{
    char *to = cell->text;
    bool in_word = false;
    cell->count = 0;
    for (; text.at < text.end; text.at++) {
        if (join_lines && (*text.at == '\n' || *text.at == '\r'))
            continue;
        bool counts = match_fold(*text.at);
        if (counts && !in_word && cell->count < WORD_LIMIT)
            cell->words[cell->count++] = to;
        *to++ = counts ? *text.at : '\0';
        in_word = counts;
    }
    *to = '\0';
}

/* The word as a number with exactly this after it, or UNKNOWN. */
static int64_t number_of(const char *word, const char *suffix)
{
    int64_t number = text_read_number(&word);
    return strcmp(word, suffix) == 0 && number < INT32_MAX ? number : UNKNOWN;
}

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

/* "0  GeForce GTX 1080  Off" */
static bool read_card(struct log_table *table, const struct cell *cell)
{
    static const char *const modes[] = {"On", "Off", "WDDM", "TCC", "MCDM", NULL};
    const char *mode = cell->words[cell->count - 1];
    if (!isalpha((unsigned char)cell->words[1][0]) || !is_among(mode, modes))
        return false;
    table->next_card = number_of(cell->words[0], "");
    table->wddm |= strcmp(mode, "WDDM") == 0;
    return true;
}

/* "0  1421  G  /usr/lib/Xorg  142MiB", since driver 450 with two MIG columns after the first */
static bool read_process(struct log_table *table, const struct cell *cell)
{
    static const char *const types[] = {"C", "G", "C+G", "M", "M+C", NULL};
    size_t type = is_among(cell->words[2], types) ? 2 : 4;
    if (cell->count < type + 3 || !is_among(cell->words[type], types))
        return false;
    const char *size = cell->words[cell->count - 1];
    int64_t gpu = number_of(cell->words[0], "");
    int64_t mebibytes = number_of(size, "MiB");
    struct log_holder holder = {
        .pid = number_of(cell->words[type - 1], ""),
        .bytes = KNOWN(mebibytes) ? mebibytes * MIB : UNKNOWN,
        .graphics = strchr(cell->words[type], 'G') != NULL,
    };
    if (gpu >= LOG_GPU_LIMIT || !KNOWN(holder.pid) ||
        (!KNOWN(mebibytes) && strcmp(size, "N/A") != 0))
        return false;
    for (size_t i = type + 1; i + 1 < cell->count; i++)
        TEXT_JOIN(holder.name, " ", "%s", cell->words[i]);
    /* Browsers are C+G, but so is a Python program that also renders. */
    holder.graphics &= !strcasestr(holder.name, "python");
    struct log_card *card = &table->cards[gpu];
    table->lists_processes = true;
    card->sizes_hidden |= !KNOWN(holder.bytes);
    if (record_holder(&card->holders, &holder) && KNOWN(holder.bytes))
        *(holder.graphics ? &card->graphics_bytes : &card->compute_bytes) += holder.bytes;
    return true;
}

/* "1225MiB / 8192MiB". Those of MIG instances come later, with no card waiting for them. */
static bool read_memory(struct log_table *table, struct span text)
{
    static char pattern[32];
    if (!pattern[0])
        match_compile("{held} / {total}$", pattern);
    struct captures found;
    struct attempts attempts = {text.at, pattern};
    if (!memchr(text.at, '/', text.end - text.at) || !match(pattern, text, &attempts, &found) ||
        found.values[SLOT_TOTAL] < MIB || found.values[SLOT_HELD] > found.values[SLOT_TOTAL] ||
        !memmem(text.at, text.end - text.at, "MiB", strlen("MiB")))
        return false;
    if (KNOWN(table->next_card) && table->next_card < LOG_GPU_LIMIT) {
        struct log_card *card = &table->cards[table->next_card];
        table->card_count += !KNOWN(card->total_bytes);
        card->used_bytes = found.values[SLOT_HELD];
        card->total_bytes = found.values[SLOT_TOTAL];
    }
    table->next_card = UNKNOWN;
    return true;
}

/* Each cell that tells something has MiB, N/A or a mode. Those of progress bars seldom do. */
static bool may_tell(struct span text)
{
    for (; text.at < text.end; text.at++) {
        if ((*text.at >= 'M' && *text.at <= 'O') || *text.at == 'T')
            return true;
    }
    return false;
}

void table_read_cell(struct log *log, struct span text)
{
    struct log_table *table = &log->table;
    text.end = memchr(text.at, '|', min_of(text.end - text.at, CELL_BYTES));
    if (!text.end || table->closed)
        return;
    text.at = match_blanks(text);
    table->lists_processes |=
        match_fold(*text.at) == 'n' && match_words("No running processes found", text);
    table->before_run &= table->card_count > 0 || !log->started;
    if (!isdigit((unsigned char)*text.at) || !may_tell(text) || read_memory(table, text))
        return;
    /* A terminal wraps inside a word, and a mail program between two. */
    bool wrapped = memchr(text.at, '\n', text.end - text.at) != NULL;
    for (int attempt = 0; attempt <= wrapped; attempt++) {
        struct cell cell;
        split(&cell, text, attempt == 0);
        if (cell.count >= 3 && KNOWN(number_of(cell.words[0], "")) &&
            (read_process(table, &cell) || read_card(table, &cell)))
            return;
    }
}
