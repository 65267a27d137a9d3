"""Ranks that wait for each other, on the simulated NCCL. `make test-long` has 64 of them."""

import contextlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cluster import MPIRUN, isolated_node, require, slurm_node, wait_until
from harness import CUWHY, ROOT, SIM, Machine, Run, cuwhy
from native import build

GRID = Path(__file__).parent / "collectives/grid.py"
IS_LONG = bool(os.environ.get("LONG_TESTS"))
SIZE, COLUMNS, BAD_RANK = (64, 8, 37) if IS_LONG else (4, 2, 2)
# The cause, and the comment on the line that is blamed.
FAILURES = {
    "loader": ("rank-stalled", "loader"),
    "skips": ("collective-mismatch", "row"),
    "size": ("collective-mismatch", "row"),
    "raises": ("program-error", "raises"),
    "segfaults": ("crash", "segfaults"),
    "outgrows": ("request-too-large", "outgrows"),
    "killed": ("stopped", None),
}


def marked(mark):
    lines = enumerate(GRID.read_text().splitlines(), 1)
    (number,) = [i for i, line in lines if line.endswith(f"  # {mark}")]
    return f"grid.py:{number}"


def place(line):
    return line and f"{Path(line['file']).name}:{line['line']}"


def job_in(folder, way, bad_rank, columns):
    """Its machine, and the command of each rank."""
    folder.mkdir(exist_ok=True)
    sim = Machine(folder, real=False)
    sim.env.update(
        CUSIM_DEVICES="81920", CUSIM_NCCL_DIR=str(folder), CUWHY_DIR=str(folder / "traces")
    )
    del sim.env["CUSIM_STATE"]  # a card for each
    return sim, [sys.executable, "-IS", GRID, folder, way, str(bad_rank), str(columns)]


@contextlib.contextmanager
def started(folder, way, size=6, **variables):
    """Ranks with no launcher, which would end them. Rank 4 goes wrong, in a grid of 2 by 3."""
    sim, command = job_in(folder, way, 4, 3)
    job = {"WORLD_SIZE": size, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 1, "CUWHY_HANG": "1s"}
    with (folder / "stderr").open("w") as log:
        ranks = [
            subprocess.Popen(
                command,
                env=sim.variables(folder / "traces", {**job, "RANK": rank, **variables}),
                stderr=log,
            )
            for rank in range(size)
        ]
    try:
        yield ranks
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()


def standing(folder, way, words, **variables):
    """The report on a job that is still hung, once it has these words. A loaded machine may show
    other waits on the way there."""
    with started(folder, way, **variables):
        with contextlib.suppress(AssertionError):
            wait_until(lambda: re.search(words, cuwhy("report", folder / "traces").stdout), words)
        run = Run(1, "", "", folder / "traces")
        assert run.report and run.text
        cuwhy("report", "--html", folder / "page.html", run.folder)
        run.html = (folder / "page.html").read_text()
    return run


STANDSTILLS = {
    "loader": (
        "loader",
        r"2 of 3 ranks have waited .* 4; rank 4 never (.*\n)+.* sleeping\n.*\n.* 3 more",
        {},
    ),
    "unmarked": ("loader", r"rank 4 never entered it(.*\n)+.* sleeping", {"CUWHY_MARKS": "none"}),
    "late": ("late", r"5 of 6 ranks .* creation of a communicator; rank 4 (.*\n)+.* sleeping", {}),
    "exchange": ("exchange", r"sends and receives; rank 4 never entered (.*\n)+.* sleeping", {}),
    "leaves": ("leaves", r"all-reduce 4; rank 4 never entered it(.*\n)+.*status 0", {}),
    "skips": ("skips", r"rank 4 skipped all-reduce 4", {}),
    "skips_loss": ("skips_loss", r"rank 4 skipped all-reduce 8(.*\n)+.*ranks 0-3, 5: ", {}),
    "size": ("size", r"rank 4 entered all-reduce 4 with other arguments than ranks 3, 5", {}),
    "receives_first": ("receives_first", r"receive 4 first, and the waits form a circle", {}),
    "raises": ("raises", r"Verdict: program-error(.*\n)+.* in all-reduce", {}),
    # With this, the rank is mostly dead before its watcher first wakes.
    "killed": ("killed", r"Verdict: stopped(.*\n)+.* in all-reduce", {"CUWHY_HANG": "4s"}),
}


@pytest.fixture(scope="module")
def standstills(tmp_path_factory):
    """They mostly wait, so they run side by side."""
    with ThreadPoolExecutor(len(STANDSTILLS)) as threads:
        return {
            name: threads.submit(standing, tmp_path_factory.mktemp(name), way, words, **variables)
            for name, (way, words, variables) in STANDSTILLS.items()
        }


def check_standstill(standstills, name, cause, mark, rank=4):
    run = standstills[name].result()
    print(run.text)
    verdict = run.report["verdict"]
    assert re.search(STANDSTILLS[name][1], run.text), name
    assert (verdict["cause"], place(verdict["line"])) == (cause, mark and marked(mark)), name
    assert rank is None or verdict["rank"] == rank, name
    return run


def test_a_chain_of_waits_is_followed_to_its_root(standstills):
    """One test, so that the jobs run once however pytest spreads its work."""
    run = check_standstill(standstills, "loader", "rank-stalled", "loader")
    assert f"ranks 3, 5: all-reduce (sum) of 1,024 float32 at {marked('row')}" in run.text
    assert "rank 4 never entered it" in run.html and marked("loader") in run.html
    (whole,) = run.report["runs"]
    (row,) = [
        each["ranks"]
        for each in whole["communicators"]
        if [party["rank"] for party in each["ranks"]] == [3, 4, 5]
    ]
    assert [(each["entered"], each["finished"]) for each in row] == [(4, 3), (3, 3), (4, 3)]
    assert (row[0]["unfinished"]["bytes"], row[1]["unfinished"]) == (4096, None)
    assert all(b"the secret of" not in path.read_bytes() for path in run.folder.iterdir())

    check_standstill(standstills, "unmarked", "rank-stalled", "loader")
    check_standstill(standstills, "late", "rank-stalled", "late")
    check_standstill(standstills, "exchange", "rank-stalled", "loader")
    check_standstill(standstills, "leaves", "rank-stalled", None)
    check_standstill(standstills, "skips", "collective-mismatch", "row")
    check_standstill(standstills, "skips_loss", "collective-mismatch", "loss")
    run = check_standstill(standstills, "size", "collective-mismatch", "row")
    assert "rank 4: all-reduce (sum) of 2,048 float32" in run.text
    check_standstill(standstills, "receives_first", "collective-mismatch", "receives_first", None)
    check_standstill(standstills, "raises", "program-error", "raises")
    check_standstill(standstills, "killed", "stopped", None)


def finished(folder, way, size=6, **variables):
    with started(folder, way, size, CUWHY_HANG="0", **variables) as ranks:
        statuses = [rank.wait(60) for rank in ranks]
    return Run(max(statuses), "", (folder / "stderr").read_text(), folder / "traces")


@pytest.mark.parametrize("way", ["healthy", "nonblocking"])
def test_a_healthy_job_is_counted_in_silence(tmp_path, way):
    run = finished(tmp_path, way)
    run.assert_finished()
    assert run.err == ""
    counts = {
        tuple(party["rank"] for party in each["ranks"]): {
            (party["entered"], party["finished"], party["unfinished"]) for party in each["ranks"]
        }
        for each in run.report["runs"][0]["communicators"]
    }
    parts = {ranks: {(6, 6, None)} for ranks in [(0, 1, 2), (3, 4, 5), (0, 3), (1, 4), (2, 5)]}
    assert counts == {(0, 1, 2, 3, 4, 5): {(12, 12, None)}, **parts}
    assert "ranks 0-5: 12 collectives\n" in run.text


@pytest.mark.parametrize(
    ("failure", "message", "call", "cause"),
    [
        ("ncclCommInit=5", "Duplicate GPU detected", "ncclCommInitRankConfig", "sibling-process"),
        (
            "ncclCommInit=2",
            "failed to extend /dev/shm/nccl-x",
            "ncclCommInitRankConfig",
            "shm-too-small",
        ),
        ("ncclAllReduce=6", "", "ncclAllReduce", "collective-timeout"),
        ("ncclAsyncError=6", "", "ncclCommGetAsyncError", "collective-timeout"),
        ("ncclAllReduce=4", "", "ncclAllReduce", "bad-argument"),
    ],
)
def test_nccls_failure_is_an_incident(tmp_path, failure, message, call, cause):
    way = "nonblocking" if "Async" in failure else "healthy"
    run = finished(tmp_path, way, size=1, CUSIM_FAIL=failure, CUSIM_NCCL_MESSAGE=message)
    (incident,) = run.incidents
    assert (incident["call"], incident["cause"], incident["outcome"]) == (call, cause, "failed")
    assert re.search(f"  NCCL +{message}", run.text)
    assert f"{call} failed" in run.err


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    """The program, linked to NCCL itself and through trampolines."""
    folder = tmp_path_factory.mktemp("forms")
    headers = f"-I{ROOT}/tests/sim/include"
    libraries = [SIM / "libnccl.so.2", SIM / "libcudart.so.13"]
    between = build(folder / "libbetween.so", headers, GRID.with_name("trampolines.c"))
    source = [headers, GRID.with_name("forms.c"), f"-Wl,-rpath,{folder}"]
    return (
        build(folder / "direct", "-g", *source, *libraries),
        build(folder / "trampolines", "-g", *source, between, *libraries),
    )


@pytest.mark.parametrize(
    ("way", "has_trampolines", "counts"),
    [
        ("all", False, [[(2, 2), (2, 2)]]),
        ("grouped", False, [[(2, 2), (2, 2)]]),
        ("grouped", True, [[(2, 2), (2, 2)]]),
        ("scalable", False, [[(2, 2), (2, 2)]]),
        ("refused", False, [[(2, 2), (2, 2)]]),
        ("captured", False, [[(2, 2), (2, 2)]]),
        ("shrinks", False, [[(3, 2), (2, 2)], [(1, 1)]]),
        ("many", False, [[(2000, 2000), (2000, 2000)]]),
    ],
)
def test_each_form_of_call_counts_once(sim, forms, way, has_trampolines, counts):
    run = sim.run(forms[has_trampolines], way, CUSIM_DEVICES="8192,8192", CUSIM_NCCL_DIR=sim.folder)
    assert (run.status, run.report["verdict"]) == (0, None)
    communicators = [each["ranks"] for each in run.report["runs"][0]["communicators"]]
    assert [[(at["entered"], at["finished"]) for at in each] for each in communicators] == counts
    assert not any(at["unfinished"] for each in communicators for at in each)
    assert communicators[0][0]["last"]["line"]["function"] == "reduce"
    assert len(run.trace.read_bytes().rstrip(b"\0")) < 64_000


@pytest.fixture(scope="module", params=["Open MPI", "Slurm"] if IS_LONG else ["Open MPI"])
def launch(request, tmp_path_factory):
    is_slurm = request.param == "Slurm"
    require("srun" if is_slurm else "mpirun")
    launcher = ["srun", "--overcommit", "--kill-on-bad-exit"] if is_slurm else MPIRUN
    with slurm_node(tmp_path_factory.mktemp("slurm")) if is_slurm else isolated_node() as node:

        def launch(folder, way, *options):
            sim, command = job_in(folder, way, BAD_RANK, COLUMNS)
            hang = ["--hang", "20s" if IS_LONG else "2s", "--hang-exit"]
            words = [CUWHY, "run", *hang, "--", *launcher, *options, "-n", SIZE, *command]
            env = {**sim.env, "TMPDIR": str(folder)}
            done = node.execute(words, env=env, cwd=folder, timeout=300)
            run = Run(done.returncode, done.stdout, done.stderr, folder / "traces")
            print(run.err[-6000:], run.text)
            return run

        launch.is_slurm = is_slurm
        yield launch


@pytest.mark.parametrize("way", FAILURES if IS_LONG else ["loader"])
def test_under_a_launcher_the_cause_the_rank_and_the_line_are_right(launch, tmp_path, way):
    cause, mark = FAILURES[way]
    run = launch(tmp_path, way)
    run.assert_verdict(cause)
    verdict = run.report["verdict"]
    assert (verdict["rank"], place(verdict["line"])) == (BAD_RANK, mark and marked(mark))
    assert run.report["runs"][0]["job"]["traced"] == SIZE


if IS_LONG:

    def test_under_a_launcher_a_healthy_job_prints_nothing(launch, tmp_path):
        run = launch(tmp_path, "healthy")
        run.assert_finished()
        assert "cuwhy:" not in run.err

    def test_a_time_limit_is_no_ranks_fault(launch, tmp_path):
        """Slurm's shortest is a minute."""
        run = launch(tmp_path, "endless", *(["--time=1"] if launch.is_slurm else ["--timeout", 40]))
        run.assert_verdict("stopped")
        assert len(run.report["runs"][0]["communicators"]) == 1 + 2 * COLUMNS
