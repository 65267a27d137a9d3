#include "entry/pools/hooks.h"

#include "base/modules.h"
#include "base/text.h"
#include "core/keep_errno.h"
#include "core/lock.h"
#include "core/process.h"
#include "core/side_stack.h"
#include "core/thread.h"
#include "watch/watcher.h"

#include <errno.h>

atomic_uint hook_unloads OFTEN_READ;

struct search {
    const char *symbol;
    void *found;
};

static bool defines(const struct module *module, void *context)
{
    struct search *search = context;
    /* The program comes before the shim, so its definition would never have led here. */
    if (module->path[0] && !module_is_shim(module))
        search->found = module_symbol(module, search->symbol, NULL);
    return search->found;
}

__attribute__((noinline)) void hook_search(struct hooked_function *function, const char *symbol)
{
    int error = errno;
    unsigned count = hook_unloads;
    struct search search = {symbol, NULL};
    modules_each(defines, &search);
    function->real = search.found;
    function->unloads = count;
    errno = error;
}

void hooks_forget_functions(void)
{
    hook_unloads++;
}

static void note_made(void *event)
{
    watcher_start();
    struct pool *past_refusal = tensor_made(event);
    if (past_refusal)
        pool_refusal_note_handled(past_refusal);
}

static void note_freed(void *event)
{
    tensor_freed(event);
}

static void note_refused(void *refusal)
{
    pool_refusal_report(refusal);
}

static inline bool is_on(void)
{
    /* The settings are all zero before the first CUDA call, which comes before any tensor. */
    return __builtin_expect(process_settings()->pools && !lock_is_held_here(), 1);
}

static inline void run(void (*work)(void *), const void *argument)
{
    KEEP_ERRNO;
    if (__builtin_expect(stack_has_room(), 1))
        work((void *)argument);
    else
        side_stack_run(work, (void *)argument);
}

ALWAYS_INLINE bool hook_note_quickly(const struct tensor_event *event, bool is_made)
{
    if (!is_on())
        return true;
    if (!tensor_note_quickly(event, is_made))
        return false;
    this_thread.tensors.count += is_made;
    return true;
}

__attribute__((hot)) void hook_note_made(const struct tensor_event *event)
{
    if (hook_note_quickly(event, true))
        return;
    this_thread.tensors.count++;
    run(note_made, event);
}

void hook_note_freed(const struct tensor_event *event)
{
    if (!hook_note_quickly(event, false))
        run(note_freed, event);
}

void hook_note_refused(const struct pool_refusal *refusal)
{
    if (is_on())
        run(note_refused, refusal);
}
