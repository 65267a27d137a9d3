#include "track/tensors.h"

#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "core/process.h"
#include "ledger/steps.h"
#include "stacks/python/interpreter.h"

/* Else a program that never pauses could keep the watcher from its other work. */
#define CAUGHT_UP_LIMIT 8192
/* While that many events wait each time, the watcher comes back before the queue can fill. */
#define BUSY_EVENTS 64
#define BUSY_NAP_NS (20 * MILLISECOND_NS)

ALWAYS_INLINE bool tensor_note_quickly(const struct tensor_event *event, bool is_made)
{
    struct tensor_origin origin;
    if (!is_made)
        return tensor_queue_try(event, NULL);
    return tensor_origin_find_quickly(&origin, event->bytes) && tensor_queue_try(event, &origin);
}

void tensors_expect_pythons_end(void)
{
    lock_acquire();
    tensor_queue_close();
    lock_release();
}

__attribute__((noinline)) static struct pool *pass(const struct tensor_event *event,
                                                   const struct tensor_origin *origin)
{
    /* Python frees all its objects as it shuts down. What the program held at its end is from
     * before that, and a tensor made meanwhile would put our total in doubt. */
    if (python_has_ended())
        return NULL;
    lock_acquire();
    struct pool *past_refusal = tensor_queue_pass(event, origin);
    lock_release();
    return past_refusal;
}

struct pool *tensor_made(const struct tensor_event *event)
{
    struct tensor_origin origin;
    tensor_origin_find(&origin, event->owner, event->caller, event->bytes);
    return tensor_queue_try(event, &origin) ? NULL : pass(event, &origin);
}

void tensor_freed(const struct tensor_event *event)
{
    if (!tensor_queue_try(event, NULL))
        pass(event, NULL);
}

static size_t catch_up(void)
{
    size_t count = 0;
    for (size_t taken = 1; taken && count < CAUGHT_UP_LIMIT; count += taken) {
        lock_acquire();
        taken = process_is_exiting() ? 0 : tensor_queue_take_some();
        lock_release();
    }
    return count;
}

void tensors_follow_for(int64_t duration_ns)
{
    static bool is_busy;
    int64_t end_ns = sys_now_ns() + duration_ns;
    for (int64_t left_ns = duration_ns; left_ns > 0; left_ns = end_ns - sys_now_ns()) {
        int64_t nap_ns = is_busy ? min_of(left_ns, BUSY_NAP_NS) : left_ns;
        sys_sleep_ns(nap_ns);
        is_busy = catch_up() >= BUSY_EVENTS || (is_busy && nap_ns < BUSY_NAP_NS);
        if (nap_ns == left_ns)
            return;
    }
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
