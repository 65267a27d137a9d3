#include "track/tensors.h"

#include "base/text.h"
#include "core/lock.h"
#include "core/process.h"
#include "ledger/steps.h"
#include "stacks/python/interpreter.h"

ALWAYS_INLINE bool tensor_note_quickly(const struct tensor_event *event, bool is_made)
{
    struct tensor_origin origin;
    if ((is_made && !tensor_origin_is_backward(&origin)) || !lock_try())
        return false;
    bool is_queued = tensor_queue_try(event, is_made ? &origin : NULL);
    lock_end_try();
    return is_queued;
}

void tensors_expect_pythons_end(void)
{
    lock_acquire();
    tensor_queue_close();
    lock_release();
}

struct pool *tensor_made(const struct tensor_event *event)
{
    /* Python frees all its objects as it shuts down. What the program held at its end is from
     * before that, and a tensor made meanwhile would put our total in doubt. */
    if (python_has_ended())
        return NULL;
    struct tensor_origin origin;
    tensor_origin_find(&origin, event->owner, event->caller, event->bytes);
    lock_acquire();
    struct pool *past_refusal = tensor_queue_add(event, &origin);
    lock_release();
    return past_refusal;
}

void tensor_freed(const struct tensor_event *event)
{
    if (python_has_ended())
        return;
    lock_acquire();
    tensor_queue_add(event, NULL);
    lock_release();
}

uint32_t tensor_refused_stack(enum cuwhy_owner owner, int64_t device, uintptr_t caller)
{
    if (!process_settings()->pools)
        return 0;
    struct tensor_origin origin;
    tensor_origin_find(&origin, owner, caller, 0);
    lock_acquire();
    struct pool *pool = tensors_find_pool(owner, device);
    if (pool && pool->has_tensors)
        steps_note_refused_request(pool, &origin);
    lock_release();
    return origin.stack;
}
