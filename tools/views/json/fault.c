#include "views/json/fault.h"

#include "base/text.h"
#include "cuda/kernel_names.h"
#include "diagnosis/fault.h"

#include <string.h>

/* clang-format off */
static json_t *candidate_json(const struct process *process, const struct fault_evidence *fault,
                              const struct fault_candidate *candidate)
{
    const char *start = fault_symbol(fault, candidate);
    char symbol[sizeof(fault->symbols)];
    text_copy(symbol, strcspn(start, " ") + 1, start);
    text_clean(symbol);
    return JSON_OBJECT(
        "kernel", json_text(kernel_name_of(symbol).text),
        "symbol", json_text(symbol),
        "call", json_text(candidate->call),
        "stream", json_known(candidate->stream),
        "line", json_line(process, candidate->site.stack));
}

json_t *json_fault(const struct process *process, const struct finding *finding)
{
    const struct fault_evidence *fault = &finding->evidence.fault;
    if (!fault->first_call[0])
        return json_null();
    json_t *candidates = json_array();
    for (int64_t i = 0; i < fault->candidate_count; i++)
        json_array_append_new(candidates, candidate_json(process, fault, &fault->candidates[i]));
    return JSON_OBJECT(
        "exact", json_boolean(fault_is_exact(fault, &finding->verdict)),
        "message", json_text(fault->assertion.condition),
        "xid", json_known(xid_of_failure(&finding->evidence)),
        "candidates", candidates);
}
/* clang-format on */
