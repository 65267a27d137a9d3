"""layers.py OBJECT...: prints each include and each symbol that reaches up into a later layer.

It runs at the top of the tree. An object's path ends with that of its source."""

import os
import re
import subprocess
import sys
from pathlib import Path

# A folder may use only those before it in its row. shim and tools may also use all of lib, and
# all may use include.
LAYERS = {
    "include": "cuwhy",
    "lib": "base format cuda diagnosis system",
    "shim": "core trace stacks ledger track incident intervene watch entry",
    "tools": "util logs model job views commands",
}
SHARED = ("include", "lib")
SOURCE_SUFFIXES = (".c", ".h", ".S", ".inc", ".def")
INCLUDE = re.compile(r'\s*[#.]\s*include\s*["<]([^">]+)')
UNDEFINED = ("U", "w", "v")
# The shim exports one of this name, but the command is linked to glibc's.
FROM_GLIBC = {("tools", "dlsym")}
# The shim's exports of these names pass each call on, so whoever calls one means glibc's.
PASSED_ON = ("sigaction", "signal", "kill", "killpg")


def layers_below(path):
    """The folders that a file may use, with its own. None, if it lies in no layer."""
    top, folder = Path(path).parts[:2]
    own = LAYERS.get(top, "").split()
    if folder not in own:
        return None
    shared = SHARED[: SHARED.index(top)] if top in SHARED else SHARED
    below = [(each, name) for each in shared for name in LAYERS[each].split()]
    return below + [(top, name) for name in own[: own.index(folder) + 1]]


def may_use(user, used):
    return Path(used).parts[:2] in layers_below(user)


def included_file(source, name):
    """In the compiler's order. None for a header of the system."""
    for folder in (source.parent, *SHARED, source.parts[0], *LAYERS, "."):
        path = Path(os.path.normpath(Path(folder, name)))
        if path.is_file() and not path.is_absolute():
            return path
    return None


def upward_includes(sources):
    for source in sources:
        for number, line in enumerate(source.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            header = match and included_file(source, match[1])
            if header and not may_use(source, header):
                yield f"{source}:{number}: includes {header}"


def symbols_of(objects):
    """Each global symbol as (object, name, whether it is defined there)."""
    command = ["nm", "--portability", "--print-file-name", "--extern-only", *objects]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    for line in done.stdout.splitlines():
        path, rest = line.rsplit(": ", 1)
        name, kind = rest.split()[:2]
        if name == "__gnu_lto_slim":
            sys.exit(f"nm can't read {path}: it lacks the compiler's LTO plugin")
        yield path, name, kind not in UNDEFINED


def upward_symbols(sources, objects):
    stems = {f"/{path.with_suffix('.o')}": path for path in sources if path.suffix in (".c", ".S")}
    source_of = {}
    for stem, source in stems.items():
        found = [path for path in objects if path.endswith(stem)]
        if not found:
            yield f"{source}: has no object, so its symbols were not checked"
        source_of.update(dict.fromkeys(found, source))
    symbols = list(symbols_of(source_of))
    homes = {}
    for path, name, is_defined in symbols:
        if is_defined and name not in PASSED_ON:
            homes.setdefault(name, []).append(source_of[path])
    for path, name, is_defined in symbols:
        user = source_of[path]
        if is_defined or name not in homes or (user.parts[0], name) in FROM_GLIBC:
            continue
        # The shim and the command are linked apart, so each may define the same name.
        if not any(may_use(user, at) for at in homes[name]):
            yield f"{user}: uses {name} of {homes[name][0]}"


def problems(objects):
    files = (path for top in LAYERS for path in sorted(Path(top).rglob("*")))
    sources = [path for path in files if path.suffix in SOURCE_SUFFIXES]
    yield from (f"{path}: lies in no layer" for path in sources if not layers_below(path))
    placed = [path for path in sources if layers_below(path)]
    yield from upward_includes(placed)
    yield from upward_symbols(placed, objects)


if __name__ == "__main__":
    found = list(problems(sys.argv[1:]))
    if found:
        rule = "A folder may use only those before it in LAYERS, in tests/support/layers.py."
        sys.exit("\n".join([*found, rule]))
