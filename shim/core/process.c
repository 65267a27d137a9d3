#include "core/process.h"

#include "base/log.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static struct settings current_settings; /* the benchmarks find it by this name */
static atomic_bool exiting;

/* The program may change its directory later. */
static void make_absolute(char *path)
{
    static char joined[2 * PATH_MAX];
    if (path[0] == '/' || !getcwd(joined, PATH_MAX))
        return;
    TEXT_APPEND(joined, "/%s", text_starts_with(path, "./") ? path + 2 : path);
    text_copy(path, PATH_MAX - NAME_MAX, joined);
}

void process_read_settings(void)
{
    struct settings *settings = &current_settings;
    if (settings->dir[0])
        return;
    const char *expected[SETTING_COUNT];
    const char *doubts[SETTING_COUNT] = {0};
    for (int i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &setting_table[i];
        const char *value = secure_getenv(setting->variable);
        setting_parse(setting, setting->fallback, settings);
        expected[i] = value && value[0] ? setting_parse(setting, value, settings) : NULL;
        if (value && !expected[i])
            doubts[i] = setting_doubt(setting, value, settings);
    }
    make_absolute(settings->dir);
    if (settings_log_is_path(settings))
        make_absolute(settings->log);
    log_start(settings->log);
    for (int i = 0; i < SETTING_COUNT; i++) {
        const char *variable = setting_table[i].variable;
        if (expected[i])
            log_line("%s=%.80s is not %s; using %s", variable, secure_getenv(variable), expected[i],
                     setting_table[i].fallback);
        else if (doubts[i])
            log_line("%s=%.80s %s", variable, secure_getenv(variable), doubts[i]);
    }
    if (!settings->retry &&
        (settings->headroom_bytes > 0 || settings->wait_ns || settings->spill_bytes))
        log_line("CUWHY_HEADROOM, CUWHY_WAIT and CUWHY_SPILL do nothing without CUWHY_RETRY=1");
}

const struct settings *process_settings(void)
{
    return &current_settings;
}

bool process_is_exiting(void)
{
    return exiting;
}

void process_set_exiting(bool is_exiting)
{
    exiting = is_exiting;
}
