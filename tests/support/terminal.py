"""A real terminal: one window of a tmux server that has a socket of its own."""

import contextlib
import shlex
import tempfile
import time
from pathlib import Path

from harness import TIMEOUT_S, clean_environment, execute


class Terminal:
    def __init__(self, folder):
        self.command = ["tmux", "-u", "-f", "/dev/null", "-S", Path(folder, "socket")]
        self.env = {**clean_environment(), "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"}
        self.env.pop("TMUX", None)

    def tmux(self, *words):
        done = execute([*self.command, *words], env=self.env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def tell(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def text(self, with_colours=False):
        return self.tmux("capture-pane", "-p", *["-e"] * with_colours)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def wait_for(self, wanted):
        """Returns the screen once it has that text, or once that function likes it."""
        deadline = time.monotonic() + TIMEOUT_S
        while True:
            text = self.text()
            if wanted(text) if callable(wanted) else wanted in text:
                return text
            assert time.monotonic() < deadline, f"waited in vain for {wanted!r} in:\n{text}"
            time.sleep(0.03)


@contextlib.contextmanager
def terminal_with(command, width=80, height=24, cwd="."):
    """`command` is a shell's line, or a list of words."""
    line = command if isinstance(command, str) else f"exec {shlex.join(map(str, command))}"
    # A socket's path must be short, which a test's own folder is not.
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(folder)
        start = ["new-session", "-d", "-x", width, "-y", height, "-c", cwd, line]
        terminal.tmux("start-server", ";", "set", "-g", "status", "off", ";", *start)
        try:
            yield terminal
        finally:
            execute([*terminal.command, "kill-server"], env=terminal.env)
