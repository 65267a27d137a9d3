/* The table of GPUs: how full each is, and who holds it. */
#include "views/top/top.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#define CARDS_SHOWN 8
#define HOLDERS_SHOWN 4
#define NAME_WIDTH 20
#define BAR_WIDTH 8
#define USED_WIDTH 15 /* "130.2/139.8 GiB" */
#define NEARLY_FULL 0.9
/* The card is sampled only while a program allocates or waits for it. */
#define STALE_NS (30 * SECOND_NS)
/* Up to this for each holder is likely their contexts, which stay as they are. */
#define CONTEXT_MOST_BYTES GIB

static int64_t used_bytes_of(const struct card *card)
{
    return card->held_bytes + max_of(card->other_bytes, 0);
}

static double share_of(const struct card *card)
{
    int64_t total_bytes = card->total_bytes;
    return total_bytes > 0 ? (double)used_bytes_of(card) / (double)total_bytes : 0;
}

static struct line name_holders(const struct card *card, bool shows_all)
{
    struct line list = {""};
    size_t count = min_of((int64_t)card->holder_count, shows_all ? INT_MAX : HOLDERS_SHOWN);
    size_t named = 0;
    for (; named < count && strlen(list.text) < sizeof(list.text) * 2 / 3; named++) {
        const struct card_holder *holder = &card->holders[named];
        TEXT_JOIN(list.text, ", ", "%" PRId64 ": %s", holder->process->process->record.pid,
                  BYTES(holder->device->account.live_bytes));
    }
    if (named < card->holder_count)
        TEXT_APPEND(list.text, ", %zu more", card->holder_count - named);
    if (card->other_bytes > 0)
        TEXT_APPEND(list.text, ", other: %s", BYTES(card->other_bytes));
    if (card->other_bytes > (int64_t)card->holder_count * CONTEXT_MOST_BYTES &&
        card->other_age_ns > STALE_NS)
        TEXT_APPEND(list.text, " (%s ago)", DURATION(card->other_age_ns));
    return list;
}

static void draw_card(struct sheet *sheet, const struct card *card, bool names_host, int name_width,
                      bool shows_all)
{
    const char *model = card->record->name;
    model += text_starts_with(model, "NVIDIA ") ? strlen("NVIDIA ") : 0;
    struct line text;
    TEXT_SET(text.text, "%.*s%s%s %s", names_host ? (int)strcspn(card->host, ".") : 0, card->host,
             names_host ? ":" : "", card->label.text, model);
    sheet_row(sheet);
    sheet_left(sheet, STYLE_PLAIN, name_width, text.text);
    double share = share_of(card);
    sheet_bar(sheet, share < NEARLY_FULL ? STYLE_GOOD : STYLE_WARNING, BAR_WIDTH, share);
    TEXT_SET(text.text, "%.1f", (double)used_bytes_of(card) / GIB);
    if (card->total_bytes > 0)
        TEXT_APPEND(text.text, "/%.1f", (double)card->total_bytes / GIB);
    TEXT_APPEND(text.text, " GiB");
    sheet_right(sheet, STYLE_PLAIN, USED_WIDTH, text.text);
    sheet_wrap(sheet, STYLE_PLAIN, "%s", name_holders(card, shows_all).text);
}

static bool is_among_fullest(const struct live *live, const struct card *card)
{
    size_t fuller = 0;
    const struct card *end = live->cards + live->card_count;
    for (const struct card *at = live->cards; at < end && fuller < CARDS_SHOWN; at++)
        fuller += share_of(at) > share_of(card) || (share_of(at) == share_of(card) && at < card);
    return fuller < CARDS_SHOWN;
}

void top_draw_cards(struct sheet *sheet, const struct live *live, bool shows_all)
{
    if (!live->card_count)
        return;
    bool names_hosts = strcmp(live->cards->host, live->cards[live->card_count - 1].host) != 0;
    int name_width = (int)min_of(NAME_WIDTH + (sheet->width - 80) / 3, 2 * NAME_WIDTH);
    name_width = (int)max_of(name_width, BAR_WIDTH);
    sheet_row(sheet);
    sheet_left(sheet, STYLE_FAINT, name_width, "GPU");
    sheet_right(sheet, STYLE_FAINT, BAR_WIDTH + 1 + USED_WIDTH, "USED");
    sheet_put(sheet, STYLE_FAINT, "HELD BY PID");
    for (const struct card *at = live->cards; at < live->cards + live->card_count; at++) {
        if (shows_all || is_among_fullest(live, at))
            draw_card(sheet, at, names_hosts, name_width, shows_all);
    }
    if (!shows_all && live->card_count > CARDS_SHOWN) {
        sheet_row(sheet);
        sheet_put(sheet, STYLE_FAINT, "and %zu more, none fuller: a shows all",
                  live->card_count - CARDS_SHOWN);
    }
    sheet_row(sheet);
}
