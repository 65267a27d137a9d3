/* The room that a healthy run has left, and the warning for a leak, in each view. */
#ifndef TOOLS_VIEWS_ROOM_H
#define TOOLS_VIEWS_ROOM_H

#include "job/room.h"
#include "util/json.h"
#include "views/views.h"

/* text/room.c */
/* "the peak was 2 GiB of the 7 GiB that GPU 0 offers (29%)" */
struct line room_summary(const struct room *room);
void render_room_lines(struct page *page, const struct run *run, const struct room *room);
/* Both of those. False, with nothing shown, if the run has no room to tell of. */
bool render_room(struct page *page, const struct run *run, bool first);
void render_leak_warning(struct page *page, const struct process *process);

/* json/room.c: each may be null, as may `run` */
json_t *json_room(const struct run *run);
json_t *json_leak_warning(const struct process *process);
/* json/pools.c: null unless the tensors were seen */
json_t *json_roles(const struct pool_figures *figures);

#endif
