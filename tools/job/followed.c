#include "job/followed.h"

#include "base/sys.h"
#include "job/untraced.h"
#include "system/gather.h"
#include "system/procfs.h"
#include "util/common.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

/* For so long an ended run stays in view, and a silent trace of another machine counts as running.
 */
#define RECENT_NS (600 * SECOND_NS)
/* A folder may have thousands of old traces, so each is looked at only in every such update. */
#define UPDATES_PER_LOOK 10
/* Nothing would show that such a process has ended. */
#define NAMELESS "the trace doesn't say whose it is"

static int64_t nanoseconds_of(struct timespec time)
{
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

static bool is_recent(const struct followed *followed, int64_t time_ns)
{
    return time_ns > followed->now_ns - RECENT_NS;
}

bool followed_is_running(const struct followed *followed, const struct followed_file *file)
{
    return file->fate == FATE_RUNNING ||
           (file->fate == FATE_UNKNOWN && is_recent(followed, file->heard_ns));
}

bool followed_is_old(const struct followed *followed, const struct followed_file *file)
{
    return !file->is_named && !followed_is_running(followed, file) &&
           !is_recent(followed, file->heard_ns);
}

/* ---- Which files there are */

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct followed_file *)a)->path, ((const struct followed_file *)b)->path);
}

/* The first `known` files are in order. It takes over the path. */
static void list_file(struct followed *followed, size_t known, char *path, bool is_named)
{
    struct followed_file wanted = {.path = path, .fate = FATE_CUT_OFF, .modified_ns = UNKNOWN};
    struct followed_file *file =
        known ? bsearch(&wanted, followed->files, known, sizeof(wanted), by_path) : NULL;
    if (file) {
        free(path);
    } else {
        file = APPEND(followed->files, followed->count);
        *file = wanted;
    }
    file->is_listed = true;
    file->is_named |= is_named;
}

static void list_path(struct followed *followed, const char *path)
{
    size_t known = followed->count;
    DIR *folder = opendir(path);
    if (!folder && errno == ENOTDIR)
        list_file(followed, known, need(strdup(path)), true);
    else if (!folder)
        TEXT_SET(followed->error.text, "%s: %s", path, strerror(errno));
    const char *slash = text_ends_with(path, "/") ? "" : "/";
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (text_ends_with(name, CUWHY_TRACE_SUFFIX) && strcmp(name, UNTRACED_NAME) != 0)
            list_file(followed, known, format_text("%s%s%s", path, slash, name), false);
    }
    if (folder)
        closedir(folder);
    if (followed->count == known)
        return;
    qsort(followed->files, followed->count, sizeof(*followed->files), by_path);
    followed->needs_joining = true;
}

static void stop_following(struct followed_file *file)
{
    if (file->loader)
        loader_close(file->loader);
    file->loader = NULL;
}

/* A process goes on writing to a trace that was deleted. */
static void drop_unlisted(struct followed *followed)
{
    size_t kept = 0;
    for (size_t i = 0; i < followed->count; i++) {
        struct followed_file *file = &followed->files[i];
        if (file->is_listed || (file->loader && file->fate == FATE_RUNNING)) {
            file->is_listed = false;
            followed->files[kept++] = *file;
            continue;
        }
        stop_following(file);
        free(file->path);
        followed->needs_joining = true;
    }
    followed->count = kept;
}

/* ---- Whose they are */

static void identify(struct followed *followed, struct followed_file *file,
                     const struct opening *record)
{
    uint64_t key = text_hash(1, record->host);
    file->key = hash_mix(hash_mix(key, (uint64_t)record->pid), (uint64_t)record->started_ns);
    file->ties = ties_of(record);
    if (!file->ties.keys[TIE_TREE])
        file->ties.keys[TIE_TREE] = file->key;
    followed->needs_joining = true;
}

/* Reads the first record alone. */
static const char *peek(struct followed *followed, struct followed_file *file)
{
    static struct process opening;
    struct stat status;
    if (stat(file->path, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "it is no regular file, and so can't be followed";
    if (nanoseconds_of(status.st_mtim) == file->modified_ns && !file->error.text[0])
        return NULL;
    file->heard_ns = file->modified_ns = nanoseconds_of(status.st_mtim);
    const char *error = process_peek(file->path, &opening.record);
    if (error)
        return error;
    if (!KNOWN(opening.record.pid))
        return NAMELESS;
    fields_clear(exit_fields, &opening.exit);
    fields_clear(reaped_fields, &opening.reaped);
    file->fate = process_fate(&opening);
    identify(followed, file, &opening.record);
    return NULL;
}

static void note_error(struct followed_file *file, const char *error)
{
    TEXT_COPY(file->error.text, error ? error : "");
    if (error)
        file->fate = FATE_CUT_OFF;
}

static void peek_at_unfollowed(struct followed *followed)
{
    for (size_t i = 0; i < followed->count; i++) {
        struct followed_file *file = &followed->files[i];
        bool is_due = (i + followed->update_count) % UPDATES_PER_LOOK == 0;
        if (!file->loader && (is_due || !file->heard_ns || is_recent(followed, file->heard_ns)))
            note_error(file, peek(followed, file));
    }
}

static void join_into_runs(struct followed *followed)
{
    struct ties *ties = allocate(followed->count * sizeof(*ties));
    for (size_t i = 0; i < followed->count; i++)
        ties[i] = followed->files[i].ties;
    size_t *sets = ties_join(ties, followed->count);
    for (size_t i = 0; i < followed->count; i++)
        followed->files[i].run = sets[i];
    free(sets);
    free(ties);
    followed->needs_joining = false;
}

/* ---- Which are followed */

struct candidate {
    bool is_wanted;
    int64_t heard_ns; /* 0 if this is no run */
};

static struct candidate *latest_unwanted(struct candidate *runs, size_t count)
{
    struct candidate *latest = NULL;
    for (struct candidate *at = runs; at < runs + count; at++) {
        if (!at->is_wanted && at->heard_ns > (latest ? latest->heard_ns : 0))
            latest = at;
    }
    return latest;
}

/* What runs, what was named and what has just ended; or failing all that, the last to end. The
 * result has an entry for each file's `run`. Free it. */
static struct candidate *choose_runs(const struct followed *followed)
{
    struct candidate *runs = allocate(followed->count * sizeof(*runs));
    bool has_any = false;
    for (size_t i = 0; i < followed->count; i++) {
        const struct followed_file *file = &followed->files[i];
        if (file->error.text[0])
            continue;
        struct candidate *run = &runs[file->run];
        run->heard_ns = max_of(run->heard_ns, max_of(file->heard_ns, 1));
        run->is_wanted |= file->is_named || followed_is_running(followed, file);
        has_any |= run->is_wanted;
    }
    for (size_t ended = 0; ended < followed->ended_limit; ended++) {
        struct candidate *run = latest_unwanted(runs, followed->count);
        if (!run || (has_any && !is_recent(followed, run->heard_ns)))
            break;
        run->is_wanted = has_any = true;
    }
    return runs;
}

static bool is_stopped(int64_t pid)
{
    static struct scratch scratch;
    struct process_stat stat;
    return gather_proc_file(pid, "stat", &scratch) > 0 && procfs_parse_stat(scratch.text, &stat) &&
           stat.state == 'T';
}

static void read_added(struct followed *followed, struct followed_file *file)
{
    bool is_new = !file->loader;
    if (is_new)
        file->loader = loader_open(file->path);
    struct loader_update update = loader_update(file->loader);
    const struct process *process = update.error ? NULL : loader_process(file->loader);
    note_error(file, process && !KNOWN(process->record.pid) ? NAMELESS : update.error);
    if (!process || file->error.text[0])
        return stop_following(file);
    /* The name may be another process's by now. */
    if (update.has_restarted)
        identify(followed, file, &process->record);
    file->fate = process_fate(process);
    file->is_stopped = file->fate == FATE_RUNNING && is_stopped(process->record.pid);
    /* Another machine's clock may differ, so what we see ourselves counts most. */
    if (file->fate == FATE_RUNNING || (update.record_count && !is_new))
        file->heard_ns = followed->now_ns;
    else if (is_new)
        file->heard_ns =
            max_of(file->heard_ns,
                   min_of(process->record.started_ns + process->last_ns, followed->now_ns));
}

/* Reading may show that a run has ended, so the choice is made again after it. */
static void follow_chosen(struct followed *followed)
{
    for (int pass = 0; pass < 2; pass++) {
        if (followed->needs_joining)
            join_into_runs(followed);
        struct candidate *runs = choose_runs(followed);
        for (size_t i = 0; i < followed->count; i++) {
            struct followed_file *file = &followed->files[i];
            if (!runs[file->run].is_wanted || file->error.text[0])
                stop_following(file);
            else if (pass == 0 || !file->loader)
                read_added(followed, file);
        }
        free(runs);
    }
}

void followed_update(struct followed *followed)
{
    followed->now_ns = sys_wall_ns();
    followed->error.text[0] = '\0';
    for (size_t i = 0; i < followed->path_count; i++)
        list_path(followed, followed->paths[i]);
    drop_unlisted(followed);
    peek_at_unfollowed(followed);
    follow_chosen(followed);
    followed->update_count++;
}

void followed_close(struct followed *followed)
{
    for (size_t i = 0; i < followed->count; i++) {
        stop_following(&followed->files[i]);
        free(followed->files[i].path);
    }
    free(followed->files);
}
