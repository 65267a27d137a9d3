#include "job/runs.h"

#include "base/settings.h"
#include "job/untraced.h"
#include "util/common.h"
#include "util/progress.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>

struct found {
    char *path;
    struct ties ties;
    int64_t pid;
    uint64_t run_hash; /* of its run's ID */
    size_t run;
    bool is_asked_for;      /* by its run's ID */
    struct process *loaded; /* a pipe can be read only once */
    dev_t device;
    ino_t inode;
};

struct search {
    struct selection selection;
    struct found *found;
    size_t count;
    int64_t untraced_ns; /* when the latest run that left only an empty mark began */
};

const char *runs_default_folder(void)
{
    const char *folder = getenv(setting_table[0].variable);
    return folder && folder[0] ? folder : setting_table[0].fallback;
}

static const char *add_file(struct search *search, const char *path, const struct stat *status)
{
    static struct opening peeked;
    struct process *loaded = S_ISREG(status->st_mode) ? NULL : allocate(sizeof(*loaded));
    const char *error = loaded ? process_load(loaded, path) : process_peek(path, &peeked);
    const struct opening *record = loaded ? &loaded->record : &peeked;
    const char *only_run = search->selection.only_run;
    bool is_asked_for = only_run && strcmp(record->run, only_run) == 0;
    if (!error && (is_asked_for || !search->selection.only_own)) {
        *APPEND(search->found, search->count) =
            (struct found){.path = need(strdup(path)),
                           .ties = ties_of(record),
                           .pid = record->pid,
                           .run_hash = text_hash(0, record->run),
                           .is_asked_for = is_asked_for,
                           .loaded = loaded,
                           .device = status->st_dev,
                           .inode = status->st_ino};
    } else if (loaded) {
        process_free(loaded);
        free(loaded);
    }
    return error;
}

/* A job can outlive its command, and write its first trace after the mark was made. The mark then
 * adds nothing, unless it stands for a process that could not write a trace. */
static bool is_mark_superseded(const struct search *search, const char *path)
{
    struct process mark;
    bool has_trace = false;
    if (!process_load(&mark, path) && !process_lost(&mark, LOSS_FAILURES)) {
        for (size_t i = 0; i < search->count; i++)
            has_trace |= search->found[i].run_hash == text_hash(0, mark.record.run);
    }
    process_free(&mark);
    return has_trace;
}

static void add_entry(struct search *search, const char *folder, const char *name)
{
    char *path = format_text("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        (strcmp(name, UNTRACED_NAME) != 0 || !is_mark_superseded(search, path))) {
        const char *error = add_file(search, path, &status);
        if (error && !search->selection.only_run)
            complain("skipping %s: %s", path, error);
    }
    free(path);
}

static const char *add_files(struct search *search, const char *path, const char *prefix)
{
    DIR *folder = opendir(path);
    if (!folder)
        return strerror(errno);
    size_t before = search->count;
    int64_t untraced_ns = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        untraced_ns = max_of(untraced_ns, untraced_empty_mark_ns(name));
        if (text_starts_with(name, prefix) && text_ends_with(name, CUWHY_TRACE_SUFFIX) &&
            strcmp(name, UNTRACED_NAME) != 0)
            add_entry(search, path, name);
    }
    closedir(folder);
    /* The marks are hidden, so they survive `rm *.cuwhy`. Without a trace they mean nothing. */
    if (search->count == before)
        return "there is no trace in this folder";
    search->untraced_ns = max_of(search->untraced_ns, untraced_ns);
    if (!search->selection.only_own)
        add_entry(search, path, UNTRACED_NAME);
    return NULL;
}

/* A rank looks first at its own host's files. If each of a thousand ranks opened every trace, a
 * shared file system would see a million opens. */
static const char *add_folder(struct search *search, const char *path)
{
    struct utsname system;
    if (search->selection.only_own && uname(&system) == 0) {
        char prefix[sizeof(system.nodename) + 1];
        TEXT_SET(prefix, "%s-", system.nodename);
        if (!add_files(search, path, prefix))
            return NULL;
    }
    return add_files(search, path, "");
}

static int compare_found(const void *a, const void *b)
{
    const struct found *first = a;
    const struct found *second = b;
    int order = ORDER(first->run, second->run);
    order = order ? order : ORDER(first->ties.started_ns, second->ties.started_ns);
    /* An inode's number is chance, and would make a report differ from one copy to the next. */
    order = order ? order : ORDER(first->pid, second->pid);
    return order ? order : ORDER(first->inode, second->inode);
}

static int compare_runs(const void *a, const void *b)
{
    int64_t first = ((const struct run *)a)->processes[0].record.started_ns;
    int64_t second = ((const struct run *)b)->processes[0].record.started_ns;
    return ORDER(second, first);
}

static void load_run(struct runs *runs, struct found *found, size_t count)
{
    struct run *run = APPEND(runs->runs, runs->count);
    run->processes = allocate(count * sizeof(*run->processes));
    for (size_t i = 0; i < count; i++) {
        /* One file may be named twice, as itself and by its folder. */
        if (i && found[i].inode == found[i - 1].inode && found[i].device == found[i - 1].device)
            continue;
        struct process *process = &run->processes[run->process_count++];
        const char *error = NULL;
        if (found[i].loaded)
            *process = *found[i].loaded;
        else
            error = process_load(process, found[i].path);
        if (error)
            complain("%s: %s", found[i].path, error);
        free(found[i].loaded);
    }
    job_judge(run);
}

/* Each rank may have had an ID of its own. The run goes by that of its first process. */
static void share_id(struct run *run)
{
    for (size_t i = 1; i < run->process_count; i++)
        TEXT_COPY(run->processes[i].record.run, run->processes[0].record.run);
}

static void sort_into_runs(struct search *search)
{
    struct ties *ties = allocate(search->count * sizeof(*ties));
    for (size_t i = 0; i < search->count; i++) {
        ties[i] = search->found[i].ties;
        if (!ties[i].keys[TIE_TREE])
            ties[i].keys[TIE_TREE] = text_hash(1, search->found[i].path);
    }
    size_t *sets = ties_join(ties, search->count);
    for (size_t i = 0; i < search->count; i++)
        search->found[i].run = sets[i];
    free(sets);
    free(ties);
    qsort(search->found, search->count, sizeof(*search->found), compare_found);
}

/* The one that was asked for, or else the one that began last. NULL if there is none. */
static const struct found *chosen_process(const struct search *search)
{
    const struct found *chosen = NULL;
    for (const struct found *at = search->found; at < search->found + search->count; at++) {
        if ((at->is_asked_for || !search->selection.only_run) &&
            (!chosen || at->ties.started_ns > chosen->ties.started_ns))
            chosen = at;
    }
    return chosen;
}

static void load_runs(struct runs *runs, struct search *search)
{
    sort_into_runs(search);
    const struct found *chosen = chosen_process(search);
    bool takes_all = !search->selection.only_latest && !search->selection.only_run;
    size_t count = 0;
    for (size_t i = 0; chosen && i < search->count; i++)
        count += takes_all || search->found[i].run == chosen->run;
    progress_expect(count);
    for (size_t start = 0, end = 0; chosen && start < search->count; start = end) {
        size_t run = search->found[start].run;
        while (end < search->count && search->found[end].run == run)
            end++;
        if (takes_all || run == chosen->run)
            load_run(runs, search->found + start, end - start);
    }
    for (size_t i = 0; i < runs->count && !search->selection.only_run; i++)
        share_id(&runs->runs[i]);
    if (!chosen || !runs->count)
        return;
    qsort(runs->runs, runs->count, sizeof(*runs->runs), compare_runs);
    runs->runs->is_outdated = !search->selection.only_run && search->untraced_ns &&
                              chosen->ties.started_ns < search->untraced_ns;
}

bool runs_load(struct runs *runs, char *const *paths, size_t path_count, struct selection selection)
{
    *runs = (struct runs){0};
    struct search search = {.selection = selection};
    bool readable = true;
    for (size_t i = 0; i < path_count; i++) {
        struct stat status;
        const char *error = stat(paths[i], &status) != 0 ? strerror(errno)
                            : S_ISDIR(status.st_mode)    ? add_folder(&search, paths[i])
                                                         : add_file(&search, paths[i], &status);
        if (error && !selection.only_run)
            complain("%s: %s", paths[i], error);
        readable &= !error;
    }
    if (readable && search.count)
        load_runs(runs, &search);
    for (size_t i = 0; i < search.count; i++)
        free(search.found[i].path);
    free(search.found);
    return readable;
}

int64_t runs_latest_start_ns(const char *folder)
{
    /* Asking for a run keeps it quiet about files that can't be read. */
    struct search search = {.selection = {.only_run = ""}};
    add_files(&search, folder, "");
    int64_t latest_ns = UNKNOWN;
    for (size_t i = 0; i < search.count; i++) {
        latest_ns = max_of(latest_ns, search.found[i].ties.started_ns);
        free(search.found[i].path);
    }
    free(search.found);
    return latest_ns;
}

bool run_may_lack_failures(const struct run *run)
{
    for (size_t i = 0; i < run->process_count; i++) {
        if (process_lost(&run->processes[i], LOSS_FAILURES))
            return true;
    }
    return false;
}

bool run_is_untraced(const struct run *run)
{
    return run->process_count == 1 && run->processes->record.is_stand_in == 1;
}

const struct process *run_first_failed(const struct run *run)
{
    if (run->verdict.process)
        return run->verdict.process;
    return run->job.first ? run->job.first->process : NULL;
}

void runs_free(struct runs *runs)
{
    for (struct run *run = runs->runs; run < runs->runs + runs->count; run++) {
        for (size_t i = 0; i < run->process_count; i++)
            process_free(&run->processes[i]);
        free(run->processes);
        job_free(&run->job);
    }
    free(runs->runs);
}
