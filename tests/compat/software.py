"""The third-party software that `make test-compat` runs.

software.py [NAME...]             installs those that are missing, as pins.ini has them
software.py --versions [NAME...]  lists what is installed
software.py --pin [NAME...]       resolves them anew, and writes pins.ini; it needs uv

To move to a newer release, change its row here and pin it. They go to $COMPAT_CACHE, or else to
cuwhy-compat in $XDG_CACHE_HOME or ~/.cache. Of a wheel whose symbols are checked, two files stay.
"""

import configparser
import fcntl
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import textwrap
import zipfile
from dataclasses import dataclass
from pathlib import Path

USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("COMPAT_CACHE") or USER_CACHE / "cuwhy-compat").absolute()
TOOLS = ("micromamba", "pip")
CREATE = ["micromamba", "create", "--yes", "--root-prefix", CACHE / "mamba"]
CREATE += ["--override-channels", "--channel", "conda-forge"]
PINS_FILE = Path(__file__).with_name("pins.ini")
PINS = configparser.ConfigParser(interpolation=None)
PINS.read(PINS_FILE)


def run_quietly(*command):
    """Shows the output only on failure. micromamba's own --quiet hides its errors too."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    if done.returncode != 0:
        raise OSError(f"{command[0]} failed:\n{done.stdout.decode(errors='replace')}")


@dataclass(frozen=True)
class Stack:
    """What is installed together, in one folder: conda-forge's packages, then PyPI's."""

    name: str
    conda: tuple = ()
    pypi: tuple = ()

    @property
    def folder(self):
        return CACHE / self.name

    @property
    def python(self):
        return self.folder / "bin/python"

    @property
    def receipt(self):
        """Written last, so that an interrupted installation is done again."""
        return self.folder / "receipt.json"

    @property
    def pins(self):
        """Every package with its exact version, dependencies too: conda-forge's, and PyPI's."""
        return [PINS[self.name].get(source, "").split() for source in ("conda", "pypi")]

    @property
    def installed(self):
        wanted = json.dumps(self.pins)
        return self.receipt.exists() and self.receipt.read_text() == wanted

    def folders(self, name):
        """Its `lib` or `include` folders: conda's one, and one for each of NVIDIA's wheels."""
        return [*self.folder.glob(name), *sorted(self.folder.glob(f"nvidia/*/{name}"))]

    @property
    def library_path(self):
        return ":".join(map(str, self.folders("lib")))

    def library(self, name):
        """The file with the shortest version, which is the soname."""
        found = [path for each in self.folders("lib") for path in each.glob(f"lib{name}.so.*")]
        return min(found, key=lambda path: len(path.name))

    def versions(self):
        """Of the packages that were asked for, as the installers recorded them."""
        found = {}
        for path in self.folder.glob("conda-meta/*.json"):
            name, version, _build = path.stem.rsplit("-", 2)
            found[name] = version
        for pattern in ("*.dist-info", "lib/python*/site-packages/*.dist-info"):
            for path in self.folder.glob(pattern):
                name, version = path.stem.split("-", 1)
                found.setdefault(name.replace("_", "-"), version)
        names = [spec.replace("<", "=").split("=")[0] for spec in self.conda + self.pypi]
        return {name: found[name] for name in names}

    def resolve(self):
        conda, pypi = [], self.pypi
        if self.conda:
            command = [*CREATE, "--dry-run", "--json", "--prefix", CACHE / "none", *self.conda]
            links = json.loads(subprocess.check_output(command))["actions"]["LINK"]
            conda = ["{name}={version}={build}".format(**each) for each in links]
        # A stack without a Python holds only NVIDIA's wheels, which are all named.
        if self.conda and self.pypi:
            (python,) = [each["version"] for each in links if each["name"] == "python"]
            command = ["uv", "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"]
            command += ["--python-version", python]
            pypi = subprocess.check_output(command, input="\n".join(pypi), text=True).split()
        found = {"conda": conda, "pypi": pypi}
        return {
            source: textwrap.fill(" ".join(sorted(specs)), 88, break_on_hyphens=False)
            for source, specs in found.items()
            if specs
        }

    def install(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        conda, pypi = self.pins
        if conda:
            run_quietly(*CREATE, "--prefix", self.folder, *conda)
        if pypi:
            pip = [self.python, "-I", "-m", "pip"] if conda else ["pip"]
            flags = ["--no-cache-dir", "--no-compile", "--no-deps"]
            run_quietly(
                *pip, "install", *flags, *([] if conda else ["--target", self.folder]), *pypi
            )
        self.receipt.write_text(json.dumps(self.pins))


@dataclass(frozen=True)
class Excerpt:
    """A few files of one wheel. The wheel itself is not kept."""

    package: str
    version: str
    python_version: str
    members: tuple  # how their paths end

    @property
    def name(self):
        return f"symbols-{self.package}-{self.version}"

    @property
    def folder(self):
        return CACHE / self.name

    @property
    def installed(self):
        return all((self.folder / Path(member).name).exists() for member in self.members)

    def versions(self):
        return {self.package: self.version}

    def install(self):
        self.folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            flags = ["--no-cache-dir", "--no-deps", "--python-version", self.python_version]
            wanted = f"{self.package}=={self.version}"
            run_quietly("pip", "download", *flags, "--dest", scratch, wanted)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                for member in self.members:
                    # Some releases leave a header under its old path that includes the new one.
                    found = [each for each in wheel.infolist() if each.filename.endswith(member)]
                    largest = max(found, key=lambda each: each.file_size)
                    Path(wheel.extract(largest, scratch)).rename(self.folder / Path(member).name)


def wheels(suffix, **versions):
    return tuple(f"nvidia-{name.replace('_', '-')}{suffix}=={v}" for name, v in versions.items())


# The compiler's wheels are there for the crt/ headers, which cudart's include.
TOOLKITS = (
    Stack("cuda-9.2", conda=("cudatoolkit=9.2.148", "cudnn=7.6.5")),
    Stack("cuda-10.0", conda=("cudatoolkit=10.0.130", "cudnn=7.6.5")),
    Stack("cuda-10.2", conda=("cudatoolkit=10.2.89", "cudnn=7.6.5")),
    Stack(
        "cuda-11.8",
        pypi=wheels(
            "-cu11",
            cuda_runtime="11.8.89",
            cuda_nvcc="11.8.89",
            cublas="11.11.3.6",
            cudnn="8.9.6.50",
        ),
    ),
    Stack(
        "cuda-12",
        pypi=wheels(
            "-cu12",
            cuda_runtime="12.9.79",
            cuda_nvcc="12.9.86",
            cublas="12.9.3.13",
            cudnn="9.29.0.40",
        ),
    ),
    Stack(
        "cuda-13",
        pypi=wheels(
            "",
            cuda_runtime="13.5.76",
            cuda_crt="13.5.79",
            cublas="13.11.0.59",
            cudnn_cu13="9.29.0.40",
        ),
    ),
)
TENSORFLOWS = (
    Stack("tensorflow-2.22", conda=("python=3.12", "pip"), pypi=("tensorflow==2.22.0",)),
    Stack("tensorflow-2.14", conda=("python=3.11", "pip"), pypi=("tensorflow==2.14.1", "numpy<2")),
    Stack("tensorflow-2.6", conda=("python=3.9", "tensorflow-base=2.6.2=cuda112*")),
    Stack(
        "tensorflow-1.15",
        conda=("python=3.7", "pip"),
        pypi=("tensorflow-gpu==1.15.5", "protobuf<3.21"),
    ),
    Stack(
        "tensorflow-1.13",
        conda=("python=3.7", "pip"),
        pypi=("tensorflow-gpu==1.13.2", "protobuf<3.21", "numpy<1.17"),
    ),
)
PYTORCH_EXCERPTS = tuple(
    Excerpt("torch", version, python, ("/libc10.so", "/libc10_cuda.so"))
    for version, python in {
        "1.13.1": "3.10",
        "2.0.1": "3.10",
        "2.4.1": "3.10",
        "2.16.0": "3.12",
    }.items()
)
# The releases on both sides of each change that the hooks must know of, and the newest.
TENSORFLOW_EXCERPTS = tuple(
    Excerpt(
        "tensorflow", version, python, ("/libtensorflow_framework.so.2", "/framework/allocator.h")
    )
    for version, python in {
        "2.3.4": "3.8",
        "2.4.4": "3.8",
        "2.10.1": "3.10",
        "2.11.1": "3.10",
        "2.22.0": "3.12",
    }.items()
)
# Without the part that has the descriptors.
CUDNN_9_1 = Excerpt(
    "nvidia-cudnn-cu12", "9.1.0.70", "3.12", ("/libcudnn.so.9", "/libcudnn_graph.so.9")
)
EXCERPTS = (*PYTORCH_EXCERPTS, *TENSORFLOW_EXCERPTS, CUDNN_9_1)
STACKS = {stack.name: stack for stack in TENSORFLOWS + TOOLKITS + EXCERPTS}
# For `make test-pythons`.
MINORS = range(7, 15)
INTERPRETERS = (
    # The newest release of each when it was pinned, and the first.
    *(Stack(f"python-3.{minor}", (f"python=3.{minor}", "greenlet")) for minor in MINORS),
    *(Stack(f"python-3.{minor}.0", (f"python==3.{minor}.0",)) for minor in MINORS),
    Stack("python-3.15", ("python=3.15",)),
    Stack("python-3.13t", ("python=3.13=*_cp313t",)),
    Stack("python-3.14t", ("python=3.14=*_cp314t",)),
    # These must get no Python stacks.
    Stack("python-3.6", ("python=3.6",)),
    Stack("pypy-3.9", ("python=3.9=*_pypy",)),
)


def check_this_machine():
    if platform.machine() != "x86_64":
        sys.exit(f"The old releases exist for x86-64 alone, and this is {platform.machine()}.")
    absent = [tool for tool in TOOLS if not shutil.which(tool)]
    if absent:
        sys.exit(
            f"make test-compat installs its software with {' and '.join(TOOLS)}. "
            f"Put {' and '.join(absent)} on the PATH."
        )


def install(stack):
    CACHE.mkdir(parents=True, exist_ok=True)
    # Several checkouts may share the cache.
    with open(CACHE / f"{stack.name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stack.installed:
            print(f"Installing {stack.name} in {stack.folder}", flush=True)
            try:
                stack.install()
            except OSError as error:
                sys.exit(f"{stack.name} was not installed; the next run tries again. {error}")


def print_versions(stacks):
    for stack in stacks:
        versions = ", ".join(f"{name} {version}" for name, version in stack.versions().items())
        print(f"{stack.name}: {versions}")


def pin(stacks):
    for stack in stacks:
        PINS[stack.name] = stack.resolve()
        with open(PINS_FILE, "w") as file:
            file.write("# Written by software.py --pin.\n\n")
            PINS.write(file)


def choose(names, stacks):
    known = {stack.name: stack for stack in stacks}
    unknown = [name for name in names if name not in known]
    if unknown:
        sys.exit(f"There is no {unknown[0]}. Choose from: {' '.join(known)}")
    return [known[name] for name in names or known]


def main(words):
    if words[:1] == ["--pin"]:
        return pin(choose(words[1:], TENSORFLOWS + TOOLKITS + INTERPRETERS))
    if words[:1] == ["--versions"]:
        return print_versions(choose(words[1:], STACKS.values()))
    missing = [stack for stack in choose(words, STACKS.values()) if not stack.installed]
    if missing:
        check_this_machine()
    for stack in missing:
        install(stack)


if __name__ == "__main__":
    main(sys.argv[1:])
