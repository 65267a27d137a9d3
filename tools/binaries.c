#include "binaries.h"

#include "common.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

static const char **folders;
static size_t folder_count;
/* For libdw: beside the binary, in .debug beside it, and in each folder. */
static char *debug_path;

bool binaries_add_folder(const char *folder)
{
    struct stat status;
    char *absolute =
        stat(folder, &status) == 0 && S_ISDIR(status.st_mode) ? realpath(folder, NULL) : NULL;
    if (!absolute)
        return false;
    *APPEND(folders, folder_count) = absolute;
    char *longer = format_text("%s:%s", debug_path ? debug_path : ":.debug", absolute);
    free(debug_path);
    debug_path = longer;
    return true;
}

static bool has_build_id(Dwfl_Module *module, const char *expected)
{
    const unsigned char *bits;
    GElf_Addr address;
    int length = dwfl_module_build_id(module, &bits, &address);
    char found[80] = "";
    for (int i = 0; i < length; i++)
        TEXT_APPEND(found, "%02x", bits[i]);
    return strcmp(found, expected) == 0;
}

/* Frees the path. */
static Dwfl_Module *try_file(char *path, const char *build_id)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address,
                                             .debuginfo_path = &debug_path};
    struct stat status;
    Dwfl *session =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? dwfl_begin(&callbacks) : NULL;
    Dwfl_Module *module = session ? dwfl_report_elf(session, "", path, -1, 0, true) : NULL;
    free(path);
    if (module && dwfl_report_end(session, NULL, NULL) == 0 && has_build_id(module, build_id))
        return module;
    dwfl_end(session);
    return NULL;
}

/* A debug file has all the names, so it serves without its binary. */
static Dwfl_Module *try_folder(const char *folder, const char *name, const char *build_id)
{
    Dwfl_Module *module = try_file(
        format_text("%s/.build-id/%.2s/%s.debug", folder, build_id, build_id + 2), build_id);
    if (!module)
        module = try_file(format_text("%s/%s.debug", folder, name), build_id);
    return module ? module : try_file(format_text("%s/%s", folder, name), build_id);
}

Dwfl_Module *binaries_open(const char *path, const char *build_id)
{
    static bool is_prepared;
    if (!is_prepared) {
        is_prepared = true;
        /* Without this variable, libdw asks no server for debug files. */
        unsetenv("DEBUGINFOD_URLS");
        binaries_add_folder(SYSTEM_FOLDER);
    }
    if (strlen(build_id) < 4 || build_id[strspn(build_id, "0123456789abcdef")])
        return NULL;
    Dwfl_Module *module = NULL;
    for (size_t i = 0; i < folder_count && !module; i++)
        module = try_folder(folders[i], text_base_name(path), build_id);
    return module ? module : try_file(need(strdup(path)), build_id);
}
