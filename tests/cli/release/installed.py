"""make test-dist: each way to install, outside the checkout and without root."""

import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from harness import BUILD, ROOT, clean_environment, execute
from installs import assert_explains, files_in, make

(TARBALL,) = (BUILD / "dist").glob("*.tar.gz")
(WHEEL,) = (BUILD / "dist").glob("*.whl")
NOBODY = 65534
OLD = BUILD / "glibc-2.17"


def succeed(command, **options):
    done = execute(command, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class User:
    """Has a home folder with a blank in its name, and is never root."""

    def __init__(self, top):
        self.home = top / "my home"
        self.home.mkdir()
        self.options = {"cwd": self.home, "env": {**clean_environment(), "HOME": str(self.home)}}
        self.options["env"]["PATH"] = "/usr/bin:/bin"
        if os.getuid() == 0:
            top.chmod(0o755)
            self.options.update(user=NOBODY, group=NOBODY, extra_groups=[])
            self.take(self.home)

    def take(self, path):
        if os.getuid() == 0:
            succeed(["chown", "-R", f"{NOBODY}:{NOBODY}", path])
        return path

    def run(self, *words):
        return succeed(words, **self.options)

    def copy(self, path):
        return shutil.copy(path, self.home)

    def clone(self):
        succeed(["git", "clone", "-q", ROOT, self.home / "clone"])
        return self.take(self.home / "clone")

    def venv(self):
        self.run("python3", "-m", "venv", "venv")
        return self.home / "venv/bin"

    def pip(self, *words):
        python = self.home / "venv/bin/python"
        return self.run(python, "-m", "pip", "--isolated", "--disable-pip-version-check", *words)


@pytest.fixture
def user():
    with tempfile.TemporaryDirectory() as top:
        yield User(Path(top))


@pytest.fixture
def unpacked(user):
    user.run("tar", "xf", user.copy(TARBALL))
    return user.home / TARBALL.name.removesuffix(".tar.gz")


def test_the_tarball(unpacked, sim):
    assert_explains(sim, unpacked / "bin/cuwhy")
    env = {**clean_environment(), "PKG_CONFIG_PATH": str(unpacked / "lib/pkgconfig")}
    succeed(["pkg-config", "--validate", "cuwhy"], env=env)
    for page in (unpacked / "share/man/man1").iterdir():
        done = execute(["man", "--warnings", "-l", page])
        assert (done.stderr, "EXAMPLES" in done.stdout) == ("", True)
    for file in files_in(unpacked):
        assert bytes(ROOT) not in (unpacked / file).read_bytes(), file


def test_the_notices_cover_the_libraries_and_the_command_links_again(unpacked, sim):
    notices = unpacked / "share/doc/cuwhy"
    for name in ("elfutils", "jansson", "ncurses", "zlib", "bzip2", "xz-utils"):
        assert f"licenses/{name}.txt" in (notices / "NOTICE").read_text()
        assert "copyright" in (notices / f"licenses/{name}.txt").read_text().lower()
    assert "LESSER GENERAL PUBLIC LICENSE" in (notices / "licenses/LGPL-3").read_text()
    (unpacked / "bin/cuwhy").unlink()
    succeed(["sh", notices / "relink/link.sh"], cwd=unpacked / "bin")
    assert_explains(sim, unpacked / "bin/cuwhy")


@pytest.fixture(scope="module")
def sysroot():
    """glibc 2.17, with the simulated GPU and a scenario built against it."""
    if not list(OLD.glob("*/sysroot")):
        if not shutil.which("micromamba"):
            pytest.skip("glibc 2.17 comes from conda-forge, and micromamba is not installed")
        package = f"sysroot_linux-{'64' if 'x86_64' in TARBALL.name else 'aarch64'}=2.17"
        succeed(["micromamba", "create", "-qy", "-p", OLD, "-c", "conda-forge", package])
    (root,) = OLD.glob("*/sysroot")
    # The simulation uses locks that the kernel has, and those headers lack.
    flags = "CFLAGS=-g -DF_OFD_GETLK=36 -DF_OFD_SETLK=37"
    targets = ["sim", f"{OLD}/build/scenarios/own_pool"]
    done = make("-j2", f"BUILD={OLD}/build", f"CC={compiler_for(root)}", flags, *targets)
    assert done.returncode == 0, done.stderr
    return root


def compiler_for(root, runs_here=False):
    compiler = f"cc --sysroot={root} -B{root}/usr/lib64 -L{root}/lib64 -L{root}/usr/lib64"
    loader = (
        f" -Wl,--dynamic-linker={root}/lib64/ld-2.17.so,--disable-new-dtags,-rpath,{root}/lib64"
    )
    return compiler + loader * runs_here


def test_the_binding_tests_pass_on_glibc_2_17(unpacked, sysroot, tmp_path):
    (tmp_path / "sim").symlink_to(OLD / "build/sim")
    for file in ("bin/cuwhy", "lib/cuwhy/libcuwhy.so"):
        shutil.copy(unpacked / file, tmp_path)
    compiler = compiler_for(sysroot, runs_here=True)
    env = {**clean_environment(), "BUILD": str(tmp_path), "CC": compiler}
    # This machine's C++ runtime doesn't load there.
    chosen = [
        "tests/shim/test_binding.py",
        "tests/shim/test_call_table.py",
        "-k",
        "not passed_over",
    ]
    succeed([sys.executable, "-m", "pytest", "-q", "--tb=short", *chosen], env=env, cwd=ROOT)


@pytest.mark.parametrize("bind_now", ["", "1"], ids=["lazy", "now"])
def test_on_glibc_2_17_a_program_may_lack_libdl_or_libpthread(unpacked, sysroot, sim, bind_now):
    compiler = compiler_for(sysroot, runs_here=True).split()
    (sim.folder / "bare.c").write_text("int main(void) { return 7; }")
    succeed([*compiler, "-o", "bare", "bare.c"], cwd=sim.folder)
    succeed([*compiler, "-o", "late", ROOT / "tests/cli/release/late.c", "-ldl"], cwd=sim.folder)
    shutil.copy(unpacked / "lib/cuwhy/libcuwhy.so", sim.folder)
    variables = {"LD_PRELOAD": sim.folder / "libcuwhy.so", "LD_BIND_NOW": bind_now}
    variables["LD_LIBRARY_PATH"] = f"{OLD}/build/sim:{sysroot}/lib64"
    bare = sim.run("./bare", **variables)
    assert (bare.status, bare.err) == (7, "")
    with sim.started("holder"):
        late = sim.run("./late", **variables)
    # Only NVML knows the holder, and it is asked on a thread of the shim's.
    late.assert_verdict("other-process")
    assert "(pid " in late.err


def test_the_tarball_under_the_loader_of_glibc_2_17(unpacked, sysroot, sim):
    loader = [sysroot / "lib64/ld-2.17.so", "--library-path", f"{sysroot}/lib64"]
    assert_explains(sim, *loader, unpacked / "bin/cuwhy")


def test_every_command_in_a_root_that_has_only_glibc_2_17(unpacked, sysroot, tmp_path):
    private = ["unshare", "--map-root-user", "--mount", "--pid", "--fork"]
    if execute([*private, "--mount-proc", "true"]).returncode != 0:
        pytest.skip("this user can't make a mount namespace")
    root = tmp_path / "root"
    shutil.copytree(sysroot / "lib64", root / "lib64", symlinks=True, ignore=beyond_glibc)
    shutil.copytree(unpacked, root / "cuwhy")
    shutil.copytree(OLD / "build/sim", root / "sim", symlinks=True)
    shutil.copy(OLD / "build/scenarios/own_pool", root)
    shutil.copy(ROOT / "tests/cli/logs/tensorflow2_pool.log", root / "log")
    (root / "lib").symlink_to("lib64")
    for folder in ("dev", "proc", "tmp"):
        (root / folder).mkdir()
    (root / "dev/null").touch()
    env = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": "/sim", "CUSIM_STATE": "/tmp/cards"}
    # A missing symbol is then an error at the start, and not only on the path that uses it.
    env["LD_BIND_NOW"] = "1"

    def inside(*words):
        enter = [*private, f"--root={root}", "--mount-proc"]
        return execute([*enter, "/cuwhy/bin/cuwhy", *words], env=env)

    assert inside("run", "/own_pool").stderr.endswith("[own-pool]\n")
    # With no libgcc_s, a stack is only the caller's frame.
    assert " at common.h:" in inside("report", "--all").stdout
    assert json.loads(inside("report", "--json").stdout)["verdict"]["cause"] == "own-pool"
    assert "<html" in inside("report", "--html", "-").stdout
    assert json.loads(inside("export", "--format", "perfetto").stdout)["traceEvents"]
    assert "own-pool" in inside("explain", "/log").stdout
    assert json.loads(inside("check", "--json").stdout)["healthy"]
    assert inside("diff", "cuwhy-traces", "cuwhy-traces").returncode == 0


def beyond_glibc(folder, names):
    wanted = ("ld-", "libc.so", "libc-", "libdl", "libm.so", "libm-", "libpthread", "librt")
    return [name for name in names if not name.startswith(wanted)]


def test_the_wheel(user, sim):
    folder = user.venv()
    before = files_in(folder.parent)
    user.pip("install", "--no-index", user.copy(WHEEL))
    assert_explains(sim, folder / "cuwhy")
    assert_explains(sim, folder / "python", "-m", "cuwhy")
    assert "share/doc/cuwhy/NOTICE" in files_in(folder.parent)
    user.pip("uninstall", "-y", "cuwhy")
    assert files_in(folder.parent) == before


@pytest.mark.parametrize("option", ["--prefix", "--target"])
def test_the_wheel_in_a_folder_of_the_users_choice(user, sim, option):
    user.venv()
    user.pip("install", "--no-index", option, "chosen", user.copy(WHEEL))
    assert_explains(sim, user.home / "chosen/bin/cuwhy")
    (launcher,) = (user.home / "chosen").rglob("cuwhy/__main__.py")
    assert_explains(sim, sys.executable, launcher)


@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C"}, {"LANG": "C.UTF-8"}])
def test_python_leaves_no_mark_on_the_programs_signals_or_environment(tmp_path, locale):
    with zipfile.ZipFile(WHEEL) as wheel:
        wheel.extractall(tmp_path, ["cuwhy/__init__.py", "cuwhy/__main__.py"])
    succeed(["tar", "xf", TARBALL, "--strip-components=1"], cwd=tmp_path)

    def seen_by_the_program(*command):
        options = {"env": {"PATH": "/usr/bin:/bin", **locale}, "cwd": tmp_path}
        shown = succeed([*command, "run", "env"], **options)
        shown += succeed([*command, "run", "grep", "^Sig[IB]", "/proc/self/status"], **options)
        return sorted(line for line in shown.splitlines() if not line.startswith("CUWHY_RUN"))

    assert seen_by_the_program(sys.executable, "-m", "cuwhy") == seen_by_the_program("bin/cuwhy")


def test_the_git_url(user, sim):
    folder = user.venv()
    user.pip("install", "--no-index", f"git+{user.clone().as_uri()}")
    assert_explains(sim, folder / "cuwhy")
    (tags,) = folder.parent.rglob("cuwhy-*.dist-info/WHEEL")
    assert "Tag: py3-none-linux_" in tags.read_text()


def test_make_install(user, sim):
    clone = user.clone()
    user.run("make", "-j2", "-C", clone, "install", "CFLAGS=-O0", "PREFIX=~/.local")
    user.run("make", "-C", clone, "clean")
    assert_explains(sim, user.home / ".local/bin/cuwhy")
    user.run("make", "-C", clone, "uninstall", "PREFIX=~/.local")
    assert files_in(user.home / ".local") == set()
