#include "entry/pools/raised.h"

#include "base/text.h"
#include "core/lock.h"
#include "core/process.h"
#include "core/thread.h"
#include "incident/incidents.h"
#include "stacks/python/api.h"

#include <stdlib.h>
#include <string.h>

/* Of exceptions that were raised from one another. */
#define CHAIN_LIMIT 16

static const struct {
    enum cuwhy_owner owner;
    char mark[28]; /* a part of its exception's message */
} raisers[] = {{CUWHY_OWNER_XLA, "RESOURCE_EXHAUSTED"},
               {CUWHY_OWNER_CUPY, "Out of memory allocating"}};

bool raised_is_wanted(void)
{
    static struct settings settings = {.pools = true};
    for (const struct setting *at = setting_table; at < setting_table + SETTING_COUNT; at++) {
        const char *value = secure_getenv(at->variable);
        if (at->offset == offsetof(struct settings, pools) && value && value[0])
            setting_parse(at, value, &settings);
    }
    return settings.pools;
}

static bool is_hooked(void)
{
    return true;
}

void raised_note_hooked(enum cuwhy_owner owner)
{
    pool_refusal_is_hooked[owner] = is_hooked;
}

void raised_note_survived(enum cuwhy_owner owner)
{
    for (size_t i = 0; !lock_is_held_here() && !process_is_exiting(); i++) {
        lock_acquire();
        struct pool *pool = tensors_pool_at(i);
        lock_release();
        if (!pool)
            return;
        if (pool->owner == owner)
            pool_refusal_note_handled(pool);
    }
}

void raised_note_again(enum cuwhy_owner owner)
{
    if (lock_is_held_here() || process_is_exiting())
        return;
    lock_acquire();
    struct incident *last = NULL;
    struct pool *refuser = NULL;
    struct pool *pool;
    for (size_t i = 0; (pool = tensors_pool_at(i)); i++) {
        struct incident *incident =
            pool->owner == owner ? incidents_find(pool->refusal.incident) : NULL;
        if (incident && (!last || incident->tally.last_ns > last->tally.last_ns)) {
            last = incident;
            refuser = pool;
        }
    }
    if (last && !refuser->refusal.count && incidents_reopen(last))
        refuser->refusal.count = 1;
    lock_release();
}

/* By its first argument, as str() could run the program's code. */
static bool message_has(void *exception, const char *mark)
{
    void *arguments = python_api.PyObject_GetAttrString(exception, "args");
    void *first = arguments ? python_api.PyTuple_GetItem(arguments, 0) : NULL;
    const char *message = first ? python_api.PyUnicode_AsUTF8(first) : NULL;
    bool has_mark = message && strstr(message, mark);
    python_api.PyErr_Clear();
    python_api.Py_DecRef(arguments);
    return has_mark;
}

static bool comes_from(void *exception, const char *mark)
{
    for (int i = 0; exception && i < CHAIN_LIMIT; i++) {
        if (message_has(exception, mark))
            return true;
        void *cause = python_api.PyException_GetCause(exception);
        exception = cause ? cause : python_api.PyException_GetContext(exception);
        /* The later exception keeps it alive. */
        python_api.Py_DecRef(exception);
    }
    return false;
}

static int audit(const char *event, void *arguments, void *unused)
{
    (void)unused;
    if (strcmp(event, "sys.excepthook") != 0)
        return 0;
    /* They are the hook, and the exception's type, value and traceback. */
    void *exception = python_api.PyTuple_GetItem(arguments, 2);
    bool is_exception =
        exception && python_api.PyObject_IsInstance(exception, *python_api.PyExc_BaseException) > 0;
    python_api.PyErr_Clear();
    for (size_t i = 0; is_exception && i < COUNT_OF(raisers); i++) {
        if (comes_from(exception, raisers[i].mark))
            raised_note_again(raisers[i].owner);
        else
            raised_note_survived(raisers[i].owner);
    }
    return 0;
}

static int add_audit_hook(void *unused)
{
    if (python_api.PySys_AddAuditHook(audit, unused) != 0)
        python_api.PyErr_Clear();
    return 0;
}

/* Only from the first refusal on, as a hook costs something at every audited event. A pending call
 * needs no GIL, and runs before the main thread does anything more in Python. */
static void watch_uncaught_exception(void)
{
    static atomic_bool is_watched;
    if (!atomic_exchange(&is_watched, true) && python_api_find() && python_api.PySys_AddAuditHook)
        python_call_later(add_audit_hook);
}

/* The allocations that this thread was refused and has not handled were for this request. */
static void claim_driver_refusals(void)
{
    /* The pool has surely served this thread since any others, though no tensor was seen. */
    this_thread.tensors.count++;
    for (int i = 0; i < PENDING_LIMIT; i++) {
        const struct pending *pending = &this_thread.pending[i];
        if (!(pending->request & ATTENTION_PENDING_ALLOCATION))
            continue;
        lock_acquire();
        const struct incident *incident = incidents_find(pending->incident);
        bool is_for_device = incident && incident->purpose == PURPOSE_DEVICE_MEMORY;
        lock_release();
        for (uint32_t n = 0; is_for_device && n < pending->count; n++)
            pool_refusal_note_drivers(pending->incident);
    }
}

void raised_note_refused(const struct pool_refusal *refusal)
{
    if (!process_settings()->pools || lock_is_held_here() || process_is_exiting())
        return;
    claim_driver_refusals();
    hook_note_refused(refusal);
    watch_uncaught_exception();
}
