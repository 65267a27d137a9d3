/* Which rank failed first, and how sure that is. One rank's failure brings the others down: their
 * collectives break, and the launcher kills them. */
#include "job/steps.h"

#include "util/common.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

/* Hosts under NTP agree far better than this, but no trace shows that they are under it. */
#define CLOCK_DOUBT_NS SECOND_NS

/* The failure of a rank, or of one of its workers. None has no member. */
struct event {
    const struct member *member;
    const struct rank *rank;
    int64_t at_ns;
};

/* The first or the likeliest of each sort. */
struct events {
    struct event own;
    struct event bare;
    struct event follower;
    struct event stop;
    struct event stopped_idle; /* it was stopped, and had done no GPU work since a failure */
    struct event unseen;       /* it is gone, and nobody saw how */
    size_t unseen_count;
};

/* A launch begins on all its hosts at about one time. So where they seem to have begun apart, their
 * clocks may be off by that much, and the order must hold either way. */
static bool is_surely_before(struct event a, struct event b)
{
    if (a.rank->clock == b.rank->clock)
        return a.at_ns < b.at_ns;
    int64_t offset_ns = b.rank->host_began_ns - a.rank->host_began_ns;
    return a.at_ns + CLOCK_DOUBT_NS + max_of(offset_ns, 0) < b.at_ns;
}

static int number_against_rank(const void *number, const void *rank)
{
    return ORDER(*(const int64_t *)number, ((const struct rank *)rank)->number);
}

static int process_against_rank(const void *process, const void *rank)
{
    return ORDER((const struct process *)process, ((const struct rank *)rank)->process);
}

static struct rank *rank_of(const struct job *job, const struct process *process, int64_t number)
{
    return bsearch(job->has_numbers ? (const void *)&number : process, job->ranks, job->rank_count,
                   sizeof(*job->ranks),
                   job->has_numbers ? number_against_rank : process_against_rank);
}

static struct event event_of(const struct run *run, const struct member *members,
                             const struct member *member)
{
    const struct process *process = member->process;
    const struct rank *rank = rank_of(&run->job, process, member->rank);
    if (!rank || member->is_excused || member->is_restarted)
        return (struct event){0};
    const struct process *main = rank->process;
    if (process != main && process != rank->failed &&
        (!member->parent || rank->fate == FATE_FINISHED || process_was_over_before(process, main) ||
         member->launch != members[main - run->processes].launch))
        return (struct event){0};
    return (struct event){member, rank, process_failed_at_ns(process)};
}

static void keep_likelier(struct event *best, struct event event)
{
    if (member_is_likelier(event.member, best->member))
        *best = event;
}

static bool has_unseen_end(struct event event)
{
    const struct process *process = event.member->process;
    return process == event.rank->process && process->record.tells_end > 0 && !process->is_cut &&
           process->watch.is_ended <= 0 &&
           (event.rank->fate == FATE_CUT_OFF || event.rank->fate == FATE_UNKNOWN);
}

static void sort_event(struct events *events, struct event event)
{
    enum suspect_level suspicion = event.member->suspicion;
    if (suspicion >= SUSPECT_IDLE) {
        keep_likelier(&events->own, event);
    } else if (suspicion == SUSPECT_BARE) {
        keep_likelier(&events->bare, event);
    } else if (suspicion == SUSPECT_FOLLOWER) {
        keep_likelier(&events->follower, event);
    } else if (suspicion == SUSPECT_STOPPED) {
        keep_likelier(&events->stop, event);
        const struct process *process = event.member->process;
        /* A failed collective only shows that it had lost its peer. */
        if (process->blame.incident && !process->root->failure.is_collective)
            keep_likelier(&events->stopped_idle, event);
    } else if (has_unseen_end(event)) {
        keep_likelier(&events->unseen, event);
        events->unseen_count++;
    }
}

/* Where a stop came before a failure, the failure is part of the shutdown. */
static void forget_if_after(struct event *event, struct event stop)
{
    if (event->member && stop.member && is_surely_before(stop, *event))
        *event = (struct event){0};
}

/* No launcher answers a rank's death so. */
static bool is_from_outside(const struct process *stopped)
{
    return stopped->reaped.signal == SIGINT || process_met_time_limit(stopped) ||
           (stopped->exception &&
            strcmp(stopped->exception->chain[0].type, "KeyboardInterrupt") == 0);
}

static bool blames_unseen_end(const struct job *job, const struct events *events)
{
    if (!events->unseen.member || events->unseen_count == job->rank_count ||
        (events->stop.member && is_from_outside(events->stop.member->process)))
        return false;
    /* One on another machine may still be running. */
    if (events->unseen.rank->fate == FATE_UNKNOWN && events->unseen_count > 1)
        return false;
    return events->stop.member || events->follower.member ||
           events->unseen.member->process->reaped.run_failed > 0;
}

static struct event choose_among_ranks(const struct job *job, struct events *events)
{
    forget_if_after(&events->own, events->stop);
    forget_if_after(&events->bare, events->stop);
    forget_if_after(&events->follower, events->stop);
    forget_if_after(&events->unseen, events->stop);
    if (events->own.member)
        return events->bare.member && is_surely_before(events->bare, events->own) ? events->bare
                                                                                  : events->own;
    if (!events->bare.member && blames_unseen_end(job, events))
        return events->unseen;
    struct event failed = events->bare.member ? events->bare : events->follower;
    if (!failed.member)
        return events->stop;
    /* The others may have given up on a rank that did nothing more after its failure. */
    bool was_killed = failed.member->process->blame.trigger == TRIGGER_KILL;
    return events->stopped_idle.member && !was_killed ? events->stopped_idle : failed;
}

/* Processes that no launcher ties together don't bring one another down. */
static struct event choose_among_processes(const struct events *events)
{
    if (events->own.member)
        return events->own;
    if (events->bare.member)
        return events->bare;
    return events->follower.member ? events->follower : events->stop;
}

static void doubt_clocks(struct run *run, const struct member *members, struct event first)
{
    struct job *job = &run->job;
    struct event rival = {0};
    for (const struct member *at = members; at < members + run->process_count; at++) {
        struct event other =
            at->suspicion >= SUSPECT_BARE ? event_of(run, members, at) : (struct event){0};
        if (other.member && other.rank->clock != first.rank->clock &&
            !is_surely_before(first, other) && (!rival.rank || other.at_ns < rival.at_ns) &&
            (at->suspicion != SUSPECT_IDLE || !is_surely_before(other, first)))
            rival = other;
    }
    if (!rival.rank)
        return;
    int64_t later_ns = rival.at_ns - first.at_ns;
    int64_t offset_ns = rival.rank->host_began_ns - first.rank->host_began_ns;
    TEXT_SET(job->doubt, "rank %" PRId64 " failed %s %s by the clock of its host, %s",
             rival.rank->number, DURATION(max_of(later_ns, -later_ns)),
             later_ns < 0 ? "earlier" : "later", rival.rank->process->record.host);
    if (offset_ns > CLOCK_DOUBT_NS)
        TEXT_APPEND(job->doubt, ", by which the job also began %s later", DURATION(offset_ns));
    TEXT_APPEND(job->doubt, "; clocks differ, so either may have been first");
}

/* A kill leaves no mark in a trace, whether it came first or was the launcher's. */
static void doubt_unseen_ends(struct job *job, int64_t before_ns)
{
    size_t count = 0;
    for (const struct rank *at = job->ranks; at < job->ranks + job->rank_count; at++) {
        const struct process *process = at->process;
        count += at != job->first && (at->fate == FATE_CUT_OFF || at->fate == FATE_UNKNOWN) &&
                 process->record.started_ns + process->last_ns < before_ns;
    }
    if (count)
        TEXT_JOIN(job->doubt, "; and ",
                  "nobody saw when or how %zu other rank%s ended, so a crash there may have come "
                  "first",
                  count, PLURAL(count));
}

/* The first rank was not seen to die of its failure. */
static void doubt_long_pause(struct job *job, struct event first, struct event ended)
{
    if (ended.member && ended.at_ns - first.at_ns > CASCADE_GAP_NS)
        TEXT_JOIN(job->doubt, "; and ",
                  "the first to end was rank %" PRId64 ", %s later: it may have waited in vain, or "
                  "had a reason of its own",
                  ended.rank->number, DURATION(ended.at_ns - first.at_ns));
}

static void doubt_missing_ranks(struct job *job)
{
    int64_t count = job_missing_count(job);
    if (count > 0)
        TEXT_JOIN(job->doubt, "; and ",
                  "the %" PRId64 " rank%s with no trace here may have failed earlier", count,
                  PLURAL(count));
}

static void doubt_lost_records(struct job *job)
{
    size_t count = 0;
    for (const struct rank *at = job->ranks; at < job->ranks + job->rank_count; at++)
        count += at != job->first && !at->failed && !at->is_excused && at->fate != FATE_FINISHED &&
                 (at->process->is_cut || at->process->damaged_bytes);
    if (count)
        TEXT_JOIN(
            job->doubt, "; and ",
            "%zu other rank%s lost a part of the trace, which may have had an earlier failure",
            count, PLURAL(count));
}

void job_put_first(struct job *job, const struct process *process)
{
    job->first = process ? rank_of(job, process, place_of(&process->record).rank) : NULL;
    job->doubt[0] = '\0';
}

void job_put_victim_first(struct job *job, const struct process *victim)
{
    job_put_first(job, victim);
    if (job->has_numbers && job->first && !KNOWN(victim->reaped.signal))
        doubt_unseen_ends(job, INT64_MAX);
}

static void put_rank_first(struct run *run, const struct member *members, struct event first,
                           const struct events *events)
{
    struct job *job = &run->job;
    const struct process *process = first.member->process;
    struct rank *rank = &job->ranks[first.rank - job->ranks];
    bool is_idle = first.member->suspicion == SUSPECT_STOPPED;
    job->first = rank;
    rank->failed = process_is_suspect(process) || is_idle ? process : NULL;
    if (is_idle)
        first.at_ns = process->record.started_ns + (int64_t)process->root->tally.last_ns;
    doubt_clocks(run, members, first);
    doubt_missing_ranks(job);
    doubt_lost_records(job);
    if (is_idle || first.member->suspicion == SUSPECT_IDLE)
        doubt_long_pause(job, first, events->bare.member ? events->bare : events->follower);
    else if (first.member->suspicion != SUSPECT_OWN)
        doubt_unseen_ends(job, first.member->suspicion ? first.at_ns : INT64_MAX);
}

const struct member *job_find_first(struct run *run, const struct member *members,
                                    const struct member *culprit)
{
    struct job *job = &run->job;
    struct events events = {0};
    for (const struct member *at = members; at < members + run->process_count; at++) {
        struct event event = event_of(run, members, at);
        if (event.member)
            sort_event(&events, event);
    }
    if (!job->has_numbers) {
        struct event first = choose_among_processes(&events);
        job->first = first.member && first.member->suspicion != SUSPECT_STOPPED ? first.rank : NULL;
        return first.member;
    }
    struct event first = choose_among_ranks(job, &events);
    bool has_failed = events.own.member || events.bare.member || events.follower.member ||
                      (first.member && !first.member->suspicion);
    /* What started the ranks may raise an exception of its own when they have failed. */
    if (culprit && !rank_of(job, culprit->process, culprit->rank) &&
        (process_is_suspect(culprit->process) || !has_failed))
        return culprit;
    if (has_failed)
        put_rank_first(run, members, first, &events);
    return first.member;
}
