#include "cuda/asserts.h"

#include "base/text.h"

#include <string.h>

#define LABEL                                                                                    \
    "a class label is out of range",                                                             \
        "A label is outside 0 to n_classes - 1: check the targets against the size of the last " \
        "layer, and that padding has the loss's ignore_index"
#define LOOKUP                                                                                     \
    "an embedding or index_select index is out of range",                                          \
        "Check the token IDs against num_embeddings, and the sequence's length against the table " \
        "of positions; after adding tokens, resize the embedding"
#define INDEX                                                                                   \
    "an index is out of range",                                                                 \
        "Check the index tensor's least and greatest values against the size of the dimension " \
        "that it indexes; for an embedding, the token IDs against num_embeddings"
#define PROBABILITY                                                                               \
    "probabilities are NaN, infinite or negative",                                                \
        "Find where the logits become NaN or infinite: an overflow in float16, a temperature of " \
        "0, "                                                                                     \
        "or a row that is all masked"

/* The first that fits counts. */
static const struct common_assert common[] = {
    {"t >= 0 && t < n_classes", "nll_loss", LABEL},
    {"cur_target >= 0 && cur_target < n_classes", "nll_loss", LABEL},
    {"srcIndex < srcSelectDimSize", "indexSelect", LOOKUP},
    {"ind < ind_dim_size", "gather", "an embedding or gather index is out of range",
     "Check the token IDs against num_embeddings, or the index against the size of its dimension; "
     "after adding tokens, resize the embedding"},
    {"idx_dim < index_size", "scatter_gather", "a gather or scatter index is out of range",
     "Check the index tensor's least and greatest values against the size of its dimension; for "
     "one_hot, the labels against num_classes"},
    {"index < sizes[i]", "index_elementwise", INDEX},
    {"index out of bounds: ", "triton_", INDEX},
    {"index out of bounds", "index", INDEX},
    {"probability tensor contains either", "assert_async", PROBABILITY},
    {"invalid multinomial distribution", "assert_async", PROBABILITY},
    {"0 <= p4 && p4 <= 1", "bernoulli", "a probability is NaN, or outside 0 to 1",
     "Check the probabilities that are given to bernoulli"},
    {"input_val >= zero && input_val <= one", "binary_cross_entropy",
     "an input of binary cross-entropy is NaN, or outside 0 to 1",
     "Give the logits to BCEWithLogitsLoss. If the input does come from a sigmoid, look for NaN "
     "before it"},
    {"target_val >= zero && target_val <= one", "binary_cross_entropy",
     "a target of binary cross-entropy is NaN, or outside 0 to 1",
     "Scale the targets to between 0 and 1; a mask may hold 255"},
};

const struct common_assert *asserts_find(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(common); i++) {
        if (strstr(text, common[i].condition))
            return &common[i];
    }
    return NULL;
}

static void copy_span(char *buffer, size_t size, const char *start, const char *end)
{
    text_copy(buffer, min_of((int64_t)size, end - start + 1), start);
    text_clean(buffer);
}

/* The function is a bare name, or a whole declaration: "void at::(anonymous namespace)::f(int *)
 * [with T = int]". A lambda's begins with the function around it, which need not be running. */
static void copy_function(char *buffer, size_t size, const char *start, const char *end)
{
    const char *name = start;
    const char *at = start;
    for (; at < end && *at != '<'; at++) {
        if (*at == '(' && !text_starts_with(at, "(anonymous"))
            break;
        if (*at == ' ' || *at == ':')
            name = at + 1;
        if (text_starts_with(at + 1, "<unnamed>"))
            at += strlen("<unnamed>");
    }
    const char *lambda = strstr(start, "operator()");
    copy_span(buffer, size, name, lambda && lambda < end ? name : at);
}

bool asserts_parse(const char *line, struct assert_evidence *assertion)
{
    const char *function = strstr(line, ": ");
    const char *block = function ? strstr(function + 1, ": block: [") : NULL;
    const char *condition = block ? strstr(block, "Assertion `") : NULL;
    const char *end = condition ? strstr(condition + strlen("Assertion `"), "` failed") : NULL;
    if (!end)
        return false;
    const char *file = function;
    while (file > line && file[-1] != '/' && file[-1] != '\n')
        file--;
    copy_span(assertion->place, sizeof(assertion->place), file, function);
    copy_function(assertion->function, sizeof(assertion->function), function + 2, block);
    copy_span(assertion->condition, sizeof(assertion->condition), condition + strlen("Assertion `"),
              end);
    return true;
}
