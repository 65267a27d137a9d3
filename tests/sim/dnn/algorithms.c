/* Algorithms, their workspaces, and the searches for them. All compute the same result. */
#include "problem.h"

enum {
    MAX_ALGORITHMS = 8
};

enum method {
    ABSENT,
    UNSUPPORTED,
    IMPLICIT,
    INDEXED,
    UNFOLDED,
    FFT,
};

/* By direction and algorithm number. A later method is faster and needs more workspace. */
static const enum method methods[][MAX_ALGORITHMS] = {
    [FORWARD] = {IMPLICIT, INDEXED, UNFOLDED, UNSUPPORTED, FFT, FFT, UNSUPPORTED, UNSUPPORTED},
    [BACKWARD_DATA] = {IMPLICIT, INDEXED, FFT, FFT, UNSUPPORTED, UNSUPPORTED},
    [BACKWARD_FILTER] = {IMPLICIT, INDEXED, FFT, UNFOLDED, UNSUPPORTED, UNSUPPORTED, FFT},
};

typedef cudnnConvolutionFwdAlgoPerf_t result_t;

static size_t workspace_of(const struct problem *problem, enum method method)
{
    const struct shape *w = &problem->w->shape;
    const struct shape *y = &problem->y->shape;
    size_t positions = (size_t)y->dims[H] * y->dims[W];
    size_t unfolded_bytes = shape_elements(w) / w->dims[N] * positions * y->dims[N] * sizeof(float);
    switch (method) {
    case INDEXED:
        return positions * sizeof(int);
    case UNFOLDED:
        return unfolded_bytes;
    case FFT:
        return 4 * unfolded_bytes;
    default:
        return 0;
    }
}

cudnnStatus_t problem_workspace(const struct problem *problem, int algo, size_t *bytes)
{
    TRY(problem_check(problem));
    REQUIRE(bytes && algo >= 0 && algo < MAX_ALGORITHMS, BAD_PARAM);
    enum method method = methods[problem->direction][algo];
    REQUIRE(method >= IMPLICIT, NOT_SUPPORTED);
    *bytes = workspace_of(problem, method);
    return CUDNN_STATUS_SUCCESS;
}

/* A workspace that doesn't fit rules out the algorithm, and the search goes on. */
static cudnnStatus_t try_out(cudnnHandle_t handle, result_t *result)
{
    void *workspace = NULL;
    if (cudaMalloc(&workspace, result->memory) != cudaSuccess) {
        result->status = dnn_fail(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
                                  "no room for a workspace");
        result->time = -1;
        return CUDNN_STATUS_SUCCESS;
    }
    struct work work = {.size = sizeof work, .buffers = {workspace}};
    cudnnStatus_t status = cudnnInternalLaunch(handle, &work);
    cudaFree(workspace);
    return status;
}

/* Fastest first, and those that can't run last. */
static cudnnStatus_t search(const struct problem *problem, bool timed, int capacity, int *count,
                            result_t *results)
{
    TRY(problem_check(problem));
    REQUIRE(capacity > 0 && count && results, BAD_PARAM);
    result_t all[MAX_ALGORITHMS];
    int total = 0;
    for (enum method method = FFT; method > ABSENT; method--) {
        for (int algo = 0; algo < MAX_ALGORITHMS; algo++) {
            if (methods[problem->direction][algo] != method)
                continue;
            result_t *result = &all[total++];
            *result = (result_t){.algo = algo};
            result->status = problem_workspace(problem, algo, &result->memory);
            bool runs = timed && result->status == CUDNN_STATUS_SUCCESS;
            result->time = runs ? 1.0F / (float)method : -1;
            if (runs)
                TRY(try_out(problem->handle, result));
        }
    }
    *count = 0;
    for (int failed = 0; failed <= 1; failed++) {
        for (int i = 0; i < total && *count < capacity; i++) {
            if ((all[i].status != CUDNN_STATUS_SUCCESS) == failed)
                results[(*count)++] = all[i];
        }
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle,
                                                      cudnnTensorDescriptor_t x_desc,
                                                      cudnnFilterDescriptor_t w_desc,
                                                      cudnnConvolutionDescriptor_t conv,
                                                      cudnnTensorDescriptor_t y_desc,
                                                      cudnnConvolutionFwdAlgo_t algo, size_t *bytes)
{
    struct problem problem = {FORWARD, handle, x_desc, w_desc, conv, y_desc};
    return problem_workspace(&problem, algo, bytes);
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnFilterDescriptor_t w_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t y_desc, int capacity, int *count,
    cudnnConvolutionFwdAlgoPerf_t *results)
{
    struct problem problem = {FORWARD, handle, x_desc, w_desc, conv, y_desc};
    return search(&problem, false, capacity, count, results);
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnFilterDescriptor_t w_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t y_desc, int capacity, int *count,
    cudnnConvolutionFwdAlgoPerf_t *results)
{
    struct problem problem = {FORWARD, handle, x_desc, w_desc, conv, y_desc};
    return search(&problem, true, capacity, count, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t y_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t x_desc,
    cudnnConvolutionBwdDataAlgo_t algo, size_t *bytes)
{
    struct problem problem = {BACKWARD_DATA, handle, x_desc, w_desc, conv, y_desc};
    return problem_workspace(&problem, algo, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t y_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t x_desc, int capacity, int *count,
    cudnnConvolutionBwdDataAlgoPerf_t *results)
{
    struct problem problem = {BACKWARD_DATA, handle, x_desc, w_desc, conv, y_desc};
    return search(&problem, false, capacity, count, results);
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithm(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t y_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t x_desc, int capacity, int *count,
    cudnnConvolutionBwdDataAlgoPerf_t *results)
{
    struct problem problem = {BACKWARD_DATA, handle, x_desc, w_desc, conv, y_desc};
    return search(&problem, true, capacity, count, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t y_desc,
    cudnnConvolutionDescriptor_t conv, cudnnFilterDescriptor_t w_desc,
    cudnnConvolutionBwdFilterAlgo_t algo, size_t *bytes)
{
    struct problem problem = {BACKWARD_FILTER, handle, x_desc, w_desc, conv, y_desc};
    return problem_workspace(&problem, algo, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t y_desc,
    cudnnConvolutionDescriptor_t conv, cudnnFilterDescriptor_t w_desc, int capacity, int *count,
    cudnnConvolutionBwdFilterAlgoPerf_t *results)
{
    struct problem problem = {BACKWARD_FILTER, handle, x_desc, w_desc, conv, y_desc};
    return search(&problem, false, capacity, count, results);
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t y_desc,
    cudnnConvolutionDescriptor_t conv, cudnnFilterDescriptor_t w_desc, int capacity, int *count,
    cudnnConvolutionBwdFilterAlgoPerf_t *results)
{
    struct problem problem = {BACKWARD_FILTER, handle, x_desc, w_desc, conv, y_desc};
    return search(&problem, true, capacity, count, results);
}

#if DNN_VERSION < 8000
static cudnnStatus_t choose(const struct problem *problem, int preference, size_t limit_bytes,
                            int *algo)
{
    enum {
        NO_WORKSPACE,
        FASTEST,
        WITHIN_LIMIT,
    };
    REQUIRE(algo && preference >= NO_WORKSPACE && preference <= WITHIN_LIMIT, BAD_PARAM);
    if (preference != WITHIN_LIMIT)
        limit_bytes = preference == FASTEST ? SIZE_MAX : 0;
    result_t results[MAX_ALGORITHMS];
    int count = 0;
    TRY(search(problem, false, MAX_ALGORITHMS, &count, results));
    for (int i = count - 1; i >= 0; i--) {
        if (results[i].status == CUDNN_STATUS_SUCCESS && results[i].memory <= limit_bytes)
            *algo = results[i].algo;
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnFilterDescriptor_t w_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t y_desc, int preference,
    size_t limit_bytes, cudnnConvolutionFwdAlgo_t *algo)
{
    struct problem problem = {FORWARD, handle, x_desc, w_desc, conv, y_desc};
    return choose(&problem, preference, limit_bytes, (int *)algo);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t y_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t x_desc, int preference,
    size_t limit_bytes, cudnnConvolutionBwdDataAlgo_t *algo)
{
    struct problem problem = {BACKWARD_DATA, handle, x_desc, w_desc, conv, y_desc};
    return choose(&problem, preference, limit_bytes, (int *)algo);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t y_desc,
    cudnnConvolutionDescriptor_t conv, cudnnFilterDescriptor_t w_desc, int preference,
    size_t limit_bytes, cudnnConvolutionBwdFilterAlgo_t *algo)
{
    struct problem problem = {BACKWARD_FILTER, handle, x_desc, w_desc, conv, y_desc};
    return choose(&problem, preference, limit_bytes, (int *)algo);
}
#endif
