"""The simulated GPU does what the tests of faults and hangs rely on."""

import pytest
from harness import SIM


@pytest.mark.parametrize("case", ["late_fault", "full_queue", "held_stream", "replayed_graph"])
def test_work_runs_in_stream_order_and_a_fault_shows_late(sim, case):
    run = sim.run(SIM / "checks/queue", case, shim=False)
    assert (run.status, run.err) == (0, "")


def test_an_assert_prints_its_text_and_raises_an_xid(sim):
    run = sim.run(SIM / "checks/queue", "failed_assert", shim=False)
    text = "check.cu:1: check: block: [0,0,0], thread: [0,0,0] Assertion `index < 8` failed.\n"
    assert (run.status, run.err) == (0, text)


@pytest.mark.parametrize("case", ["many_processes", "late_and_mismatched"])
def test_a_collective_holds_its_stream_until_all_ranks_have_entered_the_same(sim, case):
    run = sim.run(SIM / "checks/ranks", case, shim=False, CUSIM_STATE="")
    assert (run.status, run.out, run.err) == (0, "", "")
