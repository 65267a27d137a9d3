/* Rows of styled text, none wider than the sheet, for a screen or a stream. Whatever bytes it is
 * given stay text. Widths are a terminal's columns, by the locale's LC_CTYPE. */
#ifndef TOOLS_VIEWS_TOP_SHEET_H
#define TOOLS_VIEWS_TOP_SHEET_H

#include "base/text.h"

#include <stdio.h>
#include <wchar.h>

enum style {
    STYLE_PLAIN,
    STYLE_TITLE,
    STYLE_FAINT,
    STYLE_CHART,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
    STYLE_COUNT,
};

struct cell {
    wchar_t character;
    enum style style;
};

struct row {
    struct cell *cells;
    size_t count;
    int width;
    uint64_t key; /* of the process that it stands for, or 0 */
};

/* It starts as all zeros, but for the first two. */
struct sheet {
    int width;
    bool draws_blocks; /* charts are in Unicode's block elements, and not in ASCII */
    struct row *rows;
    size_t count;
};

bool sheet_locale_is_utf8(void);
int sheet_text_width(const char *text);

/* Begins a row. The functions below add to it. */
struct row *sheet_row(struct sheet *sheet);
/* Fills up to that column with blanks. */
void sheet_move(struct sheet *sheet, int column);
/* What doesn't fit is cut, and ends in a mark. */
void sheet_put(struct sheet *sheet, enum style style, const char *format, ...) PRINTF_LIKE(3);
/* The same within `width` columns, which it fills, and then a blank. */
void sheet_left(struct sheet *sheet, enum style style, int width, const char *text);
void sheet_right(struct sheet *sheet, enum style style, int width, const char *text);
/* Goes on in further rows, at the column where it began. */
void sheet_wrap(struct sheet *sheet, enum style style, const char *format, ...) PRINTF_LIKE(3);

/* A bar of which `share` is filled, and then a blank. */
void sheet_bar(struct sheet *sheet, enum style style, int width, double share);
/* Values from 0 to their highest, and then a blank. Those below 0 leave a gap. */
void sheet_chart(struct sheet *sheet, enum style style, int width, const int64_t *values,
                 size_t count);

void sheet_print(const struct sheet *sheet, FILE *out);
/* Leaves it empty. */
void sheet_clear(struct sheet *sheet);

#endif
