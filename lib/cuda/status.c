/* Looks up statuses in statuses.def. */
#include "cuda/status.h"

#include "base/text.h"

#include <inttypes.h>

enum numbering {
    NUMBERING_DRIVER,
    NUMBERING_CUDART,
    NUMBERING_OLD_CUDART,
    NUMBERING_CUBLAS,
    NUMBERING_CUDNN,
    NUMBERING_OLD_CUDNN,
    NUMBERING_NCCL,
};

static const char prefixes[][16] = {"CUDA_ERROR_",   "cudaError",     "cudaError", "CUBLAS_STATUS_",
                                    "CUDNN_STATUS_", "CUDNN_STATUS_", "nccl"};

static const struct status {
    uint16_t code;
    uint8_t numbering;
    uint8_t meaning;
    char name[44];
} statuses[] = {
#define ROW(numbering, code, name, meaning) {code, numbering, meaning, name},
#define STATUS(numbering, code, name, meaning) \
    ROW(NUMBERING_##numbering, code, name, STATUS_##meaning)
#define CUDA(code, driver, cudart, meaning)               \
    ROW(NUMBERING_DRIVER, code, driver, STATUS_##meaning) \
    ROW(NUMBERING_CUDART, code, cudart, STATUS_##meaning)
#include "cuda/nccl_statuses.def"
#include "cuda/statuses.def"
#undef CUDA
#undef ROW
#undef STATUS
};

static enum numbering numbering_of(int64_t library, int64_t version, int64_t code)
{
    switch (library) {
    case LIBRARY_CUDART:
        return version > 0 && version < VERSION(10, 1, 0) ? NUMBERING_OLD_CUDART : NUMBERING_CUDART;
    case LIBRARY_CUBLAS:
    case LIBRARY_CUBLASLT:
        return NUMBERING_CUBLAS;
    case LIBRARY_CUDNN:
        /* cuDNN 9 starts at 1001, so the code itself tells which release gave it. */
        return code < 1000 ? NUMBERING_OLD_CUDNN : NUMBERING_CUDNN;
    case LIBRARY_NCCL:
        return NUMBERING_NCCL;
    default:
        return NUMBERING_DRIVER;
    }
}

static const struct status *find(enum numbering numbering, int64_t code)
{
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        if (statuses[i].code == code && statuses[i].numbering == numbering && statuses[i].name[0])
            return &statuses[i];
    }
    return NULL;
}

enum status_class status_classify(int64_t library, int64_t version, int64_t code)
{
    if (code <= 0)
        return STATUS_SUCCESS;
    enum numbering numbering = numbering_of(library, version, code);
    const struct status *status = find(numbering, code);
    /* A newer cuDNN's status belongs to the category of its thousand. */
    if (!status && numbering == NUMBERING_CUDNN)
        status = find(numbering, code / 1000 * 1000);
    return status ? status->meaning : STATUS_OTHER;
}

void status_name(int64_t library, int64_t version, int64_t code, char *buffer, size_t size)
{
    enum numbering numbering = numbering_of(library, version, code);
    const struct status *status = find(numbering, code);
    buffer[0] = '\0';
    if (status)
        text_append(buffer, size, "%s%s", prefixes[numbering], status->name);
    else
        text_append(buffer, size, "status %" PRId64, code);
}

bool status_is_answer(enum status_class meaning, enum purpose purpose)
{
    switch (meaning) {
    case STATUS_SUCCESS:
    case STATUS_PENDING:
    case STATUS_TEARDOWN:
        return true;
    case STATUS_NOT_FOUND:
        return purpose == PURPOSE_LOOKUP || purpose == PURPOSE_PROBE;
    case STATUS_UNSUPPORTED:
    case STATUS_INCOMPATIBLE:
        return purpose == PURPOSE_QUERY || purpose == PURPOSE_PROBE;
    case STATUS_NO_BINARY:
        return purpose == PURPOSE_QUERY;
    case STATUS_BAD_ARGUMENT:
    case STATUS_NOT_STARTED:
        return purpose == PURPOSE_PROBE;
    case STATUS_NO_CONTEXT:
        return purpose == PURPOSE_CLEANUP || purpose == PURPOSE_PROBE;
    default:
        return false;
    }
}
