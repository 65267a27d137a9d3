/* How a message that the scanner has found enters the log. */
#ifndef TOOLS_LOGS_RECORD_H
#define TOOLS_LOGS_RECORD_H

#include "logs/match.h"
#include "logs/programs/program.h"

enum {
    LEAD_IN_KINDS = 6
};

/* What context_lead_in() has found so far, so that a long line is searched only once. */
struct lead_ins {
    const char *searched;
    const char *resume;                /* the first place at which a word may have been cut off */
    unsigned kinds;                    /* of enum lead_in */
    const char *latest[LEAD_IN_KINDS]; /* of each of those, by its bit */
};

struct sighting {
    size_t program; /* its index in `programs` */
    const struct message *message;
    struct captures found;
    struct span before;
    struct span text;
    struct span after;
    int64_t line;
    const char *line_start; /* within `before` */
    struct lead_ins *lead_ins;
};

void record_start(struct log *log);
/* False if the text is not used up, as it may still be part of another message. */
bool record_message(struct log *log, const struct sighting *seen);
void record_clue(struct log *log, enum clue clue, int64_t line);
void record_removal(struct log *log, struct log_failure *failure);
/* False if that process is there already. */
bool record_holder(struct log_holders *holders, const struct log_holder *holder);

/* Steps are most of a healthy log, and tell nothing until something has failed. */
static inline bool may_matter(const struct log *log, const struct message *message)
{
    return message->role != ROLE_PROGRESS || log->awaits_progress;
}

/* context.c: the line around a message */
static inline struct span context_before(const struct sighting *seen)
{
    return (struct span){seen->line_start, seen->before.end};
}

struct span context_after(const struct sighting *seen);
/* The last character before it that counts, or 0. */
char context_character_before(const struct sighting *seen);
/* What the words before a message show. */
enum lead_in {
    LEAD_IN_REPORT = 1,   /* a source file or an exception: a program's line, and no prose */
    LEAD_IN_RUNNER = 2,   /* a test runner's word for a test that starts or passes */
    LEAD_IN_TEST = 4,     /* perhaps a test's name */
    LEAD_IN_COMPARE = 8,  /* code that looks for the message */
    LEAD_IN_MILD = 16,    /* a logger's level below an error's, or code that raises or catches */
    LEAD_IN_WARNING = 32, /* Python's warnings and logging. NCCL's WARN is an error */
};
unsigned context_lead_in(const struct sighting *seen);
/* Whether a status stands as a program prints it, and not as in prose. */
bool context_is_report(const struct sighting *seen, unsigned lead_in);
/* Whether the line fits a message that needs to be about CUDA, and is no test's name or code. */
bool context_allows(const struct sighting *seen, unsigned lead_in);
bool context_has(struct span text, const char *word);
/* Copies as one line of plain text, with each run of blanks as one. */
void context_copy(char *buffer, size_t size, struct span text);

/* ending.c: whether the program went on, and the lines with which it stopped */
void ending_record_progress(struct log *log, const struct sighting *seen);
void ending_record_recovery(struct log *log, int64_t line);
void ending_record_trouble(struct log *log, const struct sighting *seen);

/* `tail` is the end of the text, which stops in `end_line`. */
void ending_close(struct log *log, struct span tail, int64_t end_line);

/* table.c: nvidia-smi */
void table_start(struct log *log);
/* `text` starts after a '|'. */
void table_read_cell(struct log *log, struct span text);

#endif
