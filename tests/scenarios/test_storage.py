"""A full disk and a full /dev/shm. Each is a real tmpfs, in the program's own mount namespace."""

import sys

import pytest
from harmless import skip_unless_it_works

START = "import ctypes, mmap, multiprocessing, os; ctypes.CDLL('libcuda.so.1').cuInit(0)\n"
FILL = "try: open({!r}, 'wb', 0).writelines([bytes(4096)] * 999)\nexcept OSError: pass\n"
MAP = (
    "file = open({!r}, 'w+b'); file.truncate(4 << 20)\n"
    "pages = mmap.mmap(file.fileno(), 0); {}; pages.write(bytes(4 << 20))"
)


@pytest.fixture
def verdict_on(sim):
    """Runs Python's source with a tmpfs of 1 MiB at a place, which may be "disk"."""

    def verdict_on(place, source):
        (sim.folder / "disk").mkdir(exist_ok=True)
        mount = f"mount -t tmpfs -o size=1m tmpfs {place}"
        skip_unless_it_works(f"unshare -rm {mount}", "mount a tmpfs", cwd=sim.folder)
        script = f'ulimit -c 0 && {mount} && cd disk && exec "$@"'
        command = ["unshare", "-rm", "sh", "-c", script, "-", sys.executable, "-c", START + source]
        return sim.run(*command, runner=True).report["verdict"]

    return verdict_on


@pytest.mark.parametrize(
    "source",
    ["open('model', 'wb').write(bytes(4 << 20))", MAP.format("model", "pass")],
    ids=["write", "bus error"],
)
def test_a_full_disk_is_named_and_is_the_nodes(sim, verdict_on, source):
    verdict = verdict_on("disk", source)
    assert (verdict["cause"], verdict["certain"], verdict["whose"]) == ("disk-full", True, "node")
    assert f"{sim.folder}/disk" in verdict["summary"] and "1 MiB" in verdict["summary"]


@pytest.mark.parametrize(
    "source",
    [FILL.format("/dev/shm/a") + "multiprocessing.Lock()", MAP.format("/dev/shm/a", "pass")],
    ids=["semaphore", "bus error"],
)
def test_full_shared_memory_is_named_with_its_size(verdict_on, source):
    verdict = verdict_on("/dev/shm", source)
    assert (verdict["cause"], verdict["certain"]) == ("shm-too-small", True)
    assert verdict["whose"] == "node" and "1 MiB" in verdict["summary"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (FILL.format("a") + "{}['label']", "program-error"),
        (MAP.format("model", "file.truncate(0)"), "crash"),
    ],
    ids=["another exception", "a file that was cut short"],
)
def test_an_end_that_is_not_for_lack_of_room_does_not_blame_the_disk(verdict_on, source, cause):
    assert verdict_on("disk", source)["cause"] == cause


def test_a_read_only_image_is_not_the_disk_that_is_full(verdict_on):
    remount = "assert ctypes.CDLL(None).mount(None, b'.', None, 32 | 1, None) == 0\n"
    verdict = verdict_on(
        "disk", FILL.format("a") + remount + "os.write(os.open('/dev/full', 1), b'a')"
    )
    assert (verdict["cause"], verdict["certain"]) == ("disk-full", False)
    assert "doesn't name" in verdict["summary"]
