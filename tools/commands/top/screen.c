#include "commands/top/screen.h"

#include "base/sys.h"
#include "views/top/top.h"

#include <time.h>

#include "commands/top/terminal.h" /* last, as its macros take common words */

#define SHORTEST_PERIOD_NS SECOND_NS
#define LONGEST_PERIOD_NS (10 * SECOND_NS)
/* A large job is looked at less often, so that looking takes at most 4% of a core. */
#define PERIOD_PER_COST 25
#define ESCAPE 27
#define CONTROL(letter) ((letter)&0x1f)

struct screen {
    struct live *live;
    struct top_choices choices;
    struct sheet sheet;
    int64_t first; /* the row at the top */
    int64_t overview_first;
    uint64_t selected; /* these two are keys of processes, or 0 */
    uint64_t opened;
    bool is_paused;
    int64_t period_ns;
};

/* The first line and the last stay in place. */
static int64_t body_height(void)
{
    return max_of(LINES - 2, 1);
}

static void close_detail(struct screen *screen)
{
    if (screen->opened)
        screen->first = screen->overview_first;
    screen->opened = 0;
}

static void lay_out(struct screen *screen)
{
    sheet_clear(&screen->sheet);
    screen->sheet.width = COLS;
    if (screen->opened && top_draw_detail(&screen->sheet, screen->live, screen->opened))
        return;
    close_detail(screen);
    top_draw_overview(&screen->sheet, screen->live, screen->choices);
}

static void draw_bar(const struct screen *screen, int line, const char *left, const char *right)
{
    struct sheet bar = {.width = COLS, .draws_blocks = screen->sheet.draws_blocks};
    sheet_row(&bar);
    sheet_left(&bar, STYLE_PLAIN, (int)max_of(COLS - sheet_text_width(right) - 1, COLS / 2), left);
    sheet_put(&bar, STYLE_PLAIN, "%s", right);
    terminal_draw(line, bar.rows, true);
    sheet_clear(&bar);
}

static void draw_head(const struct screen *screen)
{
    struct line title;
    struct line state = {""};
    char clock[16];
    time_t now = screen->live->followed.now_ns / SECOND_NS;
    strftime(clock, sizeof(clock), "%T", localtime(&now));
    TEXT_SET(title.text, "cuwhy top: %s", top_summary(screen->live).text);
    if (screen->is_paused)
        TEXT_COPY(state.text, "paused at");
    else if (screen->period_ns >= 2 * SHORTEST_PERIOD_NS)
        TEXT_SET(state.text, "every %s,", DURATION(screen->period_ns));
    TEXT_JOIN(state.text, " ", "%s", clock);
    draw_bar(screen, 0, title.text, state.text);
}

static void draw_foot(const struct screen *screen)
{
    static const char *const orders[ORDER_COUNT] = {"rank", "memory", "growth"};
    struct line keys = {"q quit  Esc back  arrows scroll  p pause"};
    if (!screen->opened)
        TEXT_SET(keys.text, "q quit  arrows select  Enter open  s sort: %s  a %s  p pause",
                 orders[screen->choices.order], screen->choices.shows_all ? "fewer" : "all");
    struct phrase place = {""};
    int64_t count = (int64_t)screen->sheet.count;
    if (count > body_height())
        TEXT_SET(place.text, "%d-%d/%d", (int)screen->first + 1,
                 (int)(screen->first + body_height()), (int)count);
    draw_bar(screen, LINES - 1, keys.text, place.text);
}

static const struct row *row_at(const struct screen *screen, int64_t at)
{
    return at >= 0 && at < (int64_t)screen->sheet.count ? &screen->sheet.rows[at] : NULL;
}

static void draw(struct screen *screen)
{
    int64_t last_first = max_of((int64_t)screen->sheet.count - body_height(), 0);
    screen->first = min_of(max_of(screen->first, 0), last_first);
    draw_head(screen);
    for (int line = 0; line < body_height(); line++) {
        const struct row *row = row_at(screen, screen->first + line);
        terminal_draw(1 + line, row, row && row->key && row->key == screen->selected);
    }
    draw_foot(screen);
    refresh();
}

/* UNKNOWN if it is not in view. */
static int64_t selected_row(const struct screen *screen)
{
    for (int64_t at = screen->first; at < screen->first + body_height(); at++) {
        const struct row *row = row_at(screen, at);
        if (row && row->key && row->key == screen->selected)
            return at;
    }
    return UNKNOWN;
}

/* Selects the next process that is in view or just beyond it. With none, it scrolls by a row. */
static void step(struct screen *screen, int direction)
{
    int64_t above = screen->first - 1;
    int64_t below = screen->first + body_height();
    int64_t at = selected_row(screen);
    if (!KNOWN(at))
        at = direction > 0 ? above : below;
    for (at += direction; at >= above && at <= below; at += direction) {
        const struct row *row = row_at(screen, at);
        if (!row || !row->key)
            continue;
        screen->selected = row->key;
        if (at > above && at < below)
            return;
        break;
    }
    screen->first += direction;
}

static void open_detail(struct screen *screen)
{
    if (screen->opened)
        return;
    if (!KNOWN(selected_row(screen)))
        step(screen, 1);
    if (!KNOWN(selected_row(screen)))
        return;
    screen->opened = screen->selected;
    screen->overview_first = screen->first;
    screen->first = 0;
}

static bool take_movement(struct screen *screen, int key)
{
    if (key == KEY_DOWN || key == 'j')
        step(screen, 1);
    else if (key == KEY_UP || key == 'k')
        step(screen, -1);
    else if (key == KEY_NPAGE || key == ' ')
        screen->first += body_height();
    else if (key == KEY_PPAGE || key == 'b')
        screen->first -= body_height();
    else if (key == KEY_HOME || key == 'g')
        screen->first = 0;
    else if (key == KEY_END || key == 'G')
        screen->first = (int64_t)screen->sheet.count;
    else
        return false;
    return true;
}

static void take_key(struct screen *screen, int key)
{
    if (take_movement(screen, key))
        return;
    if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT)
        open_detail(screen);
    else if (key == ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE)
        close_detail(screen);
    else if (key == 's')
        screen->choices.order = (screen->choices.order + 1) % ORDER_COUNT;
    else if (key == 'a')
        screen->choices.shows_all = !screen->choices.shows_all;
    else if (key == 'p')
        screen->is_paused = !screen->is_paused;
    else if (key == CONTROL('l'))
        clearok(stdscr, true);
    lay_out(screen);
}

static void update(struct screen *screen)
{
    clock_t before = clock();
    live_update(screen->live);
    lay_out(screen);
    int64_t cost_ns = (clock() - before) * (SECOND_NS / CLOCKS_PER_SEC);
    screen->period_ns =
        min_of(max_of(cost_ns * PERIOD_PER_COST, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);
}

bool screen_show(struct live *live)
{
    if (!terminal_open())
        return false;
    struct screen screen = {.live = live,
                            .sheet = {.draws_blocks = sheet_locale_is_utf8()},
                            .period_ns = SHORTEST_PERIOD_NS};
    lay_out(&screen);
    for (int64_t updated_ns = sys_now_ns();;) {
        draw(&screen);
        int64_t wait_ns = updated_ns + screen.period_ns - sys_now_ns();
        int key = terminal_read_key(screen.is_paused ? SHORTEST_PERIOD_NS : wait_ns);
        if (key == 'q' || key == TERMINAL_ENDED)
            break;
        if (key != TERMINAL_TIMEOUT)
            take_key(&screen, key);
        if (!screen.is_paused && sys_now_ns() >= updated_ns + screen.period_ns) {
            update(&screen);
            updated_ns = sys_now_ns();
        }
    }
    sheet_clear(&screen.sheet);
    terminal_close();
    return true;
}
