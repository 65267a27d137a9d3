/* Leaves and counts the marks of a job's ranks that succeeded. */
#include "job/success_marks.h"

#include "job/place.h"
#include "model/process.h"
#include "util/common.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The signatures from before this rank's command began, in order. */
static struct dirent **earlier;
static int earlier_count;

/* The same for all ranks of this launch, or 0. */
static uint64_t launch_key(void)
{
    struct ties ties = ties_of(NULL);
    uint64_t key = ties.keys[TIE_MEETING] ? ties.keys[TIE_MEETING] : ties.keys[TIE_STEP];
    return key ? hash_mix(key, place_of(NULL).restarts) : 0;
}

bool success_marks_are_kept(void)
{
    struct place place = place_of(NULL);
    return place.size > 1 && KNOWN(place.rank) && launch_key();
}

static char *marks_path(const char *folder)
{
    return format_text("%s/.finished-%016" PRIx64, folder, launch_key());
}

/* The traces' folder is not there yet if no rank has called CUDA. */
static bool make_marks_folder(char *marks)
{
    for (char *slash = marks; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(marks, 0777);
        *slash = '/';
    }
    return mkdir(marks, 0700) == 0 || errno == EEXIST;
}

/* A signature is named RANK-RUN. It gets that name once it is whole. */
static bool write_signature(const char *marks, const char *run, const char *names)
{
    int64_t rank = place_of(NULL).rank;
    char *draft = format_text("%s/.%" PRId64 "-%s", marks, rank, run);
    char *path = format_text("%s/%" PRId64 "-%s", marks, rank, run);
    FILE *file = fopen(draft, "wx");
    bool is_written = file && fputs(names, file) >= 0;
    is_written = file && fclose(file) == 0 && is_written && rename(draft, path) == 0;
    free(draft);
    free(path);
    return is_written;
}

static int is_signature(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strchr(entry->d_name, '-');
}

static int compare_entries(const void *a, const void *b)
{
    return alphasort((const struct dirent **)a, (const struct dirent **)b);
}

static int is_new_signature(const struct dirent *entry)
{
    return is_signature(entry) &&
           (earlier_count <= 0 ||
            !bsearch(&entry, earlier, earlier_count, sizeof(struct dirent *), compare_entries));
}

void success_marks_note_earlier(const char *folder)
{
    /* Slurm gives a step's ID only once, and its tasks need not wait for one another. */
    if (!success_marks_are_kept() || !ties_of(NULL).keys[TIE_MEETING])
        return;
    char *marks = marks_path(folder);
    earlier_count = scandir(marks, &earlier, is_signature, alphasort);
    free(marks);
}

/* A rank's script may sign again, for its next command, before the other ranks have signed once. */
static bool is_first_of_its_rank(struct dirent *const *signatures, int at)
{
    return at == 0 || strncmp(signatures[at]->d_name, signatures[at - 1]->d_name,
                              strcspn(signatures[at]->d_name, "-") + 1) != 0;
}

static void remove_signed(const char *folder, const char *marks, const char *signature)
{
    static struct opening record;
    char *path = format_text("%s/%s", marks, signature);
    FILE *file = fopen(path, "r");
    for (char name[NAME_MAX + 2]; file && fgets(name, sizeof(name), file);) {
        name[strcspn(name, "\n")] = '\0';
        char *trace = format_text("%s/%s", folder, text_base_name(name));
        /* The name may be another run's by now. */
        if (!process_peek(trace, &record) && strcmp(record.run, strchr(signature, '-') + 1) == 0)
            unlink(trace);
        free(trace);
    }
    if (file)
        fclose(file);
    unlink(path);
    free(path);
}

static void remove_if_all_signed(const char *folder, const char *marks)
{
    struct dirent **signatures = NULL;
    int count = scandir(marks, &signatures, is_new_signature, alphasort);
    int64_t ranks = 0;
    for (int i = 0; i < count; i++)
        ranks += is_first_of_its_rank(signatures, i);
    bool is_full = ranks >= place_of(NULL).size;
    for (int i = 0; is_full && i < count; i++) {
        if (is_first_of_its_rank(signatures, i))
            remove_signed(folder, marks, signatures[i]->d_name);
    }
    if (is_full)
        rmdir(marks);
    for (int i = 0; i < count; i++)
        free(signatures[i]);
    free(signatures);
}

void success_marks_add(const char *folder, const char *run, const char *names)
{
    char *marks = marks_path(folder);
    if (make_marks_folder(marks) && write_signature(marks, run, names))
        remove_if_all_signed(folder, marks);
    else if (names[0])
        complain("the traces stay, as %s can't be written: %s", marks, strerror(errno));
    free(marks);
}
