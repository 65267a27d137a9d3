/* The Xid errors that `cuwhy run` has heard of, on any GPU of the node. Its listener writes them to
 * a file in memory, which the shim reads through /proc at a failure. So the program's processes
 * need not keep NVML started, which would cost each of them time, memory and descriptors.
 * Reading needs no heap and never waits. */
#ifndef LIB_SYSTEM_XID_BOARD_H
#define LIB_SYSTEM_XID_BOARD_H

#include "system/gather.h"

#define XID_BOARD_NAME "cuwhy-xids"

enum {
    XID_POST_LIMIT = 128
};

struct xid_board {
    _Atomic int64_t is_listening;
    /* An Xid that comes again on the same GPU keeps its place, so a storm can't fill these. */
    struct xid_post {
        _Atomic int64_t number; /* 0 while the place is free; it is written last */
        int64_t first_ns;       /* these two count from 1970 */
        _Atomic int64_t last_ns;
        char uuid[48];
    } posts[XID_POST_LIMIT];
};

/* For the listener, which is the only writer. */
void xid_board_post(struct xid_board *board, const char *uuid, int64_t number);
/* Adds the Xids of one GPU that came since `started_ns`, with times that count from then. */
void xid_board_select(const struct xid_board *board, const char *uuid, int64_t ordinal,
                      int64_t started_ns, struct xid_evidence *xids);
/* Adds those of the evidence's device, if the process runs under `cuwhy run`. `age_ns` is how long
 * ago its trace began. */
void gather_xids(struct evidence *evidence, int64_t age_ns, struct scratch *scratch);

#endif
