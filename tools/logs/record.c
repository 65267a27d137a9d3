/* Keeps the failures, figures, settings and clues that messages give, and drops their repeats. */
#include "logs/record.h"

#include "cuda/asserts.h"

#include <ctype.h>
#include <string.h>

#define HEDGE_BYTES 120 /* how far before its launch a cause of ours may begin */

/* What a call is for, by the start of its name. The first that fits counts. */
static const struct {
    const char *prefix;
    enum purpose purpose;
} purposes[] = {
    {"cublasCreate", PURPOSE_HANDLE},        {"cublasLtCreate", PURPOSE_HANDLE},
    {"cudaMallocHost", PURPOSE_HOST_MEMORY}, {"cudaHost", PURPOSE_HOST_MEMORY},
    {"cudaMalloc", PURPOSE_DEVICE_MEMORY},   {"cublas", PURPOSE_COMPUTE},
};

void record_start(struct log *log)
{
    *log = (struct log){.detailed = UNKNOWN, .fraction = UNKNOWN, .visible_gpu = UNKNOWN};
    for (size_t i = 0; i < LOG_GPU_LIMIT; i++)
        log->devices[i] = (struct log_device){UNKNOWN, UNKNOWN, UNKNOWN};
    table_start(log);
}

void record_clue(struct log *log, enum clue clue, int64_t line)
{
    if (clue != CLUE_NONE && !log->clues[clue])
        log->clues[clue] = line;
}

bool record_holder(struct log_holders *holders, const struct log_holder *holder)
{
    size_t place = 0;
    for (size_t i = 0; i < holders->count; i++) {
        if (holders->largest[i].pid == holder->pid)
            return false;
        place += holders->largest[i].bytes >= holder->bytes;
    }
    if (place < LOG_HOLDER_LIMIT) {
        holders->count = min_of(holders->count + 1, LOG_HOLDER_LIMIT);
        memmove(&holders->largest[place + 1], &holders->largest[place],
                (holders->count - place - 1) * sizeof(*holder));
        holders->largest[place] = *holder;
    }
    return true;
}

/* A terminal's edge may have cut the name in two. */
static void copy_name(char *buffer, size_t size, struct span text)
{
    size_t length = 0;
    for (; text.at < text.end && length + 1 < size; text.at++) {
        if (isgraph((unsigned char)*text.at))
            buffer[length++] = *text.at;
    }
    buffer[length] = '\0';
}

static void describe_call(const struct sighting *seen, struct log_failure *failure)
{
    if (seen->message->call)
        TEXT_COPY(failure->call, seen->message->call);
    else
        copy_name(failure->call, sizeof(failure->call), seen->found.call);
    if (text_ends_with(failure->call, "_v2"))
        failure->call[strlen(failure->call) - strlen("_v2")] = '\0';
    for (size_t i = 0; i < COUNT_OF(purposes) && failure->purpose == PURPOSE_OTHER; i++) {
        if (text_starts_with(failure->call, purposes[i].prefix))
            failure->purpose = purposes[i].purpose;
    }
}

/* Most failures are repeats, so the large parts are left to keep_failure(). */
static void describe_failure(const struct sighting *seen, unsigned lead_in,
                             struct log_failure *failure)
{
    const struct message *message = seen->message;
    const struct named_status *status = &seen->found.status;
    failure->weight = message->weight;
    failure->meaning = status->name ? status->meaning : message->meaning;
    failure->purpose = message->purpose;
    failure->status_prefix = status->prefix;
    failure->status_name = status->name;
    failure->message = message;
    failure->source = programs[seen->program]->framework ? programs[seen->program] : NULL;
    failure->prefixed = context_character_before(seen) == ']';
    failure->code = status->code;
    failure->line = failure->last_line = seen->line;
    failure->steps = 0;
    failure->count = 1;
    failure->least_request_bytes = seen->found.values[SLOT_REQUEST];
    memcpy(failure->values, seen->found.values, sizeof(failure->values));
    failure->call[0] = '\0';
    if (message->call || seen->found.call.at)
        describe_call(seen, failure);
    failure->kind = (uint64_t)failure->meaning << 32 | failure->purpose << 24 |
                    message->cause << 16 | message->score << 8 | message->is_echo;
    if (message->role == ROLE_STATUS && !message->is_distinct && !context_is_report(seen, lead_in))
        failure->weight = WEIGHT_MENTION;
    if (message->may_be_logged && lead_in & LEAD_IN_MILD)
        failure->weight = WEIGHT_WARNING;
    /* Libraries warn of an optional part in the words of the exception that they caught. */
    if (lead_in & LEAD_IN_WARNING && failure->weight == WEIGHT_FAILURE && message->score &&
        !message->overrides && !message->is_echo)
        failure->weight = WEIGHT_WARNING;
    /* No pool gets past a poisoned context by asking for less. */
    if (failure->weight == WEIGHT_REFUSAL && failure->meaning != STATUS_NO_MEMORY)
        failure->weight = WEIGHT_FAILURE;
}

static void keep_failure(struct log *log, const struct sighting *seen, struct log_failure *failure)
{
    failure->holders = (struct log_holders){0};
    failure->status[0] = '\0';
    if (failure->status_name)
        TEXT_APPEND(failure->status, "%s%s", failure->status_prefix, failure->status_name);
    /* The rest of a message that names its cause has the file, the release or the figures. */
    const char *end = seen->message->score ? context_after(seen).end : seen->text.end;
    context_copy(failure->text, sizeof(failure->text), (struct span){seen->text.at, end});
    log->failures[log->failure_count++] = *failure;
}

static bool is_same_text(const char *a, const char *b)
{
    return a == b || (a && b && *a == *b && (!*a || strcmp(a, b) == 0));
}

static struct log_failure *find_same(struct log *log, const struct log_failure *failure)
{
    for (struct log_failure *old = log->failures; old < log->failures + log->failure_count; old++) {
        if (old->kind == failure->kind && old->weight == failure->weight &&
            old->source == failure->source && old->status_prefix == failure->status_prefix &&
            is_same_text(old->status_name, failure->status_name) &&
            is_same_text(old->call, failure->call))
            return old;
    }
    return NULL;
}

void record_removal(struct log *log, struct log_failure *failure)
{
    log->failure_count--;
    memmove(failure, failure + 1, (char *)(log->failures + log->failure_count) - (char *)failure);
    log->detailed = UNKNOWN;
}

/* Whether `old` was only a post's title or its summary of the message that has now come. */
static bool was_quotation(const struct log_failure *old, const struct log_failure *failure)
{
    bool adds_figures = !KNOWN(old->values[SLOT_TOTAL]) && KNOWN(failure->values[SLOT_TOTAL]);
    bool adds_prefix =
        old->source && old->source->has_line_prefix && !old->prefixed && failure->prefixed;
    return old->count == 1 && (adds_figures || adds_prefix);
}

static void record_failure(struct log *log, const struct sighting *seen, unsigned lead_in)
{
    struct log_failure failure;
    describe_failure(seen, lead_in, &failure);
    failure.order = log->order;
    log->awaits_progress = true;
    log->ending.known_line = seen->line;
    for (const char *at = seen->text.at; (at = memchr(at, '\n', seen->text.end - at)); at++)
        log->ending.known_line++;
    failure.handled = failure.meaning == STATUS_NO_MEMORY && log->recovery_line == seen->line;
    if (failure.handled && failure.weight == WEIGHT_FAILURE)
        failure.weight = WEIGHT_FALLBACK;
    if (failure.meaning == STATUS_PENDING || failure.meaning == STATUS_TEARDOWN)
        return;
    if (failure.meaning == STATUS_STICKY && failure.weight == WEIGHT_FAILURE)
        record_clue(log, CLUE_STICKY, seen->line);
    /* Figures that follow another request are that request's. */
    if (KNOWN(failure.values[SLOT_REQUEST]))
        log->detailed = UNKNOWN;
    struct log_failure *old = find_same(log, &failure);
    if (old && !was_quotation(old, &failure)) {
        old->count++;
        old->last_line = seen->line;
        old->steps = 0;
        old->least_request_bytes = min_of(old->least_request_bytes, failure.least_request_bytes);
        return;
    }
    bool is_first = failure.weight == WEIGHT_FAILURE && (!log->failed || old);
    if (old)
        record_removal(log, old);
    else if (log->failure_count == LOG_FAILURE_LIMIT && is_first)
        record_removal(log, &log->failures[LOG_FAILURE_LIMIT - 1]);
    else if (log->failure_count == LOG_FAILURE_LIMIT)
        return;
    if (is_first || (failure.weight <= WEIGHT_FALLBACK && failure.meaning == STATUS_NO_MEMORY))
        log->detailed = log->failure_count;
    keep_failure(log, seen, &failure);
    log->failed |= is_first;
    log->started |= is_first;
}

static void cut_at(char *text, const char *word)
{
    char *found = strstr(text, word);
    if (found)
        *found = '\0';
}

/* The first launch counts, as the first failure does. */
static void record_launch(struct log *log, const struct sighting *seen)
{
    struct log_launch *launch = &log->launch;
    if (launch->line)
        return;
    char block[2048];
    context_copy(block, sizeof(block), seen->text);
    const char *site = strstr(block, " at ");
    if (!site)
        return;
    launch->line = seen->line;
    struct span before = seen->before;
    before.at = before.end - min_of(before.end - before.at, HEDGE_BYTES);
    launch->is_doubtful = context_has(before, "most likely");
    launch->has_timed_out = context_has(before, "timed out");
    TEXT_COPY(launch->site, site + strlen(" at "));
    cut_at(launch->site, "; ");
    cut_at(launch->site, " [earlier-error]");

    /* The lines below it end with its fix, or with another message. */
    *(char *)mempcpy(block, seen->after.at,
                     min_of(seen->after.end - seen->after.at, sizeof(block) - 1)) = '\0';
    cut_at(block, " fix ");
    cut_at(block, "cuwhy: ");
    launch->assertion = asserts_find(block);
    cut_at(block, " it was one of these");
    const char *kernel = strstr(block, " it was ");
    if (kernel) {
        kernel += strlen(" it was ");
        context_copy(launch->kernel, sizeof(launch->kernel),
                     (struct span){kernel, kernel + strcspn(kernel, "\r\n")});
    }
}

static void record_detail(struct log *log, const int64_t *values)
{
    if (!KNOWN(log->detailed))
        return;
    struct log_failure *failure = &log->failures[log->detailed];
    if (KNOWN(values[SLOT_PID])) {
        record_holder(&failure->holders,
                      &(struct log_holder){.pid = values[SLOT_PID], .bytes = values[SLOT_HELD]});
        return;
    }
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        if (!KNOWN(failure->values[i]))
            failure->values[i] = values[i];
    }
}

/* The last figure before the failure counts, or else the first after it. */
static bool update(const struct log *log, int64_t *figure, int64_t value)
{
    bool counts = KNOWN(value) && (!log->failed || !KNOWN(*figure));
    if (counts)
        *figure = value;
    return counts;
}

static void record_device(struct log *log, const int64_t *values)
{
    log->started = true;
    if (KNOWN(values[SLOT_GPU]))
        log->last_device = values[SLOT_GPU];
    if (log->last_device >= LOG_GPU_LIMIT)
        return;
    struct log_device *device = &log->devices[log->last_device];
    update(log, &device->total_bytes, values[SLOT_TOTAL]);
    update(log, &device->free_bytes, values[SLOT_FREE]);
    update(log, &device->pool_bytes, values[SLOT_POOL]);
}

static bool is_commented_out(const struct sighting *seen)
{
    return match_words("#", context_before(seen)) != NULL;
}

/* What cuwhy advises to set is not set. */
static bool is_our_advice(const struct sighting *seen)
{
    struct span line = context_before(seen);
    return context_has(line, "cuwhy: why: ") || context_has(line, "cuwhy: fix: ");
}

static void record_setting(struct log *log, const struct sighting *seen)
{
    const int64_t *values = seen->found.values;
    bool plausible = values[SLOT_FRACTION] > 0 && values[SLOT_FRACTION] <= FRACTION_ONE;
    if (plausible && update(log, &log->fraction, values[SLOT_FRACTION])) {
        log->fraction_line = seen->line;
        log->fraction_order = log->order;
    }
    update(log, &log->visible_gpu, values[SLOT_GPU]);
}

static void record_sign(struct log_program *program, int release)
{
    program->is_seen = true;
    if (release && (!program->release || release < program->release))
        program->release = release;
}

static void record_named_setting(struct log *log, const char *setting)
{
    for (int64_t i = 0; i < log->setting_count; i++) {
        if (strcmp(log->settings[i].text, setting) == 0)
            return;
    }
    if (log->setting_count == LOG_SETTING_LIMIT)
        return;
    log->setting_orders[log->setting_count] = log->order;
    text_copy(log->settings[log->setting_count++].text, sizeof(struct line), setting);
}

/* A setting that follows the failure is what the poster tried next. It only shapes the advice. */
static bool was_tried_later(const struct log *log, const struct message *message)
{
    return log->failed && message->role == ROLE_SETTING &&
           (message->clue == CLUE_MEMORY_LIMIT || message->clue == CLUE_HIDDEN_GPUS);
}

bool record_message(struct log *log, const struct sighting *seen)
{
    const struct message *message = seen->message;
    if (message->role == ROLE_SETTING && (is_commented_out(seen) || is_our_advice(seen)))
        return true;
    bool is_failure = message->role == ROLE_FAILURE || message->role == ROLE_STATUS;
    unsigned lead_in = is_failure ? context_lead_in(seen) : 0;
    if (is_failure && !context_allows(seen, lead_in))
        return false;
    if (message->starts_line && context_before(seen).at != seen->text.at)
        return false;
    log->order++;
    if (message->is_sign)
        record_sign(&log->programs[seen->program], message->release);
    if (message->setting)
        record_named_setting(log, message->setting);
    if (!was_tried_later(log, message))
        record_clue(log, message->clue, seen->line);
    if (message->names_launch)
        record_launch(log, seen);
    /* Below the status of the fault, it tells of no second failure. */
    if (message->names_launch && log->clues[CLUE_STICKY])
        return true;
    switch (message->role) {
    case ROLE_FAILURE:
    case ROLE_STATUS:
        record_failure(log, seen, lead_in);
        break;
    case ROLE_DETAIL:
        record_detail(log, seen->found.values);
        break;
    case ROLE_DEVICE:
        record_device(log, seen->found.values);
        break;
    case ROLE_SETTING:
        record_setting(log, seen);
        break;
    case ROLE_TABLE:
        table_start(log);
        break;
    case ROLE_PROGRESS:
        ending_record_progress(log, seen);
        return false;
    case ROLE_RECOVERY:
        ending_record_recovery(log, seen->line);
        break;
    case ROLE_TROUBLE:
        ending_record_trouble(log, seen);
        return false;
    case ROLE_CLUE:
        break;
    }
    return true;
}
