#include "views/json/communicators.h"

#include "cuda/operations.h"
#include "views/json/memory.h"

/* clang-format off */

static json_t *operation_json(const struct process *process, const struct operation *operation)
{
    if (!operation)
        return json_null();
    return JSON_OBJECT(
        "kind", json_text(operation_kind_name(operation->kind)),
        "number", json_known(operation->number),
        "bytes", json_known(operation_bytes(operation)),
        "type", json_text(operation_type_name(operation->type)),
        "peer", json_known(operation->peer),
        "line", json_line(process, operation->stack));
}

static json_t *party_json(const struct party *party)
{
    const struct membership *membership = party->membership;
    const struct operation *last =
        membership->operation_count ? &membership->operations[membership->operation_count - 1] : NULL;
    return JSON_OBJECT(
        "rank", json_known(party->job_rank),
        "nccl_rank", json_known(party_side(party)->rank),
        "pid", json_known(party->process->record.pid),
        "entered", json_known(party_side(party)->entered),
        "finished", json_known(party_side(party)->finished),
        "last", operation_json(party->process, last),
        "unfinished", operation_json(party->process, party->unfinished));
}

json_t *communicators_json(const struct communicators *communicators)
{
    json_t *list = json_array();
    for (size_t at = 0; at < communicators->count; at++) {
        const struct joined *joined = &communicators->all[at];
        json_t *ranks = json_array();
        for (size_t i = 0; i < joined->party_count; i++)
            json_array_append_new(ranks, party_json(&joined->parties[i]));
        json_array_append_new(list, JSON_OBJECT(
            "size", json_known(joined->size),
            "mismatch", json_known(joined->mismatch ? joined->mismatch : UNKNOWN),
            "ranks", ranks));
    }
    return list;
}

/* clang-format on */
