"""Programs that make life hard for the shim: none is harmed."""

import sys

import pytest
from harmless import (
    BLOCK_BYTES,
    PROGRAMS,
    REFUSAL,
    ROUNDS,
    assert_unharmed,
    awkward_on,
    totals,
    with_mock,
)
from harness import finish, read_report
from native import build
from programs import FOLDER


@pytest.fixture
def awkward(sim):
    return awkward_on(sim)


@pytest.mark.parametrize("max_trace", ["64MiB", "128KiB"])
@pytest.mark.parametrize(
    "way",
    [
        "closes_all",
        "reuses_numbers",
        "reuses_numbers_for_null",
        "closes_stderr",
        "breaks_stderr",
    ],
)
def test_a_program_may_do_as_it_likes_with_descriptors(sim, awkward, way, max_trace):
    run = sim.run(awkward, way, CUWHY_MAX_TRACE=max_trace)
    assert_unharmed(run)
    assert [path.read_bytes() for path in sim.folder.glob("own")] in ([], [b""])
    assert totals(run.process) == (ROUNDS, 0, 1)
    assert run.process["complete"]
    assert (REFUSAL in run.err) == ("stderr" not in way)


def test_a_signal_that_the_program_has_pending_stays_so(sim, awkward):
    assert_unharmed(sim.run(awkward, "keeps_sigpipe_pending"))


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("log", ["stderr", "/dev/stderr", "/proc/none/log"])
@pytest.mark.parametrize(
    "way",
    [
        "opens",
        "opens_cloexec",
        "opens_twice",
        "opens_and_dups",
        "saves_and_opens",
        "closes_stream_and_opens",
        "buffers_and_opens",
        "socket",
    ],
)
def test_a_file_that_takes_a_closed_stderrs_number_gets_no_message(sim, way, log, when):
    run = sim.run(PROGRAMS / "redirects", way, when, CUWHY_LOG=log, CUWHY_KEEP="nonsense")
    assert (run.status, run.out) == (0, "")
    assert run.incident("cuMemAlloc")["cause"] == "request-too-large"


def test_a_file_gets_no_message_where_the_program_started_without_stderr(sim):
    run = sim.run("sh", "-c", 'exec "$@" 2>&-', "-", PROGRAMS / "redirects", "opens", "before")
    assert (run.status, run.out) == (0, "")


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(
    "way", ["as_python", "as_a_daemon", "captures", "captures_by_pipe", "reopens"]
)
def test_a_redirection_on_purpose_gets_the_messages(sim, way, when):
    run = sim.run(PROGRAMS / "redirects", way, when)
    assert (run.status, run.err) == (0, "")
    assert REFUSAL in run.out


def test_in_doubt_the_messages_go_to_the_stderr_that_was_put_aside(sim):
    run = sim.run(PROGRAMS / "redirects", "saves_and_leaves_no_sign", "before")
    assert (run.status, run.out) == (0, "")
    assert REFUSAL in run.err


def test_in_doubt_the_messages_go_to_a_stdout_that_was_the_stderr_too(sim):
    command = (PROGRAMS / "redirects", "leaves_no_sign", "before")
    assert sim.run("sh", "-c", 'exec "$@" >log 2>&1', "-", *command).status == 0
    assert REFUSAL in (sim.folder / "log").read_text()
    assert (sim.folder / "own").read_text() == ""


@pytest.mark.parametrize("way", ["silences", "leaves_no_sign"])
def test_no_message_goes_round_dev_null_or_to_another_stdout(sim, way):
    run = sim.run(PROGRAMS / "redirects", way, "before")
    assert (run.status, run.out, run.err) == (0, "", "")


def test_the_shells_redirection_gets_the_messages(sim):
    sim.run("sh", "-c", 'exec "$@" 2>log', "-", *sim.command(["request_too_large"]))
    assert REFUSAL in (sim.folder / "log").read_text()


def test_pytests_capture_gets_the_messages(sim):
    """In a pytest of its own, as this one has no shim."""
    (sim.folder / "test_it.py").write_text(
        "import ctypes\n"
        "def test_it(capfd):\n"
        "    assert ctypes.CDLL('libcuda.so.1').cuInit(0) == 100\n"
        "    assert '[no-device]' in capfd.readouterr().err\n"
    )
    assert sim.run(sys.executable, "-m", "pytest", CUDA_VISIBLE_DEVICES="").status == 0


def test_relative_paths_stay_put_when_the_program_changes_directory(sim, awkward):
    paths = {"CUWHY_DIR": "traces", "CUWHY_LOG": "log"}
    assert_unharmed(sim.run(awkward, "changes_directory", CUWHY_MAX_TRACE="128KiB", **paths))
    assert list((sim.folder / "elsewhere").iterdir()) == []
    assert REFUSAL in (sim.folder / "log").read_text()
    (process,) = read_report(sim.folder / "traces")["processes"]
    assert totals(process) == (ROUNDS, 0, 1)


@pytest.mark.parametrize("retry", [0, 1])
@pytest.mark.parametrize("way", ["small_stack", "small_stack_from_the_start"])
def test_failures_are_explained_on_the_smallest_stack(sim, awkward, way, retry):
    variables = {"CUSIM_FAIL": "cudnnCreate=4000", "CUWHY_MAX_TRACE": "128KiB"}
    run = sim.run(awkward, way, CUWHY_RETRY=retry, **variables)
    assert run.out == sim.run(awkward, way, shim=False, **variables).out
    assert_unharmed(run)
    assert REFUSAL in run.err and "cudnnCreate failed" in run.err


@pytest.mark.parametrize("retry", [0, 1])
@pytest.mark.parametrize("way", ["full_heap", "full_heap_from_the_start"])
def test_failures_are_explained_when_malloc_fails(sim, awkward, way, retry):
    run = sim.run(awkward, way, CUWHY_RETRY=retry)
    assert run.out == sim.run(awkward, way, shim=False).out
    assert_unharmed(run)
    assert REFUSAL in run.err
    assert sum(each["count"] for each in run.incidents) == 2


def test_an_exception_from_a_callback_ends_only_that_callback(sim):
    run = sim.run(PROGRAMS / "throws", CUWHY_RETRY=1)
    run.assert_finished()
    assert run.out == "throwing\n"
    assert run.incident("cuMemAlloc")["outcome"] == "recovered"


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_program_built_with_a_sanitizer_runs(sim, sanitizer):
    command = (PROGRAMS / f"churn-{sanitizer}", 999, 1)
    plain = sim.run(*command, shim=False)
    if plain.status != 0:
        pytest.skip(f"the sanitizer fails here without the shim: {plain.err[:200]}")
    run = sim.run(*command)
    assert run.status == 0
    assert totals(run.process) == (1000, BLOCK_BYTES, 1)


def sanitized(sim, sanitizer):
    """The crowd and the shim, both built with it."""
    crowd = PROGRAMS / f"crowd-{sanitizer}"
    plain = sim.run(PROGRAMS / f"churn-{sanitizer}", 9, 1, shim=False)
    if plain.status != 0:
        pytest.skip(f"the sanitizer fails here without the shim: {plain.err[:200]}")
    return crowd, {
        "LD_PRELOAD": PROGRAMS / sanitizer / "libcuwhy.so",
        # A child of 64 threads need not linger.
        "TSAN_OPTIONS": "die_after_fork=0:atexit_sleep_ms=0",
    }


@pytest.mark.parametrize("sanitizer", [None, "address", "thread"])
@pytest.mark.parametrize("variables", [{}, {"CUWHY_MAX_TRACE": "256KiB", "CUWHY_RETRY": 1}])
def test_64_threads_that_allocate_fail_and_fork_leave_an_exact_ledger(sim, variables, sanitizer):
    crowd, options = sanitized(sim, sanitizer) if sanitizer else (PROGRAMS / "crowd", {})
    run = sim.run(crowd, **variables, **options)
    assert run.status == 0
    assert "Sanitizer" not in run.err and "runtime error" not in run.err
    processes = {each["pid"]: each for each in run.report["processes"]}
    parent = processes.pop(int(run.out))
    assert totals(parent) == (64 * (1 + 4 * 50), 64 * BLOCK_BYTES, 64 * 4)
    assert (parent["complete"], parent["damaged_bytes"]) == (True, 0)
    assert {each["code"] for each in parent["incidents"]} == {2}
    assert len(processes) == (0 if sanitizer == "thread" else 64)
    for child in processes.values():
        assert [(each["code"], each["count"]) for each in child["incidents"]] == [(3, 1)]
        assert sum(device["allocations"] for device in child["devices"]) == 0


def test_a_child_forked_while_the_shim_loads_nvml_survives_its_own_failure(sim):
    slow = build(sim.folder / "slow_nvml.so", FOLDER / "slow_nvml.c")
    assert sim.run(PROGRAMS / "crowd", LD_AUDIT=slow).status == 0


@pytest.mark.parametrize("max_trace", ["64MiB", "128KiB"])
@pytest.mark.parametrize("mock", [None, "network", "old_kernel"])
def test_a_child_that_skips_the_fork_handlers_leaves_the_trace_alone(sim, awkward, mock, max_trace):
    variables = {"CUWHY_MAX_TRACE": max_trace, **with_mock(mock)}
    with sim.started(awkward, "forks_bare", shim=True, **variables) as child:
        (meanwhile,) = read_report(child.folder)["processes"]
        run = finish(child)
    assert_unharmed(run)
    assert totals(meanwhile) == (ROUNDS, 0, 1)
    assert totals(run.process) == (2 * ROUNDS, 0, 2)
    assert (run.process["complete"], run.process["damaged_bytes"]) == (True, 0)


@pytest.mark.parametrize(("way", "sees_nvml"), [("own", False), ("another", True)])
def test_a_failure_waits_for_the_loader_only_if_another_thread_has_it(sim, way, sees_nvml):
    run = sim.run(PROGRAMS / "loading", way, PROGRAMS / "constructor.so")
    assert (run.status, REFUSAL in run.err) == (0, True)
    assert ("NVML did not answer" not in run.text) == sees_nvml
    assert int(run.out) < 5, "it sat out NVML's deadline"


def test_an_exec_loses_nothing(sim, awkward):
    run = sim.run(awkward, "execs")
    assert_unharmed(run)
    before, after = sorted(run.report["processes"], key=lambda each: each["complete"])
    assert before["pid"] == after["pid"]
    assert totals(before) == totals(after) == (ROUNDS, 0, 1)
