/* The inside of the simulated cuDNN. The same sources make version 9's three sublibraries, and
 * the single library of another release. Code names statuses as version 9 does, and every
 * failure starts in cudnnInternalFail, which gives it the number of the version being built. */
#ifndef CUSIM_DNN_H
#define CUSIM_DNN_H

#include "../include/cudnn.h"
#include "../machine/release.h"
#include "../runtime/host_kernel.h"

#include <limits.h>
#include <stdbool.h>

enum {
    HANDLE_STREAMS = 8
};

struct cudnnContext {
    cudaStream_t own_streams[HANDLE_STREAMS];
    void *scratch;
    struct host_kernel kernel;
    cudaStream_t stream;
};

struct shape {
    cudnnDataType_t type;
    int rank;
    int dims[CUDNN_DIM_MAX];
    int strides[CUDNN_DIM_MAX];
};

static inline bool shape_is_too_large(const struct shape *shape)
{
    double elements = 1;
    for (int i = 0; i < shape->rank; i++)
        elements *= shape->dims[i];
    return elements > INT_MAX;
}

struct cudnnTensorStruct {
    struct shape shape;
};

struct cudnnFilterStruct {
    struct shape shape;
    cudnnTensorFormat_t format;
};

struct cudnnActivationStruct {
    cudnnActivationMode_t mode;
};

struct cudnnConvolutionStruct {
    int rank;
    int pads[CUDNN_DIM_MAX];
    int strides[CUDNN_DIM_MAX];
    int dilations[CUDNN_DIM_MAX];
    int groups;
    cudnnConvolutionMode_t mode;
    cudnnDataType_t type;
};

/* The graph sublibrary exports these to the others. */
cudnnStatus_t cudnnInternalFail(cudnnStatus_t status, const char *reason);
cudnnStatus_t cudnnInternalLaunch(cudnnHandle_t handle, struct work *work);

#define REQUIRE(condition, status)                                               \
    do {                                                                         \
        if (!(condition))                                                        \
            return dnn_fail(CUDNN_STATUS_##status, "failed check: " #condition); \
    } while (0)

#define TRY(step)                                \
    do {                                         \
        cudnnStatus_t step_status = (step);      \
        if (step_status != CUDNN_STATUS_SUCCESS) \
            return step_status;                  \
    } while (0)

static inline cudnnStatus_t dnn_fail(cudnnStatus_t status, const char *reason)
{
    cudnnStatus_t code = cudnnInternalFail(status, reason);
    if (code == CUDNN_STATUS_SUCCESS)
        __builtin_unreachable();
    return code;
}

#endif
