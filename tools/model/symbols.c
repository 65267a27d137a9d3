#include "model/symbols.h"

#include "model/binaries.h"
#include "model/rust_names.h"
#include "util/common.h"
#include "util/interned.h"
#include "util/progress.h"

#include <dwarf.h>
#include <search.h>
#include <stdlib.h>

#define NAME_BYTES 4096
#define NESTING_LIMIT 256

char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

struct function {
    uint64_t start;
    uint64_t size;
    const char *name;
    int rank; /* decides between names for one address */
};

/* Each file is opened once, and each offset looked up once, however many processes had them. */
struct binary {
    const char *path; /* these two are interned, so equal texts have equal addresses */
    const char *build_id;
    Dwfl_Module *module; /* NULL if it can't be trusted */
    bool has_functions;
    struct function *functions; /* by address: libdw's own search reads every symbol each time */
    size_t function_count;
    void *answers; /* a tree */
};

struct answer {
    uint64_t offset;
    struct source_places found;
};

static void *binaries; /* a tree */

void symbols_demangle(char *name, size_t size)
{
    /* A legacy symbol of Rust's would also pass for one of C++. */
    if (rust_names_demangle(name, size))
        return;
    int status;
    char *plain = text_starts_with(name, "_Z") ? __cxa_demangle(name, NULL, NULL, &status) : NULL;
    if (plain)
        text_copy(name, size, plain);
    free(plain);
}

/* A C++ function's parameters can fill several lines, and seldom help to find it. */
static void drop_parameters(char *name)
{
    char *at = strrchr(name, ')');
    if (!at || strstr(at, "::"))
        return;
    for (int depth = 0; at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0) {
            *at = '\0';
            return;
        }
    }
}

/* A template function's name starts with its return type. */
static const char *past_return_type(const char *name)
{
    const char *start = name;
    if (!text_ends_with(name, ">") || strstr(name, "operator"))
        return name;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        depth += (strchr("<({[", *at) != NULL) - (strchr(">)}]", *at) != NULL);
        if (*at == ' ' && depth == 0)
            start = at + 1;
    }
    return start;
}

static const char *function_text(const char *symbol)
{
    char name[NAME_BYTES];
    TEXT_COPY(name, symbol);
    if (rust_names_demangle(name, sizeof(name)))
        return intern_text(name);
    /* What follows is the compiler's (.cold, .isra.0) or the linker's (@GLIBC_2.34). */
    if (name[0])
        name[1 + strcspn(name + 1, ".@")] = '\0';
    symbols_demangle(name, sizeof(name));
    drop_parameters(name);
    text_clean(name);
    return intern_text(past_return_type(name));
}

static const char *file_text(const char *path)
{
    char clean[NAME_BYTES];
    TEXT_COPY(clean, path ? path : "");
    text_clean(clean);
    return intern_text(clean);
}

static int compare_binaries(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct binary, module));
}

static struct binary *binary_of(const struct module_file *file)
{
    struct binary wanted = {.path = file->path, .build_id = file->build_id};
    struct binary **slot = need(tsearch(&wanted, &binaries, compare_binaries));
    if (*slot == &wanted) {
        *slot = allocate(sizeof(wanted));
        **slot = (struct binary){.path = intern_text(file->path),
                                 .build_id = intern_text(file->build_id),
                                 .module = binaries_open(file->path, file->build_id)};
    }
    return *slot;
}

bool symbols_have_binary(const struct module_file *module)
{
    return binary_of(module)->module != NULL;
}

static int compare_functions(const void *a, const void *b)
{
    const struct function *first = a;
    const struct function *second = b;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return first->rank - second->rank;
}

static void list_functions(struct binary *binary)
{
    binary->has_functions = true;
    int count = dwfl_module_getsymtab(binary->module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        const char *name =
            dwfl_module_getsym_info(binary->module, i, &symbol, &address, &section, NULL, NULL);
        int type = name ? GELF_ST_TYPE(symbol.st_info) : STT_NOTYPE;
        if ((type == STT_FUNC || type == STT_GNU_IFUNC) && name[0] && symbol.st_size &&
            section != SHN_UNDEF)
            *APPEND(binary->functions, binary->function_count) = (struct function){
                address, symbol.st_size, name, GELF_ST_BIND(symbol.st_info) != STB_LOCAL};
    }
    if (binary->function_count)
        qsort(binary->functions, binary->function_count, sizeof(struct function),
              compare_functions);
}

/* In a stripped file the nearest symbol is often another function's, so its size must reach. */
static const char *symbol_at(struct binary *binary, uint64_t address)
{
    if (!binary->has_functions)
        list_functions(binary);
    size_t low = 0;
    for (size_t high = binary->function_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (binary->functions[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct function *function = low ? &binary->functions[low - 1] : NULL;
    return function && address - function->start < function->size ? function->name : NULL;
}

/* Clang writes no table of address ranges, and libdw then finds nothing or a neighbour. */
static Dwarf_Die *unit_at(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) == 1)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));) {
        if (dwarf_haspc(unit, address - *bias) == 1)
            return unit;
    }
    return NULL;
}

/* Lists the functions around an address, outermost first. */
static void find_functions(Dwarf_Die *scope, Dwarf_Addr address, int depth, Dwarf_Die **found,
                           size_t *count)
{
    Dwarf_Die child;
    size_t before = *count;
    if (depth == NESTING_LIMIT || dwarf_child(scope, &child) != 0)
        return;
    do {
        int tag = dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        bool is_around =
            (is_function || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, address) == 1;
        if (is_around && is_function)
            *APPEND(*found, *count) = child;
        if (is_around || tag == DW_TAG_namespace)
            find_functions(&child, address, depth + 1, found, count);
    } while (*count == before && dwarf_siblingof(&child, &child) == 0);
}

static const char *name_of_die(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_formstring(dwarf_attr_integrate(die, DW_AT_name, &attribute));
}

static struct source_place call_place(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Word line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (struct source_place){.file = "", .line = UNKNOWN};
    return (struct source_place){.file = file_text(dwarf_filesrc(files, file, NULL, NULL)),
                                 .line = line ? (int64_t)line : UNKNOWN};
}

static struct source_places look_up(struct binary *binary, Dwarf_Addr address)
{
    struct source_places found = {0};
    struct source_place place = {.file = "", .line = UNKNOWN};
    Dwarf_Die *functions = NULL;
    size_t count = 0;
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = unit_at(binary->module, address, &bias);
    if (unit) {
        find_functions(unit, address - bias, 0, &functions, &count);
        Dwarf_Line *line = dwarf_getsrc_die(unit, address - bias);
        int number = 0;
        if (line && dwarf_lineno(line, &number) == 0)
            place = (struct source_place){.file = file_text(dwarf_linesrc(line, NULL, NULL)),
                                          .line = number > 0 ? number : UNKNOWN};
    }
    for (; count > 1; count--) {
        const char *name = name_of_die(&functions[count - 1]);
        place.function = function_text(name ? name : "(inlined)");
        *APPEND(found.places, found.count) = place;
        place = call_place(unit, &functions[count - 1]);
    }
    /* The symbol has the namespace and class even where the debug information leaves them out. */
    const char *name = symbol_at(binary, address);
    name = name || !count ? name : name_of_die(&functions[0]);
    if (name) {
        place.function = function_text(name);
        *APPEND(found.places, found.count) = place;
    }
    free(functions);
    return found;
}

static int compare_answers(const void *a, const void *b)
{
    uint64_t first = ((const struct answer *)a)->offset;
    uint64_t second = ((const struct answer *)b)->offset;
    return (first > second) - (first < second);
}

struct source_places symbols_find(const struct module_file *module, uint64_t offset)
{
    struct binary *binary = binary_of(module);
    if (!binary->module)
        return (struct source_places){0};
    struct answer wanted = {.offset = offset};
    struct answer **slot = need(tsearch(&wanted, &binary->answers, compare_answers));
    if (*slot == &wanted) {
        progress_naming(binary->path);
        *slot = allocate(sizeof(wanted));
        /* A return address is just past the call, which may be the function's last instruction. */
        **slot = (struct answer){offset, look_up(binary, offset - 1)};
    }
    return (*slot)->found;
}
