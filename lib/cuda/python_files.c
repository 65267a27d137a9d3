/* Tells a framework's Python files from other packages' and from the user's. */
#include "cuda/python_files.h"

#include "cuda/frameworks/framework.h"

#include <string.h>

/* The path from the package's own folder on, or NULL if the file was not installed. */
static const char *installed_part(const char *path)
{
    const char *folder = strstr(path, "/site-packages/");
    folder = folder ? folder : strstr(path, "/dist-packages/");
    return folder ? strchr(folder + 1, '/') + 1 : NULL;
}

static const struct python_package *find_package(const char *installed)
{
    EACH_FRAMEWORK (framework) {
        for (size_t i = 0; i < COUNT_OF(framework->packages); i++) {
            const struct python_package *package = &framework->packages[i];
            if (package->folder[0] && text_starts_with(installed, package->folder))
                return package;
        }
    }
    return NULL;
}

static bool is_generated(const char *path)
{
    EACH_FRAMEWORK (framework) {
        if (framework->is_generated_file && framework->is_generated_file(path))
            return true;
    }
    return false;
}

static bool is_standard_library(const char *path)
{
    return strstr(path, "/lib/python3") || strstr(path, "/lib64/python3") ||
           text_starts_with(path, "<frozen ");
}

bool python_code_lasts(const char *path, const char *function)
{
    bool is_file = path[0] != '<' || text_starts_with(path, "<frozen ");
    return is_file && (installed_part(path) || is_standard_library(path)) &&
           strcmp(function, "<module>") != 0;
}

enum python_file python_file_sort(const char *path)
{
    const char *installed = installed_part(path);
    if (!installed)
        return is_standard_library(path) || is_generated(path) ? PYTHON_FRAMEWORK : PYTHON_USER;
    /* NumPy calls no CUDA itself, but frameworks' arrays pass through its functions. */
    return find_package(installed) || text_starts_with(installed, "numpy/") ? PYTHON_FRAMEWORK
                                                                            : PYTHON_PACKAGE;
}

const char *python_package_name(const char *path)
{
    for (const char *at = path; (at = strstr(at, "-packages/")); at++) {
        const struct python_package *package = find_package(strchr(at, '/') + 1);
        if (package && package->shown_as[0])
            return package->shown_as;
    }
    return NULL;
}
