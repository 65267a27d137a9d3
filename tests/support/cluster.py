"""Real launchers on one node, which has a network of its own with nothing but loopback."""

import contextlib
import os
import shutil
import subprocess
import time

import pytest
from harness import TIMEOUT_S, clean_environment, execute

PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"
# Slurm's resolver finds no address at all while 127.0.0.1 is the only one.
NODE_SETUP = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo"]
SLURM_CONF = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge
SlurmUser=root
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=16
PartitionName=all Nodes=ALL Default=YES
"""


def require(*programs):
    absent = [name for name in programs if not shutil.which(name, path=PATH)]
    if absent:
        pytest.skip(f"not installed: {', '.join(absent)}")


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + TIMEOUT_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.02)
    return found


class Node:
    def __init__(self, pid, spaces):
        self.enter = ["nsenter", f"--target={pid}", "--preserve-credentials", *spaces]
        self.variables = {"PATH": PATH}

    def execute(self, command, env=None, **options):
        """Apart from any job that the tests themselves run in."""
        env = env or clean_environment()
        outer = ("SLURM", "SBATCH", "OMPI_", "PMI", "RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_")
        env = {name: value for name, value in env.items() if not name.startswith(outer)}
        return execute([*self.enter, *command], env={**env, **self.variables}, input="", **options)

    @contextlib.contextmanager
    def daemon(self, folder, *command):
        with (
            (folder / f"{command[0]}.out").open("w") as log,
            subprocess.Popen(
                [*self.enter, *command],
                env={"PATH": PATH, **self.variables},
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            ) as daemon,
        ):
            try:
                yield
            finally:
                daemon.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    daemon.wait(10)
                daemon.kill()


@contextlib.contextmanager
def isolated_node():
    require("unshare", "nsenter", "ip", "ss")
    spaces = ["--net", "--uts"] + (["--user"] if os.geteuid() else [])
    as_root = ["--map-root-user"] if os.geteuid() else []
    pipe = subprocess.PIPE
    with subprocess.Popen(
        ["unshare", *spaces, *as_root, "sh", "-c", f"{NODE_SETUP} && echo ready && read line"],
        env={"PATH": PATH},
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        text=True,
    ) as keeper:
        if keeper.stdout.readline() != "ready\n":
            pytest.skip(f"can't make a network namespace: {keeper.stderr.read().strip()}")
        yield Node(keeper.pid, spaces)


@contextlib.contextmanager
def slurm_node(folder):
    require("munged", "slurmctld", "slurmd", "srun", "sbatch", "sinfo", "squeue", "scancel")
    if os.geteuid():
        pytest.skip("slurmd must run as root")
    (folder / "spool").mkdir()
    (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder))
    (folder / "key").touch(0o600)
    (folder / "key").write_bytes(os.urandom(128))
    files = {"socket": "munge", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    munged = ["munged", "-F", "-f", *(f"--{flag}={folder / name}" for flag, name in files.items())]
    with isolated_node() as node, contextlib.ExitStack() as daemons:
        node.variables["SLURM_CONF"] = str(folder / "slurm.conf")
        daemons.enter_context(node.daemon(folder, *munged))
        wait_until((folder / "munge").exists, "munged")
        daemons.enter_context(node.daemon(folder, "slurmctld", "-D"))
        daemons.enter_context(node.daemon(folder, "slurmd", "-D"))
        wait_until(lambda: "idle" in node.execute(["sinfo"]).stdout, f"Slurm in {folder}")
        try:
            yield node
        finally:
            node.execute(["scancel", "--user=root"])
            wait_until(lambda: not node.execute(["squeue", "-h"]).stdout, "the jobs to end")
