/* Behaves as Caffe does: linked to CUDA's libraries, no cache, a cuDNN handle and a stream for
 * each layer, the legacy convolutions, and an abort on any failure but that of cublasCreate.
 *
 *   train      a few healthy iterations, forward and backward
 *   starved    blobs take the card before the net is built
 *   full       the net is built, and its blobs outgrow the card
 *   misshapen  the last layer's weight gradient has a channel too many
 *   two_gpus   the net is built while device 0 is current, and run on device 1 */
#include "plugin.h"
#include "tensors.h"

enum {
    LAYERS = 13,
    ITERATIONS = 3,
    CHANNELS = 8,
    SIDE = 12,
    BLOBS_PER_CARD = 40,
};

#define WORKSPACE_LIMIT_BYTES (8 * MIB)
/* These are exact, as FFT and Winograd are not. */
#define DATA_ALGO CUDNN_CONVOLUTION_BWD_DATA_ALGO_1
#define FILTER_ALGO CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1

struct layer {
    cudnnHandle_t dnn;
    cudaStream_t stream;
    cudnnConvolutionDescriptor_t conv;
    cudnnConvolutionFwdAlgo_t algo;
    struct filter weights, weights_diff;
    struct tensor bottom, top, bottom_diff, top_diff, bias_diff;
    void *workspace;
    size_t workspace_bytes;
};

#define CHECK(call) check(#call, (int)(call))

static void check(const char *call, int status)
{
    if (status == 0)
        return;
    printf("%.*s: %d\n", (int)strcspn(call, "("), call, status);
    fflush(stdout);
    abort();
}

static void choose_algorithm(struct layer *l)
{
    l->algo = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
#ifdef WITH_CUDNN7
    enum {
        WITHIN_LIMIT = 2
    };
    CHECK(cudnnGetConvolutionForwardAlgorithm(l->dnn, l->bottom.desc, l->weights.desc, l->conv,
                                              l->top.desc, WITHIN_LIMIT, WORKSPACE_LIMIT_BYTES,
                                              &l->algo));
#endif
}

/* One workspace serves all three directions. */
static size_t largest_workspace_bytes(const struct layer *l)
{
    size_t forward, data, filter;
    CHECK(cudnnGetConvolutionForwardWorkspaceSize(l->dnn, l->bottom.desc, l->weights.desc, l->conv,
                                                  l->top.desc, l->algo, &forward));
    CHECK(cudnnGetConvolutionBackwardDataWorkspaceSize(l->dnn, l->weights.desc, l->top.desc,
                                                       l->conv, l->bottom.desc, DATA_ALGO, &data));
    CHECK(cudnnGetConvolutionBackwardFilterWorkspaceSize(
        l->dnn, l->bottom.desc, l->top.desc, l->conv, l->weights.desc, FILTER_ALGO, &filter));
    size_t backward = data > filter ? data : filter;
    return forward > backward ? forward : backward;
}

static void set_up_layer(struct layer *layer)
{
    CHECK(cudnnCreate(&layer->dnn));
    CHECK(cudaStreamCreate(&layer->stream));
    CHECK(cudnnSetStream(layer->dnn, layer->stream));
    layer->conv = new_convolution();
    layer->weights = new_filter(CHANNELS, CHANNELS, 3, 3);
    /* Layers don't feed each other, as the values would soon be too large to be exact. */
    layer->bottom = new_tensor(2, CHANNELS, SIDE, SIDE);
    layer->top = new_tensor(2, CHANNELS, SIDE, SIDE);
    layer->weights_diff = new_filter(CHANNELS, CHANNELS, 3, 3);
    layer->bottom_diff = new_tensor(2, CHANNELS, SIDE, SIDE);
    layer->top_diff = new_tensor(2, CHANNELS, SIDE, SIDE);
    layer->bias_diff = new_tensor(1, CHANNELS, 1, 1);
    choose_algorithm(layer);
    layer->workspace_bytes = largest_workspace_bytes(layer);
    CHECK(cudaMalloc(&layer->workspace, layer->workspace_bytes));
}

static void forward_layer(const struct layer *l)
{
    CHECK(cudnnConvolutionForward(l->dnn, &one, l->bottom.desc, l->bottom.data, l->weights.desc,
                                  l->weights.data, l->conv, l->algo, l->workspace,
                                  l->workspace_bytes, &zero, l->top.desc, l->top.data));
}

/* The parameters' gradients add up over the iterations. */
static void backward_layer(const struct layer *l)
{
    const struct tensor *dy = &l->top_diff;
    CHECK(cudnnConvolutionBackwardBias(l->dnn, &one, dy->desc, dy->data, &one, l->bias_diff.desc,
                                       l->bias_diff.data));
    CHECK(cudnnConvolutionBackwardFilter(
        l->dnn, &one, l->bottom.desc, l->bottom.data, dy->desc, dy->data, l->conv, FILTER_ALGO,
        l->workspace, l->workspace_bytes, &one, l->weights_diff.desc, l->weights_diff.data));
    CHECK(cudnnConvolutionBackwardData(
        l->dnn, &one, l->weights.desc, l->weights.data, dy->desc, dy->data, l->conv, DATA_ALGO,
        l->workspace, l->workspace_bytes, &zero, l->bottom_diff.desc, l->bottom_diff.data));
}

static void train(const struct layer *net)
{
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        for (int i = 0; i < LAYERS; i++)
            forward_layer(&net[i]);
        for (int i = LAYERS - 1; i >= 0; i--)
            backward_layer(&net[i]);
    }
    print_checksum("forward", net[LAYERS - 1].top.data, net[LAYERS - 1].top.count);
    print_checksum("bias", net->bias_diff.data, net->bias_diff.count);
    print_checksum("filter", net->weights_diff.data, net->weights_diff.count);
    print_checksum("data", net->bottom_diff.data, net->bottom_diff.count);
}

static void tear_down_layer(const struct layer *l)
{
    void *blobs[] = {l->workspace, l->weights.data,     l->weights_diff.data, l->bottom.data,
                     l->top.data,  l->bottom_diff.data, l->top_diff.data,     l->bias_diff.data};
    for (size_t i = 0; i < sizeof blobs / sizeof *blobs; i++)
        CHECK(cudaFree(blobs[i]));
    CHECK(cudnnDestroy(l->dnn));
    CHECK(cudaStreamDestroy(l->stream));
}

static _Noreturn void allocate_blobs(void)
{
    size_t bytes = card_total_bytes() / BLOBS_PER_CARD;
    for (void *blob;;)
        CHECK(cudaMalloc(&blob, bytes));
}

int framework_main(int argc, char **argv)
{
    static struct layer net[LAYERS];
    bool two_gpus = argument_is(argc, argv, 1, "two_gpus");
    bool full = argument_is(argc, argv, 1, "full");
    bool starved = argument_is(argc, argv, 1, "starved");
    bool misshapen = argument_is(argc, argv, 1, "misshapen");
    if (!two_gpus && !full && !starved && !misshapen && !argument_is(argc, argv, 1, "train"))
        usage("caffe_like train|starved|full|misshapen|two_gpus");

    CHECK(cudaSetDevice(0));
    if (starved) {
        fill_card_with_data(0, BLOBS_PER_CARD);
        fill_card(0); /* what rounding left */
    }
    cublasHandle_t blas;
    bool has_blas = show("cublasCreate", cublasCreate(&blas));
    for (int i = 0; i < LAYERS; i++)
        set_up_layer(&net[i]);
    if (full)
        allocate_blobs();
    if (misshapen)
        net[LAYERS - 1].weights_diff = new_filter(CHANNELS, CHANNELS + 1, 3, 3);
    if (two_gpus)
        CHECK(cudaSetDevice(1));
    train(net);
    for (int i = 0; i < LAYERS; i++)
        tear_down_layer(&net[i]);
    if (has_blas)
        CHECK(cublasDestroy(blas));
    return 0;
}
