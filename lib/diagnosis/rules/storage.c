/* Rules about a full /dev/shm and a full disk. A full file system is a cause only where the ending
 * points to it: by its exception, or by a bus error in one of its files. */
#include "diagnosis/storage.h"
#include "diagnosis/rules.h"

#include <signal.h>
#include <string.h>

/* File systems refuse a write before their last blocks are gone, and others free a few since. */
#define FULL_BELOW_BYTES (16 * MIB)
#define FULL_BELOW_PART 16

/* The first row that fits counts. Both phrases of a row must be there. */
static const struct {
    char phrases[2][48];
    enum storage_error error;
} messages[] = {
    /* These limits of the kernel give ENOSPC too. */
    {{"inotify"}, STORAGE_NO_ERROR},
    {{"semget"}, STORAGE_NO_ERROR},
    {{"shmget"}, STORAGE_NO_ERROR},
    {{"/sys/fs/cgroup/"}, STORAGE_NO_ERROR},
    {{"No space left on device", "</torch_"}, STORAGE_SHM_REFUSED},
    {{"No space left on device", SHM_PATH "/"}, STORAGE_SHM_REFUSED},
    {{"No space left on device", "shared memory"}, STORAGE_SHM_REFUSED},
    {{"failed to extend " SHM_PATH}, STORAGE_SHM_REFUSED},
    {{"Error while creating shared memory segment"}, STORAGE_BUS_ERROR},
    {{"DataLoader worker", "Bus error"}, STORAGE_BUS_ERROR},
    {{"Disk quota exceeded"}, STORAGE_QUOTA},
    {{"[Errno 122]"}, STORAGE_QUOTA},
    {{"No space left on device"}, STORAGE_NO_SPACE},
    {{"[Errno 28]"}, STORAGE_NO_SPACE},
    {{"PytorchStreamWriter failed writing"}, STORAGE_WRITE_FAILED},
    {{"inline_container", "unexpected pos"}, STORAGE_WRITE_FAILED},
    {{" requested and ", " written"}, STORAGE_WRITE_FAILED}, /* NumPy */
    {{"database or disk is full"}, STORAGE_WRITE_FAILED},
};

enum storage_error storage_error_of(const struct exception *exception)
{
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        if (strstr(exception->message, messages[i].phrases[0]) &&
            strstr(exception->message, messages[i].phrases[1]))
            return messages[i].error;
    }
    return STORAGE_NO_ERROR;
}

const struct exception *storage_exception_of(const struct exception *chain, int64_t count)
{
    const struct exception *best = NULL;
    for (const struct exception *at = chain; at < chain + count; at++) {
        if (storage_error_of(at) > (best ? storage_error_of(best) : STORAGE_NO_ERROR))
            best = at;
    }
    return best;
}

bool storage_is_full(const struct storage_evidence *storage)
{
    return storage->total_bytes > 0 &&
           (storage->free_files == 0 ||
            (KNOWN(storage->free_bytes) &&
             storage->free_bytes <
                 min_of(FULL_BELOW_BYTES, storage->total_bytes / FULL_BELOW_PART)));
}

/* How an ending points to a file system. */
struct tie {
    enum storage_error error;
    const struct storage_evidence *storage;
    const struct site *site;
    const struct exception *exception; /* NULL for a bus error */
    bool was_handled;                  /* the last exception came while this one was handled */
};

static struct tie find_tie(const struct evidence *evidence)
{
    const struct exception_evidence *raised = &evidence->exception;
    const struct signal_evidence *signal = &evidence->signal;
    if (evidence->trigger == TRIGGER_SIGNAL && signal->number == SIGBUS) {
        bool is_full = storage_is_full(&signal->storage);
        return (struct tie){is_full ? STORAGE_NO_SPACE : STORAGE_NO_ERROR, &signal->storage,
                            &signal->site, NULL, false};
    }
    if (evidence->trigger == TRIGGER_SIGNAL)
        return (struct tie){storage_error_of(&signal->thrown), &signal->storage, &signal->site,
                            &signal->thrown, false};
    const struct exception *found = storage_exception_of(raised->chain, raised->chain_count);
    if (!found)
        return (struct tie){.error = STORAGE_NO_ERROR};
    struct tie tie = {storage_error_of(found), &raised->storage, &found->site, found, false};
    for (const struct exception *at = raised->chain + 1;
         at <= found && storage_error_of(raised->chain) == STORAGE_NO_ERROR; at++)
        tie.was_handled |= at->is_cause <= 0;
    return tie;
}

static void state_tie(const struct tie *tie, struct verdict *verdict)
{
    verdict->line = *tie->site;
    if (tie->site->where[0])
        DETAIL(verdict, "at %s", tie->site);
    if (!tie->exception)
        DETAIL(verdict, "a bus error came from a mapped file there, which had no room to grow");
    else
        DETAIL(verdict, "\"%s\"", tie->exception->message);
}

static void state_figures(const struct storage_evidence *storage, struct verdict *verdict)
{
    if (storage->free_files == 0)
        SUMMARY(verdict, ": it has no inodes left");
    else if (storage->total_bytes > 0)
        SUMMARY(verdict, ": %s of its %s %s free", AS_BYTES(storage->free_bytes),
                AS_BYTES(storage->total_bytes), storage_is_full(storage) ? "is" : "is now");
}

bool rule_shm_too_small(const struct facts *facts, struct verdict *verdict)
{
    struct tie tie = find_tie(facts->evidence);
    if (tie.error == STORAGE_NO_ERROR || tie.error == STORAGE_QUOTA)
        return false;
    bool is_full = strcmp(tie.storage->mount, SHM_PATH) == 0 && storage_is_full(tie.storage);
    if (tie.error < STORAGE_BUS_ERROR && !is_full)
        return false;
    /* What a dead worker held is free again, so room now doesn't clear /dev/shm. */
    verdict->likely = tie.was_handled || tie.error == STORAGE_WRITE_FAILED ||
                      (!is_full && tie.error != STORAGE_SHM_REFUSED);
    state_tie(&tie, verdict);
    FIX(verdict, "%s", cause_general_fix(CAUSE_SHM_TOO_SMALL));
    SUMMARY(verdict, "shared memory, " SHM_PATH ", ran out");
    state_figures(tie.storage, verdict);
    return verdict_set_cause(verdict, CAUSE_SHM_TOO_SMALL);
}

bool rule_disk_full(const struct facts *facts, struct verdict *verdict)
{
    struct tie tie = find_tie(facts->evidence);
    if (tie.error == STORAGE_NO_ERROR ||
        (tie.error == STORAGE_WRITE_FAILED && !storage_is_full(tie.storage)))
        return false;
    const char *mount = tie.storage->mount;
    verdict->likely = tie.was_handled || tie.error == STORAGE_WRITE_FAILED ||
                      (tie.error == STORAGE_NO_SPACE && !storage_is_full(tie.storage));
    state_tie(&tie, verdict);
    if (tie.error == STORAGE_NO_SPACE && mount[0] && !storage_is_full(tie.storage))
        DETAIL(verdict,
               "a folder with millions of files gives this error too, on a disk with room");
    if (tie.error == STORAGE_QUOTA) {
        FIX(verdict, "Delete files of yours there, such as old checkpoints, ask for a larger "
                     "quota, or write elsewhere");
        return CONCLUDE(verdict, CAUSE_DISK_FULL, "the disk quota%s%s is used up",
                        mount[0] ? " on " : "", mount);
    }
    FIX(verdict, "%s", cause_general_fix(CAUSE_DISK_FULL));
    if (!mount[0])
        return CONCLUDE(verdict, CAUSE_DISK_FULL,
                        "a write found no space, on a file system that the error doesn't name");
    SUMMARY(verdict, "the file system at %s ran out of space", mount);
    state_figures(tie.storage, verdict);
    return verdict_set_cause(verdict, CAUSE_DISK_FULL);
}
