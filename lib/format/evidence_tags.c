/* The tags of an incident's evidence. */
#include "format/records.h"

#define OF struct line
const struct field line_fields[] = {
    TEXT(1, text),
    {0},
};
#undef OF

#define OF struct call_evidence
static const struct field call_fields[] = {
    TEXT(1, name),   TEXT(2, status),    NUMBER(3, library), NUMBER(4, library_version),
    NUMBER(5, code), NUMBER(6, purpose), NUMBER(7, bytes),   {0},
};
#undef OF

#define OF struct holder
static const struct field holder_fields[] = {
    NUMBER(1, pid), NUMBER(2, bytes),  NUMBER(3, graphics), TEXT(4, name),
    NUMBER(5, uid), NUMBER(6, age_ns), NUMBER(7, relation), {0},
};
#undef OF

#define OF struct share
const struct field share_fields[] = {
    NUMBER(1, owner),
    NUMBER(2, bytes),
    NUMBER(3, handles),
    {0},
};
#undef OF

#define OF struct site
const struct field site_fields[] = {
    NUMBER(1, stack),      TEXT(2, where),       NUMBER(3, owner),
    NUMBER(4, bytes),      NUMBER(5, blocks),    NUMBER(6, steps),
    NUMBER(7, idle_steps), NUMBER(8, is_python), {0},
};
#undef OF

#define OF struct device_evidence
static const struct field gpu_fields[] = {
    NUMBER(1, ordinal),
    TEXT(2, name),
    TEXT(3, uuid),
    NUMBER(4, free_bytes),
    NUMBER(5, total_bytes),
    NUMBER(6, reserved_bytes),
    NUMBER(7, returned_bytes),
    NUMBER(8, has_context),
    NUMBER(9, context_code),
    NUMBER(10, baseline_bytes),
    NUMBER(11, nvml),
    NUMBER(12, nvml_code),
    LIST(13, holders, holder_count, holder_fields),
    NUMBER(14, more_holders),
    NUMBER(15, more_holder_bytes),
    GROUP(16, heir, holder_fields),
    NUMBER(17, sees_all_processes),
    NUMBER(18, card_free_bytes),
    NUMBER(19, whole_card_bytes),
    NUMBER(20, compute_capability),
    NUMBER(21, compute_mode),
    NUMBER(22, is_integrated),
    NUMBER(23, ecc_errors),
    NUMBER(24, uses_mps),
    NUMBER(25, is_numa_node),
    NUMBER(26, is_mig_slice),
    NUMBER(27, cgroup_limit_bytes),
    NUMBER(28, cgroup_used_bytes),
    NUMBER(29, lost_index),
    NUMBER(30, real_bytes),
    {0},
};
#undef OF

#define OF struct own_evidence
static const struct field own_fields[] = {
    NUMBER(1, bytes),
    NUMBER(2, blocks),
    NUMBER(3, managed_bytes),
    NUMBER(4, largest_bytes),
    NUMBER(5, largest_owner),
    NUMBER(6, largest_kind),
    LIST(7, shares, share_count, share_fields),
    LIST(8, sites, site_count, site_fields),
    GROUP(9, handle_site, site_fields),
    NUMBER(10, idle_pool_bytes),
    NUMBER(11, unplaced_bytes),
    {0},
};
#undef OF

#define OF struct host_evidence
const struct field host_fields[] = {
    NUMBER(1, total_bytes),
    NUMBER(2, available_bytes),
    NUMBER(3, swap_total_bytes),
    NUMBER(4, swap_free_bytes),
    NUMBER(5, overcommit_mode),
    NUMBER(6, commit_limit_bytes),
    NUMBER(7, committed_bytes),
    NUMBER(8, cgroup_version),
    NUMBER(9, cgroup_limit_bytes),
    NUMBER(10, cgroup_used_bytes),
    TEXT(11, cgroup_path),
    NUMBER(12, address_limit_bytes),
    NUMBER(13, mapped_bytes),
    NUMBER(14, resident_bytes),
    NUMBER(15, data_limit_bytes),
    NUMBER(16, data_bytes),
    NUMBER(17, memlock_limit_bytes),
    NUMBER(18, pinned_bytes),
    NUMBER(19, pinned_blocks),
    NUMBER(20, file_limit),
    NUMBER(21, open_files),
    NUMBER(22, oom_kills),
    TEXT(23, oom_file),
    NUMBER(24, shm_free_bytes),
    NUMBER(25, is_wsl),
    NUMBER(26, unthrottled_bytes),
    NUMBER(27, threads),
    {0},
};
#undef OF

#define OF struct library_file
static const struct field file_fields[] = {
    NUMBER(1, library),
    NUMBER(2, version),
    TEXT(3, path),
    {0},
};
#undef OF

#define OF struct misplaced_evidence
static const struct field misplaced_fields[] = {
    TEXT(1, argument), NUMBER(2, is_handle), NUMBER(3, device), GROUP(4, made, site_fields), {0},
};
#undef OF

#define OF struct earlier_evidence
static const struct field earlier_fields[] = {
    NUMBER(1, id),     TEXT(2, call),        TEXT(3, cause),          NUMBER(4, purpose),
    NUMBER(5, age_ns), NUMBER(6, is_likely), NUMBER(7, was_outlived), {0},
};
#undef OF

#define OF struct start_evidence
static const struct field start_fields[] = {
    NUMBER(1, init_code),
    NUMBER(2, visible_devices),
    NUMBER(3, node_devices),
    NUMBER(4, device_files),
    TEXT(5, denied_file),
    NUMBER(6, init_pid),
    GROUP(7, init_site, site_fields),
    NUMBER(8, switch_files),
    NUMBER(9, in_container),
    {0},
};
#undef OF

#define OF struct fault_candidate
static const struct field candidate_fields[] = {
    NUMBER(1, symbol_at),   TEXT(2, work),
    TEXT(3, call),          GROUP(4, site, site_fields),
    NUMBER(5, stream),      NUMBER(6, later_launches),
    NUMBER(7, is_favoured), {0},
};
#undef OF

#define OF struct assert_evidence
static const struct field assert_fields[] = {
    TEXT(1, place),
    TEXT(2, function),
    TEXT(3, condition),
    {0},
};
#undef OF

#define OF struct fault_evidence
static const struct field fault_fields[] = {
    TEXT(1, first_call),
    NUMBER(2, code),
    LIST(3, kernels, kernel_count, line_fields),
    GROUP(4, assertion, assert_fields),
    NUMBER(5, marks),
    NUMBER(6, lacks_launches),
    LIST(7, candidates, candidate_count, candidate_fields),
    TEXT(8, symbols),
    {0},
};
#undef OF

#define OF struct xid_event
static const struct field xid_event_fields[] = {
    NUMBER(1, number),
    NUMBER(2, device),
    NUMBER(3, time_ns),
    {0},
};
#undef OF

#define OF struct xid_evidence
const struct field xid_fields[] = {
    LIST(1, events, count, xid_event_fields),
    {0},
};
#undef OF

#define OF struct software_evidence
const struct field software_fields[] = {
    NUMBER(1, cuda_version),
    TEXT(2, driver_version),
    TEXT(3, kernel_version),
    NUMBER(4, observed),
    NUMBER(5, frameworks),
    LIST(6, files, file_count, file_fields),
    {0},
};
#undef OF

#define OF struct recovery_step
static const struct field step_fields[] = {
    TEXT(1, name),
    NUMBER(2, bytes),
    TEXT(3, note),
    {0},
};
#undef OF

#define OF struct recovery_evidence
static const struct field recovery_fields[] = {
    NUMBER(1, is_on),
    NUMBER(2, headroom_bytes),
    NUMBER(3, wait_ns),
    NUMBER(4, spill_bytes),
    NUMBER(5, is_cured),
    NUMBER(6, time_ns),
    LIST(7, steps, step_count, step_fields),
    {0},
};
#undef OF

#define OF struct library_part
static const struct field part_fields[] = {
    TEXT(1, name),        TEXT(2, path),           NUMBER(3, version),
    NUMBER(4, is_loaded), NUMBER(5, is_elsewhere), {0},
};
#undef OF

#define OF struct workspace_evidence
static const struct field workspace_fields[] = {
    NUMBER(1, bytes),
    TEXT(2, algorithm),
    TEXT(3, frugal_algorithm),
    {0},
};
#undef OF

#define OF struct cache_evidence
static const struct field cache_fields[] = {
    TEXT(1, path),
    TEXT(2, trouble),
    {0},
};
#undef OF

#define OF struct end_evidence
static const struct field end_fields[] = {
    NUMBER(1, signal),
    NUMBER(2, status),
    NUMBER(3, oom_kills),
    {0},
};
#undef OF

#define OF struct evidence
const struct field evidence_fields[] = {
    NUMBER(1, time_ns),
    NUMBER(2, pid),
    NUMBER(3, tid),
    GROUP(4, call, call_fields),
    GROUP(5, inner, call_fields),
    TEXT(6, arguments),
    NUMBER(7, lacks_object),
    GROUP(8, site, site_fields),
    LIST(9, driver_log, driver_log_count, line_fields),
    GROUP(10, device, gpu_fields),
    GROUP(11, own, own_fields),
    GROUP(12, host, host_fields),
    GROUP(13, software, software_fields),
    GROUP(14, start, start_fields),
    GROUP(15, fault, fault_fields),
    GROUP(31, xids, xid_fields),
    GROUP(16, misplaced, misplaced_fields),
    GROUP(37, hang, hang_fields),
    GROUP(17, earlier, earlier_fields),
    LIST(18, variables, variable_count, line_fields),
    GROUP(19, recovery, recovery_fields),
    GROUP(20, workspace, workspace_fields),
    GROUP(21, cache, cache_fields),
    NUMBER(22, tensor_elements),
    TEXT(23, message),
    LIST(24, parts, part_count, part_fields),
    NUMBER(25, asked_device),
    NUMBER(26, trigger),
    GROUP(27, end, end_fields),
    GROUP(28, pool, pool_evidence_fields),
    GROUP(29, exception, exception_fields),
    GROUP(30, signal, signal_fields),
    GROUP(39, wait, wait_fields),
    {0},
};
#undef OF
