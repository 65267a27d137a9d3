#include "cuda/operations.h"

#include "base/text.h"

#include <inttypes.h>

static const struct {
    char name[32];
    char call[20]; /* how the names of its functions begin */
    bool reduces;
} kinds[OPERATION_KIND_COUNT] = {
    [OPERATION_ALL_REDUCE] = {"all-reduce", "ncclAllReduce", true},
    [OPERATION_ALL_GATHER] = {"all-gather", "ncclAllGather", false},
    [OPERATION_REDUCE_SCATTER] = {"reduce-scatter", "ncclReduceScatter", true},
    [OPERATION_REDUCE] = {"reduce", "ncclReduce", true},
    [OPERATION_BROADCAST] = {"broadcast", "ncclB", false},
    [OPERATION_ALL_TO_ALL] = {"all-to-all", "ncclAlltoAll", false},
    [OPERATION_GATHER] = {"gather", "ncclGather", false},
    [OPERATION_SCATTER] = {"scatter", "ncclScatter", false},
    [OPERATION_SEND] = {"send", "ncclSend", false},
    [OPERATION_RECEIVE] = {"receive", "ncclRecv", false},
    [OPERATION_EXCHANGE] = {"exchange", "", false},
    [OPERATION_CREATE] = {"creation", "", false},
    [OPERATION_SPLIT] = {"split", "", false},
};

/* By ncclDataType_t. */
static const struct {
    char name[12];
    int bytes;
} types[] = {
    {"int8", 1},    {"uint8", 1},    {"int32", 4},      {"uint32", 4},
    {"int64", 8},   {"uint64", 8},   {"float16", 2},    {"float32", 4},
    {"float64", 8}, {"bfloat16", 2}, {"float8e4m3", 1}, {"float8e5m2", 1},
};

static const char reductions[BUILT_IN_REDUCTIONS][8] = {"sum", "product", "max", "min", "average"};

int64_t operation_kind_of_call(const char *name)
{
    for (int kind = 0; kinds[kind].call[0]; kind++) {
        if (text_starts_with(name, kinds[kind].call))
            return kind;
    }
    return UNKNOWN;
}

const char *operation_kind_name(int64_t kind)
{
    return (uint64_t)kind < OPERATION_KIND_COUNT ? kinds[kind].name : "operation";
}

const char *operation_type_name(int64_t type)
{
    return (uint64_t)type < COUNT_OF(types) ? types[type].name : "";
}

int64_t operation_bytes(const struct operation *operation)
{
    if (!KNOWN(operation->elements) || (uint64_t)operation->type >= COUNT_OF(types))
        return UNKNOWN;
    return saturating_product(operation->elements, types[operation->type].bytes);
}

static bool may_be_equal(int64_t first, int64_t second)
{
    return first == second || !KNOWN(first) || !KNOWN(second);
}

bool operations_match(const struct operation *first, const struct operation *second)
{
    if (first->kind != second->kind || first->peer != second->peer)
        return false;
    /* What only moves data moves bytes, whatever type each rank calls them. */
    if (!operation_is_collective(first->kind) || !kinds[first->kind].reduces)
        return may_be_equal(operation_bytes(first), operation_bytes(second));
    return first->elements == second->elements && first->type == second->type &&
           may_be_equal(first->reduction, second->reduction);
}

static struct phrase with_commas(int64_t number)
{
    struct phrase phrase = {""};
    int64_t unit = 1;
    while (number / unit >= 1000)
        unit *= 1000;
    TEXT_SET(phrase.text, "%" PRId64, number / unit);
    while (unit /= 1000)
        TEXT_APPEND(phrase.text, ",%03" PRId64, number / unit % 1000);
    return phrase;
}

struct line operation_name(const struct operation *operation)
{
    struct line name;
    if (operation->kind == OPERATION_CREATE)
        return (struct line){"the creation of a communicator"};
    if (operation->kind == OPERATION_EXCHANGE)
        return (struct line){"a group of sends and receives"};
    TEXT_COPY(name.text, operation_kind_name(operation->kind));
    if (KNOWN(operation->number))
        TEXT_APPEND(name.text, " %s", with_commas(operation->number).text);
    return name;
}

struct line operation_arguments(const struct operation *operation)
{
    struct line words;
    TEXT_COPY(words.text, operation_kind_name(operation->kind));
    if ((uint64_t)operation->reduction < BUILT_IN_REDUCTIONS)
        TEXT_APPEND(words.text, " (%s)", reductions[operation->reduction]);
    const char *type = operation_type_name(operation->type);
    if (KNOWN(operation->elements))
        TEXT_APPEND(words.text, " of %s %s", with_commas(operation->elements).text,
                    type[0] ? type : "elements");
    if (operation_is_collective(operation->kind) && KNOWN(operation->peer))
        TEXT_APPEND(words.text, " with root %" PRId64, operation->peer);
    return words;
}
