/* Verdicts about what fills a GPU: each rule, and the ordinary cases that look like it. */
#include "unit.h"

#include "diagnosis/text/printout.h"
#include "format/records.h"

#include "cuwhy/trace.h"

#include <string.h>

static struct evidence evidence;
static struct verdict verdict;
static struct pool_evidence *const pool = &evidence.pool;

/* The pool has this much of a card of 80 GiB, on which a context takes 512 MiB. */
static void reserve(int64_t bytes)
{
    pool->figures.reserved_bytes = evidence.own.bytes = bytes;
    evidence.own.shares[0] = (struct share){pool->figures.owner, bytes, 0};
    evidence.device.holders[0] = (struct holder){.pid = 7, .bytes = bytes + 512 * MIB};
    evidence.device.free_bytes = 80 * GIB - bytes - 512 * MIB;
}

static void refuse(enum cuwhy_owner owner, int64_t bytes, enum phase phase)
{
    fields_clear(evidence_fields, &evidence);
    evidence.trigger = TRIGGER_POOL;
    evidence.pid = 7;
    evidence.call = (struct call_evidence){
        "the pool", "out of memory", LIBRARY_DRIVER, UNKNOWN, 2, PURPOSE_DEVICE_MEMORY, bytes};
    evidence.site = (struct site){.where = "net.py:9", .is_python = 1, .owner = owner};
    evidence.host.total_bytes = evidence.host.available_bytes = 100 * GIB;
    evidence.device.ordinal = 0;
    evidence.device.nvml = NVML_READ;
    evidence.device.has_context = evidence.device.holder_count = evidence.own.share_count = 1;
    evidence.device.total_bytes = 80 * GIB;
    pool->is_on = pool->was_refused_by_driver = 1;
    pool->figures.owner = owner;
    pool->figures.view = POOL_TENSORS;
    pool->figures.allocated_bytes = 0;
    pool->phase = phase;
    pool->refused.site = evidence.site;
    TEXT_COPY(pool->refused.loop.where, "train.py:58");
    reserve(79 * GIB);
}

static struct pool_line line_of(enum tensor_role role, int64_t bytes, int64_t tensors,
                                const char *where)
{
    struct pool_line line = {
        .site = {.stack = 1, .is_python = 1, .bytes = bytes, .blocks = tensors},
        .loop = {.stack = 2, .is_python = 1, .where = "train.py:58"},
        .is_in_model = 1,
        .role = role};
    TEXT_COPY(line.site.where, where);
    return line;
}

static void hold(enum tensor_role role, int64_t gib, const char *where)
{
    pool->figures.allocated_bytes += gib * GIB;
    pool->figures.roles[pool->figures.role_count++] =
        (struct tensor_holding){0, role, gib * GIB, 8};
    pool->lines[pool->line_count++] = line_of(role, gib * GIB, 8, where);
}

/* A loop that has kept one more tensor at each of its steps. */
static struct growing_loop *grow(int64_t gib, int64_t steps)
{
    struct growing_loop *loop = &pool->growing[pool->growing_count++];
    *loop = (struct growing_loop){line_of(TENSOR_OTHER, gib * GIB, steps, "net.py:9"),
                                  {steps + 1, steps, steps, gib * GIB / steps, 1, 1, 0, 4 * GIB, 1},
                                  gib * GIB,
                                  steps,
                                  GIB};
    return loop;
}

static void add_neighbour(int64_t bytes)
{
    evidence.device.holders[evidence.device.holder_count++] =
        (struct holder){.pid = 8, .bytes = bytes};
    evidence.device.free_bytes -= bytes;
}

static void set_variable(const char *assignment)
{
    TEXT_COPY(evidence.variables[0].text, assignment);
    evidence.variable_count = 1;
}

enum certainty {
    LIKELY,
    CERTAIN
};

#define EXPECT(expected, certainty)                                \
    do {                                                           \
        diagnose(&evidence, &verdict);                             \
        assert_string_equal(cause_id(verdict.cause), expected);    \
        assert_int_equal(verdict_is_certain(&verdict), certainty); \
    } while (0)

static bool says(enum verdict_part part, const char *words)
{
    return strstr(sentence_of(&verdict, part).text, words);
}

TEST(a_leak_names_the_line_that_calls_the_model)
{
    refuse(CUWHY_OWNER_PYTORCH, GIB, PHASE_FORWARD);
    hold(TENSOR_OTHER, 64, "net.py:9");
    hold(TENSOR_WEIGHTS, 12, "train.py:5");
    hold(TENSOR_ACTIVATIONS, 3, "net.py:9");
    struct growing_loop *loop = grow(64, 256);
    EXPECT("memory-leak", CERTAIN);
    assert_string_equal(verdict.line.where, "train.py:58");
    char text[PRINTOUT_BYTES] = "";
    printout_for_log(&(struct printout){.text = text, .size = sizeof(text)}, &evidence, &verdict);
    assert_string_equal(
        text,
        "cuwhy: out of GPU memory: train.py:58 keeps 256 MiB more at every step [memory-leak]\n"
        "  why     64 GiB has piled up over 256 steps\n"
        "  held         64 GiB  8 tensors from net.py:9\n"
        "               12 GiB  weights\n"
        "                3 GiB  activations of this step, above all from net.py:9\n"
        "  refused 1 GiB at net.py:9; GPU 0 has 512 MiB free of 80 GiB, and the host is not short\n"
        "  fix     Where a list or a sum takes its results, keep a number or a CPU copy (.item(), "
        ".detach().cpu()), and run evaluation under torch.no_grad()\n");
    /* Its graph may be waiting for a backward pass, unless it records none. */
    loop->growth.had_backward = 0;
    EXPECT("memory-leak", LIKELY);
    pool->records_graph = 0;
    EXPECT("memory-leak", CERTAIN);
    loop->growth.rises = loop->growth.tensor_rises = 2;
    EXPECT("memory-leak", LIKELY);
    loop->kept.is_in_model = 0;
    EXPECT("workload-too-large", CERTAIN);
    loop->growth.rises = loop->growth.tensor_rises = 256;
    EXPECT("memory-leak", LIKELY);
    assert_true(says(PART_FIX, "meant to stay"));
}

TEST(a_warm_up_or_one_longer_batch_is_no_leak)
{
    refuse(CUWHY_OWNER_PYTORCH, GIB, PHASE_FORWARD);
    hold(TENSOR_ACTIVATIONS, 69, "net.py:9");
    hold(TENSOR_OTHER, 10, "net.py:9");
    struct growing_loop *loop = grow(10, 5);
    EXPECT("memory-leak", CERTAIN);
    loop->growth.idle_steps = 50;
    EXPECT("workload-too-large", CERTAIN);
    loop->growth.gap_steps = 100;
    EXPECT("memory-leak", CERTAIN);
    assert_true(says(PART_SUMMARY, "every 100 steps"));
    assert_true(says(PART_DETAIL, "such steps"));
    loop->step_bytes = 69 * GIB;
    EXPECT("workload-too-large", CERTAIN);
}

TEST(loops_that_share_a_line_are_one_leak)
{
    refuse(CUWHY_OWNER_PYTORCH, GIB, PHASE_BACKWARD);
    pool->refused.loop.where[0] = '\0';
    hold(TENSOR_ACTIVATIONS, 69, "net.py:9");
    hold(TENSOR_OTHER, 10, "net.py:9");
    grow(5, 20);
    EXPECT("workload-too-large", CERTAIN);
    grow(5, 20);
    EXPECT("memory-leak", CERTAIN);
    assert_true(says(PART_SUMMARY, "keeps 512 MiB more"));
}

TEST(tensors_that_get_longer_are_no_leak)
{
    refuse(CUWHY_OWNER_PYTORCH, GIB, PHASE_FORWARD);
    hold(TENSOR_OTHER, 79, "net.py:9");
    struct growing_loop *loop = grow(79, 500);
    loop->growth.tensor_rises = 2;
    loop->floor_tensors = 64;
    EXPECT("workload-too-large", CERTAIN);
    assert_true(says(PART_SUMMARY, "the same 64 tensors from train.py:58 get longer"));
}

TEST(a_traceback_keeps_a_refused_step_alive)
{
    refuse(CUWHY_OWNER_PYTORCH, GIB, PHASE_FORWARD);
    hold(TENSOR_OTHER, 79, "net.py:9");
    pool->stranded = line_of(TENSOR_OTHER, 70 * GIB, 90, "net.py:9");
    EXPECT("memory-leak", CERTAIN);
    assert_true(says(PART_FIX, "except block"));
    pool->stranded.site.bytes = GIB;
    EXPECT("workload-too-large", CERTAIN);
}

static void fragment(int64_t trapped_gib, int64_t request_gib)
{
    refuse(CUWHY_OWNER_PYTORCH, request_gib * GIB, PHASE_OTHER);
    hold(TENSOR_OTHER, 79 - trapped_gib, "net.py:9");
    pool->figures.largest_free_bytes = GIB;
    pool->segments = (struct segment_map){70, 0, 0, trapped_gib * GIB, {{GIB, MIB, 1, GIB, 1}}, 1};
    pool->pinning = line_of(TENSOR_OTHER, 0, 0, "net.py:30");
}

TEST(fragmentation_needs_enough_trapped_bytes)
{
    fragment(68, 2);
    EXPECT("fragmentation", CERTAIN);
    assert_string_equal(verdict.line.where, "net.py:30");
    assert_true(says(PART_FIX, "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"));
    set_variable("PYTORCH_ALLOC_CONF=expandable_segments:True");
    pool->figures.largest_free_bytes = 3 * GIB;
    EXPECT("fragmentation", LIKELY);
    assert_false(says(PART_FIX, "expandable"));
    fragment(3, 2);
    EXPECT("workload-too-large", CERTAIN);
    assert_false(says(PART_FIX, "expandable"));
    fragment(20, 30);
    EXPECT("workload-too-large", CERTAIN);
}

static void cap(enum cuwhy_owner owner, int64_t gib)
{
    refuse(owner, GIB, PHASE_FORWARD);
    pool->was_refused_by_driver = 0;
    reserve(gib * GIB);
    hold(TENSOR_ACTIVATIONS, gib, "net.py:9");
}

TEST(a_cap_is_the_cause_only_if_the_card_has_room)
{
    cap(CUWHY_OWNER_PYTORCH, 8);
    EXPECT("pool-limit", CERTAIN);
    assert_true(says(PART_FIX, "set_per_process_memory_fraction to 0.95"));
    add_neighbour(40 * GIB);
    EXPECT("pool-limit", CERTAIN);
    assert_true(says(PART_FIX, "to 0.45"));
    add_neighbour(30 * GIB);
    EXPECT("other-process", CERTAIN);
    cap(CUWHY_OWNER_PYTORCH, 8);
    grow(7, 50);
    EXPECT("memory-leak", CERTAIN);
    cap(CUWHY_OWNER_TENSORFLOW, 78);
    EXPECT("workload-too-large", CERTAIN);
    evidence.call.bytes = 100 * GIB;
    EXPECT("request-too-large", CERTAIN);
    assert_false(says(PART_FIX, "fraction"));
}

TEST(a_pool_that_is_not_seen_may_hide_a_leak)
{
    cap(CUWHY_OWNER_XLA, 60);
    pool->figures.view = POOL_FIGURES;
    EXPECT("pool-limit", LIKELY);
    assert_true(says(PART_FIX, "XLA_PYTHON_CLIENT_MEM_FRACTION=0.95"));
    assert_true(says(PART_MISSING, "not observed (it shows only its totals)"));
    refuse(CUWHY_OWNER_PYTORCH, GIB, PHASE_OTHER);
    evidence.trigger = TRIGGER_CALL;
    TEXT_COPY(evidence.call.name, "cuMemAlloc");
    pool->figures.owner = pool->figures.view = pool->phase = UNKNOWN;
    pool->is_on = 0;
    EXPECT("workload-too-large", LIKELY);
    assert_true(says(PART_MISSING, "CUWHY_POOLS is 0"));
    assert_false(says(PART_FIX, "CUWHY_SPILL"));
}

static void train(enum phase phase, const int64_t gib[4])
{
    static const char lines[][16] = {"train.py:5", "train.py:60", "train.py:61", "net.py:9"};
    refuse(CUWHY_OWNER_PYTORCH, GIB, phase);
    for (int i = 0; i < 4; i++) {
        if (gib[i])
            hold(TENSOR_WEIGHTS + i, gib[i], lines[i]);
    }
    EXPECT("workload-too-large", CERTAIN);
}

TEST(each_role_has_its_own_line_and_fix)
{
    train(PHASE_FORWARD, (int64_t[]){4, 0, 8, 67});
    assert_true(says(PART_SUMMARY, "activations") && says(PART_SUMMARY, "the forward pass"));
    assert_true(says(PART_FIX, "smaller batch") && says(PART_FIX, "checkpointing"));
    assert_string_equal(verdict.line.where, "train.py:58");
    train(PHASE_OPTIMIZER, (int64_t[]){30, 30, 19, 0});
    assert_true(says(PART_FIX, "optimizer with less state") && !says(PART_FIX, "batch"));
    assert_string_equal(verdict.line.where, "train.py:61");
    train(PHASE_FORWARD, (int64_t[]){25, 0, 50, 4});
    assert_true(says(PART_FIX, "optimizer with less state") && !says(PART_FIX, "batch"));
    train(PHASE_BACKWARD, (int64_t[]){50, 27, 0, 2});
    assert_true(says(PART_FIX, "adapters") && !says(PART_FIX, "batch") &&
                !says(PART_FIX, "optimizer"));
    train(PHASE_LOADING, (int64_t[]){79, 0, 0, 0});
    assert_true(says(PART_FIX, "lower precision") && !says(PART_FIX, "batch"));
    assert_string_equal(verdict.line.where, "train.py:5");
}

TEST(a_cache_is_the_cause_only_if_a_flush_would_free_enough)
{
    refuse(CUWHY_OWNER_PYTORCH, GIB, PHASE_OTHER);
    evidence.trigger = TRIGGER_CALL;
    evidence.site.owner = CUWHY_OWNER_PROGRAM;
    hold(TENSOR_WEIGHTS, 59, "train.py:5");
    pool->segments.releasable_bytes = 20 * GIB;
    EXPECT("own-cache", CERTAIN);
    hold(TENSOR_OTHER, 20, "train.py:6");
    pool->segments.releasable_bytes = 0;
    EXPECT("workload-too-large", CERTAIN);
}

/* A library's call fails beside a pool whose inside is not known. */
static void fail_outside(enum cuwhy_owner owner, int64_t pool_gib)
{
    refuse(owner, UNKNOWN, PHASE_OTHER);
    reserve(pool_gib * GIB);
    evidence.trigger = TRIGGER_CALL;
    evidence.call.purpose = PURPOSE_HANDLE;
    evidence.site.owner = CUWHY_OWNER_CUBLAS;
    pool->figures.owner = pool->figures.view = UNKNOWN;
    add_neighbour(evidence.device.free_bytes);
}

TEST(a_pool_that_left_room_is_not_blamed_for_a_later_neighbour)
{
    fail_outside(CUWHY_OWNER_XLA, 79);
    EXPECT("own-pool", CERTAIN);
    pool->figures.owner = CUWHY_OWNER_XLA;
    pool->figures.peak_allocated_bytes = 79 * GIB;
    EXPECT("workload-too-large", LIKELY);
    fail_outside(CUWHY_OWNER_XLA, 60);
    EXPECT("own-pool", LIKELY);
    fail_outside(CUWHY_OWNER_XLA, 41);
    EXPECT("other-process", LIKELY);
}

TEST(a_handle_for_each_live_thread_is_no_leak)
{
    fail_outside(CUWHY_OWNER_CUBLAS, 79);
    evidence.own.handle_site = (struct site){.owner = CUWHY_OWNER_CUBLAS, .blocks = 64};
    evidence.host.threads = 67;
    EXPECT("workload-too-large", LIKELY);
    assert_true(says(PART_FIX, "fewer threads"));
    evidence.host.threads = 3;
    EXPECT("handle-leak", LIKELY);
    evidence.own.handle_site.blocks = 1000;
    EXPECT("handle-leak", CERTAIN);
}

TEST(stacks_that_share_a_place_are_listed_once)
{
    fail_outside(CUWHY_OWNER_PROGRAM, 79);
    evidence.own.site_count = 3;
    for (int i = 0; i < 3; i++)
        evidence.own.sites[i] =
            (struct site){.stack = i + 1, .where = "net+0x1a", .bytes = 20 * GIB, .blocks = 2};
    EXPECT("workload-too-large", CERTAIN);
    assert_true(says(PART_DETAIL, "60 GiB in 6 allocations from net+0x1a"));
    assert_false(says(PART_DETAIL, "20 GiB"));
    evidence.own.sites[0].bytes = 70 * GIB;
    evidence.own.sites[0].blocks = 100;
    evidence.site.stack = 1;
    EXPECT("workload-too-large", LIKELY);
}

MAIN(RUN(a_pool_that_left_room_is_not_blamed_for_a_later_neighbour),
     RUN(a_handle_for_each_live_thread_is_no_leak), RUN(stacks_that_share_a_place_are_listed_once),
     RUN(a_leak_names_the_line_that_calls_the_model), RUN(a_warm_up_or_one_longer_batch_is_no_leak),
     RUN(loops_that_share_a_line_are_one_leak), RUN(tensors_that_get_longer_are_no_leak),
     RUN(a_traceback_keeps_a_refused_step_alive), RUN(fragmentation_needs_enough_trapped_bytes),
     RUN(a_cap_is_the_cause_only_if_the_card_has_room),
     RUN(a_pool_that_is_not_seen_may_hide_a_leak), RUN(each_role_has_its_own_line_and_fix),
     RUN(a_cache_is_the_cause_only_if_a_flush_would_free_enough))
