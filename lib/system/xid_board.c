#include "system/xid_board.h"

#include "base/settings.h"
#include "base/sys.h"
#include "base/text.h"
#include "cuda/xids.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Static_assert(sizeof(struct xid_board) < sizeof(struct scratch), "it is read into the scratch");

void xid_board_post(struct xid_board *board, const char *uuid, int64_t number)
{
    if (xid_find(number)->kind == XID_UNKNOWN)
        return;
    for (struct xid_post *post = board->posts; post < board->posts + XID_POST_LIMIT; post++) {
        if (post->number && (post->number != number || strcmp(post->uuid, uuid) != 0))
            continue;
        post->last_ns = sys_wall_ns();
        if (!post->number) {
            post->first_ns = post->last_ns;
            TEXT_COPY(post->uuid, uuid);
            post->number = number;
        }
        return;
    }
}

/* Keeps the events in the order of their times. */
static void add_event(struct xid_evidence *xids, struct xid_event event)
{
    if (!KNOWN(event.time_ns) || xids->count == (int64_t)COUNT_OF(xids->events))
        return;
    struct xid_event *at = &xids->events[xids->count++];
    for (; at > xids->events && at[-1].time_ns > event.time_ns; at--)
        *at = at[-1];
    *at = event;
}

void xid_board_select(const struct xid_board *board, const char *uuid, int64_t ordinal,
                      int64_t started_ns, struct xid_evidence *xids)
{
    /* The gravest first, in case there is no room for all. */
    for (enum xid_kind kind = XID_FATAL; kind > XID_UNKNOWN && uuid[0]; kind--) {
        for (const struct xid_post *post = board->posts;
             post < board->posts + XID_POST_LIMIT && post->number; post++) {
            if (xid_find(post->number)->kind != kind ||
                strncmp(post->uuid, uuid, sizeof(post->uuid)) != 0)
                continue;
            int64_t last_ns = post->last_ns;
            add_event(xids, (struct xid_event){post->number, ordinal, post->first_ns - started_ns});
            if (last_ns != post->first_ns)
                add_event(xids, (struct xid_event){post->number, ordinal, last_ns - started_ns});
        }
    }
}

struct board_search {
    char folder[40];
    char found[64];
};

static void consider_descriptor(const char *name, void *context)
{
    struct board_search *search = context;
    char path[sizeof(search->found)];
    char target[32] = "";
    TEXT_SET(path, "%s/%s", search->folder, name);
    if (readlink(path, target, sizeof(target) - 1) > 0 &&
        text_starts_with(target, "/memfd:" XID_BOARD_NAME " "))
        TEXT_COPY(search->found, path);
}

void gather_xids(struct evidence *evidence, int64_t age_ns, struct scratch *scratch)
{
    const char *runner = secure_getenv(RUN_PID_VARIABLE);
    struct board_search search = {"", ""};
    if (!runner)
        return;
    /* On another host the PID names a stranger, who has no such file, or one that is as true. */
    TEXT_SET(search.folder, "/proc/%" PRId64 "/fd", text_read_number(&runner));
    sys_each_entry(search.folder, consider_descriptor, &search);
    if (search.found[0] && sys_read_file(search.found, scratch->text, sizeof(scratch->text)) ==
                               sizeof(struct xid_board))
        xid_board_select((const struct xid_board *)scratch->text, evidence->device.uuid,
                         evidence->device.ordinal, sys_wall_ns() - age_ns, &evidence->xids);
}
