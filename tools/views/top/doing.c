/* What a process is doing now, in a few words. */
#include "views/top/top.h"

#include "model/named_stack.h"
#include "model/threads.h"

/* The watcher writes every few seconds, so after this its last word is no longer the present. */
#define SILENCE_NS (60 * SECOND_NS)

struct line top_thread_words(const struct process *process, const struct thread_place *thread)
{
    struct line words;
    char line[FRAME_TEXT_BYTES];
    bool is_named = stack_line_text(process, thread->site.stack, line);
    TEXT_COPY(words.text, is_named ? line : thread->site.where);
    struct line doing = thread_doing(thread);
    if (doing.text[0])
        TEXT_JOIN(words.text, ", ", "%s", doing.text);
    return words;
}

static struct doing ending_of(const struct live_process *process)
{
    struct rank rank = {.process = process->process, .fate = process->fate};
    if (process->fate == FATE_FINISHED)
        return (struct doing){{"finished"}, STYLE_FAINT};
    struct doing doing = {job_tell_fate(&rank), STYLE_BAD};
    if (process->fate == FATE_UNKNOWN)
        TEXT_SET(doing.words.text, "silent for %s, and not on this machine",
                 DURATION(process->silent_ns));
    return doing;
}

/* The time by its own clock is right for a process on this machine, whose PID only shows that it
 * exists: it may be stopped. */
static int64_t silent_ns_of(const struct live *live, const struct live_process *process)
{
    int64_t last_ns = process->process->record.started_ns + process->process->last_ns;
    return process->fate == FATE_RUNNING ? live->followed.now_ns - last_ns : process->silent_ns;
}

struct doing top_doing(const struct live *live, const struct live_process *process)
{
    if (!process->is_running)
        return ending_of(process);
    const struct watch_record *watch = &process->process->watch;
    struct doing doing = {{""}, STYLE_PLAIN};
    if (live_process_hangs(process)) {
        doing.style = STYLE_BAD;
        TEXT_SET(doing.words.text, "hung for %s", DURATION(watch->lasted_ns));
    } else if (KNOWN(watch->state) && silent_ns_of(live, process) > SILENCE_NS) {
        doing.style = STYLE_WARNING;
        TEXT_SET(doing.words.text, "silent for %s", DURATION(silent_ns_of(live, process)));
    } else if (watch_is_standstill(watch->state)) {
        doing.style = STYLE_WARNING;
        TEXT_SET(doing.words.text, "still for %s", DURATION(watch->lasted_ns));
    } else if (watch->state == WATCH_QUIET) {
        TEXT_SET(doing.words.text, "quiet for %s", DURATION(watch->lasted_ns));
    }
    const struct thread_place *thread = whereabouts_of(process_threads(process->process)).thread;
    struct line place = thread ? top_thread_words(process->process, thread) : (struct line){""};
    if (place.text[0])
        TEXT_JOIN(doing.words.text, ": ", "%s", place.text);
    if (!doing.words.text[0])
        TEXT_COPY(doing.words.text, watch->state == WATCH_WORKING ? "working" : "running");
    return doing;
}
