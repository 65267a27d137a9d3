/* What the hooks into frameworks' pools share. A hook is an export under the framework's own
 * private name. Such a name is an offer, not a contract: a release that lacks it never calls the
 * hook, and loses only the view inside its pool. Hooks run on the program's threads, mostly under
 * the framework's lock, and leave errno alone. */
#ifndef SHIM_ENTRY_POOLS_HOOKS_H
#define SHIM_ENTRY_POOLS_HOOKS_H

#include "incident/pool_refusal.h"
#include "track/tensors.h"

#include <stdatomic.h>

#define HOOK_EXPORT(symbol) __asm__(symbol) __attribute__((visibility("default")))

struct hooked_function {
    void *_Atomic real;
    atomic_uint unloads; /* the count at which it was found */
};

extern atomic_uint hook_unloads __attribute__((visibility("hidden")));
void hook_search(struct hooked_function *function, const char *symbol);

/* NULL unless it is known without a search. */
static inline void *hook_known_real(struct hooked_function *function)
{
    return function->unloads == hook_unloads ? function->real : NULL;
}

/* The definition that the hook stands in front of, or NULL. */
static inline void *hook_find_real(struct hooked_function *function, const char *symbol)
{
    if (__builtin_expect(!hook_known_real(function), 0))
        hook_search(function, symbol);
    return function->real;
}

void hooks_forget_functions(void); /* a library may be unloaded */

/* Each does nothing if CUWHY_POOLS is off. */
void hook_note_made(const struct tensor_event *event);
void hook_note_freed(const struct tensor_event *event);
void hook_note_refused(const struct pool_refusal *refusal);
/* As the first two, where that takes no call. False if it has done nothing. */
bool hook_note_quickly(const struct tensor_event *event, bool is_made);

#endif
