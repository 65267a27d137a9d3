/* What a process is doing now, in a few words. */
#include "views/top/top.h"

#include "model/memberships.h"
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
    if (doing.text[0] && (process->watch.state != WATCH_WORKING || thread->call[0]))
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

/* "hung, in all-reduce 1,204 for 5 min", "no GPU work for 20 s", or empty while all is well. */
static struct doing state_of(const struct live *live, const struct live_process *process)
{
    const struct watch_record *watch = process_watch(process->process);
    struct doing doing = {{""}, watch_is_standstill(watch->state) ? STYLE_WARNING : STYLE_PLAIN};
    bool is_waiting = false;
    if (live_process_hangs(process))
        doing = (struct doing){{"hung"}, STYLE_BAD};
    if (KNOWN(watch->state) && silent_ns_of(live, process) > SILENCE_NS)
        TEXT_JOIN(doing.words.text, ", ", "silent for %s", DURATION(silent_ns_of(live, process)));
    else if (watch->state == WATCH_IN_COLLECTIVE &&
             memberships_last_operation(process->process, &is_waiting) && is_waiting)
        TEXT_JOIN(doing.words.text, ", ", "%s for %s",
                  process_tell_collective(process->process).text,
                  DURATION(max_of(watch->lasted_ns, 0)));
    else if (watch->state == WATCH_QUIET || watch_is_standstill(watch->state))
        TEXT_JOIN(doing.words.text, ", ", "%s", watch_tell(watch).text);
    return doing;
}

struct doing top_doing(const struct live *live, const struct live_process *process)
{
    if (!process->is_running)
        return ending_of(process);
    const struct watch_record *watch = process_watch(process->process);
    struct doing doing = process->is_stopped
                             ? (struct doing){{"stopped by a signal"}, STYLE_WARNING}
                             : state_of(live, process);
    const struct thread_place *thread = whereabouts_of(process_threads(process->process)).thread;
    struct line place = thread ? top_thread_words(process->process, thread) : (struct line){""};
    if (place.text[0])
        TEXT_JOIN(doing.words.text, ": ", "%s", place.text);
    struct line collective = process_tell_collective(process->process);
    if (collective.text[0] && watch->state != WATCH_IN_COLLECTIVE)
        TEXT_JOIN(doing.words.text, ", ", "%s", collective.text);
    if (!doing.words.text[0])
        TEXT_COPY(doing.words.text, watch->state == WATCH_WORKING ? "working" : "running");
    return doing;
}
