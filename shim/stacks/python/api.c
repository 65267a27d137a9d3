#include "stacks/python/api.h"

#include "base/modules.h"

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
