/* Chooses among a process's incidents and its end. */
#include "diagnosis/blame.h"

#include "diagnosis/rules.h"
#include "format/records.h"

#include <signal.h>
#include <string.h>

/* PyTorch's threads that abort a rank when a collective fails or times out. */
#define WATCHDOG_THREAD_PREFIX "pt_nccl_"

/* Slurm looks at the time twice a minute, and a site may allow a few minutes more. Its warning by
 * --signal comes a minute early, and up to another. */
#define TIME_LIMIT_EARLY_S 120
#define TIME_LIMIT_LATE_S 600

struct suspect suspect_of(const struct cuwhy_tally *tally, uint64_t worked_ns, uint64_t signs,
                          int64_t follows, enum cause cause, const struct failure_summary *summary)
{
    /* One that has come again after work begins a new cascade. */
    bool has_come_again = worked_ns > tally->standing_ns && worked_ns <= tally->last_ns;
    return (struct suspect){.id = (int64_t)tally->id,
                            .follows = follows,
                            .since_ns = (int64_t)(has_come_again ? worked_ns : tally->standing_ns),
                            .last_ns = (int64_t)tally->last_ns,
                            .cause = cause,
                            .is_handled = tally->count <= tally->handled + tally->recovered,
                            .was_outlived = worked_ns > tally->last_ns,
                            .summary = summary,
                            .signs = signs};
}

static bool explains_better(const struct suspect *item, const struct suspect *best)
{
    if (item->is_handled != best->is_handled)
        return best->is_handled;
    if (item->was_outlived != best->was_outlived)
        return best->was_outlived;
    if (item->was_outlived || item->is_handled)
        return item->last_ns > best->last_ns;
    if (cause_weight(item->cause) != cause_weight(best->cause))
        return cause_weight(item->cause) > cause_weight(best->cause);
    return item->since_ns < best->since_ns;
}

/* Of the unhandled failures, or with an exception of those that it came from. */
static const struct suspect *best_of(const struct suspect *items, size_t count,
                                     const struct exception_chain *chain)
{
    const struct suspect *best = NULL;
    for (const struct suspect *at = items; at < items + count; at++) {
        bool counts =
            chain ? exception_came_from(chain, at->summary, at->is_handled, at->was_outlived)
                  : !at->is_handled;
        if (counts && (!best || explains_better(at, best)))
            best = at;
    }
    return best;
}

static const struct suspect *root_of(const struct suspect *item, const struct suspect *items,
                                     size_t count)
{
    for (const struct suspect *at = items; item && at < items + count; at++) {
        if (at->id == item->follows && !at->is_handled)
            return at;
    }
    return item;
}

const struct suspect *cascade_root(const struct suspect *items, size_t count)
{
    return root_of(best_of(items, count, NULL), items, count);
}

bool earlier_still_stands(const struct earlier_evidence *earlier)
{
    if (KNOWN(earlier->was_outlived))
        return !earlier->was_outlived;
    /* A trace of release 0.1.0 has only the time to go by. */
    return earlier->age_ns < CASCADE_GAP_NS ||
           cause_has(cause_from_id(earlier->cause), TRAIT_PERMANENT);
}

bool call_probes_devices(const char *name)
{
    return strcmp(name, "cuInit") == 0 || strcmp(name, "cudaGetDeviceCount") == 0;
}

bool is_at_time_limit(int64_t time_s, const char *end_time)
{
    int64_t end_s = end_time ? text_read_number(&end_time) : UNKNOWN;
    return end_s > 0 && time_s >= end_s - TIME_LIMIT_EARLY_S && time_s - end_s <= TIME_LIMIT_LATE_S;
}

bool signal_asks_to_stop(int64_t signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP;
}

int64_t end_stop_signal(const struct end_evidence *end)
{
    int64_t signal = KNOWN(end->signal) ? end->signal : end->status - STATUS_OF_SIGNALS;
    if (signal_asks_to_stop(signal) || signal == SIGKILL)
        return signal;
    bool is_sent = signal == SIGQUIT || signal == SIGUSR1 || signal == SIGUSR2 ||
                   signal == SIGXCPU || signal == SIGALRM;
    return is_sent ? end->signal : UNKNOWN;
}

int64_t host_oom_kills_between(const struct host_evidence *first, const struct host_evidence *last)
{
    bool comparable = KNOWN(first->oom_kills) && strcmp(first->oom_file, last->oom_file) == 0;
    return comparable ? max_of(last->oom_kills - first->oom_kills, UNKNOWN) : UNKNOWN;
}

static struct blame blame_incident(const struct suspect *item, const struct suspect *items,
                                   size_t count, enum suspect_level suspicion)
{
    item = root_of(item, items, count);
    /* One rank sees only its own side of these. */
    bool is_echo = item->cause == CAUSE_COLLECTIVE_TIMEOUT ||
                   item->cause == CAUSE_COLLECTIVE_MISMATCH ||
                   (item->summary->is_collective && item->cause == CAUSE_UNDETERMINED);
    return (struct blame){BLAME_INCIDENT, .incident = item->id,
                          .suspicion = is_echo ? SUSPECT_FOLLOWER : suspicion};
}

/* The failure after which no GPU work was done, if any. */
static const struct suspect *find_idle(const struct suspect *items, size_t count)
{
    const struct suspect *last = best_of(items, count, NULL);
    return last && !last->was_outlived ? last : NULL;
}

static const char *doubt_of_signs(uint64_t signs)
{
    if (signs & CUWHY_SIGN_OTHER_THREADS)
        return "other threads did GPU work after that, so the end may have another reason";
    if (signs & CUWHY_SIGN_PROCESSOR_TIME)
        return "the program went on computing on the CPU, so the end may have another reason";
    if (signs & CUWHY_SIGN_ABORT_ELSEWHERE)
        return "the program aborted at another place, perhaps for another reason";
    return NULL;
}

/* For a failure that nothing but its place in the order ties to the end. */
static struct blame blame_idle(const struct suspect *idle, const struct suspect *items,
                               size_t count, enum suspect_level suspicion)
{
    struct blame blame = blame_incident(idle, items, count, suspicion);
    if (cause_has(idle->cause, TRAIT_PERMANENT))
        return blame;
    /* A program that went on may have met the same cause again, and given up then. */
    const struct suspect *last = idle;
    for (const struct suspect *at = items; at < items + count; at++) {
        if (!at->is_handled && !at->was_outlived && at->last_ns > last->last_ns &&
            (at->cause == idle->cause || at->follows == idle->id))
            last = at;
    }
    blame.is_by_order = true;
    blame.doubt = doubt_of_signs(last->signs);
    return blame;
}

static const struct suspect *find_poison(const struct suspect *items, size_t count)
{
    for (const struct suspect *at = items; at < items + count; at++) {
        if (!at->is_handled && !at->was_outlived && cause_has(at->cause, TRAIT_PERMANENT))
            return at;
    }
    return NULL;
}

static struct blame blame_end(enum trigger trigger, enum suspect_level suspicion,
                              const struct suspect *idle)
{
    bool is_telling = idle && !idle->summary->is_probe;
    return (struct blame){BLAME_END, trigger, is_telling ? idle->id : 0, .suspicion = suspicion};
}

static enum suspect_level suspicion_of_words(unsigned words)
{
    if (words & WORDS_INTERRUPT)
        return SUSPECT_STOPPED;
    if (words & (WORDS_PEER | WORDS_CHILD))
        return SUSPECT_FOLLOWER;
    /* No call of this process failed so. A worker may have handed the error on. */
    return words & (WORDS_MEMORY | WORDS_STATUS) ? SUSPECT_BARE : SUSPECT_OWN;
}

/* A program may be refused again on its way out, as in a `finally` block or on another thread. */
static struct blame blame_by_size(const struct exception_chain *chain, const struct suspect *source,
                                  const struct suspect *items, size_t count)
{
    const struct suspect *same = NULL;
    for (const struct suspect *at = items; at < items + count; at++) {
        if (exception_match_size(chain, at->summary) == SIZE_SAME &&
            exception_came_from(chain, at->summary, at->is_handled, at->was_outlived) &&
            (!same || at->last_ns > same->last_ns))
            same = at;
    }
    struct blame blame = blame_incident(same ? same : source, items, count, SUSPECT_OWN);
    if (!same)
        blame.doubt = "the exception is of a request of another size, which may have another cause";
    return blame;
}

static struct blame blame_exception(const struct exception_evidence *exception,
                                    const struct suspect *items, size_t count)
{
    struct exception_chain chain = exception_read_chain(exception->chain, exception->chain_count);
    const struct suspect *source = best_of(items, count, &chain);
    if (source && exception_match_size(&chain, source->summary) == SIZE_OTHER)
        return blame_by_size(&chain, source, items, count);
    source = source ? source : find_poison(items, count);
    if (source)
        return blame_incident(source, items, count, SUSPECT_OWN);
    return blame_end(TRIGGER_EXCEPTION, suspicion_of_words(chain.words[0]),
                     find_idle(items, count));
}

static enum suspect_level suspicion_of_crash(const struct process_end *end)
{
    const struct signal_evidence *signal = end->signal;
    /* An abort of which nothing more is known may be a watchdog's. */
    if (!signal)
        return end->end.signal == SIGABRT ? SUSPECT_BARE : SUSPECT_OWN;
    return crash_is_watchdogs(signal) ? SUSPECT_FOLLOWER : SUSPECT_OWN;
}

bool crash_is_watchdogs(const struct signal_evidence *signal)
{
    return signal->number == SIGABRT &&
           (text_starts_with(signal->thread_name, WATCHDOG_THREAD_PREFIX) ||
            exception_words(&signal->thrown) & WORDS_PEER);
}

/* The failure that an uncaught C++ exception came from, if any. */
static const struct suspect *source_of_thrown(const struct signal_evidence *signal,
                                              const struct suspect *items, size_t count)
{
    if (!signal || !signal->thrown.type[0])
        return NULL;
    struct exception_chain chain = exception_read_chain(&signal->thrown, 1);
    return best_of(items, count, &chain);
}

/* Ctrl-C or a time limit is not a failure's doing, unless nothing could work after that. A kill may
 * be a program's way to give up, or its parent's answer. */
static struct blame blame_stop(const struct process_end *end, int64_t signal,
                               const struct suspect *items, size_t count)
{
    const struct suspect *idle = find_idle(items, count);
    const struct suspect *source = find_poison(items, count);
    if (source)
        return blame_incident(source, items, count, SUSPECT_IDLE);
    if (signal == SIGKILL && idle && !idle->summary->is_probe)
        return blame_idle(idle, items, count, SUSPECT_IDLE);
    if (signal == SIGKILL)
        return blame_end(TRIGGER_KILL, SUSPECT_BARE, NULL);
    return blame_end(KNOWN(end->end.signal) ? TRIGGER_SIGNAL : TRIGGER_EXIT, SUSPECT_STOPPED, idle);
}

static struct blame blame_without_exception(const struct process_end *end,
                                            const struct suspect *items, size_t count)
{
    int64_t stop = end_stop_signal(&end->end);
    if (KNOWN(stop))
        return blame_stop(end, stop, items, count);
    bool has_died = KNOWN(end->end.signal) || KNOWN(end->end.status);
    enum suspect_level suspicion = has_died ? SUSPECT_OWN : SUSPECT_IDLE;
    const struct suspect *source = source_of_thrown(end->signal, items, count);
    if (source)
        return blame_incident(source, items, count, suspicion);
    const struct suspect *idle = find_idle(items, count);
    /* An abort is how a program gives up. Any other crash after a probe is the CPU's matter. */
    if (idle && !(idle->summary->is_probe && end->signal && end->signal->number != SIGABRT))
        return blame_idle(idle, items, count, suspicion);
    if (KNOWN(end->end.signal))
        return blame_end(TRIGGER_SIGNAL, suspicion_of_crash(end), NULL);
    return has_died ? blame_end(TRIGGER_EXIT, SUSPECT_BARE, NULL)
                    : (struct blame){.kind = BLAME_NOTHING};
}

struct blame blame_process(const struct process_end *end, const struct suspect *items, size_t count)
{
    if (end->end.status == 0)
        return (struct blame){.kind = BLAME_NOTHING};
    bool has_exception = end->exception && end->exception->chain_count > 0;
    struct blame blame = has_exception ? blame_exception(end->exception, items, count)
                                       : blame_without_exception(end, items, count);
    /* A kill that was seen outranks all else. One that is only inferred outranks neither a failed
     * call nor a plain mistake. */
    bool has_other_cause =
        blame.kind == BLAME_INCIDENT ||
        (has_exception && exception_words(end->exception->chain) & WORDS_MISTAKE);
    if (shows_oom_kill(&end->end, end->host) && (!has_other_cause || end->end.signal == SIGKILL))
        return (struct blame){BLAME_END, TRIGGER_KILL, .suspicion = SUSPECT_OWN,
                              .is_oom_kill = true};
    return blame;
}

void blame_describe_end(const struct process_end *end, enum trigger trigger,
                        struct evidence *evidence)
{
    fields_clear(evidence_fields, evidence);
    evidence->trigger = trigger;
    evidence->time_ns = end->last_ns;
    evidence->end = end->end;
    evidence->host = *end->host;
    if (end->exception)
        evidence->exception = *end->exception;
    if (end->signal)
        evidence->signal = *end->signal;
    if (trigger == TRIGGER_EXCEPTION)
        evidence->site = evidence->exception.chain[0].site;
    else if (trigger == TRIGGER_SIGNAL)
        evidence->site = evidence->signal.site;
}
