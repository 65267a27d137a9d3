/* Who holds each GPU, by the traces of running processes. */
#include "job/live.h"

#include "model/series.h"
#include "util/common.h"

#include <inttypes.h>
#include <stdlib.h>

#define VISIBLE "CUDA_VISIBLE_DEVICES="

int64_t card_number(const struct process *process, const struct device *device)
{
    const struct opening *record = &process->record;
    const char *list = NULL;
    for (int64_t i = 0; i < record->variable_count; i++) {
        if (text_starts_with(record->variables[i].text, VISIBLE))
            list = record->variables[i].text + strlen(VISIBLE);
    }
    for (int64_t skipped = 0; list && skipped < device->record.ordinal; skipped++)
        list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
    int64_t number = list ? text_read_number(&list) : UNKNOWN;
    return KNOWN(number) ? number : device->record.ordinal;
}

static int64_t number_of(const struct card_holder *holder)
{
    return card_number(holder->process->process, holder->device);
}

/* Containers on one machine have host names of their own, so the UUID alone decides. */
static int by_card(const struct card_holder *first, const struct card_holder *second)
{
    int order = strcmp(first->device->record.uuid, second->device->record.uuid);
    if (order || first->device->record.uuid[0])
        return order;
    order = strcmp(first->process->process->record.host, second->process->process->record.host);
    return order ? order : ORDER(number_of(first), number_of(second));
}

static int by_card_and_size(const void *a, const void *b)
{
    const struct card_holder *first = a;
    const struct card_holder *second = b;
    int order = by_card(first, second);
    order = order ? order
                  : ORDER(second->device->account.live_bytes, first->device->account.live_bytes);
    return order ? order : ORDER(first->process->key, second->process->key);
}

static int by_host_and_number(const void *a, const void *b)
{
    const struct card *first = a;
    const struct card *second = b;
    int order = strverscmp(first->host, second->host);
    order = order ? order : ORDER(number_of(first->holders), number_of(second->holders));
    return order ? order : by_card(first->holders, second->holders);
}

static int64_t held_bytes_of(const struct card_holder *holder)
{
    return min_of(max_of(holder->device->account.live_bytes, 0), UNLIMITED / 2);
}

/* What its neighbours held at that moment is taken to be what they hold now. */
static void take_sample(struct card *card, const struct card_holder *holder, int64_t now_ns)
{
    static struct moment samples[TIMELINE_LIMIT];
    size_t count = holder->device->samples.count;
    series_unpack(&holder->device->samples, samples);
    while (count && !KNOWN(samples[count - 1].used_bytes))
        count--;
    /* A pretended card's samples leave out all that other jobs hold. */
    if (!count || holder->device->record.real_bytes > 0)
        return;
    const struct moment *last = &samples[count - 1];
    int64_t age_ns =
        max_of(now_ns - holder->process->process->record.started_ns - last->time_ns, 0);
    if (KNOWN(card->other_bytes) && card->other_age_ns <= age_ns)
        return;
    int64_t neighbours_bytes = card->held_bytes - held_bytes_of(holder);
    card->other_bytes = max_of(last->used_bytes - last->bytes - neighbours_bytes, 0);
    card->other_age_ns = age_ns;
}

static void add_card(struct live *live, struct card_holder *holders, size_t count)
{
    struct card *card = APPEND(live->cards, live->card_count);
    *card = (struct card){.host = holders->process->process->record.host,
                          .record = &holders->device->record,
                          .holders = holders,
                          .holder_count = count,
                          .other_bytes = UNKNOWN};
    card->total_bytes = max_of(card->record->total_bytes, card->record->real_bytes);
    for (size_t i = 0; i < count; i++)
        card->held_bytes = min_of(card->held_bytes + held_bytes_of(&holders[i]), UNLIMITED / 2);
    for (size_t i = 0; i < count; i++)
        take_sample(card, &holders[i], live->followed.now_ns);
    /* One of them may have grown since. */
    if (card->total_bytes > 0)
        card->other_bytes =
            min_of(card->other_bytes, max_of(card->total_bytes - card->held_bytes, 0));
}

/* Where each job is shown only its own GPUs, as under Slurm, all have a GPU 0. */
static void label_cards(struct card *cards, size_t count)
{
    for (size_t start = 0, end = 0; start < count; start = end) {
        int64_t number = number_of(cards[start].holders);
        while (end < count && strcmp(cards[end].host, cards[start].host) == 0 &&
               number_of(cards[end].holders) == number)
            end++;
        for (struct card *card = cards + start; card < cards + end; card++) {
            const char *digits = strchr(card->record->uuid, '-');
            if (end - start > 1 && digits)
                TEXT_SET(card->label.text, "%.4s", digits + 1);
            else
                TEXT_SET(card->label.text, "%" PRId64, number);
        }
    }
}

static size_t list_holders(struct live *live)
{
    size_t count = 0;
    for (const struct live_run *run = live->runs; run < live->runs + live->run_count; run++) {
        for (size_t at = 0; at < run->run.process_count; at++) {
            const struct live_process *process = &run->processes[at];
            for (int i = 0; i < DEVICE_LIMIT && process->is_running; i++) {
                if (process->process->devices[i])
                    *APPEND(live->holders, count) =
                        (struct card_holder){process, process->process->devices[i]};
            }
        }
    }
    return count;
}

void cards_find(struct live *live)
{
    size_t count = list_holders(live);
    if (!count)
        return;
    qsort(live->holders, count, sizeof(*live->holders), by_card_and_size);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && by_card(&live->holders[start], &live->holders[end]) == 0)
            end++;
        add_card(live, live->holders + start, end - start);
    }
    qsort(live->cards, live->card_count, sizeof(*live->cards), by_host_and_number);
    label_cards(live->cards, live->card_count);
}
