#include "intervene/smaller_card.h"

#include "base/log.h"
#include "core/driver.h"
#include "core/lock.h"
#include "core/process.h"
#include "intervene/board.h"
#include "ledger/ledger.h"
#include "system/gather.h"
#include "track/contexts.h"
#include "track/device.h"

#include <unistd.h>

/* The lock guards all of these. */
static struct card {
    int64_t real_bytes; /* 0 until the device has been asked */
    char uuid[48];
    int64_t claimed_bytes;
    int64_t context_bytes; /* all that NVML gives this process beyond the ledger */
    bool is_making_context;
    int64_t published_bytes;
    /* Of the last reading of NVML. While the card's use beyond our ledger stays the same, so does
     * our part of that. */
    int64_t beyond_ledger_bytes;
    int64_t measured_ns;
    int64_t cost_ns;
} cards[DEVICE_LIMIT];
static struct board board = {.is_lasting = true};
static uint64_t run_hash;

static int64_t limit_bytes(void)
{
    return process_settings()->gpu_memory_bytes;
}

void smaller_card_start(const char *run)
{
    run_hash = text_hash(1, run);
}

/* CUDA calls a MIG slice GPU-..., and NVML calls it MIG-... */
static int64_t list_of(const char *uuid)
{
    uint64_t hash = text_hash(run_hash, uuid + strcspn(uuid, "-"));
    return BOARD_LISTS + (int64_t)(hash % BOARD_LISTS);
}

bool smaller_card_applies(int64_t device)
{
    if ((uint64_t)device >= DEVICE_LIMIT)
        return false;
    if (!smaller_card_real_bytes(device)) {
        struct device_record record = {.ordinal = device};
        device_identify(&record);
        lock_acquire();
        TEXT_COPY(cards[device].uuid, record.uuid);
        cards[device].real_bytes = max_of(max_of(record.total_bytes, record.real_bytes), 0);
        lock_release();
    }
    return smaller_card_real_bytes(device) > limit_bytes();
}

int64_t smaller_card_real_bytes(int64_t device)
{
    lock_acquire();
    int64_t bytes = cards[device].real_bytes;
    lock_release();
    return bytes;
}

/* The caller holds the lock, as for the next two. */
static int64_t own_bytes(int64_t device)
{
    const struct card *card = &cards[device];
    const struct account *account = ledger_account(device);
    return account->live_bytes + card->claimed_bytes +
           (account->contexts > 0 || card->is_making_context ? card->context_bytes : 0);
}

static void publish(void)
{
    static bool has_complained;
    bool is_intact = owned_fd_is_intact(&board.fd);
    for (struct card *card = cards; card < cards + DEVICE_LIMIT; card++) {
        int64_t bytes = card->real_bytes > limit_bytes() ? own_bytes(card - cards) : 0;
        if (bytes == (is_intact ? card->published_bytes : 0))
            continue;
        card->published_bytes = bytes;
        if ((board_open(&board) && board_publish(&board, list_of(card->uuid), bytes)) ||
            has_complained)
            continue;
        has_complained = true;
        log_line("--gpu-memory counts this process by itself, as it can't take a lock on /dev");
    }
}

static int64_t others_bytes(const char *uuid, int64_t *least_bytes)
{
    int64_t sum_bytes = 0;
    *least_bytes = 0;
    publish();
    if (!board_open(&board))
        return 0;
    for (int64_t pid = 0, bytes; board_next(&board, list_of(uuid), &pid, &bytes);) {
        *least_bytes = sum_bytes ? min_of(*least_bytes, bytes) : bytes;
        sum_bytes += bytes;
    }
    return sum_bytes;
}

int64_t smaller_card_others_bytes(int64_t device, int64_t *least_bytes)
{
    lock_acquire();
    int64_t bytes = others_bytes(cards[device].uuid, least_bytes);
    lock_release();
    return bytes;
}

int64_t smaller_card_used_bytes(const char *uuid)
{
    int64_t least_bytes;
    lock_acquire();
    int64_t bytes = others_bytes(uuid, &least_bytes);
    for (int device = 0; device < DEVICE_LIMIT; device++) {
        if (cards[device].real_bytes &&
            strcmp(strchrnul(cards[device].uuid, '-'), strchrnul(uuid, '-')) == 0)
            bytes += own_bytes(device);
    }
    lock_release();
    return bytes;
}

static int64_t free_bytes_of(int64_t device, bool counts_claims)
{
    int64_t least_bytes;
    lock_acquire();
    int64_t used_bytes = others_bytes(cards[device].uuid, &least_bytes) + own_bytes(device) -
                         (counts_claims ? 0 : cards[device].claimed_bytes);
    lock_release();
    return limit_bytes() - used_bytes;
}

int64_t smaller_card_free_bytes(int64_t device)
{
    return free_bytes_of(device, true);
}

int64_t smaller_card_free_without_claims(int64_t device)
{
    return free_bytes_of(device, false);
}

void smaller_card_claim(int64_t device, int64_t bytes)
{
    lock_acquire();
    cards[device].claimed_bytes += bytes;
    publish();
    lock_release();
}

void smaller_card_publish(void)
{
    lock_acquire();
    for (int device = 0; device < DEVICE_LIMIT; device++) {
        if (cards[device].is_making_context && ledger_account(device)->contexts > 0)
            cards[device].is_making_context = false;
    }
    publish();
    lock_release();
}

/* UNKNOWN if NVML doesn't list this process, as where it has the host's PIDs. */
static int64_t ask_nvml(int64_t device)
{
    struct nvml_reading reading;
    gather_nvml(cards[device].uuid, false, &reading);
    for (int64_t i = 0; i < reading.device.holder_count; i++) {
        if (reading.device.holders[i].pid == getpid())
            return reading.device.holders[i].bytes;
    }
    return UNKNOWN;
}

static void measure(int64_t device, int64_t ledger_bytes, int64_t beyond_ledger_bytes)
{
    struct card *card = &cards[device];
    int64_t began_ns = sys_now_ns();
    int64_t bytes = ask_nvml(device);
    lock_acquire();
    card->measured_ns = sys_now_ns();
    card->cost_ns = card->measured_ns - began_ns;
    /* Another thread's request may have been in one figure and not in the other. */
    if (ledger_bytes == ledger_account(device)->live_bytes && !card->claimed_bytes) {
        card->beyond_ledger_bytes = beyond_ledger_bytes;
        card->context_bytes = KNOWN(bytes) ? max_of(bytes - ledger_bytes, 0) : card->context_bytes;
    }
    publish();
    lock_release();
}

void smaller_card_measure(int64_t device, enum freshness freshness)
{
    static const int rest_per_cost[] = {
        [FRESH_ENOUGH] = 20, [FRESH_NEAR_LIMIT] = 2, [FRESH_NOW] = 0};
    const struct card *card = &cards[device];
    size_t free_bytes;
    size_t total_bytes;
    if (device != contexts_current_device() ||
        DRIVER_CALL(cuMemGetInfo_v2, &free_bytes, &total_bytes) != 0)
        return;
    lock_acquire();
    int64_t ledger_bytes = ledger_account(device)->live_bytes;
    int64_t beyond_bytes = (int64_t)(total_bytes - free_bytes) - ledger_bytes;
    bool is_due = beyond_bytes != card->beyond_ledger_bytes &&
                  sys_now_ns() - card->measured_ns >= card->cost_ns * rest_per_cost[freshness];
    lock_release();
    if (is_due)
        measure(device, ledger_bytes, beyond_bytes);
}

void smaller_card_note_context(int64_t device)
{
    lock_acquire();
    int64_t ledger_bytes = ledger_account(device)->live_bytes;
    cards[device].is_making_context = true;
    cards[device].context_bytes = (ledger_account(device)->contexts + 1) * USUAL_CONTEXT_BYTES;
    lock_release();
    measure(device, ledger_bytes, UNKNOWN);
}

static void add_holder(struct device_evidence *device, int64_t pid, int64_t bytes)
{
    struct holder added = {pid, bytes, false, "", UNKNOWN, UNKNOWN, UNKNOWN};
    if (device->holder_count == HOLDER_LIMIT) {
        device->more_holders++;
        device->more_holder_bytes += bytes;
        return;
    }
    int64_t at = device->holder_count++;
    for (; at > 0 && device->holders[at - 1].bytes < bytes; at--)
        device->holders[at] = device->holders[at - 1];
    device->holders[at] = added;
}

void smaller_card_amend(struct device_evidence *device)
{
    if (!smaller_card_applies(device->ordinal))
        return;
    int64_t free_bytes = max_of(smaller_card_free_bytes(device->ordinal), 0);
    int64_t real_bytes = smaller_card_real_bytes(device->ordinal);
    if (KNOWN(device->card_free_bytes) && device->card_free_bytes < free_bytes) {
        device->total_bytes = real_bytes;
        return;
    }
    device->real_bytes = real_bytes;
    device->total_bytes = limit_bytes();
    device->card_free_bytes = free_bytes;
    device->reserved_bytes = device->whole_card_bytes = device->is_mig_slice = UNKNOWN;
    device->holder_count = device->more_holders = device->more_holder_bytes = 0;
    lock_acquire();
    if (own_bytes(device->ordinal) > 0)
        add_holder(device, getpid(), own_bytes(device->ordinal));
    int64_t list = list_of(cards[device->ordinal].uuid);
    for (int64_t pid = 0, bytes; board_open(&board) && board_next(&board, list, &pid, &bytes);)
        add_holder(device, pid, bytes);
    lock_release();
}

void smaller_card_reset_in_child(void)
{
    if (!run_hash)
        return;
    owned_fd_close(&board.fd);
    memset(cards, 0, sizeof(cards));
}
