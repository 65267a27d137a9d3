#include "format/records.h"

#include "format/accounts.h"

#define OF struct process_record
const struct field process_fields[] = {
    NUMBER(1, pid),        NUMBER(2, parent_pid),
    NUMBER(3, started_ns), TEXT(4, host),
    TEXT(5, run),          TEXT(6, writer),
    TEXT(7, command),      LIST(8, variables, variable_count, line_fields),
    TEXT(9, pid_space),    NUMBER(10, is_stand_in),
    NUMBER(11, tells_end), {0},
};
#undef OF

#define OF struct module_record
const struct field module_fields[] = {
    NUMBER(1, id),
    TEXT(2, path),
    TEXT(3, build_id),
    {0},
};
#undef OF

#define OF struct device_record
const struct field device_fields[] = {
    NUMBER(1, ordinal),        TEXT(2, name),         TEXT(3, uuid), NUMBER(4, total_bytes),
    NUMBER(5, baseline_bytes), NUMBER(6, real_bytes), {0},
};
#undef OF

#define OF struct checkpoint_record
const struct field checkpoint_fields[] = {
    NUMBER(1, time_ns), NUMBER(2, folded_blocks), NUMBER(3, folded_bytes), NUMBER(4, failures), {0},
};
#undef OF

#define OF struct loss_record
const struct field loss_fields[] = {
    NUMBER(1, kind),
    NUMBER(2, time_ns),
    {0},
};
#undef OF

#define OF struct exit_record
const struct field exit_fields[] = {
    NUMBER(1, time_ns),
    NUMBER(2, status),
    NUMBER(3, failures),
    {0},
};
#undef OF

#define OF struct reaped_record
const struct field reaped_fields[] = {
    NUMBER(1, status),  NUMBER(2, signal),         NUMBER(3, run_failed),     NUMBER(4, oom_kills),
    NUMBER(5, time_ns), NUMBER(6, command_status), NUMBER(7, command_signal), {0},
};
#undef OF

#define OF struct owner_account
static const struct field owner_fields[] = {
    NUMBER(1, owner),
    NUMBER(2, live_bytes),
    NUMBER(3, peak_bytes),
    NUMBER(4, at_peak_bytes),
    NUMBER(5, live_blocks),
    NUMBER(6, handles),
    {0},
};
#undef OF

#define OF struct large_allocation
static const struct field large_fields[] = {
    NUMBER(1, bytes),
    NUMBER(2, count),
    NUMBER(3, owner),
    NUMBER(4, kind),
    NUMBER(5, stack),
    NUMBER(6, time_ns),
    {0},
};
#undef OF

#define OF struct account
const struct field account_fields[] = {
    NUMBER(1, device),
    NUMBER(2, live_bytes),
    NUMBER(3, peak_bytes),
    NUMBER(4, peak_ns),
    NUMBER(5, allocations),
    NUMBER(6, live_blocks),
    NUMBER(7, managed_bytes),
    NUMBER(8, managed_peak_bytes),
    NUMBER(9, contexts),
    LIST(10, owners, owner_count, owner_fields),
    LIST(11, largest, largest_count, large_fields),
    {0},
};
#undef OF

#define OF struct site_account
const struct field site_account_fields[] = {
    NUMBER(1, device),
    NUMBER(2, stack),
    NUMBER(3, owner),
    NUMBER(4, live_bytes),
    NUMBER(5, at_peak_bytes),
    NUMBER(6, live_blocks),
    NUMBER(7, implied_bytes),
    NUMBER(8, at_peak_implied_bytes),
    {0},
};
#undef OF

#define OF struct python_line_record
const struct field python_line_fields[] = {
    NUMBER(1, id), TEXT(2, file), TEXT(3, function), NUMBER(4, line), {0},
};
#undef OF

#define OF struct sample_record
const struct field sample_fields[] = {
    NUMBER(1, time_ns),
    NUMBER(2, device),
    NUMBER(3, used_bytes),
    NUMBER(4, high_bytes),
    LIST(5, shares, share_count, share_fields),
    NUMBER(6, host_available_bytes),
    NUMBER(7, resident_bytes),
    LIST(8, pools, pool_count, pool_sample_fields),
    {0},
};
#undef OF
