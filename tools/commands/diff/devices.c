/* Each GPU: which one it is, who else is on it, and the peak. */
#include "commands/diff/diff.h"

#include "diagnosis/occupancy.h"

#include <inttypes.h>
#include <string.h>

/* The baseline is read after our context is made, and this much of it is taken to be that. */
#define USUAL_CONTEXT_BYTES (530 * MIB)
/* Less than a context is no neighbour worth naming. */
#define NEIGHBOUR_NOISE_BYTES (256 * MIB)
/* Like runs differ by an allocation granule, or by the few percent that autotuning moves. */
#define GROWTH_NOISE_BYTES (2 * MIB)
#define GROWTH_NOISE_DIVISOR 20

/* One run's view of a GPU. A process that got no context knows it only from its failure. */
struct card {
    const struct device *device;
    const struct evidence *failure;
    struct device_record record;
};

bool memory_grew(int64_t from_bytes, int64_t to_bytes)
{
    return to_bytes - from_bytes > max_of(GROWTH_NOISE_BYTES, from_bytes / GROWTH_NOISE_DIVISOR);
}

int64_t refused_bytes(const struct side *side, const struct device *device)
{
    const struct evidence *failure = side->failure;
    return failure && failure->device.ordinal == device->record.ordinal &&
                   failure->call.purpose == PURPOSE_DEVICE_MEMORY
               ? max_of(failure->call.bytes, 0)
               : 0;
}

static bool find_card(const struct side *side, int ordinal, struct card *card)
{
    const struct evidence *failure = side->failure;
    *card = (struct card){side->process->devices[ordinal],
                          failure && failure->device.ordinal == ordinal ? failure : NULL,
                          {.ordinal = ordinal, .total_bytes = UNKNOWN, .baseline_bytes = UNKNOWN}};
    if (card->device)
        card->record = card->device->record;
    if (card->failure && !card->record.name[0]) {
        TEXT_COPY(card->record.name, failure->device.name);
        TEXT_COPY(card->record.uuid, failure->device.uuid);
        card->record.total_bytes = failure->device.total_bytes;
        card->record.real_bytes = failure->device.real_bytes;
    }
    return card->device || card->failure;
}

static void compare_identity(struct diff *diff, const struct device_record *good,
                             const struct device_record *bad, const char *name)
{
    char texts[2][112];
    for (int i = 0; i < 2; i++) {
        const struct device_record *card = i ? bad : good;
        TEXT_SET(texts[i], "%s, %s%s", card->name, BYTES(card->total_bytes),
                 card->real_bytes > 0 ? " (pretended)" : "");
    }
    if (!good->name[0] || !bad->name[0])
        return;
    bool shrank = bad->total_bytes < good->total_bytes;
    if (strcmp(texts[0], texts[1]) != 0)
        diff_add(diff,
                 (struct change){TOPIC_GPU, name, texts[0], texts[1],
                                 .causes = shrank ? TRAIT_OWN_MEMORY | SET_OF(CAUSE_DEVICE_LIMIT) |
                                                        SET_OF(CAUSE_UNSUPPORTED_ARCH)
                                                  : SET_OF(CAUSE_UNSUPPORTED_ARCH)});
    else if (good->uuid[0] && bad->uuid[0])
        diff_add(diff, (struct change){TOPIC_HOST, name, good->uuid, bad->uuid,
                                       "another card of the same model",
                                       .causes = TRAIT_NEIGHBOURS | SET_OF(CAUSE_HARDWARE_FAULT)});
}

/* What others held, at the start or at the failure, whichever is more. */
static int64_t neighbour_bytes(const struct card *card, char *remark, size_t size)
{
    int64_t baseline = card->record.baseline_bytes;
    int64_t bytes = KNOWN(baseline) ? max_of(baseline - USUAL_CONTEXT_BYTES, 0) : UNKNOWN;
    remark[0] = '\0';
    if (!card->failure || !KNOWN(card->failure->device.free_bytes))
        return bytes;
    struct occupancy occupancy = occupancy_of(card->failure);
    const struct holder *largest = occupancy.largest;
    if (largest)
        text_append(remark, size, "the largest at the failure: pid %" PRId64 "%s%s, with %s",
                    largest->pid, largest->name[0] ? ", " : "", largest->name,
                    BYTES(largest->bytes));
    return max_of(bytes, occupancy.others_bytes + occupancy.unlisted_bytes);
}

/* Whether others' memory can have been missed. A process that failed has the figure of that moment.
 * One that didn't had at least the rest of the card at its peak. */
static bool was_short_of_room(const struct card *card, int64_t others_bytes)
{
    const struct evidence *failure = card->failure;
    int64_t room_bytes = UNLIMITED;
    if (failure && KNOWN(failure->device.free_bytes)) {
        int64_t asked_bytes = max_of(0, max_of(failure->call.bytes, failure->inner.bytes));
        return failure->device.free_bytes - asked_bytes < CONTEXT_BYTES;
    }
    if (card->device && KNOWN(card->record.total_bytes))
        room_bytes = card->record.total_bytes - others_bytes - card->device->account.peak_bytes;
    /* A pool that is sized from the free memory shrinks by all that others hold, and fails inside.
     */
    return room_bytes == UNLIMITED ||
           room_bytes < max_of(CONTEXT_ALLOWANCE_BYTES, card->record.total_bytes / 10);
}

static void compare_neighbours(struct diff *diff, const struct card *good, const struct card *bad,
                               const char *name)
{
    char remark[160];
    int64_t before = neighbour_bytes(good, remark, sizeof(remark));
    int64_t now = neighbour_bytes(bad, remark, sizeof(remark));
    if (!KNOWN(before) || !KNOWN(now) ||
        max_of(before, now) - min_of(before, now) < NEIGHBOUR_NOISE_BYTES)
        return;
    char item[64];
    char texts[2][48];
    TEXT_SET(item, "others' memory on %s", name);
    TEXT_SET(texts[0], "about %s", BYTES(before));
    TEXT_SET(texts[1], "about %s", BYTES(now));
    /* In exclusive mode a neighbour is in the way whatever it holds. */
    cause_set causes = was_short_of_room(bad, now) ? TRAIT_NEIGHBOURS : HARMLESS;
    if (run_culprit(diff->bad_run) && diff->bad_run->verdict.cause == CAUSE_EXCLUSIVE_MODE)
        causes = SET_OF(CAUSE_EXCLUSIVE_MODE);
    diff_add(diff, (struct change){TOPIC_NEIGHBOURS, item,
                                   before < NEIGHBOUR_NOISE_BYTES ? "next to none" : texts[0],
                                   now < NEIGHBOUR_NOISE_BYTES ? "next to none" : texts[1], remark,
                                   now > before ? causes : HARMLESS, .size = now - before});
}

static void compare_peaks(struct diff *diff, const struct device *good, const struct device *bad,
                          const char *name, cause_set causes)
{
    int64_t before = good->account.peak_bytes;
    int64_t now = bad->account.peak_bytes;
    bool grew = memory_grew(before, now);
    char item[64];
    TEXT_SET(item, "peak of %s", name);
    if (grew || memory_grew(now, before))
        diff_add(diff, (struct change){TOPIC_PEAK, item, BYTES(before), BYTES(now),
                                       .causes = grew ? causes : HARMLESS, .size = now - before});
    /* Naming frames is slow, so of the processes that didn't fail only those that grew get it. */
    if (grew || diff->bad.failure || diff->bad_run->process_count == 1)
        compare_sites(diff, good, bad, causes);
}

static void compare_cards(struct diff *diff, const struct card *good, const struct card *bad)
{
    char name[32];
    TEXT_SET(name, "GPU %" PRId64, bad->record.ordinal);
    compare_identity(diff, &good->record, &bad->record, name);
    compare_neighbours(diff, good, bad, name);
    if (good->device && bad->device)
        compare_peaks(diff, good->device, bad->device, name, TRAIT_OWN_MEMORY);
}

static size_t list_cards(const struct side *side, struct card *cards, char *ordinals, size_t size)
{
    size_t count = 0;
    ordinals[0] = '\0';
    for (int ordinal = 0; ordinal < DEVICE_LIMIT; ordinal++) {
        if (find_card(side, ordinal, &cards[count])) {
            text_join(ordinals, size, ", ", "%d", ordinal);
            count++;
        }
    }
    return count;
}

void compare_devices(struct diff *diff)
{
    static struct card good[DEVICE_LIMIT];
    static struct card bad[DEVICE_LIMIT];
    char ordinals[2][4 * DEVICE_LIMIT];
    size_t good_count = list_cards(&diff->good, good, ordinals[0], sizeof(ordinals[0]));
    size_t bad_count = list_cards(&diff->bad, bad, ordinals[1], sizeof(ordinals[1]));
    diff_add(diff, (struct change){TOPIC_GPU, "GPUs in use", good_count ? ordinals[0] : NULL,
                                   bad_count ? ordinals[1] : NULL,
                                   .causes = bad_count < good_count ? HARMLESS
                                                                    : SET_OF(CAUSE_WRONG_DEVICE)});
    for (size_t b = 0; b < bad_count; b++) {
        for (size_t g = 0; g < good_count; g++) {
            if (good_count == bad_count ? g == b : good[g].record.ordinal == bad[b].record.ordinal)
                compare_cards(diff, &good[g], &bad[b]);
        }
    }
    static const struct device unused = {.record.ordinal = UNKNOWN};
    const struct device *before = diff->good.process->devices[HOST_ACCOUNT];
    const struct device *now = diff->bad.process->devices[HOST_ACCOUNT];
    if (now)
        compare_peaks(diff, before ? before : &unused, now, "pinned host memory",
                      TRAIT_HOST_MEMORY);
}
