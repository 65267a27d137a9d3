/* glibc's functions that set a signal's action, and kill(). They pass each call on as it is, and
 * keep the shim's handler out of the program's sight. Like those, they are safe in a signal
 * handler. */
#ifndef SHIM_ENTRY_SIGNAL_CALLS_H
#define SHIM_ENTRY_SIGNAL_CALLS_H

/* Starts to watch for fatal signals, unless the program could tell. */
void signal_calls_start(void);

#endif
