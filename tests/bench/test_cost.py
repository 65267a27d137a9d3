"""What can be counted of the shim's cost, and the sampling that keeps it low. Nothing is timed."""

import platform
import shutil

import pytest

from bench import instructions

LAUNCH_INSTRUCTIONS = 280

counted = pytest.mark.skipif(
    not shutil.which("valgrind") or platform.machine() != "x86_64",
    reason="it needs valgrind, and the figure is that of x86-64",
)


@counted
@pytest.mark.parametrize("work", ["launch", "gemm", "convolution"])
def test_a_call_that_succeeds_gains_few_instructions_and_nothing_else(sim, work):
    added = instructions.added(sim, work)
    assert 0 < added.pop("instructions") <= (LAUNCH_INSTRUCTIONS if work == "launch" else 60)
    assert added.pop(instructions.INNER) <= LAUNCH_INSTRUCTIONS
    assert added.pop("locked instructions") == 1, "only to give the launch its number"
    assert set(added.values()) == {0}


@counted
def test_the_count_sees_the_lock_and_the_clock_of_an_allocation(sim):
    added = instructions.added(sim, "plain")
    assert added["locked instructions"] > 0 and added["calls to libc"] > 0
