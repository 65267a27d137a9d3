/* A command line or a message as one text, with its secrets masked. It reads the environment, to
 * know their values. */
#ifndef LIB_SYSTEM_SECRETS_H
#define LIB_SYSTEM_SECRETS_H

#include <stddef.h>

/* `arguments` is /proc/self/cmdline: `length` bytes with a NUL after each argument. */
void secrets_mask_command(const char *arguments, size_t length, char *buffer, size_t size);
/* Appends the first line of `text`, unless it is blank, after the separator if the buffer has any.
 */
void secrets_append_line(const char *text, const char *separator, char *buffer, size_t size);

#endif
