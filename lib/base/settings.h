/* The settings: one table gives the shim its variables and `cuwhy run` its flags. Pure,
 * but that it reads HOME. */
#ifndef LIB_BASE_SETTINGS_H
#define LIB_BASE_SETTINGS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What `cuwhy run` tells the processes that it starts. These are not for users. */
#define RUN_ID_VARIABLE "CUWHY_RUN_ID"
#define RUN_PID_VARIABLE "CUWHY_RUN_PID"

#define GPU_MEMORY_VARIABLE "CUWHY_GPU_MEMORY"

/* Traces store these values. */
enum marks {
    MARKS_NONE,
    MARKS_SOME,
    MARKS_ALL,
};

struct settings {
    char dir[PATH_MAX];
    char log[PATH_MAX]; /* "stderr", "stdout", "none" or a path */
    int64_t max_trace_bytes;
    bool keep_only_failed;
    bool pools;
    enum marks marks;
    int64_t gpu_memory_bytes; /* -1: the card's own size */
    int64_t hang_ns;          /* 0: never */
    bool hang_exit;
    bool retry;
    int64_t headroom_bytes; /* -1: chosen by the shim */
    int64_t wait_ns;
    int64_t spill_bytes;
};

enum setting_type {
    SETTING_PATH,
    SETTING_LOG,
    SETTING_SIZE,
    SETTING_TIME,
    SETTING_SWITCH,
    SETTING_KEEP,
    SETTING_MARKS,
};

struct setting {
    char variable[20];
    char flag[12];
    char placeholder[12];
    char fallback[16];
    char help[72];
    enum setting_type type;
    size_t offset;
    int64_t least;
};

enum {
    SETTING_DIR = 0,
    SETTING_RETRY = 9, /* those after it are ways of recovery, and need it */
    SETTING_COUNT = 13
};
extern const struct setting setting_table[SETTING_COUNT];

/* Stores `value`. If it is bad, stores nothing and returns what was expected instead. */
const char *setting_parse(const struct setting *setting, const char *value, struct settings *into);
/* For a value that was stored, but is hardly what was meant: the rest of a warning that begins
 * "VARIABLE=value". Otherwise NULL. */
const char *setting_doubt(const struct setting *setting, const char *value,
                          const struct settings *stored);
bool settings_log_is_path(const struct settings *settings);

/* "512M", "1.5 GiB", "2GB" (decimal) or plain bytes; and "90s", "10m", "1h30m" or plain seconds.
 * Both give -1 for anything else. */
int64_t settings_parse_size(const char *text);
int64_t settings_parse_time_ns(const char *text);

#endif
