"""Jobs under the real mpirun and a real Slurm, on the simulated GPU."""

import re
import shlex

import pytest
from cluster import MPIRUN, isolated_node, require, slurm_node, wait_until
from harness import CUWHY, SHIM, Run, read_report
from programs import build_program

WAYS = ["around", "inside", "preloaded", "preloaded inside"]


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("launchers") / "ranks", "ranks.c")


@pytest.fixture(scope="module")
def mpi():
    require("mpirun")
    with isolated_node() as node:
        if "Open MPI" not in node.execute(["mpirun", "--version"]).stdout:
            pytest.skip("this mpirun is not Open MPI's")
        yield node


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with slurm_node(tmp_path_factory.mktemp("slurm")) as node:
        yield node


@pytest.fixture(params=["Open MPI", "Slurm"])
def launch(request, sim, ranks):
    """Runs a rank for each role. All of a test's launches share one folder of traces."""
    is_slurm = request.param == "Slurm"
    node = request.getfixturevalue("slurm" if is_slurm else "mpi")

    def launch(way, *roles, **variables):
        events = sim.new_folder()
        events.mkdir()
        launcher = [*(["srun", "--kill-on-bad-exit"] if is_slurm else MPIRUN), "-n", len(roles)]
        shim = ["env", f"LD_PRELOAD={SHIM}"] if "preloaded" in way else [CUWHY, "run", "--"]
        words = [*launcher, *shim] if "inside" in way else [*shim, *launcher]
        folder = sim.folder / "traces"
        env = {**sim.env, "CUWHY_DIR": str(folder), "TMPDIR": str(events), **variables}
        done = node.execute([*words, ranks, events, *roles], env=env, cwd=sim.folder)
        run = Run(done.returncode, done.stdout, done.stderr, folder)
        print(run.out, run.err, run.text)
        return run

    launch.launcher = request.param
    return launch


def test_slurm_listens_on_loopback_alone(slurm):
    sockets = [line.split() for line in slurm.execute(["ss", "-Hltun"]).stdout.splitlines()]
    assert sorted(each[4] for each in sockets) == ["127.0.0.1:6817", "127.0.0.1:6818"]
    links = slurm.execute(["ip", "-oneline", "link", "show", "up"]).stdout.splitlines()
    assert [line.split()[1] for line in links] == ["lo:"]


@pytest.mark.parametrize("way", WAYS)
def test_one_report_names_the_rank_that_failed_and_the_one_that_filled_the_card(launch, way):
    run = launch(way, "stay", "fill", "need", "stay")
    run.assert_verdict("sibling-process")
    (whole,) = run.report["runs"]
    verdict, job = whole["verdict"], whole["job"]
    assert (verdict["rank"], verdict["holder"]["rank"]) == (2, 1)
    assert (job["launcher"], job["size"], job["hosts"]) == (launch.launcher, 4, 1)
    assert (job["first"]["rank"], job["first"]["certain"]) == (2, True)
    assert job["groups"][0]["ranks"] == [2]
    processes = run.report["processes"]
    assert sorted((each["rank"], each["local_rank"]) for each in processes) == [
        (rank, rank) for rank in range(4)
    ]
    assert {(each["run"], each["job_id"]) for each in processes} == {(whole["run"], job["job_id"])}
    assert job["job_id"] in run.text
    if "preloaded" not in way:
        assert "cudaMalloc failed in rank 2 (pid " in run.err
        assert "no CUDA call failed" not in run.err


@pytest.mark.parametrize("way", ["around", "inside"])
def test_keep_failed_keeps_all_of_a_failed_job_and_none_of_a_good_one(launch, way):
    good = launch(way, "finish", "finish", "finish", CUWHY_KEEP="failed")
    assert (good.status, list(good.folder.iterdir())) == (0, [])
    bad = launch(way, "fill_and_finish", "need", CUWHY_KEEP="failed")
    kept = sorted(bad.folder.glob("*.cuwhy"))
    assert (len(kept), bad.report["verdict"]["holder"]["rank"]) == (2, 0)
    launch(way, "finish", "finish", CUWHY_KEEP="failed")
    assert sorted(bad.folder.glob("*.cuwhy")) == kept


def test_launches_in_one_folder_stay_apart_and_a_crash_is_the_first_failure(launch):
    launch("inside", "finish", "finish")
    run = launch("inside", "stay", "crash", "stay")
    crashed, good = (each["job"] for each in run.report["runs"])
    assert (crashed["traced"], crashed["first"]["rank"]) == (3, 1)
    assert (good["traced"], good["first"]) == (2, None)
    assert "rank 1: ended by signal 11" in run.text


def test_ranks_on_mpiruns_other_hosts_join_the_run_that_started_it(sim, mpi, ranks):
    """In place of ssh, a host is a namespace with its name and an environment of its own."""
    shell = sim.folder / "remote"
    start = 'exec env -i PATH="$PATH" TMPDIR="$TMPDIR" unshare --uts sh -c "hostname $host; $*"'
    shell.write_text(f"#!/bin/sh\nhost=$1; shift\n{start}\n")
    shell.chmod(0o700)
    options = ["--mca", "plm_rsh_agent", shell, "--mca", "if_base_do_not_resolve", "1"]
    for name in ("LD_PRELOAD", "CUWHY_DIR", "LD_LIBRARY_PATH", "CUSIM_STATE"):
        options += ["-x", name]
    program = [ranks, sim.folder, "stay", "stay", "fill", "need"]
    command = [CUWHY, "run", "--", *MPIRUN, *options, "--host", "localhost:2,far:2", *program]
    done = mpi.execute(command, env={**sim.env, "TMPDIR": str(sim.folder)}, cwd=sim.folder)
    assert re.search(r"failed in rank 3 \(pid \d+ on far\).*\[sibling-process\]$", done.stderr)
    (whole,) = read_report(sim.folder / "cuwhy-traces")["runs"]
    assert (whole["job"]["traced"], whole["job"]["hosts"]) == (4, 2)


def test_an_srun_from_a_shell_in_slurms_terminal_is_a_launch(sim, slurm, ranks):
    step = ["srun", "-n2", CUWHY, "run", "--keep", "failed", "--", ranks, sim.folder]
    env = {**sim.env, "SLURM_PTY_PORT": "4000"}
    slurm.execute([*step, "fill_and_finish", "need"], env=env, cwd=sim.folder)
    assert read_report(sim.folder / "cuwhy-traces")["verdict"]["holder"]["rank"] == 0


def test_an_arrays_tasks_and_their_steps_are_runs_of_their_own(sim, slurm, ranks):
    folder = sim.folder / "traces"
    step = f"srun {shlex.quote(str(CUWHY))} run -- {ranks} $(mktemp -d -p .) finish finish"
    env = {**sim.env, "CUWHY_DIR": str(folder)}
    submit = ["sbatch", "--parsable", "--array=3-4", "-n2", "--wrap", f"{step}; {step}"]
    array = slurm.execute(submit, env=env, cwd=sim.folder).stdout.strip()
    wait_until(lambda: not slurm.execute(["squeue", "-h"]).stdout, "the array")
    run = Run(0, "", "", folder)
    assert [each["job"]["traced"] for each in run.report["runs"]] == [2] * 4
    for task, number in [(3, 0), (3, 1), (4, 0), (4, 1)]:
        assert f"({array}_{task}), step {number}\n" in run.text
