"""The call table as data, and the compiler, for tests that build programs of their own."""

import json
import os
import re
import shlex
from dataclasses import dataclass
from functools import cache

from harness import ROOT, execute

SOURCES = ROOT / "tests/shim/binding"
# With make test-aarch64, CC builds for another architecture, and this command runs its programs.
EMULATOR = shlex.split(os.environ.get("EMULATOR", ""))
SONAMES = {
    "DRIVER": "libcuda.so.1",
    "CUDART": "libcudart.so.13",
    "CUBLAS": "libcublas.so.13",
    "CUBLASLT": "libcublasLt.so.13",
    "CUDNN": "libcudnn.so.9",
    "NCCL": "libnccl.so.2",
}
# In bytes. Every other kind is a whole word.
NARROW_KINDS = {"byte": 1, "short": 2} | dict.fromkeys(
    ("int", "dim", "flags", "device", "levels", "type", "forward", "backdata", "backfilter"), 4
)
NARROW_KINDS |= dict.fromkeys(("ranks", "rank", "element", "reduction"), 4)


@dataclass(frozen=True)
class Row:
    library: str
    symbol: str
    name: str
    since: int
    role: str
    kinds: tuple

    @property
    def per_thread(self):
        return self.symbol.endswith(("_ptsz", "_ptds"))


def compiler(*arguments, language="c", **options):
    command = os.environ.get("CC", "cc") if language == "c" else os.environ.get("CXX", "c++")
    done = execute([*shlex.split(command), "-D_GNU_SOURCE", *arguments], **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(output, *arguments, **options):
    """A program, or a library if the name says so. It needs every library that it is given."""
    output.parent.mkdir(parents=True, exist_ok=True)
    shared = ["-shared", f"-Wl,-soname,{output.name}"] if ".so" in output.name else []
    flags = ["-fPIC", "-pthread", f"-I{SOURCES}", "-Wl,--no-as-needed", *shared]
    compiler(*flags, "-o", output, *arguments, "-ldl", **options)
    if EMULATOR and not shared:
        emulate(output)
    return output


def emulate(program, *guest):
    """Puts a native program in its place, which runs it, or this command, under the emulator."""
    words = [*EMULATOR, *(guest or [program.rename(program.with_suffix(".guest"))])]
    listed = ",".join(json.dumps(str(word)) for word in words)
    source = SOURCES / "emulate.c"
    done = execute(["cc", "-D_GNU_SOURCE", "-static", f"-DWORDS={listed}", "-o", program, source])
    assert done.returncode == 0, done.stderr


@cache
def call_rows():
    macro = "-DCALL(library,symbol,name,since,role,list)=@ library symbol name since role list"
    text = compiler(
        "-E", "-P", "-xc", macro, f"-I{ROOT}/shim", ROOT / "shim/entry/tables/calls.def"
    )
    rows = []
    for entry in text.split("@")[1:]:
        library, symbol, name, since, role, strings = entry.split(None, 5)
        arguments = "".join(re.findall(r'"([^"]*)"', strings))
        kinds = tuple(argument.split()[0] for argument in arguments.split(",") if argument)
        rows.append(Row(library, symbol, name, int(since), role, kinds))
    return tuple(rows)


def dynamic_symbols(path, which):
    """The "defined" or "undefined" names, each with any @version."""
    done = execute(["nm", "--dynamic", f"--{which}-only", path])
    assert done.returncode == 0, done.stderr
    return {line.split()[-1] for line in done.stdout.splitlines()}
