#include "stacks/tensor_origin.h"

#include "core/lock.h"
#include "core/thread.h"
#include "stacks/python/lines.h"

#include <sys/prctl.h>

#define CACHE_PAIRS 4096
#define ID_MASK UINT64_C(0xffff)
#define IDENTITY_MASK (UINT64_C(0xffffff) << 16)
/* Without Python, a stack costs 10 µs or more, as does the GPU's work on a tensor of this size. */
#define NATIVE_STACK_BYTES (16 * MIB)

#define LAUNCHER CUWHY_OWNER_OTHER_LIBRARY /* which makes no tensors */

enum thread_kind {
    THREAD_NEW,
    THREAD_PYTHON,
    THREAD_NATIVE,
    THREAD_BACKWARD,
};

_Alignas(64) struct tensor_place tensor_places[STACK_LIMIT];
/* The upper bits of a glance's hash, with its code's identity mixed into some, and its stack's ID.
 * The lower bits choose a pair. */
static _Alignas(64) _Atomic uint64_t cache[CACHE_PAIRS][2];
static atomic_bool is_used;
/* The stack that called backward(), while that call may still be under way. */
static atomic_uint backward_stack OFTEN_READ;

static uint8_t own_frame_from(const struct python_stack *python, size_t first)
{
    size_t own = first;
    for (size_t i = first; i < python->depth; i++) {
        if (python_lines_sort(python->lines[i]) > python_lines_sort(python->lines[own]))
            own = i;
    }
    return own < python->depth ? own + 1 : 0;
}

/* The innermost line that tells what is being done decides. The caller holds the lock. */
static struct tensor_place read_place(const struct framework *framework,
                                      const struct python_stack *python)
{
    struct tensor_place place = {0};
    bool is_in_constructor = false;
    for (size_t i = 0; i < python->depth; i++) {
        const char *file;
        const char *function;
        python_lines_names(python->lines[i], &file, &function);
        enum activity activity = framework_activity(framework, file, function);
        if (!python_code_lasts(file, function) || python->lines[i] == python->own_line)
            place.replaceable.words[i / 64] |= UINT64_C(1) << i % 64;
        is_in_constructor |= strcmp(function, "__init__") == 0;
        if (activity == ACTIVITY_MODULE_CALL) {
            /* A call may take several frames, of which the outermost has the object plainly. */
            if (!place.module_frame || place.module_frame == i)
                place.module_frame = i + 1;
            place.model_frame = i + 1;
            activity = ACTIVITY_FORWARD;
        }
        place.activity = place.activity ? place.activity : activity;
    }
    if (!place.activity && is_in_constructor)
        place.activity = ACTIVITY_SET_UP;
    place.is_in_model = place.model_frame;
    for (size_t i = place.model_frame; i-- > 0;) {
        if (python_lines_sort(python->lines[i]) == PYTHON_PACKAGE)
            place.package_line = python->lines[i];
    }
    for (int i = 0; i < 2; i++) {
        place.own_frames[i] = own_frame_from(python, i ? place.model_frame : 0);
        place.own_lines[i] = place.own_frames[i] ? python->lines[place.own_frames[i] - 1] : 0;
    }
    return place;
}

/* Makes `stack` that of the loop, by dropping its lines inside the model. */
static uint32_t intern_loop(struct stack *stack, const struct tensor_place *place)
{
    struct python_stack *python = &stack->python;
    python->depth -= place->model_frame;
    memmove(python->lines, python->lines + place->model_frame,
            python->depth * sizeof(*python->lines));
    python->own_line = place->own_lines[1];
    return python->depth ? stacks_intern(stack) : 0;
}

static uint32_t learn(enum cuwhy_owner owner, uintptr_t caller, size_t depth)
{
    struct stack stack;
    stacks_capture_python(&stack, caller);
    uint32_t id = stack.python.own_line ? stacks_intern(&stack) : 0;
    if (!id)
        return 0;
    lock_acquire();
    struct tensor_place place = read_place(framework_of_owner(owner), &stack.python);
    lock_release();
    /* Where lines were left out, their positions are not those of the frames. */
    bool is_aligned = stack.python.depth == depth;
    uint32_t loop = place.is_in_model ? intern_loop(&stack, &place) : 0;
    place.loop = loop ? loop : id;
    if (!is_aligned)
        place.model_frame = place.module_frame = place.own_frames[0] = place.own_frames[1] = 0;
    lock_acquire();
    /* A launch knows of no framework, so what it has found stands only until a tensor comes. */
    place.is_provisional = owner == LAUNCHER;
    struct tensor_place *known = &tensor_places[id];
    for (size_t i = 0; i < COUNT_OF(place.replaceable.words); i++) {
        known->replaceable.words[i] |= is_aligned ? place.replaceable.words[i] : UINT64_MAX;
        place.replaceable.words[i] = known->replaceable.words[i];
    }
    if (!known->loop || (known->is_provisional && !place.is_provisional))
        *known = place;
    lock_release();
    return id;
}

/* Before Python 3.12 an identity is not exact, so the lines that lead are read properly. */
__attribute__((noinline)) static bool has_same_lines(struct python_glance *glance,
                                                     const struct tensor_place *place)
{
    for (int i = 0; i < 2; i++) {
        if (place->own_frames[i] &&
            python_glance_line(glance, place->own_frames[i] - 1) != place->own_lines[i])
            return false;
    }
    return true;
}

static ALWAYS_INLINE uint64_t entry_of(struct python_glance *glance, uint64_t key, uint32_t id)
{
    uint64_t identity = python_glance_identity(glance, &tensor_place(id)->replaceable);
    return ((key & ~ID_MASK) ^ (identity >> 24 & IDENTITY_MASK)) | id;
}

/* Apart, so that its buffers take no stack for a place that is known. */
__attribute__((noinline, cold)) static uint32_t remember(struct python_glance *glance, uint64_t key,
                                                         enum cuwhy_owner owner, uintptr_t caller)
{
    is_used = true;
    uint32_t id = learn(owner, caller, glance->depth);
    _Atomic uint64_t *pair = cache[key % CACHE_PAIRS];
    pair[1] = pair[0];
    pair[0] = entry_of(glance, key, id);
    return id;
}

/* A step goes through its stacks in the same order each time, and by then the processor's caches
 * have lost them. IDs were given in that order too. */
static inline void prefetch_next(uint32_t id, uint16_t pair)
{
    struct tensor_place *places = tensor_places;
    uint16_t next_pair = atomic_load_explicit(&places[id].next_pair, memory_order_relaxed);
    __builtin_prefetch(cache[next_pair]);
    __builtin_prefetch(&places[(id + 2) % STACK_LIMIT]);
    atomic_store_explicit(&places[this_thread.tensors.last_stack].next_pair, pair,
                          memory_order_relaxed);
    this_thread.tensors.last_stack = id;
}

/* The calling thread's stack, or 0. A launch mostly follows a tensor from the same place, and by
 * sharing this it finds all that it runs and reads in the caches. */
__attribute__((noinline, hot)) static uint32_t
recall_or_learn(struct python_glance *glance, enum cuwhy_owner owner, uintptr_t caller)
{
    if (__builtin_expect(!python_glance(glance), 0))
        return 0;
    uint64_t key = hash_mix(glance->hash, 0) | UINT64_C(1) << 63;
    for (int i = 0; i < 2; i++) {
        uint64_t entry = atomic_load_explicit(&cache[key % CACHE_PAIRS][i], memory_order_acquire);
        uint32_t id = entry & ID_MASK;
        const struct tensor_place *place = tensor_place(id);
        if (__builtin_expect((entry ^ key) <= (IDENTITY_MASK | ID_MASK) &&
                                 entry == entry_of(glance, key, id) &&
                                 (owner == LAUNCHER || !place->is_provisional) &&
                                 (glance->has_versions || has_same_lines(glance, place)),
                             1)) {
            prefetch_next(id, key % CACHE_PAIRS);
            return id;
        }
    }
    return remember(glance, key, owner, caller);
}

/* Only a native stack shows whether the Python state of this thread is running on it. */
__attribute__((noinline)) static enum thread_kind kind_of_thread(enum cuwhy_owner owner,
                                                                 uintptr_t caller)
{
    const char *prefix = framework_of_owner(owner)->backward_thread;
    char name[17] = "";
    if (prefix[0] && prctl(PR_GET_NAME, name) == 0 && text_starts_with(name, prefix))
        return THREAD_BACKWARD;
    struct stack stack;
    stacks_capture(&stack, caller);
    if (stack.python.own_line)
        return THREAD_PYTHON;
    /* Older releases don't name their threads. */
    return prefix[0] && backward_stack ? THREAD_BACKWARD : THREAD_NATIVE;
}

static void find_in_python(struct tensor_origin *origin, enum cuwhy_owner owner, uintptr_t caller)
{
    struct python_glance glance;
    /* Any dlclose makes the shim forget the interpreter, and only a native stack finds it again. */
    if (!python_known())
        kind_of_thread(owner, caller);
    origin->stack = recall_or_learn(&glance, owner, caller);
    const struct tensor_place *place = tensor_place(origin->stack);
    origin->is_new_call = place->is_in_model && this_thread.tensors.last_loop != place->loop;
    this_thread.tensors.last_loop = place->loop;
    if (place->model_frame) {
        origin->model = python_glance_self(&glance, place->model_frame - 1);
        origin->module = python_glance_self(&glance, place->module_frame - 1);
    }
    /* backward() makes the loss's gradient itself, just before it hands over and waits. */
    bool calls_backward = place->activity == ACTIVITY_BACKWARD;
    if (calls_backward || this_thread.tensors.has_called_backward)
        backward_stack = calls_backward ? origin->stack : 0;
    this_thread.tensors.has_called_backward = calls_backward;
}

__attribute__((noinline)) static bool has_python_frames(void)
{
    struct python_glance glance;
    return python_glance(&glance);
}

static uint32_t find_in_native(uintptr_t caller, int64_t bytes)
{
    uint32_t id = stacks_take_for_block(caller, bytes);
    lock_acquire();
    if (!tensor_places[id].loop)
        tensor_places[id].loop = id;
    lock_release();
    is_used = true;
    return id;
}

ALWAYS_INLINE bool tensor_origin_find_quickly(struct tensor_origin *origin, int64_t bytes)
{
    *origin = (struct tensor_origin){0};
    if (this_thread.tensors.thread_kind != THREAD_BACKWARD)
        return this_thread.tensors.thread_kind == THREAD_NATIVE && bytes < NATIVE_STACK_BYTES;
    origin->stack = atomic_load_explicit(&backward_stack, memory_order_acquire);
    origin->is_backward_pass = true;
    return true;
}

void tensor_origin_find(struct tensor_origin *origin, enum cuwhy_owner owner, uintptr_t caller,
                        int64_t bytes)
{
    *origin = (struct tensor_origin){0};
    uint8_t *kind = &this_thread.tensors.thread_kind;
    bool is_large = bytes >= NATIVE_STACK_BYTES;
    if (*kind == THREAD_NEW || (*kind == THREAD_NATIVE && is_large && has_python_frames()))
        *kind = kind_of_thread(owner, caller);
    if (*kind == THREAD_PYTHON) {
        find_in_python(origin, owner, caller);
    } else if (*kind == THREAD_BACKWARD) {
        tensor_origin_find_quickly(origin, bytes);
        this_thread.launches_from_python = true;
    } else if (is_large && !framework_of_owner(owner)->runs_graphs) {
        origin->stack = find_in_native(caller, bytes);
    }
}

uint32_t tensor_origin_of_launch(uintptr_t caller)
{
    if (this_thread.tensors.thread_kind == THREAD_BACKWARD)
        return atomic_load_explicit(&backward_stack, memory_order_acquire);
    struct python_glance glance;
    return recall_or_learn(&glance, LAUNCHER, caller);
}

void tensor_origin_reset_in_child(void)
{
    backward_stack = 0;
    if (!atomic_exchange(&is_used, false))
        return;
    memset(cache, 0, sizeof(cache));
    memset(tensor_places, 0, sizeof(tensor_places));
}
