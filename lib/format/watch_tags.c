/* The tags of watch.h's records. A tag is never reused or given another meaning. */
#include "format/records.h"

#define OF struct unfinished_launch
static const struct field unfinished_fields[] = {
    TEXT(1, name),
    NUMBER(2, is_kernel),
    GROUP(3, site, site_fields),
    {0},
};
#undef OF

#define OF struct hang_evidence
const struct field hang_fields[] = {
    NUMBER(1, state),       NUMBER(2, lasted_ns),
    NUMBER(3, device),      LIST(4, launches, launch_count, unfinished_fields),
    NUMBER(5, all_count),   NUMBER(6, marks_all),
    TEXT(7, waiting_call),  GROUP(8, waiting_site, site_fields),
    NUMBER(9, alike_count), {0},
};
#undef OF

#define OF struct watch_record
const struct field watch_fields[] = {
    NUMBER(1, time_ns),
    NUMBER(2, state),
    NUMBER(3, lasted_ns),
    NUMBER(4, is_overdue),
    NUMBER(5, is_ended),
    NUMBER(6, launches),
    NUMBER(7, overdue_ns),
    GROUP(8, hang, hang_fields),
    {0},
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
