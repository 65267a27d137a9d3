/* Gathers the evidence of a fatal signal and writes it to the trace, on the thread that got it. It
 * uses no heap. Any step may crash or block, so watch/signals.c takes each under guard, and the
 * later ones do with what there is. */
#ifndef SHIM_WATCH_CRASH_H
#define SHIM_WATCH_CRASH_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct crash {
    int number;
    const siginfo_t *info;
    uintptr_t instruction;
    uintptr_t trampoline; /* where signal handlers return to */
    bool is_interrupted;  /* else `instruction` is a return address */
    bool is_stop;         /* a request to end, rather than a crash */
    bool is_passed_on;    /* this thread has set the default action, as a handler does */
    bool is_elsewhere;    /* the signal is another thread's business, so this stack says nothing */
};

typedef void crash_step(const struct crash *crash);
/* It ends with NULL. */
extern crash_step *const crash_steps[];

#endif
