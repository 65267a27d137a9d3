/* Picks the failure that counts, its framework and its GPU, and collects their figures. */
#include "logs/figures.h"

#include "logs/programs/program.h"

#include <string.h>

/* The first program that the log shows and that could have printed the failure, or NULL. */
static const struct program *find_framework(struct figures *figures)
{
    static const struct framework unknown = {.name = "the program"};
    const struct program *source = figures->failure ? figures->failure->source : NULL;
    figures->framework = &unknown;
    for (size_t i = 0; i < PROGRAM_COUNT; i++) {
        const struct framework *framework = programs[i]->framework;
        if (!framework || !figures->log->programs[i].is_seen ||
            (source && framework != source->framework && framework->built_on != source->framework))
            continue;
        figures->framework = framework;
        figures->release = figures->log->programs[i].release;
        return programs[i];
    }
    return NULL;
}

static const struct log_failure *first_of(const struct log *log, enum weight weight)
{
    for (size_t i = 0; i < log->failure_count; i++) {
        if (log->failures[i].weight == weight)
            return &log->failures[i];
    }
    return NULL;
}

/* Whether the trouble in this line comes later, and no error since has a word of a GPU. */
static bool ends_otherwise(const struct log *log, const struct log_failure *failure, int64_t line)
{
    static const char *const words[] = {"gpu", "cuda", "dnn", "nvidia", "device"};
    const struct log_ending *ending = &log->ending;
    for (const struct log_quote *quote = ending->quotes; quote < ending->quotes + ending->count;
         quote++) {
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            if (quote->line > failure->last_line && strcasestr(quote->text, words[i]))
                return false;
        }
    }
    return line > failure->last_line;
}

/* What a program can go on from may still be why it fails later, but nothing ties the two. */
static bool has_gone_on(const struct log *log, const struct log_failure *failure)
{
    if (failure->weight == WEIGHT_FAILURE || failure->weight == WEIGHT_MENTION)
        return false;
    return failure->weight == WEIGHT_SURVIVED ||
           ends_otherwise(log, failure, max_of(log->ending.fatal_line, log->ending.other_line));
}

/* Whether the run's end has nothing to do with a failure that it had got past. */
static bool is_left_behind(const struct log *log, const struct log_failure *failure)
{
    const struct log_ending *ending = &log->ending;
    if (failure->weight == WEIGHT_SURVIVED) {
        for (enum clue kill = CLUE_JOB_OOM_KILL; kill <= CLUE_SIGKILL; kill++) {
            if (log->clues[kill] > failure->last_line)
                return true;
        }
        return failure->handled || ending->fatal_line > failure->last_line;
    }
    return failure->weight == WEIGHT_WARNING && ends_otherwise(log, failure, ending->fatal_line);
}

/* The first failure of those that ended the run. It tells most, unless it is an echo, or has no
 * figures where the same lack of memory is told again with them. */
static const struct log_failure *first_fatal(const struct log *log)
{
    const struct log_failure *first = NULL;
    for (const struct log_failure *next = log->failures; next < log->failures + log->failure_count;
         next++) {
        if (next->weight != WEIGHT_FAILURE)
            continue;
        if (!first || (first->message->is_echo && !next->message->is_echo) ||
            (first->meaning == STATUS_NO_MEMORY && first->purpose == PURPOSE_OTHER &&
             next->purpose == PURPOSE_DEVICE_MEMORY && next->meaning == STATUS_NO_MEMORY))
            first = next;
    }
    return first;
}

static const struct log_failure *find_failure(const struct log *log)
{
    const struct log_failure *gravest = first_fatal(log);
    for (enum weight weight = WEIGHT_FALLBACK; weight <= WEIGHT_MENTION && !gravest; weight++) {
        gravest = first_of(log, weight);
        if (gravest && is_left_behind(log, gravest))
            gravest = NULL;
    }
    if (!gravest || gravest->weight == WEIGHT_FAILURE)
        return gravest;
    /* The program went on from there, so another status after it is what stopped it. */
    for (const struct log_failure *later = gravest; later < log->failures + log->failure_count;
         later++) {
        if (later->weight == WEIGHT_MENTION && strcmp(later->status, gravest->status) != 0 &&
            gravest->weight != WEIGHT_MENTION)
            return later;
    }
    return gravest;
}

static int64_t either(int64_t preferred, int64_t other)
{
    return KNOWN(preferred) ? preferred : other;
}

static void find_gpu(struct figures *figures)
{
    const struct log *log = figures->log;
    int64_t announced = 0;
    int64_t first = UNKNOWN;
    for (int64_t gpu = LOG_GPU_LIMIT - 1; gpu >= 0; gpu--) {
        if (KNOWN(log->devices[gpu].total_bytes) || KNOWN(log->devices[gpu].pool_bytes)) {
            announced++;
            first = gpu;
        }
    }
    int64_t named = figures->failure ? figures->failure->values[SLOT_GPU] : UNKNOWN;
    figures->gpu = either(named, first);
    figures->gpu_assumed = !KNOWN(named) && announced > 1;

    /* nvidia-smi numbers the cards its own way, so among several the match is a guess. */
    bool several = log->table.card_count > 1;
    int64_t index = several ? either(figures->gpu, 0) : 0;
    if (several && index == 0)
        index = either(log->visible_gpu, 0);
    while (!several && index + 1 < LOG_GPU_LIMIT && !KNOWN(log->table.cards[index].total_bytes))
        index++;
    if (index < LOG_GPU_LIMIT && KNOWN(log->table.cards[index].total_bytes))
        figures->card = &log->table.cards[index];
    figures->gpu_assumed |= several && !KNOWN(named) && !KNOWN(log->visible_gpu);
}

bool figures_has_own_failure(const struct figures *figures)
{
    const struct log_failure *failure = figures->failure;
    return failure && failure->weight == WEIGHT_FAILURE && !failure->message->is_echo;
}

/* A setting that follows the failure is what the poster tried next. */
static bool was_set_before(const struct figures *figures, int64_t order)
{
    return !figures_has_own_failure(figures) || order < figures->failure->order;
}

bool figures_has_pool(const struct figures *figures)
{
    return figures->framework->allocator == ALLOCATOR_BFC;
}

struct situation figures_situation(const struct figures *figures)
{
    return (struct situation){
        .variables = {figures->log->settings, figures->log->setting_count},
        .limit_bytes = UNKNOWN,
        .release = figures->release,
        .on_windows = figures->windows,
    };
}

struct advice figures_advice(const struct figures *figures, enum advice_topic topic)
{
    struct situation situation = figures_situation(figures);
    return framework_advice(figures->framework, topic, &situation);
}

struct advice figures_pool_advice(const struct figures *figures, enum advice_topic topic)
{
    struct situation situation = figures_situation(figures);
    struct advice own = framework_advice(figures->framework, topic, &situation);
    return own.text[0] ? own : framework_advice(usual_pool_framework, topic, &situation);
}

bool figures_pool_grows(const struct figures *figures)
{
    struct variables settings = figures_situation(figures).variables;
    while (settings.count > 0 &&
           !was_set_before(figures, figures->log->setting_orders[settings.count - 1]))
        settings.count--;
    bool has_own_setting = figures_advice(figures, ADVICE_LOG_GROWTH).text[0];
    return framework_pool_grows(figures->framework, settings) ||
           (!has_own_setting && framework_pool_grows(usual_pool_framework, settings));
}

int64_t figures_overhead_bytes(const struct figures *figures)
{
    /* A context with its kernels takes up to a gigabyte, less on small cards. Windows 10 offers a
     * process about four fifths of the card. */
    int64_t total = max_of(figures->total_bytes, 0);
    int64_t usual = min_of(GIB + total / 100, total / 4);
    return figures->windows ? max_of(usual, total / 5 + 256 * MIB) : usual;
}

static void take_failure(struct figures *figures, const int64_t *values)
{
    figures->total_bytes = either(values[SLOT_TOTAL], figures->total_bytes);
    figures->free_bytes = values[SLOT_FREE];
    figures->request_bytes = values[SLOT_REQUEST];
    figures->allocated_bytes = values[SLOT_ALLOCATED];
    figures->cached_bytes = values[SLOT_CACHED];
    figures->cap_bytes = values[SLOT_CAP];
    int64_t reserved = values[SLOT_RESERVED];
    if (KNOWN(values[SLOT_ALLOCATED]) && KNOWN(reserved))
        figures->cached_bytes = max_of(reserved - values[SLOT_ALLOCATED], 0);
    else if (KNOWN(values[SLOT_ALLOCATED]) && KNOWN(values[SLOT_CACHED]))
        reserved = values[SLOT_ALLOCATED] + values[SLOT_CACHED];
    figures->own_bytes = either(values[SLOT_PROCESS], reserved);
}

/* In a container PyTorch can't tell its own process among those that it lists. It is taken to be
 * the smallest that can hold what the allocator has. */
static void find_own_process(struct figures *figures)
{
    const struct log_failure *failure = figures->failure;
    if (!failure || KNOWN(failure->values[SLOT_PROCESS]) || !KNOWN(figures->own_bytes))
        return;
    for (size_t i = failure->holders.count; i-- > 0;) {
        int64_t bytes = failure->holders.largest[i].bytes;
        /* With far more outside the allocator than in it, a stranger is as likely. */
        if (bytes >= figures->own_bytes && bytes <= 2 * figures->own_bytes + GIB) {
            figures->own_bytes = bytes;
            return;
        }
    }
}

static int64_t count_others(const struct figures *figures)
{
    int64_t ours = figures->start_free_bytes;
    if (KNOWN(figures->free_bytes) && KNOWN(figures->own_bytes))
        ours = figures->free_bytes + figures->own_bytes;
    if (!KNOWN(ours) || !KNOWN(figures->total_bytes))
        return UNKNOWN;
    int64_t rest = figures->total_bytes - ours;
    /* NVML's figure for the process has the context in it, so little is left to explain. */
    bool exact = figures->failure && KNOWN(figures->failure->values[SLOT_PROCESS]);
    return rest > figures_overhead_bytes(figures) / (exact ? 4 : 1) ? rest : 0;
}

void figures_gather(struct figures *figures, const struct log *log)
{
    const struct log_failure *failure = find_failure(log);
    *figures = (struct figures){
        .log = log,
        .failure = failure,
        .refusal = first_of(log, WEIGHT_REFUSAL),
        .windows = log->clues[CLUE_WINDOWS] || log->table.wddm,
    };
    const struct program *program = find_framework(figures);
    const struct log_failure *survived = first_of(log, WEIGHT_SURVIVED);
    figures->went_on = failure && has_gone_on(log, failure);
    figures->survived = survived == failure ? NULL : survived;
    for (size_t i = 0; i < PROGRAM_COUNT && !figures->workload_fix; i++)
        figures->workload_fix = log->programs[i].is_seen ? programs[i]->workload_fix : NULL;
    find_gpu(figures);
    struct log_device device = {UNKNOWN, UNKNOWN, UNKNOWN};
    if (figures_has_pool(figures) && KNOWN(figures->gpu) && figures->gpu < LOG_GPU_LIMIT)
        device = log->devices[figures->gpu];
    if (program && !figures->release && KNOWN(device.free_bytes))
        figures->release = program->last_release_with_free_memory;
    figures->total_bytes =
        either(device.total_bytes, figures->card ? figures->card->total_bytes : UNKNOWN);
    figures->start_free_bytes = device.free_bytes;
    figures->pool_bytes = device.pool_bytes;
    figures->fraction = figures_has_pool(figures) && was_set_before(figures, log->fraction_order)
                            ? log->fraction
                            : UNKNOWN;

    figures->pool_was_sized = KNOWN(figures->fraction) || log->clues[CLUE_MEMORY_LIMIT];
    for (size_t i = 0; i < log->failure_count; i++)
        figures->ran_out |= log->failures[i].meaning == STATUS_NO_MEMORY &&
                            ((log->failures[i].weight != WEIGHT_MENTION &&
                              log->failures[i].weight != WEIGHT_SURVIVED) ||
                             &log->failures[i] == failure);

    int64_t none[SLOT_COUNT];
    for (size_t i = 0; i < SLOT_COUNT; i++)
        none[i] = UNKNOWN;
    take_failure(figures, failure ? failure->values : none);
    find_own_process(figures);
    figures->others_bytes = count_others(figures);
}
