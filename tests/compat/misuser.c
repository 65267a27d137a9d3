/* misuser convolution|huge: a call that cuDNN refuses before it needs a GPU, on descriptors that
 * are real. It declares cuDNN itself, as it is built for every release. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>

int cudnnCreateTensorDescriptor(void **tensor);
int cudnnSetTensor4dDescriptor(void *tensor, int format, int type, int n, int c, int h, int w);
int cudnnCreateFilterDescriptor(void **filter);
int cudnnSetFilter4dDescriptor(void *filter, int type, int format, int k, int c, int h, int w);
int cudnnCreateConvolutionDescriptor(void **conv);
int cudnnSetConvolution2dDescriptor(void *conv, int pad_h, int pad_w, int stride_h, int stride_w,
                                    int dilation_h, int dilation_w, int mode, int type);
int cudnnSetConvolutionGroupCount(void *conv, int groups);
int cudnnConvolutionForward(void *handle, const float *alpha, void *x_desc, void *x, void *w_desc,
                            void *w, void *conv, int algo, void *workspace, size_t workspace_bytes,
                            const float *beta, void *y_desc, void *y);
const char *cudnnGetErrorString(int status);

enum {
    NCHW = 0,
    NHWC = 1,
    FLOAT = 0,
    HALF = 2,
    CROSS_CORRELATION = 1,
    ALGO_GEMM = 2,
};

/* Prints a failure as starter.c does. */
#define FAILS(name, ...) fails(#name, name(__VA_ARGS__))

static int fails(const char *call, int status)
{
    if (status != 0)
        printf("call %s %d %s\n", call, status, cudnnGetErrorString(status));
    return status != 0;
}

static int new_tensor_fails(void **tensor, int n, int c, int h, int w)
{
    return FAILS(cudnnCreateTensorDescriptor, tensor) ||
           FAILS(cudnnSetTensor4dDescriptor, *tensor, NCHW, HALF, n, c, h, w);
}

static int convolve_without_handle(void)
{
    static const float one = 1;
    void *x, *y, *w, *conv;
    return new_tensor_fails(&x, 2, 6, 17, 19) || new_tensor_fails(&y, 2, 8, 17, 10) ||
           FAILS(cudnnCreateFilterDescriptor, &w) ||
           FAILS(cudnnSetFilter4dDescriptor, w, HALF, NHWC, 8, 3, 3, 5) ||
           FAILS(cudnnCreateConvolutionDescriptor, &conv) ||
           FAILS(cudnnSetConvolution2dDescriptor, conv, 1, 2, 1, 2, 1, 1, CROSS_CORRELATION,
                 FLOAT) ||
           FAILS(cudnnSetConvolutionGroupCount, conv, 2) ||
           FAILS(cudnnConvolutionForward, NULL, &one, x, NULL, w, NULL, conv, ALGO_GEMM, NULL, 4096,
                 &one, y, NULL);
}

int main(int argc, char **argv)
{
    void *tensor;
    if (argc > 1 && strcmp(argv[1], "huge") == 0)
        return new_tensor_fails(&tensor, 64, 64, 1024, 1024);
    return convolve_without_handle();
}
