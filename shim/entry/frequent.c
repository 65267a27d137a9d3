/* Wrappers of their own for the calls that have effects and can come a million times a second. They
 * do what call_run() would, less all that it does for other calls. None has more than four words.
 */
#include "core/keep_errno.h"
#include "core/lock.h"
#include "core/process.h"
#include "core/side_stack.h"
#include "entry/effects.h"
#include "entry/entering.h"
#include "entry/wrappers.h"
#include "track/kernels.h"
#include "track/pools.h"
#include "track/request.h"

typedef word real_function(word, word, word, word);

__attribute__((always_inline)) static inline word run(enum call_role role, const word *words,
                                                      uintptr_t frame, uintptr_t caller)
{
    const struct binding *binding = this_thread.entered;
    struct call call = {binding, words, enter(binding, frame, caller), 0};
    if (__builtin_expect(call_is_echo(&call) || lock_is_held_here() || !stack_has_room(), 0))
        return call_run(binding, words, call.outermost);
    int *error_at = errno_address();
    struct effect effect;
    effect.is_taken = false;
    if (role == ROLE_FREE) {
        int error = *error_at;
        effects_take(&effect, CUWHY_BLOCK_DEVICE, words[0]);
        *error_at = error;
    }
    this_thread.in_driver = true;
    call.result = ((real_function *)binding->real)(words[0], words[1], words[2], words[3]);
    int error = *error_at;
    if (__builtin_expect(call_status(&call) != 0, 0))
        effects_after(&call, &effect);
    else if (role == ROLE_ALLOC)
        effects_add(&call, CUWHY_BLOCK_DEVICE, call_output(&call));
    else if (role == ROLE_ALLOC_POOLED)
        pools_allocate(&call);
    else if (role == ROLE_KERNEL_LOOKUP)
        kernels_name_after(call_output(&call), words[1]);
    this_thread.in_driver = false;
    *error_at = error;
    if (call_status(&call) != 0 ||
        (call.outermost && this_thread.attention & binding->attention_mask))
        return call_finish(binding, words, call.outermost, call.result);
    if (call.outermost)
        this_thread.outer_frame = 0;
    return call.result;
}

#define WRAPPER(name, role)                              \
    static word name(word w0, word w1, word w2, word w3) \
    {                                                    \
        const word words[] = {w0, w1, w2, w3};           \
        return run(role, words, FRAME, CALLER);          \
    }
WRAPPER(allocate, ROLE_ALLOC)
WRAPPER(allocate_pooled, ROLE_ALLOC_POOLED)
WRAPPER(release, ROLE_FREE)
WRAPPER(look_up, ROLE_KERNEL_LOOKUP)

void *wrapper_frequent(const struct binding *binding)
{
    /* Recovery and CUWHY_GPU_MEMORY may refuse an allocation beforehand. */
    if (process_settings()->retry || process_settings()->gpu_memory_bytes > 0)
        return wrapper_full(binding);
    switch (binding->row->role) {
    case ROLE_ALLOC:
        return allocate;
    case ROLE_ALLOC_POOLED:
        return allocate_pooled;
    case ROLE_FREE:
        return release;
    default:
        return look_up;
    }
}
