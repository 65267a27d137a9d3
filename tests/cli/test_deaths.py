"""Programs that die without a failed CUDA call."""

import os
import signal
import time
from pathlib import Path

import pytest
from harness import CUWHY, MIB, Run, cuwhy, execute

LIMIT_BYTES = 700 * MIB


def own_cgroup():
    """The folder to make a cgroup in, and the files that limit its memory and its swap."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    for _, controllers, path in lines:
        if "memory" in controllers.split(","):
            folder = Path("/sys/fs/cgroup/memory" + path)
            return folder, {"memory.limit_in_bytes": LIMIT_BYTES, "memory.swappiness": 0}
    # In version 2 a cgroup that has processes can't have limited children, so it is a sibling.
    folder = Path("/sys/fs/cgroup" + lines[-1][2]).parent
    return folder, {"memory.max": LIMIT_BYTES, "memory.swap.max": 0}


@pytest.fixture
def cgroup():
    parent, limits = own_cgroup()
    folder = parent / f"cuwhy-test-{os.getpid()}"
    try:
        folder.mkdir()
    except OSError as error:
        pytest.skip(f"can't make a cgroup: {error.strerror}")
    try:
        present = {name: value for name, value in limits.items() if (folder / name).exists()}
        if next(iter(limits)) not in present:
            pytest.skip("a new cgroup has no memory controller here")
        for name, value in present.items():
            (folder / name).write_text(str(value))
        yield folder
    finally:
        while (folder / "cgroup.procs").read_text():
            time.sleep(0.05)
        folder.rmdir()


def run_confined(machine, cgroup, *words, runner):
    """The program alone is in the cgroup, so that nothing else can be killed."""
    enter = ["sh", "-c", f'echo $$ > {cgroup}/cgroup.procs && exec "$@"', "-"]
    return machine.run(*enter, *machine.command(words), runner=runner)


@pytest.mark.shares_gpu
def test_cuwhy_run_sees_an_oom_kill(machine, cgroup):
    run = run_confined(machine, cgroup, "host_hog", runner=True)
    assert run.status == -signal.SIGKILL
    run.assert_verdict("oom-killed")
    assert run.err.endswith("its cgroup allows 700 MiB [oom-killed]\n")
    assert run.report["verdict"]["certain"]
    assert (run.report["verdict"]["trigger"], run.report["verdict"]["line"]) == ("kill", None)
    assert "[oom-killed]" in cuwhy("diff", machine.run("host_hog", 64).folder, run.folder).stdout


@pytest.mark.parametrize("runner", [True, False])
@pytest.mark.shares_gpu
def test_a_killed_worker_is_seen_from_its_parent(machine, cgroup, runner):
    run = run_confined(machine, cgroup, "host_hog", "worker", runner=runner)
    run.assert_verdict("oom-killed")
    assert "a worker" in run.report["verdict"]["summary"]


@pytest.mark.shares_gpu
def test_a_report_suspects_an_oom_kill_that_nobody_saw(machine, cgroup):
    verdict = run_confined(machine, cgroup, "host_hog", runner=False).report["verdict"]
    assert (verdict["cause"], verdict["certain"]) == ("oom-killed", False)


def test_kill_9_in_a_cgroup_is_no_oom_kill(sim, cgroup):
    script = f"{sim.command(['idle'])[0]} < /dev/null; kill -9 $$"
    run = run_confined(sim, cgroup, "sh", "-c", script, runner=True)
    assert run.status == -signal.SIGKILL
    run.assert_verdict("stopped")
    assert "oom-killed" not in run.err


def test_a_failure_without_a_failed_call_gets_the_last_state_and_the_blind_spots(sim):
    folder = sim.new_folder()
    command = [CUWHY, "run", "--dir", folder, "--", *sim.command(["idle", 3])]
    done = execute(command, env=sim.env, input="")
    run = Run(done.returncode, done.stdout, done.stderr, folder)
    assert run.status == 3
    run.assert_verdict("program-error")
    assert not run.report["verdict"]["certain"]
    assert "exited with status 3" in run.text
    assert "of GPU 0's 7.40 GiB" in run.text
    assert "running out inside a framework's pool" in run.text
