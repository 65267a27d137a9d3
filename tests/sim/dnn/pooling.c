/* Pooling, as the shortest way for a framework to use its cuDNN handle. It computes nothing. */
#include "dnn.h"

#include <stdlib.h>

struct pooling {
    int rank;
};

cudnnStatus_t cudnnCreatePoolingDescriptor(struct pooling **pooling);
cudnnStatus_t cudnnDestroyPoolingDescriptor(struct pooling *pooling);
cudnnStatus_t cudnnSetPoolingNdDescriptor(struct pooling *pooling, int mode,
                                          cudnnNanPropagation_t nans, int rank, const int *window,
                                          const int *pads, const int *strides);
cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, const struct pooling *pooling,
                                  const void *alpha, cudnnTensorDescriptor_t x_desc, const void *x,
                                  const void *beta, cudnnTensorDescriptor_t y_desc, void *y);

cudnnStatus_t cudnnCreatePoolingDescriptor(struct pooling **pooling)
{
    REQUIRE(pooling, BAD_PARAM);
    *pooling = calloc(1, sizeof **pooling);
    REQUIRE(*pooling, INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyPoolingDescriptor(struct pooling *pooling)
{
    free(pooling);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetPoolingNdDescriptor(struct pooling *pooling, int mode,
                                          cudnnNanPropagation_t nans, int rank, const int *window,
                                          const int *pads, const int *strides)
{
    (void)mode, (void)nans;
    REQUIRE(pooling && window && pads && strides, BAD_PARAM);
    pooling->rank = rank;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, const struct pooling *pooling,
                                  const void *alpha, cudnnTensorDescriptor_t x_desc, const void *x,
                                  const void *beta, cudnnTensorDescriptor_t y_desc, void *y)
{
    REQUIRE(pooling && alpha && beta && x_desc && y_desc, BAD_PARAM);
    REQUIRE(x_desc->shape.rank == pooling->rank + 2, BAD_PARAM);
    struct work work = {.size = sizeof work, .buffers = {x, y}};
    return cudnnInternalLaunch(handle, &work);
}
