#include "entry/table.h"

#include <string.h>

#define CALL(library, symbol, name, since, role, list) \
    _Static_assert(sizeof(list) <= sizeof(call_rows[0].arguments), #symbol " doesn't fit");
#include "entry/tables/calls.def"
#undef CALL

const struct call_row call_rows[CALL_COUNT] = {
#define CALL(library, symbol, name, since, role, list) \
    {#symbol, #name, LIBRARY_##library, ROLE_##role, since, list},
#include "entry/tables/calls.def"
#undef CALL
};

const struct call_row *call_find_symbol(const char *symbol)
{
    if ((symbol[0] != 'c' || symbol[1] != 'u') && (symbol[0] != 'n' || symbol[1] != 'c'))
        return NULL;
    for (size_t i = 0; i < CALL_COUNT; i++) {
        if (strcmp(call_rows[i].symbol, symbol) == 0)
            return &call_rows[i];
    }
    return NULL;
}

const struct call_row *call_find_driver_name(const char *name)
{
    for (size_t i = 0; i < CALL_COUNT; i++) {
        if (call_rows[i].library == LIBRARY_DRIVER && strcmp(call_rows[i].name, name) == 0)
            return &call_rows[i];
    }
    return NULL;
}
