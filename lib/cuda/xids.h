/* What an Xid error says about whose fault it is. Pure. */
#ifndef LIB_CUDA_XIDS_H
#define LIB_CUDA_XIDS_H

#include <stdint.h>

/* The least grave first. */
enum xid_kind {
    XID_UNKNOWN,
    XID_PROGRAM, /* some program's kernel faulted, and the GPU is fine */
    XID_WARNING, /* the GPU is wearing out, and still works */
    XID_SUSPECT, /* the card, its link or the driver is at fault */
    XID_PARTIAL, /* a fault of the hardware, which may spare some of the GPU's users */
    XID_DAMAGE,  /* the same, and the GPU needs a reset */
    XID_FATAL,   /* it ends the work of every user of the GPU */
};

struct xid {
    int64_t number;
    enum xid_kind kind;
    char words[80];
};

/* Never NULL: a number that is not in xids.def has the kind XID_UNKNOWN. */
const struct xid *xid_find(int64_t number);

#endif
