/* Checks the simulated GPU's queues from outside. The argument names a case. */
#include "../../scenarios/assert_kernel.h"
#include "../../scenarios/queue_kernels.h"
#include "../../support/handshake.h"
#include "expect.h"

#include <nvml.h>
#include <pthread.h>

static CUfunction increment, scatter, spin;
static unsigned *counter, *mark, *flag;

static CUstream new_stream(unsigned flags)
{
    CUstream stream;
    MUST(cuStreamCreate(&stream, flags));
    return stream;
}

static void write_mark(CUstream stream, unsigned value)
{
    MUST(cuStreamWriteValue32(stream, (CUdeviceptr)mark, value, 0));
}

static void late_fault(void)
{
    for (unsigned i = 1; i <= 1000; i++) {
        MUST(i == 700 ? LAUNCH(scatter, NULL, NULL) : LAUNCH(increment, NULL, counter));
        write_mark(NULL, i);
    }
    EXPECT(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT(*mark == 699 && *counter == 699);
    CUcontext other;
    MUST(cuCtxCreate(&other, NULL, 0, 0));
    MUST(LAUNCH(increment, NULL, counter));
    EXPECT(cuCtxSynchronize() == CUDA_SUCCESS && *counter == 700);
}

static void full_queue(void)
{
    MUST(LAUNCH(scatter, NULL, NULL));
    int accepted = 0;
    while (LAUNCH(increment, NULL, counter) == CUDA_SUCCESS)
        accepted++;
    EXPECT(accepted == 1024 && *counter == 0);
}

static void *release(void *unused)
{
    wait_until_others_sleep();
    EXPECT(*counter == 1);
    set_flag(flag);
    return unused;
}

static void held_stream(void)
{
    CUstream held = new_stream(0), beside = new_stream(0), behind = new_stream(1);
    CUevent event;
    MUST(cuEventCreate(&event, 0));
    MUST(LAUNCH(spin, held, flag));
    write_mark(held, 1);
    MUST(cuEventRecord(event, held));
    MUST(cuStreamWaitEvent(behind, event, 0));
    MUST(LAUNCH(increment, behind, counter));
    MUST(LAUNCH(increment, beside, counter));
    MUST(cuStreamSynchronize(beside));
    MUST(LAUNCH(increment, NULL, counter));
    for (int i = 0; i < 3; i++)
        EXPECT(cuStreamQuery(held) == CUDA_ERROR_NOT_READY && *mark == 0);
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, release, NULL));
    MUST(cuCtxSynchronize());
    EXPECT(*mark == 1 && *counter == 3);
    pthread_join(thread, NULL);
}

static void replayed_graph(void)
{
    CUstream stream = new_stream(0);
    CUgraph graph;
    CUgraphExec executable;
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    write_mark(stream, 1);
    MUST(LAUNCH(scatter, stream, NULL));
    write_mark(stream, 2);
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphInstantiate(&executable, graph, 0));
    EXPECT(cuCtxSynchronize() == CUDA_SUCCESS && *mark == 0);
    MUST(cuGraphLaunch(executable, stream));
    EXPECT(cuStreamSynchronize(stream) == CUDA_ERROR_ILLEGAL_ADDRESS && *mark == 1);
}

static nvmlEventSet_t listen_to_card(void)
{
    nvmlDevice_t card;
    nvmlEventSet_t set;
    MUST(nvmlInit_v2());
    MUST(nvmlDeviceGetHandleByIndex_v2(0, &card));
    MUST(nvmlEventSetCreate(&set));
    MUST(nvmlDeviceRegisterEvents(card, nvmlEventTypeXidCriticalError, set));
    return set;
}

static void failed_assert(void)
{
    nvmlEventSet_t early = listen_to_card();
    MUST(LAUNCH(load_kernel(assert_ptx, "check_index"), NULL, NULL));
    EXPECT(cuCtxSynchronize() == CUDA_ERROR_ASSERT);
    nvmlEventData_t event;
    EXPECT(nvmlEventSetWait_v2(early, &event, 0) == NVML_SUCCESS && event.eventData == 43);
    EXPECT(nvmlEventSetWait_v2(early, &event, 0) == NVML_ERROR_TIMEOUT);
    EXPECT(nvmlEventSetWait_v2(listen_to_card(), &event, 0) == NVML_ERROR_TIMEOUT);
}

int main(int argc, char **argv)
{
    use_primary_context();
    increment = load_kernel(queue_ptx, "increment");
    scatter = load_kernel(queue_ptx, "scatter");
    spin = load_kernel(queue_ptx, "spin");
    counter = new_shared_word();
    mark = new_shared_word();
    flag = new_shared_word();
    CASE(late_fault);
    CASE(full_queue);
    CASE(held_stream);
    CASE(replayed_graph);
    CASE(failed_assert);
    usage("queue CASE");
}
