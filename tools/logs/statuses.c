/* Statuses in a log: by name, or in the words of cudaGetErrorString and its like. */
#include "logs/match.h"

#include <string.h>

/* cuDNN 9 numbers its failures above all of the driver's, so the number alone tells which it is. */
#define FIRST_CUDNN_9_CODE 1000

enum family {
    FAMILY_DRIVER,
    FAMILY_CUDART,
    FAMILY_OLD_CUDART = FAMILY_CUDART,
    FAMILY_CUBLAS,
    FAMILY_CUDNN,
    FAMILY_OLD_CUDNN = FAMILY_CUDNN,
};

static const char *const prefixes[] = {"CUDA_ERROR_", "cudaError", "CUBLAS_STATUS_",
                                       "CUDNN_STATUS_"};

static const struct row {
    enum family family;
    enum status_class meaning;
    const char *name;
    int code;
} rows[] = {
#define STATUS(family, code, name, meaning)   \
    {FAMILY_##family, STATUS_##meaning, name, \
     FAMILY_##family == FAMILY_CUDNN && (code) >= FIRST_CUDNN_9_CODE ? (code) : 0},
#define CUDA(code, driver, cudart, meaning)          \
    {FAMILY_DRIVER, STATUS_##meaning, driver, code}, \
        {FAMILY_CUDART, STATUS_##meaning, cudart, code},
#include "cuda/statuses.def"
#undef CUDA
#undef STATUS
};

static const struct {
    const char *words;
    const char *name;
} wordings[] = {
    {"out of memory", "cudaErrorMemoryAllocation"},
    {"initialization error", "cudaErrorInitializationError"},
    {"invalid argument", "cudaErrorInvalidValue"},
    {"invalid configuration argument", "cudaErrorInvalidConfiguration"},
    {"invalid device ordinal", "cudaErrorInvalidDevice"},
    {"invalid device function", "cudaErrorInvalidDeviceFunction"},
    {"invalid resource handle", "cudaErrorInvalidResourceHandle"},
    {"no CUDA-capable device is detected", "cudaErrorNoDevice"},
    {"no kernel image is available", "cudaErrorNoKernelImageForDevice"},
    {"CUDA driver version is insufficient", "cudaErrorInsufficientDriver"},
    {"CUDA driver is a stub library", "cudaErrorStubLibrary"},
    {"the provided PTX was compiled with an unsupported", "cudaErrorUnsupportedPtxVersion"},
    {"system has unsupported display driver", "cudaErrorSystemDriverMismatch"},
    {"forward compatibility was attempted", "cudaErrorCompatNotSupportedOnDevice"},
    {"all CUDA-capable devices are busy", "cudaErrorDevicesUnavailable"},
    {"CUDA-capable device(s) is/are busy", "cudaErrorDevicesUnavailable"},
    {"device-side assert triggered", "cudaErrorAssert"},
    {"an illegal memory access was encountered", "cudaErrorIllegalAddress"},
    {"an illegal instruction was encountered", "cudaErrorIllegalInstruction"},
    {"misaligned address", "cudaErrorMisalignedAddress"},
    {"unspecified launch failure", "cudaErrorLaunchFailure"},
    {"the launch timed out", "cudaErrorLaunchTimeout"},
    {"too many resources requested for launch", "cudaErrorLaunchOutOfResources"},
    {"uncorrectable ECC error", "cudaErrorECCUncorrectable"},
    {"uncorrectable NVLink error", "cudaErrorNvlinkUncorrectable"},
    {"operation not permitted when stream is capturing", "cudaErrorStreamCaptureUnsupported"},
    {"operation failed due to a previous error during capture",
     "cudaErrorStreamCaptureInvalidated"},
    {"operation not supported", "cudaErrorNotSupported"},
    {"OS call failed", "cudaErrorOperatingSystem"},
    {"system not yet initialized", "cudaErrorSystemNotReady"},
    {"system not yet ready", "cudaErrorSystemNotReady"},
    {"MPS client failed to connect", "cudaErrorMpsConnectionFailed"},
    {"the remote procedural call between the MPS", "cudaErrorMpsRpcFailure"},
    {"MPS server is not ready", "cudaErrorMpsServerNotReady"},
    {"the hardware resources required to create MPS", "cudaErrorMpsMaxClientsReached"},
    {"the hardware resources required to support device connections",
     "cudaErrorMpsMaxConnectionsReached"},
    {"PTX JIT compiler library not found", "cudaErrorJitCompilerNotFound"},
    {"a PTX JIT compilation failed", "cudaErrorInvalidPtx"},
    {"device kernel image is invalid", "cudaErrorInvalidKernelImage"},
    {"named symbol not found", "cudaErrorSymbolNotFound"},
    {"API call is not supported in the installed CUDA driver", "cudaErrorCallRequiresNewerDriver"},
    {"exclusive-thread device already in use", "cudaErrorDeviceAlreadyInUse"},
    {"invalid device context", "cudaErrorDeviceUninitialized"},
    {"unknown error", "cudaErrorUnknown"},
    {"the resource allocation failed", "CUBLAS_STATUS_ALLOC_FAILED"},
    {"resource allocation failed", "CUBLAS_STATUS_ALLOC_FAILED"},
    {"the library was not initialized", "CUBLAS_STATUS_NOT_INITIALIZED"},
    {"library not initialized", "CUBLAS_STATUS_NOT_INITIALIZED"},
    {"the GPU program failed to execute", "CUBLAS_STATUS_EXECUTION_FAILED"},
};

/* All names and wordings form one tree of their folded characters. Its first nodes are the roots,
 * one for each initial. */
enum {
    ROOT_COUNT = 128,
    LONGEST_STATUS = 80,
    OPENING_LENGTH = 8, /* no status is shorter */
    OPENING_BITS = 13,
};

static struct node {
    char character;
    uint16_t child; /* these three are 0 for none */
    uint16_t sibling;
    uint16_t row; /* of the status that ends here, counted from 1 */
} nodes[ROOT_COUNT + (COUNT_OF(rows) + COUNT_OF(wordings)) * LONGEST_STATUS];
_Static_assert(COUNT_OF(nodes) <= UINT16_MAX, "nodes name each other in 16 bits");
static size_t node_count;
/* A gap is searched by a hash of each status's first characters, as the tree is too slow for it. */
static bool openings[1 << OPENING_BITS];

static size_t hash_of(uint64_t opening)
{
    return opening * HASH_FACTOR >> (64 - OPENING_BITS);
}

static size_t child_of(size_t parent, char character)
{
    size_t node = parent ? nodes[parent].child : (size_t)character;
    while (parent && node && nodes[node].character != character)
        node = nodes[node].sibling;
    return node;
}

/* Returns the node at which the words end. */
static size_t add_words(size_t node, const char *words)
{
    for (; *words; words++) {
        char character = match_fold(*words);
        if (character && !child_of(node, character)) {
            nodes[node_count] = (struct node){character, .sibling = nodes[node].child};
            nodes[node].child = node_count++;
        }
        node = character ? child_of(node, character) : node;
    }
    return node;
}

static void add_openings(size_t node, uint64_t opening, int length)
{
    if (length == OPENING_LENGTH) {
        openings[hash_of(opening)] = true;
        return;
    }
    for (size_t child = nodes[node].child; child; child = nodes[child].sibling)
        add_openings(child, opening << 8 | nodes[child].character, length + 1);
}

static void plant_tree(void)
{
    node_count = ROOT_COUNT;
    /* Backwards, so that of two rows with one name the first stays. */
    for (size_t i = COUNT_OF(rows); i-- > 0;) {
        if (rows[i].name[0])
            nodes[add_words(add_words(0, prefixes[rows[i].family]), rows[i].name)].row = i + 1;
    }
    for (size_t i = 0; i < COUNT_OF(wordings); i++)
        nodes[add_words(0, wordings[i].words)].row = nodes[add_words(0, wordings[i].name)].row;
    for (size_t root = 1; root < ROOT_COUNT; root++)
        add_openings(root, root, 1);
}

static struct named_status status_of_row(const struct row *row)
{
    return (struct named_status){prefixes[row->family], row->name, row->meaning, row->code};
}

/* The longest name wins, as cuDNN 9's extend the old ones. */
const char *match_status(struct span text, struct named_status *status)
{
    if (!node_count)
        plant_tree();
    const char *end = NULL;
    for (size_t node = 0; text.at < text.end;) {
        char character = match_fold(*text.at++);
        if (!character)
            continue;
        if (!(node = child_of(node, character)))
            break;
        if (nodes[node].row) {
            *status = status_of_row(&rows[nodes[node].row - 1]);
            end = text.at;
        }
    }
    return end;
}

const char *match_find_status(struct span text, const char *last)
{
    if (!node_count)
        plant_tree();
    uint64_t opening = 0;
    int beyond = 0;
    for (const char *at = text.at; at < text.end && beyond < OPENING_LENGTH - 1; at++) {
        if (!match_fold(*at))
            continue;
        opening = opening << 8 | match_fold(*at);
        beyond += at >= last;
        if (openings[hash_of(opening)])
            return match_back((struct span){text.at, at + 1}, OPENING_LENGTH);
    }
    return last;
}

bool match_code(int64_t code, struct named_status *status)
{
    for (const struct row *row = rows; code > 0 && row < rows + COUNT_OF(rows); row++) {
        if (row->code == code && row->family == FAMILY_CUDART && row->name[0]) {
            *status = status_of_row(row);
            return true;
        }
    }
    return false;
}
