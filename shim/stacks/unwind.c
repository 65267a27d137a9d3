/* The half of stacks.h that walks the stack, and finds whose code is on it. */
#include "stacks/stacks.h"

#include "base/deadline_thread.h"
#include "base/modules.h"
#include "base/sys.h"
#include "base/text.h"
#include "core/side_stack.h"
#include "core/thread.h"
#include "cuda/names.h"
#include "stacks/python/interpreter.h"
#include "stacks/walks.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>
#include <unwind.h>

#define UNWINDER "libgcc_s.so.1"
/* Frames inside the libraries, below the outermost wrapped call. */
#define SKIPPED_LIMIT 256
#define OWNER_CACHE_SLOTS 1024
/* Few places can each hold this much, and they are the ones that a report is read for. */
#define HUGE_BYTES (32 * MIB)

typedef _Unwind_Reason_Code backtrace_function(_Unwind_Trace_Fn, void *);
typedef _Unwind_Ptr address_function(struct _Unwind_Context *);

static _Atomic(backtrace_function *) unwind_backtrace;
static _Atomic(address_function *) unwind_address;
static _Atomic(address_function *) unwind_base;
atomic_uintptr_t stacks_generation;
static atomic_uintptr_t owner_cache[OWNER_CACHE_SLOTS]; /* a caller above its owner's byte */

static void load_unwinder(void)
{
    /* Loaded, not linked: the shim needs only glibc. Our reference keeps it from being unloaded. */
    if (unwind_backtrace || !modules_load(UNWINDER)) {
        if (!unwind_backtrace)
            dlerror();
        return;
    }
    unwind_address = modules_find_symbol(UNWINDER, "_Unwind_GetIP");
    unwind_base = modules_find_symbol(UNWINDER, "_Unwind_GetCFA");
    if (unwind_address && unwind_base)
        unwind_backtrace = modules_find_symbol(UNWINDER, "_Unwind_Backtrace");
}

void stacks_start(void)
{
    static struct deadline_thread worker = {.work = load_unwinder};
    int64_t deadline_ns = sys_now_ns() + 100 * MILLISECOND_NS;
    if (unwind_backtrace || !deadline_thread_claim(&worker, deadline_ns))
        return;
    enum deadline_thread_result result = deadline_thread_run(&worker, deadline_ns);
    if (result == WORK_NO_THREAD)
        load_unwinder();
    if (result != WORK_LATE)
        deadline_thread_release(&worker);
}

struct walk {
    struct stack *stack;
    int skipped;
    bool found;
    uintptr_t bases[STACK_DEPTH];
};

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    struct stack *stack = walk->stack;
    uintptr_t address = atomic_load(&unwind_address)(context);
    walk->bases[walk->found ? stack->depth : 0] = atomic_load(&unwind_base)(context);
    if (!walk->found) {
        walk->found = address == stack->frames[0];
        return ++walk->skipped < SKIPPED_LIMIT ? _URC_NO_REASON : _URC_END_OF_STACK;
    }
    if (address)
        stack->frames[stack->depth++] = address;
    return stack->depth < STACK_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void capture_native(struct stack *stack, uintptr_t first)
{
    stack->frames[0] = first;
    stack->depth = 1;
    backtrace_function *backtrace = unwind_backtrace;
    uintptr_t here = this_thread.outer_frame;
    /* From a side stack, `here` says nothing about which of the program's frames are alive. */
    bool may_reuse = !stack_room.is_on_side_stack;
    if (backtrace && !(may_reuse && walks_recall(here, stack))) {
        struct walk walk = {.stack = stack};
        modules_begin_walk();
        backtrace(take_frame, &walk);
        modules_end_walk();
        if (walk.found && may_reuse)
            walks_remember(here, stack, walk.bases);
    }
    uint64_t hash = stacks_generation;
    for (size_t i = 0; i < stack->depth; i++)
        hash = hash_mix(hash, stack->frames[i]);
    stack->hash = hash | 1;
}

void stacks_capture(struct stack *stack, uintptr_t first)
{
    stack->use = STACK_FOR_FAILURE;
    capture_native(stack, first);
    stacks_add_python(stack);
}

void stacks_capture_with_bases(struct stack *stack, uintptr_t first, uintptr_t *bases)
{
    struct walk walk = {.stack = stack};
    stack->use = STACK_FOR_BLOCK;
    stack->frames[0] = first;
    stack->depth = stack->hash = 1;
    backtrace_function *backtrace = unwind_backtrace;
    if (backtrace) {
        modules_begin_walk();
        backtrace(take_frame, &walk);
        modules_end_walk();
    }
    memcpy(bases, walk.bases, sizeof(walk.bases));
    stacks_add_python(stack);
}

uint32_t stacks_take_for_block(uintptr_t first, int64_t bytes)
{
    struct stack stack;
    stack.use = bytes >= HUGE_BYTES ? STACK_FOR_HUGE_BLOCK : STACK_FOR_BLOCK;
    capture_native(&stack, first);
    stacks_add_python(&stack);
    return stacks_intern(&stack);
}

void stacks_capture_python(struct stack *stack, uintptr_t first)
{
    stack->use = STACK_FOR_BLOCK;
    stack->frames[0] = first;
    stack->depth = 1;
    /* Not of `first`, so that a loop has one stack, whichever function made its tensor. */
    stack->hash = 1;
    stacks_add_python(stack);
}

__attribute__((noinline)) static int learn_owner(uintptr_t address, atomic_uintptr_t *slot)
{
    int owner = CUWHY_OWNER_PROGRAM;
    struct module module;
    if (modules_find_address(address, &module)) {
        int library = library_of_path(module.path);
        bool passes_on =
            library == LIBRARY_DRIVER || library == LIBRARY_CUDART || module_is_shim(&module);
        owner = passes_on ? UNKNOWN : (int)owner_of_path(module.path);
    }
    atomic_store_explicit(slot, address << 8 | (uintptr_t)(owner + 1), memory_order_relaxed);
    return owner;
}

/* UNKNOWN for cudart and the driver, which only pass a request on. */
static inline int owner_at(uintptr_t address)
{
    atomic_uintptr_t *slot = &owner_cache[hash_mix(0, address) % OWNER_CACHE_SLOTS];
    uintptr_t cached = atomic_load_explicit(slot, memory_order_relaxed);
    return cached >> 8 == address ? (int)(cached & 0xff) - 1 : learn_owner(address, slot);
}

__attribute__((noinline)) static enum cuwhy_owner owner_by_stack(uintptr_t caller)
{
    int owner = UNKNOWN;
    struct stack stack;
    capture_native(&stack, caller);
    for (size_t i = 1; i < stack.depth && !KNOWN(owner); i++)
        owner = owner_at(stack.frames[i]);
    return KNOWN(owner) ? owner : CUWHY_OWNER_PROGRAM;
}

enum cuwhy_owner stacks_owner(uintptr_t caller)
{
    int owner = owner_at(caller);
    return KNOWN(owner) ? (enum cuwhy_owner)owner : owner_by_stack(caller);
}

void stacks_forget_addresses(void)
{
    stacks_generation++;
    python_forget();
    for (size_t i = 0; i < OWNER_CACHE_SLOTS; i++)
        atomic_store_explicit(&owner_cache[i], 0, memory_order_relaxed);
}
