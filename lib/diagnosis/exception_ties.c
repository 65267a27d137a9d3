#include "diagnosis/exception_ties.h"

#include "cuda/owners.h"
#include "diagnosis/rules.h"

#include <string.h>

/* What checks a status, and raises, stands this near to its call. */
#define CHECK_LINES 2
/* PyTorch tells of the segment that it wanted, which for a small tensor is this large. */
#define SIZE_ROUNDING_BYTES (20 * MIB)

static const char mistakes[][20] = {
    "KeyError",      "IndexError",          "AttributeError",    "NameError",
    "TypeError",     "UnboundLocalError",   "ZeroDivisionError", "FileNotFoundError",
    "StopIteration", "ModuleNotFoundError",
};

/* Looked for in the type and the message, in any case unless they have a capital. */
static const struct {
    char text[28];
    unsigned words;
} phrases[] = {
    {"out of memory", WORDS_MEMORY},
    {"outofmemory", WORDS_MEMORY},
    {"out_of_memory", WORDS_MEMORY},
    {"RESOURCE_EXHAUSTED", WORDS_MEMORY},
    {"ResourceExhausted", WORDS_MEMORY},
    {"ALLOC_FAILED", WORDS_MEMORY},
    {"MemoryAllocation", WORDS_MEMORY},
    {"failed to allocate", WORDS_MEMORY},
    {"OOM when", WORDS_MEMORY},
    {"No executable batch size", WORDS_MEMORY},

    {"cuda error", WORDS_STATUS},
    {"cuda_error", WORDS_STATUS},
    {"cudaError", WORDS_STATUS},
    {"cuda failure", WORDS_STATUS},
    {"CUDARuntimeError", WORDS_STATUS},
    {"CUDADriverError", WORDS_STATUS},
    {"CudaAPIError", WORDS_STATUS},
    {"AcceleratorError", WORDS_STATUS},
    {"CUBLAS_STATUS", WORDS_STATUS},
    {"CUDNN_STATUS", WORDS_STATUS},
    {"CUDNN_BACKEND", WORDS_STATUS},
    {"cudnn error", WORDS_STATUS},
    {"Error [CUDA]", WORDS_STATUS},

    /* What frameworks say in place of a library's status. */
    {"CUDA", WORDS_CUDA},
    {"GPU", WORDS_CUDA},
    {"cudnn", WORDS_CUDA},
    {"cublas", WORDS_CUDA},
    {"DNN ", WORDS_CUDA},
    {"BLAS", WORDS_CUDA},
    {"Blas ", WORDS_CUDA},
    {"convolution algorithm", WORDS_CUDA},
    {"No algorithm worked", WORDS_CUDA},
    {"unable to find an engine", WORDS_CUDA},
    {"Dst tensor is not init", WORDS_CUDA},
    {"XlaRuntimeError", WORDS_CUDA},
    {"JaxRuntimeError", WORDS_CUDA},
    {"cuda", WORDS_DEVICE},
    {"gpu", WORDS_DEVICE},
    {"nvidia", WORDS_DEVICE},

    {"nccl error", WORDS_PEER},
    {"NCCL communicator", WORDS_PEER},
    {"ncclRemoteError", WORDS_PEER},
    {"ncclSystemError", WORDS_PEER},
    {"collective operation time", WORDS_PEER},
    {"DistBackendError", WORDS_PEER},
    {"DistNetworkError", WORDS_PEER},
    {"DistStoreError", WORDS_PEER},
    {"gloo/transport", WORDS_PEER},
    {"Connection closed by peer", WORDS_PEER},

    {"ChildFailedError", WORDS_CHILD},
    {"ProcessRaisedException", WORDS_CHILD},
    {"ProcessExitedException", WORDS_CHILD},
    {"BrokenProcessPool", WORDS_CHILD},
    {"CalledProcessError", WORDS_CHILD},
    {"DataLoader worker (pid", WORDS_CHILD},
    {"worker died", WORDS_CHILD},
    {"worker failed", WORDS_CHILD},
    {"root cause above", WORDS_CHILD},

    {"nvcc", WORDS_TOOL},
    {"ptxas", WORDS_TOOL},
    {"libdevice", WORDS_TOOL},
    {"libcu", WORDS_TOOL},
    {"libnv", WORDS_TOOL},
    {"nccl", WORDS_TOOL},
    {"tensorrt", WORDS_TOOL},
    {"nvenc", WORDS_TOOL},
    {"memory", WORDS_TOOL},
    {"kv cache", WORDS_TOOL},
    {"open files", WORDS_TOOL},
};

static bool has_capital(const char *text)
{
    while (*text && (*text < 'A' || *text > 'Z'))
        text++;
    return *text;
}

/* Not strcasestr(), which depends on the program's locale. */
static bool has_phrase(const char *text, const char *phrase)
{
    if (has_capital(phrase))
        return strstr(text, phrase);
    for (; *text; text++) {
        size_t i = 0;
        while (phrase[i] &&
               (text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]) == phrase[i])
            i++;
        if (!phrase[i])
            return true;
    }
    return false;
}

unsigned exception_words(const struct exception *exception)
{
    /* torchrun's agent raises the second from its handler of SIGTERM. */
    if (strcmp(exception->type, "KeyboardInterrupt") == 0 ||
        text_ends_with(exception->type, "SignalException"))
        return WORDS_INTERRUPT;
    unsigned words = 0;
    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        if (has_phrase(exception->type, phrases[i].text) ||
            has_phrase(exception->message, phrases[i].text))
            words |= phrases[i].words;
    }
    /* The words of a system call's error are those of a file's name: /data/gpu_runs. */
    if (text_starts_with(exception->message, "[Errno ") &&
        !strstr(exception->message, "/dev/nvidia"))
        words &= ~(WORDS_CUDA | WORDS_DEVICE);
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        if (strcmp(exception->type, mistakes[i]) == 0)
            return WORDS_MISTAKE | (words & WORDS_TOOL);
    }
    return words;
}

/* From "train.py:58 in evaluate". */
static struct line_key key_of(const struct site *site)
{
    const char *colon = site->is_python > 0 ? strchr(site->where, ':') : NULL;
    if (!colon)
        return (struct line_key){0};
    uint64_t file = 0;
    for (const char *at = site->where; at < colon; at++)
        file = hash_mix(file, (unsigned char)*at);
    const char *rest = colon + 1;
    int64_t number = text_read_number(&rest);
    return (struct line_key){text_hash(file, rest) | 1, number};
}

/* A caching allocator asks cudaMalloc for one tensor at a time. Others ask for pages or regions. */
static bool is_for_tensor(const struct evidence *evidence)
{
    return evidence->trigger == TRIGGER_POOL ||
           (text_starts_with(evidence->call.name, "cudaMalloc") &&
            evidence->call.purpose == PURPOSE_DEVICE_MEMORY &&
            owner_allocator(evidence->site.owner) == ALLOCATOR_CACHING);
}

struct failure_summary failure_summarize(const struct evidence *evidence)
{
    struct facts facts = facts_of(evidence);
    struct failure_summary summary = {
        .line = key_of(&evidence->site),
        .tensor_bytes = is_for_tensor(evidence) ? evidence->call.bytes : 0,
        .is_out_of_memory = facts.out_of_memory,
        .is_start =
            facts.start_meaning != STATUS_SUCCESS || evidence->call.purpose == PURPOSE_START,
        .is_probe = call_probes_devices(evidence->call.name),
        .is_collective = text_starts_with(evidence->call.name, "nccl"),
    };
    TEXT_COPY(summary.call, evidence->call.name);
    return summary;
}

static int64_t count_lines_below(const struct failure_summary *failure, const struct site *site)
{
    struct line_key line = key_of(site);
    return line.function && line.function == failure->line.function
               ? line.number - failure->line.number
               : UNKNOWN;
}

bool failure_is_checked_at(const struct failure_summary *failure, const struct site *site)
{
    int64_t lines_below = count_lines_below(failure, site);
    return lines_below >= 0 && lines_below <= CHECK_LINES;
}

/* "1.38 GiB", "1.38GiB" or "1,480,589,312 bytes". Negative for anything else. */
static double read_size(const char *text)
{
    static const char units[][6] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double size = text_read_decimal(&text);
    while (size >= 0 && text[0] == ',' && strspn(text + 1, "0123456789") == 3) {
        text++;
        size = size * 1000 + (double)text_read_number(&text);
    }
    text += *text == ' ';
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (text_starts_with(text, units[i]))
            return size * (double)(INT64_C(1) << 10 * i);
    }
    return -1;
}

static double refused_size(const char *message)
{
    static const char marks[][48] = {
        "out of memory. Tried to allocate ",       /* PyTorch */
        "Requested               : ",              /* with its async allocator */
        "Out of memory while trying to allocate ", /* XLA */
        "Out of memory allocating ",               /* CuPy */
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *at = strstr(message, marks[i]);
        if (at)
            return read_size(at + strlen(marks[i]));
    }
    return -1;
}

struct exception_chain exception_read_chain(const struct exception *links, int64_t count)
{
    struct exception_chain chain = {links, min_of(count, CHAIN_LIMIT), {0}, -1};
    for (int64_t i = 0; i < chain.count; i++)
        chain.words[i] = exception_words(&links[i]);
    int64_t telling = exception_telling_links(&chain);
    for (int64_t i = 0; i < telling && chain.refused_bytes < 0; i++)
        chain.refused_bytes = refused_size(links[i].message);
    return chain;
}

static bool link_came_from(const struct exception *link, unsigned words,
                           const struct failure_summary *failure, bool is_handled,
                           bool was_outlived)
{
    if (words & (WORDS_MISTAKE | WORDS_INTERRUPT))
        return false;
    int64_t lines_below = count_lines_below(failure, &link->site);
    bool tells_of_memory = words & WORDS_MEMORY && failure->is_out_of_memory;
    /* A handler that tidies up on the GPU before it raises again looks like one that recovers. */
    if (is_handled)
        return lines_below == 0 && tells_of_memory;
    if (tells_of_memory || (failure->call[0] && strstr(link->message, failure->call)) ||
        (words & WORDS_PEER && failure->is_collective))
        return true;
    /* A framework goes on without a library's handle until an operation needs it. */
    bool lacks_handle = text_starts_with(failure->call, "cublasCreate") ||
                        text_starts_with(failure->call, "cudnnCreate");
    if (was_outlived && !lacks_handle)
        return lines_below == 0 && words & WORDS_STATUS;
    if (words & (WORDS_STATUS | WORDS_CUDA) || (words & WORDS_DEVICE && failure->is_start))
        return true;
    if (was_outlived)
        return false;
    /* After a probe, the lines below are as likely to be those that do without a GPU. */
    bool is_check = !failure->is_probe || strcmp(link->type, "AssertionError") == 0;
    return KNOWN(lines_below) && lines_below <= (is_check ? CHECK_LINES : 0);
}

int64_t exception_telling_links(const struct exception_chain *chain)
{
    int64_t count = min_of(chain->count, 1);
    while (count < chain->count && (chain->links[count].is_cause > 0 ||
                                    !(chain->words[count - 1] & (WORDS_MISTAKE | WORDS_INTERRUPT))))
        count++;
    return count;
}

bool exception_came_from(const struct exception_chain *chain, const struct failure_summary *failure,
                         bool is_handled, bool was_outlived)
{
    for (int64_t i = 0, count = exception_telling_links(chain); i < count; i++) {
        /* The handler may have carried on in there, and not have given up. */
        if (i > 0 && chain->links[i].is_cause <= 0 && (is_handled || was_outlived))
            return false;
        if (link_came_from(&chain->links[i], chain->words[i], failure, is_handled, was_outlived))
            return true;
    }
    return false;
}

enum size_match exception_match_size(const struct exception_chain *chain,
                                     const struct failure_summary *failure)
{
    double told = chain->refused_bytes;
    if (told < 0 || failure->tensor_bytes <= 0)
        return SIZE_UNTOLD;
    /* A message has three digits or more. */
    double bytes = (double)failure->tensor_bytes;
    double slack = bytes / 100 + (double)SIZE_ROUNDING_BYTES;
    return told >= bytes - slack && told <= bytes + slack ? SIZE_SAME : SIZE_OTHER;
}
