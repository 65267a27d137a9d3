"""For the tests of programs that fault or hang at a line which a comment marks."""

import re
from pathlib import Path

from harness import CUWHY, Run, execute

HERE = Path(__file__).parent
HANG = ["--hang", "5s", "--hang-exit"]


def marked(source, mark):
    """The place of the one line that ends with this comment."""
    path = HERE / ("frameworks" if source.endswith(".py") else "") / source
    lines = enumerate(path.read_text().splitlines(), 1)
    (number,) = [i for i, line in lines if re.search(rf"(  # {mark}| /\* {mark} \*/)$", line)]
    return f"{source}:{number}"


def place(line):
    return line and line["file"] and f"{Path(line['file']).name}:{line['line']}"


def words_of(verdict):
    return "\n".join([verdict["summary"], *verdict["detail"]])


def supervise(machine, name, flags, *words, timeout_s=75, **variables):
    """Runs under `cuwhy run` with these flags, or alone with None. Threads may call it at once.
    The limit is `timeout`'s, whose SIGTERM lets a launcher stop its ranks."""
    folder = machine.folder / f"traces-{name}"
    runner = [] if flags is None else [CUWHY, "run", "--dir", folder, *flags, "--"]
    command = ["timeout", "-k5", timeout_s, *runner, *machine.command(words)]
    environment = machine.environment(None, variables)
    done = execute(command, env=environment, cwd=machine.folder, input="", timeout=None)
    run = Run(done.returncode, done.stdout, done.stderr, folder)
    report = run.text if runner else ""
    print("$", *command, f"-> {run.status}\n{run.out}{run.err}\n{report}")
    return run
