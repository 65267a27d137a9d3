/* The driver, the kernel module, the libraries and the program. */
#include "commands/diff/diff.h"

#include "cuda/libraries.h"
#include "cuda/names.h"

#include <string.h>

static void compare_known(struct diff *diff, struct change change)
{
    if (change.good[0] && change.bad[0])
        diff_add(diff, change);
}

static void compare_driver(struct diff *diff)
{
    const struct software_evidence *good = diff->good.process->software;
    const struct software_evidence *bad = diff->bad.process->software;
    char remark[160] = "";
    bool is_newer =
        text_keyed_number(bad->driver_version, "") > text_keyed_number(bad->kernel_version, "");
    if (is_driver_release(bad->driver_version) && bad->kernel_version[0] &&
        strcmp(bad->driver_version, bad->kernel_version) != 0)
        TEXT_SET(remark, "libcuda is now %s and the kernel module %s: %s", bad->driver_version,
                 bad->kernel_version,
                 is_newer ? "only a forward-compatibility libcuda may be the newer"
                          : "they must be the same");
    compare_known(diff, (struct change){TOPIC_DRIVER, "driver", good->driver_version,
                                        bad->driver_version, remark, TRAIT_DRIVER, .size = 2});
    compare_known(diff, (struct change){TOPIC_KERNEL, "kernel module", good->kernel_version,
                                        bad->kernel_version, remark, .causes = TRAIT_DRIVER});
    if (good->cuda_version > 0 && bad->cuda_version > 0)
        diff_add(diff,
                 (struct change){TOPIC_DRIVER, "the driver's CUDA version",
                                 VERSION_TEXT(good->cuda_version), VERSION_TEXT(bad->cuda_version),
                                 .causes = TRAIT_DRIVER, .size = 1});
}

/* "libcudnn_ops" of libcudnn_ops.so.9, and "libcudart" of a wheel's libcudart-1b201d85.so.10.1. */
static size_t stem_length(const char *path)
{
    return strcspn(text_base_name(path), ".-");
}

/* With two releases of a library in one process, the same path is the better match. */
static const struct library_file *file_like(const struct software_evidence *software,
                                            const struct library_file *wanted)
{
    const struct library_file *like = NULL;
    size_t length = stem_length(wanted->path);
    for (int64_t i = 0; i < software->file_count; i++) {
        const struct library_file *file = &software->files[i];
        if (strcmp(file->path, wanted->path) == 0)
            return file;
        if (!like && stem_length(file->path) == length &&
            strncmp(text_base_name(file->path), text_base_name(wanted->path), length) == 0)
            like = file;
    }
    return like;
}

/* A library that was never called is known only by the major version in its name. */
static bool versions_differ(int64_t one, int64_t other)
{
    const int64_t major = VERSION(1, 0, 0);
    if (!KNOWN(one) || !KNOWN(other))
        return false;
    return one % major && other % major ? one != other : one / major != other / major;
}

static const char *describe_file(const struct library_file *file, char *buffer, size_t size)
{
    if (!file)
        return NULL;
    text_copy(buffer, size, KNOWN(file->version) ? VERSION_TEXT(file->version) : "");
    text_join(buffer, size, ", ", "%s", file->path);
    return buffer;
}

/* Libraries are loaded as they are needed, and a run that fails needs fewer. */
static bool is_missed(const struct diff *diff, const struct library_file *file)
{
    if (!diff->bad.failure)
        return false;
    enum cause cause = diff->bad.process->root->cause;
    if (file->library == LIBRARY_DRIVER)
        return cause == CAUSE_NO_DEVICE;
    return diff->bad.failure->call.library == file->library && cause == CAUSE_LIBRARY_MISSING;
}

static void add_library(struct diff *diff, const struct library_file *good,
                        const struct library_file *bad)
{
    const struct library_file *either = bad ? bad : good;
    bool is_driver = either->library == LIBRARY_DRIVER;
    bool new_version = good && bad && versions_differ(good->version, bad->version);
    if (good && bad && !new_version && strcmp(good->path, bad->path) == 0)
        return;
    char item[64];
    char texts[2][320];
    TEXT_SET(item, "%.*s", (int)stem_length(either->path), text_base_name(either->path));
    struct change change = {is_driver ? TOPIC_DRIVER : TOPIC_LIBRARY,
                            item,
                            describe_file(good, texts[0], sizeof(texts[0])),
                            describe_file(bad, texts[1], sizeof(texts[1])),
                            .causes = is_driver ? TRAIT_DRIVER | SET_OF(CAUSE_NO_DEVICE)
                                                : TRAIT_LIBRARIES,
                            .size = new_version - !(good && bad)};
    if (!bad && !is_missed(diff, good)) {
        change.causes = HARMLESS;
        change.remark = "BAD may have ended before it needed this";
    }
    diff_add(diff, change);
}

static void compare_libraries(struct diff *diff)
{
    const struct software_evidence *good = diff->good.process->software;
    const struct software_evidence *bad = diff->bad.process->software;
    for (int64_t i = 0; good->file_count && i < bad->file_count; i++)
        add_library(diff, file_like(good, &bad->files[i]), &bad->files[i]);
    for (int64_t i = 0; bad->file_count && i < good->file_count; i++) {
        if (!file_like(bad, &good->files[i]))
            add_library(diff, &good->files[i], NULL);
    }
}

/* A file that was replaced in place may keep its name and tell no version. */
static void compare_builds(struct diff *diff, const struct module_file *good,
                           const struct module_file *bad)
{
    int library = library_of_path(bad->path);
    char texts[2][32];
    TEXT_SET(texts[0], "build %.12s", good->build_id);
    TEXT_SET(texts[1], "build %.12s", bad->build_id);
    struct change change = {
        TOPIC_PROGRAM,        bad->path, texts[0], texts[1], "the file was replaced",
        .causes = UNSPECIFIC, .size = -1};
    if (KNOWN(library)) {
        change.topic = library == LIBRARY_DRIVER ? TOPIC_DRIVER : TOPIC_LIBRARY;
        change.causes = library == LIBRARY_DRIVER ? TRAIT_DRIVER : TRAIT_LIBRARIES;
    }
    if (good->build_id[0] && bad->build_id[0])
        diff_add(diff, change);
}

void compare_software(struct diff *diff)
{
    const struct process *good = diff->good.process;
    const struct process *bad = diff->bad.process;
    compare_driver(diff);
    compare_libraries(diff);
    compare_known(diff, (struct change){TOPIC_PROGRAM, "command", good->record.command,
                                        bad->record.command, .causes = UNSPECIFIC});
    for (size_t b = 0; b < bad->module_count; b++) {
        for (size_t g = 0; g < good->module_count; g++) {
            if (strcmp(good->modules[g].path, bad->modules[b].path) == 0)
                compare_builds(diff, &good->modules[g], &bad->modules[b]);
        }
    }
}
