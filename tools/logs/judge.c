/* From text in memory to a verdict. */
#include "logs/judge.h"

#include "diagnosis/statements.h"
#include "logs/candidates.h"
#include "logs/record.h"
#include "logs/scan.h"
#include "util/common.h"

#include <stdlib.h>
#include <string.h>

enum {
    RIVALS_NAMED = 3
};

static bool is_last_news(const struct figures *figures)
{
    return !figures->went_on && figures->log->progress_line <= figures->failure->last_line;
}

static enum log_certainty certainty_of(const struct candidates *candidates)
{
    const struct candidate *lead = candidates->list;
    if (candidates->count == 0 || lead->cause == CAUSE_UNDETERMINED)
        return LOG_NOTHING;
    if (candidates_band(candidates) == BAND_ECHO)
        return LOG_ECHO;
    /* The words may be about an earlier step, and a run knows its own signals. */
    if (lead->cause == CAUSE_STOPPED || lead->cause == CAUSE_CRASH)
        return LOG_POSSIBLE;
    const struct figures *figures = candidates->figures;
    if (candidates_band(candidates) == BAND_SURVIVED
            ? figures->failure->weight != WEIGHT_MENTION
            : figures->went_on && lead->cause != CAUSE_OOM_KILLED)
        return is_last_news(figures) && lead->score >= SCORE_FAVOURED ? LOG_SURVIVABLE
                                                                      : LOG_SURVIVED;
    if (lead->score >= SCORE_SHOWN)
        return LOG_SHOWN;
    return lead->score >= SCORE_LIKELY ? LOG_LIKELY : LOG_POSSIBLE;
}

/* Lines count from 1. */
static struct span find_line(struct span text, int64_t line)
{
    const char *end = memchr(text.at, '\n', text.end - text.at);
    for (; end && line > 1; line--) {
        text.at = end + 1;
        end = memchr(text.at, '\n', text.end - text.at);
    }
    return (struct span){text.at, end ? end : text.end};
}

static void quote(const struct candidates *candidates, struct span text, struct verdict *verdict)
{
    const struct log_failure *failure = candidates->figures->failure;
    int64_t line = candidates->list[0].line;
    struct line quoted = {""};
    /* The message itself may stand far into its line, behind a progress bar. */
    if (failure && (!line || line == failure->line))
        TEXT_COPY(quoted.text, failure->text);
    else
        context_copy(quoted.text, sizeof(quoted.text), find_line(text, line));
    DETAIL(verdict, "\"%s\"", quoted.text);
}

static void name_rivals(const struct candidates *candidates, struct verdict *verdict)
{
    struct line rivals = {""};
    for (size_t i = 1; i < candidates->count && i <= RIVALS_NAMED; i++) {
        if (candidates->list[i].score >= SCORE_POSSIBLE)
            TEXT_JOIN(rivals.text, ", ", "%s", cause_id(candidates->list[i].cause));
    }
    if (rivals.text[0])
        DETAIL(verdict, "the same words also fit %s", rivals.text);
}

static void conclude(const struct candidates *candidates, struct span text, const char *source,
                     struct verdict *verdict)
{
    const struct candidate *lead = candidates->list;
    if (lead->line)
        SUMMARY(verdict, "%s ", source);
    CONCLUDE(verdict, lead->cause, "%s", lead->why);
    quote(candidates, text, verdict);
    name_rivals(candidates, verdict);
    if (lead->fix[0])
        FIX(verdict, "%s", lead->fix);
}

static struct reading *read_text(const char *text, size_t length)
{
    struct reading *reading = allocate(sizeof(*reading));
    struct scanner *scanner = scanner_open(&reading->log);
    scanner_feed(scanner, text, length);
    scanner_close(scanner);
    reading_weigh(reading);
    return reading;
}

enum log_certainty log_judge(const char *text, size_t length, const char *source,
                             struct verdict *verdict)
{
    struct reading *reading = read_text(text, length);
    enum log_certainty certainty = certainty_of(&reading->candidates);
    *verdict = (struct verdict){
        .cause = CAUSE_UNDETERMINED,
        .likely = certainty != LOG_SHOWN,
        .line = NO_SITE,
        .related_stack = UNKNOWN,
    };
    if (certainty != LOG_NOTHING)
        conclude(&reading->candidates, (struct span){text, text + length}, source, verdict);
    free(reading);
    return certainty;
}

bool log_shows_work(const char *text)
{
    struct reading *reading = read_text(text, strlen(text));
    bool has_progress = reading->log.progress_line > 0;
    free(reading);
    return has_progress;
}

void log_add_hint(const char *text, const char *source, struct verdict *verdict)
{
    struct reading *reading = read_text(text, strlen(text));
    const struct candidate *lead = reading->candidates.list;
    SUMMARY(verdict, "; %s hints at %s, which may be unrelated", source, cause_id(lead->cause));
    /* With no quote: whoever reads this output again would take that for the last words. */
    DETAIL(verdict, "%s%s %s", source, lead->line ? "" : ":", lead->why);
    DETAIL(verdict, "if that is the cause: %s", lead->fix);
    free(reading);
}
