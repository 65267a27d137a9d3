/* Verdicts from evidence that no scenario can stage. */
#include "unit.h"

#include "cuda/status.h"
#include "diagnosis/blame.h"
#include "diagnosis/occupancy.h"
#include "diagnosis/statements.h"
#include "diagnosis/text/sentences.h"
#include "format/records.h"
#include "intervene/sizing.h"

#include <string.h>

static struct evidence evidence;
static struct verdict verdict;

static void begin_with_driver_status(int64_t code, enum purpose purpose)
{
    fields_clear(evidence_fields, &evidence);
    evidence.call =
        (struct call_evidence){"call", "status", LIBRARY_DRIVER, UNKNOWN, code, purpose, GIB};
    evidence.host.total_bytes = 128 * GIB;
    evidence.host.available_bytes = 100 * GIB;
}

static void assert_cause(enum cause cause, const char *words)
{
    diagnose(&evidence, &verdict);
    assert_string_equal(cause_id(verdict.cause), cause_id(cause));
    assert_non_null(strstr(sentence_of(&verdict, PART_SUMMARY).text, words));
}

TEST(the_tightest_limit_on_host_memory_is_named)
{
    begin_with_driver_status(2, PURPOSE_HOST_MEMORY);
    evidence.host.commit_limit_bytes = 64 * GIB;
    evidence.host.committed_bytes = 64 * GIB - 100 * MIB;
    assert_cause(CAUSE_PINNED_LIMIT, "could not be pinned");
    evidence.host.overcommit_mode = 2;
    assert_cause(CAUSE_HOST_MEMORY, "the commit limit of 64 GiB");
    evidence.host.cgroup_limit_bytes = 8 * GIB;
    evidence.host.cgroup_used_bytes = 8 * GIB - MIB;
    assert_cause(CAUSE_HOST_MEMORY, "the cgroup's limit of 8 GiB");
}

TEST(a_driver_mismatch_shows_both_versions)
{
    begin_with_driver_status(803, PURPOSE_START);
    evidence.start.init_code = 803;
    TEXT_COPY(evidence.software.driver_version, "580.178.04");
    TEXT_COPY(evidence.software.kernel_version, "575.57.08");
    assert_cause(CAUSE_DRIVER_MISMATCH,
                 "libcuda is 580.178.04, and the running kernel module is 575.57.08");
}

TEST(the_lines_of_a_device_add_up)
{
    begin_with_driver_status(2, PURPOSE_DEVICE_MEMORY);
    struct device_evidence *device = &evidence.device;
    evidence.pid = 7;
    evidence.own.bytes = GIB;
    device->has_context = 1;
    device->total_bytes = 80 * GIB;
    device->free_bytes = 3 * MIB;
    device->holders[0] = (struct holder){.pid = 833, .bytes = 78 * GIB};
    device->holders[1] = (struct holder){.pid = 7, .bytes = 1600 * MIB};
    device->holder_count = 2;
    struct occupancy parts = occupancy_of(&evidence);
    assert_int_equal(parts.others_bytes, 78 * GIB);
    assert_int_equal(parts.own_bytes + parts.others_bytes + parts.unexplained_bytes,
                     80 * GIB - 3 * MIB);
}

static const struct failure_summary plain_failure;

static struct suspect suspect(int64_t id, int64_t follows, enum cause cause, bool was_outlived)
{
    int64_t at_ns = id * 3600 * SECOND_NS;
    return (struct suspect){id,    follows,      at_ns,          at_ns, cause,
                            false, was_outlived, &plain_failure, 0};
}

TEST(the_root_is_among_the_failures_that_no_work_followed_however_far_apart)
{
    struct suspect items[] = {
        suspect(1, 0, CAUSE_REQUEST_TOO_LARGE, true),
        suspect(2, 0, CAUSE_UNDETERMINED, false),
        suspect(3, 0, CAUSE_OWN_POOL, false),
        suspect(4, 0, CAUSE_EARLIER_ERROR, false),
    };
    assert_null(cascade_root(items, 0));
    assert_int_equal(cascade_root(items, 2)->id, 2);
    assert_int_equal(cascade_root(items, 4)->id, 3);
}

TEST(a_consequence_leads_back_to_a_failure_that_was_outlived)
{
    struct suspect items[] = {suspect(1, 0, CAUSE_OWN_POOL, true),
                              suspect(2, 1, CAUSE_OWN_POOL, false)};
    assert_int_equal(cascade_root(items, 2)->id, 1);
}

TEST(a_refused_argument_is_the_root_only_if_nothing_else_explains_the_cascade)
{
    struct suspect items[] = {
        suspect(1, 0, CAUSE_UNDETERMINED, false),
        suspect(2, 0, CAUSE_BAD_ARGUMENT, false),
        suspect(3, 0, CAUSE_WORKLOAD_TOO_LARGE, false),
    };
    assert_int_equal(cascade_root(items, 2)->id, 2);
    assert_int_equal(cascade_root(items, 3)->id, 3);
}

static bool is_blamed_on_a_kill(int64_t signal, int64_t status, int64_t kills,
                                const struct suspect *items, size_t count)
{
    static struct evidence of_end;
    struct process_end end = {{.signal = signal, .status = status, .oom_kills = kills},
                              .host = &evidence.host};
    struct blame blame = blame_process(&end, items, count);
    if (blame.kind != BLAME_END)
        return false;
    blame_describe_end(&end, blame.trigger, &of_end);
    diagnose(&of_end, &verdict);
    return verdict.cause == CAUSE_OOM_KILLED && verdict.trigger == TRIGGER_KILL;
}

TEST(only_a_kill_that_was_seen_outranks_a_failed_call)
{
    begin_with_driver_status(0, PURPOSE_OTHER);
    struct suspect failure = suspect(1, 0, CAUSE_OWN_POOL, false);
    assert_true(is_blamed_on_a_kill(9, UNKNOWN, 1, &failure, 1));
    assert_true(is_blamed_on_a_kill(UNKNOWN, 137, 1, NULL, 0));
    assert_false(is_blamed_on_a_kill(UNKNOWN, 137, 1, &failure, 1));
}

TEST(a_statement_keeps_its_values_until_a_view_names_the_site)
{
    struct site site = {.stack = 7, .where = "net+0x1a"};
    memset(&verdict, 0, sizeof(verdict));
    FIX(&verdict, "%s%% is %s at %s%s", 5, AS_BYTES(GIB), &site, UNLESS_NAMED(&site, "; see more"));
    site.where[0] = '\0';
    assert_string_equal(sentence_of(&verdict, PART_FIX).text, "5% is 1 GiB at net+0x1a; see more");
    verdict_name_site(&verdict, 7, "net.c:3 in %s");
    assert_string_equal(sentence_of(&verdict, PART_FIX).text, "5% is 1 GiB at net.c:3 in %s");
}

TEST(a_full_verdict_keeps_its_first_statements)
{
    char text[300] = "";
    memset(text, 'x', sizeof(text) - 1);
    memset(&verdict, 0, sizeof(verdict));
    for (int i = 0; i < 2 * STATEMENT_LIMIT; i++)
        DETAIL(&verdict, "%s%s", text, i);
    struct sentence line;
    assert_true(sentence_of_detail(&verdict, 0, &line));
    assert_int_equal(strlen(line.text), sizeof(text));
    assert_true(sentence_of_detail(&verdict, VALUE_LIMIT / 2 - 1, &line));
    assert_false(sentence_of_detail(&verdict, VALUE_LIMIT / 2, &line));
}

TEST(a_strangers_oom_kill_is_not_ours)
{
    begin_with_driver_status(0, PURPOSE_OTHER);
    assert_false(is_blamed_on_a_kill(9, UNKNOWN, 0, NULL, 0));
    assert_false(is_blamed_on_a_kill(UNKNOWN, 1, 1, NULL, 0));
    assert_true(is_blamed_on_a_kill(9, UNKNOWN, 1, NULL, 0));
    assert_true(verdict.likely);
}

TEST(statuses_follow_the_numbering_of_their_release)
{
    char name[72];
    status_name(LIBRARY_CUDART, VERSION(9, 2, 0), 38, name, sizeof(name));
    assert_string_equal(name, "cudaErrorNoDevice");
    status_name(LIBRARY_CUDART, VERSION(10, 2, 0), 100, name, sizeof(name));
    assert_string_equal(name, "cudaErrorNoDevice");
    assert_int_equal(status_classify(LIBRARY_CUDART, VERSION(9, 2, 0), 4), STATUS_STICKY);
    assert_int_equal(status_classify(LIBRARY_CUDART, VERSION(13, 0, 0), 4), STATUS_TEARDOWN);
    assert_int_equal(status_classify(LIBRARY_CUDNN, UNKNOWN, 3099), STATUS_UNSUPPORTED);
}

TEST(a_smaller_total_costs_a_pool_only_what_is_missing)
{
    assert_int_equal(sizing_total_for(0.75, 79 * GIB, 80 * GIB, GIB), 80 * GIB);
    assert_int_equal(sizing_total_for(sizing_parse_fraction("1.0"), 79 * GIB, 80 * GIB, GIB),
                     78 * GIB);
    assert_int_equal(sizing_total_for(0.75, 10 * GIB, 80 * GIB, GIB), 80 * GIB);
    assert_int_equal(sizing_total_for(sizing_parse_fraction("most"), 79 * GIB, 80 * GIB, GIB),
                     80 * GIB);
}

MAIN(RUN(the_tightest_limit_on_host_memory_is_named), RUN(a_driver_mismatch_shows_both_versions),
     RUN(the_lines_of_a_device_add_up),
     RUN(the_root_is_among_the_failures_that_no_work_followed_however_far_apart),
     RUN(a_consequence_leads_back_to_a_failure_that_was_outlived),
     RUN(a_refused_argument_is_the_root_only_if_nothing_else_explains_the_cascade),
     RUN(only_a_kill_that_was_seen_outranks_a_failed_call),
     RUN(a_statement_keeps_its_values_until_a_view_names_the_site),
     RUN(a_full_verdict_keeps_its_first_statements), RUN(a_strangers_oom_kill_is_not_ours),
     RUN(statuses_follow_the_numbering_of_their_release),
     RUN(a_smaller_total_costs_a_pool_only_what_is_missing))
