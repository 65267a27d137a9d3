"""The third-party software that `make test-compat` runs.

software.py [NAME...] installs those that are missing, and software.py --versions lists them.
"""

import fcntl
import json
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("COMPAT_CACHE") or USER_CACHE / "cuwhy-compat").absolute()
TOOLS = ("micromamba", "pip")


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
    def installed(self):
        wanted = json.dumps([self.conda, self.pypi])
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

    def install(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        if self.conda:
            create = ["micromamba", "create", "--yes", "--root-prefix", CACHE / "mamba"]
            channel = ["--override-channels", "--channel", "conda-forge"]
            run_quietly(*create, *channel, "--prefix", self.folder, *self.conda)
        if self.pypi:
            pip = [self.python, "-I", "-m", "pip"] if self.conda else ["pip"]
            place = [] if self.conda else ["--no-deps", "--target", self.folder]
            run_quietly(*pip, "install", "--no-cache-dir", "--no-compile", *place, *self.pypi)
        self.receipt.write_text(json.dumps([self.conda, self.pypi]))


def wheels(suffix, *names):
    return tuple(f"nvidia-{name}{suffix}" for name in names)


# The compiler's wheels are there for the crt/ headers, which cudart's include.
TOOLKITS = (
    Stack("cuda-9.2", conda=("cudatoolkit=9.2", "cudnn=7.6")),
    Stack("cuda-10.0", conda=("cudatoolkit=10.0", "cudnn=7.6")),
    Stack("cuda-10.2", conda=("cudatoolkit=10.2", "cudnn=7.6")),
    Stack(
        "cuda-11.8",
        pypi=(*wheels("-cu11", "cuda-runtime", "cuda-nvcc", "cublas"), "nvidia-cudnn-cu11==8.9.*"),
    ),
    Stack(
        "cuda-12",
        pypi=(*wheels("-cu12", "cuda-runtime", "cuda-nvcc", "cublas"), "nvidia-cudnn-cu12==9.*"),
    ),
    Stack(
        "cuda-13",
        pypi=(*wheels("==13.*", "cuda-runtime", "cuda-crt", "cublas"), "nvidia-cudnn-cu13==9.*"),
    ),
)
TENSORFLOWS = (
    Stack("tensorflow-current", conda=("python=3.12", "pip"), pypi=("tensorflow",)),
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
STACKS = {stack.name: stack for stack in TENSORFLOWS + TOOLKITS}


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


def print_versions():
    for stack in STACKS.values():
        versions = ", ".join(f"{name} {version}" for name, version in stack.versions().items())
        print(f"{stack.name}: {versions}")


def main(names):
    if names == ["--versions"]:
        return print_versions()
    unknown = [name for name in names if name not in STACKS]
    if unknown:
        sys.exit(f"There is no {unknown[0]}. Choose from: {' '.join(STACKS)}")
    missing = [STACKS[name] for name in names or STACKS if not STACKS[name].installed]
    if missing:
        check_this_machine()
    for stack in missing:
        install(stack)


if __name__ == "__main__":
    main(sys.argv[1:])
