/* Reads just enough of the Itanium C++ ABI's mangling. What it doesn't know is folded, or left as
 * it is. */
#include "cuda/kernel_names.h"

#include "base/text.h"

#include <string.h>

#define DIGITS "0123456789"

struct name {
    const char *text;
    int length;
};

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

/* A length, and that many characters. It moves the cursor only if they are there. */
static bool read_name(const char **cursor, struct name *name)
{
    const char *at = *cursor;
    int64_t length = is_one_of(*at, DIGITS) ? text_read_number(&at) : -1;
    if (length <= 0 || length > (int64_t)strcspn(at, " "))
        return false;
    *name = (struct name){at, (int)length};
    *cursor = at + length;
    return true;
}

/* The function's own name, and what follows it; or NULL. */
static const char *read_function(const char *symbol, struct name *function)
{
    if (!text_starts_with(symbol, "_Z"))
        return NULL;
    const char *at = symbol + strlen("_Z");
    bool is_nested = *at == 'N';
    at += is_nested;
    bool is_found = false;
    do {
        at += *at == 'L'; /* static */
        if (!read_name(&at, function))
            break;
        is_found = true;
    } while (is_nested);
    return is_found ? at : NULL;
}

static bool add_type(const char **cursor, struct kernel_name *list)
{
    static const char types[][20] = {"bbool",  "cchar",           "asigned char", "hunsigned char",
                                     "sshort", "tunsigned short", "iint",         "junsigned",
                                     "llong",  "munsigned long",  "xlong long",   "ffloat",
                                     "ddouble"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i][0] == **cursor) {
            TEXT_JOIN(list->text, ", ", "%s", types[i] + 1);
            ++*cursor;
            return true;
        }
    }
    return false;
}

/* As "Li128E", "Lin1E" or "Lb0E". */
static bool add_number(const char **cursor, struct kernel_name *list)
{
    const char *at = *cursor;
    if (at[0] != 'L' || !is_one_of(at[1], "bijlmsx"))
        return false;
    bool is_negative = at[2] == 'n';
    const char *digits = at + 2 + is_negative;
    int length = (int)strspn(digits, DIGITS);
    if (!length || digits[length] != 'E')
        return false;
    if (at[1] == 'b')
        TEXT_JOIN(list->text, ", ", "%s", digits[0] == '0' ? "false" : "true");
    else
        TEXT_JOIN(list->text, ", ", "%s%.*s", is_negative ? "-" : "", length, digits);
    *cursor = digits + length + 1;
    return true;
}

static bool is_plumbing(struct name name)
{
    static const char starts[][16] = {
        "_GLOBAL__N",      "native",        "detail",        "gpu_kernel",
        "gpu_index",       "launch_",       "Tensor",        "array",
        "Array",           "AUnaryFunctor", "BUnaryFunctor", "BinaryFunctor",
        "binary_internal", "ReduceOp",      "func_wrapper",  "cutlass"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (text_starts_with(name.text, starts[i]))
            return true;
    }
    return name.length <= 4; /* at, c10, std, cuda */
}

/* Other digits are those of literals and of references to earlier parts, and start no name. */
static bool find_telling_name(const char *at, struct name *name)
{
    while (*at && *at != ' ') {
        if (read_name(&at, name)) {
            if (!is_plumbing(*name))
                return true;
        } else if (is_one_of(*at, "STAE") && at[1 + strspn(at + 1, DIGITS)] == '_') {
            at += 2 + strspn(at + 1, DIGITS);
        } else if (*at == 'L' && is_one_of(at[1], "bchijlmsxy")) {
            at += 2 + strspn(at + 2, "n" DIGITS);
        } else {
            at++;
        }
    }
    return false;
}

static void add_arguments(const char *start, struct kernel_name *name)
{
    struct kernel_name list = {""};
    const char *at = start;
    while (add_type(&at, &list) || add_number(&at, &list))
        continue;
    struct name telling;
    if (*at == 'E' && strlen(list.text) <= 40)
        TEXT_APPEND(name->text, "<%s>", list.text);
    else if (find_telling_name(start, &telling))
        TEXT_APPEND(name->text, "<..%.*s..>", (int)min_of(telling.length, 40), telling.text);
    else
        TEXT_APPEND(name->text, "<..>");
}

struct kernel_name kernel_bare_name(const char *symbol)
{
    struct name function;
    if (!read_function(symbol, &function))
        function = (struct name){symbol, (int)strcspn(symbol, " ")};
    struct kernel_name name;
    TEXT_SET(name.text, "%.*s", function.length, function.text);
    text_clean(name.text);
    return name;
}

struct kernel_name kernel_name_of(const char *symbol)
{
    struct kernel_name name = kernel_bare_name(symbol);
    struct name function;
    const char *rest = read_function(symbol, &function);
    if (rest && *rest == 'I')
        add_arguments(rest + 1, &name);
    text_clean(name.text);
    return name;
}
