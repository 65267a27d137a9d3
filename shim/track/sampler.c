#include "track/sampler.h"

#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "ledger/ledger.h"
#include "ledger/tensor_summary.h"
#include "trace/writer.h"
#include "track/contexts.h"
#include "track/device.h"

#include <unistd.h>

/* Samples grow sparser as the run grows older, between these two. */
#define SHORTEST_GAP_NS (100 * MILLISECOND_NS)
#define LONGEST_GAP_NS (5 * SECOND_NS)
#define GAPS_PER_RUN 500
/* The watcher steps in when the program's calls have taken no sample for this long. */
#define IDLE_GAP_NS SECOND_NS
/* A busy driver can be slow to answer. Sampling never takes more than this part of the time. */
#define GAP_PER_COST 500

static _Atomic int64_t due_ns[2]; /* by whether the driver is asked */
static _Atomic int64_t last_ns;

static void read_host(struct sample_record *sample)
{
    char text[256]; /* both figures come early in their files */
    sys_read_file("/proc/meminfo", text, sizeof(text));
    sample->host_available_bytes = text_keyed_number(text, "MemAvailable:");
    sys_read_file("/proc/self/statm", text, sizeof(text));
    const char *second = text + strcspn(text, " ");
    int64_t pages = *second++ ? text_read_number(&second) : UNKNOWN;
    sample->resident_bytes = KNOWN(pages) ? pages * getpagesize() : UNKNOWN;
}

/* Only a context that the ledger knows is asked: cudart makes one current before it exists. */
static int64_t ask_card(int64_t *used_bytes)
{
    word context = contexts_current();
    lock_acquire();
    const struct cuwhy_block *block = ledger_find(CUWHY_BLOCK_CONTEXT, context);
    int64_t device = block ? block->device : UNKNOWN;
    lock_release();
    size_t free_bytes;
    size_t total_bytes;
    if (!KNOWN(device) || device_read_memory(&free_bytes, &total_bytes) != 0)
        return UNKNOWN;
    *used_bytes = (int64_t)(total_bytes - free_bytes);
    return device;
}

static void sample_pools(int device, struct sample_record *sample)
{
    struct pool *pool;
    for (size_t i = 0;
         (pool = tensors_pool_at(i)) && sample->pool_count < (int64_t)COUNT_OF(sample->pools);
         i++) {
        if (pool->device != device)
            continue;
        struct pool_sample *into = &sample->pools[sample->pool_count++];
        const struct pool_record *summary = tensor_summary(pool, POOL_NOW);
        into->figures = summary->figures;
        into->high_bytes = max_of(pool->high_bytes, summary->figures.allocated_bytes);
        into->line_count = tensor_summary_lines(summary, into->lines, COUNT_OF(into->lines));
        pool->high_bytes = 0;
    }
}

/* Every device in use gets a record, though only the current one's card can be asked. */
static void take_samples(bool asks_driver)
{
    int64_t used_bytes = UNKNOWN;
    int64_t current = asks_driver ? ask_card(&used_bytes) : UNKNOWN;
    struct sample_record sample;
    read_host(&sample);
    lock_acquire();
    for (int device = 0; device < DEVICE_LIMIT; device++) {
        if (!ledger_account(device)->owner_count)
            continue;
        sample.used_bytes = device == current ? used_bytes : UNKNOWN;
        ledger_sample(device, &sample);
        sample.pool_count = 0;
        if (!asks_driver)
            sample_pools(device, &sample);
        trace_write_record(CUWHY_RECORD_SAMPLE, &sample);
    }
    lock_release();
}

static void tick(bool asks_driver)
{
    int64_t now_ns = trace_coarse_ns();
    int64_t expected_ns = atomic_load_explicit(&due_ns[asks_driver], memory_order_relaxed);
    if (now_ns < expected_ns || (asks_driver && captures_active()) || !trace_path() ||
        !atomic_compare_exchange_strong(&due_ns[asks_driver], &expected_ns,
                                        now_ns + LONGEST_GAP_NS))
        return;
    int64_t age_ns = trace_now_ns();
    last_ns = now_ns;
    take_samples(asks_driver);
    int64_t gap_ns = min_of(max_of(age_ns / GAPS_PER_RUN, SHORTEST_GAP_NS), LONGEST_GAP_NS);
    int64_t cost_ns = min_of(trace_now_ns() - age_ns, SECOND_NS / 10);
    due_ns[asks_driver] = now_ns + max_of(gap_ns, cost_ns * GAP_PER_COST);
}

void sampler_tick(void)
{
    tick(true);
}

void sampler_tick_for_watcher(bool have_pools_changed)
{
    if (have_pools_changed || trace_coarse_ns() - last_ns >= IDLE_GAP_NS)
        tick(false);
}

void sampler_reset_in_child(void)
{
    due_ns[0] = due_ns[1] = last_ns = 0;
}
