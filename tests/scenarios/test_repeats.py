"""Which of several quick refusals at one line a verdict describes. Sizes are in MiB.

Beside a neighbour, the size decides the cause. The clock stands still, so no evidence is due for
its age, and none costs more than its least."""

import re

import pytest
from harness import MIB, SHIM
from imitation import ALLOCATORS, imitation_variables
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
def attempt_elsewhere(mib):
    try:
        torch.empty(mib * 256, 1024, device="cuda")
    except torch.OutOfMemoryError:
        pass
def on_thread(work, mib):
    thread = threading.Thread(target=work, args=[mib])
    thread.start(), thread.join()
def take(mib):
    block = ctypes.c_void_p()
    ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(mib << 20))
def pass_second():
    with open(os.environ["CLOCK_FILE"], "a") as clock:
        clock.write("1")
weights = [torch.empty(8192, 8192, device="cuda") for _ in range(12)]
pass_second()
"""
FITS_ALONE, NEVER_FITS = 1412, 6500
POOLS = {**ALLOCATORS, "unseen": {"CUWHY_POOLS": 0}}
DOUBT = "the exception is of a request of another size"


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


def assert_doubted(run):
    assert not run.report["verdict"]["certain"]
    assert DOUBT in run.text
    assert "most likely" in run.err.splitlines()[-1]


@pytest.mark.parametrize("variables", POOLS.values(), ids=POOLS)
def test_a_framework_dies_of_its_last_request(beside_neighbour, variables):
    source = f"for i in range(200): attempt({NEVER_FITS} - 2 * i)\ntensor({FITS_ALONE})"
    run = beside_neighbour(source, **variables)
    run.assert_verdict("other-process")
    assert described_mib(run) == FITS_ALONE


@pytest.mark.parametrize("variables", POOLS.values(), ids=POOLS)
@pytest.mark.parametrize("tidy", ["attempt({})", "attempt_elsewhere({})", "on_thread(attempt, {})"])
@pytest.mark.parametrize(
    ("fatal", "caught", "cause"),
    [(FITS_ALONE, NEVER_FITS, "other-process"), (NEVER_FITS, FITS_ALONE, "workload-too-large")],
)
def test_a_refusal_on_the_way_out_does_not_take_the_blame(
    beside_neighbour, variables, tidy, fatal, caught, cause
):
    run = beside_neighbour(f"try: tensor({fatal})\nfinally: {tidy.format(caught)}", **variables)
    if variables in (POOLS["async"], POOLS["unseen"]) and "elsewhere" not in tidy:
        return assert_doubted(run)  # the driver's refusals at one line are one incident
    run.assert_verdict(cause)
    assert f"[{cause}]" in run.err.splitlines()[-1]
    assert DOUBT not in run.text


def test_a_verdict_on_another_request_than_the_exceptions_is_only_likely(beside_neighbour):
    assert_doubted(beside_neighbour(f"try: tensor({NEVER_FITS})\nfinally: attempt(7000)"))


def test_evidence_past_its_budget_is_not_taken_for_the_fatal_requests(beside_neighbour):
    storm = "for i in range(400): attempt(6900 - i)\n"
    beside_neighbour(f"{storm}tensor({FITS_ALONE})").assert_verdict("other-process")
    assert_doubted(beside_neighbour(f"{storm}tensor(6000)"))


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory. Tried to allocate {0:.2f} GiB. GPU 0 has",
        "Allocation would exceed allowed memory. (out of memory) Requested               : {0} GiB",
        "RESOURCE_EXHAUSTED: Out of memory while trying to allocate {0:.2f}GiB.",
        "RESOURCE_EXHAUSTED: Out of memory while trying to allocate {1} bytes.",
        "Out of memory allocating {1:,} bytes (allocated so far: 3,221,225,472 bytes).",
    ],
)
@pytest.mark.parametrize("mib", [NEVER_FITS, 6000])
def test_each_frameworks_message_tells_its_size(beside_neighbour, message, mib):
    text = message.format(mib / 1024, mib * MIB)
    run = beside_neighbour(f"attempt({NEVER_FITS})\nraise RuntimeError({text!r})")
    assert run.report["verdict"]["certain"] == (mib == NEVER_FITS)


@pytest.mark.parametrize(
    "before", ["attempt(3500); tensor(700)", "attempt(3600); tensor(600); tensor(650)"]
)
def test_a_refusal_is_described_as_it_was_after_the_allocators_flush(beside_neighbour, before):
    run = beside_neighbour(f"{before}; tensor(3600)", CUWHY_POOLS=0)
    (incident,) = [each for each in run.incidents if each["outcome"] == "failed"]
    assert incident["device"]["free_bytes"] > 700 * MIB


@pytest.mark.parametrize(
    "requests",
    [(6000, 10, 2000), (2000, 6000), (6000, 5000, 2000), (2000, 10, 6500, 2000)],
    ids=["after one that was handled", "more", "ever less", "the first once more"],
)
def test_a_program_that_asks_the_driver_dies_of_its_last_request(beside_neighbour, requests):
    run = beside_neighbour(f"for mib in {requests}: take(mib)\nsys.exit(1)")
    assert described_mib(run) == requests[-1]
    assert f"[{run.report['verdict']['cause']}]" in run.err.splitlines()[-1]


def test_a_cause_that_comes_back_later_is_printed_again(beside_neighbour):
    run = beside_neighbour(f"for mib in (2000, {NEVER_FITS}, 2100): take(mib), pass_second()")
    causes = re.findall(r"^  cause .*\[(.*)\]", run.err, re.M)
    assert causes == ["other-process", "workload-too-large", "other-process"]


def test_causes_that_alternate_quickly_are_each_printed_once(beside_neighbour):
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
