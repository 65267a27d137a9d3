/* Near misses of the rules about the node and the host, from evidence that no scenario can stage.
 */
#include "unit.h"

#include "cuda/status.h"
#include "cuwhy/trace.h"
#include "diagnosis/statements.h"
#include "diagnosis/text/sentences.h"
#include "format/records.h"

#include <string.h>

static struct evidence evidence;
static struct verdict verdict;

static void begin(enum library library, int64_t code, enum purpose purpose)
{
    fields_clear(evidence_fields, &evidence);
    evidence.call = (struct call_evidence){"call", "", library, UNKNOWN, code, purpose, GIB};
    status_name(library, UNKNOWN, code, evidence.call.status, sizeof(evidence.call.status));
    evidence.host.total_bytes = 128 * GIB;
    evidence.host.available_bytes = 100 * GIB;
}

static void load(enum library library, int64_t version)
{
    evidence.software.files[evidence.software.file_count++] =
        (struct library_file){library, version, "/lib/library.so"};
}

static void assert_verdict(enum cause cause, bool is_certain)
{
    diagnose(&evidence, &verdict);
    assert_string_equal(cause_id(verdict.cause), cause_id(cause));
    assert_int_equal(verdict_is_certain(&verdict), is_certain);
}

static bool says(enum verdict_part part, const char *words)
{
    diagnose(&evidence, &verdict);
    return strstr(sentence_of(&verdict, part).text, words);
}

TEST(each_cudnn_is_advised_the_log_that_it_has)
{
    begin(LIBRARY_CUDNN, 4, PURPOSE_COMPUTE);
    load(LIBRARY_CUDNN, VERSION(9, 1, 0));
    assert_true(says(PART_FIX, "CUDNN_LOGLEVEL_DBG=2"));
    evidence.software.files[0].version = VERSION(8, 9, 7);
    assert_true(says(PART_FIX, "CUDNN_LOGERR_DBG=1"));
    evidence.software.files[0].version = VERSION(7, 6, 5);
    assert_true(says(PART_FIX, "CUDNN_LOGINFO_DBG=1"));
    evidence.software.files[0].version = VERSION(5, 1, 10);
    assert_false(says(PART_FIX, "CUDNN_"));
}

TEST(an_engine_that_needs_a_newer_driver_is_only_an_answer_to_a_probe)
{
    enum status_class meaning = status_classify(LIBRARY_CUDNN, UNKNOWN, 3005);
    assert_true(status_is_answer(meaning, PURPOSE_PROBE));
    assert_false(status_is_answer(meaning, PURPOSE_COMPUTE));
}

TEST(a_host_without_libcuda_is_no_container)
{
    begin(LIBRARY_CUDART, 35, PURPOSE_START);
    load(LIBRARY_CUDART, VERSION(13, 0, 0));
    evidence.start.node_devices = 1;
    evidence.start.in_container = 0;
    assert_verdict(CAUSE_NO_DEVICE, true);
    assert_true(says(PART_FIX, "package that has libcuda"));
}

TEST(an_old_trace_of_a_jetson_shows_no_mismatch)
{
    begin(LIBRARY_DRIVER, 999, PURPOSE_START);
    evidence.start.init_code = 999;
    TEXT_COPY(evidence.software.driver_version, "1.1");
    TEXT_COPY(evidence.software.kernel_version, "540.4.0");
    assert_verdict(CAUSE_UNDETERMINED, false);
}

TEST(a_closed_device_file_may_be_another_users_gpu)
{
    begin(LIBRARY_DRIVER, 100, PURPOSE_START);
    evidence.start.device_files = 4;
    TEXT_COPY(evidence.start.denied_file, "/dev/nvidiactl");
    assert_verdict(CAUSE_NO_DEVICE, true);
    TEXT_COPY(evidence.start.denied_file, "/dev/nvidia3");
    assert_verdict(CAUSE_NO_DEVICE, false);
}

TEST(descriptors_that_would_do_are_only_a_suspicion)
{
    begin(LIBRARY_DRIVER, 100, PURPOSE_START);
    evidence.host.file_limit = 64;
    evidence.host.open_files = 60;
    assert_verdict(CAUSE_FILE_LIMIT, true);
    evidence.host.open_files = 5;
    assert_verdict(CAUSE_FILE_LIMIT, false);
}

TEST(a_card_that_was_not_measured_may_be_full_under_any_ulimit)
{
    begin(LIBRARY_DRIVER, 2, PURPOSE_CONTEXT);
    evidence.host.address_limit_bytes = 24 * GIB;
    evidence.host.mapped_bytes = 14 * GIB;
    assert_verdict(CAUSE_ADDRESS_SPACE, false);
    evidence.device.free_bytes = evidence.device.total_bytes = 80 * GIB;
    assert_verdict(CAUSE_ADDRESS_SPACE, true);
}

TEST(a_mapping_that_the_system_will_not_pin_proves_no_limit)
{
    begin(LIBRARY_DRIVER, 2, PURPOSE_HOST_MEMORY);
    evidence.host.pinned_bytes = GIB;
    assert_verdict(CAUSE_PINNED_LIMIT, true);
    evidence.call.code = 304;
    assert_verdict(CAUSE_PINNED_LIMIT, false);
}

TEST(a_large_tensor_may_also_have_the_wrong_shape)
{
    begin(LIBRARY_CUDNN, 3000, PURPOSE_COMPUTE);
    evidence.tensor_elements = INT64_C(1) << 31;
    assert_verdict(CAUSE_TENSOR_TOO_LARGE, true);
    evidence.call.code = 2000;
    assert_verdict(CAUSE_TENSOR_TOO_LARGE, false);
}

TEST(a_mixed_cublas_refuses_good_arguments)
{
    begin(LIBRARY_CUBLAS, 7, PURPOSE_COMPUTE);
    load(LIBRARY_CUBLAS, VERSION(12, 8, 4));
    load(LIBRARY_CUBLASLT, VERSION(12, 8, 4));
    assert_verdict(CAUSE_BAD_ARGUMENT, true);
    evidence.software.files[1].version = VERSION(12, 9, 1);
    assert_verdict(CAUSE_BAD_ARGUMENT, false);
}

TEST(a_missing_prerequisite_need_not_be_the_part_that_was_not_found)
{
    begin(LIBRARY_CUDNN, 3008, PURPOSE_COMPUTE);
    evidence.parts[evidence.part_count++] = (struct library_part){.name = "libcudnn_cnn.so.9"};
    assert_verdict(CAUSE_LIBRARY_MISSING, false);
}

TEST(a_cgroup_that_allows_more_than_the_host_has_is_not_what_ran_out)
{
    begin(LIBRARY_DRIVER, 0, PURPOSE_OTHER);
    evidence.trigger = TRIGGER_KILL;
    evidence.end.signal = 9;
    evidence.end.oom_kills = 1;
    evidence.host.cgroup_limit_bytes = 256 * GIB;
    assert_true(says(PART_SUMMARY, "the host has 128 GiB"));
}

/* A card of 80 GiB with 100 MiB free, of which this process has one block. */
static void fill_card(int64_t own_bytes, enum purpose purpose, int64_t request_bytes)
{
    begin(LIBRARY_DRIVER, 2, purpose);
    evidence.call.bytes = request_bytes;
    evidence.pid = 7;
    evidence.own.bytes = evidence.own.largest_bytes = own_bytes;
    evidence.own.blocks = 1;
    evidence.site.owner = CUWHY_OWNER_PROGRAM;
    struct device_evidence *device = &evidence.device;
    device->has_context = 1;
    device->nvml = NVML_READ;
    device->total_bytes = 80 * GIB;
    device->free_bytes = 100 * MIB;
    device->holders[0] = (struct holder){.pid = 7, .bytes = own_bytes + 412 * MIB};
    device->holders[1] = (struct holder){.pid = 833, .bytes = 80 * GIB - own_bytes - 512 * MIB};
    device->holder_count = 2;
}

TEST(one_large_block_may_be_weights_if_its_owner_asks_for_more)
{
    fill_card(79 * GIB, PURPOSE_DEVICE_MEMORY, GIB);
    assert_verdict(CAUSE_OWN_POOL, false);
    evidence.site.owner = CUWHY_OWNER_CUBLAS;
    assert_verdict(CAUSE_OWN_POOL, true);
}

TEST(a_workspace_is_no_certain_cause_on_a_card_that_neighbours_fill)
{
    for (int64_t own_gib = 4; own_gib < 80; own_gib += 75) {
        fill_card(own_gib * GIB, PURPOSE_DEVICE_MEMORY, 5 * GIB);
        evidence.workspace.bytes = 5 * GIB;
        TEXT_COPY(evidence.workspace.algorithm, "FFT");
        assert_verdict(CAUSE_WORKSPACE_TOO_LARGE, own_gib > 4);
    }
}

MAIN(RUN(one_large_block_may_be_weights_if_its_owner_asks_for_more),
     RUN(a_workspace_is_no_certain_cause_on_a_card_that_neighbours_fill),
     RUN(each_cudnn_is_advised_the_log_that_it_has),
     RUN(an_engine_that_needs_a_newer_driver_is_only_an_answer_to_a_probe),
     RUN(a_host_without_libcuda_is_no_container), RUN(an_old_trace_of_a_jetson_shows_no_mismatch),
     RUN(a_closed_device_file_may_be_another_users_gpu),
     RUN(descriptors_that_would_do_are_only_a_suspicion),
     RUN(a_card_that_was_not_measured_may_be_full_under_any_ulimit),
     RUN(a_mapping_that_the_system_will_not_pin_proves_no_limit),
     RUN(a_large_tensor_may_also_have_the_wrong_shape), RUN(a_mixed_cublas_refuses_good_arguments),
     RUN(a_missing_prerequisite_need_not_be_the_part_that_was_not_found),
     RUN(a_cgroup_that_allows_more_than_the_host_has_is_not_what_ran_out))
