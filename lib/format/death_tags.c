/* The tags of the exception and the signal that ended a process. */
#include "format/records.h"

#define OF struct exception
static const struct field raised_fields[] = {
    TEXT(1, type), GROUP(2, site, site_fields), NUMBER(3, is_cause), TEXT(4, message), {0},
};
#undef OF

#define OF struct storage_evidence
static const struct field storage_fields[] = {
    TEXT(1, mount), NUMBER(2, total_bytes), NUMBER(3, free_bytes), NUMBER(4, free_files), {0},
};
#undef OF

#define OF struct exception_evidence
const struct field exception_fields[] = {
    NUMBER(1, time_ns),
    NUMBER(2, end),
    GROUP(12, storage, storage_fields),
    LIST(3, chain, chain_count, raised_fields),
    {0},
};
#undef OF

#define OF struct signal_evidence
const struct field signal_fields[] = {
    NUMBER(1, time_ns),
    NUMBER(2, number),
    NUMBER(3, code),
    NUMBER(4, address),
    NUMBER(5, sender_pid),
    TEXT(6, sender_name),
    NUMBER(7, tid),
    GROUP(12, storage, storage_fields),
    GROUP(8, site, site_fields),
    GROUP(9, thrown, raised_fields),
    TEXT(10, thread_name),
    {0},
};
#undef OF
