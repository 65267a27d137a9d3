"""CUWHY_RETRY: what it rescues, and what it leaves alone."""

import re
import signal
import subprocess
import sys

import pytest
from harness import BUILD, MIB, ROOT, execute, finish, meminfo

RETRY = {"CUWHY_RETRY": 1}
IMITATION = BUILD / "scenarios/imitation"


def steps_of(incident):
    return {step["step"]: step for step in incident["recovery"]["steps"]}


@pytest.mark.parametrize(
    ("way", "call", "step", "variables"),
    [
        ("allocation", "cuMemAlloc", "callbacks", {}),
        ("handle", "cublasCreate", "callbacks", {}),
        ("launch", "cuLaunchKernel", "callbacks", {}),
        ("tight_handle", "cublasCreate", "spill", {"CUWHY_SPILL": "256M"}),
        ("tight_allocations", "cuMemAlloc", "spill", {"CUWHY_SPILL": "128M"}),
    ],
)
def test_a_program_that_fails_alone_finishes_with_the_same_results(
    machine, way, call, step, variables
):
    assert machine.run("rescued", way, shim=False).status == 1
    run = machine.run("rescued", way, **RETRY, **variables)
    assert run.assert_rescued(step)["call"] == call
    assert run.out == machine.run("rescued", way, shim=False, ROOM=1).out
    assert run.out.endswith("cudaGetLastError: 0\n")
    assert ("the run is now slower" in run.err) == (step == "spill")
    assert run.process["pinned"]["live_bytes"] < MIB


def test_the_driver_trims_its_pool_by_itself_and_the_peak_counts_it_once(machine):
    run = machine.run("rescued", "pool", **RETRY)
    run.assert_healthy()
    (device,) = run.process["devices"]
    assert device["peak_bytes"] < device["total_bytes"]


def test_a_pool_that_the_driver_leaves_alone_is_trimmed(sim):
    sim.run("rescued", "pool", CUSIM_POOLS_KEEP=1).assert_verdict("own-cache")
    run = sim.run("rescued", "pool", **RETRY, CUSIM_POOLS_KEEP=1)
    assert run.assert_rescued("driver")["cause"] == "own-cache"
    assert run.out == sim.run("rescued", "pool", shim=False, ROOM=1).out


def test_nothing_is_retried_unless_asked(sim):
    run = sim.run("rescued", "allocation", CUWHY_SPILL="8G")
    run.assert_verdict("workload-too-large")
    assert "do nothing without CUWHY_RETRY=1" in run.err


def test_threads_that_fail_at_once_share_the_room_that_is_made(machine):
    run = machine.run("rescued", "threads", **RETRY)
    run.assert_finished()
    assert "failures: 0" in run.out
    assert {each["cause"] for each in run.incidents} == {"own-cache"}
    assert run.process["devices"][0]["live_bytes"] > run.process["devices"][0]["total_bytes"] / 2


@pytest.mark.parametrize("words", [["creates"], ["rescued", "after_neighbour"]])
def test_a_neighbour_that_exits_is_waited_for(machine, words):
    """Without a context, and with one."""
    setting = {**RETRY, "CUWHY_WAIT": "1m"}
    paused = ["sh", "-c", 'echo ready; read line; exec "$0"', *machine.command(words)]
    with (
        machine.started(*(paused if len(words) == 1 else words), shim=True, **setting) as child,
        machine.started("holder") as holder,
    ):
        print(file=child.stdin, flush=True)
        # Unbuffered, so that the rest stays in the pipe.
        first_line = child.stderr.buffer.raw.readline().decode()
        holder.kill()
        run = finish(child)
        run.err = first_line + run.err
    if len(words) > 1:
        assert run.out.endswith("value: 42\ncudaFree: 0\ncudaGetLastError: 0\n")
    assert run.assert_rescued("wait")["cause"] == "other-process"
    assert f"waiting up to 60 s for pid {holder.pid} (holder)" in run.err


def test_a_wait_in_vain_ends_in_the_original_status_and_is_not_repeated(sim):
    with sim.started("holder"):
        run = sim.run("creates", **RETRY, CUWHY_WAIT="300ms")
        assert run.out == sim.run("creates", shim=False).out
    run.assert_verdict("other-process")
    assert run.err.count("waiting up to") == 1
    assert "CUWHY_WAIT" not in run.report["verdict"]["fix"]


def test_nobody_is_waited_for_when_the_program_itself_fills_the_card(sim):
    run = sim.run("own_pool", **RETRY, CUWHY_WAIT="10m")
    run.assert_verdict("own-pool")
    assert "waiting" not in run.err


@pytest.mark.parametrize("in_python", [False, True])
def test_ctrl_c_ends_a_wait(sim, in_python):
    script = "import ctypes as c; c.CDLL('libcublas.so.13').cublasCreate_v2(c.byref(c.c_void_p()))"
    command = [sys.executable, "-c", script] if in_python else sim.command(["creates"])
    env = sim.environment(sim.new_folder(), {**RETRY, "CUWHY_WAIT": "10m"})

    def as_from_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    options = {"stderr": subprocess.PIPE, "text": True, "preexec_fn": as_from_a_terminal}
    with sim.started("holder"), subprocess.Popen(command, env=env, **options) as child:
        try:
            assert "waiting up to 10 min" in child.stderr.readline()
            child.send_signal(signal.SIGINT)
            _, err = child.communicate(timeout=60)
        finally:
            child.kill()
    assert child.returncode == -signal.SIGINT
    assert ("KeyboardInterrupt" in err) == in_python


def test_spilling_stops_at_its_limit(sim):
    run = sim.run("rescued", "tight_allocations", **RETRY, CUWHY_SPILL="99M")
    assert run.out == sim.run("rescued", "tight_allocations", shim=False).out
    assert "no spill, as CUWHY_SPILL allows no more" in run.err


def test_spilling_leaves_the_host_its_share(sim):
    card_mib = meminfo()["MemTotal"] // MIB
    run = sim.run("request_too_large", **RETRY, CUWHY_SPILL="100T", CUSIM_DEVICES=card_mib)
    assert run.status == 1
    assert "the host can't spare that much" in run.err


def test_a_bfc_region_never_spills(sim):
    run = sim.run("tensorflow_like", "fraction", 1, **RETRY, CUWHY_SPILL="16G")
    run.assert_finished()
    assert "cuMemAlloc: 2" in run.out
    assert run.process["pinned"]["peak_bytes"] == 0


def test_another_threads_capture_is_left_whole(machine):
    run = machine.run("hazards", "capture", **RETRY)
    assert run.out.startswith("cudaMalloc: 2\nreleases: 0\ncuStreamEndCapture: 0\ncudaMalloc: 0\n")


def test_a_new_capture_waits_for_a_running_callback(machine):
    machine.differential = False  # it prints what the callback did, which only the shim calls
    run = machine.run("hazards", "late_capture", **RETRY)
    assert run.status == machine.run("hazards", "late_capture", shim=False).status
    assert "stage at the capture's begin: 2\n" in run.out
    assert "cuStreamEndCapture: 0\n" in run.out


@pytest.mark.parametrize(
    ("way", "releases"),
    [
        ("sticky", 0),
        ("forked", 0),
        ("greedy_callback", 1),
        ("held_lock", 1),
        ("removed_callback", 0),
    ],
)
def test_where_nothing_can_be_freed_the_status_is_the_original(machine, way, releases):
    run = machine.run("hazards", way, **RETRY)
    alone = machine.run("hazards", way, shim=False)
    assert run.status == alone.status == 1
    assert f"releases: {releases}\n" in run.out
    statuses = re.compile(r"^cu.*", re.M)
    assert statuses.findall(run.out) == statuses.findall(alone.out)
    assert ("did not return in time" in run.err) == (way == "held_lock")


def test_a_loop_of_hopeless_requests_is_not_retried_each_time(sim):
    run = sim.run("hazards", "hopeless_loop", **RETRY)
    assert int(re.search(r"releases: (\d+)", run.out)[1]) < 20
    assert sum(each["count"] for each in run.incidents) == 201
    assert "the program's callbacks freed nothing" in run.err


@pytest.mark.parametrize(
    ("way", "step", "thread"),
    [
        ("with_gil", "pytorch", "the main thread"),
        ("without_gil", "pytorch", "another thread"),
        ("cupy_pool", "cupy", "another thread"),
        ("starving_cupy", "pytorch", "another thread"),
    ],
)
def test_a_frameworks_cache_is_flushed_on_the_right_thread(sim, way, step, thread):
    alone = sim.run("imitation.py", way, IMITATION)
    alone.assert_verdict("own-cache")
    assert "CUWHY_RETRY=1" in alone.report["verdict"]["fix"]
    assert not alone.report["verdict"]["certain"]
    run = sim.run("imitation.py", way, IMITATION, **RETRY)
    assert run.assert_rescued(step)["cause"] == "own-cache"
    assert run.out == f"flushed on {thread}\nstatus 0\n"


@pytest.mark.parametrize(
    ("way", "out", "note"),
    [
        ("gil_inside_cuda", "status 2\n", "this thread holds the GIL inside CUDA"),
        ("hogged_gil", "status 3\n", "was not released in time"),
        ("raising", "flushed on the main thread\nstatus 3\n", "raised an exception"),
    ],
)
def test_a_flush_that_cannot_run_ends_in_the_original_status(sim, way, out, note):
    run = sim.run("imitation.py", way, IMITATION, **RETRY)
    assert run.out == out
    assert note in steps_of(run.incidents[0])["pytorch"]["note"]
    assert "Traceback" not in run.err


@pytest.mark.parametrize("framework", ["pytorch", "cupy"])
def test_a_frameworks_pinned_cache_is_flushed_for_a_host_failure(sim, framework):
    words = ["imitation.py", f"pinned_{framework}", IMITATION]
    sim.run(*words, CUSIM_PINNED_MIB=100).assert_verdict("pinned-limit")
    incident = sim.run(*words, **RETRY, CUSIM_PINNED_MIB=100).assert_rescued(framework)
    assert list(steps_of(incident)) == ["heap", framework]


def test_a_framework_is_not_asked_while_its_allocator_is_the_caller(sim):
    assert sim.run("imitation.py", "own_allocator", IMITATION, **RETRY).out == "status 2\n"


@pytest.mark.parametrize(("way", "status"), [("convolution", 0), ("hopeless_convolution", 5000)])
def test_a_convolution_that_has_added_to_its_output_is_never_repeated(sim, way, status):
    run = sim.run("imitation.py", way, IMITATION, **RETRY)
    assert run.out == f"flushed on another thread\nadded 1\nstatus {status}\n"


def test_tensorflow_is_told_of_less_free_memory_only_where_it_would_leave_too_little(sim):
    run = sim.run("tensorflow_like", "b", **RETRY)
    run.assert_finished()
    assert run.process["headroom"][0].startswith("keeping 512 MiB of GPU 0")
    assert run.process["headroom"][0] in run.err
    large = sim.run("tensorflow_like", "fraction", 0.5, **RETRY, CUSIM_DEVICES=40960)
    large.assert_healthy()


def test_a_pool_by_fraction_is_refused_only_with_headroom(machine):
    device = machine.run("request_too_large").incidents[0]["device"]
    fraction = (device["free_bytes"] - 40 * MIB) / device["total_bytes"]
    machine.run("tensorflow_like", "fraction", fraction, **RETRY).assert_verdict("own-pool")
    run = machine.run("tensorflow_like", "fraction", fraction, **RETRY, CUWHY_HEADROOM="256M")
    run.assert_finished()
    assert run.out.startswith("cuMemAlloc: 2\ncuMemAlloc: 0\n")
    assert "at a price of" in run.err


@pytest.mark.parametrize(
    "words",
    [
        ["conv_healthy"],
        ["graph_capture"],
        ["every_allocation", "all"],
        ["caffe_like", "train"],
        ["back_off"],
        ["creates"],
        ["pycaffe_like", "train"],
        ["storm", 20],
        ["workspace", "implicit"],
        ["pin_many"],
        ["host_hog", 64],
        ["pytorch_like", "flush"],
    ],
)
def test_a_program_that_passes_alone_is_unchanged(machine, words):
    run = machine.run(*words, **RETRY, CUWHY_HEADROOM="4G")
    run.assert_finished()
    assert run.out == machine.run(*words, shim=False).out


def test_no_other_program_is_refused_for_headroom(sim):
    run = sim.run("own_pool", **RETRY, CUWHY_HEADROOM="1G")
    assert (
        run.process["devices"][0]["peak_bytes"]
        == sim.run("own_pool").process["devices"][0]["peak_bytes"]
    )


@pytest.mark.parametrize(
    "compiler", [["gcc", "-std=c89", "-Dinline=__inline__", "-xc"], ["g++", "-std=c++98", "-xc++"]]
)
def test_the_header_links_nothing_and_knows_whether_the_shim_is_there(sim, tmp_path, compiler):
    source = (
        '#include "cuwhy/cuwhy.h"\nint main(void) { return cuwhy_is_loaded() + 2 * !!dlerror(); }\n'
    )
    program = tmp_path / "program"
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{ROOT}/include", "-no-pie"]
    built = execute([*compiler, *flags, "-", "-o", program, "-ldl"], input=source)
    assert built.returncode == 0, built.stderr
    assert (sim.run(program, shim=False).status, sim.run(program).status) == (0, 1)
