/* The table of wrapped libraries, and their versions as file names give them. */
#include "cuda/libraries.h"

#include "cuda/marks.h"

#include <inttypes.h>
#include <string.h>

static const struct {
    char name[12];
    char id[12];
    enum cuwhy_owner owner;
    char marks[28];
} libraries[LIBRARY_COUNT] = {
    [LIBRARY_DRIVER] = {"driver", "driver", CUWHY_OWNER_PROGRAM, "libcuda.so"},
    [LIBRARY_CUDART] = {"cudart", "cudart", CUWHY_OWNER_PROGRAM, "libcudart. libcudart-"},
    [LIBRARY_CUBLAS] = {"cuBLAS", "cublas", CUWHY_OWNER_CUBLAS, "libcublas. libcublas-"},
    [LIBRARY_CUBLASLT] = {"cuBLASLt", "cublaslt", CUWHY_OWNER_CUBLASLT, "libcublasLt"},
    [LIBRARY_CUDNN] = {"cuDNN", "cudnn", CUWHY_OWNER_CUDNN, "libcudnn"},
    [LIBRARY_NCCL] = {"NCCL", "nccl", CUWHY_OWNER_NCCL, "libnccl.so"},
};

enum cuwhy_owner owner_of_library(enum library library)
{
    return libraries[library].owner;
}

const char *library_name(int64_t library)
{
    return (uint64_t)library < LIBRARY_COUNT ? libraries[library].name : "other";
}

const char *library_id(int64_t library)
{
    return (uint64_t)library < LIBRARY_COUNT ? libraries[library].id : "other";
}

int library_of_path(const char *path)
{
    for (int library = 0; library < LIBRARY_COUNT; library++) {
        if (path_has_mark(path, libraries[library].marks))
            return library;
    }
    return UNKNOWN;
}

int64_t library_version_of_path(const char *path)
{
    const char *at = strstr(text_base_name(path), ".so.");
    if (!at)
        return UNKNOWN;
    at += strlen(".so");
    int64_t parts[3] = {0};
    for (int i = 0; i < 3 && *at == '.'; i++) {
        at++;
        parts[i] = text_read_number(&at);
        if (parts[i] < 0 || parts[i] > 999)
            return UNKNOWN;
    }
    return VERSION(parts[0], parts[1], parts[2]);
}

bool is_driver_release(const char *text)
{
    return text_read_number(&text) >= 100 && *text == '.';
}

const char *driver_release_of_path(const char *path)
{
    const char *at = strstr(text_base_name(path), ".so.");
    return at && is_driver_release(at + strlen(".so.")) ? at + strlen(".so.") : "";
}

struct phrase phrase_version(int64_t version)
{
    struct phrase phrase = {"unknown"};
    if (!KNOWN(version))
        return phrase;
    /* Trailing zeros go, as a bare soname such as libcudart.so.13 tells nothing about them. */
    TEXT_SET(phrase.text, "%" PRId64, version / 1000000);
    if (version % 1000000)
        TEXT_APPEND(phrase.text, ".%" PRId64, version / 1000 % 1000);
    if (version % 1000)
        TEXT_APPEND(phrase.text, ".%" PRId64, version % 1000);
    return phrase;
}

const struct library_file *software_main_file(const struct software_evidence *software,
                                              int64_t library)
{
    for (const struct library_file *at = software->files;
         at < software->files + software->file_count; at++) {
        if (at->library == library && !text_starts_with(text_base_name(at->path), "libcudnn_"))
            return at;
    }
    return NULL;
}
