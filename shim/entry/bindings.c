#include "entry/bindings.h"

#include "base/modules.h"
#include "base/text.h"
#include "core/lock.h"
#include "cuda/abi.h"
#include "cuda/names.h"
#include "entry/wrappers.h"
#include "incident/work.h"
#include "trace/loss.h"

_Static_assert(sizeof(struct binding) == BINDING_BYTES, "the stubs step by this size");

struct binding bindings[BINDING_LIMIT];
extern char binding_stubs[];
static atomic_size_t used;

static struct binding *find_or_take(const struct call_row *row, void *real)
{
    struct binding *vacant = NULL;
    for (struct binding *binding = bindings; binding < bindings + used; binding++) {
        if (binding->row == row && binding->real == real)
            return binding;
        if (!binding->row && !vacant)
            vacant = binding;
    }
    return vacant || used == BINDING_LIMIT ? vacant : &bindings[used++];
}

struct binding *binding_get(const struct call_row *row, void *real)
{
    struct module module;
    bool in_module = modules_find_address((uintptr_t)real, &module);
    if ((in_module && module_is_shim(&module)) || lock_is_held_here())
        return NULL;
    struct binding made = {.real = real, .row = row, .signature = signature_of(row)};
    made.module_identity = in_module ? module_identity(&module) : 0;
    made.library_version = in_module && library_of_path(module.path) == row->library
                               ? library_version_of_path(module.path)
                               : UNKNOWN;
    made.attention_mask =
        ATTENTION_INNER | (purpose_is_allocation(call_purpose(row)) ? ATTENTION_PENDING_ALLOCATION
                                                                    : ATTENTION_PENDING);
    bool is_per_thread =
        text_ends_with(row->symbol, "_ptsz") || text_ends_with(row->symbol, "_ptds");
    made.default_stream = is_per_thread ? STREAM_PER_THREAD : STREAM_LEGACY;
    made.attention_mask |= work_is_call(row) ? ATTENTION_WORK : 0;
    made.has_own_kernels = call_has_own_kernels(row);
    made.wrapper = wrapper_full(&made);
    lock_acquire();
    struct binding *binding = find_or_take(row, real);
    if (binding && !binding->row)
        *binding = made;
    lock_release();
    if (!binding)
        loss_note(LOSS_CALLS);
    return binding;
}

void *binding_stub(const struct binding *binding)
{
    return binding_stubs + (binding - bindings) * STUB_BYTES;
}

void *binding_wrap(const struct call_row *row, void *real)
{
    const struct binding *binding = binding_get(row, real);
    return binding ? binding_stub(binding) : real;
}

bool bindings_exist(void)
{
    return used > 0;
}

void bindings_sweep(void)
{
    uint64_t alive = 0;
    for (size_t i = 0;; i++) {
        lock_acquire();
        bool more = i < used;
        uint64_t identity = more && bindings[i].row ? bindings[i].module_identity : 0;
        void *real = identity ? bindings[i].real : NULL;
        lock_release();
        if (!more)
            return;
        if (!identity || identity == alive)
            continue;
        struct module module;
        if (modules_find_address((uintptr_t)real, &module) &&
            module_identity(&module) == identity) {
            alive = identity;
            continue;
        }
        lock_acquire();
        if (bindings[i].module_identity == identity)
            bindings[i].row = NULL;
        lock_release();
    }
}

void bindings_reset_in_child(void)
{
    for (size_t i = 0; i < used; i++) {
        if (bindings[i].row)
            bindings[i].wrapper = wrapper_full(&bindings[i]);
    }
}
