#include "stacks/python/api.h"

#include "base/modules.h"
#include "base/text.h"
#include "stacks/python/layouts.h"

#include <stdatomic.h>

struct python_api python_api;

/* Threads that race here store the same values. */
bool python_api_find(void)
{
    static atomic_bool is_found;
    if (!is_found) {
        bool has_all = true;
#define FIND(name) (python_api.name = modules_find_symbol("", #name))
#define X(type, name, ...) has_all &= FIND(name) != NULL;
        PYTHON_API(X)
        PYTHON_DATA(X)
#undef X
        FIND(PySys_AddAuditHook);
        is_found = has_all && (python_api.none = modules_find_symbol("", "_Py_NoneStruct"));
    }
    return is_found && python_api.Py_IsInitialized();
}

/* Python 3.8 refuses such a call from just before its atexit functions on, by raising an error.
 * That crashes a thread which has let go of the GIL. */
static bool refuses_calls(void)
{
    const char *(*get_version)(void) = modules_find_symbol("", "Py_GetVersion");
    const char *runtime = modules_find_symbol("", "_PyRuntime");
    /* Past "3.": every call prints the same text again, and blanks its first byte meanwhile. */
    return runtime && get_version && text_starts_with(get_version() + 2, "8.") &&
           *(const volatile int *)(runtime + PYTHON_3_8_FINISHING);
}

void python_call_later(int (*function)(void *unused))
{
    int (*add)(int (*)(void *), void *) = modules_find_symbol("", "Py_AddPendingCall");
    if (add && !refuses_calls())
        add(function, NULL);
}
