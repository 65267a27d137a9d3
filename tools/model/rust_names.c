#include "model/rust_names.h"

#include "base/text.h"

#include <setjmp.h>
#include <string.h>

#define NAME_BYTES 4096

/* libiberty's. Distributions keep its header in different places. */
int rust_demangle_callback(const char *symbol, int options,
                           void (*take)(const char *text, size_t length, void *context),
                           void *context);

struct plain {
    char text[NAME_BYTES];
    jmp_buf when_full;
};

/* A v0 symbol refers back to its own parts, so a short one can stand for a name without end. */
static void take_part(const char *text, size_t length, void *context)
{
    struct plain *plain = context;
    TEXT_APPEND(plain->text, "%.*s", (int)length, text);
    if (strlen(plain->text) + 8 >= sizeof(plain->text))
        longjmp(plain->when_full, 1);
}

static bool demangle(const char *symbol, struct plain *plain)
{
    if (setjmp(plain->when_full))
        return true;
    return rust_demangle_callback(symbol, 0, take_part, plain);
}

bool rust_names_demangle(char *name, size_t size)
{
    struct plain plain = {.text = ""};
    if (!demangle(name, &plain))
        return false;
    text_clean(plain.text);
    text_copy(name, size, plain.text);
    return true;
}
