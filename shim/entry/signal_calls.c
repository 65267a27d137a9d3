#include "entry/signal_calls.h"

#include "base/modules.h"
#include "base/text.h"
#include "watch/signals.h"

#include <stdatomic.h>

#define EXPORTED __attribute__((visibility("default")))
/* All of these take a signal and a handler, and return the old handler. */
#define SETTERS(X) X(signal) X(bsd_signal) X(ssignal) X(sysv_signal) X(__sysv_signal) X(sigset)
#define FUNCTIONS(X) X(sigaction) X(kill) X(killpg) SETTERS(X)

enum function {
#define X(name) NEXT_##name,
    FUNCTIONS(X)
#undef X
    FUNCTION_COUNT
};

static const char names[][16] = {
#define X(name) #name,
    FUNCTIONS(X)
#undef X
};

static void *_Atomic nexts[FUNCTION_COUNT];
static atomic_bool is_before_glibc;

struct search {
    bool is_past_shim;
    int found_count;
    void *found[FUNCTION_COUNT];
};

static bool search_module(const struct module *module, void *context)
{
    struct search *search = context;
    if (!search->is_past_shim) {
        search->is_past_shim = module_is_shim(module);
        return false;
    }
    for (int i = 0; i < FUNCTION_COUNT && !module_is_shim(module); i++) {
        if (search->found[i] || !(search->found[i] = module_symbol(module, names[i], NULL)))
            continue;
        search->found_count++;
    }
    return search->found_count == FUNCTION_COUNT;
}

/* At the start, as a signal handler or a forked child can't safely read the loader's list. */
__attribute__((constructor)) static void find_nexts(void)
{
    struct search search = {0};
    /* If the shim was loaded after glibc, only a look-up in the shim itself leads here. */
    is_before_glibc = modules_each(search_module, &search);
    if (!is_before_glibc)
        modules_each(search_module, &search);
    for (int i = 0; i < FUNCTION_COUNT; i++)
        nexts[i] = search.found[i];
}

static void *next(enum function function)
{
    /* Another library's constructor may come before ours. */
    if (!nexts[function])
        find_nexts();
    return nexts[function];
}

static bool has_other_sigaction(const struct module *module, void *unused)
{
    (void)unused;
    const char *name = text_base_name(module->path);
    return !module_is_shim(module) && !text_starts_with(name, "libc.so") &&
           !text_starts_with(name, "libpthread.so") && module_symbol(module, "sigaction", NULL);
}

void signal_calls_start(void)
{
    /* Another wrapper, such as a sanitizer's, would put off or chain to the shim's handler. */
    if (next(NEXT_sigaction) && is_before_glibc && !modules_each(has_other_sigaction, NULL))
        signals_watch(next(NEXT_sigaction));
}

EXPORTED int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    /* The two may be the same. */
    bool sets_default = act && act->sa_handler == SIG_DFL;
    int status = ((sigaction_function *)next(NEXT_sigaction))(sig, act, oact);
    if (status == 0 && oact)
        signals_hide_action(sig, oact);
    if (status == 0 && sets_default)
        signals_note_default(sig);
    return status;
}

static sighandler_t set_handler(enum function function, int number, sighandler_t handler)
{
    sighandler_t old = ((sighandler_t(*)(int, sighandler_t))next(function))(number, handler);
    if (old != SIG_ERR && handler == SIG_DFL)
        signals_note_default(number);
    return signals_hide_handler(old);
}

/* Under names of their own, as glibc's headers rename or deprecate some of them. */
#define X(name)                                                                         \
    EXPORTED sighandler_t wrap_##name(int number, sighandler_t handler) __asm__(#name); \
    sighandler_t wrap_##name(int number, sighandler_t handler)                          \
    {                                                                                   \
        return set_handler(NEXT_##name, number, handler);                               \
    }
SETTERS(X)
#undef X

EXPORTED int kill(pid_t pid, int sig)
{
    signals_note_kill(pid, sig, (uintptr_t)__builtin_return_address(0));
    return ((int (*)(pid_t, int))next(NEXT_kill))(pid, sig);
}

EXPORTED int killpg(pid_t pgrp, int sig)
{
    if (pgrp >= 0)
        signals_note_kill(-pgrp, sig, (uintptr_t)__builtin_return_address(0));
    return ((int (*)(pid_t, int))next(NEXT_killpg))(pgrp, sig);
}
