/* What `cuwhy top` shows, as rows of a sheet. */
#ifndef TOOLS_VIEWS_TOP_TOP_H
#define TOOLS_VIEWS_TOP_TOP_H

#include "job/live.h"
#include "model/trend.h"
#include "views/top/sheet.h"

enum top_order {
    ORDER_BY_RANK,
    ORDER_BY_MEMORY,
    ORDER_BY_GROWTH,
    ORDER_COUNT,
};

struct top_choices {
    enum top_order order; /* of each job's processes */
    bool shows_all;       /* GPUs and processes, where a few are the rule */
};

/* overview.c */
/* "2 jobs running, 1 hung, 1 ended" */
struct line top_summary(const struct live *live);
/* The GPUs, then each job. */
void top_draw_overview(struct sheet *sheet, const struct live *live, struct top_choices choices);

/* detail.c: one process. False if none has that key any more. */
bool top_draw_detail(struct sheet *sheet, const struct live *live, uint64_t key);

/* ---- The parts of those two. */

#define TOP_INDENT 2
#define TOP_BYTES_WIDTH 9 /* "139.8 GiB" */
/* A label such as "verdict" stands before this column. */
#define TOP_TEXT_COLUMN 11

/* cards.c */
void top_draw_cards(struct sheet *sheet, const struct live *live, bool shows_all);

/* processes.c */
void top_draw_processes(struct sheet *sheet, const struct live *live, const struct live_run *run,
                        struct top_choices choices);

/* doing.c */
struct doing {
    struct line words; /* "train.py:41 in step", "hung in a kernel for 5 min", "exited with..." */
    enum style style;
};
struct doing top_doing(const struct live *live, const struct live_process *process);
/* "train.py:41 in step, blocked in read". While work goes on, the line alone: a system call that
 * one sample happened to meet would look like a stall. */
struct line top_thread_words(const struct process *process, const struct thread_place *thread);

/* memory.c */
/* The GPU on which it has held the most, or NULL. */
const struct device *top_main_device(const struct process *process);
/* Of its tensors where a pool was seen into, as a cache hides their growth. Else of all it holds.
 */
struct trend top_main_trend(const struct process *process, const struct device *device);
/* A chart, in which growth stands out. */
void top_draw_trend(struct sheet *sheet, int width, struct trend trend);
/* By role and owner, and then the `line_limit` largest lines. */
void top_draw_memory(struct sheet *sheet, const struct live_process *process,
                     const struct device *device, size_t line_limit);

/* incidents.c */
/* Begins a row with a label, and leaves it at TOP_TEXT_COLUMN. */
void top_label(struct sheet *sheet, enum style style, const char *label);
void top_draw_verdict(struct sheet *sheet, const struct live_run *run);
/* One entry for each cause and outcome among these processes. */
void top_draw_incidents(struct sheet *sheet, const struct live *live,
                        const struct live_process *processes, size_t count, bool with_fixes);

#endif
