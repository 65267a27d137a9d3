/* JAX's pool is inside its plugin, which exports only a table of functions. JAX gets a copy of that
 * in which a few are wrapped. What XLA survives by itself, as its autotuner does, is never seen. */
#include "entry/pools/jax.h"

#include "base/modules.h"
#include "base/sys.h"
#include "base/text.h"
#include "cuda/owners.h"
#include "entry/entering.h"
#include "entry/pools/pjrt.h"
#include "entry/pools/raised.h"

#include <errno.h>
#include <string.h>

/* A computation that is refused still succeeds, with the error in its outputs, and that is raised
 * only where they are read. Looking at every call's outputs would cost time. But XLA waits 10 s
 * for memory before it gives up, so only calls that took this long need the look. */
#define SLOW_NS (200 * MILLISECOND_NS)

typedef const struct pjrt_table *entry_function(void);

enum origin {
    FROM_TRANSFER, /* which asks for one block */
    FROM_ANYTHING,
};

static entry_function *_Atomic real_entry;
static const struct pjrt_table *_Atomic real_table;
static struct pjrt_table wrapped_table;
static atomic_uintptr_t client;
static _Atomic int64_t last_refused_bytes = UNKNOWN;
static atomic_bool is_refusal_open;

static void note_refusal(int64_t bytes, uintptr_t device, enum origin origin, uintptr_t caller)
{
    struct pool_refusal refusal = {CUWHY_OWNER_XLA, UNKNOWN, bytes, caller,
                                   .totals = UNTOLD_TOTALS};
    if (!KNOWN(bytes) || !pjrt_read_pool(client, device, &refusal))
        return;
    /* A computation has by now given back the blocks that it did get, which would make the pool
     * look fragmented. The peak still has them. */
    struct pool_totals *totals = &refusal.totals;
    if (origin != FROM_TRANSFER && totals->allocated_bytes + bytes <= totals->limit_bytes &&
        totals->peak_bytes + bytes > totals->reserved_bytes) {
        totals->allocated_bytes = max_of(totals->peak_bytes, totals->allocated_bytes);
        totals->largest_free_bytes = UNKNOWN;
    }
    raised_note_refused(&refusal);
    last_refused_bytes = bytes;
    is_refusal_open = true;
}

static void *pass_on(enum pjrt_function function, struct pjrt_arguments *arguments,
                     enum origin origin, uintptr_t caller)
{
    void *failure = real_table->functions[function](arguments);
    if (failure) {
        int error = errno;
        note_refusal(pjrt_refused_bytes((uintptr_t)failure), 0, origin, caller);
        errno = error;
    }
    return failure;
}

static void note_work(void)
{
    if (atomic_load_explicit(&is_refusal_open, memory_order_relaxed) &&
        atomic_exchange(&is_refusal_open, false))
        raised_note_survived(CUWHY_OWNER_XLA);
}

static void *compile(struct pjrt_arguments *arguments)
{
    return pass_on(PJRT_CLIENT_COMPILE, arguments, FROM_ANYTHING, CALLER);
}

static void *transfer(struct pjrt_arguments *arguments)
{
    return pass_on(PJRT_CLIENT_BUFFER_FROM_HOST_BUFFER, arguments, FROM_TRANSFER, CALLER);
}

static void *execute(struct pjrt_arguments *arguments)
{
    int64_t start_ns = sys_now_ns();
    void *failure = pass_on(PJRT_LOADED_EXECUTABLE_EXECUTE, arguments, FROM_ANYTHING, CALLER);
    if (failure)
        return failure;
    int error = errno;
    note_work();
    if (sys_now_ns() - start_ns >= SLOW_NS) {
        uintptr_t device = 0;
        int64_t bytes = pjrt_refused_in_outputs(arguments, &device);
        note_refusal(bytes, device, FROM_ANYTHING, CALLER);
    }
    errno = error;
    return NULL;
}

/* Every error that JAX gets ends here, whether from a call, an event or a callback. One refusal
 * comes again for each array that was computed from it, and is known by its size. */
static void *destroy_error(struct pjrt_arguments *arguments)
{
    int error = errno;
    int64_t bytes = pjrt_refused_bytes(arguments->words[0]);
    if (KNOWN(bytes) && bytes == last_refused_bytes) {
        raised_note_again(CUWHY_OWNER_XLA);
        is_refusal_open = true;
    } else {
        note_refusal(bytes, 0, FROM_ANYTHING, CALLER);
    }
    errno = error;
    return real_table->functions[PJRT_ERROR_DESTROY](arguments);
}

static void *create_client(struct pjrt_arguments *arguments)
{
    void *failure = real_table->functions[PJRT_CLIENT_CREATE](arguments);
    if (!failure && arguments->size > offsetof(struct pjrt_arguments, words[PJRT_CREATED_CLIENT]))
        client = arguments->words[PJRT_CREATED_CLIENT];
    return failure;
}

static void *destroy_client(struct pjrt_arguments *arguments)
{
    uintptr_t destroyed = arguments->words[0];
    atomic_compare_exchange_strong(&client, &destroyed, 0);
    return real_table->functions[PJRT_CLIENT_DESTROY](arguments);
}

static const struct pjrt_table *get_table(void)
{
    static atomic_bool is_claimed;
    const struct pjrt_table *table = atomic_load(&real_entry)();
    if (!atomic_exchange(&is_claimed, true) && pjrt_accept(table)) {
        memcpy(&wrapped_table, table, table->size);
        pjrt_call **functions = wrapped_table.functions;
        functions[PJRT_ERROR_DESTROY] = destroy_error;
        functions[PJRT_CLIENT_CREATE] = create_client;
        functions[PJRT_CLIENT_DESTROY] = destroy_client;
        functions[PJRT_CLIENT_COMPILE] = compile;
        functions[PJRT_CLIENT_BUFFER_FROM_HOST_BUFFER] = transfer;
        functions[PJRT_LOADED_EXECUTABLE_EXECUTE] = execute;
        real_table = table;
        raised_note_hooked(CUWHY_OWNER_XLA);
    }
    return table && table == real_table ? &wrapped_table : table;
}

/* Only the first of XLA's own plugins is wrapped. Those for other hardware have other names. */
void *jax_wrap_entry(void *real)
{
    int error = errno;
    struct module module;
    entry_function *none = NULL;
    if (real && raised_is_wanted() && modules_find_address((uintptr_t)real, &module) &&
        owner_of_path(module.path) == CUWHY_OWNER_XLA)
        atomic_compare_exchange_strong(&real_entry, &none, (entry_function *)real);
    errno = error;
    return real && real == real_entry ? get_table : real;
}
