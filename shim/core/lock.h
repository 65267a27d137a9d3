/* The shim's one lock. It guards the ledger, the incidents and the trace together, so the trace has
 * events in the ledger's order. It is never held across a call into CUDA, the loader or Python,
 * nor while the trace is written. Nobody takes it to fork: the child resets it, and forgets all
 * that it guarded. */
#ifndef SHIM_CORE_LOCK_H
#define SHIM_CORE_LOCK_H

#include <stdbool.h>

extern __thread bool lock_held_here __attribute__((tls_model("initial-exec")));

void lock_acquire(void);
/* True only under a signal handler that interrupted the holder, and that may call exit(), and so
 * CUDA, from its atexit handlers. The shim must then keep out of the way. */
static inline bool lock_is_held_here(void)
{
    return lock_held_here;
}
void lock_release(void);
/* The holder's lock_release() calls `work` first, once. */
void lock_call_at_release(void (*work)(void));
/* For such work, around what may block. Other threads get the lock meanwhile, but to a signal
 * handler on this one it still counts as held. */
void lock_pause(void);
void lock_resume(void);
void lock_reset_in_child(void);

#endif
