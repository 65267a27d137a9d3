#include "job/activity.h"

#include "job/runs.h"
#include "model/named_stack.h"
#include "model/threads.h"

#include <string.h>

/* Parts of the paths of Python files. Compiled code runs through other files of these packages. */
static const char *const compilers[] = {
    "/torch/_dynamo/convert_frame.py",
    "/torch/_inductor/compile_fx.py",
    "/torch/_inductor/async_compile.py",
    "/torch/utils/cpp_extension.py",
    "/triton/compiler/",
    "/jax/_src/compiler.py",
    "/cupy/cuda/compiler.py",
    NULL,
};
/* These wait in the same system calls as a server, but for what they have asked for. */
static const char *const fetchers[] = {"/torch/utils/data/", "/http/client.py", "/fsspec/",
                                       "/subprocess.py", NULL};
static const char *const compiling_calls[] = {"cuModuleLoad", "cuLibraryLoad", "cuLink", NULL};
static const char *const listening_calls[] = {"epoll_", "accept", "poll", "select", NULL};

static bool has_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

static bool is_inside(const struct process *process, const struct thread_place *thread,
                      const char *const *files)
{
    if (!thread)
        return false;
    struct named_stack stack = stack_name(process, thread->site.stack, NAME_OWN);
    bool is_found = false;
    for (size_t i = 0; i < stack.depth; i++)
        is_found |= has_any(stack.frames[i].file, files);
    stack_free(&stack);
    return is_found;
}

static bool is_either_inside(const struct process *process, struct whereabouts where,
                             const char *const *files)
{
    return is_inside(process, where.thread, files) || is_inside(process, where.waiter, files);
}

static bool has_thread_in_call(const struct threads_record *threads)
{
    for (int64_t i = 0; i < threads->thread_count; i++) {
        if (threads->threads[i].call[0])
            return true;
    }
    return false;
}

static bool waits_for_input(const struct thread_place *thread)
{
    return thread->waits_for_peer > 0 || has_any(thread->system_call, listening_calls) ||
           (strcmp(thread->system_call, "read") == 0 &&
            (text_starts_with(thread->file, "/dev/pts/") ||
             text_starts_with(thread->file, "/dev/tty")));
}

static bool only_receives(const struct wait_root *root)
{
    int64_t kind = root->operation->kind;
    return kind == OPERATION_RECEIVE ||
           ((kind == OPERATION_BROADCAST || kind == OPERATION_SCATTER) &&
            root->operation->peer != party_side(root->waiter)->rank);
}

enum activity activity_of(const struct wait_root *root)
{
    const struct process *process = root->process;
    if (root->reason != WAIT_NOT_ENTERED || root->has_left || !process ||
        watch_is_standstill(process->watch.state))
        return ACTIVITY_STUCK;
    const struct threads_record *threads = process_threads(process);
    struct whereabouts where = whereabouts_of(threads);
    if (process->watch.state == WATCH_WORKING && !KNOWN(process->exit.status))
        return ACTIVITY_WORKING;
    if (!where.thread)
        return ACTIVITY_STUCK;
    if (has_any(where.thread->call, compiling_calls) || is_either_inside(process, where, compilers))
        return ACTIVITY_COMPILING;
    if (has_thread_in_call(threads))
        return ACTIVITY_STUCK;
    bool fetches = is_either_inside(process, where, fetchers);
    /* A server may poll for requests, or be seen just as it answers a health check. */
    if (where.thread->state[0] == 'R')
        return only_receives(root) && !fetches ? ACTIVITY_WORKING : ACTIVITY_UNCLEAR;
    if (fetches || !waits_for_input(where.thread))
        return ACTIVITY_STUCK;
    return only_receives(root) ? ACTIVITY_IDLE : ACTIVITY_UNCLEAR;
}

enum activity activity_awaited(const struct run *run)
{
    struct wait_root root;
    return waits_find_root(run, &root) && !waits_were_cut_short(run) ? activity_of(&root)
                                                                     : ACTIVITY_STUCK;
}
