"""Fatal signals. Each program also runs alone, and must print and end the same."""

import os
import re
import shutil
import signal
from pathlib import Path
from signal import SIGABRT, SIGBUS, SIGSEGV, SIGTERM

import pytest
from harness import BUILD, ROOT, execute, finish

CRASHES = "deaths/crashes"


@pytest.fixture
def die(sim):
    sim.differential = True
    return lambda *words, **variables: sim.run(*words, ulimit="-c 0", **variables)


def place(comment, function, file="crashes.c"):
    lines = (ROOT / "tests/shim/deaths" / file).read_text().splitlines()
    (number,) = (
        i + 1 for i, line in enumerate(lines) if re.search(rf"/[*/] {comment}( \*/)?$", line)
    )
    return f"{function} at {file}:{number}"


def assert_died(process, number, line):
    assert process["signal"] == number
    assert process["fatal_signal"]["line"]["text"] == line


FAULT = place("faults", "fault")
ABORT = place("aborts", "aborts")
BUS = place("is past the file's end", "bus")


def test_a_fault_has_its_code_address_and_line(die):
    run = die(CRASHES, "fault")
    assert_died(run.process, SIGSEGV, FAULT)
    found = run.process["fatal_signal"]
    assert (found["code"], found["address"], found["sender_pid"]) == (1, "0x10", None)
    assert re.search(rf"got +signal 11 .* for address 0x10\n +at +{FAULT}\n +from main", run.text)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("handler", ["reraise", "rekill", "step_aside"])
def test_the_place_is_found_behind_the_programs_handler(die, handler, when):
    run = die(CRASHES, "fault", handler, when)
    assert run.out == "handled\n"
    assert_died(run.process, SIGSEGV, FAULT)


@pytest.mark.parametrize("handler", ["none", "reraise"])
def test_an_abort_has_its_line(die, handler):
    assert_died(die(CRASHES, "aborts", handler, "after").process, SIGABRT, ABORT)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(("handler", "status"), [("recover", 0), ("leave", SIGSEGV)])
def test_a_signal_that_the_program_handles_is_no_death(die, handler, status, when):
    run = die(CRASHES, "fault", handler, when)
    assert (run.status, run.process["fatal_signal"]) == (status, None)


@pytest.mark.parametrize("how", ["takes_signal", "stop_child"])
def test_a_signal_that_is_waited_for_or_stops_an_idle_worker_leaves_nothing(die, how):
    run = die(CRASHES, how)
    assert run.out.endswith(f" {SIGTERM:d}\n")
    run.assert_healthy()
    assert run.process["fatal_signal"] is None


def test_the_program_sees_its_own_actions_and_passes_them_on(sim):
    sim.differential = True
    run = sim.run("nohup", BUILD / "scenarios" / CRASHES, "asks")
    assert run.status == 0 and int(re.search(r"SigIgn:\t(\w+)", run.out)[1], 16) & 3 == 3


def test_a_forked_worker_gets_a_trace_when_it_crashes(die):
    (worker,) = (each for each in die(CRASHES, "in_child").report["processes"] if each["signal"])
    assert_died(worker, SIGBUS, BUS)


@pytest.mark.parametrize("number", [SIGTERM, signal.SIGINT, signal.SIGHUP, SIGSEGV])
def test_the_sender_is_named(sim, number):
    # A shell starts a job in the background with SIGINT ignored.
    command = ("env", "--default-signal", "prlimit", "--core=0", BUILD / "scenarios" / CRASHES)
    with sim.started(*command, "waits", shim=True) as child:
        child.send_signal(number)
        run = finish(child)
    assert (run.status, run.out) == (-number, "")
    found = run.process["fatal_signal"]
    assert (run.process["signal"], found["sender_pid"]) == (number, os.getpid())
    assert found["sender"] == Path("/proc/self/comm").read_text().strip()


def test_a_thread_that_kills_its_process_goes_no_further(die):
    assert_died(die(CRASHES, "kills_itself").process, SIGTERM, place("kills", "kill_process"))


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["crowd"], FAULT),
        (["in_loader"], FAULT),
        (["in_malloc"], "in_malloc at"),
        (["overflow", "step_aside", "after"], "recurse at"),
    ],
)
def test_a_crash_at_an_awkward_moment_has_its_line(die, words, line):
    run = die(CRASHES, *words)
    assert run.process["signal"] == -run.status
    assert run.process["fatal_signal"]["line"]["text"].startswith(line)


@pytest.mark.parametrize("how", ["jump", "loader_held"])
def test_the_signal_is_kept_when_the_stack_cannot_be_walked(die, how):
    run = die(CRASHES, how)
    assert run.process["signal"] == -run.status == SIGSEGV


@pytest.mark.parametrize(("how", "number"), [("overflow", SIGSEGV), ("in_handler", SIGABRT)])
def test_the_process_ends_the_same_when_nothing_can_be_kept(die, how, number):
    run = die(CRASHES, how)
    assert (run.status, run.out) == (-number, "")


def test_a_crash_inside_the_shim_ends_the_process(die):
    runs = [die(CRASHES, "in_shim", READS=reads) for reads in range(4)]
    assert {run.status for run in runs} == {-SIGSEGV}
    # Some were under its lock, where it can record nothing.
    assert None in [run.process["fatal_signal"] for run in runs]


@pytest.mark.parametrize(
    ("how", "thrown"),
    [
        ("thread", ("Timeout", "collective timed out\nwith token=***")),
        ("number", ("int", "")),
        ("fragile", ("Fragile", "")),
    ],
)
def test_an_uncaught_cxx_exception_is_read(die, how, thrown):
    run = die("deaths/terminates", how)
    found = run.process["fatal_signal"]
    assert (run.status, found["thrown"]["type"], found["thrown"]["message"]) == (-SIGABRT, *thrown)
    if how == "thread":
        assert found["thread"] == "watchdog"
        assert found["line"]["text"].endswith(place("throws", "", "terminates.cc"))


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
@pytest.mark.parametrize("how", ["fault", "aborts"])
def test_the_core_is_the_same(sim, how):
    if not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core"):
        pytest.skip("this machine keeps its cores elsewhere")

    def read_core(shim):
        sim.run(CRASHES, how, shim=shim, ulimit="-c $(ulimit -Hc)")
        cores = list(sim.folder.glob("core*"))
        if not cores and not shim:
            pytest.skip("this machine writes no cores")
        questions = ["-ex", "bt", "-ex", "p $_siginfo.si_signo", "-ex", "p $_siginfo.si_code"]
        program = BUILD / "scenarios" / CRASHES
        done = execute(["gdb", "-nx", "-batch", "-readnever", *questions, program, *cores])
        cores[0].unlink()
        return re.findall(r"^#\d+ +0x\w+?(\w{3} in \S+)|^(\$\d = .*)", done.stdout, re.M)

    alone = read_core(False)
    assert len(alone) > 3 and read_core(True) == alone
