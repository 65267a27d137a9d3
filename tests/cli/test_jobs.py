"""The report on jobs of many hosts, whose traces are copies of a few real ones."""

import itertools
import random
import re
import signal

import pytest
from copies import Original, slurm_task, torchrun_worker
from harness import ROOT, Machine, clean_environment, cuwhy, read_report

SCREEN_LINES = 40
STOPPED = {"signal": signal.SIGTERM, "ended": 5}


def original(tmp_path_factory, *words, **variables):
    machine = Machine(tmp_path_factory.mktemp("original"), real=False)
    return Original(machine.run(*words, **variables).trace)


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return original(tmp_path_factory, "idle")


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    return original(tmp_path_factory, "workload_too_large")


def text_of(folder, *flags, columns=1000):
    done = cuwhy("report", *flags, folder, env={**clean_environment(), "COLUMNS": str(columns)})
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def job_of(folder):
    (run,) = read_report(folder)["runs"]
    return run["job"]


def sizes_of_runs(folder):
    runs = [each["run"] for each in read_report(folder)["processes"]]
    return [runs.count(run) for run in dict.fromkeys(runs)]


def assert_fits_two_screens(folder):
    lines = text_of(folder, columns=80).splitlines()
    assert len(lines) <= 2 * SCREEN_LINES and max(map(len, lines)) <= 80, "\n".join(lines)


def test_1024_ranks_are_told_in_two_screens_and_all_shows_each(tmp_path, healthy, failing):
    for rank in range(1024):
        source, end = (failing, {"status": 1}) if rank == 517 else (healthy, STOPPED)
        source.copy(tmp_path, slurm_task(rank, 1024), f"node{rank // 8}", pid=9 + rank % 8, **end)
    assert_fits_two_screens(tmp_path)
    text = text_of(tmp_path)
    assert text.startswith("Verdict: workload-too-large\n")
    for words in (
        "first   rank 517 (pid 14 on node64)\n",
        "Job: 1024 ranks on 128 hosts\n",
        "1023    ranks 0-516, 518-1023: ended by signal 15",
        "outlier rank 517 on node64 is the only one",
        "it peaked at 6.84 GiB, and the median rank at 64 MiB",
        "clocks  may differ",
    ):
        assert words in text
    assert text_of(tmp_path, "--all").count("\nProcess: ") == 1024


def test_1024_ranks_with_scattered_stories_still_fit(tmp_path, healthy, failing):
    chance = random.Random(1)
    for rank in chance.sample(range(2000), 1024):
        chance.choice([healthy, failing]).copy(
            tmp_path,
            slurm_task(rank, 2000),
            f"gpu-{rank // 8}.partition.cluster.example.org",
            began=chance.random() * 5,
            status=chance.randrange(100),
        )
    assert_fits_two_screens(tmp_path)
    text = text_of(tmp_path)
    assert "Job: 1024 of 2000 ranks" in text and "\n  outlier " not in text
    counts = re.findall(r"^  (?:more +)?(\d+) ", text, re.M)
    assert sum(map(int, counts)) == 2000


@pytest.mark.parametrize("run", [None, "one"])
def test_1024_processes_without_ranks_fit_as_one_run_or_as_many(tmp_path, healthy, failing, run):
    for number in range(1024):
        source, status = (failing, 1) if number % 100 == 7 else (healthy, 0)
        source.copy(tmp_path, {}, run=run, began=number / 1e4, status=status)
    assert_fits_two_screens(tmp_path)
    text = text_of(tmp_path)
    assert "Verdict: workload-too-large\n" in text
    assert re.search(r"^  11 .*workload-too-large", text, re.M)
    assert re.search(r"^  1013 .*(finished|status 0)", text, re.M)


def test_1024_ranks_of_a_few_launches_fit(tmp_path, healthy, failing):
    for step, rank in itertools.product(range(4), range(256)):
        source = failing if (step, rank) == (1, 9) else healthy
        source.copy(
            tmp_path, slurm_task(rank, 256, step=step), began=9 * step, status=int(step == 1)
        )
    assert_fits_two_screens(tmp_path)
    assert text_of(tmp_path).startswith("=== Run 3 of 4, the latest that failed\n\nVerdict: ")


def test_a_rank_that_quit_before_anothers_call_failed_is_blamed(tmp_path, healthy, failing):
    failing.copy(tmp_path, slurm_task(0, 3), failed=4, ended=5, status=1)
    healthy.copy(tmp_path, slurm_task(1, 3), ended=3, status=3)
    healthy.copy(tmp_path, slurm_task(2, 3), **STOPPED)
    verdict = read_report(tmp_path)["verdict"]
    assert (verdict["cause"], verdict["rank"], verdict["certain"]) == ("program-error", 1, False)
    assert [each["cause"] for each in job_of(tmp_path)["groups"]] == [
        None,
        "workload-too-large",
        None,
    ]


def test_a_rank_that_failed_first_and_ended_last_leads(tmp_path, healthy, failing):
    healthy.copy(tmp_path, slurm_task(0, 3), ended=2, status=1)
    failing.copy(tmp_path, slurm_task(1, 3), failed=1.5, ended=3, status=1)
    failing.copy(tmp_path, slurm_task(2, 3), failed=1, ended=4, status=1)
    assert read_report(tmp_path)["verdict"]["rank"] == 2


@pytest.mark.parametrize("end", [{}, {"signal": signal.SIGTERM, "ended": 602}])
def test_a_failure_that_the_job_outlived_is_not_the_first(tmp_path, failing, end):
    failing.copy(tmp_path, slurm_task(0, 2), failed=1, **end)
    failing.copy(tmp_path, slurm_task(1, 2), failed=600, ended=601, status=1)
    assert read_report(tmp_path)["verdict"]["rank"] == 1


def test_a_rank_that_hung_after_its_failure_leads_with_a_doubt(tmp_path, healthy, failing):
    healthy.copy(tmp_path, slurm_task(0, 2), ended=601, signal=signal.SIGABRT)
    failing.copy(tmp_path, slurm_task(1, 2), failed=1)
    first = job_of(tmp_path)["first"]
    assert (first["rank"], first["certain"]) == (1, False)
    assert "rank 0, 10 min" in first["doubt"]


def test_a_job_that_was_stopped_from_outside_has_no_first_failure(tmp_path, healthy):
    healthy.copy(tmp_path, slurm_task(0, 2), **STOPPED)
    healthy.copy(tmp_path, slurm_task(1, 2), ended=6, status=1)
    assert job_of(tmp_path)["first"] is None
    assert read_report(tmp_path)["verdict"]["cause"] == "stopped"


def test_an_end_that_nobody_saw_casts_doubt_and_is_the_odd_one(tmp_path, healthy):
    for rank in range(4):
        healthy.copy(tmp_path, slurm_task(rank, 4), status=None if rank == 2 else 1)
    job = job_of(tmp_path)
    assert "nobody saw when or how 1 other rank ended" in job["first"]["doubt"]
    assert [each["rank"] for each in job["odd"]] == [2]


@pytest.mark.parametrize(
    ("host", "boot", "began", "failed", "is_certain"),
    [
        ("node0", None, 0, 1.01, True),
        ("container", "node0", 0, 1.01, True),
        ("node1", None, 0, 1.01, False),
        ("node0", "twin", 0, 1.01, False),
        ("node1", None, 0, 4, True),
        ("node1", None, 300, 0.5, False),
    ],
)
def test_the_order_is_certain_only_if_clocks_cannot_reverse_it(
    tmp_path, failing, host, boot, began, failed, is_certain
):
    failing.copy(tmp_path, slurm_task(0, 2), failed=1, ended=5, status=1)
    failing.copy(
        tmp_path, slurm_task(1, 2), host, boot, began=began, failed=failed, status=1, ended=5
    )
    first = job_of(tmp_path)["first"]
    assert (first["rank"], first["certain"]) == (0, is_certain)
    assert ("clocks differ, so either may" in text_of(tmp_path)) != is_certain


def test_a_slow_clock_does_not_take_the_verdict_from_a_failed_call(tmp_path, healthy, failing):
    failing.copy(tmp_path, slurm_task(0, 2), failed=1, status=1)
    healthy.copy(tmp_path, slurm_task(1, 2), "node1", began=-300, ended=3, status=1)
    assert read_report(tmp_path)["verdict"]["rank"] == 0
    assert "earlier by the clock of its host, node1" in text_of(tmp_path)


def test_the_rank_with_another_gpu_is_the_odd_one(tmp_path, tmp_path_factory, healthy):
    other = original(tmp_path_factory, "idle", CUSIM_DEVICES=4096)
    for rank in range(5):
        (other if rank == 3 else healthy).copy(tmp_path, slurm_task(rank, 5), status=0)
    (odd,) = job_of(tmp_path)["odd"]
    assert odd["rank"] == 3 and "(3.40 GiB), where most have" in odd["how"]


def test_ranks_that_left_no_trace_are_named(tmp_path, healthy):
    for rank in (1, 2, 5):
        healthy.copy(tmp_path, slurm_task(rank, 8), status=0)
    assert "5       ranks 0, 3-4, 6-7: no trace here" in text_of(tmp_path)


def test_a_rank_is_not_called_first_among_ranks_that_are_not_there(tmp_path, healthy):
    healthy.copy(tmp_path, slurm_task(0, 3), status=1)
    assert "first" not in text_of(tmp_path).split("\n\n")[0]
    healthy.copy(tmp_path, slurm_task(1, 3), ended=3, status=1)
    assert "first   perhaps rank 0 " in text_of(tmp_path)
    assert job_of(tmp_path)["first"]["doubt"].startswith("the 1 rank with no trace here")


def test_a_rank_is_not_called_first_beside_a_trace_that_was_cut_short(tmp_path, failing):
    failing.copy(tmp_path, slurm_task(0, 2), failed=1, status=1)
    (trace,) = tmp_path.iterdir()
    failing.copy(tmp_path, slurm_task(1, 2), failed=1.5, status=1)
    trace.write_bytes(trace.read_bytes()[:1001])
    first = job_of(tmp_path)["first"]
    assert (first["rank"], first["certain"]) == (1, False)
    assert first["doubt"].startswith("1 other rank lost a part of the trace")


@pytest.mark.parametrize(("status", "is_blamed"), [(1, True), (0, False)])
def test_a_worker_belongs_to_its_rank(tmp_path, healthy, failing, status, is_blamed):
    healthy.copy(tmp_path, slurm_task(0, 2), pid=10, ended=9, status=status)
    healthy.copy(tmp_path, slurm_task(0, 2), pid=11, parent=10, ended=0.5, status=1)
    healthy.copy(tmp_path, slurm_task(1, 2), pid=20, ended=8, status=status)
    failing.copy(tmp_path, slurm_task(1, 2), pid=21, parent=20, status=1)
    assert job_of(tmp_path)["traced"] == 2
    assert ("rank 1 (pid 20 on node0), in its worker, pid 21" in text_of(tmp_path)) == is_blamed
    assert bool(read_report(tmp_path)["verdict"]) == is_blamed


@pytest.mark.parametrize(("next_s", "rank"), [(1, 1), (500, None)], ids=["epilogue", "probe"])
def test_of_a_ranks_steps_the_longer_is_its_program(tmp_path, healthy, failing, next_s, rank):
    healthy.copy(tmp_path, slurm_task(0, 2), ended=600, status=0)
    failing.copy(tmp_path, slurm_task(1, 2), run="script", failed=19, ended=20, status=1)
    healthy.copy(tmp_path, slurm_task(1, 2), run="script", began=21, ended=next_s, status=0)
    assert (read_report(tmp_path)["verdict"] or {}).get("rank") == rank


@pytest.mark.parametrize(
    "other",
    [{"job": 8}, {"step": 1}, {"SLURM_RESTART_COUNT": 1}, {"SLURM_SRUN_COMM_PORT": 4000}],
    ids=["job", "step", "requeue", "cluster"],
)
def test_slurms_launches_stay_apart(tmp_path, healthy, other):
    for rank in range(2):
        healthy.copy(tmp_path, slurm_task(rank, 2), f"node{rank}", status=0)
        healthy.copy(tmp_path, slurm_task(rank, 2, **other), f"node{rank}", status=0)
    assert sizes_of_runs(tmp_path) == [2, 2]


@pytest.mark.parametrize(
    "shell",
    [
        slurm_task(0, 1),
        slurm_task(0, 4, SLURM_PTY_PORT=4000),
        slurm_task(0, 4, step=0xFFFFFFFA),
        {"SLURM_JOB_ID": 7, "SLURM_PROCID": 0},
    ],
    ids=["srun", "srun --pty", "salloc", "sbatch"],
)
def test_what_one_shell_in_a_job_starts_stays_apart(tmp_path, healthy, shell):
    for _ in range(2):
        healthy.copy(tmp_path, shell, status=0)
    assert [each["job"] for each in read_report(tmp_path)["runs"]] == [None, None]


def test_torchruns_that_meet_at_one_address_with_no_id_stay_apart(tmp_path, healthy):
    # The first launch has lost its second host, with which the second launch begins.
    for launch, ranks in enumerate([(0, 1), (2, 3, 0, 1), (0, 2, 1, 3)]):
        for turn, rank in enumerate(ranks):
            variables = torchrun_worker(rank, 4, agent=f"{launch}{rank // 2}")
            healthy.copy(tmp_path, variables, f"node{rank // 2}", began=60 * launch + turn)
    assert sizes_of_runs(tmp_path) == [4, 4, 2]
    assert {each["job_id"] for each in read_report(tmp_path)["processes"]} == {None}


def test_torchrun_inside_srun_gives_the_ranks_and_slurm_the_job(tmp_path, healthy, failing):
    for host in range(2):
        task = slurm_task(host, 2)
        where = {"host": f"node{host}", "run": f"task{host}"}
        healthy.copy(tmp_path, task, began=-5, ended=20, status=1, **where)
        for rank in (2 * host, 2 * host + 1):
            source, end = (failing, {"status": 1}) if rank == 3 else (healthy, {})
            source.copy(tmp_path, task | torchrun_worker(rank, 4, host), **where, **end)
    job = job_of(tmp_path)
    assert (job["launcher"], job["job_id"], job["size"], job["traced"]) == ("torchrun", "7", 4, 4)
    assert job["first"]["rank"] == 3
    assert "torchrun in Slurm job 7, step 0, local rank 1\n" in text_of(tmp_path)


@pytest.mark.parametrize("status", [0, 1])
def test_after_a_restart_the_last_attempt_counts(tmp_path, healthy, failing, status):
    failing.copy(tmp_path, torchrun_worker(0, 2, "a"), status=1)
    healthy.copy(tmp_path, torchrun_worker(1, 2, "a"), **STOPPED)
    for rank, source in enumerate([healthy, failing if status else healthy]):
        source.copy(
            tmp_path, torchrun_worker(rank, 2, "a", restarts=1, port=1), began=9, status=status
        )
    assert (read_report(tmp_path)["verdict"] or {}).get("rank") == (1 if status else None)
    assert (job_of(tmp_path)["restarts"], job_of(tmp_path)["traced"]) == (1, 2)
    assert "before a restart, cudaMalloc failed in rank 0" in text_of(tmp_path)


def test_a_jobs_json_keys_are_documented(tmp_path, healthy, failing):
    for rank, source in enumerate([healthy, healthy, failing]):
        source.copy(tmp_path, slurm_task(rank, 3), status=int(source is failing))
    job = job_of(tmp_path)
    manual = (ROOT / "docs/json.md").read_text()
    keys = [*job, *job["first"], *job["groups"][0], *job["odd"][0]]
    assert [key for key in keys if f"`{key}`" not in manual] == []
