/* The statements of a verdict, and their values. */
#include "diagnosis/statements.h"

#include "cuda/kernel_names.h"

#include <string.h>

/* So that one long path leaves room for the other values. */
#define LONGEST_TEXT_BYTES 400

static uint32_t store_text(struct verdict *verdict, const char *text)
{
    size_t at = verdict->text_bytes + 1;
    if (!text || !text[0] || at >= sizeof(verdict->texts))
        return 0;
    text_copy(verdict->texts + at,
              min_of((int64_t)(sizeof(verdict->texts) - at), LONGEST_TEXT_BYTES), text);
    verdict->text_bytes += strlen(verdict->texts + at) + 1;
    return (uint32_t)at;
}

void verdict_state(struct verdict *verdict, enum verdict_part part,
                   const struct argument *arguments, size_t count)
{
    if (verdict->statement_count == STATEMENT_LIMIT ||
        verdict->value_count + count - 1 > VALUE_LIMIT)
        return;
    verdict->statements[verdict->statement_count++] = (struct statement){
        arguments[0].text, part, (uint8_t)verdict->value_count, (uint8_t)(count - 1)};
    for (const struct argument *at = arguments + 1; at < arguments + count; at++) {
        bool is_mangled = at->kind == VALUE_SYMBOL && text_starts_with(at->text, "_Z");
        uint32_t text_at =
            store_text(verdict, is_mangled ? kernel_name_of(at->text).text : at->text);
        verdict->values[verdict->value_count++] = (struct value){at->kind, text_at, at->number};
    }
}

bool verdict_set_cause(struct verdict *verdict, enum cause cause)
{
    verdict->cause = cause;
    return true;
}

bool verdict_is_certain(const struct verdict *verdict)
{
    return !verdict->likely && verdict->cause != CAUSE_UNDETERMINED;
}

bool verdict_has(const struct verdict *verdict, enum verdict_part part)
{
    for (size_t i = 0; i < verdict->statement_count; i++) {
        if (verdict->statements[i].part == part)
            return true;
    }
    return false;
}

void verdict_drop(struct verdict *verdict, enum verdict_part part)
{
    size_t kept = 0;
    for (size_t i = 0; i < verdict->statement_count; i++) {
        if (verdict->statements[i].part != part)
            verdict->statements[kept++] = verdict->statements[i];
    }
    verdict->statement_count = kept;
}

void verdict_move(struct verdict *verdict, enum verdict_part from, enum verdict_part to)
{
    for (size_t i = 0; i < verdict->statement_count; i++) {
        if (verdict->statements[i].part == from)
            verdict->statements[i].part = to;
    }
}

const char *verdict_value_text(const struct verdict *verdict, const struct value *value)
{
    return verdict->texts + value->text_at;
}

/* Without room for the new text, the value keeps the one that it has. */
static void replace_text(struct verdict *verdict, struct value *value, const char *text)
{
    if (verdict->text_bytes + strlen(text) + 2 <= sizeof(verdict->texts))
        value->text_at = store_text(verdict, text);
}

void verdict_name_site(struct verdict *verdict, int64_t stack, const char *name)
{
    for (struct value *at = verdict->values; at < verdict->values + verdict->value_count; at++) {
        if (at->kind == VALUE_NATIVE_SITE && at->number == stack)
            replace_text(verdict, at, name);
        else if (at->kind == VALUE_UNLESS_NAMED && at->number == stack)
            at->text_at = 0;
    }
}
