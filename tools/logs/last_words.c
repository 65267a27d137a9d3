#include "logs/last_words.h"

#include "base/text.h"
#include "logs/judge.h"

#include <ctype.h>
#include <string.h>

#define OURS "cuwhy: "
#define HAS_ANY(line, words) has_any(line, words, COUNT_OF(words))

static const char *const gpu_words[] = {"gpu", "cuda", "device", "driver", "nvidia", "nvml"};
static const char *const trouble_words[] = {
    "error",  "fail",    "fatal",     "panic",  "exception", "cannot",  "can't",   "could not",
    "unable", "no such", "not found", "denied", "invalid",   "missing", "corrupt", "no space"};
/* What programs, shells, launchers and posters say after any failure. An assert is judged by its
 * place. */
static const char *const echo_words[] = {"exit",
                                         "abort",
                                         "giving up",
                                         "job failed",
                                         "command failed",
                                         ": *** ",
                                         "Assertion `",
                                         "ChildFailedError",
                                         ".py FAILED",
                                         "Failures:",
                                         "first observed failure",
                                         "this error",
                                         "the error"};

static bool has_any(const char *line, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasestr(line, words[i]))
            return true;
    }
    return false;
}

struct last_words {
    struct line line;
    int64_t breaks_after;
};

/* The last line that tells of trouble or of the GPU. Ours are passed over, with their blocks. */
static struct last_words find_last_words(const char *text)
{
    struct last_words last = {{""}, 0};
    for (const char *at = text; at; at = text_next_line(at)) {
        struct line line;
        size_t length = strcspn(at, "\n");
        TEXT_SET(line.text, "%.*s", (int)length, at);
        if (!text_starts_with(at, OURS) && !isspace((unsigned char)*at) &&
            (HAS_ANY(line.text, gpu_words) ||
             (HAS_ANY(line.text, trouble_words) && !HAS_ANY(line.text, echo_words))))
            last = (struct last_words){line, 0};
        last.breaks_after += at[length] == '\n';
    }
    return last;
}

int64_t last_words_other_line(const char *text, int64_t end_line)
{
    struct last_words last = find_last_words(text);
    return last.line.text[0] && !HAS_ANY(last.line.text, gpu_words) ? end_line - last.breaks_after
                                                                    : 0;
}

static bool leaves_no_gpu(enum cause cause)
{
    return cause == CAUSE_NO_DEVICE || cause == CAUSE_CONTAINER_RUNTIME ||
           cause_has(cause, TRAIT_DRIVER);
}

bool last_words_differ(const char *text, enum cause cause)
{
    static struct verdict read;
    /* What came before the first failed call is older than that. */
    const char *ours = text_starts_with(text, OURS) ? text : strstr(text, "\n" OURS);
    struct line last = find_last_words(ours ? ours : text).line;
    if (!last.text[0])
        return false;
    if (log_judge(last.text, strlen(last.text), "", &read) == LOG_NOTHING)
        return !HAS_ANY(last.text, gpu_words);
    return read.cause != cause && !(leaves_no_gpu(read.cause) && leaves_no_gpu(cause));
}
