/* Under Python, a launch has the place that a tensor would have. Otherwise its return address may
 * lie in cudart, so it needs a stack: that is walked once, and recognized from then on by its
 * return addresses being in the same places. */
#include "stacks/launch_site.h"

#include "base/sys.h"
#include "base/text.h"
#include "core/keep_errno.h"
#include "core/side_stack.h"
#include "core/thread.h"
#include "stacks/python/interpreter.h"
#include "stacks/tensor_origin.h"

#include <string.h>

#define SLOT_BITS 12
#define PROBE_LIMIT 32
/* Enough to pass a static cudart and nvcc's stubs, unoptimized. */
#define SITE_DEPTH 10
/* Frames that are further apart may be on different stacks. */
#define FRAME_LIMIT_BYTES (64 * KIB)

enum {
    SLOT_FREE,
    SLOT_TAKEN,
    /* Any other is a key_here(), and the slot then never changes. */
};

static struct native_site {
    atomic_uintptr_t key;
    struct launch_site site;
    struct {
        const uintptr_t *place;
        uintptr_t address;
    } frames[SITE_DEPTH]; /* the first stands in for those that are lacking */
} sites[(1 << SLOT_BITS) + PROBE_LIMIT];
static atomic_bool is_used;

/* The frame of the outermost wrapper, and the number of unloads in bits that no address has. */
static uintptr_t key_here(void)
{
    return this_thread.outer_frame +
           (atomic_load_explicit(&stacks_generation, memory_order_relaxed) << 48);
}

/* It goes outwards and stops at the first change, so it reads only frames that are alive. */
__attribute__((no_sanitize("address", "thread"))) static inline bool
is_in_place(const struct native_site *site)
{
#pragma GCC unroll 10
    for (size_t i = 0; i < SITE_DEPTH; i++) {
        if (*site->frames[i].place != site->frames[i].address)
            return false;
    }
    return true;
}

/* On x86-64 a return address is the last word of its callee's frame, and on aarch64 near the first.
 */
__attribute__((no_sanitize("address", "thread"))) static const uintptr_t *
place_of(uintptr_t address, uintptr_t frame_start, uintptr_t frame_end)
{
    if (frame_end <= frame_start || frame_end - frame_start > FRAME_LIMIT_BYTES)
        return NULL;
    const uintptr_t *end = (const uintptr_t *)frame_end;
    if (end[-1] == address)
        return end - 1;
    for (const uintptr_t *at = (const uintptr_t *)frame_start; at < end; at++) {
        if (*at == address)
            return at;
    }
    return NULL;
}

__attribute__((noinline)) static struct launch_site find_in_python(void)
{
    KEEP_ERRNO;
    uint16_t stack = tensor_origin_of_launch(this_thread.outer_caller);
    return (struct launch_site){stack, tensor_place(stack)->own_lines[0]};
}

static struct launch_site learn(struct native_site *site)
{
    is_used = true;
    struct stack stack;
    uintptr_t bases[STACK_DEPTH];
    stacks_capture_with_bases(&stack, this_thread.outer_caller, bases);
    if (stack.python.own_line) {
        this_thread.launches_from_python = true;
        site->key = SLOT_FREE;
        return find_in_python();
    }
    /* The wrapper's own return address follows its frame pointer, on any architecture. */
    const uintptr_t *place = (const uintptr_t *)this_thread.outer_frame + 1;
    size_t depth = 0;
    stack.hash = hash_mix(0, stacks_generation);
    while (place) {
        site->frames[depth].place = place;
        site->frames[depth].address = stack.frames[depth];
        stack.hash = hash_mix(stack.hash, stack.frames[depth++]);
        bool has_more = depth < stack.depth && depth < SITE_DEPTH;
        place = has_more ? place_of(stack.frames[depth], bases[depth - 1], bases[depth]) : NULL;
    }
    for (size_t i = depth; i < SITE_DEPTH; i++)
        site->frames[i] = site->frames[0];
    /* Frames that aren't checked may differ next time, so they are not shown. */
    stack.depth = depth;
    stack.hash = stack.native_hash = stack.hash | 1;
    site->site.stack = site->site.line = stacks_intern(&stack);
    site->key = key_here();
    return site->site;
}

__attribute__((noinline)) static struct launch_site search(struct native_site *first)
{
    for (struct native_site *site = first; site < first + PROBE_LIMIT; site++) {
        uintptr_t key = atomic_load_explicit(&site->key, memory_order_acquire);
        /* On a side stack, the wrapper's frame is not among the program's. */
        if (stack_room.is_on_side_stack) {
            uint16_t stack = stacks_take_for_block(this_thread.outer_caller, 0);
            return (struct launch_site){stack, stack};
        }
        if (key == key_here() && is_in_place(site))
            return site->site;
        if (key == SLOT_FREE && atomic_compare_exchange_strong(&site->key, &key, SLOT_TAKEN)) {
            KEEP_ERRNO;
            return learn(site);
        }
    }
    return (struct launch_site){0};
}

ALWAYS_INLINE struct launch_site launch_site_find(uintptr_t subject)
{
    if (this_thread.launches_from_python) {
        struct launch_site site = find_in_python();
        /* Any dlclose makes the shim forget the interpreter, and only a native stack finds it. */
        if (site.stack || python_known())
            return site;
    }
    uintptr_t key = key_here();
    struct native_site *site =
        &sites[(key + subject + this_thread.outer_caller) * HASH_FACTOR >> (64 - SLOT_BITS)];
    bool is_known = atomic_load_explicit(&site->key, memory_order_acquire) == key;
    return __builtin_expect(is_known && is_in_place(site), 1) ? site->site : search(site);
}

void launch_site_reset_in_child(void)
{
    if (atomic_exchange(&is_used, false))
        memset(sites, 0, sizeof(sites));
}
