/* What joins echo.c, echo_client.c and the code that test_call_table.py generates. */
#ifndef BINDING_ECHO_H
#define BINDING_ECHO_H

#include <stdint.h>

#define ECHO_VALUE_LIMIT 32

struct extent {
    uint64_t words[3];
};

struct id {
    uint64_t words[16];
};

/* What the next call is to answer, and what the last one got. */
extern struct echo_state {
    int status;
    int error;
    uint64_t output;
    void *offer; /* if set, the next call is a cuGetProcAddress that hands this out */

    int calls;
    const char *symbol;
    int error_on_entry;
    int count;
    uint64_t values[ECHO_VALUE_LIMIT];
} echo_state;

/* The body of every generated function. `out` is the position of its out-parameter, or -1. */
int echo(const char *symbol, int out, int count, const uint64_t *values);

struct echo_row {
    const char *soname; /* NULL ends the table */
    const char *symbol;
    const char *name;
    int since;
    int flags;
    const char *widths; /* a character for each value: its bytes, or 'm' for valid memory */
    int out;
    int (*call)(void *function, const uint64_t *values);
};

extern const struct echo_row echo_rows[];

#endif
