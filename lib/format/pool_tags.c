/* The tags of what is known about the inside of a pool. */
#include "format/records.h"

#define OF struct tensor_holding
const struct field holding_fields[] = {
    NUMBER(1, stack), NUMBER(2, role), NUMBER(3, bytes), NUMBER(4, tensors), {0},
};
#undef OF

#define OF struct pool_figures
const struct field pool_figures_fields[] = {
    NUMBER(1, owner),
    NUMBER(2, view),
    NUMBER(3, allocated_bytes),
    NUMBER(4, peak_allocated_bytes),
    NUMBER(5, reserved_bytes),
    NUMBER(6, limit_bytes),
    NUMBER(7, largest_free_bytes),
    NUMBER(8, tensors),
    LIST(9, roles, role_count, holding_fields),
    NUMBER(10, busiest_bytes),
    NUMBER(11, batch_bytes),
    NUMBER(12, standing_bytes),
    {0},
};
#undef OF

#define OF struct segment
static const struct field segment_fields[] = {
    NUMBER(1, bytes),   NUMBER(2, live_bytes),
    NUMBER(3, tensors), NUMBER(4, largest_free_bytes),
    NUMBER(5, stack),   {0},
};
#undef OF

#define OF struct segment_map
static const struct field segment_map_fields[] = {
    NUMBER(1, count),          NUMBER(2, releasable_bytes),
    NUMBER(3, trapped_bytes),  LIST(4, worst, worst_count, segment_fields),
    NUMBER(5, captured_bytes), {0},
};
#undef OF

#define OF struct growth
static const struct field growth_fields[] = {
    NUMBER(1, steps),        NUMBER(2, rises),
    NUMBER(3, tensor_rises), NUMBER(4, gain_bytes),
    NUMBER(5, gain_tensors), NUMBER(6, gap_steps),
    NUMBER(7, idle_steps),   NUMBER(8, usual_step_bytes),
    NUMBER(9, had_backward), {0},
};
#undef OF

#define OF struct pool_line
const struct field pool_line_fields[] = {
    GROUP(1, site, site_fields),
    GROUP(2, loop, site_fields),
    TEXT(3, model_line),
    NUMBER(4, is_in_model),
    NUMBER(5, role),
    {0},
};
#undef OF

#define OF struct growing_loop
const struct field growing_loop_fields[] = {
    GROUP(1, kept, pool_line_fields), GROUP(2, growth, growth_fields), NUMBER(3, floor_bytes),
    NUMBER(4, floor_tensors),         NUMBER(5, step_bytes),           {0},
};
#undef OF

#define OF struct pool_evidence
const struct field pool_evidence_fields[] = {
    GROUP(1, figures, pool_figures_fields),
    NUMBER(2, is_on),
    NUMBER(3, was_refused_by_driver),
    NUMBER(4, phase),
    GROUP(5, refused, pool_line_fields),
    LIST(6, growing, growing_count, growing_loop_fields),
    GROUP(7, stranded, pool_line_fields),
    LIST(8, lines, line_count, pool_line_fields),
    GROUP(9, segments, segment_map_fields),
    GROUP(10, pinning, pool_line_fields),
    LIST(11, holdings, holding_count, holding_fields),
    NUMBER(12, records_graph),
    GROUP(13, superseded, pool_line_fields),
    {0},
};
#undef OF

#define OF struct pool_sample
const struct field pool_sample_fields[] = {
    GROUP(1, figures, pool_figures_fields),
    NUMBER(2, high_bytes),
    LIST(3, lines, line_count, holding_fields),
    {0},
};
#undef OF

#define OF struct pool_record
const struct field pool_record_fields[] = {
    NUMBER(1, time_ns),
    NUMBER(2, device),
    NUMBER(3, moment),
    GROUP(4, figures, pool_figures_fields),
    GROUP(5, segments, segment_map_fields),
    LIST(6, holdings, holding_count, holding_fields),
    {0},
};
#undef OF

#define OF struct leak_record
const struct field leak_fields[] = {
    NUMBER(1, time_ns),          NUMBER(2, device),
    GROUP(3, site, site_fields), NUMBER(4, kept_bytes),
    NUMBER(5, step_bytes),       NUMBER(6, left_steps),
    NUMBER(7, left_ns),          NUMBER(8, limit_bytes),
    NUMBER(9, pretended_bytes),  {0},
};
#undef OF
