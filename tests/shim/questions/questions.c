/* Each question, with the arguments that the shim gives it. */
#include "probe.h"

static union {
    int number;
    unsigned count;
    size_t bytes;
    uint64_t word;
    void *pointer;
    const char *text;
} first, second;
static char text[32768];
static int sizes[3][8];

#define ABOUT(object, call) ((object) ? (call) : NOT_ASKED)

static int push_and_pop(void)
{
    int status = ABOUT(made.context, CALL(cuCtxPushCurrent_v2, made.context));
    return status ? status : CALL(cuCtxPopCurrent_v2, &first);
}

static int set_current(void)
{
    int status = CALL(cuCtxGetCurrent, &first);
    return status ? status : CALL(cuCtxSetCurrent, first.pointer);
}

static int dump_log(void)
{
    unsigned position = made.log_position;
    first.bytes = 25600;
    return CALL(cuLogsDumpToMemory, &position, text, &first, 0);
}

static int read_pool(void)
{
    return ABOUT(made.pool, CALL(cuMemPoolGetAttribute, made.pool, 5, &first));
}

static int read_pool_relaxed(void)
{
    int mode = 2;
    CALL(cuThreadExchangeStreamCaptureMode, &mode);
    int status = read_pool();
    CALL(cuThreadExchangeStreamCaptureMode, &mode);
    return status;
}

/* The PCI address, the NUMA configuration and MPS, and last the compute capability. */
static int read_attributes(void)
{
    static const int attributes[] = {33, 34, 50, 130, 133};
    for (size_t i = 0; i < sizeof(attributes) / sizeof(*attributes); i++)
        CALL(cuDeviceGetAttribute, &first, attributes[i], 0);
    return CALL(cuDeviceGetAttribute, &first, 75, 0);
}

static int pin_and_free(void)
{
    int status = CALL(cuMemHostAlloc, &first, (size_t)4096, 3);
    status = status ? status : CALL(cuMemHostGetDevicePointer_v2, &second, first.pointer, 0);
    return status ? status : CALL(cuMemFreeHost, first.pointer);
}

static int register_page(void)
{
    static _Alignas(65536) char page[65536];
    return CALL(cuMemHostRegister_v2, page, sizeof(page), 2);
}

/* On a stream of its own, as the shim marks only where the program has just queued work. */
static int mark(bool is_older)
{
    void *stream = NULL;
    int status = CALL(cuStreamCreate, &stream, 1);
    if (status || !made.block)
        return status;
    return is_older ? CALL(cuStreamWriteValue32, stream, made.block, 1, 0)
                    : CALL(cuStreamWriteValue32_v2, stream, made.block, 1, 0);
}

/* The shim asks all of these in one go, and only the first two must succeed. */
static int ask_nvml(void)
{
    void *card = NULL;
    int status = CALL(nvmlInit_v2);
    if (status)
        return status;
    unsigned count = 0;
    CALL(nvmlDeviceGetCount_v2, &count);
    for (unsigned index = 1; index < count; index++)
        CALL(nvmlDeviceGetHandleByIndex_v2, index, &card);
    status = CALL(nvmlDeviceGetHandleByIndex_v2, 0, &card);
    if (status == 0) {
        uint64_t memory[5] = {sizeof(memory) | 2 << 24};
        CALL(nvmlDeviceGetUUID, card, text, 96);
        CALL(nvmlDeviceGetHandleByUUID, text, &card);
        CALL(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, card, &first);
        CALL(nvmlDeviceGetMemoryInfo_v2, card, memory);
        CALL(nvmlDeviceGetMemoryInfo, card, memory);
        CALL(nvmlDeviceGetComputeMode, card, &first);
        CALL(nvmlDeviceGetTotalEccErrors, card, 1, 0, &first);
        first.count = second.count = 512;
        CALL(nvmlDeviceGetComputeRunningProcesses_v2, card, &first, text);
        CALL(nvmlDeviceGetGraphicsRunningProcesses_v2, card, &second, text);
        first.count = second.count = 512;
        CALL(nvmlDeviceGetComputeRunningProcesses_v3, card, &first, text);
        CALL(nvmlDeviceGetGraphicsRunningProcesses_v3, card, &second, text);
    }
    CALL(nvmlShutdown);
    return status;
}

#define QUESTIONS(X)                                                                               \
    X(cuCtxGetCurrent, CALL(cuCtxGetCurrent, &first))                                              \
    X(cuCtxGetDevice, CALL(cuCtxGetDevice, &first))                                                \
    X(cuCtxPushCurrent_v2, push_and_pop())                                                         \
    X(cuCtxSetCurrent, set_current())                                                              \
    X(cuDeviceGetAttribute, read_attributes())                                                     \
    X(cuDeviceGetCount, CALL(cuDeviceGetCount, &first))                                            \
    X(cuDeviceGetGraphMemAttribute, CALL(cuDeviceGetGraphMemAttribute, 0, 2, &first))              \
    X(cuDeviceGetMemPool, CALL(cuDeviceGetMemPool, &first, 0))                                     \
    X(cuDeviceGetName, CALL(cuDeviceGetName, text, 63, 0))                                         \
    X(cuDeviceGetUuid, CALL(cuDeviceGetUuid, text, 0))                                             \
    X(cuDeviceGetUuid_v2, CALL(cuDeviceGetUuid_v2, text, 0))                                       \
    X(cuDevicePrimaryCtxGetState, CALL(cuDevicePrimaryCtxGetState, 0, &first, &second))            \
    X(cuDeviceTotalMem_v2, CALL(cuDeviceTotalMem_v2, &first, 0))                                   \
    X(cuDriverGetVersion, CALL(cuDriverGetVersion, &first))                                        \
    X(cuFuncGetAttribute,                                                                          \
      ABOUT(made.function, CALL(cuFuncGetAttribute, &first, 3, made.function)))                    \
    X(cuKernelGetAttribute,                                                                        \
      ABOUT(made.kernel, CALL(cuKernelGetAttribute, &first, 3, made.kernel, 0)))                   \
    X(cuKernelGetName, ABOUT(made.kernel, CALL(cuKernelGetName, &first, made.kernel)))             \
    X(cuKernelGetName_of_function,                                                                 \
      ABOUT(made.function, CALL(cuKernelGetName, &first, made.function)))                          \
    X(cuLogsCurrent, CALL(cuLogsCurrent, &first, 0))                                               \
    X(cuLogsDumpToMemory, dump_log())                                                              \
    X(cuMemGetInfo_v2, CALL(cuMemGetInfo_v2, &first, &second))                                     \
    X(cuMemPoolGetAttribute, read_pool())                                                          \
    X(cuMemPoolGetAttribute_relaxed, read_pool_relaxed())                                          \
    X(cuPointerGetAttribute,                                                                       \
      ABOUT(made.block, CALL(cuPointerGetAttribute, &first, 9, made.block)))                       \
    X(cuStreamIsCapturing, ABOUT(made.stream, CALL(cuStreamIsCapturing, made.stream, &first)))     \
    X(cuStreamIsCapturing_of_default, CALL(cuStreamIsCapturing, NULL, &first))                     \
    X(cuStreamGetCtx, CALL(cuStreamGetCtx, NULL, &first))                                          \
    X(cuStreamWriteValue32, mark(true))                                                            \
    X(cuStreamWriteValue32_v2, mark(false))                                                        \
    X(cuMemHostRegister_v2, register_page())                                                       \
    X(cuCtxSynchronize, CALL(cuCtxSynchronize))                                                    \
    X(cuDeviceGraphMemTrim, CALL(cuDeviceGraphMemTrim, 0))                                         \
    X(cuMemHostAlloc, pin_and_free())                                                              \
    X(cuMemPoolTrimTo, ABOUT(made.pool, CALL(cuMemPoolTrimTo, made.pool, (size_t)0)))              \
    X(nvmlInit_v2, ask_nvml())                                                                     \
    X(cudnnGetVersion, CALL(cudnnGetVersion) <= 0)                                                 \
    X(cudnnGetLastErrorString, (CALL(cudnnGetLastErrorString, text, (size_t)2047), 0))             \
    X(cudnnGetTensorNdDescriptor,                                                                  \
      ABOUT(made.tensor, CALL(cudnnGetTensorNdDescriptor, made.tensor, 8, &first, &second,         \
                              sizes[0], sizes[1])))                                                \
    X(cudnnGetFilterNdDescriptor,                                                                  \
      ABOUT(made.filter, CALL(cudnnGetFilterNdDescriptor, made.filter, 8, &first, &second,         \
                              sizes[0], sizes[1])))                                                \
    X(cudnnGetConvolutionNdDescriptor,                                                             \
      ABOUT(made.convolution, CALL(cudnnGetConvolutionNdDescriptor, made.convolution, 6, text,     \
                                   sizes[0], sizes[1], sizes[2], &first, &second)))                \
    X(cudnnGetConvolutionGroupCount,                                                               \
      ABOUT(made.convolution, CALL(cudnnGetConvolutionGroupCount, made.convolution, &first)))      \
    X(cudnnBackendGetAttribute, ABOUT(made.plan, CALL(cudnnBackendGetAttribute, made.plan, 402, 3, \
                                                      (int64_t)1, &first, &second)))               \
    X(cublasGetProperty, CALL(cublasGetProperty, 0, &first))                                       \
    X(cublasLtGetProperty, CALL(cublasLtGetProperty, 0, &first))                                   \
    X(cublasLtMatrixLayoutGetAttribute,                                                            \
      ABOUT(made.layout,                                                                           \
            CALL(cublasLtMatrixLayoutGetAttribute, made.layout, 2, &first, (size_t)8, &second)))

#define X(name, expression)     \
    static int ask_##name(void) \
    {                           \
        return (expression);    \
    }
QUESTIONS(X)
#undef X

const struct question questions[] = {
#define X(name, expression) {#name, ask_##name},
    QUESTIONS(X)
#undef X
};
const size_t question_count = sizeof(questions) / sizeof(*questions);
