/* Reads Python's objects through stacks/python/api.h, so with the GIL. Each function takes NULL for
 * an object, and leaves no error set. */
#ifndef SHIM_STACKS_PYTHON_OBJECTS_H
#define SHIM_STACKS_PYTHON_OBJECTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A new reference, or NULL, also for None. It passes by any __getattr__ of the program's. */
void *python_get(void *object, const char *name);
/* Likewise, and gives up the reference to `object`. */
void *python_follow(void *object, const char *name);
/* These give up the reference too. -1, and an empty text, if it is of another type. */
int64_t python_take_number(void *object);
void python_take_text(void *object, char *buffer, size_t size);
/* A string in UTF-8, as a new reference to bytes, or NULL. */
void *python_encode(void *string);
/* Whether it is of this type, or of one derived from it. */
bool python_is(void *object, const void *wanted);
/* A borrowed reference, or NULL if it was not imported. */
void *python_module(const char *name);

#endif
