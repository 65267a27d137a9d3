/* Runs, and processes of a run, that have no trace. Unless something stands for them, the traces
 * that do exist would be taken for all that happened. */
#ifndef TOOLS_JOB_UNTRACED_H
#define TOOLS_JOB_UNTRACED_H

#include "cuwhy/trace.h"
#include "format/records.h"

#include <stdio.h>

/* A trace that `cuwhy run` writes for the folder's latest run, if that left none. It is hidden, so
 * that a shell's *.cuwhy passes it over. */
#define UNTRACED_NAME ".untraced-run" CUWHY_TRACE_SUFFIX
/* Instead of that trace there may be an empty file, which even a full disk takes. Its name ends
 * with the run's start, since a copy would not keep the file's time. */
#define UNTRACED_EMPTY_PREFIX ".untraced-run-"

/* Listens for format/notice.h's datagrams, on a socket that the command does not inherit. */
void untraced_listen(const char *run);
/* Whether a process of the run has said that failures can't reach its trace. */
bool untraced_was_noticed(void);

/* Appends one record of tagged fields, of at most 4 KiB. */
void untraced_put_record(FILE *stream, enum cuwhy_record_type type, const void *object);
/* Writes UNTRACED_NAME: a header and `records`. With none, or no room, it writes the empty file. */
void untraced_mark(const char *folder, int64_t time_ns, const char *records, size_t bytes);
/* The same as an ordinary trace, for a folder that has none, where a mark would mean nothing. */
void untraced_write_first(const char *folder, const char *records, size_t bytes);
void untraced_unmark(const char *folder);
/* When the run began, since 1970, if `name` is that of an empty mark. Otherwise UNKNOWN. */
int64_t untraced_empty_mark_ns(const char *name);

#endif
