/* Modules and launches. PTX is read, not run: behaviour.c says what a kernel does,
 * and its .local arrays need device memory for every thread that the card can hold. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>

/* What a new context has already set aside for each thread. */
#define DEFAULT_LOCAL_BYTES 1024
#define MAX_LOCAL_BYTES (512 * 1024)

/* PTX that starts so stands for machine code that was compiled for its target. */
#define BINARY_MARK "// cubin"

struct CUmod_st {
    struct object object;
    char text[];
};

struct CUfunc_st {
    struct object object;
    struct behaviour behaviour;
    bool runs_on_host;
    size_t local_bytes;
    char name[];
};

/* The text of one kernel: from its name up to the next kernel. */
struct body {
    const char *start, *end;
};

static const char *find_in(struct body body, const char *word)
{
    return memmem(body.start, body.end - body.start, word, strlen(word));
}

static bool find_body(const char *text, const char *name, struct body *body)
{
    static const char entry[] = ".entry";
    while ((text = strstr(text, entry))) {
        text += strlen(entry);
        text += strspn(text, " \t\n");
        size_t length = strcspn(text, " \t\n({");
        if (length == strlen(name) && memcmp(text, name, length) == 0) {
            const char *next = strstr(text, entry);
            *body = (struct body){text, next ? next : text + strlen(text)};
            return true;
        }
    }
    return false;
}

/* Adds up declarations such as ".local .align 4 .b8 depot[4096];". */
static size_t local_bytes_of(struct body body)
{
    size_t bytes = 0;
    while ((body.start = find_in(body, ".local "))) {
        const char *bracket = body.start + strcspn(body.start, "[;");
        /* An instruction such as "cvta.to.local " has a letter before the dot. */
        if (*bracket == '[' && strchr(" \t\n{;", body.start[-1])) {
            const char *type = memrchr(body.start, '.', bracket - body.start);
            bytes += strtoul(type + strlen(".b"), NULL, 10) / 8 * strtoul(bracket + 1, NULL, 10);
        }
        body.start++;
    }
    return bytes;
}

static void release_module(void *module)
{
    object_delete_owned_by(module);
}

/* PTX suits its target and everything newer, and machine code only its own generation. */
static CUresult check_target(const char *image)
{
    static const char directive[] = ".target sm_";
    const char *line = strstr(image, directive);
    if (!line)
        return CUDA_SUCCESS;
    long target = strtol(line + strlen(directive), NULL, 10);
    int major = settings_get()->capability_major;
    bool new_enough = major * 10 + settings_get()->capability_minor >= target;
    if (strncmp(image, BINARY_MARK, strlen(BINARY_MARK)) == 0)
        REQUIRE(new_enough && major == target / 10, NO_BINARY_FOR_GPU);
    REQUIRE(new_enough, INVALID_PTX);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(module && image, INVALID_VALUE);
    REQUIRE(strstr(image, ".version"), INVALID_IMAGE);
    TRY(check_target(image));
    size_t size = strlen(image) + 1;
    CUmodule loaded = object_create_in_context(sizeof *loaded + size, KIND_MODULE, 0);
    REQUIRE(loaded, OUT_OF_MEMORY);
    loaded->object.release = release_module;
    memcpy(loaded->text, image, size);
    *module = loaded;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER(NEEDS_CONTEXT);
    return object_destroy(module, KIND_MODULE);
}

static CUfunction loaded_function(CUmodule module, const char *name)
{
    for (CUfunction function = NULL; (function = object_next(function, KIND_FUNCTION));) {
        if (function->object.owner == module && strcmp(function->name, name) == 0)
            return function;
    }
    return NULL;
}

/* Loading is lazy: the first look-up of a function is what takes memory. */
static CUfunction load_function(CUmodule module, const char *name, struct body body)
{
    bool runs_on_host = find_in(body, HOST_KERNEL_MARK);
    struct object header = {.kind = KIND_FUNCTION,
                            .device = module->object.device,
                            .charged_bytes = runs_on_host ? 0 : settings_get()->function_bytes,
                            .owner = module};
    size_t size = strlen(name) + 1;
    CUfunction function = object_create(sizeof *function + size, header);
    if (!function)
        return NULL;
    char *text = strndup(body.start, body.end - body.start);
    if (!text)
        abort();
    behaviour_read(&function->behaviour, text);
    free(text);
    function->runs_on_host = runs_on_host;
    function->local_bytes = local_bytes_of(body);
    memcpy(function->name, name, size);
    return function;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(function && name, INVALID_VALUE);
    REQUIRE(object_is(module, KIND_MODULE), INVALID_HANDLE);
    struct body body;
    REQUIRE(find_body(module->text, name, &body), NOT_FOUND);
    CUfunction found = loaded_function(module, name);
    if (!found)
        found = load_function(module, name, body);
    REQUIRE(found, OUT_OF_MEMORY);
    *function = found;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    ENTER(NEEDS_INIT);
    REQUIRE(name && object_is(function, KIND_FUNCTION), INVALID_VALUE);
    const struct object *module = function->object.owner;
    TRY(context_check((CUcontext)module->owner));
    *name = function->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(value, INVALID_VALUE);
    REQUIRE(object_is(function, KIND_FUNCTION), INVALID_HANDLE);
    *value = 0;
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
        *value = THREADS_PER_BLOCK;
    if (attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)
        *value = (int)function->local_bytes;
    return CUDA_SUCCESS;
}

/* The context keeps the largest amount that any launch has needed. */
static CUresult reserve_local_memory(CUcontext context, size_t thread_bytes)
{
    REQUIRE(thread_bytes <= MAX_LOCAL_BYTES, INVALID_VALUE);
    size_t bytes = thread_bytes * MULTIPROCESSORS * THREADS_PER_MULTIPROCESSOR;
    if (thread_bytes > DEFAULT_LOCAL_BYTES && bytes > context->local_bytes)
        REQUIRE(context_set_use(context, context->small_bytes, bytes), OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

static bool launches_block;

void kernel_read_environment(void)
{
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    launches_block = blocking && strcmp(blocking, "1") == 0;
}

static CUresult launch(const CUlaunchConfig *config, CUfunction function, void **params)
{
    CUcontext context = context_current();
    CUstream stream = config->hStream;
    TRY(stream_check(stream));
    /* Another context on the same GPU is accepted: a real library's handle works there. */
    REQUIRE(object_is(function, KIND_FUNCTION) && function->object.device == context->object.device,
            INVALID_HANDLE);
    REQUIRE(stream_is_default(stream) || stream->object.device == context->object.device,
            INVALID_HANDLE);
    size_t threads =
        saturating_product((size_t)config->blockDimX * config->blockDimY, config->blockDimZ);
    REQUIRE(threads > 0 && threads <= THREADS_PER_BLOCK, INVALID_VALUE);
    REQUIRE(config->gridDimX && config->gridDimY && config->gridDimZ, INVALID_VALUE);
    TRY(reserve_local_memory(context, function->local_bytes));
    if (function->runs_on_host) {
        REQUIRE(params, INVALID_VALUE);
        return stream_submit(stream, params[0]);
    }
    TRY(behaviour_submit(&function->behaviour, stream, threads, params));
    bool blocks = launches_block && !graph_of(stream);
    return blocks ? queue_finish(stream_queue(stream)) : CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **params, void **extra)
{
    (void)extra;
    ENTER(NEEDS_CONTEXT);
    CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x, block_y,
                             block_z, shared_bytes, stream, NULL,    0};
    return launch(&config, function, params);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params,
                          void **extra)
{
    (void)extra;
    ENTER(NEEDS_CONTEXT);
    REQUIRE(config, INVALID_VALUE);
    return launch(config, function, params);
}
