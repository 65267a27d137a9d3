/* A failure as the labelled lines that users see, live and in reports. They are laid out as text
 * for a terminal, or handed to a view with a layout of its own. Pure, with no allocation. */
#ifndef LIB_DIAGNOSIS_TEXT_PRINTOUT_H
#define LIB_DIAGNOSIS_TEXT_PRINTOUT_H

#include "base/text.h"
#include "diagnosis/text/sentences.h"

#define PRINTOUT_BYTES 8192

struct printed_line {
    const char *label; /* "" goes on from the line before; NULL is a title */
    const char *text;
    const char *size; /* of a row in a table of sizes; or NULL */
    bool is_count;    /* the label is how many there are of what the text says */
};

struct printout {
    char *text; /* appended to */
    size_t size;
    bool colour;
    size_t width; /* to wrap at, or 0 */
    /* If it is set, it gets each line, and `text` gets none. */
    void (*sink)(void *context, const struct printed_line *line);
    void *context;
};

/* "cudnnCreate failed", or for a pool's refusal "out of GPU memory". */
struct line printout_what_failed(int64_t trigger, const char *call);
/* The block that a program's log gets: the heading and the body, or less for a pool's refusal. */
void printout_for_log(struct printout *printout, const struct evidence *evidence,
                      const struct verdict *verdict);
/* The block for a job that still runs. `who` is the process that the verdict is about. */
void printout_hang(struct printout *printout, const struct verdict *verdict, const char *who);
/* "cudnnCreate failed: CUDNN_STATUS_INTERNAL_ERROR (4000)", between the two texts. */
void printout_heading(struct printout *printout, const char *before,
                      const struct evidence *evidence, const char *after);
/* The lines under it, from the cause to the fix. A failure that follows from another gets few. */
void printout_body(struct printout *printout, const struct evidence *evidence,
                   const struct verdict *verdict);
void printout_cause(struct printout *printout, const struct verdict *verdict);
/* The lines below the summary, with this label before the first. */
void printout_detail(struct printout *printout, const char *label, const struct verdict *verdict);
/* The command that tells more, ready to paste. */
void printout_more(struct printout *printout, const char *path);
/* One line, or none if it is empty; with a NULL label it starts in the labels' column. Whatever
 * bytes the values hold, it stays text. */
void printout_line(struct printout *printout, const char *label, const char *format, ...)
    PRINTF_LIKE(3);

/* A row in a table of sizes. */
void printout_size(struct printout *printout, int64_t bytes, const char *format, ...)
    PRINTF_LIKE(3);
void printout_labelled_size(struct printout *printout, const char *label, int64_t bytes,
                            const char *format, ...) PRINTF_LIKE(4);
/* A line whose label is a count. */
void printout_count(struct printout *printout, int64_t count, const char *format, ...)
    PRINTF_LIKE(3);

/* recovery.c: each step of a recovery, and what it freed */
void recovery_text(const struct recovery_evidence *recovery, char *buffer, size_t size);

/* pool.c: what a framework's pool holds, and the request that it refused */
void printout_pool(struct printout *printout, const struct pool_evidence *pool);
void printout_refusal(struct printout *printout, const struct evidence *evidence);

/* The state of the device and of the host: state.c */
void printout_device(struct printout *printout, const struct evidence *evidence);
void printout_host(struct printout *printout, const struct evidence *evidence, enum cause cause);
void printout_versions(struct printout *printout, const struct software_evidence *software);

#endif
