"""Fatal signals. Each program also runs alone, and must print and end the same."""

import os
import re
import shutil
import signal
from pathlib import Path
from signal import SIGABRT, SIGBUS, SIGSEGV, SIGTERM

import pytest
from harmless import IS_LONG
from harness import BUILD, ROOT, execute, finish

CRASHES = "deaths/crashes"
SOURCES = ROOT / "tests/shim/deaths"
LONG = pytest.mark.skipif(not IS_LONG, reason="it takes seconds, so make test-long runs it")


@pytest.fixture
def die(sim):
    sim.differential = True
    return lambda *words, **variables: sim.run(*words, ulimit="-c 0", **variables)


def place(comment, function, file="crashes.c"):
    lines = (SOURCES / file).read_text().splitlines()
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


@pytest.mark.parametrize(
    ("how", "number", "line"),
    [("thread_faults", SIGSEGV, FAULT), ("thread_aborts", SIGABRT, ABORT)],
)
def test_also_when_another_thread_would_get_what_the_handler_passes_on(die, how, number, line):
    assert_died(die(CRASHES, how, "rekill", "before").process, number, line)


@pytest.mark.parametrize("handler", ["none", "reraise", "rekill"])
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


def test_a_process_that_sleeps_in_the_kernel_can_still_be_stopped(sim):
    with sim.started(CRASHES, "in_kernel", shim=True) as child:
        child.terminate()
        run = finish(child)
    assert run.process["signal"] == -run.status == SIGTERM
    assert run.process["fatal_signal"]["sender_pid"] == os.getpid()


@pytest.mark.parametrize("room", [768, 4096])
def test_a_small_alternate_stack_is_enough(die, room):
    assert_died(die(CRASHES, "tight_stack", ROOM=room).process, SIGABRT, ABORT)


def test_a_thread_that_kills_its_process_goes_no_further(die):
    assert_died(die(CRASHES, "kills_itself").process, SIGTERM, place("kills", "kill_process"))


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["crowd"], FAULT),
        (["in_loader"], FAULT),
        (["takes_signal_then_faults"], FAULT),
        (["in_malloc"], "in_malloc at"),
        (["overflow", "step_aside", "after"], "recurse at"),
    ],
)
def test_a_crash_at_an_awkward_moment_has_its_line(die, words, line):
    run = die(CRASHES, *words)
    assert run.process["signal"] == -run.status
    assert run.process["fatal_signal"]["line"]["text"].startswith(line)


@pytest.mark.parametrize("how", ["jump", pytest.param("loader_held", marks=LONG)])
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


def build(tool, *words, **options):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    done = execute([tool, *words], timeout=600, **options)
    assert done.returncode == 0, done.stderr


WITH_DRIVER = (f"-L{BUILD}/sim", "-l:libcuda.so.1", f"-Wl,-rpath-link,{BUILD}/sim")


@LONG
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitizer_keeps_the_signals_to_itself(die, tmp_path, compiler, sanitizer):
    """GCC's runtime is loaded after the shim, and Clang's is part of the program."""
    flags = ["-w", "-D_GNU_SOURCE", f"-fsanitize={sanitizer}", f"-I{ROOT}/tests/sim/include"]
    build(compiler, *flags, "-o", tmp_path / "crashes", SOURCES / "crashes.c", *WITH_DRIVER)
    for how in ("fault", "aborts", "kills_itself"):
        run = die(tmp_path / "crashes", how)
        assert run.status != 0 and run.process["fatal_signal"] is None
        assert ("Sanitizer: SEGV" in run.err) == (how == "fault")


@LONG
def test_go_keeps_its_panics_and_its_crashes(die, tmp_path):
    variables = {**os.environ, "CGO_LDFLAGS": " ".join(WITH_DRIVER), "CGO_ENABLED": "1"}
    build("go", "build", "-o", tmp_path / "faults", SOURCES / "faults.go", env=variables)
    run = die(tmp_path / "faults", "survive")
    assert (run.status, run.out, run.process["fatal_signal"]) == (0, "recovered\n", None)
    assert die(tmp_path / "faults", "crash").status == 2
    run = die(tmp_path / "faults", "crash", GOTRACEBACK="crash")
    assert run.process["signal"] == -run.status == SIGABRT
    run = die(tmp_path / "faults", "stop")
    assert run.process["signal"] == -run.status == SIGTERM


@LONG
def test_a_jvm_keeps_its_faults_and_its_crash_report(sim, tmp_path):
    build("javac", "-d", tmp_path, SOURCES / "Faults.java")
    library = tmp_path / "libfaults.so"
    build("cc", "-g", "-shared", "-fPIC", "-o", library, SOURCES / "faults_jni.c", *WITH_DRIVER)
    java = ("java", "-Xcheck:jni", "-cp", tmp_path, "Faults", library)
    run = sim.run(*java, "survive")
    assert (run.status, run.out, run.err) == (0, "recovered\n", "")
    run = sim.run(*java, "crash", ulimit="-c 0")
    assert run.process["signal"] == -run.status == SIGABRT
    assert re.search(r"SIGSEGV .*Problematic frame:\n.*Java_Faults_crash", run.out, re.S)
    assert any("Java_Faults_crash" in each for each in run.process["fatal_signal"]["stack"])


@LONG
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
