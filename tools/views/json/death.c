/* The exception and the signal that ended a process, in the public JSON. */
#include "views/json/memory.h"

#include "model/death.h"

#include <inttypes.h>
#include <stdlib.h>

/* clang-format off */

static json_t *exception_json(const struct process *process, const struct exception *exception)
{
    char *message = death_message(exception);
    json_t *object = JSON_OBJECT(
        "type", json_text(exception->type),
        "message", json_string(message),
        "line", json_site_line(process, &exception->site),
        "stack", json_stack(process, exception->site.stack));
    free(message);
    return object;
}

json_t *json_exception(const struct process *process)
{
    const struct exception_evidence *evidence = process->exception;
    if (!evidence)
        return json_null();
    json_t *chain = json_array();
    for (const struct exception *at = evidence->chain + 1; at < evidence->chain + evidence->chain_count; at++) {
        json_t *link = exception_json(process, at);
        json_object_set_new(link, "is_cause", json_boolean(at->is_cause > 0));
        json_array_append_new(chain, link);
    }
    json_t *object = exception_json(process, evidence->chain);
    json_object_set_new(object, "chain", chain);
    return object;
}

json_t *json_fatal_signal(const struct process *process)
{
    const struct signal_evidence *signal = process->signal;
    if (!signal)
        return json_null();
    return JSON_OBJECT(
        "code", json_known(signal->code),
        "address", KNOWN(signal->address) ? json_sprintf("0x%" PRIx64, signal->address) : json_null(),
        "sender_pid", json_known(signal->sender_pid),
        "sender", json_text(signal->sender_name),
        "thread", json_text(signal->thread_name),
        "line", json_site_line(process, &signal->site),
        "stack", json_stack(process, signal->site.stack),
        "thrown", signal->thrown.type[0] ? exception_json(process, &signal->thrown) : json_null());
}

/* clang-format on */
