#include "track/faults.h"

#include "base/text.h"
#include "core/driver.h"
#include "core/lock.h"
#include "core/process.h"
#include "cuda/status.h"
#include "track/assert_text.h"
#include "track/candidates.h"
#include "track/kernels.h"
#include "track/launches.h"

/* A stream or an event may belong to another context than the current one. */
static struct context *context_met_by(const struct call *call)
{
    const struct stream *stream = launches_stream_of(call);
    if (stream)
        return stream->context;
    size_t bytes;
    int status = DRIVER_CALL(cuMemGetInfo_v2, &bytes, &bytes);
    if (status_is_sticky(status_of_driver(status)))
        return streams_current_context();
    return streams_only_context();
}

void faults_note(const struct call *call)
{
    struct context *context = context_met_by(call);
    lock_acquire();
    if (context && !context->first_to_see_fault) {
        context->first_to_see_fault = call->binding->row;
        context->fault_code =
            call->binding->row->library == LIBRARY_DRIVER ? call_status(call) : UNKNOWN;
    }
    if (context)
        context->last_witness = thread_serial();
    lock_release();
}

bool faults_in_current_context(void)
{
    const struct context *context = streams_current_context();
    return context && context->first_to_see_fault;
}

static struct context *faulted_context(void)
{
    struct context *met = NULL;
    lock_acquire();
    for (struct context *at = stream_contexts; at < stream_contexts + CONTEXT_LIMIT; at++) {
        if (at->last_witness == thread_serial()) {
            at->last_witness = 0;
            met = at;
        }
    }
    lock_release();
    return met || !faults_in_current_context() ? met : streams_current_context();
}

TOUCHES_RING static void name_last_kernels(const struct stream *stream,
                                           struct fault_evidence *fault)
{
    uint64_t issued = stream->issued;
    for (uint64_t back = 0; back < RING_LAUNCHES && fault->kernel_count < LINE_LIMIT; back++) {
        struct launch launch = stream->ring[(issued - back) % RING_LAUNCHES];
        if (launch.number != (uint32_t)(issued - back) || launch.kind != LAUNCH_KERNEL)
            continue;
        struct line *name = &fault->kernels[fault->kernel_count++];
        kernels_name_launch(&launch, true, name->text, sizeof(name->text));
        if (!name->text[0])
            TEXT_COPY(name->text, "(one whose name is not known)");
    }
}

static void describe_assert(struct context *context, struct fault_evidence *fault)
{
    struct assert_evidence taken;
    bool is_new = !context->assertion.condition[0] && assert_text_take(&taken);
    lock_acquire();
    if (is_new)
        context->assertion = taken;
    fault->assertion = context->assertion;
    lock_release();
}

static bool takes_marks(const struct context *context)
{
    for (const struct stream *stream = streams; stream < streams + stream_count; stream++) {
        if (stream->context == context && !stream->mark_address)
            return false;
    }
    return true;
}

void faults_describe(struct evidence *evidence)
{
    struct fault_evidence *fault = &evidence->fault;
    struct context *context = faulted_context();
    const struct call_row *first = context ? context->first_to_see_fault : NULL;
    if (!first)
        return;
    TEXT_COPY(fault->first_call, first->name);
    fault->code = context->fault_code;
    if (fault->code == CUDA_ERROR_ASSERT ||
        (!KNOWN(fault->code) && evidence->device.context_code == CUDA_ERROR_ASSERT))
        describe_assert(context, fault);
    enum marks marks = process_settings()->marks;
    fault->marks = marks == MARKS_NONE || takes_marks(context) ? (int64_t)marks : UNKNOWN;
    candidates_find(context, fault);
    for (const struct stream *stream = streams; stream < streams + stream_count; stream++) {
        if (stream->context == context)
            name_last_kernels(stream, fault);
    }
}
