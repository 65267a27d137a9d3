#include "commands/input.h"

#include "model/binaries.h"
#include "util/common.h"
#include "util/progress.h"

bool input_load(struct runs *runs, char *const *paths, size_t count)
{
    char *folder = (char *)runs_default_folder();
    progress_begin();
    bool is_read = runs_load(runs, count ? paths : &folder, count ? count : 1,
                             (struct selection){.only_latest = !count});
    progress_end();
    if (!is_read && !count)
        complain("name a trace, or make one with: cuwhy run -- COMMAND");
    return is_read;
}

bool input_follow(struct live *live, char *const *paths, size_t count, size_t ended_limit,
                  bool may_wait)
{
    static char *folder;
    folder = (char *)runs_default_folder();
    live_open(live, count ? paths : &folder, count ? count : 1, ended_limit);
    const struct followed *followed = &live->followed;
    bool is_read = may_wait || !followed->error.text[0];
    if (!is_read)
        complain("%s", followed->error.text);
    for (size_t i = 0; i < followed->count; i++) {
        const struct followed_file *file = &followed->files[i];
        if (file->is_named && file->error.text[0]) {
            complain("%s: %s", file->path, file->error.text);
            is_read = false;
        }
    }
    if (!is_read && !count)
        complain("name a folder of traces, or make one with: cuwhy run -- COMMAND");
    return is_read;
}

bool input_add_debug_folder(const char *folder)
{
    if (binaries_add_folder(folder))
        return true;
    complain("--debug-dir %s: there is no such folder", folder);
    return false;
}
