#include "views/top/sheet.h"

#include "util/common.h"

#include <langinfo.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_BYTES 2048
#define CHART_LEVELS 8

bool sheet_locale_is_utf8(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

/* These have no width, and can reorder what follows them. */
static bool is_direction_mark(wchar_t character)
{
    return (character >= 0x200e && character <= 0x200f) ||
           (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

/* Reads one of UTF-8. What the terminal could not show as it is becomes a question mark. */
static wchar_t next_character(const char **text)
{
    const char *start = (*text)++;
    if ((unsigned char)*start < 0x7f)
        return *start >= ' ' ? (wchar_t)*start : L'?';
    while ((**text & 0xc0) == 0x80)
        ++*text;
    wchar_t character;
    size_t length = *text - start;
    bool is_read =
        sheet_locale_is_utf8() && mbrtowc(&character, start, length, &(mbstate_t){0}) == length;
    return is_read && wcwidth(character) >= 0 && !is_direction_mark(character) ? character : L'?';
}

int sheet_text_width(const char *text)
{
    int width = 0;
    while (*text)
        width += wcwidth(next_character(&text));
    return width;
}

struct row *sheet_row(struct sheet *sheet)
{
    return APPEND(sheet->rows, sheet->count);
}

static struct row *last_row(const struct sheet *sheet)
{
    return &sheet->rows[sheet->count - 1];
}

static int room_left(const struct sheet *sheet)
{
    return sheet->width - last_row(sheet)->width;
}

static void add(struct sheet *sheet, enum style style, wchar_t character)
{
    struct row *row = last_row(sheet);
    if (wcwidth(character) > room_left(sheet))
        return;
    *APPEND(row->cells, row->count) = (struct cell){character, style};
    row->width += wcwidth(character);
}

void sheet_move(struct sheet *sheet, int column)
{
    while (last_row(sheet)->width < min_of(column, sheet->width))
        add(sheet, STYLE_PLAIN, L' ');
}

/* Where the part of the text ends that fits in `room` columns. */
static const char *fitting_end(const char *text, int room)
{
    for (const char *next = text; *next; text = next) {
        room -= wcwidth(next_character(&next));
        if (room < 0)
            break;
    }
    return text;
}

static void add_text(struct sheet *sheet, enum style style, const char *text, const char *end)
{
    while (text < end)
        add(sheet, style, next_character(&text));
}

static void add_cut(struct sheet *sheet, enum style style, const char *text, int room)
{
    room = (int)min_of(room, room_left(sheet));
    const char *end = fitting_end(text, room);
    if (!*end || room <= 0)
        return add_text(sheet, style, text, end);
    add_text(sheet, style, text, fitting_end(text, room - 1));
    add(sheet, style, sheet->draws_blocks ? L'…' : L'>');
}

void sheet_put(struct sheet *sheet, enum style style, const char *format, ...)
{
    char text[TEXT_BYTES];
    va_list list;
    va_start(list, format);
    vsnprintf(text, sizeof(text), format, list);
    va_end(list);
    add_cut(sheet, style, text, INT_MAX);
}

void sheet_left(struct sheet *sheet, enum style style, int width, const char *text)
{
    int start = last_row(sheet)->width;
    add_cut(sheet, style, text, width);
    sheet_move(sheet, start + width + 1);
}

void sheet_right(struct sheet *sheet, enum style style, int width, const char *text)
{
    int used = (int)min_of(sheet_text_width(text), width);
    sheet_move(sheet, last_row(sheet)->width + width - used);
    sheet_left(sheet, style, used, text);
}

/* At the last blank that fits, but never between a number and its unit. */
static const char *line_end(const char *text, int room)
{
    const char *end = fitting_end(text, room);
    for (const char *at = end; *end && at > text; at--) {
        if (*at == ' ' && !text_is_unit(at + 1))
            return at;
    }
    return end;
}

void sheet_wrap(struct sheet *sheet, enum style style, const char *format, ...)
{
    char text[TEXT_BYTES];
    va_list list;
    va_start(list, format);
    vsnprintf(text, sizeof(text), format, list);
    va_end(list);
    int indent = (int)min_of(last_row(sheet)->width, sheet->width * 2 / 3);
    for (const char *at = text;;) {
        const char *end = line_end(at, room_left(sheet));
        bool is_stuck = end == at && last_row(sheet)->width <= indent;
        add_text(sheet, style, at, end);
        at = end + strspn(end, " ");
        if (!*at || is_stuck)
            return;
        sheet_row(sheet);
        sheet_move(sheet, indent);
    }
}

void sheet_bar(struct sheet *sheet, enum style style, int width, double share)
{
    for (int i = 0; i < width; i++) {
        if (i + 0.5 < share * width)
            add(sheet, style, sheet->draws_blocks ? L'▇' : L'#');
        else
            add(sheet, STYLE_FAINT, sheet->draws_blocks ? L'·' : L'.');
    }
    add(sheet, STYLE_PLAIN, L' ');
}

void sheet_chart(struct sheet *sheet, enum style style, int width, const int64_t *values,
                 size_t count)
{
    /* No full block, so that the charts of two rows don't run together. */
    const wchar_t *levels = sheet->draws_blocks ? L"▁▁▂▃▄▅▆▇" : L"_.:-=+*#";
    int64_t highest = 1;
    for (size_t i = 0; i < count; i++)
        highest = max_of(highest, values[i]);
    for (size_t column = 0; column < (size_t)width; column++) {
        size_t at = column * count / width;
        int64_t value = values[at];
        while (++at < (column + 1) * count / width)
            value = max_of(value, values[at]);
        double level = (double)value / (double)highest * (CHART_LEVELS - 1) + 0.5;
        add(sheet, style, value < 0 ? L' ' : levels[(int)level]);
    }
    add(sheet, STYLE_PLAIN, L' ');
}

void sheet_print(const struct sheet *sheet, FILE *out)
{
    for (const struct row *row = sheet->rows; row < sheet->rows + sheet->count; row++) {
        size_t count = row->count;
        while (count && row->cells[count - 1].character == L' ')
            count--;
        for (size_t i = 0; i < count; i++)
            fprintf(out, "%lc", (wint_t)row->cells[i].character);
        fputc('\n', out);
    }
}

void sheet_clear(struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->count; i++)
        free(sheet->rows[i].cells);
    free(sheet->rows);
    sheet->rows = NULL;
    sheet->count = 0;
}
