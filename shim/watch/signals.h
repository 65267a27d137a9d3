/* Notices the signal that ends the process. The shim's handler only ever stands in for the default
 * action, so it runs only when the process is about to die, and the program is told that the
 * default is in place. A handler of the program's simply replaces it. All of this is safe in a
 * signal handler, and takes no lock. A forked child stays watched. */
#ifndef SHIM_WATCH_SIGNALS_H
#define SHIM_WATCH_SIGNALS_H

#include <signal.h>
#include <stdint.h>

typedef int sigaction_function(int number, const struct sigaction *action, struct sigaction *old);

/* `real` is glibc's. */
void signals_watch(sigaction_function *real);
void signals_reset_in_child(void);

/* For the wrappers of glibc's functions. These replace the shim's own with the default. */
void signals_hide_action(int number, struct sigaction *action);
sighandler_t signals_hide_handler(sighandler_t handler);
/* The program has just set the default action. */
void signals_note_default(int number);
/* The program is about to call kill(). */
void signals_note_kill(pid_t target, int number, uintptr_t caller);

/* The default action ends a process even if its main thread sleeps in the kernel, as on a dead file
 * server. A handler would wait for it to wake. So a thread that blocks all signals calls this now
 * and then, and takes such a signal in its place. */
void signals_take_overdue(void);

/* While one thread records a signal, no other may end the process in another way. */
void signals_wait_if_dying(void);

#endif
