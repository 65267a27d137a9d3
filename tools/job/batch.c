/* The batch size in a command line. */
#include "job/room.h"

#include <ctype.h>
#include <string.h>

#define LARGEST_SIZE 1000000000

enum option_kind {
    OPTION_OTHER,
    OPTION_EVALUATION, /* counts only where there is no other */
    OPTION_BATCH,
    OPTION_KIND_COUNT,
};

int64_t batch_read_size(const char **cursor)
{
    int64_t size = isdigit((unsigned char)**cursor) ? text_read_number(cursor) : UNKNOWN;
    return size > 0 && size <= LARGEST_SIZE ? size : UNKNOWN;
}

static enum option_kind kind_of_option(const char *option)
{
    static const char *const endings[] = {"_batch_size_", "_batchsize_", "_batch_",
                                          "_bs_",         "_bsz_",       "_batch_size_per_gpu_"};
    /* Such a batch is split over ranks and accumulated steps, so memory doesn't follow it. */
    static const char *const sums[] = {"_global_", "_total_", "_effective_"};
    char name[64];
    TEXT_SET(name, "_%s_", option);
    for (char *at = name; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? tolower((unsigned char)*at) : '_');
    bool is_batch = strcmp(option, "-b") == 0;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        is_batch |= text_ends_with(name, endings[i]);
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        is_batch &= !strstr(name, sums[i]);
    if (!is_batch)
        return OPTION_OTHER;
    return strstr(name, "_eval") || strstr(name, "_val") || strstr(name, "_test_")
               ? OPTION_EVALUATION
               : OPTION_BATCH;
}

struct batch batch_of_command(const char *command)
{
    struct batch found[OPTION_KIND_COUNT] = {0};
    for (const char *at = command; *at; at += strcspn(at, " "), at += *at == ' ') {
        struct batch batch;
        size_t length = strcspn(at, " =");
        if (length >= sizeof(batch.option) || !(at[length] == '=' || (at[length] && *at == '-')))
            continue;
        const char *value = at + length + 1;
        batch.size = batch_read_size(&value);
        if (!KNOWN(batch.size) || (*value && *value != ' '))
            continue;
        TEXT_SET(batch.option, "%.*s", (int)length, at);
        struct batch *known = &found[kind_of_option(batch.option)];
        /* An option that is given again is overridden. Of two that differ, either may be meant. */
        if (!known->size || (KNOWN(known->size) && strcmp(known->option, batch.option) == 0))
            *known = batch;
        else if (known->size != batch.size)
            *known = (struct batch){.size = UNKNOWN};
    }
    struct batch best = found[found[OPTION_BATCH].size ? OPTION_BATCH : OPTION_EVALUATION];
    return best.size ? best : (struct batch){.size = UNKNOWN};
}
