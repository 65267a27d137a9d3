/* The tags of watch.h's records. A tag is never reused or given another meaning. */
#include "format/records.h"

#define OF struct watch_record
const struct field watch_fields[] = {
    NUMBER(1, time_ns),  NUMBER(2, state),    NUMBER(3, lasted_ns),  NUMBER(4, is_overdue),
    NUMBER(5, is_ended), NUMBER(6, launches), NUMBER(7, overdue_ns), {0},
};
#undef OF

#define OF struct thread_place
const struct field thread_place_fields[] = {
    NUMBER(1, pid),
    NUMBER(2, tid),
    TEXT(3, name),
    TEXT(4, state),
    TEXT(5, system_call),
    TEXT(6, file),
    TEXT(7, wait_channel),
    TEXT(8, call),
    GROUP(9, site, site_fields),
    NUMBER(10, line_sort),
    NUMBER(11, waits_for_peer),
    {0},
};
#undef OF

#define OF struct threads_record
const struct field threads_fields[] = {
    NUMBER(1, time_ns),
    NUMBER(2, all_count),
    LIST(3, threads, thread_count, thread_place_fields),
    {0},
};
#undef OF
