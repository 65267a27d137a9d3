/* The half of modules.h that reads dynamic symbol tables. */
#include "base/modules.h"

#include <string.h>

#define VERSION_INDEX(entry) ((entry)&0x7fff)
#define VERSION_HIDDEN 0x8000

struct tables {
    const ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash;
    const uint32_t *sysv_hash;
    const ElfW(Versym) * versions;
    const char *defined_versions;
    const char *needed_versions;
};

static uintptr_t dynamic_value(const struct module *module, ElfW(Sxword) tag)
{
    for (size_t i = 0; i < module->header_count; i++) {
        if (module->headers[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = (const ElfW(Dyn) *)(module->bias + module->headers[i].p_vaddr);
        while (entry->d_tag != DT_NULL && entry->d_tag != tag)
            entry++;
        return entry->d_tag == DT_NULL ? 0 : entry->d_un.d_ptr;
    }
    return 0;
}

static const void *dynamic_address(const struct module *module, ElfW(Sxword) tag)
{
    uintptr_t address = dynamic_value(module, tag);
    /* glibc adds the bias to some tags in place, and not to others, nor in the vDSO. */
    if (address && (address < module->start || address >= module->end))
        address += module->bias;
    return address >= module->start && address < module->end ? (const void *)address : NULL;
}

static bool read_tables(const struct module *module, struct tables *tables)
{
    *tables = (struct tables){
        dynamic_address(module, DT_SYMTAB),   dynamic_address(module, DT_STRTAB),
        dynamic_address(module, DT_GNU_HASH), dynamic_address(module, DT_HASH),
        dynamic_address(module, DT_VERSYM),   dynamic_address(module, DT_VERDEF),
        dynamic_address(module, DT_VERNEED),
    };
    return tables->symbols && tables->strings && (tables->gnu_hash || tables->sysv_hash);
}

static const char *defined_version(const struct tables *tables, unsigned index)
{
    for (const char *at = tables->defined_versions; at;) {
        const ElfW(Verdef) *version = (const ElfW(Verdef) *)at;
        if (version->vd_ndx == index && !(version->vd_flags & VER_FLG_BASE))
            return tables->strings + ((const ElfW(Verdaux) *)(at + version->vd_aux))->vda_name;
        at = version->vd_next ? at + version->vd_next : NULL;
    }
    return NULL;
}

static const char *needed_version(const struct tables *tables, unsigned index)
{
    for (const char *at = tables->needed_versions; at;) {
        const ElfW(Verneed) *file = (const ElfW(Verneed) *)at;
        const char *entry = at + file->vn_aux;
        for (unsigned i = 0; i < file->vn_cnt; i++) {
            const ElfW(Vernaux) *version = (const ElfW(Vernaux) *)entry;
            if (VERSION_INDEX(version->vna_other) == index)
                return tables->strings + version->vna_name;
            entry += version->vna_next;
        }
        at = file->vn_next ? at + file->vn_next : NULL;
    }
    return NULL;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name,
                    const char *version)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || strcmp(tables->strings + symbol->st_name, name) != 0)
        return false;
    if (!tables->versions)
        return true;
    const char *defined = defined_version(tables, VERSION_INDEX(tables->versions[index]));
    if (version && defined)
        return strcmp(version, defined) == 0;
    return !(tables->versions[index] & VERSION_HIDDEN);
}

static uint32_t find_by_gnu_hash(const struct tables *tables, const char *name, const char *version)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    const uint32_t *head = tables->gnu_hash;
    const uint32_t *buckets = head + 4 + head[2] * (sizeof(ElfW(Addr)) / 4);
    const uint32_t *chain = buckets + head[0];
    for (uint32_t index = head[0] ? buckets[hash % head[0]] : 0; index; index++) {
        uint32_t entry = chain[index - head[1]];
        if ((entry | 1) == (hash | 1) && defines(tables, index, name, version))
            return index;
        if (entry & 1)
            break;
    }
    return 0;
}

static uint32_t find_by_sysv_hash(const struct tables *tables, const char *name,
                                  const char *version)
{
    uint32_t hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (unsigned char)*at;
        hash = (hash ^ (hash & 0xf0000000) >> 24) & 0x0fffffff;
    }
    const uint32_t *head = tables->sysv_hash;
    const uint32_t *chain = head + 2 + head[0];
    uint32_t index = head[0] ? head[2 + hash % head[0]] : 0;
    while (index && !defines(tables, index, name, version))
        index = chain[index];
    return index;
}

void *module_symbol(const struct module *module, const char *name, const char *version)
{
    struct tables tables;
    if (!read_tables(module, &tables))
        return NULL;
    uint32_t index = tables.gnu_hash ? find_by_gnu_hash(&tables, name, version)
                                     : find_by_sysv_hash(&tables, name, version);
    if (!index)
        return NULL;
    uintptr_t address = module->bias + tables.symbols[index].st_value;
    if (ELF64_ST_TYPE(tables.symbols[index].st_info) == STT_GNU_IFUNC)
        return ((void *(*)(uint64_t))address)(0);
    return (void *)address;
}

bool module_imports(const struct module *module, const char *name, const char **version)
{
    struct tables tables;
    *version = NULL;
    if (!read_tables(module, &tables))
        return false;
    /* A GNU table hashes only definitions, and the imports come before its first symbol. */
    uint32_t count = tables.sysv_hash ? tables.sysv_hash[1] : tables.gnu_hash[1];
    for (uint32_t index = 1; index < count; index++) {
        const ElfW(Sym) *symbol = &tables.symbols[index];
        if (symbol->st_shndx != SHN_UNDEF || strcmp(tables.strings + symbol->st_name, name) != 0)
            continue;
        if (tables.versions)
            *version = needed_version(&tables, VERSION_INDEX(tables.versions[index]));
        return true;
    }
    return false;
}

void **module_import_slot(const struct module *module, const char *name)
{
    static const ElfW(Sxword) lists[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    struct tables tables;
    for (size_t list = 0; list < 2 && read_tables(module, &tables); list++) {
        const ElfW(Rela) *entries = dynamic_address(module, lists[list][0]);
        size_t count = entries ? dynamic_value(module, lists[list][1]) / sizeof(*entries) : 0;
        for (size_t i = 0; i < count; i++) {
            const ElfW(Sym) *symbol = &tables.symbols[ELF64_R_SYM(entries[i].r_info)];
            if (symbol->st_name && strcmp(tables.strings + symbol->st_name, name) == 0)
                return (void **)(module->bias + entries[i].r_offset);
        }
    }
    return NULL;
}
