/* This process's trace. Callers hold the shim's lock, and any file I/O happens as they release it.
 * If writing fails, there is one warning, and only failures are recorded, while their room lasts.
 */
#ifndef SHIM_TRACE_WRITER_H
#define SHIM_TRACE_WRITER_H

#include "cuwhy/trace.h"
#include "format/records.h"
#include "trace/compactor.h"

/* `dir` is absolute, and is made if it is missing. It sets the start time in `process`. */
void trace_open(const char *dir, int64_t max_bytes, struct process_record *process,
                const struct compactor *when_full);
/* Write a record in the same hold of the lock as the change that it tells of: a checkpoint may come
 * between two holds. */
void trace_write(enum cuwhy_record_type type, const void *payload, size_t bytes);
void trace_write_block(enum cuwhy_record_type type, const struct cuwhy_block *block);
/* `object` is the struct that the type's fields describe: see format/record_kinds.c. Both return
 * the record's length. */
size_t trace_write_record(enum cuwhy_record_type type, const void *object);
size_t trace_write_incident(struct cuwhy_incident_prefix prefix, const struct evidence *evidence);
/* Marks the trace complete. Records that come later, from destructors, go in before the mark. */
void trace_close(const struct exit_record *exit);
void trace_remove(void);
/* False if there is no trace, or a failure may be missing from it. */
bool trace_takes_failures(void);
void trace_reset_in_child(void);

/* These need no lock. */
int64_t trace_now_ns(void);
int64_t trace_coarse_ns(void); /* cheaper, and some milliseconds behind */
const char *trace_path(void);  /* NULL if there is no trace */

/* The bytes that one sort of lasting record may take: stacks, incidents or live allocations. */
int64_t trace_share_bytes(void);

/* For checkpoints: records go to `into` instead of the trace, until this is called with NULL. */
void trace_divert(struct record_buffer *into);

#endif
