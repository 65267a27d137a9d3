"""The end of the log, and the report after it, are true of the run that has just ended."""

import json
import os
import sys

import pytest
from harmless import PROGRAMS, REFUSAL, ROUNDS, skip_unless_it_works, with_mock
from harness import CUWHY, SHIM, Run, cuwhy, execute

DIES = PROGRAMS / "dies"
FATAL = "128 TiB"  # what only the last refusal asks for
DENIAL = "no CUDA failure led to that"
UNSEEN = "No verdict: no CUDA call was seen\n"
MISSING = "failures may be missing"
OUTDATED = "not the latest run"
OBEYING_MODES = "setpriv --bounding-set=-dac_override" if os.geteuid() == 0 else ""
both_disks = pytest.mark.parametrize("mock", [None, "network"], ids=["local", "network"])


def shell(sim, script, size=None, **variables):
    """Runs a script in the test's folder. With a size, the traces' folder is a disk that small."""
    folder = sim.folder / "cuwhy-traces"
    command = ["sh", "-c", script]
    if size:
        folder.mkdir()
        mount = f"mount -t tmpfs -o size={size} tmpfs cuwhy-traces"
        skip_unless_it_works(f"unshare -rm {mount}", "mount a tmpfs", cwd=sim.folder)
        save = "cp -a cuwhy-traces saved"
        command = ["unshare", "-rm", "sh", "-c", f"{mount}; {script}; s=$?; {save}; exit $s"]
        folder = sim.folder / "saved"
    env = {**sim.environment(None, variables), "RUN": f"{CUWHY} run", "DIES": str(DIES)}
    done = execute(command, env=env, cwd=sim.folder)
    print(done.stdout, done.stderr)
    return Run(done.returncode, done.stdout, done.stderr, folder)


def last_line(run):
    return [line for line in run.err.splitlines() if line.startswith("cuwhy:")][-1]


def losses(run):
    return [loss["kind"] for loss in run.process["losses"]]


def has_fatal_block(run):
    """Whether one block has both the last refusal's size and a fix."""
    return any(FATAL in block and "\n  fix " in block for block in run.err.split("cuwhy: "))


def preload(mock):
    return f"env LD_PRELOAD='{with_mock(mock)['LD_PRELOAD']}' MOCK={mock}" if mock else ""


@both_disks
@pytest.mark.parametrize("how", ["exit", "kill"])
@pytest.mark.parametrize("size", ["32k", "400k"])
def test_a_failure_after_the_disk_filled_reaches_the_trace(sim, mock, how, size):
    run = shell(sim, f"$RUN -- {preload(mock)} $DIES {how} 0 1 {ROUNDS}", size, REPEATS=1000)
    assert "the disk is full" in run.err
    assert REFUSAL in last_line(run)
    run.assert_verdict("request-too-large")
    assert "fatal" in run.text.split("\n\n")[0]
    assert losses(run) == ["events"]
    assert run.process["complete"] == (how == "exit")
    assert [each["count"] for each in run.incidents] == [1000, 1]


@both_disks
def test_room_for_a_failure_is_kept_from_other_writers(sim, mock):
    awkward = f"{preload(mock)} {PROGRAMS}/awkward waits"
    # Once the program is ready, this fills the disk, lets it go on, and reads the rest.
    fill = "exec < fifo; read ready; cat /dev/zero > cuwhy-traces/filler; exec cat > /dev/null"
    run = shell(sim, f"mkfifo fifo; ({fill}) | $RUN -- {awkward} > fifo", "1m")
    assert (run.status, losses(run), run.process["complete"]) == (0, ["events"], True)
    assert [each["cause"] for each in run.incidents] == ["request-too-large"]


@pytest.mark.parametrize("how", ["exit", "kill"])
def test_failures_that_outgrow_their_room_are_not_denied(sim, how):
    run = shell(sim, f"$RUN -- $DIES {how} 20 1 0", "8k")
    assert MISSING in last_line(run)
    assert MISSING in run.text.split("\n\n")[0]
    assert losses(run) == ["events", "failures"]


@pytest.mark.parametrize("first", ["0 0 0", "0 1 0"], ids=["clean", "failed"])
@pytest.mark.parametrize(
    ("size", "second"),
    [
        ("1m", "cat /dev/zero > cuwhy-traces/filler; $DIES"),
        (None, f"chmod a-w cuwhy-traces; {OBEYING_MODES} $DIES"),
        (None, "CUWHY_DIR=/dev/null/gone $DIES"),
    ],
    ids=["full", "unwritable", "gone"],
)
def test_a_later_step_without_a_trace_is_not_denied(sim, first, size, second):
    skip_unless_it_works(f"{OBEYING_MODES} true", "give up root's rights")
    steps = f"$DIES exit {first}; export FULL=1; {second} kill 0 1 0"
    run = shell(sim, f"$RUN -- sh -c '{steps}'", size)
    assert "can't write" in run.err
    assert MISSING in last_line(run)
    assert DENIAL not in run.err + run.text
    assert "a trace could not be written" in run.text.split("\n\n")[0]


def test_the_command_inherits_no_descriptor(sim):
    assert shell(sim, "$RUN -- ls /proc/self/fd").out == shell(sim, "ls /proc/self/fd").out


@pytest.mark.parametrize(("command", "status"), [("false", 1), ("true", 0)])
def test_a_run_without_cuda_is_the_latest_run(sim, command, status):
    run = shell(sim, f"$RUN -- $DIES exit 0 1 0; $RUN -- false; $RUN -- {command}")
    assert run.status == status
    assert cuwhy("report", cwd=sim.folder).stdout.startswith(UNSEEN)
    report = json.loads(cuwhy("report", "--json", cwd=sim.folder).stdout)
    assert (report["verdict"], report["processes"][0]["exit_status"]) == (None, status)
    assert "Verdict: request-too-large" in run.text
    assert len(list(run.folder.iterdir())) == 2

    shell(sim, "$RUN -- $DIES exit 0 1 0")
    assert cuwhy("report", cwd=sim.folder).stdout.startswith("Verdict: request-too-large")
    assert list(run.folder.glob(".*")) == []


def test_a_run_that_the_shim_never_saw_is_not_said_to_have_had_no_failure(sim):
    shell(sim, "$RUN -- $DIES exit 0 0 0; $RUN -- env -u LD_PRELOAD $DIES exit 0 1 0")
    assert cuwhy("report", cwd=sim.folder).stdout.startswith(UNSEEN)


@pytest.mark.parametrize("has_lost_trace", [False, True])
def test_a_job_that_outlives_its_command_is_not_hidden_by_the_mark(sim, has_lost_trace):
    lost = "CUWHY_DIR=/dev/null/gone $DIES exit 0 1 0;" if has_lost_trace else ""
    job = f"{lost} (read go < fifo; $DIES exit 0 1 0) &"
    run = shell(sim, f"mkfifo fifo; $RUN -- $DIES exit 0 0 0; $RUN -- sh -c '{job}'; echo > fifo")
    assert (run.folder / ".untraced-run.cuwhy").exists()
    text = cuwhy("report", cwd=sim.folder).stdout
    assert MISSING in text if has_lost_trace else text.startswith("Verdict: request-too-large")
    assert "2 hosts" not in text


@pytest.mark.parametrize("later", ["$RUN -- false", "$RUN --keep failed -- true"])
def test_a_mark_is_no_trace(sim, later):
    run = shell(sim, f"$RUN -- $DIES exit 0 1 0; {later}; rm cuwhy-traces/*.cuwhy")
    assert len(list(run.folder.glob(".untraced-run*"))) == 1
    done = cuwhy("report", cwd=sim.folder)
    assert (done.returncode, done.stdout) == (2, "")
    assert "there is no trace" in done.stderr


@pytest.mark.parametrize("has_newer_run", [False, True])
def test_a_copy_of_the_folder_knows_which_run_is_the_latest(sim, has_newer_run):
    newer = f"LD_PRELOAD={SHIM} $DIES exit 0 1 0" if has_newer_run else "true"
    steps = f"$RUN -- $DIES exit 0 1 0; $RUN --keep failed -- true; {newer}"
    shell(sim, f"{steps}; cp -r cuwhy-traces copy")
    assert (OUTDATED in cuwhy("report", sim.folder / "copy").stdout) != has_newer_run


CLEANING_STEP = """
import ctypes, os, shutil, sys
cuda, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0)
cuda.cuCtxSetCurrent(handle)
steps = {
    "clean": lambda: shutil.rmtree("cuwhy-traces"),
    "fail": lambda: cuda.cuMemAlloc_v2(ctypes.byref(handle), ctypes.c_size_t(1 << 46)),
    "_exit": lambda: os._exit(1),
}
for step in sys.argv[1:]:
    steps[step]()
"""


@pytest.mark.parametrize(
    ("steps", "words"), [("clean fail _exit", MISSING), ("fail clean", MISSING), ("clean", DENIAL)]
)
def test_a_failure_whose_trace_was_deleted_is_not_denied(sim, steps, words):
    (sim.folder / "step.py").write_text(CLEANING_STEP)
    run = shell(sim, f"$RUN -- sh -c '{sys.executable} step.py {steps}; $DIES exit 0 0 0'")
    assert words in last_line(run)
    assert words in run.text.split("\n\n")[0]


def test_a_run_without_cuda_makes_no_folder(sim):
    assert not shell(sim, "$RUN -- false").folder.exists()


@pytest.mark.parametrize(
    ("size", "later"),
    [
        ("1m", "cat /dev/zero > cuwhy-traces/filler; $RUN -- false"),
        (None, "$RUN --keep failed -- true"),
    ],
    ids=["full disk", "keeping failed runs"],
)
def test_an_earlier_run_is_shown_as_earlier(sim, size, later):
    run = shell(sim, f"$RUN -- $DIES exit 0 1 0; {later}", size)
    assert OUTDATED in run.text.splitlines()[0]
    assert "Verdict: request-too-large" in run.text
    assert OUTDATED in cuwhy("report", "--json", run.folder).stderr


@pytest.mark.parametrize("how", ["exit", "abort", "_exit", "kill"])
def test_cuwhy_run_shows_the_fatal_block_past_every_limit(sim, how):
    run = shell(sim, f"$RUN -- $DIES {how} 40 1 0")
    assert "go to the trace only" in run.err
    assert has_fatal_block(run)
    assert run.err.count("\n  fix ") == 16 + 1
    assert REFUSAL in last_line(run)


def test_cuwhy_run_does_not_repeat_the_only_block(sim):
    assert shell(sim, "$RUN -- $DIES abort 0 1 0").err.count("\n  fix ") == 1


@pytest.mark.parametrize("how", ["abort", "_exit", "kill"])
def test_handled_failures_leave_their_blocks_to_the_fatal_one(sim, how):
    assert has_fatal_block(sim.run(DIES, how, 12, 1, 0))


def test_a_new_cause_gets_a_block_past_every_limit(sim):
    run = sim.run(DIES, "kill", 40, 1, 0, FULL=1)
    cause = run.report["verdict"]["cause"]
    assert cause != "request-too-large"
    assert f"[{cause}]" in run.err
    assert run.err.count("\n  fix ") == 16 + 1


def test_the_verdicts_block_is_shown_at_exit_though_later_ones_were_held_back_too(sim):
    run = sim.run(DIES, "exit", 40, 15, 0)
    assert run.err.count("\n  fix ") == 16 + 1
    assert not has_fatal_block(run)  # the first of the cascade is the verdict
