/* The end of the command's stderr, where that is a regular file. Nothing is put between a program
 * and its stderr, so of a terminal or a pipe nothing can be read. */
#ifndef TOOLS_COMMANDS_RUN_STDERR_END_H
#define TOOLS_COMMANDS_RUN_STDERR_END_H

#include <stdio.h>

struct run;

/* Before the command begins: what the file has by then is not its. */
void stderr_end_prepare(void);
/* With secrets masked. NULL unless it bears on the verdict of the run, which may be NULL. Free the
 * result. */
char *stderr_end_read(const struct run *run);
void stderr_end_put_record(FILE *stream, const char *text);

#endif
