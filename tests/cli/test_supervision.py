"""cuwhy run as a supervisor: signals, stops, the terminal and orphans."""

import contextlib
import ctypes
import os
import pty
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from cluster import wait_until
from harness import BUILD, CUWHY, TIMEOUT_S, clean_environment, execute

ECHO = BUILD / "scenarios/signal_echo"
RUN = [CUWHY, "run", "--"]
# The highest number, so it is read after whatever was sent before it.
LAST = signal.SIGRTMAX
AS_PID_1 = ["unshare", "--user", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "T"


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def all_children(runner):
    """The job, the witness and the listener for Xids, which may start after the job is ready."""
    wait_until(lambda: len(children(runner.pid)) == 3)
    return children(runner.pid)


class Output:
    def __init__(self, fd):
        self.fd = fd
        self.unread = ""

    def expect(self, pattern):
        """Reads up to the pattern. The match's first group is what came before it."""
        while not (match := re.match(f"(.*?){pattern}", self.unread, re.S)):
            assert select.select([self.fd], [], [], TIMEOUT_S)[0], self.unread
            chunk = os.read(self.fd, 65536)
            assert chunk, self.unread
            self.unread += chunk.decode(errors="replace")
        self.unread = self.unread[match.end() :]
        return match


def signals_until_last(output, runner):
    os.kill(runner, LAST)
    before = output.expect(rf"got {LAST:d} 0\s")[1]
    return [int(number) for number in re.findall(r"got (\d+)", before)]


@contextlib.contextmanager
def supervised(*command):
    """In a process group of its own, as under a shell."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "preexec_fn": os.setpgrp}
    with subprocess.Popen([*RUN, *command], env=clean_environment(), **options) as runner:
        try:
            runner.output = Output(runner.stdout.fileno())
            runner.job = int(runner.output.expect(r"ready (\d+)\n")[2])
            runner.signals = lambda: signals_until_last(runner.output, runner.pid)
            yield runner
        finally:
            runner.kill()


def test_every_signal_that_can_be_caught_is_passed_on():
    numbers = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGCONT, LAST}
    with supervised(ECHO) as runner:
        for number in numbers:
            os.kill(runner.pid, number)
        assert sorted(runner.signals()) == sorted(numbers)
        os.kill(runner.pid, signal.SIGCONT)
        assert runner.signals() == [signal.SIGCONT]
        runner.stdin.close()
        assert runner.wait(TIMEOUT_S) == 0


def test_real_time_signals_keep_their_values_and_order():
    with supervised(ECHO) as runner:
        for value in range(300):
            assert ctypes.CDLL(None).sigqueue(runner.pid, signal.SIGRTMIN + 3, value) == 0
        for value in range(300):
            assert runner.output.expect("\n")[1] == f"got {signal.SIGRTMIN + 3} {value}"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGRTMIN])
@pytest.mark.parametrize("words", [[], ["leave"]])
def test_a_signal_to_the_group_arrives_once_and_hides_no_later_one(number, words):
    with supervised(ECHO, *words) as runner:
        for send in (os.killpg, os.kill, os.killpg):
            send(runner.pid, number)
            runner.output.expect(f"got {number:d} 0\n")
            assert runner.signals() == []


def test_a_signal_to_each_process_arrives_once():
    with supervised(ECHO) as runner:
        everyone = [runner.pid, *all_children(runner)]
        # So that the runner sees them together, however slow this test is.
        os.kill(runner.pid, signal.SIGSTOP)
        wait_until(lambda: is_stopped(runner.pid))
        for pid in everyone:
            os.kill(pid, signal.SIGTERM)
        runner.output.expect(f"got {signal.SIGTERM:d} 0\n")
        os.kill(runner.pid, signal.SIGCONT)
        assert runner.signals() == [signal.SIGCONT]


def test_nothing_that_looks_for_cuwhy_by_name_finds_the_witness():
    with supervised(ECHO) as runner:
        _, witness, _ = all_children(runner)
        folder = Path(f"/proc/{witness}")
        wait_until(lambda: (folder / "comm").read_text() == "signal-witness\n")
        assert "cuwhy" not in (folder / "cmdline").read_text()
        assert not (folder / "exe").samefile(CUWHY)
        runner.stdin.close()
        runner.wait(TIMEOUT_S)
        assert not folder.exists()


@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP])
def test_no_signal_is_lost_when_the_witness_is_harmed(harm):
    with supervised(ECHO) as runner:
        _, witness, _ = all_children(runner)
        os.kill(witness, harm)
        os.kill(runner.pid, signal.SIGTERM)
        assert runner.signals() == [signal.SIGTERM]


def test_the_job_starts_with_the_mask_dispositions_and_descriptors_it_would_have_had():
    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        for number in (signal.SIGHUP, signal.SIGCHLD, signal.SIGTSTP):
            signal.signal(number, signal.SIG_IGN)
        os.close(0)

    for command in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        alone = execute(command, preexec_fn=prepare).stdout
        assert execute([*RUN, *command], preexec_fn=prepare).stdout == alone != ""


WAITS = ["sh", "-c", "echo ready $$; read line; exit 7"]


@pytest.mark.parametrize(
    ("number", "stopped", "continued"),
    [
        (signal.SIGTSTP, "runner", "runner"),
        (signal.SIGTTIN, "runner", "group"),
        (signal.SIGTTOU, "runner", "job"),
        (signal.SIGTSTP, "group", "runner"),
        (signal.SIGSTOP, "group", "runner"),
        (signal.SIGSTOP, "job", "runner"),
        (signal.SIGSTOP, "job", "job"),
    ],
)
def test_the_runner_and_the_job_stop_and_go_on_together(number, stopped, continued):
    with supervised(*WAITS) as runner:
        pids = {"runner": runner.pid, "group": -runner.pid, "job": runner.job}
        for _ in range(2):
            os.kill(pids[stopped], number)
            wait_until(lambda: is_stopped(runner.pid) and is_stopped(runner.job))
            status = wait_until(lambda: os.waitpid(runner.pid, os.WUNTRACED | os.WNOHANG)[1])
            assert os.WSTOPSIG(status) == (signal.SIGSTOP if stopped == "runner" else number)
            os.kill(pids[continued], signal.SIGCONT)
            wait_until(lambda: not is_stopped(runner.pid) and not is_stopped(runner.job))
        runner.stdin.close()
        assert runner.wait(TIMEOUT_S) == 7


def test_the_runner_ends_when_its_stopped_job_is_killed():
    with supervised("sh", "-c", "echo ready $$; kill -STOP $$") as runner:
        wait_until(lambda: is_stopped(runner.pid))
        os.kill(runner.job, signal.SIGKILL)
        assert runner.wait(TIMEOUT_S) == -signal.SIGKILL


@pytest.fixture
def shell(tmp_path):
    """An interactive shell on a terminal."""
    env = {**clean_environment(), "PS1": "outer> ", "TERM": "dumb", "HOME": str(tmp_path)}
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", "bash", "--norc", "-i"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, env=env, cwd=tmp_path, **streams) as process:
        terminal = Output(ours)
        terminal.type = lambda keys: os.write(ours, keys.encode())
        try:
            terminal.expect("outer> ")
            yield terminal
        finally:
            jobs = children(process.pid)
            process.kill()
            for job in jobs:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(job, signal.SIGKILL)
            os.close(ours)
            os.close(theirs)


def test_a_suspended_shell_gives_the_terminal_back_and_gets_it_again(shell):
    shell.type(f"PS1='inner$((1+1))> ' {CUWHY} run -- bash --norc\n")
    for _ in range(2):
        shell.expect("inner2> ")
        shell.type("suspend\n")
        shell.expect("Stopped.*outer> ")
        shell.type("fg\n")
    shell.expect("inner2> ")
    shell.type("exit 7\n")
    shell.expect("outer> ")
    shell.type("echo status $?\n")
    shell.expect("status 7")


def test_ctrl_z_bg_and_fg_work_in_a_pipeline(shell):
    shell.type(f"set -b; {CUWHY} run -- sh -c 'echo ready $$; read a; echo \"<$a>\"' | cat\n")
    job = int(shell.expect(r"ready (\d+)")[2])
    shell.type("\x1a")
    shell.expect("Stopped.*outer> ")
    shell.type("bg\n")
    shell.expect("Stopped")
    shell.type("fg\n")
    wait_until(lambda: not is_stopped(job))
    shell.type("typed\n")
    shell.expect("<typed>")


@pytest.mark.parametrize("words", ["", "leave"])
def test_ctrl_c_arrives_once_also_at_a_job_that_left_the_group(shell, words):
    shell.type(f"{CUWHY} run -- {ECHO} {words}\n")
    shell.expect(r"ready \d+")
    shell.type("\x03")
    shell.expect(f"got {signal.SIGINT:d} 0")
    assert signals_until_last(shell, os.tcgetpgrp(shell.fd)) == []


def test_a_message_does_not_stop_a_background_job_under_tostop(shell, sim):
    variables = f"LD_LIBRARY_PATH={sim.env['LD_LIBRARY_PATH']}"
    job = f"{variables} {CUWHY} run -- {sim.command(['own_pool'])[0]} >/dev/null"
    shell.type(f"stty tostop; {job} & wait $!; echo status $?\n")
    shown = shell.expect(r"status (\d+)")
    assert (shown[2], "own-pool" in shown[1]) == ("1", True)


@pytest.fixture
def as_pid_1():
    tried = execute([*AS_PID_1, "true"])
    if tried.returncode:
        pytest.skip(f"no PID namespace can be made here: {tried.stderr.strip()}")
    return [*AS_PID_1, *RUN]


ORPHANS = """
import os, time
assert os.getppid() == 1
# The runner's listener for Xids may start after the job, and stays.
while len(open("/proc/1/task/1/children").read().split()) < 3:
    time.sleep(0.01)
before = set(os.listdir("/proc"))
for _ in range(200):
    if not os.fork():
        os.fork()
        os._exit(0)
    os.wait()
while set(os.listdir("/proc")) - before:
    time.sleep(0.01)
raise SystemExit(7)
"""


def test_as_pid_1_it_reaps_orphans(as_pid_1):
    assert execute([*as_pid_1, sys.executable, "-S", "-c", ORPHANS]).returncode == 7


def test_as_pid_1_it_passes_signals_on_and_ends_with_128_plus_the_signal(as_pid_1):
    command = [*as_pid_1, "sh", "-c", "echo ready; exec sleep 600"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as unshare:
        try:
            Output(unshare.stdout.fileno()).expect("ready")
            os.kill(children(unshare.pid)[0], signal.SIGPWR)
            assert unshare.wait(TIMEOUT_S) == 128 + signal.SIGPWR
        finally:
            unshare.kill()
