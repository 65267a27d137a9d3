/* Hooks the few places that Python passes only on its way out, to see the exception that ends it.
 * An audit hook would cost something at every audited event, and would see only an uncaught one.
 * The hooks use Python's heap, and a forked child keeps them. */
#ifndef SHIM_WATCH_PYTHON_EXITS_H
#define SHIM_WATCH_PYTHON_EXITS_H

/* Once, on any thread, without the shim's lock. The main thread sets the hooks before it runs any
 * more of Python. `conclude` is called at os._exit(), which runs no exit handlers. */
void python_exits_watch(void (*conclude)(int status, void *unused));
void python_exits_reset_in_child(void);

#endif
