"""Live ranks on the simulated GPU, which the tests start with a launcher's variables."""

import contextlib
import os
import pty
import signal
import subprocess
import time

import pytest
from cluster import require, wait_until
from copies import slurm_task, torchrun_worker
from harness import CUWHY, TIMEOUT_S, Run, execute, read_report
from native import build
from programs import FOLDER as PROGRAMS
from programs import build_program
from test_deaths import cgroup  # noqa: F401 (a fixture)
from test_report_lines import line_of


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("ranks") / "ranks", "ranks.c")


@contextlib.contextmanager
def job(sim, ranks, *roles, wrapper=(), **variables):
    """Each rank under a `cuwhy run` of its own. Those that stay end when the block does."""
    folder = sim.folder / "traces"
    with contextlib.ExitStack() as stack:
        children = []
        for rank in range(len(roles)):
            own = variables | torchrun_worker(rank, len(roles), "a", per_host=len(roles))
            command = [*wrapper, CUWHY, "run", "--dir", folder, "--", ranks, sim.folder, *roles]
            child = subprocess.Popen(command, env=sim.environment(None, own))
            children.append(stack.enter_context(child))
        stack.callback((sim.folder / "over").touch)
        yield Run(0, "", "", folder), children


def test_a_running_job_is_reported_as_it_stands(sim, ranks):
    with job(sim, ranks, "fill", "stay", "need_and_linger", "finish") as (run, children):
        wait_until((sim.folder / "refused").exists, "the refusal")
        children[3].wait(TIMEOUT_S)
        (whole,) = run.report["runs"]
    assert (whole["verdict"]["rank"], whole["verdict"]["holder"]["rank"]) == (2, 0)
    groups = [(each["ranks"], each["fate"]) for each in whole["job"]["groups"]]
    assert groups == [([2], "running"), ([0, 1], "running"), ([3], "finished")]


def test_ranks_know_their_siblings_behind_a_huge_environment(sim, ranks):
    modules = {"MODULES": "x" * 70000} | {f"PATH{number}": "y" * 999 for number in range(70)}
    with job(sim, ranks, "fill_and_finish", "need", **modules) as (run, children):
        children[1].wait(TIMEOUT_S)
    assert run.report["verdict"]["cause"] == "sibling-process"


@pytest.mark.parametrize("pids", ["host", "none"])
def test_the_holder_is_found_by_its_trace_where_nvml_cannot_name_it(sim, ranks, pids):
    with job(sim, ranks, "stay", "fill", "need", CUSIM_NVML_PIDS=pids) as (run, children):
        children[2].wait(TIMEOUT_S)
    verdict = run.report["verdict"]
    assert (verdict["rank"], verdict["holder"]["rank"]) == (2, 1)
    assert (verdict["cause"] == "sibling-process") == (pids == "host")


def test_the_holders_line_is_that_of_the_failure_and_not_of_its_peak(sim, ranks):
    with job(sim, ranks, "warm_up_and_fill", "need") as (run, children):
        children[1].wait(TIMEOUT_S)
    number = line_of("tests/support/programs/ranks.c", "cudaMalloc(&cache")
    assert f"held by warm_up_and_fill at ranks.c:{number}\n" in run.text


def test_a_rank_that_was_held_up_at_its_start_does_not_date_its_failure_early(sim, ranks):
    """The ranks of a host are compared by these times."""
    slow = build(sim.folder / "slow_start.so", PROGRAMS / "slow_start.c")
    with sim.started("holder", 1400), job(sim, ranks, "need", LD_PRELOAD=slow) as (run, children):
        wait_until((sim.folder / "0").exists, "the rank")
        before_seconds = time.time()
        (sim.folder / "full").touch()
        children[0].wait(TIMEOUT_S)
        after_seconds = time.time()
    (process,) = run.report["processes"]
    failed_seconds = process["started_seconds"] + process["incidents"][0]["first_seconds"]
    assert before_seconds < failed_seconds < after_seconds


@pytest.mark.parametrize("pids", ["own", "host"])
def test_no_rank_is_named_for_a_strangers_memory(sim, ranks, pids):
    with (
        sim.started("holder", 1400),
        job(sim, ranks, "stay", "need", CUSIM_NVML_PIDS=pids) as (run, children),
    ):
        (sim.folder / "full").touch()
        children[1].wait(TIMEOUT_S)
    verdict = run.report["verdict"]
    assert (verdict["cause"], verdict["holder"]) == ("other-process", None)


def test_no_other_rank_is_named_in_place_of_a_holder_whose_trace_is_missing(sim, ranks):
    with job(sim, ranks, "stay", "fill", "need") as (run, children):
        children[2].wait(TIMEOUT_S)
    (holder,) = (each for each in read_report(run.folder)["processes"] if each["rank"] == 1)
    os.remove(holder["trace"])
    verdict = run.report["verdict"]
    assert (verdict["cause"], verdict["holder"]) == ("sibling-process", None)
    assert "rank 1: no trace here" in run.text


def test_a_step_that_succeeds_after_a_ranks_failure_does_not_hide_it(sim):
    folder = sim.new_folder()
    fails, idle = sim.command(["workload_too_large"])[0], sim.command(["idle"])[0]
    script = f"{fails}; status=$?; sleep 0.3 | {idle}; exit $status"
    runner = [CUWHY, "run", "--dir", folder, "--"]
    done = sim.run(*runner, "sh", "-c", script, shim=False, **slurm_task(1, 2))
    sim.run(*runner, *sim.command(["creates"]), shim=False, **slurm_task(0, 2))
    assert done.err.endswith("[workload-too-large]\n")
    assert read_report(folder)["verdict"]["rank"] == 1


def test_keep_failed_spares_a_failed_launch_when_the_next_one_meets_at_its_address(sim, ranks):
    folder = sim.folder / "traces"

    def launch(*roles):
        """Rank 1 ends first, while rank 0 may still be there."""
        for event in ("0", "1", "over"):
            (sim.folder / event).unlink(missing_ok=True)
        with job(sim, ranks, *roles, CUWHY_KEEP="failed") as (_, children):
            children[1].wait(TIMEOUT_S)
        return sorted(folder.glob("*.cuwhy"))

    kept = launch("stay", "quit")
    assert len(kept) == 2
    assert launch("stay", "finish") == kept


def test_a_command_typed_into_slurms_terminal_waits_for_no_other_task(sim):
    require("setsid")
    folder = sim.new_folder()
    env = sim.environment(None, slurm_task(0, 4, SLURM_PTY_PORT=4000))
    for keep in ("failed", "all"):
        words = [CUWHY, "run", "--dir", folder, "--keep", keep, "--", *sim.command(["creates"])]
        ours, theirs = pty.openpty()
        execute(["setsid", "--wait", "--ctty", *words], env=env, stdin=theirs)
        os.close(ours)
        os.close(theirs)
    assert len(list(folder.iterdir())) == 1
    assert read_report(folder)["runs"][0]["job"] is None


def test_hosts_with_one_name_and_the_same_pids_share_a_folder(sim, ranks):
    require("unshare")
    container = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if refusal := execute([*container, "true"]).stderr:
        pytest.skip(f"can't make a PID namespace: {refusal}")
    with job(sim, ranks, "finish", "finish", "quit", wrapper=container) as (run, children):
        children[2].wait(TIMEOUT_S)
    processes = read_report(run.folder)["processes"]
    assert len({(each["host"], each["pid"]) for each in processes}) == 1
    assert sorted((each["rank"], each["exit_status"]) for each in processes) == [
        (0, 0),
        (1, 0),
        (2, 3),
    ]
    assert len(run.report["runs"]) == 1


def test_of_ranks_in_one_cgroup_the_one_that_the_kernel_killed_is_first(sim, cgroup):  # noqa: F811
    folder = sim.new_folder()
    enter = ["sh", "-c", f'echo $$ > {cgroup}/cgroup.procs && exec "$@"', "-"]
    runner = [CUWHY, "run", "--dir", folder, "--", *enter]
    with sim.started(*runner, *sim.command(["idle"]), **torchrun_worker(0, 2, "a")) as idle:
        hog = sim.run(*runner, *sim.command(["host_hog"]), shim=False, **torchrun_worker(1, 2, "a"))
        idle.terminate()
        idle.wait(TIMEOUT_S)
    (whole,) = read_report(folder)["runs"]
    assert hog.status == -signal.SIGKILL
    assert (whole["verdict"]["cause"], whole["job"]["first"]["rank"]) == ("oom-killed", 1)
