#include "entry/effects.h"

#include "base/text.h"
#include "core/driver.h"
#include "core/lock.h"
#include "core/process.h"
#include "cuda/owners.h"
#include "entry/bindings.h"
#include "intervene/recovery.h"
#include "ledger/ledger.h"
#include "track/collectives.h"
#include "track/contexts.h"
#include "track/cudnn_state.h"
#include "track/kernels.h"
#include "track/origin.h"
#include "track/pools.h"
#include "track/request.h"
#include "track/sampler.h"
#include "watch/watcher.h"

void effects_add(const struct call *call, enum cuwhy_block_kind kind, uint64_t key)
{
    if (!key)
        return;
    struct cuwhy_block block = origin_block(call, kind, key, call_bytes(call));
    if (captures_active())
        block.flags |= CUWHY_BLOCK_CAPTURED;
    else if (block.bytes >= LARGE_BYTES)
        pools_refresh(); /* the driver may have taken this from them, and it would count twice */
    lock_acquire();
    if (kind == CUWHY_BLOCK_PHYSICAL)
        ledger_physical_create(key, block);
    else
        ledger_add(block);
    lock_release();
    if (block.stack)
        sampler_tick();
}

void effects_take(struct effect *effect, enum cuwhy_block_kind kind, uint64_t key)
{
    lock_acquire();
    effect->is_taken = ledger_remove(kind, key, &effect->taken);
    lock_release();
    if (effect->is_taken && effect->taken.kind == CUWHY_BLOCK_POOLED)
        pools_note_free(&effect->taken);
}

static void change_physical(const struct call *call)
{
    word subject = call_argument(call, ARGUMENT_SUBJECT);
    enum call_role role = call->binding->row->role;
    word retained = role == ROLE_PHYSICAL_RETAIN ? call_output(call) : 0;
    lock_acquire();
    if (role == ROLE_PHYSICAL_RETAIN)
        ledger_physical_retain(retained, subject);
    else if (role == ROLE_PHYSICAL_RELEASE)
        ledger_physical_release(subject);
    else if (role == ROLE_PHYSICAL_MAP)
        ledger_physical_map(subject, call_argument(call, ARGUMENT_SPAN), call->words[3]);
    else
        ledger_physical_unmap(subject, call_argument(call, ARGUMENT_SPAN));
    lock_release();
}

static void wrap_procedure(const struct call *call)
{
    void *real = (void *)call_output(call);
    if (real)
        *(void **)call->words[1] = resolver_wrap_procedure((const char *)call->words[0], real,
                                                           (int)call->words[2], call->words[3]);
}

static void name_kernel(const struct call *call)
{
    word kernel = call_output(call);
    const char *name = (const char *)call_argument(call, ARGUMENT_TEXT);
    if (kernel && name)
        kernels_name(kernel, name);
    else if (kernel)
        kernels_name_after(kernel, call_argument(call, ARGUMENT_SUBJECT));
}

static void note_init_begins(const struct call *call)
{
    (void)call;
    driver_note_init_begins();
    streams_note_init_begins();
}

static void destroy_pool(const struct call *call)
{
    pools_destroy(call_argument(call, ARGUMENT_SUBJECT));
}

static void destroy_context(const struct call *call)
{
    contexts_drop_created(call_argument(call, ARGUMENT_SUBJECT));
}

static void add_context(const struct call *call)
{
    contexts_add(call, call->binding->row->role == ROLE_PRIMARY_RETAIN);
    watcher_start();
}

static void drop_primary_context(const struct call *call)
{
    contexts_drop_primary((int)call_device(call), call->binding->row->role == ROLE_PRIMARY_RESET);
}

static void forget_kernels(const struct call *call)
{
    (void)call;
    kernels_unloads++;
}

static void prepare_reset(const struct call *call)
{
    forget_kernels(call);
    streams_stop_marks((int)call_device(call));
}

static void destroy_stream(const struct call *call)
{
    launches_destroy_stream(call_argument(call, ARGUMENT_STREAM));
}

static void measure_pools(const struct call *call)
{
    pools_refresh();
    pools_refresh_graphs(call_device(call));
}

static void note_synchronization(const struct call *call)
{
    (void)call;
    pools_after_synchronization();
    sampler_tick();
}

static word synchronized_context(const struct call *call)
{
    word context = call_argument(call, ARGUMENT_SUBJECT);
    return context ? context : contexts_current();
}

static void await_context(const struct call *call)
{
    streams_await_context(synchronized_context(call));
}

static void end_await(const struct call *call)
{
    streams_end_await(synchronized_context(call), call_status(call) == 0);
    if (call_status(call) == 0)
        note_synchronization(call);
}

static void note_init(const struct call *call)
{
    contexts_note_init(call_status(call));
}

static void begin_capture(const struct call *call)
{
    (void)call;
    captures_begin();
    gate_wait_until_clear();
}

static void end_capture(const struct call *call)
{
    (void)call;
    captures_end();
}

/* An end that fails because the capture was invalidated still ends it. */
static void end_invalid_capture(const struct call *call)
{
    if (call_meaning(call) == STATUS_CAPTURE &&
        !captures_include(call_argument(call, ARGUMENT_STREAM), call->binding->row))
        captures_end();
}

static void begin_nccl_call(const struct call *call)
{
    watcher_start();
    collectives_before(call);
}

typedef void hook(const struct call *call);

/* All that a role needs around the real call. */
static const struct role_effects {
    uint8_t makes; /* the kind of block that it adds to the ledger, or 0 */
    uint8_t frees; /* likewise, that it removes */
    /* It counts in any library's outermost call. Other roles count in the driver's calls alone, so
     * that nothing counts twice. */
    bool is_for_libraries;
    hook *before, *on_success, *on_failure;
} roles[ROLE_COUNT] = {
    [ROLE_START] = {.before = note_init_begins, .on_success = note_init, .on_failure = note_init},
    [ROLE_RESOLVE] = {.on_success = wrap_procedure},
    [ROLE_CONTEXT_CREATE] = {.on_success = add_context},
    [ROLE_CONTEXT_DESTROY] = {.before = destroy_context},
    [ROLE_PRIMARY_RETAIN] = {.on_success = add_context},
    [ROLE_PRIMARY_RELEASE] = {.on_success = drop_primary_context},
    [ROLE_PRIMARY_RESET] = {.before = prepare_reset, .on_success = drop_primary_context},
    [ROLE_MEASURE] = {.on_success = headroom_adjust_answer},
    [ROLE_ALLOC] = {.makes = CUWHY_BLOCK_DEVICE},
    [ROLE_ALLOC_PITCHED] = {.makes = CUWHY_BLOCK_DEVICE},
    [ROLE_ALLOC_ARRAY] = {.makes = CUWHY_BLOCK_ARRAY},
    [ROLE_ALLOC_POOLED] = {.on_success = pools_allocate},
    [ROLE_ALLOC_MANAGED] = {.makes = CUWHY_BLOCK_MANAGED},
    [ROLE_ALLOC_PINNED] = {.makes = CUWHY_BLOCK_PINNED},
    [ROLE_REGISTER] = {.makes = CUWHY_BLOCK_REGISTERED},
    [ROLE_FREE] = {.frees = CUWHY_BLOCK_DEVICE},
    [ROLE_FREE_ARRAY] = {.frees = CUWHY_BLOCK_ARRAY},
    [ROLE_UNREGISTER] = {.frees = CUWHY_BLOCK_REGISTERED},
    [ROLE_POOL_CREATE] = {.on_success = pools_create},
    [ROLE_POOL_DESTROY] = {.before = destroy_pool},
    [ROLE_TRIM] = {.on_success = measure_pools},
    [ROLE_PHYSICAL_CREATE] = {.makes = CUWHY_BLOCK_PHYSICAL},
    [ROLE_PHYSICAL_RETAIN] = {.on_success = change_physical},
    [ROLE_PHYSICAL_RELEASE] = {.before = change_physical},
    [ROLE_PHYSICAL_MAP] = {.on_success = change_physical},
    [ROLE_PHYSICAL_UNMAP] = {.before = change_physical},
    [ROLE_KERNEL_LOOKUP] = {.on_success = name_kernel},
    [ROLE_UNLOAD] = {.before = forget_kernels},
    [ROLE_STREAM_DESTROY] = {.before = destroy_stream},
    [ROLE_STREAM_SYNCHRONIZE] = {.on_success = note_synchronization},
    [ROLE_CONTEXT_SYNCHRONIZE] = {.before = await_context,
                                  .on_success = end_await,
                                  .on_failure = end_await},
    [ROLE_CAPTURE_BEGIN] = {.before = begin_capture, .on_failure = end_capture},
    [ROLE_CAPTURE_END] = {.on_success = end_capture, .on_failure = end_invalid_capture},
    [ROLE_SYNCHRONIZE] = {.on_success = note_synchronization},
    [ROLE_HANDLE_CREATE] = {.makes = CUWHY_BLOCK_HANDLE, .is_for_libraries = true},
    [ROLE_HANDLE_DESTROY] = {.frees = CUWHY_BLOCK_HANDLE, .is_for_libraries = true},
    [ROLE_WORKSPACE_QUERY] = {.on_success = workspaces_note, .is_for_libraries = true},
    [ROLE_LAST_MESSAGE] = {.on_success = messages_give_back, .is_for_libraries = true},
};

/* NULL if the call counts for nothing. A handle that one library makes inside another's call is
 * that library's affair. */
static const struct role_effects *effects_of(const struct call *call)
{
    const struct call_row *row = call->binding->row;
    static const struct role_effects nccl = {
        0, 0, true, begin_nccl_call, collectives_after, collectives_after};
    const struct role_effects *role = row->library == LIBRARY_NCCL ? &nccl : &roles[row->role];
    return (role->is_for_libraries ? call->outermost : row->library == LIBRARY_DRIVER) ? role
                                                                                       : NULL;
}

void effects_before(const struct call *call, struct effect *effect)
{
    const struct role_effects *role = effects_of(call);
    if (role && role->frees) {
        bool is_handle = role->frees == CUWHY_BLOCK_HANDLE;
        effects_take(effect, role->frees,
                     call_argument(call, is_handle ? ARGUMENT_HANDLE : ARGUMENT_SUBJECT));
    }
    if (role && role->before)
        role->before(call);
    if (call_is_on_stream(call->binding->row)) {
        effect->launch = launches_of_call(call);
        launches_before(&effect->launch);
    }
}

static void put_back(struct cuwhy_block block)
{
    block.flags |= CUWHY_BLOCK_ADJUSTED;
    lock_acquire();
    ledger_add(block);
    lock_release();
}

void effects_after(const struct call *call, const struct effect *effect)
{
    const struct role_effects *role = effects_of(call);
    if (!role)
        return;
    if (call_is_on_stream(call->binding->row))
        launches_after(&effect->launch, call_status(call));
    bool has_failed = call_status(call) != 0;
    hook *after = has_failed ? role->on_failure : role->on_success;
    if (after)
        after(call);
    if (has_failed && effect->is_taken)
        put_back(effect->taken);
    if (!has_failed && role->makes) {
        bool is_given = role->makes == CUWHY_BLOCK_REGISTERED;
        effects_add(call, role->makes,
                    is_given ? call_argument(call, ARGUMENT_SUBJECT) : call_output(call));
    }
}
