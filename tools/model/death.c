#include "model/death.h"

#include "base/text.h"
#include "model/symbols.h"
#include "util/common.h"

#include <string.h>

#define TYPE_NAME_PREFIX "typeinfo name for "

void death_demangle(struct exception *thrown)
{
    /* A bare type is no symbol, but the string that names it has one. */
    char name[sizeof(TYPE_NAME_PREFIX) + sizeof(thrown->type)];
    TEXT_SET(name, "_ZTS%s", thrown->type);
    symbols_demangle(name, sizeof(name));
    if (text_starts_with(name, TYPE_NAME_PREFIX))
        TEXT_COPY(thrown->type, name + strlen(TYPE_NAME_PREFIX));
    text_clean(thrown->type);
}

char *death_message(const struct exception *exception)
{
    char *message = need(strdup(exception->message));
    for (char *at = message; (at = strstr(at, MESSAGE_BREAK));) {
        const char *rest = at + strlen(MESSAGE_BREAK);
        *at++ = '\n';
        memmove(at, rest, strlen(rest) + 1);
    }
    return message;
}
