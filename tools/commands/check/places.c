/* Where copies of the libraries are looked for. */
#include "commands/check/inventory.h"

#include "base/sys.h"
#include "commands/check/child.h"
#include "cuda/names.h"
#include "util/common.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

/* Up to this release, cudart's and cuBLAS's sonames could have a minor number. */
#define LAST_MAJOR_WITH_MINOR 11

extern const ElfW(Ehdr) __ehdr_start;

const char *origin_name(enum origin origin)
{
    static const char *const names[] = {"LD_LIBRARY_PATH", "ld.so.cache", "system", "pip",
                                        "conda",           "toolkit"};
    return names[origin];
}

/* The major version in a name that programs ask the loader for, or else UNKNOWN. */
static int64_t major_of_soname(const char *name, int library)
{
    const char *at = strstr(name, ".so.");
    /* A wheel's private copy, with a hash in its name, competes with no other. */
    if (!at || strchr(name, '-'))
        return UNKNOWN;
    at += strlen(".so.");
    int64_t major = text_read_number(&at);
    if (*at == '.' && major <= LAST_MAJOR_WITH_MINOR &&
        (library == LIBRARY_CUDART || library == LIBRARY_CUBLAS)) {
        at++;
        text_read_number(&at);
    }
    return *at ? UNKNOWN : major;
}

/* The loader passes over these, such as the driver's 32-bit twin. It stops at a damaged file. */
static bool is_for_another_machine(const char *path)
{
    ElfW(Ehdr) header;
    int fd = sys_open(path, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return true;
    bool is_elf = sys_read_at(fd, &header, sizeof(header), 0) == sizeof(header) &&
                  memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    sys_close(fd);
    return is_elf && (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
                      header.e_machine != __ehdr_start.e_machine);
}

static bool is_listed(const struct inventory *inventory, const char *name, const char *real_path)
{
    for (size_t i = 0; i < inventory->count; i++) {
        const struct copy *copy = &inventory->copies[i];
        if (strcmp(copy->real_path, real_path) == 0 &&
            strcmp(text_base_name(copy->path), name) == 0)
            return true;
    }
    return false;
}

static void add_file(struct inventory *inventory, const char *path, enum origin origin)
{
    const char *name = text_base_name(path);
    int library = library_of_path(path);
    int64_t major =
        KNOWN(library) && library != LIBRARY_NCCL ? major_of_soname(name, library) : UNKNOWN;
    char *real_path = KNOWN(major) ? realpath(path, NULL) : NULL;
    if (!real_path || is_for_another_machine(path) || is_listed(inventory, name, real_path))
        return free(real_path);
    char *folder = format_text("%.*s.", (int)(name - path), path);
    char *real_folder = realpath(folder, NULL);
    *APPEND(inventory->copies, inventory->count) = (struct copy){
        .path = need(strdup(path)),
        .real_path = real_path,
        .folder = real_folder ? real_folder : need(strdup(folder)),
        .library = library == LIBRARY_CUBLASLT ? LIBRARY_CUBLAS : library,
        .is_part = library == LIBRARY_CUBLASLT || strchr(name, '_'),
        .major = major,
        .origin = origin,
    };
    free(folder);
}

static void add_folder(struct inventory *inventory, const char *folder, enum origin origin)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = format_text("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/",
                                 entries[i]->d_name);
        add_file(inventory, path, origin);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

static void add_folders_below(struct inventory *inventory, const char *root, const char *pattern,
                              enum origin origin)
{
    if (!root || root[0] != '/')
        return;
    char whole[2 * PATH_MAX] = "";
    for (const char *at = root; *at; at++)
        TEXT_APPEND(whole, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    TEXT_APPEND(whole, "/%s", pattern);
    glob_t found = {0};
    glob(whole, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_folder(inventory, found.gl_pathv[i], origin);
    globfree(&found);
}

static void search_variable(struct inventory *inventory)
{
    const char *value = getenv("LD_LIBRARY_PATH");
    char *list = value && value[0] ? need(strdup(value)) : NULL;
    for (char *rest = list, *folder; (folder = strsep(&rest, ":;"));)
        add_folder(inventory, folder[0] ? folder : ".", ORIGIN_VARIABLE);
    free(list);
}

static void search_cache(struct inventory *inventory)
{
    char *listing = child_output_of((char *[]){"ldconfig", "-p", NULL});
    if (!listing)
        listing = child_output_of((char *[]){"/sbin/ldconfig", "-p", NULL});
    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
        const char *arrow = strstr(line, " => ");
        if (arrow)
            add_file(inventory, arrow + strlen(" => "), ORIGIN_CACHE);
    }
    free(listing);
}

/* The loader's built-in folders differ by distribution, so it is asked. */
static void search_system(struct inventory *inventory)
{
    void *self = dlopen(NULL, RTLD_LAZY);
    Dl_serinfo size;
    if (!self || dlinfo(self, RTLD_DI_SERINFOSIZE, &size) != 0)
        return;
    Dl_serinfo *info = allocate(size.dls_size);
    *info = size;
    if (dlinfo(self, RTLD_DI_SERINFO, info) == 0) {
        const Dl_serpath *paths = info->dls_serpath;
        for (unsigned i = 0; i < info->dls_cnt; i++)
            add_folder(inventory, paths[i].dls_name, ORIGIN_SYSTEM);
    }
    free(info);
}

static void search_pip(struct inventory *inventory)
{
    static const char packages[] = "lib/python3*/site-packages/nvidia/*/lib";
    add_folders_below(inventory, getenv("VIRTUAL_ENV"), packages, ORIGIN_PIP);
    char *listing = child_output_of(
        (char *[]){"python3", "-B", "-c", "import sys; print('\\n'.join(sys.path))", NULL});
    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));)
        add_folders_below(inventory, line, "nvidia/*/lib", ORIGIN_PIP);
    free(listing);
    add_folders_below(inventory, getenv("CONDA_PREFIX"), packages, ORIGIN_PIP);
}

void inventory_search(struct inventory *inventory)
{
    search_variable(inventory);
    search_cache(inventory);
    search_system(inventory);
    search_pip(inventory);
    add_folders_below(inventory, getenv("CONDA_PREFIX"), "lib", ORIGIN_CONDA);
    const char *toolkit = getenv("CUDA_HOME") ? getenv("CUDA_HOME") : getenv("CUDA_PATH");
    add_folders_below(inventory, toolkit ? toolkit : "/usr/local/cuda", "lib*", ORIGIN_TOOLKIT);
}
