#include "core/arguments.h"

#include "base/text.h"
#include "core/layout.h"

#include <string.h>

/* x86-64 passes a cudaExtent on the stack, after its six registers. Forwarding as many words is
 * right on aarch64 too, which passes a pointer to it. */
#define WORDS_WITH_EXTENT 9
#define WORDS_OF_ID 16

static const char kind_words[][12] = {
#define X(kind, name) #name,
    ARGUMENT_KINDS(X)
#undef X
};

static const char *next_argument(const char *at)
{
    at += strcspn(at, ",");
    return at + strspn(at, ", ");
}

static enum argument_kind kind_at(const char *at)
{
    size_t length = strcspn(at, " ");
    for (int kind = 0; kind < ARGUMENT_KIND_COUNT; kind++) {
        if (strncmp(kind_words[kind], at, length) == 0 && !kind_words[kind][length])
            return kind;
    }
    return ARGUMENT_PTR;
}

struct signature signature_of(const struct call_row *row)
{
    struct signature signature = {0};
    for (const char *at = row->arguments; *at; at = next_argument(at)) {
        enum argument_kind kind = kind_at(at);
        if (kind == ARGUMENT_ID && ID_IS_ON_STACK) {
            signature.firsts[kind] = REGISTER_WORDS + 1;
            continue;
        }
        signature.kinds[signature.word_count++] = kind;
        if (!signature.firsts[kind])
            signature.firsts[kind] = signature.word_count;
        if (kind == ARGUMENT_EXTENT) {
            signature.word_count = WORDS_WITH_EXTENT;
            break;
        }
    }
    if (signature.firsts[ARGUMENT_ID] && ID_IS_ON_STACK)
        signature.word_count = REGISTER_WORDS + WORDS_OF_ID;
    return signature;
}

void argument_name(const struct call_row *row, int position, char *buffer, size_t size)
{
    const char *at = row->arguments;
    while (position-- > 0) {
        at = next_argument(at);
        position += kind_at(at) == ARGUMENT_ID && ID_IS_ON_STACK;
    }
    at += strcspn(at, " ");
    at += strspn(at, " ");
    text_copy(buffer, min_of(size, strcspn(at, ",") + 1), at);
}
