#include "track/software.h"

#include "base/modules.h"
#include "core/driver.h"
#include "core/lock.h"
#include "cuda/names.h"
#include "trace/loss.h"
#include "trace/writer.h"

#include <stdatomic.h>
#include <unistd.h>

#define LINK_LIMIT 4

static atomic_uint observed;
static atomic_uint recorded;

struct survey {
    struct software_evidence *software;
    struct module modules[LIBRARY_FILE_LIMIT];
    bool has_dropped;
};

void software_follow_links(const char *path, char *target, size_t size)
{
    text_copy(target, size, path);
    char link[256];
    ssize_t length;
    for (int i = 0; i < LINK_LIMIT && (length = readlink(target, link, sizeof(link) - 1)) > 0;
         i++) {
        link[length] = '\0';
        target[link[0] == '/' ? 0 : text_base_name(target) - target] = '\0';
        text_append(target, size, "%s", link);
    }
}

/* The library with the most files gives up its last, so that every library keeps its first. */
static void make_room(struct survey *survey)
{
    struct software_evidence *software = survey->software;
    int counts[LIBRARY_COUNT] = {0};
    int64_t last = 0;
    for (int64_t i = 0; i < software->file_count; i++) {
        if (++counts[software->files[i].library] >= counts[software->files[last].library])
            last = i;
    }
    size_t later = --software->file_count - last;
    memmove(&software->files[last], &software->files[last + 1], later * sizeof(software->files[0]));
    memmove(&survey->modules[last], &survey->modules[last + 1], later * sizeof(survey->modules[0]));
    survey->has_dropped = true;
}

static bool add_module(const struct module *module, void *context)
{
    struct survey *survey = context;
    struct software_evidence *software = survey->software;
    int library = library_of_path(module->path);
    if (!KNOWN(library)) {
        software->frameworks |= INT64_C(1) << owner_of_path(module->path);
    } else {
        if (software->file_count == LIBRARY_FILE_LIMIT)
            make_room(survey);
        survey->modules[software->file_count] = *module;
        struct library_file *file = &software->files[software->file_count++];
        file->library = library;
        TEXT_COPY(file->path, module->path);
    }
    return false;
}

static int64_t ask_version(const struct module *module, int64_t library)
{
    static const char getters[LIBRARY_COUNT][24] = {
        [LIBRARY_CUBLAS] = "cublasGetProperty", [LIBRARY_CUBLASLT] = "cublasLtGetProperty"};
    if (library == LIBRARY_CUDNN) {
        size_t (*get)(void) = module_symbol(module, "cudnnGetVersion", NULL);
        int64_t packed = get ? (int64_t)get() : 0;
        int64_t major_unit = packed >= 90000 ? 10000 : 1000;
        return packed ? VERSION(packed / major_unit, packed % major_unit / 100, packed % 100)
                      : UNKNOWN;
    }
    if (library == LIBRARY_NCCL) {
        int (*get)(int *) = module_symbol(module, "ncclGetVersion", NULL);
        int packed = 0;
        int64_t major_unit = get && get(&packed) == 0 && packed >= 20900 ? 10000 : 1000;
        return packed ? VERSION(packed / major_unit, packed % major_unit / 100, packed % 100)
                      : UNKNOWN;
    }
    int (*get)(int, int *) =
        getters[library][0] ? module_symbol(module, getters[library], NULL) : NULL;
    int parts[3];
    if (!get || get(0, &parts[0]) || get(1, &parts[1]) || get(2, &parts[2]))
        return UNKNOWN;
    return VERSION(parts[0], parts[1], parts[2]);
}

static void find_version(struct software_evidence *software, struct library_file *file,
                         const struct module *module, bool may_ask)
{
    char target[512];
    software_follow_links(file->path, target, sizeof(target));
    if (file->library == LIBRARY_DRIVER) {
        if (!software->driver_version[0])
            TEXT_COPY(software->driver_version, driver_release_of_path(target));
        file->version = UNKNOWN;
        return;
    }
    bool ask = may_ask && software->observed >> file->library & 1;
    file->version = ask ? ask_version(module, file->library) : UNKNOWN;
    if (!KNOWN(file->version))
        file->version =
            max_of(library_version_of_path(target), library_version_of_path(file->path));
}

void software_gather(struct software_evidence *software, bool may_ask)
{
    fields_clear(software_fields, software);
    software->observed = observed;
    software->frameworks = 0;
    struct survey survey = {.software = software};
    modules_each(add_module, &survey);
    if (survey.has_dropped)
        loss_note(LOSS_LIBRARIES);
    for (int64_t i = 0; i < software->file_count; i++)
        find_version(software, &software->files[i], &survey.modules[i], may_ask);
    int version = may_ask ? driver_version() : 0;
    if (version)
        software->cuda_version = VERSION(version / 1000, version % 1000 / 10, 0);
    gather_kernel_module(software);
}

void software_record(bool may_ask)
{
    static struct software_evidence software;
    static atomic_bool busy;
    if (atomic_exchange(&busy, true))
        return;
    software_gather(&software, may_ask);
    lock_acquire();
    trace_write_record(CUWHY_RECORD_LIBRARIES, &software);
    lock_release();
    recorded = software.observed;
    busy = false;
}

void software_observe(enum library library, bool outside_cuda)
{
    if (!(observed >> library & 1))
        observed |= 1U << library;
    if (outside_cuda && recorded != observed)
        software_record(true);
}

void software_reset_in_child(void)
{
    observed = recorded = 0;
}
