#include "job/last_words.h"

#include "base/text.h"
#include "logs/judge.h"

#include <ctype.h>
#include <string.h>

#define HAS_ANY(line, words) has_any(line, words, COUNT_OF(words))

static const char *const gpu_words[] = {"gpu", "cuda", "device", "driver", "nvidia", "nvml"};
static const char *const trouble_words[] = {
    "error",  "fail",    "fatal",     "panic",  "exception", "cannot",  "can't",   "could not",
    "unable", "no such", "not found", "denied", "invalid",   "missing", "corrupt", "no space"};
/* What programs, shells and launchers say after any failure. An assert is judged by its place. */
static const char *const echo_words[] = {"exit",           "abort",  "giving up",  "job failed",
                                         "command failed", ": *** ", "Assertion `"};

static bool has_any(const char *line, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasestr(line, words[i]))
            return true;
    }
    return false;
}

/* The last line that tells of trouble or of the GPU. Ours are passed over, with their blocks. */
static struct line find_last_words(const char *text)
{
    struct line last = {""};
    bool has_ours = false;
    for (const char *at = text; at; at = text_next_line(at)) {
        struct line line;
        TEXT_SET(line.text, "%.*s", (int)strcspn(at, "\n"), at);
        bool is_ours = text_starts_with(line.text, "cuwhy: ");
        /* What came before the first failed call is older than that. */
        if (is_ours && !has_ours)
            last.text[0] = '\0';
        has_ours |= is_ours;
        if (is_ours || isspace((unsigned char)*at))
            continue;
        if (HAS_ANY(line.text, gpu_words) ||
            (HAS_ANY(line.text, trouble_words) && !HAS_ANY(line.text, echo_words)))
            last = line;
    }
    return last;
}

static bool leaves_no_gpu(enum cause cause)
{
    return cause == CAUSE_NO_DEVICE || cause == CAUSE_CONTAINER_RUNTIME ||
           cause_has(cause, TRAIT_DRIVER);
}

bool last_words_differ(const char *text, enum cause cause)
{
    static struct verdict read;
    struct line last = find_last_words(text);
    if (!last.text[0])
        return false;
    if (log_judge(last.text, strlen(last.text), "", &read) == LOG_NOTHING)
        return !HAS_ANY(last.text, gpu_words);
    return read.cause != cause && !(leaves_no_gpu(read.cause) && leaves_no_gpu(cause));
}
