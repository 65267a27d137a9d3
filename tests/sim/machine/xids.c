#include "xids.h"

#include "settings.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Without a file: xid * MAX_CARDS + card. Events past the last place are lost. */
static atomic_int own_events[256];
static atomic_size_t own_count;

static bool find_file(char path[PATH_MAX])
{
    const struct settings *settings = settings_get();
    if (*settings->xid_path)
        snprintf(path, PATH_MAX, "%s", settings->xid_path);
    else
        snprintf(path, PATH_MAX, "%s.xid", settings->state_path);
    return *settings->xid_path || *settings->state_path;
}

void xids_raise(int card, int xid)
{
    char path[PATH_MAX];
    if (!find_file(path)) {
        size_t place = own_count++;
        if (place < COUNT_OF(own_events))
            own_events[place] = xid * MAX_CARDS + card;
        return;
    }
    FILE *file = fopen(path, "ae");
    if (!file)
        return;
    fprintf(file, "%d %d\n", card, xid);
    fclose(file);
}

bool xids_next(long *position, int *card, int *xid)
{
    char path[PATH_MAX];
    if (!find_file(path)) {
        int event = (size_t)*position < COUNT_OF(own_events) ? own_events[*position] : 0;
        *card = event % MAX_CARDS;
        *xid = event / MAX_CARDS;
        *position += event != 0;
        return event != 0;
    }
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[64];
    bool whole = fseek(file, *position, SEEK_SET) == 0 && fgets(line, sizeof line, file) &&
                 strchr(line, '\n');
    fclose(file);
    if (!whole)
        return false;
    char *rest;
    *card = (int)strtol(line, &rest, 10);
    *xid = (int)strtol(rest, NULL, 10);
    *position += (long)strlen(line);
    return true;
}
