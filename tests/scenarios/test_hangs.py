"""The watcher, on the simulated GPU: what is a hang, who tells of it, and what ends it."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harmless import IS_LONG
from harness import BUILD, CUWHY, SHIM, TIMEOUT_S, Run, cuwhy
from native import build
from programs import FOLDER
from staged import marked, place

PROGRAM = Path(__file__).parent / "hangs/standstills.py"
# Those whose stacks cuwhy reads.
PYTHONS = [
    each for each in os.environ.get("PYTHONS", "").split() if not re.search(r"pypy|3\.6/", each)
]
PYTHONS = PYTHONS or [sys.executable]
HANG_S = 0.16
TOLD, TAKEN_BACK = "cuwhy: the job hangs: ", "cuwhy: that was no hang"
STATUS_OF_HANG = 124
slow = pytest.mark.skipif(not IS_LONG, reason="it waits for seconds: make test-long runs it")


def line(mark):
    return marked(str(PROGRAM), mark).rpartition("/")[2]


def until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class Job:
    """Processes that share a folder of traces, and a file for their stderr."""

    def __init__(self, sim):
        self.sim = sim
        self.folder = sim.folder / "traces"
        self.log = sim.folder / "log"
        self.children = []

    def start(self, *words, runner=True, python=sys.executable, **variables):
        command = [python, PROGRAM, *words] if words[0].isidentifier() else words
        variables = {"CUWHY_HANG": HANG_S, "CUWHY_DIR": self.folder, **variables}
        if runner:
            command = [CUWHY, "run", "--", *command]
        else:
            variables.setdefault("LD_PRELOAD", SHIM)
        with self.log.open("a") as log:
            options = {"env": self.sim.variables(None, variables), "cwd": self.sim.folder}
            child = subprocess.Popen(
                command, stdout=log, stderr=log, start_new_session=True, **options
            )
        self.children.append(child)
        return child

    def start_ranks(self, *words, size=3, **options):
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 29500, "WORLD_SIZE": size}
        for rank in range(size):
            self.start(*words, RANK=rank, **meeting, **options)

    def await_log(self, text, count=1):
        until(lambda: self.log.read_text().count(text) >= count)

    def await_process(self, condition):
        def find():
            report = json.loads(cuwhy("report", "--json", self.folder).stdout or "{}")
            watched = [each for each in report.get("processes", []) if each["progress"]]
            return next(filter(condition, watched), None)

        return until(find)

    def finish(self, go="go"):
        if go:
            (self.sim.folder / go).touch()
        self.statuses = [child.wait(TIMEOUT_S) for child in self.children]
        return Run(max(self.statuses), "", self.log.read_text(), self.folder)


@pytest.fixture
def job(sim):
    job = Job(sim)
    yield job
    for child in job.children:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
    print(job.log.exists() and job.log.read_text(), cuwhy("report", job.folder).stdout[:2000])


def ended(job, *words, **options):
    job.start(*words, CUWHY_HANG_EXIT=1, **options)
    run = job.finish(go=None)
    assert run.status == STATUS_OF_HANG
    assert run.err.count(TOLD) == 1
    return run


@pytest.mark.parametrize("runner", [True, False], ids=["run", "preload"])
def test_a_spinning_kernel_is_named_with_its_line(job, runner):
    run = ended(job, "kernel", runner=runner)
    run.assert_verdict("kernel-hang")
    verdict = run.report["verdict"]
    assert (verdict["trigger"], verdict["certain"]) == ("hang", True)
    assert place(verdict["line"]) == line("kernel")
    words = rf"kernel spin, launched at {line('kernel')} in kernel,"
    assert re.match(words, verdict["summary"]) and re.search(TOLD + words, run.err)
    assert f"waits in cuCtxSynchronize at {line('waits')} " in run.err
    progress = run.process["progress"]
    assert (progress["state"], progress["overdue"], progress["ended"]) == ("kernel", True, True)
    assert [each["kernel"] for each in progress["unfinished"]] == ["spin"]
    if runner:
        assert run.err.splitlines()[-1].endswith("[kernel-hang]")


def test_a_kernel_of_a_c_program_is_named(job):
    run = ended(job, str(BUILD / "scenarios/late_fault"), "spin", CUWHY_MARKS="all")
    run.assert_verdict("kernel-hang")
    assert place(run.report["verdict"]["line"]) == marked("late_fault.c", "spin")
    assert f"kernel spin, launched at {marked('late_fault.c', 'spin')} in main," in run.err


@pytest.mark.parametrize(
    ("way", "marks", "cause", "words"),
    [
        ("among_others", "some", "kernel-hang", r"one of \d+ launches(?s:.*)spin"),
        ("after_the_last_mark", "some", "kernel-hang", r"one of \d+ launches(?s:.*)spin"),
        ("among_others", "all", "kernel-hang", "hangs: kernel spin"),
        ("among_others", "none", "undetermined", "for 81 launches, and no mark tells"),
        ("behind_an_event", "all", "kernel-hang", "hangs: kernel spin"),
        ("behind_an_event", "none", "undetermined", r"spin(?s:.*)cuStreamWaitEvent"),
    ],
)
def test_no_more_is_claimed_than_the_marks_show(job, way, marks, cause, words):
    run = ended(job, way, CUWHY_MARKS=marks)
    run.assert_verdict(cause)
    assert re.search(words, run.err)
    assert ("CUWHY_MARKS=all" in run.err) == (marks != "all")


@pytest.mark.parametrize("runner", [True, False], ids=["run", "preload"])
def test_a_verdict_is_taken_back_and_a_second_hang_is_told(job, runner):
    job.start("twice", runner=runner)
    job.await_log(TOLD)
    assert cuwhy("report", job.folder).stdout.startswith("Verdict: kernel-hang")
    (job.sim.folder / "go").touch()
    job.await_log(TOLD + "kernel again")
    run = job.finish("go2")
    run.assert_finished()
    assert re.findall(f"{TOLD}|{TAKEN_BACK}", run.err) == [TOLD, TAKEN_BACK] * 2
    assert run.process["progress"]["taken_back_seconds"] >= HANG_S
    assert "and then went on" in run.text
    assert list(job.folder.glob(".hang*")) == []


def test_a_failure_just_after_a_standstill_is_not_blamed_on_it(job):
    job.start("then_fails")
    job.await_log(TOLD)
    run = job.finish()
    assert run.status == 3 and TAKEN_BACK in run.err
    assert (run.report["verdict"] or {}).get("trigger") != "hang"


def test_a_verdict_is_taken_back_also_if_the_program_exits_while_it_is_told(job):
    slow = build(job.sim.folder / "slow_alarm.so", FOLDER / "slow_alarm.c")
    job.start("then_fails", runner=False, LD_PRELOAD=f"{SHIM} {slow}")
    job.await_log(TOLD)
    assert TAKEN_BACK in job.finish().err
    assert list(job.folder.glob(".hang*")) == []


def test_a_job_that_is_killed_while_it_hangs_keeps_that_verdict(job):
    child = job.start("kernel")
    job.await_log(TOLD)
    child.terminate()
    job.finish(go=None).assert_verdict("kernel-hang")


@pytest.mark.parametrize(
    ("way", "hang_s"), [("idle", 0.3), ("compiles", 0.3), ("polls", 0.3), ("poisoned", 0.8)]
)
def test_a_process_that_gives_the_gpu_no_work_is_no_hang(job, way, hang_s):
    """Before its fault, the poisoned one does stand still for as long as it is held up."""
    job.start(way, CUWHY_HANG_EXIT=1, CUWHY_HANG=hang_s)
    process = job.await_process(lambda each: each["progress"]["seconds"] > 2 * hang_s)
    assert process["progress"]["state"] == "quiet"
    assert way != "idle" or place(process["threads"][0]["line"]) == line("await_go")
    run = job.finish()
    assert run.status == 0 and TOLD not in run.err
    assert run.process["threads"] == []


@slow
def test_a_kernel_that_stays_while_others_finish_is_no_hang(job):
    job.start("beside_work", CUWHY_HANG_EXIT=1, CUWHY_HANG=0.5)
    job.await_process(lambda each: each["threads"])
    time.sleep(0.7)
    assert job.finish().err == "finished\n"


@slow
def test_the_time_that_a_process_is_suspended_does_not_count(job):
    began = time.monotonic()
    child = job.start("kernel", runner=False, CUWHY_HANG=0.4)
    job.await_process(lambda each: each["progress"]["state"] == "kernel")
    child.send_signal(signal.SIGSTOP)
    time.sleep(1)
    child.send_signal(signal.SIGCONT)
    progress = job.await_process(lambda each: each["progress"]["overdue"])["progress"]
    assert progress["seconds"] <= time.monotonic() - began - 0.9


@pytest.mark.parametrize("python", PYTHONS)
def test_every_thread_has_its_stack_its_call_and_its_wait(job, python):
    def has_settled(process):
        doing = {each["doing"] for each in process["threads"] if each["line"]}
        return (
            process["progress"]["overdue"] and {f"blocked in read of {shard}", "sleeping"} <= doing
        )

    os.mkfifo(shard := job.sim.folder / "shard")
    with shard.open("rb+", buffering=0):
        job.start("threads", python=python)
        process = job.await_process(has_settled)
        text = cuwhy("report", job.folder).stdout
        page = cuwhy("report", "--html", "/dev/stdout", job.folder).stdout
    main, *others = process["threads"]
    assert (main["call"], place(main["line"])) == ("cuCtxSynchronize", line("waits"))
    assert [each.split()[-1] for each in main["stack"]] == ["kernel", "threads", "<module>"]
    doing = {each["doing"]: each for each in others if each["line"]}
    assert set(doing) == {f"blocked in read of {shard}", "sleeping"}
    assert place(doing[f"blocked in read of {shard}"]["line"]) == line("read_shard")
    for view in (text, page):
        assert "blocked in read of" in view and f"{line('read_shard')} in read_shard" in view


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_process_that_waits_for_a_worker_has_that_workers_line(job, method, python):
    os.mkfifo(job.sim.folder / "shard")
    with (job.sim.folder / "shard").open("rb+", buffering=0):
        job.start("worker", method, python=python)
        job.await_process(
            lambda each: any(
                thread["worker"] and place(thread["line"]) == line("read_shard")
                for thread in each["threads"]
            )
        )
        assert TOLD not in job.log.read_text()


@pytest.mark.parametrize("runner", [True, False], ids=["run", "preload"])
@slow
def test_ranks_that_all_hang_tell_of_it_once_and_so_do_their_successors(job, runner):
    for attempt in (1, 2):
        job.start_ranks("kernel", runner=runner, CUWHY_HANG_EXIT=1)
        run = job.finish(go=None)
        assert set(job.statuses) == {STATUS_OF_HANG}
        assert run.err.count(TOLD) == attempt
        for path in job.sim.folder.glob("started-*"):
            path.unlink()
    assert [each["verdict"]["cause"] for each in run.report["runs"]] == ["kernel-hang"] * 2


@pytest.mark.parametrize(
    ("way", "cause", "mark"),
    [("late_rank", "rank-stalled", "await_go"), ("rank_in_kernel", "kernel-hang", "launch")],
)
def test_the_rank_that_the_others_wait_for_is_named_while_they_do(job, way, cause, mark):
    job.start_ranks(way, CUWHY_HANG_EXIT=1, CUWHY_HANG=0.8)
    run = job.finish(go=None)
    assert set(job.statuses) == {STATUS_OF_HANG}
    (told,) = re.findall(rf"{TOLD}.*\[(.*)\]\n  process rank 1 ", run.err)
    verdict = run.report["verdict"]
    assert (told, verdict["cause"], verdict["rank"]) == (cause, cause, 1)
    assert place(verdict["line"]) == line(mark)
    assert re.findall(r"\[([a-z-]+)\]$", run.err, re.M) == [cause] * 2
    beginning = "cuwhy: the job hung: " if cause == "rank-stalled" else "cuwhy: rank 1 "
    assert run.err.splitlines()[-1].startswith(beginning)


def start_waiting(job, doing, operation, **variables):
    """Rank 1 does that, and the others wait for it in that operation."""
    os.mkfifo(job.sim.folder / "request")
    job.start_ranks("others_wait", doing, operation, CUWHY_HANG=0.8, **variables)


def await_excuse(job):
    until(lambda: any(path.read_text() == "w" for path in job.folder.glob(".hang-*-0")))
    assert job.log.read_text() == ""


def send_request(job):
    (job.sim.folder / "go").touch()
    with (job.sim.folder / "request").open("rb+", buffering=0) as request:
        request.write(b"?")


@pytest.mark.parametrize(
    ("doing", "operation"),
    [
        ("listens", "broadcast"),
        pytest.param("dequeues", "broadcast", marks=slow),
        pytest.param("compiles", "broadcast", marks=slow),
        pytest.param("awaits_compiler", "all-reduce", marks=slow),
        pytest.param("evaluates", "all-reduce", marks=slow),
    ],
)
def test_a_wait_for_a_rank_that_is_idle_or_at_work_ends_no_job(job, doing, operation):
    start_waiting(job, doing, operation, CUWHY_HANG_EXIT=1)
    await_excuse(job)
    if doing not in ("compiles", "evaluates"):
        assert json.loads(cuwhy("report", "--json", job.folder).stdout)["verdict"] is None
        assert "hung, up" not in cuwhy("top", "--once", job.folder).stdout
    send_request(job)
    run = job.finish()
    run.assert_finished()
    assert run.err == "finished\n" * 3 and list(job.folder.glob(".hang*")) == []


@slow
@pytest.mark.parametrize(
    ("doing", "operation", "is_certain"),
    [
        ("loads", "broadcast", True),
        ("listens", "all-reduce", False),
        ("compiles", "all-reduce", False),
        ("evaluates", "all-reduce", False),
    ],
)
def test_only_a_rank_that_is_stuck_is_blamed_for_certain(job, doing, operation, is_certain):
    start_waiting(job, doing, operation)
    job.await_log("[rank-stalled]")
    verdict = json.loads(cuwhy("report", "--json", job.folder).stdout)["verdict"]
    assert (verdict["rank"], verdict["certain"]) == (1, is_certain)
    assert ("most likely" in job.log.read_text()) != is_certain


@slow
def test_a_server_that_stalls_after_it_was_idle_is_told_of(job):
    start_waiting(job, "then_sleeps", "broadcast", CUWHY_HANG_EXIT=1)
    await_excuse(job)
    send_request(job)
    run = job.finish()
    assert set(job.statuses) == {STATUS_OF_HANG} and run.err.count(TOLD) == 1
    run.assert_verdict("rank-stalled")
    assert place(run.report["verdict"]["line"]) == line("then_sleeps")


@slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_an_idle_server_that_is_stopped_did_not_hang(job, number):
    start_waiting(job, "listens", "broadcast")
    await_excuse(job)
    for child in job.children:
        child.send_signal(number)
    job.children[1].wait(TIMEOUT_S)
    # Python doesn't leave a CUDA call for Ctrl-C.
    for child in job.children:
        child.terminate()
    assert job.finish().report["verdict"]["cause"] == "stopped"


@slow
def test_without_a_runner_one_rank_tells_of_its_wait(job):
    job.start_ranks("late_rank", runner=False, CUWHY_HANG=0.5)
    job.await_log("for others in all-reduce 1 [collective-timeout]")
    assert cuwhy("report", job.folder).stdout.startswith("Verdict: rank-stalled")
    run = job.finish()
    run.assert_finished()
    assert run.err.count(TOLD) == run.err.count(TAKEN_BACK)


@slow
def test_a_rank_that_gives_up_takes_nothing_back(job):
    job.start_ranks("gives_up", size=2, CUWHY_HANG=0.5)
    job.await_log("[rank-stalled]")
    (job.sim.folder / "go").touch()
    job.children[0].wait(TIMEOUT_S)
    job.children[1].terminate()
    run = job.finish()
    run.assert_verdict("rank-stalled")
    assert place(run.report["verdict"]["line"]) == line("gives_up")
    assert TAKEN_BACK not in run.err.partition("[rank-stalled]")[2]


def test_the_watcher_races_with_nothing(job):
    plain = job.sim.run(BUILD / "harmless/churn-thread", 9, 1, shim=False)
    if plain.status != 0:
        pytest.skip(f"the sanitizer fails here without the shim: {plain.err[:200]}")
    variables = {
        "LD_PRELOAD": BUILD / "harmless/thread/libcuwhy.so",
        "TSAN_OPTIONS": "die_after_fork=0:atexit_sleep_ms=0",
        "CUWHY_HANG": "40ms",
    }
    job.start(str(BUILD / "harmless/pauses-thread"), runner=False, **variables)
    for count in (1, 2, 3):
        job.await_log(TOLD, count)
        (job.sim.folder / "go").touch()
        job.await_log(TAKEN_BACK, count)
    run = job.finish("stop")
    assert run.status == 0 and "Sanitizer" not in run.err


@slow
def test_ending_a_job_ends_its_quiet_ranks_and_no_other_job(job):
    stranger = job.start("idle", CUWHY_HANG_EXIT=1, MASTER_ADDR="127.0.0.1", MASTER_PORT=29501)
    job.await_process(lambda each: each["progress"]["state"] == "quiet")
    job.start_ranks("one_rank_spins", size=2, CUWHY_HANG_EXIT=1)
    assert [child.wait(TIMEOUT_S) for child in job.children[1:]] == [STATUS_OF_HANG] * 2
    run = job.finish()
    assert stranger.returncode == 0
    assert (run.report["verdict"]["cause"], run.report["verdict"]["rank"]) == ("kernel-hang", 1)


@slow
def test_ending_one_experiment_spares_another_of_the_same_script(job):
    same = {"CUWHY_RUN_ID": "sweep", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 29500}
    other = job.start("idle", runner=False, CUWHY_HANG_EXIT=1, **same)
    job.await_process(lambda each: each["progress"]["state"] == "quiet")
    hung = job.start("kernel", runner=False, CUWHY_HANG_EXIT=1, **same)
    assert hung.wait(TIMEOUT_S) == STATUS_OF_HANG
    time.sleep(2 * HANG_S)
    job.finish()
    assert other.returncode == 0


@slow
def test_the_claim_of_a_job_that_was_ended_does_not_end_the_next(job):
    job.start_ranks("kernel", size=1, CUWHY_HANG_EXIT=1)
    assert job.finish(go=None).status == STATUS_OF_HANG and list(job.folder.glob(".hang*"))
    job.start_ranks("idle", size=1, CUWHY_HANG_EXIT=1)
    job.await_process(
        lambda each: each["progress"]["state"] == "quiet" and each["progress"]["seconds"] > HANG_S
    )
    job.finish()
    assert job.statuses == [STATUS_OF_HANG, 0]


@slow
def test_a_process_speaks_for_itself_if_its_runner_does_not(job):
    gone = {"CUWHY_RUN_ID": "gone", "CUWHY_RUN_PID": 1, "CUWHY_HANG": "20ms"}
    assert "[kernel-hang]" in ended(job, "kernel", runner=False, **gone).err


def test_a_hang_is_told_without_a_trace(job):
    assert "[kernel-hang]" in ended(job, "kernel", CUWHY_DIR="/proc/nowhere").err


@slow
def test_a_checkpoint_keeps_the_standstill(job):
    job.start("kernel", CUWHY_MAX_TRACE="64KiB", CUWHY_HANG="40ms")
    process = job.await_process(lambda each: each["folded_seconds"])
    assert process["progress"]["overdue"]
    assert place(process["threads"][0]["line"]) == line("waits")


@slow
def test_the_host_is_sampled_while_the_program_makes_no_call(job):
    def sampled_spans(process):
        spans = process["devices"][0]["timeline"]["resident_bytes"]
        return [i for i, each in enumerate(spans) if each]

    job.start("idle")
    job.await_process(
        lambda each: each["progress"]["seconds"] > 0.5 and sampled_spans(each)[-1] > 48
    )
