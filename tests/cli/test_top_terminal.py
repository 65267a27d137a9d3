"""cuwhy top in a real terminal."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from cluster import require, wait_until
from crafted import record
from crafted_ranks import STILL_AT, stalled_grid
from harness import CUWHY, GIB
from live_jobs import LiveTrace
from terminal import terminal_with


@pytest.fixture(autouse=True)
def needs_tmux():
    require("tmux")


def save_ranks(folder, count):
    """Rank r holds r + 1 GiB, from line r."""
    for rank in range(count):
        trace = LiveTrace(1000 + rank, rank, uuid=f"GPU-{rank:04}", command="python 訓練.py")
        trace.allocate((rank + 1) * GIB, trace.stack(("/w/train.py", "main", 100 + rank)))
        trace.save_in(folder)


def ranks_in(screen):
    return [int(rank) for rank in re.findall(r"^ +(\d+) +10\d\d ", screen, re.M)]


def test_it_scrolls_sorts_opens_a_rank_and_follows_the_window(tmp_path):
    save_ranks(tmp_path, 64)
    with terminal_with([CUWHY, "top", tmp_path]) as terminal:
        screen = terminal.wait_for("q quit")
        assert "python 訓練.py  64 ranks" in screen
        assert "▇▇▇▇▇▇··   64.0/80.0 GiB 1063: 64 GiB" in screen
        assert "and 56 more" in screen
        assert ranks_in(screen) == list(range(8))

        terminal.press("s")
        terminal.wait_for(lambda screen: ranks_in(screen) == list(range(63, 55, -1)))
        terminal.press("Down", "Down", "Enter")
        screen = terminal.wait_for("Esc back")
        assert "rank 62 (pid 1062 on elsewhere)" in screen
        assert "train.py:162 in main" in screen

        terminal.press("Left", "a", "End")
        terminal.wait_for(lambda screen: ranks_in(screen)[-1:] == [0] and "BY LINE" in screen)
        terminal.press(*["Up"] * 30)
        terminal.wait_for(lambda screen: ranks_in(screen)[:1] == [29])
        terminal.press("Home", "PageDown")
        terminal.wait_for(" 23-44/")

        for width, height in [(120, 50), (3, 2), (50, 10), (80, 24)]:
            terminal.resize(width, height)
            clock = rf"cuwhy top.{{{width - 17}}}\d\d:\d\d:\d\d\n"
            foot = rf"q quit.* 23-{20 + height}/\d+\n$"
            if width > 3:
                terminal.wait_for(re.compile(rf"(?s)^{clock}.*{foot}").search)


@pytest.mark.parametrize("seconds", [4, 300])
def test_the_rank_that_all_wait_for_is_among_the_few_shown(tmp_path, seconds):
    ending = record(26, {1: STILL_AT + seconds * 10**9, 2: int(signal.SIGTERM)})
    for path in stalled_grid(tmp_path, 64, 37, seconds=seconds).iterdir():
        path.write_bytes(path.read_bytes().replace(ending, b""))
    with terminal_with([CUWHY, "top", tmp_path], 120, 40) as terminal:
        screen = terminal.wait_for("q quit")
    assert re.search(r"^ +37 node4 .* no GPU work for .*: train.py:31", screen, re.M)
    assert re.search(r"^ +0 node0 .* in all-reduce [\d,]+ for ", screen, re.M)
    assert ("[rank-stalled]" in screen) == (seconds == 300)


def test_it_follows_traces_that_come_grow_are_replaced_and_go(tmp_path):
    folder = tmp_path / "cuwhy-traces"
    with terminal_with([CUWHY, "top"], cwd=tmp_path) as terminal:
        terminal.wait_for("No trace in")
        trace = LiveTrace(77)
        trace.allocate(GIB)
        path = trace.save_in(folder)
        terminal.wait_for("77: 1 GiB")

        # What was read is not read again, so damage to it goes unseen.
        trace.allocate(2 * GIB)
        with path.open("r+b") as file:
            file.seek(-16, os.SEEK_END)
            file.write(bytes(16) + trace.parts[-1])
        other = LiveTrace(88, run="other", command="second").save_in(folder)
        terminal.wait_for(lambda screen: "77: 3 GiB" in screen and "2 jobs running" in screen)

        terminal.press("Enter")
        terminal.wait_for("pid 88 on")
        trace.allocate(4 * GIB)
        trace.exit(3)
        trace.save(folder / "new").rename(path)
        other.unlink()
        screen = terminal.wait_for("no job running, 1 ended")
        assert "exited with status 3" in screen
        assert "7 GiB at its peak" in screen


def test_it_follows_a_program_through_its_checkpoints(sim, tmp_path):
    """The program makes a hopeless request in every thousand rounds, and fills its trace in ten."""
    settings = {"CUWHY_MAX_TRACE": "1MiB", "CUWHY_LOG": "none"}
    env = sim.environment(tmp_path, settings)

    def failures(screen):
        return int(found[1]) if (found := re.search(r"(\d+) times", screen)) else 0

    with subprocess.Popen(sim.command(["churn", 10**12, 100]), env=env) as child:
        try:
            wait_until(lambda: list(tmp_path.glob("*.cuwhy")), "a trace")
            with terminal_with([CUWHY, "top", tmp_path]) as terminal:
                first = failures(terminal.wait_for(failures))
                screen = terminal.wait_for(lambda screen: failures(screen) > first + 20)
            assert "1 job running" in screen
            assert re.search(rf" {child.pid}: (396|400) KiB", screen)
            assert child.poll() is None
        finally:
            child.kill()


SHELL = """echo earlier; stty -g > before; sh -c 'echo $$ > pid; exec env {variables} {cuwhy} top .'
status=$?; stty -g > after; echo status $status; read line"""


def shell_line(variables=""):
    return "trap : INT; " + SHELL.format(cuwhy=CUWHY, variables=variables)


@pytest.mark.parametrize(("ending", "status"), [("q", 0), ("C-c", 130), (signal.SIGTERM, 143)])
def test_it_gives_the_terminal_back(tmp_path, ending, status):
    with terminal_with(shell_line(), cwd=tmp_path) as terminal:
        assert "earlier" not in terminal.wait_for("q quit")
        if isinstance(ending, str):
            terminal.press(ending)
        else:
            os.kill(int((tmp_path / "pid").read_text()), ending)
        screen = terminal.wait_for("status")
        assert screen.startswith("earlier\n")
        assert f"status {status}\n" in screen
        assert (terminal.tell("alternate_on"), terminal.tell("cursor_flag")) == ("0", "1")
        assert (tmp_path / "after").read_text() == (tmp_path / "before").read_text()


def test_it_ends_with_its_terminal_even_if_that_signal_is_ignored(tmp_path):
    with terminal_with(f"trap '' HUP; exec {CUWHY} top {tmp_path}") as terminal:
        terminal.wait_for("q quit")
        stat = Path(f"/proc/{terminal.tell('pane_pid')}/stat")

    def has_ended():
        try:
            return ") Z " in stat.read_text()
        except OSError:
            return True

    wait_until(has_ended, "top to end")


def test_it_needs_no_utf8_no_colour_and_no_description_of_the_terminal(tmp_path):
    save_ranks(tmp_path, 1)
    with terminal_with(shell_line("TERM=unheard-of LC_ALL=C NO_COLOR=1"), cwd=tmp_path) as terminal:
        screen = terminal.wait_for("q quit")
        assert screen.isascii()
        assert "python ??.py" in screen
        assert not re.search(r"\033\[3[0-7]m", terminal.text(with_colours=True))


def test_a_terminal_that_cannot_move_its_cursor_gets_plain_text(tmp_path):
    with terminal_with(shell_line("TERM=dumb"), cwd=tmp_path) as terminal:
        assert terminal.wait_for("status 0").startswith("earlier\ncuwhy top: no job running\n")
