/* The tensors of a pool, against a plain model that walks all of them at every question. */
#include "unit.h"

#include "base/text.h"
#include "ledger/ledger.h"
#include "ledger/tensor_summary.h"
#include "stacks/python/lines.h"
#include "trace/loss.h"

#include <stdio.h>

enum {
    NO_PLACE,
    TRAINING, /* two loops, each with two lines in the model that it calls */
    TRAINING_LAYER,
    TRAINING_HEAD,
    TESTING,
    TESTING_LAYER,
    TESTING_HEAD,
    LAZY_WEIGHT, /* inside the first loop's model */
    WEIGHT,
    BACKWARD,
    OPTIMIZER,
    STACKS,
};

enum {
    KEYS = 3000,
    ROUNDS = 60000,
    WEIGHT_BYTES = 768, /* no other tensor has this size */
};

/* ---- What the ledger of tensors needs from the rest of the shim */

struct tensor_place tensor_places[STACK_LIMIT] = {
    [TRAINING] = {TRAINING},
    [TRAINING_LAYER] = {TRAINING, ACTIVITY_FORWARD, true},
    [TRAINING_HEAD] = {TRAINING, ACTIVITY_FORWARD, true},
    [TESTING] = {TESTING},
    [TESTING_LAYER] = {TESTING, ACTIVITY_FORWARD, true},
    [TESTING_HEAD] = {TESTING, ACTIVITY_FORWARD, true},
    [LAZY_WEIGHT] = {TRAINING, ACTIVITY_LOADING, true},
    [WEIGHT] = {WEIGHT, ACTIVITY_LOADING},
    [BACKWARD] = {BACKWARD, ACTIVITY_BACKWARD},
    [OPTIMIZER] = {OPTIMIZER, ACTIVITY_OPTIMIZER},
};

static struct cuwhy_block driver_blocks[8];

uint32_t stacks_count(void)
{
    return STACKS - 1;
}

bool stacks_share_place(uint32_t first, uint32_t second)
{
    return first == second;
}

void stacks_describe(uint32_t id, struct site *site)
{
    site->stack = id;
}

void python_lines_name(uint16_t id, char *buffer, size_t size)
{
    snprintf(buffer, size, "%d", id);
}

enum python_file python_lines_sort(uint16_t id __attribute__((unused)))
{
    return PYTHON_USER;
}

void loss_note(enum loss kind)
{
    fail_msg("loss %d", kind);
}

const struct account *ledger_account(int64_t device __attribute__((unused)))
{
    static struct account account;
    return &account;
}

const struct cuwhy_block *ledger_next_of_any_kind(size_t *at)
{
    return driver_blocks[*at].kind ? &driver_blocks[(*at)++] : NULL;
}

struct cuwhy_block *ledger_find(uint8_t kind, uint64_t key)
{
    for (struct cuwhy_block *block = driver_blocks; block->kind; block++) {
        if (block->kind == kind && block->key == key)
            return block;
    }
    return NULL;
}

static struct pool *new_pool(void)
{
    tensors_reset_in_child();
    memset(driver_blocks, 0, sizeof(driver_blocks));
    return tensors_pool(CUWHY_OWNER_PYTORCH, 0);
}

/* ---- The model */

struct holdings {
    int64_t bytes[STACKS][TENSOR_ROLE_COUNT];
    int64_t tensors[STACKS][TENSOR_ROLE_COUNT];
};

static struct {
    struct modelled {
        int64_t bytes; /* 0 if it is not alive */
        uint32_t stack;
        int step;
        bool is_backward_pass;
    } tensors[KEYS];
    int steps[STACKS]; /* by loop */
    bool is_in_backward;
    int64_t bytes;
    int64_t peak_bytes;
    struct holdings at_peak;
} model;

static enum tensor_role role_of(const struct modelled *tensor)
{
    const struct tensor_place *place = tensor_place(tensor->stack);
    bool is_young = tensor->step == model.steps[place->loop];
    if (tensor->is_backward_pass && tensor->bytes == WEIGHT_BYTES)
        return TENSOR_GRADIENTS;
    if (tensor->is_backward_pass)
        return is_young && model.is_in_backward ? TENSOR_ACTIVATIONS : TENSOR_OTHER;
    if (place->activity == ACTIVITY_FORWARD)
        return is_young ? TENSOR_ACTIVATIONS : TENSOR_OTHER;
    if (place->activity == ACTIVITY_LOADING)
        return TENSOR_WEIGHTS;
    return place->activity == ACTIVITY_OPTIMIZER ? TENSOR_OPTIMIZER : TENSOR_OTHER;
}

static struct holdings walk_model(void)
{
    struct holdings sums = {0};
    for (const struct modelled *at = model.tensors; at < model.tensors + KEYS; at++) {
        sums.bytes[at->stack][role_of(at)] += at->bytes;
        sums.tensors[at->stack][role_of(at)] += at->bytes > 0;
    }
    return sums;
}

static void assert_summary(const struct pool_record *summary, struct holdings expected,
                           int64_t bytes)
{
    struct holdings found = {0};
    for (int64_t i = 0; i < summary->holding_count; i++) {
        const struct tensor_holding *at = &summary->holdings[i];
        assert_true(i == 0 || at->bytes <= at[-1].bytes);
        found.bytes[at->stack][at->role] += at->bytes;
        found.tensors[at->stack][at->role] += at->tensors;
    }
    assert_memory_equal(&found, &expected, sizeof(found));
    assert_int_equal(summary->figures.allocated_bytes, bytes);
    for (int64_t i = 0; i < summary->figures.role_count; i++)
        bytes -= summary->figures.roles[i].bytes;
    assert_int_equal(bytes, 0);
}

static uint64_t address_of(const struct modelled *tensor)
{
    return (uint64_t)(tensor - model.tensors + 1) << 21;
}

static void make(struct pool *pool, struct modelled *tensor, uint64_t dice, uintptr_t module)
{
    static const uint32_t stacks[] = {NO_PLACE,     TRAINING_LAYER, TRAINING_HEAD, TESTING_LAYER,
                                      TESTING_HEAD, WEIGHT,         BACKWARD,      OPTIMIZER};
    uint32_t stack = pool->serial ? stacks[dice % COUNT_OF(stacks)] : WEIGHT;
    const struct tensor_place *place = tensor_place(stack);
    bool is_new_step = dice % 97 < 5 || !model.steps[place->loop];
    struct tensor_origin origin = {stack, stack == BACKWARD && !is_new_step,
                                   place->is_in_model && is_new_step, 1, module};
    /* backward() makes one tensor itself, always the same, and its thread makes the others. */
    int64_t bytes = 512 * (int64_t)(1 + (dice >> 32) % 1000);
    if (stack == WEIGHT || (origin.is_backward_pass && dice >> 63))
        bytes = WEIGHT_BYTES;
    if (stack == BACKWARD && is_new_step) {
        bytes = 512;
        origin.module = 0;
    }
    tensors_add(pool, address_of(tensor), bytes, &origin);
    model.steps[place->loop] += is_new_step;
    model.bytes += bytes - tensor->bytes;
    *tensor = (struct modelled){bytes, stack, model.steps[place->loop], origin.is_backward_pass};
    model.is_in_backward = origin.is_backward_pass;
    if (model.bytes > model.peak_bytes) {
        model.peak_bytes = model.bytes;
        model.at_peak = walk_model();
    }
}

static void run_seed(uint64_t dice)
{
    struct pool *pool = new_pool();
    memset(&model, 0, sizeof(model));
    for (int round = 0; round < ROUNDS; round++) {
        dice = hash_mix(dice, round);
        /* Waves of growing height, so that peaks come again after long spells without one. */
        bool is_rising = round / 3000 % 2 == 0;
        struct modelled *tensor = &model.tensors[(dice >> 8) % (100 + round / 21)];
        if ((dice >> 24) % 10 < (is_rising ? 8 : 3)) {
            /* It may take the address of one whose free was missed. */
            make(pool, tensor, hash_mix(dice, 1), round + 1);
        } else {
            assert_ptr_equal(tensors_remove(address_of(tensor)), tensor->bytes ? pool : NULL);
            model.bytes -= tensor->bytes;
            tensor->bytes = 0;
        }
        if (round % 53 == 0 && pool->has_tensors) {
            assert_summary(tensor_summary(pool, POOL_NOW), walk_model(), model.bytes);
            assert_summary(tensor_summary(pool, POOL_AT_PEAK), model.at_peak, model.peak_bytes);
        }
    }
    size_t listed = 0;
    for (size_t at = 0; tensor_table_next(&at);)
        listed++;
    assert_int_equal(listed, pool->tensors);
}

TEST(seeded_tensors_agree_with_a_model_now_and_at_the_peak)
{
    for (uint64_t seed = 1; seed <= 3; seed++)
        run_seed(seed);
}

TEST(the_table_keeps_every_tensor_as_it_grows_piece_by_piece)
{
    const uint64_t many = 100000;
    new_pool();
    for (uint64_t i = 1; i <= many; i++)
        tensor_table_fill(tensor_table_make_room(i * 512),
                          (struct tensor){.address = i * 512, .serial = i});
    for (uint64_t i = 1; i <= many; i += 3)
        tensor_table_erase(tensor_table_find(i * 512));
    for (uint64_t i = 1; i <= many; i++) {
        const struct tensor *found = tensor_table_find(i * 512);
        assert_int_equal(found ? found->serial : 0, i % 3 == 1 ? 0 : i);
    }
}

/* ---- Evidence */

static uint64_t add(struct pool *pool, uint32_t stack, int64_t bytes, bool is_new_call)
{
    uint64_t address = (pool->serial + 1) << 32;
    tensors_add(pool, address, bytes,
                &(struct tensor_origin){stack, false, is_new_call, 1, address});
    return address;
}

static const struct pool_evidence *evidence_of(const struct pool *pool)
{
    static struct evidence evidence;
    fields_clear(evidence_fields, &evidence);
    tensor_summary_evidence(pool, 0, &evidence.pool);
    return &evidence.pool;
}

TEST(a_leak_is_put_under_the_line_that_keeps_most_and_not_the_busiest)
{
    struct pool *pool = new_pool();
    add(pool, TRAINING_LAYER, 512, true);
    for (int step = 0; step < 10; step++) {
        tensors_remove(add(pool, TRAINING_LAYER, GIB, true));
        add(pool, TRAINING_HEAD, MIB, false);
    }
    add(pool, TRAINING_LAYER, GIB, true);
    const struct growing_loop *growing = evidence_of(pool)->growing;
    assert_int_equal(growing->kept.site.stack, TRAINING_HEAD);
    assert_int_equal(growing->kept.site.bytes, 10 * MIB + 512);
    assert_int_equal(growing->step_bytes, GIB);
}

TEST(weights_that_a_forward_pass_makes_are_no_part_of_a_leak)
{
    struct pool *pool = new_pool();
    add(pool, LAZY_WEIGHT, GIB, true);
    for (int step = 0; step < 10; step++)
        add(pool, TRAINING_HEAD, MIB, true);
    const struct growing_loop *growing = evidence_of(pool)->growing;
    assert_int_equal(growing->kept.site.bytes, 9 * MIB);
    assert_int_equal(growing->step_bytes, MIB);
}

static void tell_allocated(struct pool *pool, int64_t bytes)
{
    struct pool_totals totals = UNTOLD_TOTALS;
    totals.allocated_bytes = bytes;
    tensors_note_totals(pool, &totals);
}

TEST(a_peak_with_unseen_tensors_has_only_the_frameworks_figure)
{
    struct pool *pool = new_pool();
    add(pool, WEIGHT, MIB, false);
    tell_allocated(pool, GIB);
    tell_allocated(pool, MIB);
    assert_int_equal(tensor_summary(pool, POOL_NOW)->figures.view, POOL_TENSORS);
    assert_int_equal(tensor_summary(pool, POOL_NOW)->figures.peak_allocated_bytes, GIB);
    assert_int_equal(tensor_summary(pool, POOL_AT_PEAK)->figures.view, POOL_FIGURES);
    assert_int_equal(tensor_summary(pool, POOL_AT_PEAK)->figures.allocated_bytes, GIB);
}

static struct cuwhy_block driver_block(uint8_t kind, int64_t key, int64_t bytes, uint64_t link)
{
    return (struct cuwhy_block){
        .key = key, .bytes = bytes, .link = link, .kind = kind, .owner = CUWHY_OWNER_PYTORCH};
}

static void place_tensor(struct pool *pool, int64_t address, int64_t bytes, uint32_t stack)
{
    tensors_add(pool, address, bytes, &(struct tensor_origin){.stack = stack});
}

TEST(blocks_that_touch_are_separate_segments)
{
    struct pool *pool = new_pool();
    for (int i = 0; i < 3; i++)
        driver_blocks[i] = driver_block(CUWHY_BLOCK_DEVICE, GIB + i * (100 * MIB), 100 * MIB, 0);
    place_tensor(pool, GIB, 70 * MIB, WEIGHT);
    place_tensor(pool, GIB + 240 * MIB, 2 * MIB, OPTIMIZER);
    const struct pool_evidence *evidence = evidence_of(pool);
    assert_int_equal(evidence->segments.count, 3);
    assert_int_equal(evidence->segments.releasable_bytes, 100 * MIB);
    assert_int_equal(evidence->segments.trapped_bytes, 128 * MIB);
    assert_int_equal(evidence->figures.largest_free_bytes, 100 * MIB);
    struct segment worst = {100 * MIB, 2 * MIB, 1, 58 * MIB, OPTIMIZER};
    assert_memory_equal(evidence->segments.worst, &worst, sizeof(worst));
}

TEST(mapped_pages_are_releasable_or_trapped_but_not_both)
{
    struct pool *pool = new_pool();
    driver_blocks[0] = driver_block(CUWHY_BLOCK_PHYSICAL, 1, 0, 0);
    for (int i = 0; i < 5; i++)
        driver_blocks[1 + i] = driver_block(BLOCK_MAPPING, GIB + i * (20 * MIB), 20 * MIB, 1);
    driver_blocks[6] = driver_block(BLOCK_MAPPING, 2 * GIB, 20 * MIB, 1);
    /* It lies across the first two pages. The other four are whole and free. */
    place_tensor(pool, GIB + 15 * MIB, 10 * MIB, WEIGHT);
    const struct segment_map *map = &evidence_of(pool)->segments;
    assert_int_equal(map->count, 2);
    assert_int_equal(map->releasable_bytes, 80 * MIB);
    assert_int_equal(map->trapped_bytes, 30 * MIB);
}

MAIN(RUN(seeded_tensors_agree_with_a_model_now_and_at_the_peak),
     RUN(the_table_keeps_every_tensor_as_it_grows_piece_by_piece),
     RUN(a_leak_is_put_under_the_line_that_keeps_most_and_not_the_busiest),
     RUN(weights_that_a_forward_pass_makes_are_no_part_of_a_leak),
     RUN(a_peak_with_unseen_tensors_has_only_the_frameworks_figure),
     RUN(blocks_that_touch_are_separate_segments),
     RUN(mapped_pages_are_releasable_or_trapped_but_not_both))
