"""Each cause, and beside it a near miss that must not give it. Those with `machine` also run on a
real GPU. The causes about a full card that one program shows are in test_scenarios.py."""

import contextlib
import importlib.util
import os
import re
import signal
from pathlib import Path

import pytest
from harness import ROOT, SIM, execute, finish

INTERNAL_ERROR = {"CUSIM_FAIL": "cudnnCreate=4000"}


def fix_of(run):
    return run.report["verdict"]["fix"]


@pytest.mark.shares_gpu
def test_a_child_forked_after_cuinit(machine):
    run = machine.run("fork_after_init")
    run.assert_verdict("fork-after-init")
    parent, child = run.report["processes"]
    assert run.report["verdict"]["pid"] == child["pid"]
    assert f"pid {parent['pid']} started CUDA" in run.report["verdict"]["summary"]
    assert re.search(r"cuInit .*\n?.*fork_after_init\.c:\d+", run.text)
    machine.run("host_hog", "worker", 64).assert_healthy()


@pytest.mark.shares_gpu
def test_a_handle_made_during_capture(machine):
    run = machine.run("graph_capture", "create")
    run.assert_verdict("graph-capture")
    assert {each["cause"] for each in run.incidents} == {"graph-capture"}


@pytest.mark.parametrize("words", [["huge_tensor"], ["huge_tensor", "nd"]])
@pytest.mark.shares_gpu
def test_a_tensor_of_two_to_the_31_elements(machine, words):
    run = machine.run(*words)
    run.assert_verdict("tensor-too-large")
    assert "2147483648 elements" in run.err


def test_a_huge_tensor_that_cudnn_7_refuses_only_in_the_convolution(sim):
    sim.run("huge_tensor_cudnn7").assert_verdict("tensor-too-large")


@pytest.mark.shares_gpu
def test_a_bad_argument_shows_cudnns_message_which_the_program_still_gets(machine):
    run = machine.run("conv_fails", "forward", "message")
    run.assert_verdict("bad-argument")
    assert run.out == machine.run("conv_fails", "forward", "message", shim=False).out
    first_words = re.search(r"message: (.{20})", run.out)[1]
    assert first_words in run.incidents[0]["library_message"]


def test_a_cache_that_starves_a_library(machine):
    run = machine.run("pytorch_like", "cache")
    run.assert_verdict("own-cache")
    assert "live or cached" in run.report["verdict"]["summary"]
    assert "empty_cache" in fix_of(run) and "smaller batch" in fix_of(run)


def test_ranks_that_share_a_gpu(machine):
    run = machine.run("siblings")
    run.assert_verdict("sibling-process")
    assert "pid " + re.search(r"rank 0: (\d+)", run.out)[1] in run.report["verdict"]["summary"]
    assert [each["rank"] for each in run.report["processes"]] == [0, 1]


def test_ranks_with_a_gpu_each_are_healthy(sim):
    assert sim.run("siblings", "spread", CUSIM_DEVICES="8192,8192").report["verdict"] is None


@contextlib.contextmanager
def left_behind(machine, *words):
    with machine.started("orphan", *words) as job:
        job.wait()
        yield
        job.stdin.close()
        job.stdout.read()


@pytest.mark.parametrize(
    ("words", "cause"), [([], "orphan-process"), (["daemon"], "other-process")]
)
def test_a_dead_jobs_worker_is_an_orphan_and_a_daemon_is_not(machine, words, cause):
    with left_behind(machine, *words):
        run = machine.run("creates")
    run.assert_verdict(cause)
    (holder,) = run.incidents[0]["device"]["holders"]
    assert (f"kill {holder['pid']}" in fix_of(run)) == (cause == "orphan-process")


def test_use_that_nvml_gives_to_nobody(sim):
    run = sim.run("own_pool", CUSIM_HIDDEN_MIB=6000)
    on_host = os.readlink("/proc/self/ns/pid") == "pid:[4026531836]"
    run.assert_verdict("orphan-process" if on_host else "other-process")
    assert "pid" not in run.report["verdict"]["summary"]


def test_a_desktop_that_holds_the_missing_part(sim):
    sim.run("creates", CUSIM_GRAPHICS="4242:7020").assert_verdict("desktop")


def test_situation_c_blames_neither_memory_nor_the_desktop(sim):
    card = {"CUSIM_GRAPHICS": "4242:1300", "CUSIM_RESERVED_MIB": 0, "CUSIM_CONTEXT_MIB": 230}
    run = sim.run("creates", "wait", **card, CUSIM_FAIL="cublasCreate_v2=1,cudnnCreate=4000")
    run.assert_verdict("undetermined")
    assert re.search(r"6\.\d+ GiB free of 8 GiB", run.err)
    assert "ruled out: a full GPU and its other users, host memory" in run.err
    assert "JIT cache" in fix_of(run) and "cuwhy diff" in fix_of(run)


def test_an_internal_error_with_no_visible_reason_is_undetermined(sim):
    run = sim.run("creates", **INTERNAL_ERROR)
    run.assert_verdict("undetermined")
    assert not run.report["verdict"]["certain"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["leak", "memory"], "memory-leak"),
        (["leak", "warm_up"], "workload-too-large"),
        (["leak", "handles"], "handle-leak"),
        (["caffe_like", "full"], "workload-too-large"),
        (["workspace"], "workspace-too-large"),
    ],
)
def test_a_leak_or_a_workspace_is_told_from_a_large_workload(machine, words, cause):
    run = machine.run(*words)
    run.assert_verdict(cause)
    assert bool(re.search(r"\n  leak +\w+ at leak\.c:\d+", run.text)) == cause.endswith("-leak")
    assert ("IMPLICIT_GEMM" in fix_of(run)) == (words == ["workspace"])


def test_a_verdicts_line_is_the_one_to_change_and_never_the_messenger(sim):
    run = sim.run("leak", "handles")
    verdict = run.report["verdict"]
    assert (verdict["cause"], verdict["trigger"]) == ("handle-leak", "call")
    assert f"made at leak.c:{verdict['line']['line']} in " in verdict["summary"]

    run = sim.run("request_too_large")
    verdict = run.report["verdict"]
    assert verdict["line"] == run.incident(verdict["call"])["line"]
    assert verdict["detail"][-1].startswith("the largest request that would fit now is ")

    verdict = sim.run("device_assert").report["verdict"]
    assert verdict["cause"] == "earlier-error"
    source = (ROOT / "tests/scenarios/device_assert.c").read_text().splitlines()
    assert "cuLaunchKernel" in source[verdict["line"]["line"] - 1]


def test_data_that_follows_a_workspace_query_is_no_workspace(sim):
    assert sim.run("workspace", "data").report["verdict"]["cause"] != "workspace-too-large"
    sim.run("workspace", "implicit").assert_healthy()


def test_a_mig_slice(sim):
    run = sim.run("workload_too_large", CUSIM_DEVICES=40960, CUSIM_MIG_MIB=5120)
    run.assert_verdict("device-limit")
    sim.run("own_pool", CUSIM_DEVICES=40960, CUSIM_MIG_MIB=5120).assert_verdict("own-pool")


def test_an_mps_limit_counts_only_under_mps(sim):
    limit = {"CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": "0=2G"}
    sim.run("workload_too_large", **limit, CUSIM_MPS=1).assert_verdict("device-limit")
    sim.run("workload_too_large", **limit).assert_verdict("workload-too-large")


def test_on_unified_memory_the_hosts_use_is_no_neighbour(sim):
    run = sim.run("own_pool", CUSIM_UNIFIED=1, CUSIM_HIDDEN_MIB=6000)
    run.assert_verdict("host-memory")
    assert "share one memory" in run.err
    assert "host memory is not the cause" not in run.err


def test_pinned_memory_that_runs_out(sim):
    run = sim.run("pin_many", CUSIM_PINNED_MIB=257)  # the shim pins a page for marks
    run.assert_verdict("pinned-limit")
    assert "beside 256 MiB in 4 blocks" in run.err


@pytest.mark.parametrize("limit", ["-l 64", "-v 4000000000", "-n 200"])
def test_a_limit_beside_an_unrelated_failure_is_not_blamed(machine, limit):
    machine.run("own_pool", ulimit=limit).assert_verdict("own-pool")


@pytest.mark.parametrize("files", [12, 24])
@pytest.mark.shares_gpu
def test_too_few_descriptors_are_not_a_missing_gpu(machine, files):
    run = machine.run("creates", ulimit=f"-n {files}")
    run.assert_verdict("file-limit")
    assert run.out == machine.run("creates", shim=False, ulimit=f"-n {files}").out


@pytest.mark.parametrize(
    ("program", "variables", "cause"),
    [
        ("creates", {"CUSIM_DRIVER_VERSION": 12080}, "driver-too-old"),
        ("workload_too_large", {"CUSIM_DRIVER_VERSION": 12080}, "driver-too-old"),
        ("own_pool", {"CUSIM_DRIVER_VERSION": 13020}, "own-pool"),
        ("creates", {"CUSIM_DRIVER_MISMATCH": 1}, "driver-mismatch"),
        ("creates", {"CUSIM_FAIL": "nvmlInit_v2=9,cudnnCreate=4000"}, "undetermined"),
        ("creates", {"CUSIM_DEVICES": ""}, "no-device"),
        ("creates", {"CUSIM_FAIL": "cuInit=34"}, "no-device"),
        ("conv_healthy", {"CUSIM_ECC_ERRORS": 3}, "hardware-fault"),
        ("conv_healthy", {"CUSIM_GPU_LOST": 2}, "hardware-fault"),
        ("creates", {"CUSIM_GPU_LOST": 1}, "hardware-fault"),
        ("request_too_large", {"CUSIM_ECC_ERRORS": 3}, "request-too-large"),
        ("own_pool", {"CUSIM_COMPUTE_MODE": 3}, "own-pool"),
        ("creates", {"CUSIM_COMPUTE_MODE": 2}, "exclusive-mode"),
    ],
)
def test_the_state_of_the_node(sim, program, variables, cause):
    sim.run(program, **variables).assert_verdict(cause)


def test_an_exclusive_gpu_names_its_holder(sim):
    with sim.started("idle", CUSIM_COMPUTE_MODE=3) as holder:
        run = sim.run("creates", CUSIM_COMPUTE_MODE=3)
    run.assert_verdict("exclusive-mode")
    assert f"pid {holder.pid} has it" in run.err


def test_cudnn_from_two_releases(sim):
    path = {"LD_LIBRARY_PATH": f"{SIM}/mixed-cudnn:{SIM}"}
    run = sim.run("conv_fails", "forward", **path)
    run.assert_verdict("library-mismatch")
    assert re.search(r"cuDNN is 9\.19, and its part \S+ is 9\.14", run.err)
    assert "LD_LIBRARY_PATH chose" in fix_of(run)
    sim.run("own_pool", **path).assert_verdict("own-pool")


@pytest.mark.shares_gpu
def test_the_real_cudnn_from_two_releases(gpu, tmp_path):
    spec = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.cudnn")
    if not spec:
        pytest.skip("there is no second cuDNN, from pip, to mix with the system's")
    mixed = tmp_path / "mixed"
    mixed.mkdir()
    for name in ("libcudnn.so.9", "libcudnn_graph.so.9"):
        (mixed / name).symlink_to(Path(spec.submodule_search_locations[0], "lib", name))
    path = f"{mixed}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    gpu.run("conv_healthy", LD_LIBRARY_PATH=path).assert_verdict("library-mismatch")


@pytest.mark.parametrize("status", [1008, 3009])
def test_a_missing_sublibrary_is_named(sim, status):
    broken = {"LD_LIBRARY_PATH": SIM / "no-cnn", "CUSIM_MISSING_STATUS": status}
    hiding = []
    if "libcudnn_cnn.so.9" in execute(["/sbin/ldconfig", "-p"]).stdout:
        hiding = [
            "unshare",
            "-rm",
            "sh",
            "-c",
            'mount --bind /dev/null /etc/ld.so.cache && exec "$@"',
            "-",
        ]
        if execute([*hiding, "true"]).returncode != 0:
            pytest.skip("the system's own libcudnn_cnn.so.9 can't be hidden from the loader")
    run = sim.run(*hiding, *sim.command(["conv_fails", "forward"]), **broken)
    run.assert_verdict("library-missing")
    assert "libcudnn_cnn.so.9" in run.report["verdict"]["summary"]
    sim.run("creates", **broken).assert_healthy()


@pytest.mark.shares_gpu
def test_code_for_another_gpu(machine):
    run = machine.run("wrong_arch")
    run.assert_verdict("unsupported-arch")
    assert re.search(r"no binary for sm_\d+", run.err)


def test_a_broken_jit_cache_is_a_suspicion(sim, tmp_path):
    (tmp_path / "cache").touch()
    broken = {"CUSIM_JIT_CACHE": 1, "CUDA_CACHE_PATH": tmp_path / "cache"}
    run = sim.run("creates", **broken)
    run.assert_verdict("jit-cache")
    assert not run.report["verdict"]["certain"]
    sim.run("creates", **broken, CUDA_CACHE_DISABLE=1, **INTERNAL_ERROR).assert_verdict(
        "undetermined"
    )
    sim.run("own_pool", CUDA_CACHE_PATH=tmp_path / "cache").assert_verdict("own-pool")


def test_another_namespaces_pids_make_no_stranger_of_this_process(sim):
    sim.run("workload_too_large", CUSIM_NVML_PIDS="host").assert_verdict("workload-too-large")
    with sim.started("holder", 1500):
        run = sim.run("own_pool", CUSIM_NVML_PIDS="host")
    run.assert_verdict("other-process")
    assert [(each["self"], each["name"]) for each in run.incidents[0]["device"]["holders"]] == [
        (False, None),
        (True, None),
    ]
    assert "as the host numbers it" in fix_of(run)


@pytest.mark.parametrize(
    "blind", [{"CUSIM_NVML_PIDS": "none"}, {"LD_LIBRARY_PATH": SIM / "no-nvml"}]
)
def test_without_a_process_list_only_use_from_before_our_context_shows_a_neighbour(sim, blind):
    sim.run("own_pool", **blind).assert_verdict("own-pool")
    with sim.started("holder", 1500):
        before = sim.run("own_pool", **blind)
    before.assert_verdict("other-process")
    assert "pid" not in before.report["verdict"]["summary"]
    with sim.started("creates", "wait", shim=True, **blind) as victim, sim.started("holder"):
        finish(victim).assert_verdict("undetermined")


def test_devices_are_matched_by_uuid(sim):
    cards = {"CUSIM_DEVICES": "8192,4096"}
    with sim.started("holder", **cards, CUDA_VISIBLE_DEVICES=1) as holder:
        run = sim.run("creates", **cards, CUDA_VISIBLE_DEVICES="1,0")
        sim.run("own_pool", **cards).assert_verdict("own-pool")
    run.assert_verdict("other-process")
    assert f"GPU 0 is full, and another process (pid {holder.pid})" in run.err


def test_a_neighbour_with_a_small_part_shares_the_blame(sim):
    with sim.started("idle"):
        run = sim.run("workload_too_large")
    run.assert_verdict("workload-too-large")
    assert "other processes share the blame" in run.err


def test_advice_leaves_out_what_is_already_set(sim):
    run = sim.run("pytorch_like", "oom", PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")
    assert "expandable_segments" not in fix_of(run)
    assert "CUDA_LAUNCH_BLOCKING" not in fix_of(sim.run("device_assert", CUDA_LAUNCH_BLOCKING=1))
    assert "PYTORCH" not in fix_of(sim.run("workload_too_large"))


@pytest.mark.shares_gpu
def test_kill_9_with_memory_to_spare_is_no_oom_kill(machine):
    with machine.started("idle", shim=True) as child:
        child.send_signal(signal.SIGKILL)
        run = finish(child)
    assert run.report["verdict"] is None
    assert run.text.startswith("No verdict: no CUDA call failed\n")
