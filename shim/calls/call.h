/* One wrapped call on its way through the shim. */
#ifndef SHIM_CALLS_CALL_H
#define SHIM_CALLS_CALL_H

#include "calls/thread.h"
#include "cuwhy/trace.h"
#include "diagnosis/status.h"

struct call {
    const struct binding *binding;
    const word *words;
    bool outermost;
    word result; /* the whole register: a status is its low half */
};

static inline int call_status(const struct call *call)
{
    return (int)call->result;
}

/* A trampoline, a dispatcher or another interposer stands between two of our wrappers, which then
 * see one call twice. The outer one deals with it. */
static inline bool call_is_echo(const struct call *call)
{
    int library = call->binding->row->library;
    return !call->outermost && (library == this_thread.outer->row->library ||
                                (library == LIBRARY_DRIVER && this_thread.in_driver));
}

/* The first of a kind, or 0 if it has none. */
static inline word call_argument(const struct call *call, enum argument_kind kind)
{
    int position = signature_find(&call->binding->signature, kind);
    return position < 0 ? 0 : call->words[position];
}

/* wrappers.c: the entry points, by number of words */
void *wrapper_full(const struct binding *binding);
void *wrapper_fast(const struct binding *binding);
word call_invoke(const struct call *call);

/* frequent.c: for call_is_frequent() */
void *wrapper_frequent(const struct binding *binding);

/* call.c: what the wrappers hand over to */
word call_run(const struct binding *binding, const word *words, bool outermost);
word call_finish(const struct binding *binding, const word *words, bool outermost, word result);

/* The real call, with what it means for the ledger. It sets the result. */
void call_perform(struct call *call);

/* request.c: what a call asks for, from its arguments */

word call_output(const struct call *call); /* what a call that succeeded has made */
enum status_class call_meaning(const struct call *call);
bool call_is_answered(const struct call *call); /* its status is no failure */
enum purpose call_real_purpose(const struct call *call);
/* On whose behalf this thread's outermost call asks the driver for memory. */
enum cuwhy_owner call_owner(void);
int64_t call_bytes(const struct call *call);  /* UNKNOWN if it names no size */
int64_t call_device(const struct call *call); /* named, or else current; may be UNKNOWN */

/* effects.c: what a call means for the ledger. A free's entry is taken before the real call, as
 * another thread may get its address at once, and is put back if that fails. */
struct effect {
    struct cuwhy_block taken;
    bool is_taken;
};
/* The halves that only free and only allocate. */
void effects_take(struct effect *effect, enum cuwhy_block_kind kind, uint64_t key);
void effects_add(const struct call *call, enum cuwhy_block_kind kind, uint64_t key);
void effects_before(const struct call *call, struct effect *effect);
void effects_after(const struct call *call, const struct effect *effect);

/* origin.c: who asked for a block, and from where */
/* From this size on, a synchronous allocation costs far more than a stack does. */
#define LARGE_BYTES (1 << 20)
void origin_reset_in_child(void);
/* A block with the owner and the stack of the call under way, and no device yet. */
struct cuwhy_block origin_unplaced_block(enum cuwhy_block_kind kind, uint64_t key, int64_t bytes);
/* The same, with its context and its device. */
struct cuwhy_block origin_block(const struct call *call, enum cuwhy_block_kind kind, uint64_t key,
                                int64_t bytes);

#endif
