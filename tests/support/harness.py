"""Runs programs with and without the shim, on the simulated GPU or a real one."""

import contextlib
import fcntl
import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
SHIM = BUILD / "libcuwhy.so"
CUWHY = BUILD / "cuwhy"
SIM = BUILD / "sim"
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
MIB = 1 << 20
GIB = 1 << 30
TIMEOUT_S = 60
LEAK_WARNING = re.compile(r"^cuwhy: warning: .* more at every step.*", re.M)
# What differs between any two runs: PIDs, addresses, what the host happens to have free, and a
# pool's totals, as it picks blocks by their addresses and reuses them by the GPU's pace.
VARYING = re.compile(
    r"\b(pid|Process|ready|worker:|rank \d+:|request:) \d+|0x[0-9a-f]{6,}"
    r'|"(reserved|allocated|peak|activations)": \d+'
)


def clean_environment():
    own = ("CUWHY_", "CUSIM_", "LD_PRELOAD", "NO_COLOR")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    return {**kept, "COLUMNS": "1000"}  # so that no phrase is wrapped


def execute(command, **options):
    options.setdefault("env", clean_environment())
    return subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        timeout=options.pop("timeout", TIMEOUT_S),
        check=False,
        **options,
    )


def cuwhy(*arguments, **options):
    return execute([CUWHY, *arguments], **options)


def read_report(*paths):
    done = cuwhy("report", "--json", *paths)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@dataclass
class Run:
    status: int
    out: str
    err: str
    folder: Path

    @property
    def behaviour(self):
        """What the shim must leave as it is: the status or signal, stdout and the exception."""
        _, is_python, rest = self.err.rpartition("Traceback (most recent call last):\n")
        exception = re.search(r"^\S.*", rest, re.M)[0] if is_python else None
        return self.status, *(text and VARYING.sub("#", text) for text in (self.out, exception))

    @cached_property
    def report(self):
        return read_report(self.folder)

    @cached_property
    def text(self):
        return cuwhy("report", self.folder).stdout

    @property
    def process(self):
        (only,) = self.report["processes"]
        return only

    @property
    def incidents(self):
        return self.process["incidents"]

    @property
    def trace(self):
        (only,) = self.folder.glob("*.cuwhy")
        return only

    def incident(self, call):
        return next(incident for incident in self.incidents if incident["call"] == call)

    def assert_verdict(self, cause):
        """The live log, the JSON and the text agree on one cause."""
        assert self.status != 0, self.out
        assert f"[{cause}]" in self.err, self.err
        assert (self.report["verdict"] or {}).get("cause") == cause, self.text
        assert self.text.startswith(f"Verdict: {cause}\n")

    def assert_healthy(self):
        self.assert_finished()
        assert "cuwhy" not in self.err, self.err
        assert self.process["complete"]

    def assert_rescued(self, step):
        """It finished, with one line and one incident for the recovery, which ended with `step`."""
        self.assert_finished()
        recovered = [each for each in self.incidents if each["outcome"] == "recovered"]
        assert recovered[0]["recovery"]["steps"][-1]["step"] == step
        assert recovered[0]["recovery"]["steps"][-1]["bytes"] > 0
        assert self.err.count(" recovered in ") == sum(each["count"] for each in recovered)
        return recovered[0]

    def assert_finished(self):
        assert self.status == 0, self.out + self.err
        assert self.report["verdict"] is None
        assert self.report["processes"]
        for process in self.report["processes"]:
            assert all(each["outcome"] != "failed" for each in process["incidents"]), self.text


# A real GPU's time is dear, so a program runs alone there only once.
RUNS_ALONE = {}


TURN_FILE = Path(tempfile.gettempdir(), f"cuwhy-gpu-turn-{os.getuid()}")
TURN_TIMEOUT_S = 1200
SLOW_IMPORT = re.compile(
    r"^(?:import|from) ((?:torch|cupy|jax|transformers|lightning)[\w.]*)", re.M
)


class Machine:
    """One test's GPU. On the simulation, its processes share cards that no other test sees.

    If it is `differential`, each program that runs under the shim then runs alone too, beside the
    same neighbours, and must behave the same.

    Tests that run side by side take turns at a real GPU. One keeps its turn from its first program
    to its end, unless that is a framework's script, which waits for a turn of its own. Those
    that need no empty card (`shares_gpu`) have their turns together."""

    def __init__(self, folder, real, differential=False, shares_gpu=False):
        self.folder = folder
        self.real = real
        self.differential = differential
        self.children = []
        self.runs = 0
        self.takes_turns = real and "PYTEST_XDIST_WORKER" in os.environ
        self.shares_gpu = shares_gpu
        self.turn = None
        self.may_warn = False  # of a leak, in a program that finishes
        self.env = clean_environment()
        if not real:
            self.env.pop("CUDA_VISIBLE_DEVICES", None)
            self.env.update(LD_LIBRARY_PATH=str(SIM), CUSIM_STATE=str(folder / "cards"))

    def command(self, words):
        name = str(words[0])
        if name.endswith(".py"):
            return [
                sys.executable,
                str(ROOT / "tests/scenarios/frameworks" / name),
                *map(str, words[1:]),
            ]
        scenario = BUILD / ("gpu" if self.real else "scenarios") / name
        return [str(scenario) if scenario.exists() else name, *map(str, words[1:])]

    def new_folder(self):
        self.runs += 1
        return self.folder / f"traces-{self.runs}"

    def take_turn(self):
        if self.takes_turns and not self.turn:
            self.turn = TURN_FILE.open("a")
            fcntl.flock(self.turn, fcntl.LOCK_SH if self.shares_gpu else fcntl.LOCK_EX)

    def close(self):
        if self.turn:
            self.turn.close()

    def execute_in_turn(self, words, command, folder, variables, timeout):
        options = {"cwd": self.folder, "input": "", "timeout": timeout}
        is_script = str(words[0]).endswith(".py")
        if not is_script or self.turn or self.shares_gpu or not self.takes_turns:
            return execute(command, env=self.environment(folder, variables), **options)
        modules = SLOW_IMPORT.findall(Path(self.command(words)[1]).read_text())
        # A script that imports late names its framework in its first argument.
        modules = modules or re.findall("^(torch|cupy)_", " ".join(map(str, words[1:])))
        # The lock is this descriptor's, and so lasts until the script's memory is free again.
        with TURN_FILE.open("a") as turn:
            variables = {
                **variables,
                "GPU_TURN": " ".join([str(turn.fileno()), *modules]),
                "PYTHONPATH": ROOT / "tests/support/turns",
            }
            options.update(pass_fds=[turn.fileno()], timeout=timeout + TURN_TIMEOUT_S)
            return execute(command, env=self.variables(folder, variables), **options)

    def environment(self, folder, variables):
        self.take_turn()
        return self.variables(folder, variables)

    def variables(self, folder, variables):
        shim = {"LD_PRELOAD": str(SHIM), "CUWHY_DIR": str(folder)} if folder else {}
        return {**self.env, **shim, **{name: str(value) for name, value in variables.items()}}

    def run(self, *words, shim=True, runner=False, ulimit=None, timeout=TIMEOUT_S, **variables):
        """With `runner`, it is `cuwhy run` that brings the shim."""
        neighbours = [child.words for child in self.children if child.poll() is None]
        key = repr((words, ulimit, neighbours, without_settings(variables)))
        if not shim and key in RUNS_ALONE:
            return RUNS_ALONE[key]
        folder = self.new_folder() if shim else None
        command = self.command(words)
        if ulimit:
            command = ["bash", "-c", f'ulimit {ulimit} && exec "$@"', "-", *command]
        if runner:
            command = [CUWHY, "run", "--dir", folder, "--", *command]
        done = self.execute_in_turn(words, command, None if runner else folder, variables, timeout)
        # pytest shows this for a test that fails.
        print("$", *words, variables, f"-> {done.returncode}\n{done.stdout}{done.stderr}")
        run = Run(done.returncode, done.stdout, done.stderr, folder)
        assert run.status != 0 or self.may_warn or not LEAK_WARNING.search(run.out + run.err)
        if not shim and self.real and not self.children:
            RUNS_ALONE[key] = run
        if shim and self.differential:
            alone = self.run(*words, shim=False, ulimit=ulimit, timeout=timeout, **variables)
            assert_same(run, alone, variables)
        return run

    @contextlib.contextmanager
    def started(self, *words, shim=False, **variables):
        """A program that has printed "ready", and goes on when its input is closed."""
        with self.start(words, shim, variables) as child:
            yield child
        if not (shim and self.differential):
            return
        later = self.children[self.children.index(child) + 1 :]
        with contextlib.ExitStack() as stack:
            twin = stack.enter_context(self.start(words, False, variables))
            for other in later:
                stack.enter_context(self.start(other.words, False, other.variables))
            if child.run.status == -signal.SIGKILL:
                twin.kill()
            assert_same(child.run, finish(twin), variables)

    @contextlib.contextmanager
    def start(self, words, shim, variables):
        folder = self.new_folder() if shim else None
        pipe = subprocess.PIPE
        with subprocess.Popen(
            self.command(words),
            env=self.environment(folder, variables),
            cwd=self.folder,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
        ) as child:
            child.folder, child.words, child.variables = folder, words, variables
            self.children.append(child)
            try:
                for line in child.stdout:
                    if line.startswith("ready"):
                        break
                else:
                    raise AssertionError(f"{words} never got ready: {child.stderr.read()}")
                yield child
            finally:
                child.kill()


def finish(child):
    out, err = child.communicate("\n", timeout=TIMEOUT_S)
    print(out, err)
    child.run = Run(child.returncode, out, err, child.folder)
    assert child.returncode != 0 or not LEAK_WARNING.search(err)
    return child.run


def without_settings(variables):
    return {name: value for name, value in variables.items() if not name.startswith("CUWHY_")}


def assert_same(run, alone, variables):
    """Recovery is there to change a program that fails alone, and headroom may shrink a pool."""
    is_changed = "CUWHY_RETRY" in variables and (alone.status != 0 or "'s pool" in run.err)
    assert is_changed or run.behaviour == alone.behaviour


def meminfo():
    lines = Path("/proc/meminfo").read_text().splitlines()
    return {line.split(":")[0]: int(line.split()[1]) * 1024 for line in lines}


def needs(module):
    absent = not importlib.util.find_spec(module)
    return pytest.mark.skipif(absent, reason=f"{module} is not installed")
