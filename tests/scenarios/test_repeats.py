"""Which of several quick refusals at one line a verdict describes. Sizes are in MiB.

Beside a neighbour, the size decides the cause. The clock stands still, so no evidence is due for
its age, and none costs more than its least."""

import pytest
from harness import MIB, SHIM
from imitation import ASYNC, EXPANDABLE, imitation_variables
from programs import stopped_clock

PRELUDE = """
import ctypes, os, sys, threading, torch
def tensor(mib):
    return torch.empty(mib * 256, 1024, device="cuda")
def attempt(mib):
    try:
        tensor(mib)
    except torch.OutOfMemoryError:
        pass
def take(mib):
    block = ctypes.c_void_p()
    ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(mib << 20))
def on_a_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
weights = [torch.empty(8192, 8192, device="cuda") for _ in range(12)]
with open(os.environ["CLOCK_FILE"], "w") as clock:
    clock.write("1")
"""
FITS_ALONE, NEVER_FITS = 1412, 6500
POOLS = {"native": {}, "expandable": EXPANDABLE, "async": ASYNC, "unseen": {"CUWHY_POOLS": 0}}


@pytest.fixture
def beside_neighbour(sim):
    def run(source, **variables):
        script = sim.folder / "script.py"
        script.write_text(PRELUDE + source)
        variables.update(imitation_variables(), **stopped_clock(sim.folder, SHIM))
        return sim.run(script, **variables)

    with sim.started("holder", 4700):
        yield run


def described_mib(run):
    (incident,) = [each for each in run.incidents if each["outcome"] == "failed"]
    return incident["bytes"] // MIB


@pytest.mark.parametrize("variables", POOLS.values(), ids=POOLS)
def test_a_framework_dies_of_its_last_request(beside_neighbour, variables):
    source = f"for i in range(100): attempt({NEVER_FITS} - 2 * i)\ntensor({FITS_ALONE})"
    run = beside_neighbour(source, **variables)
    run.assert_verdict("other-process")
    assert described_mib(run) == FITS_ALONE


def test_another_threads_refusal_does_not_replace_the_one_that_stands(beside_neighbour):
    source = f"try: tensor({FITS_ALONE})\nfinally: on_a_thread(lambda: attempt({NEVER_FITS}))"
    run = beside_neighbour(source)
    run.assert_verdict("other-process")
    assert described_mib(run) == FITS_ALONE


@pytest.mark.parametrize(
    ("requests", "wanted_mib"),
    [
        ((6000, 10, 2000), 2000),
        ((2000, 6000), 6000),
        ((6000, 5000, 2000), 6000),
        ((6000, 10, 6000, 5000, 2000), 6000),
    ],
    ids=["after one that was handled", "more", "ever less", "ever less, once more"],
)
def test_of_the_driver_it_is_the_request_that_was_never_met(beside_neighbour, requests, wanted_mib):
    run = beside_neighbour(f"for mib in {requests}: take(mib)\nsys.exit(1)")
    assert described_mib(run) == wanted_mib
    assert f"[{run.report['verdict']['cause']}]" in run.err.splitlines()[-1]


def test_causes_that_alternate_are_each_printed_once(beside_neighbour):
    run = beside_neighbour(f"for mib in ({NEVER_FITS}, 1, 2000, 1) * 20: take(mib)")
    run.assert_finished()
    assert run.err.count("\n  fix ") == 2


@pytest.mark.parametrize(
    ("sizes", "wanted_mib"),
    [("range(2000, 2200)", 2199), ("range(2000, 3000)", 2250), ("[2000] * 999 + [2001]", 2001)],
    ids=["within it", "past it", "the same size is free"],
)
def test_such_evidence_has_a_budget(beside_neighbour, sizes, wanted_mib):
    run = beside_neighbour(f"for mib in {sizes}: take(mib)\nsys.exit(1)")
    assert described_mib(run) == wanted_mib
