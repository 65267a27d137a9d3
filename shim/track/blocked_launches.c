#include "track/blocked_launches.h"

#include "base/text.h"
#include "core/keep_errno.h"
#include "core/lock.h"
#include "cuda/status.h"

static struct blocked_launch *take_slot(struct context *context)
{
    struct blocked_launch *vacant = NULL;
    for (size_t i = 0; i < COUNT_OF(context->blocked); i++) {
        /* What begins after that is innocent. */
        if (context->blocked[i].was_refused || context->first_to_see_fault)
            return NULL;
        if (!vacant && !context->blocked[i].launch.kind)
            vacant = &context->blocked[i];
    }
    context->lacks_launches |= !vacant;
    return vacant;
}

__attribute__((noinline, cold)) struct blocked_launch *
blocked_launches_begin(const struct stream *stream, word handle, struct launch launch)
{
    KEEP_ERRNO;
    if (lock_is_held_here())
        return NULL;
    struct context *context = stream ? stream->context : streams_current_context();
    lock_acquire();
    bool may_block = context && context->blocking != BLOCKING_NO;
    struct blocked_launch *blocked = may_block ? take_slot(context) : NULL;
    if (blocked)
        *blocked = (struct blocked_launch){launch, handle, false};
    lock_release();
    return blocked;
}

__attribute__((noinline, cold)) void blocked_launches_end(struct blocked_launch *blocked,
                                                          int status)
{
    KEEP_ERRNO;
    lock_acquire();
    /* Its context may have been destroyed meanwhile, which emptied the slot. */
    blocked->was_refused = blocked->launch.kind && status_is_sticky(status_of_driver(status));
    if (!blocked->was_refused)
        blocked->launch.kind = LAUNCH_NONE;
    lock_release();
}
