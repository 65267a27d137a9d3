/* Wrappers of their own for the calls that queue work on a stream. Like those of frequent.c, they
 * do what call_run() would, less all that it does for other calls. */
#include "core/lock.h"
#include "core/side_stack.h"
#include "entry/entering.h"
#include "entry/words.h"
#include "entry/wrappers.h"
#include "track/launches.h"

#define PARAMETER(n) word w##n
#define VALUE(n) w##n
#define TYPE(n) word
/* Made only where it is needed, as a launch has many. */
#define WORDS(count) ((const word[]){WORDS_##count(VALUE)})

#define WRAPPER(name, count, work)                                                                \
    static word name(WORDS_##count(PARAMETER))                                                    \
    {                                                                                             \
        const struct binding *binding = this_thread.entered;                                      \
        struct call call = {binding, NULL, enter(binding, FRAME, CALLER), 0};                     \
        if (__builtin_expect(call_is_echo(&call) || lock_is_held_here() || !stack_has_room(), 0)) \
            return call_run(binding, WORDS(count), call.outermost);                               \
        struct launch_under_way launch = work;                                                    \
        launches_before(&launch);                                                                 \
        this_thread.in_driver = true;                                                             \
        word result = ((word(*)(WORDS_##count(TYPE)))binding->real)(WORDS_##count(VALUE));        \
        this_thread.in_driver = false;                                                            \
        launches_after(&launch, (int)result);                                                     \
        if (__builtin_expect((int)result || (call.outermost &&                                    \
                                             this_thread.attention & binding->attention_mask),    \
                             0))                                                                  \
            return call_finish(binding, WORDS(count), call.outermost, result);                    \
        if (call.outermost)                                                                       \
            this_thread.outer_frame = 0;                                                          \
        return result;                                                                            \
    }

WRAPPER(launch, 11, launches_of_kernel(binding, w0, w8))
WRAPPER(launch_cooperative, 10, launches_of_kernel(binding, w0, w8))
WRAPPER(enqueue, 6, launches_of_call(&(struct call){.binding = binding, .words = WORDS(6)}))

void *wrapper_on_stream(const struct binding *binding)
{
    int count = binding->signature.word_count;
    if (count <= 6)
        return enqueue;
    if (binding->row->role != ROLE_LAUNCH)
        return wrapper_full(binding);
    return count == 11 ? (void *)launch : (void *)launch_cooperative;
}
