/* What ties an Xid error or a full file system to a failure, and what does not. */
#include "unit.h"

#include "diagnosis/text/sentences.h"
#include "format/records.h"

#include "base/sys.h"
#include "base/text.h"

#include <signal.h>
#include <string.h>

#define NOW_NS (1000 * SECOND_NS)

static struct evidence evidence;
static struct verdict verdict;

static void begin(enum trigger trigger)
{
    fields_clear(evidence_fields, &evidence);
    evidence.trigger = trigger;
    evidence.time_ns = NOW_NS;
}

static void fail_with(int64_t code)
{
    begin(TRIGGER_CALL);
    evidence.call =
        (struct call_evidence){"call", "", LIBRARY_DRIVER, UNKNOWN, code, PURPOSE_LAUNCH, UNKNOWN};
    evidence.device.ordinal = 0;
    evidence.device.context_code = evidence.fault.code = code >= 200 ? code : 0;
}

static void hear(int64_t number, int64_t seconds_ago)
{
    evidence.xids.events[evidence.xids.count++] =
        (struct xid_event){number, 0, NOW_NS - seconds_ago * SECOND_NS};
}

static enum cause cause(void)
{
    diagnose(&evidence, &verdict);
    return verdict.cause;
}

static void assert_verdict(enum cause expected, bool is_certain)
{
    assert_string_equal(cause_id(cause()), cause_id(expected));
    assert_int_equal(verdict_is_certain(&verdict), is_certain);
}

TEST(a_neighbours_fault_is_not_taken_for_ours)
{
    fail_with(710);
    hear(31, 1);
    assert_int_equal(xid_of_failure(&evidence), UNKNOWN);
    hear(43, 0);
    assert_int_equal(xid_of_failure(&evidence), 43);
    evidence.device.holder_count = 2;
    assert_int_equal(xid_of_failure(&evidence), UNKNOWN);
    fail_with(1);
    hear(43, 0);
    assert_int_equal(xid_of_failure(&evidence), UNKNOWN);
}

TEST(a_contained_memory_error_may_be_anothers)
{
    fail_with(700);
    hear(94, 2);
    assert_verdict(CAUSE_HARDWARE_FAULT, false);
    hear(31, 0);
    assert_verdict(CAUSE_EARLIER_ERROR, true);
    assert_int_equal(xid_of_failure(&evidence), 31);
    fail_with(719);
    hear(94, 600);
    assert_verdict(CAUSE_EARLIER_ERROR, false);
    fail_with(214);
    hear(94, 600);
    assert_verdict(CAUSE_HARDWARE_FAULT, true);
    assert_int_equal(xid_of_failure(&evidence), 94);
}

TEST(a_broken_gpu_explains_neither_an_assert_nor_an_earlier_failure)
{
    fail_with(710);
    hear(48, 1);
    assert_verdict(CAUSE_EARLIER_ERROR, true);
    fail_with(700);
    hear(79, -60);
    assert_verdict(CAUSE_EARLIER_ERROR, true);
    fail_with(1);
    hear(79, 1);
    assert_int_not_equal(cause(), CAUSE_HARDWARE_FAULT);
    fail_with(719);
    hear(63, 1);
    assert_verdict(CAUSE_EARLIER_ERROR, false);
}

TEST(without_a_failed_call_only_a_hang_or_a_lost_gpu_is_a_tie)
{
    begin(TRIGGER_HANG);
    hear(119, 300);
    assert_verdict(CAUSE_HARDWARE_FAULT, false);
    hear(79, 290);
    assert_verdict(CAUSE_HARDWARE_FAULT, true);
    begin(TRIGGER_EXCEPTION);
    hear(48, 1);
    assert_int_not_equal(cause(), CAUSE_HARDWARE_FAULT);
    hear(79, 0);
    assert_verdict(CAUSE_HARDWARE_FAULT, false);
}

static void raise_on(const char *mount, int64_t free_bytes, const char *message)
{
    begin(TRIGGER_EXCEPTION);
    evidence.exception.chain_count = 1;
    TEXT_COPY(evidence.exception.chain[0].message, message);
    evidence.exception.storage = (struct storage_evidence){"", 64 * MIB, free_bytes, 1000};
    TEXT_COPY(evidence.exception.storage.mount, mount);
}

TEST(a_full_disk_needs_an_error_that_points_to_it)
{
    raise_on("/data", 0, "[Errno 28] No space left on device");
    assert_verdict(CAUSE_DISK_FULL, true);
    evidence.exception.storage.free_bytes = 60 * MIB;
    assert_verdict(CAUSE_DISK_FULL, false);
    raise_on("/data", 0, "shmget: No space left on device");
    assert_int_not_equal(cause(), CAUSE_DISK_FULL);
    raise_on("/dev/shm", 0, "PytorchStreamWriter failed writing file data/2: file write failed");
    assert_verdict(CAUSE_SHM_TOO_SMALL, false);
    raise_on("/data", 0, "'label'");
    assert_int_not_equal(cause(), CAUSE_DISK_FULL);
    raise_on("/data", 0, "[Errno 28] inotify watch limit reached");
    assert_int_not_equal(cause(), CAUSE_DISK_FULL);
    raise_on("/data", 0, "PytorchStreamWriter failed writing file data/2: file write failed");
    assert_verdict(CAUSE_DISK_FULL, false);
    evidence.exception.storage.free_bytes = 60 * MIB;
    assert_int_not_equal(cause(), CAUSE_DISK_FULL);
}

TEST(a_quota_is_named_with_its_file_system)
{
    raise_on("/home", 60 * MIB, "[Errno 122] Disk quota exceeded: '/home/a/b'");
    assert_verdict(CAUSE_DISK_FULL, true);
    assert_string_equal(sentence_of_cause(&verdict).text, "the disk quota on /home is used up");
}

TEST(an_error_that_was_being_handled_is_only_likely)
{
    raise_on("/data", 0, "'label'");
    evidence.exception.chain_count = 2;
    TEXT_COPY(evidence.exception.chain[1].message, "[Errno 28] No space left on device");
    assert_verdict(CAUSE_DISK_FULL, false);
    evidence.exception.chain[1].is_cause = 1;
    assert_verdict(CAUSE_DISK_FULL, true);
}

TEST(a_bus_error_is_certain_only_with_shared_memory_full)
{
    raise_on("/dev/shm", 0, "DataLoader worker (pid 7) is killed by signal: Bus error.");
    assert_verdict(CAUSE_SHM_TOO_SMALL, true);
    evidence.exception.storage.free_bytes = 60 * MIB;
    assert_verdict(CAUSE_SHM_TOO_SMALL, false);
    begin(TRIGGER_SIGNAL);
    evidence.signal.number = SIGBUS;
    evidence.signal.storage = (struct storage_evidence){"/dev/shm", 64 * MIB, 0, 1000};
    assert_verdict(CAUSE_SHM_TOO_SMALL, true);
    evidence.signal.storage.free_bytes = 60 * MIB;
    assert_int_not_equal(cause(), CAUSE_SHM_TOO_SMALL);
}

MAIN(RUN(a_neighbours_fault_is_not_taken_for_ours), RUN(a_contained_memory_error_may_be_anothers),
     RUN(a_broken_gpu_explains_neither_an_assert_nor_an_earlier_failure),
     RUN(without_a_failed_call_only_a_hang_or_a_lost_gpu_is_a_tie),
     RUN(a_full_disk_needs_an_error_that_points_to_it), RUN(a_quota_is_named_with_its_file_system),
     RUN(an_error_that_was_being_handled_is_only_likely),
     RUN(a_bus_error_is_certain_only_with_shared_memory_full))
