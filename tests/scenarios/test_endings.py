"""The verdict starts from how the run ended, and blames a failure only if something ties it to
that. All on the simulated GPU."""

import json
import re
import shlex
import subprocess
import time

import pytest
from copies import torchrun_worker
from harness import CUWHY, TIMEOUT_S, Run, cuwhy, read_report
from staged import marked, place

SCRIPT = "endings.py"
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
FAULT = {"CUSIM_FAIL": "cuCtxSynchronize=710"}


def last_line(run):
    return [line for line in run.err.splitlines() if line.startswith("cuwhy:")][-1]


def assert_ending(run, cause, trigger, mark=None):
    """The last line, the report and the JSON have one verdict."""
    run.assert_verdict(cause)
    verdict = run.report["verdict"]
    assert last_line(run).endswith(f"[{cause}]"), run.err
    assert verdict["trigger"] == trigger
    if mark:
        assert place(verdict["line"]) == marked(SCRIPT, mark)
    return verdict


def in_shell(sim, script, **variables):
    """Under `cuwhy run`, with $STEPS as the program."""
    return sim.run(
        "sh", "-c", script, runner=True, STEPS=shlex.join(sim.command([SCRIPT])), **variables
    )


@pytest.mark.parametrize(
    ("steps", "variables"),
    [
        ("find_batch_size mistake", {}),
        ("probe mistake", NO_GPU),
        ("start shrug mistake", {}),
        ("slip_in_handler", {}),
    ],
)
def test_a_mistake_after_a_survived_failure_is_the_programs_own(sim, steps, variables):
    run = sim.run(SCRIPT, *steps.split(), **variables)
    verdict = assert_ending(run, "program-error", "exception", "mistake")
    assert (verdict["whose"], verdict["certain"]) == ("program", True)
    assert verdict["summary"].startswith("KeyError at ") and "label" in verdict["summary"]
    assert run.incidents


@pytest.mark.parametrize(
    ("steps", "cause", "trigger"),
    [
        ("start shrug work abort", "crash", "signal"),
        ("start shrug other_gpu exit", "program-error", "exit"),
    ],
)
def test_a_refusal_that_gpu_work_followed_is_not_blamed(sim, steps, cause, trigger):
    run = sim.run(SCRIPT, *steps.split(), CUSIM_DEVICES="8192,8192")
    verdict = assert_ending(run, cause, trigger)
    assert any("GPU work went on after that" in line for line in verdict["detail"])
    assert run.incident("cudaMalloc")["outcome"] == "failed"


@pytest.mark.parametrize("variables", [{}, torchrun_worker(1, 2, "a")], ids=["alone", "rank"])
def test_a_step_that_its_script_went_on_from_is_not_blamed(sim, variables):
    run = in_shell(sim, "$STEPS outgrow || $STEPS start; cp nosuch x", **variables)
    verdict = assert_ending(run, "program-error", "exit")
    assert "the command failed" in verdict["summary"]


def test_each_ranks_script_may_try_again(sim):
    retry = "(export RANK=$rank LOCAL_RANK=$rank; $STEPS start work outgrow || $STEPS start)"
    script = f"for rank in 0 1; do {retry}; done; cp nosuch x"
    assert_ending(in_shell(sim, script, **torchrun_worker(0, 2, "a")), "program-error", "exit")


@pytest.mark.parametrize(
    ("steps", "variables", "cause"),
    [
        ("start shrug abort", {}, "request-too-large"),
        ("start shrug exit", {}, "request-too-large"),
        ("start shrug tidy_up exit", {}, "request-too-large"),
        ("wrap", {}, "request-too-large"),
        ("probe insist", NO_GPU, "no-device"),
        ("start fault mistake", FAULT, "earlier-error"),
    ],
)
def test_a_failure_that_is_tied_to_the_end_is_blamed(sim, steps, variables, cause):
    run = sim.run(SCRIPT, *steps.split(), **variables)
    assert_ending(run, cause, "call")
    assert run.err.count("\n  fix ") == 1


def assert_doubt(run, cause, doubt):
    verdict = assert_ending(run, cause, "call")
    assert verdict["certain"] == ("most likely" not in last_line(run)) == (doubt is None)
    assert doubt is None or doubt in verdict["detail"][-1]


@pytest.mark.parametrize(
    ("steps", "runner", "doubt"),
    [
        ("shrug work_in_thread abort", False, "other threads"),
        ("shrug work_in_thread exit", True, "other threads"),
        ("shrug start_in_thread exit", False, "other threads"),
        ("work_in_thread shrug tidy_up exit", False, None),
        ("shrug work_in_thread shrug exit", False, None),
        ("shrug work_in_thread outgrow", False, None),
    ],
)
def test_a_refusal_is_only_likely_if_other_threads_worked_on(sim, steps, runner, doubt):
    run = sim.run(SCRIPT, "start", *steps.split(), runner=runner)
    assert_doubt(run, "request-too-large", doubt)


@pytest.mark.parametrize(
    ("steps", "doubt"),
    [
        ("probe compute exit", "on the CPU"),
        ("probe abort", "another place"),
        ("probe sleep exit", None),
        ("probe_or_abort", None),
    ],
)
def test_a_probe_is_only_likely_if_the_program_went_on(sim, steps, doubt):
    assert_doubt(sim.run(SCRIPT, *steps.split(), **NO_GPU), "no-device", doubt)


@pytest.mark.parametrize(
    ("how", "doubt"), [("here", None), ("in_check", None), ("later", "another place")]
)
def test_a_native_abort_is_judged_by_its_place(sim, how, doubt):
    assert_doubt(sim.run("probe_aborts", how, **NO_GPU), "no-device", doubt)


def test_a_handle_that_was_never_made_is_blamed_when_it_is_missed(sim):
    run = sim.run(SCRIPT, "start", "convolve_without_handle", CUSIM_FAIL="cudnnCreate=4000")
    assert run.report["verdict"]["call"] == "cudnnCreate"


def test_the_second_of_two_refusals_is_blamed_if_work_came_between(sim):
    run = sim.run(SCRIPT, "start", "shrug", "work", "outgrow")
    assert_ending(run, "request-too-large", "call", "allocate")


def test_a_files_name_does_not_tie_an_exception_to_a_probe(sim):
    verdict = assert_ending(
        sim.run(SCRIPT, "probe", "lack_permission", runner=True, **NO_GPU),
        "program-error",
        "exception",
    )
    assert verdict["certain"]


def test_a_probe_that_is_survived_gets_one_line(sim):
    run = sim.run(SCRIPT, "probe", **NO_GPU)
    assert (run.status, run.report["verdict"]) == (0, None)
    assert re.fullmatch(r"cuwhy: cudaGetDeviceCount failed: .*\[no-device\]\n", run.err)


@pytest.mark.parametrize("runner", [False, True])
@pytest.mark.parametrize(
    ("step", "cause", "trigger", "mark", "words"),
    [
        ("fail", "program-error", "exception", "fail", "ValueError at "),
        ("segfault", "crash", "signal", "segfault", "crashed with SIGSEGV"),
        ("term", "stopped", "signal", None, "stopped by SIGTERM"),
        ("interrupt", "stopped", "exception", None, "Ctrl-C"),
    ],
)
def test_each_ending_has_one_verdict(sim, runner, step, cause, trigger, mark, words):
    run = sim.run(SCRIPT, "start", step, runner=runner)
    verdict = assert_ending(run, cause, trigger, mark)
    assert words in verdict["summary"] and words in last_line(run)
    assert run.err.count(f"[{cause}]") == 1
    page = sim.folder / "report.html"
    assert cuwhy("report", "--html", page, run.folder).returncode == 0
    assert re.search(rf'"verdict": ?{{"cause": ?"{cause}"', page.read_text())


@pytest.mark.parametrize("script", ["exec $STEPS start kill", "$STEPS start kill; exit $?"])
def test_a_kill_is_a_stop(sim, script):
    verdict = assert_ending(in_shell(sim, script), "stopped", "kill")
    assert (verdict["line"], verdict["whose"]) == (None, None)


@pytest.mark.parametrize(("left_s", "is_limit"), [(0, True), (3600, False)])
def test_a_stop_at_slurms_end_time_is_the_time_limit(sim, left_s, is_limit):
    run = sim.run(SCRIPT, "start", "term", SLURM_JOB_END_TIME=int(time.time()) + left_s)
    verdict = assert_ending(run, "stopped", "signal")
    assert ("time limit" in verdict["summary"]) == ("time limit" in last_line(run)) == is_limit


def test_a_stop_is_not_the_doing_of_an_earlier_refusal(sim):
    verdict = assert_ending(sim.run(SCRIPT, "start", "shrug", "term"), "stopped", "signal")
    assert "cudaMalloc had failed before" in verdict["detail"][0]


@pytest.mark.parametrize(
    ("last", "cause"), [("exit", "request-too-large"), ("mistake", "program-error")]
)
def test_a_workers_failure_is_blamed_unless_its_parent_has_its_own(sim, last, cause):
    run = sim.run(SCRIPT, "start", "outgrow_in_worker", last, runner=True)
    run.assert_verdict(cause)
    assert last_line(run).endswith(f"[{cause}]")


@pytest.mark.parametrize(
    ("steps", "cause", "certain"),
    [
        ("fault exit", "earlier-error", True),
        ("shrug abort", "request-too-large", True),
        ("fail", "fork-after-init", False),
    ],
)
def test_a_parent_that_outlives_its_worker_may_fail_by_itself(sim, steps, cause, certain):
    run = sim.run(SCRIPT, "start", "start_in_fork", *steps.split(), runner=True, **FAULT)
    assert assert_ending(run, cause, "call")["certain"] == certain


def test_a_failure_that_a_worker_hands_to_its_parent_is_blamed(sim):
    run = sim.run(SCRIPT, "start", "outgrow_in_pool", runner=True)
    assert_ending(run, "request-too-large", "call", "allocate")


def test_an_exceptions_words_are_read_as_explain_reads_them(sim):
    run = sim.run(SCRIPT, "start", "lack_cuda", runner=True)
    assert_ending(run, "cpu-only-build", "exception", "lack_cuda")
    alone = sim.run(SCRIPT, "start", "lack_cuda")
    assert "program-error" not in alone.err and "cuwhy report" in last_line(alone)


def test_the_error_of_an_indented_traceback_is_read(sim):
    run = sim.run(SCRIPT, "start", "quote_build", runner=True)
    assert_ending(run, "toolkit-missing", "exception")


def with_stderr_in_file(sim, script, earlier="", **variables):
    log = sim.folder / "log"
    log.write_text(earlier)
    folder = sim.new_folder()
    env = sim.environment(None, {"STEPS": shlex.join(sim.command([SCRIPT])), **variables})
    with log.open("a") as stream:
        command = [CUWHY, "run", "--dir", folder, "--", "sh", "-c", script]
        done = subprocess.run(command, env=env, stderr=stream, timeout=TIMEOUT_S, check=False)
    print(log.read_text())
    return Run(done.returncode, "", log.read_text(), folder)


NO_LIBRARY = "ImportError: libcudnn.so.9: cannot open shared object file: No such file or directory"


@pytest.mark.parametrize("first", ["true", "$STEPS start"], ids=["before CUDA", "after"])
def test_the_end_of_stderr_is_read_where_it_is_a_file(sim, first):
    secret = "hf_" + "a1B2" * 9
    run = with_stderr_in_file(sim, f"{first}; echo 'token={secret}\n{NO_LIBRARY}' >&2; exit 1")
    assert_ending(run, "library-missing", "exit")
    assert secret.encode() not in run.trace.read_bytes()


NO_NVML = "echo 'Failed to initialize NVML: Unknown Error' >&2"
TIMED_OUT = "echo 'Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7)' >&2"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"{TIMED_OUT}; exit 1", "collective-timeout"),
        (f"{NO_NVML}; exit 1", "container-runtime"),
        (f"{NO_NVML}; cp nosuch x", "program-error"),
    ],
)
def test_last_words_outweigh_a_bare_status(sim, script, cause):
    run = with_stderr_in_file(sim, f"$STEPS start; {script}")
    assert not assert_ending(run, cause, "exit")["certain"]


@pytest.mark.parametrize(
    ("steps", "words", "doubt"),
    [
        ("probe say", "No GPU, using the CPU\nerror: row 7 has no label", "something else"),
        ("probe say", NO_LIBRARY, "something else"),
        ("probe say", "error: this needs a GPU\nError: exiting", None),
        ("say probe", "error: row 7 has no label", None),
    ],
)
def test_last_words_of_something_else_leave_a_probe_likely(sim, steps, words, doubt):
    run = with_stderr_in_file(sim, f"exec $STEPS {steps} exit", WORDS=words, **NO_GPU)
    assert_doubt(run, "no-device", doubt)
    assert (words.encode() in run.trace.read_bytes()) == bool(doubt)


@pytest.mark.parametrize("first", ["true", "$STEPS start"], ids=["before CUDA", "after"])
@pytest.mark.parametrize("after", ["root@5e1c09a7b3d2:/workspace# ", "Error: exiting\nbye"])
def test_a_message_need_not_be_the_last_line(sim, first, after):
    run = with_stderr_in_file(sim, f"{first}; {NO_NVML}; echo '{after}' >&2; exit 1")
    assert not assert_ending(run, "container-runtime", "exit")["certain"]


def test_a_message_that_work_followed_is_not_blamed(sim):
    steps = "for i in 1 2 3 4 5 6; do echo step $i loss 0.3 >&2; done"
    run = with_stderr_in_file(sim, f"$STEPS start; {NO_NVML}; {steps}; exit 1")
    assert_ending(run, "program-error", "exit")


@pytest.mark.parametrize(
    ("script", "cause", "trigger"),
    [
        ("$STEPS start; cp nosuch x", "program-error", "exit"),
        ("exec $STEPS start mistake", "program-error", "exception"),
        ("exec $STEPS start fail", "program-error", "exception"),
        ("exec $STEPS start term", "stopped", "signal"),
    ],
)
def test_a_warning_before_another_ending_is_only_a_hint(sim, script, cause, trigger):
    run = with_stderr_in_file(sim, f"{NO_NVML}; {script}")
    verdict = assert_ending(run, cause, trigger)
    assert verdict["summary"].endswith("hints at container-runtime, which may be unrelated")
    assert verdict["summary"] in last_line(run)
    assert verdict["detail"][-1].startswith("if that is the cause: ")


@pytest.mark.parametrize(("end", "has_hint"), [("cp nosuch x", True), ("kill $$", False)])
def test_a_hint_for_a_command_without_a_trace_leaves_no_file(sim, end, has_hint):
    run = with_stderr_in_file(sim, f"{NO_NVML}; echo 'error: no label' >&2; {end}")
    assert ("hints at container-runtime" in run.err) == has_hint
    assert not list(run.folder.glob("*.cuwhy"))


def test_a_timeout_before_a_stop_is_a_hint(sim):
    run = with_stderr_in_file(sim, f"{TIMED_OUT}; exec $STEPS start term")
    assert "hints at collective-timeout" in assert_ending(run, "stopped", "signal")["summary"]


def cancelled(reason):
    return f"echo 'slurmstepd: error: *** JOB 7 ON a CANCELLED AT 2025-01-07T10:11:12{reason} ***'"


@pytest.mark.parametrize(
    ("before", "last", "words"),
    [
        (cancelled(" DUE TO TIME LIMIT"), "term", "time limit"),
        (cancelled(" DUE TO TIME LIMIT"), "kill", "time limit"),
        ("echo 'KeyError: 3'; " + cancelled(" DUE TO PREEMPTION"), "term", "preempted"),
        (cancelled(" DUE TO TIME LIMIT") + "; " + cancelled(""), "term", "SIGTERM"),
    ],
    ids=["term", "kill", "preempted", "cancelled later"],
)
def test_slurms_last_notice_says_why_a_job_was_stopped(sim, before, last, words):
    run = with_stderr_in_file(sim, f"({before}) >&2; exec $STEPS start {last}")
    verdict = assert_ending(run, "stopped", "kill" if last == "kill" else "signal")
    assert words in verdict["summary"] and words in last_line(run)


@pytest.mark.parametrize(
    ("between", "last"), [("echo 'step 1'", "term"), ("true", "interrupt")], ids=["work", "ctrl-c"]
)
def test_an_earlier_steps_time_limit_is_not_blamed(sim, between, last):
    notice = cancelled(" DUE TO TIME LIMIT").replace("JOB 7", "STEP 7.0")
    run = with_stderr_in_file(sim, f"({notice}; {between}) >&2; exec $STEPS start {last}")
    verdict = run.report["verdict"]
    assert verdict["cause"] == "stopped" and "time limit" not in verdict["summary"]


def test_a_steps_time_limit_is_only_likely_that_of_the_last_step(sim):
    notice = cancelled(" DUE TO TIME LIMIT").replace("JOB 7", "STEP 7.0")
    verdict = with_stderr_in_file(sim, f"{notice} >&2; exec $STEPS start term").report["verdict"]
    assert ("time limit" in verdict["summary"], verdict["certain"]) == (True, False)


def test_what_the_file_had_before_the_run_is_not_read(sim):
    run = with_stderr_in_file(sim, "$STEPS start exit", earlier=NO_LIBRARY + "\n")
    assert_ending(run, "program-error", "exit")


def test_the_message_of_a_survived_failure_in_stderr_is_not_blamed(sim):
    run = with_stderr_in_file(sim, "$STEPS outgrow || $STEPS start; cp nosuch x")
    assert "hints" not in assert_ending(run, "program-error", "exit")["summary"]


@pytest.mark.parametrize("peers", ["term", "lose_peer"])
@pytest.mark.parametrize(
    ("step", "cause", "mark"),
    [
        ("fail", "program-error", "fail"),
        ("segfault", "crash", "segfault"),
        ("outgrow", "request-too-large", "allocate"),
        ("kill", "stopped", None),
    ],
)
def test_the_rank_that_failed_is_named_and_not_its_peers(sim, peers, step, cause, mark):
    """One rank at a time, so that the order is known. A peer may notice before the rank is gone."""
    folder = sim.new_folder()
    turns = [(1, step), (0, peers)]
    for rank, last in turns if peers == "term" else reversed(turns):
        variables = torchrun_worker(rank, 2, "a")
        run = sim.run(SCRIPT, "start", last, CUWHY_DIR=folder, **variables)
        assert rank == 1 or "cuwhy:" not in run.err
    (whole,) = read_report(folder)["runs"]
    verdict = whole["verdict"]
    assert (verdict["cause"], verdict["rank"], whole["job"]["first"]["rank"]) == (cause, 1, 1)
    assert place(verdict["line"]) == (mark and marked(SCRIPT, mark))


def test_a_stopped_rank_is_not_blamed_while_another_has_no_trace(sim):
    run = sim.run(SCRIPT, "start", "term", **torchrun_worker(0, 2, "a"))
    assert run.report["verdict"]["cause"] == "undetermined"
    assert "another rank had failed" in json.dumps(run.report["verdict"])
