/* The wrappers, one full and one fast for each number of words. A call with no arguments uses those
 * for one, which forward a register that nobody reads. */
#include "entry/wrappers.h"
#include "base/text.h"
#include "entry/entering.h"
#include "entry/words.h"

#define PARAMETER(n) word w##n
#define VALUE(n) w##n
#define TYPE(n) word
#define STORED(n) words[n]
#define REAL(binding, count) ((word(*)(WORDS_##count(TYPE)))(binding)->real)

#define FULL_WRAPPER(count)                                             \
    static word full_##count(WORDS_##count(PARAMETER))                  \
    {                                                                   \
        const struct binding *binding = this_thread.entered;            \
        const word words[] = {WORDS_##count(VALUE)};                    \
        return call_run(binding, words, enter(binding, FRAME, CALLER)); \
    }

EACH_WORD_COUNT(FULL_WRAPPER)

void *wrapper_full(const struct binding *binding)
{
    switch (binding->signature.word_count) {
#define X(count) \
    case count:  \
        return full_##count;
        EACH_WORD_COUNT(X)
#undef X
    default:
        return full_1;
    }
}

word call_invoke(const struct call *call)
{
    const word *words = call->words;
    switch (call->binding->signature.word_count) {
#define X(count) \
    case count:  \
        return REAL(call->binding, count)(WORDS_##count(STORED));
        EACH_WORD_COUNT(X)
#undef X
    default:
        return REAL(call->binding, 1)(0);
    }
}

#if defined(__x86_64__)
/* entry/fast_x86_64.inc has these, as a compiler's take twice the instructions. */
extern char fast_wrappers[];
word wrapper_finish_fast(const word *frame, word result);

#define AGREES(type, member, offset) \
    _Static_assert(offsetof(struct type, member) == (offset), "the assembly has this offset")
AGREES(binding, real, BINDING_REAL);
AGREES(binding, attention_mask, BINDING_ATTENTION_MASK);
AGREES(thread_state, outer_frame, THREAD_OUTER_FRAME);
AGREES(thread_state, outer_caller, THREAD_OUTER_CALLER);
AGREES(thread_state, outer, THREAD_OUTER);
AGREES(thread_state, attention, THREAD_ATTENTION);
AGREES(thread_state, in_driver, THREAD_IN_DRIVER);
_Static_assert(WORD_LIMIT == REGISTER_WORDS + STACKED_WORD_LIMIT, "the assembly has these counts");

/* Below the frame are the binding and the registers' words; above it, the rest. */
word wrapper_finish_fast(const word *frame, word result)
{
    const struct binding *binding = (const struct binding *)frame[-1];
    word words[WORD_LIMIT] = {0};
    for (int n = 0; n < binding->signature.word_count; n++)
        words[n] = frame[n - REGISTER_WORDS + (n < REGISTER_WORDS ? -1 : 2)];
    return call_finish(binding, words, this_thread.outer_frame == (uintptr_t)frame, result);
}

static void *fast_for(int word_count)
{
    return fast_wrappers + max_of(word_count - REGISTER_WORDS, 0) * FAST_WRAPPER_BYTES;
}
#else
#define FAST_WRAPPER(count)                                                                \
    static word fast_##count(WORDS_##count(PARAMETER))                                     \
    {                                                                                      \
        const struct binding *binding = this_thread.entered;                               \
        bool outermost = enter(binding, FRAME, CALLER);                                    \
        word result = REAL(binding, count)(WORDS_##count(VALUE));                          \
        if (__builtin_expect((int)result == 0, 1)) {                                       \
            if (!outermost)                                                                \
                return result;                                                             \
            if (__builtin_expect(!(this_thread.attention & binding->attention_mask), 1)) { \
                this_thread.outer_frame = 0;                                               \
                return result;                                                             \
            }                                                                              \
        }                                                                                  \
        const word words[] = {WORDS_##count(VALUE)};                                       \
        return call_finish(binding, words, outermost, result);                             \
    }

EACH_WORD_COUNT(FAST_WRAPPER)

static void *fast_for(int word_count)
{
    switch (word_count) {
#define X(count) \
    case count:  \
        return fast_##count;
        EACH_WORD_COUNT(X)
#undef X
    default:
        return fast_1;
    }
}
#endif

/* A fast wrapper takes no lock, makes no system call and allocates nothing, unless the call or one
 * inside it fails. */
void *wrapper_fast(const struct binding *binding)
{
    int word_count = binding->signature.word_count;
    if (call_is_frequent(binding->row))
        return wrapper_frequent(binding);
    if (call_is_on_stream(binding->row))
        return wrapper_on_stream(binding);
    return fast_for(word_count);
}
