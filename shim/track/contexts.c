#include "track/contexts.h"

#include "base/text.h"
#include "core/driver.h"
#include "core/lock.h"
#include "cuda/abi.h"
#include "ledger/ledger.h"
#include "stacks/stacks.h"
#include "system/gather.h"
#include "trace/loss.h"
#include "trace/writer.h"
#include "track/device.h"
#include "track/kernels.h"
#include "track/origin.h"
#include "track/request.h"

#include <unistd.h>

/* Each is stored plus one, so that zero means unknown. */
static atomic_long init_code;
static struct {
    atomic_long baseline_bytes;
    atomic_long total_bytes;
} devices[DEVICE_LIMIT];

/* Who first started CUDA. A forked child keeps this, and the stack's addresses hold there too. */
static struct {
    atomic_int pid;
    struct stack stack;
} starter;

void contexts_note_init(int status)
{
    init_code = (uint32_t)status + 1L;
    if (status == 0)
        driver_note_init_succeeded();
    int nobody = 0;
    if (status == 0 && atomic_compare_exchange_strong(&starter.pid, &nobody, getpid()))
        stacks_capture(&starter.stack, this_thread.outer_caller);
}

bool contexts_were_inherited(void)
{
    return starter.pid && starter.pid != getpid();
}

void contexts_describe_start(struct start_evidence *start)
{
    start->init_code = init_code - 1;
    if (!contexts_were_inherited())
        return;
    start->init_pid = starter.pid;
    uint32_t stack = starter.stack.hash ? stacks_intern(&starter.stack) : 0;
    lock_acquire();
    stacks_describe(stack, &start->init_site);
    lock_release();
}

word contexts_current(void)
{
    void *context = NULL;
    return DRIVER_CALL(cuCtxGetCurrent, &context) == 0 ? (word)context : 0;
}

int64_t contexts_device_of(word context)
{
    if (!context)
        return UNKNOWN;
    int device;
    if (DRIVER_CALL(cuCtxGetDevice, &device) == 0)
        return device;
    lock_acquire();
    const struct cuwhy_block *block = ledger_find(CUWHY_BLOCK_CONTEXT, context);
    device = block ? block->device : UNKNOWN;
    lock_release();
    return device;
}

int64_t contexts_current_device(void)
{
    return contexts_device_of(contexts_current());
}

static void note_device(int device, word context)
{
    if (atomic_exchange(&devices[device].total_bytes, 1))
        return;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    void *popped;
    if (DRIVER_CALL(cuCtxPushCurrent_v2, (void *)context) == 0) {
        if (device_read_memory(&free_bytes, &total_bytes) == 0)
            devices[device].baseline_bytes = (long)(total_bytes - free_bytes) + 1;
        DRIVER_CALL(cuCtxPopCurrent_v2, &popped);
    }
    struct device_record record = {.ordinal = device,
                                   .baseline_bytes = contexts_baseline_bytes(device)};
    device_identify(&record);
    devices[device].total_bytes = max_of(record.total_bytes, 0) + 1;
    lock_acquire();
    trace_write_record(CUWHY_RECORD_DEVICE, &record);
    lock_release();
}

void contexts_add(const struct call *call, bool primary)
{
    word context = call_output(call);
    int64_t device = call_device(call);
    lock_acquire();
    bool known = ledger_find(CUWHY_BLOCK_CONTEXT, context);
    lock_release();
    if (device >= DEVICE_LIMIT)
        loss_note(LOSS_DEVICES);
    if (known || (uint64_t)device >= DEVICE_LIMIT)
        return;
    struct cuwhy_block block = origin_block(call, CUWHY_BLOCK_CONTEXT, context, 0);
    block.link = context;
    block.device = device;
    block.flags = primary ? CUWHY_BLOCK_PRIMARY : 0;
    lock_acquire();
    ledger_add(block);
    lock_release();
    note_device((int)device, context);
    streams_add_context(context, (int)device, primary);
}

static void drop(word context)
{
    if (!context)
        return;
    lock_acquire();
    ledger_drop_context(context);
    int64_t left = 0;
    for (int device = 0; device < DEVICE_LIMIT; device++)
        left += ledger_account(device)->contexts;
    lock_release();
    /* A capture that was never ended goes with its context. */
    if (left == 0)
        captures_forget();
    kernels_unloads++;
    streams_drop_context(context);
}

void contexts_drop_primary(int device, bool even_if_active)
{
    unsigned flags;
    int active = 1;
    if (!even_if_active &&
        (DRIVER_CALL(cuDevicePrimaryCtxGetState, device, &flags, &active) != 0 || active))
        return;
    lock_acquire();
    const struct cuwhy_block *block;
    size_t at = 0;
    do
        block = ledger_next(&at);
    while (block && !(block->kind == CUWHY_BLOCK_CONTEXT && block->device == device &&
                      block->flags & CUWHY_BLOCK_PRIMARY));
    word context = block ? block->key : 0;
    lock_release();
    drop(context);
}

void contexts_drop_created(word context)
{
    lock_acquire();
    const struct cuwhy_block *block = ledger_find(CUWHY_BLOCK_CONTEXT, context);
    bool can_be_destroyed = block && !(block->flags & CUWHY_BLOCK_PRIMARY);
    lock_release();
    if (can_be_destroyed)
        drop(context);
}

int64_t contexts_baseline_bytes(int64_t device)
{
    return (uint64_t)device < DEVICE_LIMIT ? devices[device].baseline_bytes - 1 : UNKNOWN;
}

int64_t contexts_total_bytes(int64_t device)
{
    return (uint64_t)device < DEVICE_LIMIT ? devices[device].total_bytes - 1 : UNKNOWN;
}

bool captures_include(word stream, const struct call_row *row)
{
    if (!captures_active())
        return false;
    if (!stream && text_ends_with(row->symbol, "_ptsz"))
        stream = STREAM_PER_THREAD;
    int status = CU_STREAM_CAPTURE_STATUS_NONE;
    return DRIVER_CALL(cuStreamIsCapturing, (void *)stream, &status) == 0 &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void contexts_reset_in_child(void)
{
    memset(devices, 0, sizeof(devices));
    init_code = 0;
    captures_forget();
    kernels_unloads++;
    streams_reset_in_child();
}
