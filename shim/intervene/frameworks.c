/* The recovery step that flushes frameworks' caches, by the Python functions that their files in
 * lib/cuda/frameworks name. CPython's own functions are looked up in the process. */
#include "intervene/steps.h"

#include "base/modules.h"
#include "core/lock.h"
#include "core/side_stack.h"
#include "cuda/owners.h"
#include "ledger/ledger.h"
#include "stacks/python/api.h"

#define PYTHON_FUNCTIONS(X)                                 \
    X(int, Py_IsInitialized, (void))                        \
    X(void, Py_DecRef, (void *))                            \
    X(void *, PyDict_GetItemString, (void *, const char *)) \
    X(int, PyErr_ExceptionMatches, (void *))                \
    X(void, PyErr_Fetch, (void **, void **, void **))       \
    X(void, PyErr_Restore, (void *, void *, void *))        \
    X(int, PyGILState_Ensure, (void))                       \
    X(void *, PyGILState_GetThisThreadState, (void))        \
    X(void, PyGILState_Release, (int))                      \
    X(void *, PyImport_GetModuleDict, (void))               \
    X(void *, PyObject_CallMethod, (void *, const char *, const char *, ...))

static struct {
#define X(type, name, parameters) type(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    PYTHON_FUNCTIONS(X)
#undef X
    void *(*running_state)(void);
    int (*is_finalizing)(void);
    void **exception;
    bool is_found;
} python;

static void *find_either(const char *name, const char *older_name)
{
    void *symbol = modules_find_symbol("", name);
    return symbol ? symbol : modules_find_symbol("", older_name);
}

static bool python_is_running(void)
{
    if (!python.is_found) {
        python.running_state =
            find_either("PyThreadState_GetUnchecked", "_PyThreadState_UncheckedGet");
        python.is_finalizing = find_either("Py_IsFinalizing", "_Py_IsFinalizing");
        python.exception = modules_find_symbol("", "PyExc_Exception");
        python.is_found = python.running_state && python.is_finalizing && python.exception;
#define X(type, name, parameters) \
    python.is_found &= !!(python.name = modules_find_symbol("", #name));
        PYTHON_FUNCTIONS(X)
#undef X
    }
    return python.is_found && python.Py_IsInitialized() && !python.is_finalizing();
}

/* Not PyGILState_Check, which always says yes once there is a subinterpreter. */
static bool holds_gil(void)
{
    void *own_state = python.PyGILState_GetThisThreadState();
    return own_state && own_state == python.running_state();
}

/* A signal's handler may run inside a flush. Its KeyboardInterrupt or SystemExit was meant for the
 * program, and is raised again there. The GIL guards this. */
static void *deferred[3];

static int raise_deferred(void *unused)
{
    (void)unused;
    python.PyErr_Restore(deferred[0], deferred[1], deferred[2]);
    deferred[0] = NULL;
    return -1;
}

static const struct cache_flush *flush_of(const struct framework *framework, bool for_host)
{
    return for_host ? &framework->host_flush : &framework->device_flush;
}

/* The caller holds the GIL. An exception that was pending stays so, and none of ours escapes. */
static const char *flush_now(const struct cache_flush *flush)
{
    if (!gate_enter())
        return TROUBLE_CAPTURE;
    void *pending[3];
    python.PyErr_Fetch(&pending[0], &pending[1], &pending[2]);
    void *module = python.PyDict_GetItemString(python.PyImport_GetModuleDict(), flush->module);
    void *result = module ? python.PyObject_CallMethod(module, flush->function, NULL) : NULL;
    if (result && flush->method[0]) {
        void *pool = result;
        result = python.PyObject_CallMethod(pool, flush->method, NULL);
        python.Py_DecRef(pool);
    }
    if (module && !result && !python.PyErr_ExceptionMatches(*python.exception) && !deferred[0]) {
        python.PyErr_Fetch(&deferred[0], &deferred[1], &deferred[2]);
        python_call_later(raise_deferred);
    }
    python.Py_DecRef(result);
    python.PyErr_Restore(pending[0], pending[1], pending[2]);
    gate_leave();
    if (!module)
        return "it is not imported in Python";
    return result ? NULL : "its flush raised an exception";
}

static void flush_on_helper(struct job *job)
{
    int state = python.PyGILState_Ensure();
    /* The GIL may have come long after the failing thread gave up. */
    if (!helper_is_cancelled())
        job->trouble = flush_now(flush_of(framework_of_owner(job->choice), job->for_host));
    python.PyGILState_Release(state);
}

static const char *flush_safely(const struct attempt *attempt, const struct framework *framework)
{
    if (!python_is_running())
        return "no Python is running";
    /* Letting go of the GIL here could deadlock: its next holder may need a lock of the library
     * that we are inside. And while we keep it, the helper can't have it. */
    if (holds_gil() && stack_room.is_on_side_stack)
        return "this thread's stack is too small for Python";
    if (holds_gil())
        return attempt->is_create ? flush_now(flush_of(framework, attempt->for_host))
                                  : "this thread holds the GIL inside CUDA";
    struct job job = attempt_job(attempt);
    job.choice = framework->owner;
    return helper_run(flush_on_helper, &job, "the GIL, or its lock, was not released in time");
}

static bool may_help(const struct attempt *attempt, const struct framework *framework)
{
    /* An allocator holds its lock while it asks, and flushes by itself. */
    if (!flush_of(framework, attempt->for_host)->module[0] ||
        (attempt->from_allocator && attempt->owner == framework->owner))
        return false;
    lock_acquire();
    int64_t bytes = account_owner_bytes(
        ledger_account(attempt->for_host ? CUWHY_DEVICE_HOST : attempt->device), framework->owner);
    lock_release();
    return bytes > 0;
}

bool frameworks_exist(const struct attempt *attempt)
{
    EACH_FRAMEWORK (framework) {
        if (may_help(attempt, framework))
            return true;
    }
    return false;
}

bool step_frameworks(struct attempt *attempt)
{
    EACH_FRAMEWORK (framework) {
        if (!may_help(attempt, framework))
            continue;
        struct room before = attempt_room(attempt);
        if (attempt_conclude_step(attempt, framework->id, before, flush_safely(attempt, framework)))
            return true;
    }
    return false;
}
