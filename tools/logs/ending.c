/* A log is judged by how it ends. The text is read only once, forwards, so each step of the
 * program's work takes the weight off the failures before it. */
#include "logs/last_words.h"
#include "logs/record.h"
#include "util/common.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Other ranks and buffered output can print a few more steps after a fatal failure. */
    STEPS_TO_SURVIVE = 5,
    /* How far after a failure a program may say that it tries again. */
    RECOVERY_LINES = 3,
    /* How much of a long line to quote before the word that gave it away. */
    QUOTE_LEAD_BYTES = 140,
    QUOTE_BYTES = 320,
};

static bool can_be_survived(const struct log_failure *failure)
{
    switch (failure->weight) {
    case WEIGHT_FAILURE:
        return !failure->message->overrides; /* a broken GPU stays broken */
    case WEIGHT_FALLBACK:
        return failure->handled; /* a fallback to the CPU explains a run that goes on slowly */
    case WEIGHT_WARNING:
        return failure->message->score > 0;
    default:
        return failure->weight == WEIGHT_MENTION;
    }
}

static void update_failed(struct log *log)
{
    log->failed = false;
    for (size_t i = 0; i < log->failure_count; i++)
        log->failed |= log->failures[i].weight == WEIGHT_FAILURE;
}

/* Only the latest is kept, so that a long run can't fill the list. */
static void mark_survived(struct log *log, size_t index)
{
    if (log->failures[index].weight > WEIGHT_FALLBACK) {
        record_removal(log, &log->failures[index]);
        return;
    }
    log->failures[index].weight = WEIGHT_SURVIVED;
    for (size_t i = log->failure_count; i-- > 0;) {
        if (i != index && log->failures[i].weight == WEIGHT_SURVIVED)
            record_removal(log, &log->failures[i]);
    }
    log->clues[CLUE_STICKY] = 0;
    log->launch = (struct log_launch){0};
    log->detailed = UNKNOWN;
    log->table.closed = false;
    update_failed(log);
}

void ending_record_progress(struct log *log, const struct sighting *seen)
{
    /* "step 7 loss 0.3" is one step, but a progress bar redraws its line for each. */
    if (seen->line == log->progress_line && seen->message != log->progress_message)
        return;
    struct span line = context_before(seen);
    bool is_redrawn = line.at > seen->before.at && line.at[-1] == '\r';
    log->progress_message = seen->message;
    log->progress_line = seen->line;
    int steps = seen->message->is_milestone ? STEPS_TO_SURVIVE : 1;
    if ((log->ending.steps += steps) >= STEPS_TO_SURVIVE)
        log->ending.count = log->ending.first_fatal_line = log->ending.fatal_line = 0;
    for (size_t i = log->failure_count; i-- > 0;) {
        struct log_failure *failure = &log->failures[i];
        if (i < log->failure_count && can_be_survived(failure) &&
            (is_redrawn || seen->line > failure->last_line) &&
            (failure->steps += steps) >= (failure->handled ? 1 : STEPS_TO_SURVIVE))
            mark_survived(log, i);
    }
    log->awaits_progress = log->ending.count > 0;
    for (size_t i = 0; i < log->failure_count; i++)
        log->awaits_progress |= can_be_survived(&log->failures[i]);
}

void ending_record_recovery(struct log *log, int64_t line)
{
    log->recovery_line = line;
    for (struct log_failure *failure = log->failures; failure < log->failures + log->failure_count;
         failure++) {
        if (failure->weight == WEIGHT_FAILURE && failure->meaning == STATUS_NO_MEMORY &&
            line - failure->last_line <= RECOVERY_LINES) {
            failure->weight = WEIGHT_FALLBACK;
            failure->handled = true;
        }
    }
    update_failed(log);
}

/* "KeyError:", as against "error:". */
static bool is_exception(const struct sighting *seen)
{
    bool has_colon =
        seen->text.end[-1] == ':' || match_words(":", seen->after) || match_words("(", seen->after);
    return *seen->text.at == 'E' && islower((unsigned char)seen->text.at[1]) && has_colon &&
           seen->before.end > seen->before.at && isalpha((unsigned char)seen->before.end[-1]);
}

/* "0 failed", "error: 0.03" and "error=None" are a healthy run's figures. */
static bool is_figure(const struct sighting *seen)
{
    struct span before = context_before(seen);
    struct span after = context_after(seen);
    if (before.end - before.at >= 2 && memcmp(before.end - 2, "0 ", 2) == 0 &&
        match_words("failed", seen->text) && (before.end - before.at == 2 || before.end[-3] == ' '))
        return true;
    const char *value = match_words(":", after);
    after.at = value ? value : match_words("=", after);
    if (!after.at || (after.at = match_blanks(after)) == after.end)
        return false;
    return isdigit((unsigned char)*after.at) || match_words("none", after) ||
           match_words("null", after) || match_words("false", after);
}

/* In lower case and with no colon, "error" is a word of any sentence, or a metric's name. */
static bool is_marker(const struct sighting *seen)
{
    char before = seen->before.end > seen->before.at ? seen->before.end[-1] : ' ';
    char after = seen->after.at < seen->after.end ? *seen->after.at : ' ';
    if (*seen->text.at == ']')
        return true;
    if (isalnum((unsigned char)before) || strchr("_-/\\.", before) ||
        isalpha((unsigned char)after) || after == '_')
        return false;
    return strncmp(seen->text.at, "error", strlen("error")) != 0 || after == ':' || after == ']' ||
           before == '=';
}

static bool is_plain_failure(const struct sighting *seen)
{
    if (!seen->message->is_fatal && !is_exception(seen) && (!is_marker(seen) || is_figure(seen)))
        return false;
    unsigned lead_in = context_lead_in(seen);
    return !(lead_in & LEAD_IN_MILD) && context_allows(seen, lead_in);
}

void ending_record_trouble(struct log *log, const struct sighting *seen)
{
    struct log_ending *ending = &log->ending;
    bool is_quoted = ending->count > 0 && ending->quotes[ending->count - 1].line == seen->line;
    if ((is_quoted && (ending->fatal_line == seen->line || ending->echo_line == seen->line)) ||
        !is_plain_failure(seen))
        return;
    ending->steps = 0;
    log->awaits_progress = true;
    if (seen->message->is_echo) {
        ending->echo_line = seen->line;
    } else if (seen->message->is_fatal || is_exception(seen)) {
        ending->fatal_line = seen->line;
        ending->last_fatal = seen->message;
    }
    if (!ending->first_fatal_line) {
        ending->first_fatal_line = ending->fatal_line;
        ending->first_fatal = ending->last_fatal;
    }
    if (is_quoted)
        return;
    struct span line = {context_before(seen).at, context_after(seen).end};
    line.at = seen->text.at - min_of(seen->text.at - line.at, QUOTE_LEAD_BYTES);
    ending->count = min_of(ending->count + 1, LOG_QUOTE_LIMIT);
    struct log_quote *quote = &ending->quotes[ending->count - 1];
    quote->line = seen->line;
    *(char *)mempcpy(quote->text, line.at, min_of(line.end - line.at, sizeof(quote->text) - 1)) = 0;
}

void ending_close(struct log *log, struct span tail, int64_t end_line)
{
    char *words = need(strndup(tail.at, tail.end - tail.at));
    int64_t line = last_words_other_line(words, end_line);
    log->ending.other_line = line > log->ending.known_line ? line : 0;
    free(words);
    /* Most quotes are replaced by later ones, so only those that stay are cleaned. */
    for (size_t i = 0; i < log->ending.count; i++) {
        char *text = log->ending.quotes[i].text;
        context_copy(text, QUOTE_BYTES, (struct span){text, text + strlen(text)});
    }
}
