#include "base/modules.h"

#include "base/sys.h"
#include "base/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

/* A walk may be waiting for the loader, so a fork waits for it no longer than this. */
#define FORK_DEADLINE_NS SECOND_NS

static atomic_int walks;
static atomic_int forks;

void modules_end_walk(void)
{
    if (--walks == 0 && forks)
        sys_wake(&walks, INT_MAX);
}

void modules_begin_walk(void)
{
    walks++;
    if (!forks)
        return;
    int64_t deadline_ns = sys_now_ns() + FORK_DEADLINE_NS;
    for (int count; (count = forks) && sys_now_ns() < deadline_ns; walks++) {
        modules_end_walk();
        sys_wait_while(&forks, count, deadline_ns);
    }
}

void modules_before_fork(void)
{
    forks++;
    int64_t deadline_ns = sys_now_ns() + FORK_DEADLINE_NS;
    for (int count; (count = walks) > 0 && sys_wait_while(&walks, count, deadline_ns);)
        continue;
}

void modules_after_fork(void)
{
    forks--;
    sys_wake(&forks, INT_MAX);
}

void modules_reset_in_child(void)
{
    walks = forks = 0;
}

void *modules_load(const char *name)
{
    modules_begin_walk();
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    modules_end_walk();
    return handle;
}

struct walk {
    bool (*visit)(const struct module *module, void *context);
    void *context;
};

static int visit_loaded(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct module module = {.bias = info->dlpi_addr,
                            .start = UINTPTR_MAX,
                            .path = info->dlpi_name ? info->dlpi_name : "",
                            .headers = info->dlpi_phdr,
                            .header_count = info->dlpi_phnum};
    for (size_t i = 0; i < module.header_count; i++) {
        uintptr_t start = module.bias + module.headers[i].p_vaddr;
        if (module.headers[i].p_type != PT_LOAD)
            continue;
        if (start < module.start)
            module.start = start;
        if (start + module.headers[i].p_memsz > module.end)
            module.end = start + module.headers[i].p_memsz;
    }
    struct walk *walk = argument;
    return walk->visit(&module, walk->context);
}

bool modules_each(bool (*visit)(const struct module *module, void *context), void *context)
{
    modules_begin_walk();
    bool found = dl_iterate_phdr(visit_loaded, &(struct walk){visit, context}) != 0;
    modules_end_walk();
    return found;
}

struct search {
    uintptr_t address;
    const char *prefix;
    const char *name;
    void *symbol;
    struct module found;
};

bool module_has_address(const struct module *module, uintptr_t address)
{
    if (address < module->start || address >= module->end)
        return false;
    for (size_t i = 0; i < module->header_count; i++) {
        const ElfW(Phdr) *header = &module->headers[i];
        if (header->p_type == PT_LOAD && address - module->bias - header->p_vaddr < header->p_memsz)
            return true;
    }
    return false;
}

static bool has_address(const struct module *module, void *context)
{
    struct search *search = context;
    search->found = *module;
    return module_has_address(module, search->address);
}

static bool has_name(const struct module *module, void *context)
{
    struct search *search = context;
    search->found = *module;
    if (!text_starts_with(text_base_name(module->path), search->prefix) || module_is_shim(module))
        return false;
    if (search->name)
        search->symbol = module_symbol(module, search->name, NULL);
    return !search->name || search->symbol;
}

bool modules_find_address(uintptr_t address, struct module *found)
{
    struct search search = {.address = address};
    bool exists = modules_each(has_address, &search);
    *found = search.found;
    return exists;
}

bool modules_find_name(const char *prefix, struct module *found)
{
    struct search search = {.prefix = prefix};
    bool exists = modules_each(has_name, &search);
    *found = search.found;
    return exists;
}

void *modules_find_symbol(const char *prefix, const char *name)
{
    struct search search = {.prefix = prefix, .name = name};
    modules_each(has_name, &search);
    return search.symbol;
}

static int read_unload_count(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = info->dlpi_subs;
    return 1;
}

uint64_t modules_unload_count(void)
{
    uint64_t count = 0;
    modules_begin_walk();
    dl_iterate_phdr(read_unload_count, &count);
    modules_end_walk();
    return count;
}

bool module_is_shim(const struct module *module)
{
    uintptr_t here = (uintptr_t)visit_loaded;
    return here >= module->start && here < module->end;
}

uint64_t module_identity(const struct module *module)
{
    return text_hash(hash_mix(module->start, module->end), module->path);
}

void module_build_id(const struct module *module, char *buffer, size_t size)
{
    buffer[0] = '\0';
    for (size_t i = 0; i < module->header_count; i++) {
        const ElfW(Phdr) *header = &module->headers[i];
        if (header->p_type != PT_NOTE)
            continue;
        const unsigned char *notes = (const unsigned char *)(module->bias + header->p_vaddr);
        size_t mask = header->p_align == 8 ? 7 : 3;
        for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= header->p_memsz;) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
            size_t body = (at + sizeof(*note) + note->n_namesz + mask) & ~mask;
            if (body + note->n_descsz > header->p_memsz)
                break;
            if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
                memcmp(note + 1, "GNU", 4) == 0) {
                for (size_t byte = 0; byte < note->n_descsz; byte++)
                    text_append(buffer, size, "%02x", notes[body + byte]);
                return;
            }
            at = (body + note->n_descsz + mask) & ~mask;
        }
    }
}
