/* The tags of format/communicators.h. */
#include "format/records.h"

#define OF struct operation
static const struct field operation_fields[] = {
    NUMBER(1, kind),      NUMBER(2, number),
    NUMBER(3, elements),  NUMBER(4, type),
    NUMBER(5, reduction), NUMBER(6, peer),
    NUMBER(7, stack),     NUMBER(8, progress),
    NUMBER(9, serial),    {0},
};
#undef OF

#define OF struct peer_counts
static const struct field peer_counts_fields[] = {
    NUMBER(1, peer),
    NUMBER(2, sent),
    NUMBER(3, received),
    {0},
};
#undef OF

#define OF struct communicator
const struct field communicator_fields[] = {
    NUMBER(1, slot),         NUMBER(2, time_ns),     NUMBER(3, id),
    NUMBER(4, size),         NUMBER(5, rank),        NUMBER(6, device),
    NUMBER(7, stack),        NUMBER(8, state),       NUMBER(9, entered),
    NUMBER(10, finished),    NUMBER(11, splits),     NUMBER(12, uncounted),
    NUMBER(13, waited_ns),   NUMBER(14, is_current), NUMBER(15, last_serial),
    NUMBER(16, lacks_peers), NUMBER(17, changed_ns), {0},
};
#undef OF

#define OF struct communicator_record
const struct field communicator_record_fields[] = {
    GROUP(1, communicator, communicator_fields),
    LIST(2, operations, operation_count, operation_fields),
    LIST(3, peers, peer_count, peer_counts_fields),
    {0},
};
#undef OF

#define OF struct wait_evidence
const struct field wait_fields[] = {
    GROUP(1, operation, operation_fields),
    NUMBER(2, size),
    NUMBER(3, waited_ns),
    {0},
};
#undef OF
