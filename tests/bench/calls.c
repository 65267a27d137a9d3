/* Each line of input, "WORK ROUNDS THREADS", is answered with the nanoseconds that a round took. */
#include "../scenarios/pools/c10.h"
#include "../scenarios/tensors.h"

#include <pthread.h>
#include <time.h>

enum {
    DEPTH = 40,
    SMALL_BYTES = 4096,
    THREAD_LIMIT = 64,
    SIDE = 4,
};

static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".visible .entry nothing()\n{\nret;\n}\n";
static CUfunction kernel;
static __thread cudaStream_t stream;

static void launch(void)
{
    MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

static void gemm(void)
{
    static cublasHandle_t blas;
    static float *a, *c;
    if (!blas) {
        MUST(cublasCreate(&blas));
        a = device_floats((size_t)SIDE * SIDE);
        c = device_floats((size_t)SIDE * SIDE);
    }
    MUST(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, a, SIDE, a, SIDE,
                     &zero, c, SIDE));
}

static void convolution(void)
{
    static cudnnHandle_t dnn;
    static cudnnConvolutionDescriptor_t conv;
    static struct tensor x, y;
    static struct filter w;
    if (!dnn) {
        MUST(cudnnCreate(&dnn));
        conv = new_convolution();
        x = new_tensor(1, 1, SIDE, SIDE);
        y = new_tensor(1, 1, SIDE, SIDE);
        w = new_filter(1, 1, 3, 3);
    }
    MUST(cudnnConvolutionForward(dnn, &one, x.desc, x.data, w.desc, w.data, conv,
                                 CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, NULL, 0, &zero, y.desc,
                                 y.data));
}

static void plain(void)
{
    void *block;
    MUST(cudaMalloc(&block, SMALL_BYTES));
    MUST(cudaFree(block));
}

static void ordered(void)
{
    void *block;
    MUST(cudaMallocAsync(&block, SMALL_BYTES, stream));
    MUST(cudaFreeAsync(block, stream));
}

/* The quickest of refusals, and so the worst case. One on a full card takes 30 times as long. */
static void handled_failure(void)
{
    void *block;
    if (cudaMalloc(&block, (size_t)1 << 60) != cudaErrorMemoryAllocation)
        exit(1);
    plain();
}

static void keep(void)
{
    void *block;
    MUST(cudaMalloc(&block, 512));
}

/* No PyTorch is loaded, so only the shim defines it. */
extern __typeof__(report_usage) report_usage __attribute__((weak));

static void keep_tensor(void)
{
    static int64_t bytes;
    bytes += 512;
    if (report_usage)
        report_usage((void *)bytes, 512, bytes, bytes, DEVICE_TYPE_CUDA);
}

static void tensor(void)
{
    if (!report_usage)
        return;
    report_usage((void *)SMALL_BYTES, 512, 512, SMALL_BYTES, DEVICE_TYPE_CUDA);
    report_usage((void *)SMALL_BYTES, -512, 0, SMALL_BYTES, DEVICE_TYPE_CUDA);
}

static const struct {
    const char *name;
    void (*round)(void);
} works[] = {{"launch", launch}, {"gemm", gemm},           {"convolution", convolution},
             {"plain", plain},   {"ordered", ordered},     {"storm", handled_failure},
             {"keep", keep},     {"tensors", keep_tensor}, {"tensor", tensor}};

static struct {
    void (*round)(void);
    long rounds;
    pthread_barrier_t barrier;
} order;

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

__attribute__((noinline)) static void work_at_depth(int depth)
{
    if (depth < DEPTH) {
        work_at_depth(depth + 1);
        __asm__ volatile(""); /* no tail call, so that the frame stays */
        return;
    }
    for (long i = 0; i < order.rounds; i++)
        order.round();
}

static void *work(void *took_ns)
{
    MUST(cudaStreamCreate(&stream));
    /* It keeps a page of the pool mapped, as any real program would. */
    void *resident;
    MUST(cudaMallocAsync(&resident, SMALL_BYTES, stream));
    pthread_barrier_wait(&order.barrier);
    double started_ns = now_ns();
    work_at_depth(0);
    pthread_barrier_wait(&order.barrier);
    *(double *)took_ns = now_ns() - started_ns;
    MUST(cudaFreeAsync(resident, stream));
    MUST(cudaDeviceSynchronize());
    MUST(cudaStreamDestroy(stream));
    return NULL;
}

/* Until the last thread is done, by the rounds of all. */
static double round_ns(int thread_count)
{
    pthread_t threads[THREAD_LIMIT];
    double took_ns[THREAD_LIMIT];
    pthread_barrier_init(&order.barrier, NULL, thread_count);
    for (int i = 1; i < thread_count; i++)
        MUST(pthread_create(&threads[i], NULL, work, &took_ns[i]));
    work(&took_ns[0]);
    for (int i = 1; i < thread_count; i++) {
        pthread_join(threads[i], NULL);
        took_ns[0] = took_ns[i] > took_ns[0] ? took_ns[i] : took_ns[0];
    }
    pthread_barrier_destroy(&order.barrier);
    return took_ns[0] / thread_count / (double)order.rounds;
}

int main(void)
{
    keep();
    kernel = load_kernel(ptx, "nothing");
    say_ready();
    char line[100];
    while (fgets(line, sizeof(line), stdin)) {
        char *at = line + strcspn(line, " ");
        if (*at)
            *at++ = '\0';
        order.round = NULL;
        for (size_t i = 0; i < sizeof(works) / sizeof(*works); i++) {
            if (strcmp(works[i].name, line) == 0)
                order.round = works[i].round;
        }
        order.rounds = strtol(at, &at, 10);
        long thread_count = strtol(at, NULL, 10);
        if (!order.round || order.rounds < 1 || thread_count < 1 || thread_count > THREAD_LIMIT)
            usage("echo WORK ROUNDS THREADS | calls");
        printf("%.1f\n", round_ns((int)thread_count));
        fflush(stdout);
    }
    return 0;
}
