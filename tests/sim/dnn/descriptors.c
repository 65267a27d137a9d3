/* Descriptors: the ops sublibrary. The real cuDNN has those of convolutions in cnn. Here they work
 * without it, so that a program with a broken installation gets as far as its convolution. */
#include "dnn.h"

#include <stdlib.h>

static cudnnStatus_t create(void **desc, size_t size)
{
    REQUIRE(desc, BAD_PARAM);
    *desc = calloc(1, size);
    REQUIRE(*desc, INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t set_dims(struct shape *shape, cudnnDataType_t type, int rank, const int *dims)
{
    REQUIRE(dims && rank >= 1 && rank <= CUDNN_DIM_MAX, BAD_PARAM);
    *shape = (struct shape){.type = type, .rank = rank};
    for (int i = 0; i < rank; i++) {
        REQUIRE(dims[i] > 0, BAD_PARAM);
        shape->dims[i] = dims[i];
    }
    return CUDNN_STATUS_SUCCESS;
}

/* Version 9.19 refuses without a message, and after it has filled in the descriptor. */
static cudnnStatus_t check_size(const struct shape *shape)
{
#if DNN_VERSION >= 90000
    if (shape_is_too_large(shape))
        return dnn_fail(CUDNN_STATUS_NOT_SUPPORTED, "");
#endif
    (void)shape;
    return CUDNN_STATUS_SUCCESS;
}

static void pack(struct shape *shape, cudnnTensorFormat_t format)
{
    bool channels_last = format == CUDNN_TENSOR_NHWC;
    unsigned stride = channels_last ? shape->dims[1] : 1;
    shape->strides[1] = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        if (channels_last && i == 1)
            continue;
        shape->strides[i] = (int)stride;
        stride *= shape->dims[i];
    }
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *desc)
{
    return create((void **)desc, sizeof **desc);
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t desc)
{
    free(desc);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t desc, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w)
{
    REQUIRE(desc, BAD_PARAM);
    TRY(set_dims(&desc->shape, type, 4, (const int[]){n, c, h, w}));
    pack(&desc->shape, format);
    return check_size(&desc->shape);
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t desc, cudnnDataType_t type,
                                         int rank, const int *dims, const int *strides)
{
    REQUIRE(desc && strides, BAD_PARAM);
    TRY(set_dims(&desc->shape, type, rank, dims));
    for (int i = 0; i < rank; i++) {
        REQUIRE(strides[i] > 0, BAD_PARAM);
        desc->shape.strides[i] = strides[i];
    }
    return check_size(&desc->shape);
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t desc, int capacity,
                                         cudnnDataType_t *type, int *rank, int *dims, int *strides)
{
    REQUIRE(desc && type && rank && dims && strides, BAD_PARAM);
    *type = desc->shape.type;
    *rank = desc->shape.rank;
    for (int i = 0; i < capacity && i < *rank; i++) {
        dims[i] = desc->shape.dims[i];
        strides[i] = desc->shape.strides[i];
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *desc)
{
    return create((void **)desc, sizeof **desc);
}

cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t desc)
{
    free(desc);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t desc, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int *dims)
{
    REQUIRE(desc, BAD_PARAM);
    TRY(set_dims(&desc->shape, type, rank, dims));
    desc->format = format;
    pack(&desc->shape, format);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t desc, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w)
{
    return cudnnSetFilterNdDescriptor(desc, type, format, 4, (const int[]){k, c, h, w});
}

cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t desc, int capacity,
                                         cudnnDataType_t *type, cudnnTensorFormat_t *format,
                                         int *rank, int *dims)
{
    REQUIRE(desc && type && format && rank && dims, BAD_PARAM);
    REQUIRE(capacity <= CUDNN_DIM_MAX, NOT_SUPPORTED);
    *type = desc->shape.type;
    *format = desc->format;
    *rank = desc->shape.rank;
    for (int i = 0; i < capacity && i < *rank; i++)
        dims[i] = desc->shape.dims[i];
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t *desc)
{
    return create((void **)desc, sizeof **desc);
}

cudnnStatus_t cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t desc)
{
    free(desc);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t desc,
                                           cudnnActivationMode_t mode, cudnnNanPropagation_t nans,
                                           double ceiling)
{
    (void)nans, (void)ceiling;
    REQUIRE(desc, BAD_PARAM);
    desc->mode = mode;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t *conv)
{
    REQUIRE(conv, BAD_PARAM);
    *conv = calloc(1, sizeof **conv);
    REQUIRE(*conv, INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
    (*conv)->groups = 1;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t conv)
{
    free(conv);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t conv, int rank,
                                              const int *pads, const int *strides,
                                              const int *dilations, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t type)
{
    REQUIRE(conv && pads && strides && dilations, BAD_PARAM);
    REQUIRE(rank >= 1 && rank <= CUDNN_DIM_MAX - 2, NOT_SUPPORTED);
    for (int i = 0; i < rank; i++) {
        REQUIRE(pads[i] >= 0 && strides[i] > 0 && dilations[i] > 0, BAD_PARAM);
        conv->pads[i] = pads[i];
        conv->strides[i] = strides[i];
        conv->dilations[i] = dilations[i];
    }
    conv->rank = rank;
    conv->mode = mode;
    conv->type = type;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t conv, int pad_h,
                                              int pad_w, int stride_h, int stride_w, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t type)
{
    const int pads[] = {pad_h, pad_w};
    const int strides[] = {stride_h, stride_w};
    const int dilations[] = {dilation_h, dilation_w};
    return cudnnSetConvolutionNdDescriptor(conv, 2, pads, strides, dilations, mode, type);
}

cudnnStatus_t cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t conv, int capacity,
                                              int *rank, int *pads, int *strides, int *dilations,
                                              cudnnConvolutionMode_t *mode, cudnnDataType_t *type)
{
    REQUIRE(conv && rank && pads && strides && dilations && mode && type, BAD_PARAM);
    REQUIRE(capacity <= CUDNN_DIM_MAX - 2, NOT_SUPPORTED);
    *rank = conv->rank;
    *mode = conv->mode;
    *type = conv->type;
    for (int i = 0; i < capacity && i < conv->rank; i++) {
        pads[i] = conv->pads[i];
        strides[i] = conv->strides[i];
        dilations[i] = conv->dilations[i];
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t conv, int groups)
{
    REQUIRE(conv && groups > 0, BAD_PARAM);
    conv->groups = groups;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t conv, int *groups)
{
    REQUIRE(conv && groups, BAD_PARAM);
    *groups = conv->groups;
    return CUDNN_STATUS_SUCCESS;
}
