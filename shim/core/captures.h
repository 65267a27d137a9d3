/* Whether any thread is capturing a graph. No query shows another thread's capture, so the shim
 * counts them. Safe on any thread, without the lock. */
#ifndef SHIM_CORE_CAPTURES_H
#define SHIM_CORE_CAPTURES_H

#include <stdbool.h>

void captures_begin(void);
void captures_end(void);
bool captures_active(void);
/* Around a question that would break a capture. False if there is one; otherwise captures_begin()
 * waits, so that none begins before the question is asked. */
bool captures_hold_off(void);
void captures_let_begin(void);
void captures_forget(void); /* their contexts are gone */

#endif
