"""What the ledger and the trace keep through destroyed pools, failed calls and checkpoints."""

import bisect
import sys

import pytest
from harness import GIB, MIB
from programs import build_program

SMALL_TRACE = {"CUWHY_MAX_TRACE": "64KiB"}


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("ledger") / "ledger", "ledger.c")


def live_bytes(run):
    (device,) = run.process["devices"]
    return device["live_bytes"]


def assert_one_verdict(run, cause):
    run.assert_verdict(cause)
    assert f"[{cause}]" in run.err.splitlines()[-1]


def was_compacted(run):
    return "kept only as totals, which" in run.text


def test_a_destroyed_pools_live_allocations_still_count(sim, ledger):
    run = sim.run(ledger, "destroyed_pool")
    run.assert_verdict("workload-too-large")
    assert live_bytes(run) == 6 * GIB


@pytest.mark.parametrize("way", ["freed_after_pool", "freed_in_order_after_pool"])
def test_an_allocation_that_outlived_its_pool_can_be_freed(sim, ledger, way):
    run = sim.run(ledger, way)
    run.assert_healthy()
    assert live_bytes(run) == 2 * GIB


@pytest.mark.parametrize(("mib", "status", "left_mib"), [(64, 0, 0), (32, 1, 64), (128, 1, 64)])
def test_an_unmap_frees_memory_only_if_it_works(sim, ledger, mib, status, left_mib):
    run = sim.run(ledger, "unmap", mib)
    assert (run.status, live_bytes(run)) == (status, left_mib * MIB)


def test_a_checkpoint_that_drops_evidence_keeps_the_verdicts(sim, ledger):
    whole = sim.run(ledger, "failure_among_refusals")
    run = sim.run(ledger, "failure_among_refusals", **SMALL_TRACE)
    assert len(run.incidents) < len(whole.incidents)
    assert_one_verdict(run, whole.report["verdict"]["cause"])


def test_the_live_verdict_is_the_reports_wherever_a_checkpoint_falls(sim, ledger):
    """From the first length that needs a checkpoint, that moves back through the last failure."""

    def run_with(calls):
        return sim.run(ledger, "two_failures", calls, **SMALL_TRACE)

    lengths = range(2048)
    first = bisect.bisect(lengths, False, key=lambda calls: was_compacted(run_with(calls)))
    assert 0 < first < len(lengths)
    for calls in range(first, first + 48):
        run = run_with(calls)
        assert run.report["verdict"]["cause"] == "request-too-large"
        assert "[request-too-large]" in run.err.splitlines()[-1]


@pytest.mark.parametrize("limit", [200, 1024])
def test_the_spare_descriptor_serves_a_second_failure_too(sim, ledger, limit):
    run = sim.run(ledger, "failures_without_descriptors", ulimit=f"-n {limit}")
    assert [each["call"] for each in run.incidents] == ["cuMemAlloc", "cudaMalloc"]
    assert all(each["host"]["available_bytes"] for each in run.incidents)


@pytest.mark.parametrize("limit", [200, 1024])
def test_a_trace_is_compacted_without_free_descriptors(sim, ledger, limit):
    run = sim.run(ledger, "churn_without_descriptors", ulimit=f"-n {limit}", **SMALL_TRACE)
    assert_one_verdict(run, "request-too-large")
    assert was_compacted(run) and run.process["complete"]
    assert run.process["devices"][0]["allocations"] == 4000


def test_a_failed_run_whose_refusal_was_handled_names_that_cause(sim, ledger):
    run = sim.run(ledger, "handled_refusal")
    run.assert_verdict("program-error")
    assert "had failed before (request-too-large)" in " ".join(run.text.split())


def test_the_spare_descriptor_survives_a_limit_that_is_lowered_later(sim):
    script = """
import ctypes, os, resource
cudart = ctypes.CDLL("libcudart.so.13")
cudart.cudaFree(None)
resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
try:
    while True:
        os.open("/", os.O_RDONLY)
except OSError:
    cudart.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1 << 40))
"""
    (incident,) = sim.run(sys.executable, "-c", script).incidents
    assert incident["host"]["file_limit"] == 100
    assert incident["host"]["available_bytes"] > 0
