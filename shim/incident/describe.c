#include "incident/describe.h"

#include "base/sys.h"
#include "base/text.h"
#include "core/lock.h"
#include "ledger/ledger.h"
#include "stacks/stacks.h"
#include "track/collectives.h"
#include "track/cudnn_state.h"
#include "track/descriptors.h"

#include <inttypes.h>

#define TEXT_ARGUMENT_LIMIT 120

static void describe_text(const char *text, char *buffer, size_t size)
{
    size_t length = 0;
    while (length < TEXT_ARGUMENT_LIMIT && sys_is_mapped(text + length, 1) && text[length])
        length++;
    text_append(buffer, size, "\"%.*s\"", (int)length, length ? text : "");
}

static void describe_size(word bytes, char *buffer, size_t size)
{
    text_append(buffer, size, "%" PRIuPTR, bytes);
    if (bytes >= KIB && bytes <= INT64_MAX)
        text_append(buffer, size, " (%s)", BYTES((int64_t)bytes));
}

/* Leaves the buffer empty for what would tell a reader nothing, such as an address that is there.
 */
static void describe_value(const struct call *call, enum argument_kind kind, word value,
                           char *buffer, size_t size, int64_t *elements)
{
    switch (kind) {
    case ARGUMENT_PTR:
    case ARGUMENT_EXTENT:
    case ARGUMENT_ID:
    case ARGUMENT_IDS:
    case ARGUMENT_PLACEMENT:
        return;
    case ARGUMENT_OUT:
    case ARGUMENT_BUFFER:
    case ARGUMENT_HANDLE:
    case ARGUMENT_KERNEL:
        return text_copy(buffer, size, value ? "" : "NULL");
    case ARGUMENT_SUBJECT:
    case ARGUMENT_STREAM:
        return text_append(buffer, size, "%#" PRIxPTR, value);
    case ARGUMENT_TEXT:
        return describe_text((const char *)value, buffer, size);
    case ARGUMENT_BYTE:
    case ARGUMENT_SHORT:
        return text_append(buffer, size, "%u",
                           kind == ARGUMENT_BYTE ? (uint8_t)value : (uint16_t)value);
    case ARGUMENT_INT:
    case ARGUMENT_DIM:
    case ARGUMENT_RANK:
    case ARGUMENT_RANKS:
    case ARGUMENT_ELEMENT:
    case ARGUMENT_REDUCTION:
    case ARGUMENT_DEVICE:
    case ARGUMENT_LEVELS:
        return text_append(buffer, size, "%d", (int)value);
    case ARGUMENT_FLAGS:
        return text_append(buffer, size, "%#x", (unsigned)value);
    case ARGUMENT_LONG:
    case ARGUMENT_ROWS:
    case ARGUMENT_ELEMENTS:
        return text_append(buffer, size, "%" PRIdPTR, (intptr_t)value);
    case ARGUMENT_BYTES:
    case ARGUMENT_SPAN:
    case ARGUMENT_WORKSPACE:
        return describe_size(value, buffer, size);
    default:
        *elements = max_of(*elements, describe_descriptor(call, kind, value, buffer, size));
    }
}

static void check_object(const struct call *call, int position, struct evidence *evidence)
{
    word value = call->words[position];
    bool is_handle = call->binding->signature.kinds[position] == ARGUMENT_HANDLE;
    struct misplaced_evidence *misplaced = &evidence->misplaced;
    lock_acquire();
    const struct cuwhy_block *block =
        is_handle ? ledger_find(CUWHY_BLOCK_HANDLE, value) : ledger_find_containing(value);
    if (!value || (is_handle && !block))
        evidence->lacks_object = true;
    /* cuBLASLt's handles belong to no device, and copies may cross devices. */
    bool bound = call_purpose(call->binding->row) != PURPOSE_TRANSFER &&
                 !(is_handle && call->binding->row->library == LIBRARY_CUBLASLT);
    if (block && bound && block->device != evidence->device.ordinal && !KNOWN(misplaced->device)) {
        argument_name(call->binding->row, position, misplaced->argument,
                      sizeof(misplaced->argument));
        misplaced->is_handle = is_handle;
        misplaced->device = block->device;
        stacks_describe(block->stack, &misplaced->made);
    }
    lock_release();
}

/* cuDNN refuses such a call before it looks at the plan, which may then be anything. Asked about
 * something that is no plan, it crashes. */
static bool has_null_argument(const struct call *call)
{
    for (int position = 0; position < call->binding->signature.word_count; position++) {
        if (!call->words[position])
            return true;
    }
    return false;
}

void describe_arguments(const struct call *call, struct evidence *evidence)
{
    const struct signature *signature = &call->binding->signature;
    bool has_taken_message = call->binding->row->library == LIBRARY_CUDNN &&
                             messages_take(call, evidence->message, sizeof(evidence->message));
    if (call->binding->row->library == LIBRARY_NCCL)
        collectives_take_message(call, evidence->message, sizeof(evidence->message));
    int64_t elements = 1;
    evidence->lacks_object = false;
    for (int position = 0; position < signature->word_count; position++) {
        enum argument_kind kind = signature->kinds[position];
        if (kind == ARGUMENT_HANDLE || kind == ARGUMENT_BUFFER)
            check_object(call, position, evidence);
        char name[32];
        char value[400] = "";
        argument_name(call->binding->row, position, name, sizeof(name));
        if (kind != ARGUMENT_PLAN || !call->words[position] || !has_null_argument(call))
            describe_value(call, kind, call->words[position], value, sizeof(value),
                           &evidence->tensor_elements);
        if (kind == ARGUMENT_DIM)
            evidence->tensor_elements = elements =
                saturating_product(elements, max_of((int)call->words[position], 0));
        if (kind == ARGUMENT_DEVICE)
            evidence->asked_device = (int)call->words[position];
        if (value[0])
            TEXT_JOIN(evidence->arguments, ", ", "%s=%s", name, value);
    }
    if (has_taken_message)
        messages_discard(call);
}
