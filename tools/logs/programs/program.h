/* A program's table of messages. A new message is a row in its program's file. A new program is a
 * file in this folder and a row in programs.def. */
#ifndef TOOLS_LOGS_PROGRAMS_PROGRAM_H
#define TOOLS_LOGS_PROGRAMS_PROGRAM_H

#include "logs/log.h"

enum role {
    ROLE_CLUE, /* with CLUE_NONE, a harmless message that would otherwise be misread */
    ROLE_FAILURE,
    ROLE_STATUS,   /* a status on its own; the pattern only says how it starts */
    ROLE_DETAIL,   /* more figures for the failure before it */
    ROLE_DEVICE,   /* what a framework found on a GPU, or took of it */
    ROLE_SETTING,  /* a clue or a fraction, unless it is commented out */
    ROLE_TABLE,    /* nvidia-smi's heading */
    ROLE_PROGRESS, /* a step of the program's work */
    ROLE_RECOVERY, /* the program says that it goes on from a lack of memory */
    ROLE_TROUBLE,  /* a word that marks a line as some failure, to be quoted if none is known */
};

struct message {
    const char *pattern; /* see match.h; it starts with four plain characters or more */
    const char *call;
    enum role role;
    int release;         /* the major version that it shows, or 0 */
    const char *setting; /* NAME=value, which it shows to be set; the framework's advice reads it */
    enum clue clue;
    enum weight weight;
    enum status_class meaning; /* if it names no status */
    enum purpose purpose;
    /* For a message that names its cause. Only with a score does the cause count. */
    enum cause cause;
    int score;
    const char *why;  /* after "line N", if named.c's words for the cause don't fit */
    const char *fix;  /* if there is a better one than the cause's own */
    bool is_sign;     /* only this program prints it, so it shows that the program ran */
    bool is_echo;     /* ranks and launchers print it after any failure, so any other comes first */
    bool overrides;   /* it explains the failures before it too */
    bool is_distinct; /* a status in words that prose doesn't use by chance */
    bool needs_cuda;  /* common words, which count only as the status in a line about CUDA */
    bool starts_line;
    bool names_launch;  /* after "at" stands the site of the launch that faulted */
    bool may_be_logged; /* at a level below an error's, it is only a warning */
    bool is_milestone;  /* of ROLE_PROGRESS: it alone shows that all before it was survived */
    bool is_fatal;      /* of ROLE_TROUBLE: no process goes on from it */
};

/* Each takes further fields of the message after its own arguments. */
#define ROW(text, kind, ...)                       \
    {                                              \
        .pattern = text, .role = kind, __VA_ARGS__ \
    }
#define SIGN(text, ...) ROW(text, ROLE_CLUE, .is_sign = true, __VA_ARGS__)
#define FAILS(text, what, why, ...)                                                              \
    ROW(text, ROLE_FAILURE, .is_sign = true, .purpose = PURPOSE_##what, .meaning = STATUS_##why, \
        __VA_ARGS__)
#define NO_ROOM(text, ...) FAILS(text, DEVICE_MEMORY, NO_MEMORY, __VA_ARGS__)
#define NAMES(text, what, how_surely, ...) \
    FAILS(text, OTHER, OTHER, .cause = CAUSE_##what, .score = SCORE_##how_surely, __VA_ARGS__)
/* The same, where the program may go on without the GPU or the feature. */
#define WARNS(text, what, how_surely, ...) \
    NAMES(text, what, how_surely, .weight = WEIGHT_FALLBACK, __VA_ARGS__)
#define DEVICE(text, ...) ROW(text, ROLE_DEVICE, .is_sign = true, __VA_ARGS__)
#define SETTING(text, ...) ROW(text, ROLE_SETTING, __VA_ARGS__)
/* A variable as a shell sets it, and as Python does in os.environ. */
#define VARIABLE(name, value, ...) \
    SETTING(name "=" value, __VA_ARGS__), SETTING(name "] = " value, __VA_ARGS__)

/* Words that are too common to be a sign of the program. */
#define DEVICE_FIGURES(text) ROW(text, ROLE_DEVICE)
#define MORE_FIGURES(text) ROW(text, ROLE_DETAIL)
#define SHOWS(text, what) ROW(text, ROLE_CLUE, .clue = CLUE_##what)
#define HARMLESS(text) SHOWS(text, NONE)
#define MILESTONE(text) ROW(text, ROLE_PROGRESS, .is_milestone = true)
#define STATUS(start, ...) ROW(start, ROLE_STATUS, __VA_ARGS__)

struct program {
    const struct message *messages;
    size_t message_count;
    const struct framework *framework; /* NULL if its messages point to none */
    bool has_line_prefix; /* its logger writes one, so a message without it is a quotation */
    int last_release_with_free_memory; /* later ones don't print it at the start */
    const char *workload_fix;          /* how to make it use less of the GPU */
    const char *warning_note;          /* what to say of its messages with WEIGHT_WARNING */
};
#define MESSAGES(table) .messages = (table), .message_count = COUNT_OF(table)

#define PROGRAM(name) extern const struct program program_##name;
#include "logs/programs/programs.def"
#undef PROGRAM

extern const struct program *const programs[PROGRAM_COUNT];
/* Whose settings to name where the log shows a pool, but not whose it is. */
extern const struct framework *const usual_pool_framework;

#endif
