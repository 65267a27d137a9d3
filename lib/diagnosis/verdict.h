/* A verdict, as data: a cause, a trigger, sites, and statements. A statement is a constant template
 * with typed values; text/sentences.h makes sentences of them. Pure, with no allocation. A verdict
 * holds copies of its values, so it may be copied, and may outlive its evidence. */
#ifndef LIB_DIAGNOSIS_VERDICT_H
#define LIB_DIAGNOSIS_VERDICT_H

#include "diagnosis/cause.h"
#include "format/evidence.h"

#include <stddef.h>

enum verdict_part {
    PART_SUMMARY,
    PART_DETAIL, /* each statement is a line below the summary */
    PART_FIX,
    PART_RULED_OUT,
    PART_MISSING, /* what could not be checked */
};

enum value_kind {
    VALUE_COUNT,
    VALUE_BYTES,
    VALUE_DURATION, /* in nanoseconds */
    /* The rest have a text. */
    VALUE_TEXT,
    VALUE_SYMBOL,       /* a kernel's name, which is demangled and folded */
    VALUE_PYTHON_SITE,  /* these three have a stack's ID as their number */
    VALUE_NATIVE_SITE,  /* module and offset, until a view names it */
    VALUE_UNLESS_NAMED, /* words that are dropped once that site is named */
};

struct value {
    enum value_kind kind;
    uint32_t text_at; /* in the verdict's texts */
    int64_t number;
};

struct statement {
    const char *template; /* a constant, with %s for each value and %% for a percent sign */
    enum verdict_part part;
    uint8_t first_value;
    uint8_t value_count;
};

/* About one and a half times what the wordiest rule needs. What doesn't fit is left out. */
enum {
    STATEMENT_LIMIT = 32,
    VALUE_LIMIT = 48,
    VERDICT_TEXT_BYTES = 4096,
};

enum {
    SYMBOL_LENGTH_SHOWN = 110 /* the name of a template kernel can fill a screen */
};

struct verdict {
    enum cause cause;
    enum trigger trigger;
    bool likely;  /* the evidence points there, and falls short of proof */
    bool follows; /* from the failure in evidence.earlier */
    /* The line to change. It is the failing call's, unless a rule knows better, and NO_SITE if the
     * call was only the messenger. */
    struct site line;
    /* Another stack that explains the failure, and a constant label for it; or NULL. */
    const char *related_label;
    int64_t related_stack;

    struct statement statements[STATEMENT_LIMIT];
    size_t statement_count;
    struct value values[VALUE_LIMIT];
    size_t value_count;
    char texts[VERDICT_TEXT_BYTES]; /* the first byte is the empty text */
    size_t text_bytes;
};

#define NO_SITE ((struct site){.stack = UNKNOWN})

/* Evidence in, verdict out, whatever the trigger. The shim and the command give the same verdict
 * from the same evidence. */
void diagnose(const struct evidence *evidence, struct verdict *verdict);

/* The number of the Xid error that belongs to this failure, or UNKNOWN. */
int64_t xid_of_failure(const struct evidence *evidence);

bool verdict_is_certain(const struct verdict *verdict);
bool verdict_has(const struct verdict *verdict, enum verdict_part part);
void verdict_drop(struct verdict *verdict, enum verdict_part part);
void verdict_move(struct verdict *verdict, enum verdict_part from, enum verdict_part to);
const char *verdict_value_text(const struct verdict *verdict, const struct value *value);

/* For views, which can read binaries as the shim can't: */
/* Gives the native site with this stack its function and line, wherever the verdict has it. */
void verdict_name_site(struct verdict *verdict, int64_t stack, const char *name);

#endif
