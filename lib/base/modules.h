/* The loaded programs and libraries, and their symbols, read from their ELF tables. Unlike dlsym,
 * this sees RTLD_LOCAL libraries, leaves dlerror alone and doesn't wait for a dlopen on another
 * thread. Don't call it with the shim's lock held. A module's pointers last until it is unloaded.
 */
#ifndef LIB_BASE_MODULES_H
#define LIB_BASE_MODULES_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct module {
    uintptr_t bias;
    uintptr_t start;
    uintptr_t end;
    const char *path; /* empty for the program itself */
    const ElfW(Phdr) * headers;
    size_t header_count;
};

/* Visits modules in load order until `visit` returns true, and returns whether it did. */
bool modules_each(bool (*visit)(const struct module *module, void *context), void *context);
bool modules_find_address(uintptr_t address, struct module *found);
/* The first module whose file name starts with `prefix`. */
bool modules_find_name(const char *prefix, struct module *found);
/* The first definition of `name` in a module whose file name starts with `prefix`. */
void *modules_find_symbol(const char *prefix, const char *name);
/* Changes whenever a module is unloaded. */
uint64_t modules_unload_count(void);
/* Other modules may lie between start and end: the kernel leaves the loader's gaps unmapped. */
bool module_has_address(const struct module *module, uintptr_t address);
bool module_is_shim(const struct module *module);
/* Differs between two libraries that were loaded at the same address. */
uint64_t module_identity(const struct module *module);

/* Where the module defines `name`, or NULL. With a `version`, a definition under another version
 * doesn't count, as with the loader. */
void *module_symbol(const struct module *module, const char *name, const char *version);
/* Whether the module imports `name`. *version is the one that it asks for, or NULL. */
bool module_imports(const struct module *module, const char *name, const char **version);
/* The word through which the module calls an imported function, or NULL. */
void **module_import_slot(const struct module *module, const char *name);
/* In hexadecimal; empty if it has none. */
void module_build_id(const struct module *module, char *buffer, size_t size);

/* A child that is forked while another thread is in dl_iterate_phdr finds the loader's list locked
 * for good. So forks and our walks, the unwinder's too, take turns. */
void modules_begin_walk(void);
void modules_end_walk(void);
/* As dlopen. A fork waits for it, as a child of a half-done load dies in its own next one. */
void *modules_load(const char *name);
void modules_before_fork(void);
void modules_after_fork(void);
void modules_reset_in_child(void);

#endif
