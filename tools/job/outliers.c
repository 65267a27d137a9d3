/* Outliers: a rank that differs where most ranks agree. */
#include "job/steps.h"

#include "cuda/names.h"
#include "util/common.h"

#include <stdlib.h>

/* Of two, neither is an outlier. */
#define FEWEST_RANKS 3
/* A peak is an outlier from one and a half times the median's, and this much above it. */
#define OUTLYING_PEAK_BYTES (256 * MIB)

static char *add_outlier(struct job *job, const struct rank *rank)
{
    static struct outlier beyond_limit;
    struct outlier *outlier =
        job->outlier_count < OUTLIER_LIMIT ? &job->outliers[job->outlier_count++] : &beyond_limit;
    *outlier = (struct outlier){.rank = rank};
    return outlier->how;
}
#define OUTLIER(job, rank, ...) \
    text_append(add_outlier(job, rank), sizeof((job)->outliers[0].how), __VA_ARGS__)

static void find_outlying_ending(struct job *job)
{
    bool most_agree = false;
    for (size_t i = 0; i < job->group_count; i++)
        most_agree |= 2 * job->groups[i].count > job->rank_count;
    for (size_t i = 0; most_agree && i < job->group_count; i++) {
        /* A rank that is done while the others still run is only early. */
        const struct rank_group *group = &job->groups[i];
        if (group->count == 1 && (job->first || group->ranks[0]->fate != FATE_FINISHED)) {
            OUTLIER(job, group->ranks[0], "is the only one to end that way");
            return;
        }
    }
}

static int by_size(const void *a, const void *b)
{
    return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

static void find_outlying_peak(struct job *job)
{
    int64_t *peaks = allocate(job->rank_count * sizeof(*peaks));
    const struct rank *highest = job->ranks;
    for (size_t i = 0; i < job->rank_count; i++) {
        peaks[i] = job->ranks[i].peak_bytes;
        highest = peaks[i] > highest->peak_bytes ? &job->ranks[i] : highest;
    }
    qsort(peaks, job->rank_count, sizeof(*peaks), by_size);
    int64_t median = peaks[job->rank_count / 2];
    int64_t outlier_bytes = median + max_of(median / 2, OUTLYING_PEAK_BYTES);
    /* Where over a quarter of them peak so high, they are a kind of their own: a pipeline's stage.
     */
    size_t most_outliers = job->rank_count < 4 ? 1 : job->rank_count / 4;
    if (highest->peak_bytes >= outlier_bytes &&
        peaks[job->rank_count - most_outliers - 1] < outlier_bytes)
        OUTLIER(job, highest, "peaked at %s, and the median rank at %s", BYTES(highest->peak_bytes),
                BYTES(median));
    free(peaks);
}

enum {
    TRAIT_GPU = LIBRARY_COUNT,
    TRAIT_COUNT
};

/* "cuDNN 9.19", or empty if the trace doesn't tell. A trait is a library, or the GPU. */
static struct line trait_of(const struct rank *rank, int trait)
{
    const struct process *process = rank->process;
    struct line words = {""};
    if (trait == TRAIT_GPU) {
        for (int i = 0; i < DEVICE_LIMIT && !words.text[0]; i++) {
            const struct device *device = process->devices[i];
            if (device && device->record.name[0])
                TEXT_SET(words.text, "%s (%s)", device->record.name,
                         BYTES(device->record.total_bytes));
        }
    } else if (trait == LIBRARY_DRIVER) {
        if (process->software->driver_version[0])
            TEXT_SET(words.text, "driver %s", process->software->driver_version);
    } else {
        const struct library_file *file = software_main_file(process->software, trait);
        /* Until a library is asked for its version, only its file's name gives a part of it. */
        if (file && file->version % VERSION(1, 0, 0) > 0)
            TEXT_SET(words.text, "%s %s", library_name(trait), VERSION_TEXT(file->version));
    }
    return words;
}

/* What most ranks have, if most have the same: Boyer and Moore's vote. */
static struct line usual_trait(const struct job *job, int trait)
{
    struct line usual = {""};
    size_t own_frame = 0;
    for (size_t i = 0; i < job->rank_count; i++) {
        struct line own = trait_of(&job->ranks[i], trait);
        usual = own_frame ? usual : own;
        own_frame = strcmp(own.text, usual.text) == 0 ? own_frame + 1 : own_frame - 1;
    }
    return usual;
}

static void find_outlying_trait(struct job *job, int trait)
{
    struct line usual = usual_trait(job, trait);
    const struct rank *outlier = NULL;
    size_t usual_count = 0;
    size_t outlier_count = 0;
    for (const struct rank *at = job->ranks; at < job->ranks + job->rank_count; at++) {
        struct line own = trait_of(at, trait);
        if (strcmp(own.text, usual.text) == 0) {
            usual_count++;
        } else if (own.text[0]) {
            outlier = !outlier || at == job->first ? at : outlier;
            outlier_count++;
        }
    }
    if (!outlier || !usual.text[0] || 2 * usual_count <= job->rank_count)
        return;
    char more[48] = "";
    if (outlier_count > 1)
        TEXT_SET(more, " (%zu ranks differ)", outlier_count);
    OUTLIER(job, outlier, "has %s, where most have %s%s", trait_of(outlier, trait).text, usual.text,
            more);
}

void job_find_outliers(struct job *job)
{
    if (!job->has_numbers || job->rank_count < FEWEST_RANKS)
        return;
    find_outlying_ending(job);
    find_outlying_peak(job);
    for (int trait = 0; trait < TRAIT_COUNT; trait++)
        find_outlying_trait(job, trait);
}
