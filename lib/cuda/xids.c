#include "cuda/xids.h"

#include "base/text.h"

static const struct xid xids[] = {
    {0, XID_UNKNOWN, ""},
#define XID(number, kind, words) {number, XID_##kind, words},
#include "cuda/xids.def"
#undef XID
};

const struct xid *xid_find(int64_t number)
{
    for (size_t i = 0; i < COUNT_OF(xids); i++) {
        if (xids[i].number == number)
            return &xids[i];
    }
    return &xids[0];
}
