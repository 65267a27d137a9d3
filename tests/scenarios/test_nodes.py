"""Machines that are not like ours: other drivers, containers, MPS, MIG and cgroups. All of it is
staged, on the simulated GPU and with files that only the program's own mount namespace has."""

import json
import shlex
import shutil

import pytest
from harness import CUWHY, GIB, MIB, SIM, cuwhy, execute

MODULE = "535.183.01"
CONTAINER = {"container": "podman"}
GPU_FILES = ["nvidiactl", "nvidia0"]
MPS = {"CUSIM_MPS": 1}
REGION = "nvidia/00000000:01:00.0/vidmem"


def assert_says(run, cause, certain, *phrases):
    run.assert_verdict(cause)
    verdict = run.report["verdict"]
    assert verdict["certain"] == certain, run.text
    said = " ".join([verdict["summary"], *verdict["detail"], verdict["fix"]])
    assert [phrase for phrase in phrases if phrase not in said] == [], said
    return said


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    return folder


def on_node(sim, words, module=None, devices=(), cgroup=None):
    """The command that runs `words` with this kernel module, these files in /dev, and as a member
    of /job, in a tree of cgroups with these files."""
    if execute(["unshare", "-rm", "true"]).returncode != 0:
        pytest.skip("there are no mount namespaces here, in which to stage a node's files")
    root = sim.new_folder()
    (root / "module").mkdir(parents=True)
    write(root / "module", {"nvidia/version": module} if module else {})
    write(root / "dev", dict.fromkeys(["null", *devices], ""))
    mounts = {"/sys/module": root / "module", root / "dev/null": "/dev/null", "/dev": root / "dev"}
    if cgroup:
        tree = write(root / "tree", cgroup)
        write(root, {"cgroup": "0::/job", "mounts": f"9 8 0:27 / {tree} rw - cgroup2 cgroup rw"})
        mounts |= {"/proc/$$/cgroup": root / "cgroup", "/proc/$$/mountinfo": root / "mounts"}
    steps = [f'mount -n --rbind {shlex.quote(str(at))} "{to}"' for to, at in mounts.items()]
    script = " && ".join([*steps, 'exec "$@"'])
    return ["unshare", "-rm", "sh", "-c", script, "-", *sim.command(words)]


def libcuda(sim, release, folder="lib"):
    """The variables that load the simulated driver from a file with this release in its name."""
    place = sim.folder / folder
    place.mkdir()
    shutil.copy(SIM / "libcuda.so.1", place / f"libcuda.so.{release}")
    (place / "libcuda.so.1").symlink_to(f"libcuda.so.{release}")
    return {"LD_LIBRARY_PATH": f"{place}:{SIM}"}


def check(sim, variables, **node):
    done = sim.run(*on_node(sim, [CUWHY, "check", "--json"], **node), shim=False, **variables)
    return json.loads(done.out)


@pytest.fixture
def no_libcuda(sim):
    if "libcuda.so.1" in execute(["/sbin/ldconfig", "-p"]).stdout:
        pytest.skip("this machine has a driver")
    folder = sim.folder / "utility"
    folder.mkdir()
    for file in SIM.glob("lib*.so*"):
        if file.name != "libcuda.so.1":
            (folder / file.name).symlink_to(file)
    # The scenarios are linked with the driver, and would not start.
    source = "int cudaFree(void *); int main(void) { return cudaFree(0) != 0; }"
    flags = ["-o", folder / "program", f"-L{folder}", "-l:libcudart.so.13"]
    assert execute(["cc", "-xc", "-", *flags], input=source).returncode == 0
    return folder


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"CUSIM_JIT_CACHE": 1}, "jit-cache"),
        ({"CUSIM_DRIVER_VERSION": 12080}, "driver-too-old"),
        ({"CUSIM_FAIL": "cuInit=802"}, "fabric-manager"),
        ({"CUSIM_FAIL": "cuInit=999"}, "driver-state"),
    ],
)
def test_a_forward_compatible_libcuda_hides_no_cause(sim, variables, cause):
    cache = write(sim.folder, {"cache": ""}) / "cache"
    driver = libcuda(sim, "580.65.06", "compat")
    command = on_node(sim, ["creates"], MODULE, GPU_FILES)
    sim.run(*command, **driver, **variables, CUDA_CACHE_PATH=cache).assert_verdict(cause)


@pytest.mark.parametrize(
    ("release", "failures", "certain", "fix"),
    [
        ("580.65.06", "cuInit=999,nvmlInit_v2=18", True, "Reboot"),
        ("580.65.06", "cuInit=100,nvmlInit_v2=18", True, "Reboot"),
        ("580.65.06", "cuInit=803", True, "off the library path"),
        ("470.82.01", "cuInit=999", False, "off the library path"),
    ],
)
def test_a_libcuda_that_does_not_start_on_this_module(sim, release, failures, certain, fix):
    command = on_node(sim, ["creates"], MODULE, GPU_FILES)
    run = sim.run(*command, **libcuda(sim, release), CUSIM_FAIL=failures)
    assert_says(run, "driver-mismatch", certain, release, MODULE, fix)


@pytest.mark.parametrize(
    ("release", "remark"),
    [("580.65.06", "forward-compatibility libcuda may be"), ("470.82.01", "must be the same")],
)
def test_diff_allows_a_libcuda_that_is_newer_than_the_module(sim, release, remark):
    command = on_node(sim, ["creates"], MODULE, GPU_FILES)
    good = sim.run(*command, **libcuda(sim, MODULE))
    bad = sim.run(*command, **libcuda(sim, release, "compat"))
    said = cuwhy("diff", "--json", good.folder, bad.folder).stdout
    assert remark in said
    assert ("must be the same" in said) == (release < MODULE)


@pytest.mark.parametrize(
    ("folder", "module", "cause", "certain", "fix"),
    [
        ("lib", MODULE, "driver-mismatch", True, "libcuda.so.1 off"),
        ("compat", "580.65.01", "driver-mismatch", True, "compat/libcuda.so.1 off"),
        ("compat", MODULE, "driver-too-old", True, "an image for CUDA 12"),
        ("compat", None, "driver-mismatch", False, "if that is too old"),
    ],
)
def test_a_gpu_without_forward_compatibility(sim, folder, module, cause, certain, fix):
    command = on_node(sim, ["creates"], module, GPU_FILES)
    run = sim.run(*command, **libcuda(sim, "580.65.06", folder), CUSIM_FAIL="cuInit=804")
    assert_says(run, cause, certain, "not support forward compat", fix)


def test_jetsons_libcuda_has_no_release_in_its_name(sim):
    jetson = {**libcuda(sim, "1.1"), "CUSIM_FAIL": "cuInit=999"}
    run = sim.run(*on_node(sim, ["creates"], "540.4.0", GPU_FILES), **jetson)
    run.assert_verdict("driver-state")
    assert "driver 1.1" not in run.err
    listed = check(sim, jetson)["libraries"]
    assert [each["version"] for each in listed if each["real_path"].endswith("so.1.1")] == [None]


def test_a_stub_is_no_old_driver(sim):
    run = sim.run("workload_too_large", **libcuda(sim, "0", "stubs"), CUSIM_DRIVER_VERSION=0)
    assert_says(run, "no-device", True, "is a stub")


def test_an_mps_limit_that_the_daemon_set(sim):
    for variable in ({}, {"CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": "0=6G"}):
        run = sim.run("workload_too_large", **MPS, CUSIM_MPS_LIMIT_MIB=2048, **variable)
        assert_says(run, "device-limit", True, "about 1.99 GiB", "daemon")
        assert "NVML doesn't list" not in run.err
    sim.run("workload_too_large", **MPS).assert_verdict("workload-too-large")


def test_an_mps_limit_that_the_free_figure_does_not_show(sim):
    limit = {"CUSIM_QUIET_LIMIT_MIB": 2048}
    assert_says(sim.run("workload_too_large", **limit, **MPS), "device-limit", False, "MPS")
    idle_variable = {"CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": "0=2G"}
    sim.run("workload_too_large", **limit, **idle_variable).assert_verdict("undetermined")


def test_under_mps_memory_without_an_owner_may_be_another_clients(sim):
    sim.run("own_pool", CUSIM_HIDDEN_MIB=5000, **MPS).assert_verdict("other-process")


def test_linux_keeps_its_own_pages_on_a_gpu_that_is_a_numa_node(sim):
    run = sim.run("own_pool", CUSIM_HIDDEN_MIB=5000, CUSIM_NUMA=1)
    assert "fuser" not in assert_says(run, "host-memory", False, "file cache")
    with sim.started("holder", 1500):
        sim.run("own_pool", CUSIM_NUMA=1).assert_verdict("other-process")


@pytest.mark.parametrize(
    ("status", "switch", "certain"),
    [(802, "nvidia-nvswitch0", True), (802, "nvidia-nvswitchctl", False), (919, "none", True)],
)
def test_a_fabric_that_is_not_ready(sim, status, switch, certain):
    run = sim.run(*on_node(sim, ["creates"], devices=[switch]), CUSIM_FAIL=f"cuInit={status}")
    assert_says(run, "fabric-manager", certain, "nvidia-fabricmanager")


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ("cuInit=805", "CUDA_MPS_PIPE_DIRECTORY"),
        ("cuInit=806", "server.log"),
        ("cuInit=807", "not ready"),
        ("cuDevicePrimaryCtxRetain=808", "another client"),
        ("cuDevicePrimaryCtxRetain=809", "CUDA_DEVICE_MAX_CONNECTIONS"),
    ],
)
def test_mps_that_turns_a_client_away_is_not_cured_by_mps(sim, failure, words):
    with sim.started("idle", CUSIM_COMPUTE_MODE=3):
        run = sim.run("creates", CUSIM_COMPUTE_MODE=3, CUSIM_FAIL=failure)
    assert "share the GPU" not in assert_says(run, "mps-unavailable", True, words)


def test_a_gpu_that_only_the_mps_server_may_use(sim):
    server = sim.folder / "nvidia-cuda-mps-server"
    server.symlink_to(sim.command(["idle"])[0])
    with sim.started(server, CUSIM_COMPUTE_MODE=3):
        run = sim.run("creates", CUSIM_COMPUTE_MODE=3)
    assert_says(run, "mps-unavailable", False, "CUDA_MPS_PIPE_DIRECTORY")


def test_a_desktop_does_not_take_an_exclusive_gpu(sim):
    busy = {"CUSIM_COMPUTE_MODE": 3, "CUSIM_FAIL": "cuDevicePrimaryCtxRetain=46"}
    run = sim.run("creates", **busy, CUSIM_GRAPHICS="4242:100")
    assert "4242" not in assert_says(run, "exclusive-mode", False)


def test_the_process_list_of_an_early_535_driver(sim):
    desktop = {"CUSIM_GRAPHICS": "4242:20,4243:7000", "CUSIM_DRIVER_RELEASE": "535.54.03"}
    run = sim.run("creates", **desktop)
    run.assert_verdict("desktop")
    assert "6.84 GiB  pid 4243" in run.err


def test_a_list_that_only_the_third_version_gives(sim):
    failure = "nvmlDeviceGetGraphicsRunningProcesses_v2=3"
    sim.run("creates", CUSIM_GRAPHICS="4242:7020", CUSIM_FAIL=failure).assert_verdict("desktop")


def test_more_processes_than_the_first_buffer_holds(sim):
    run = sim.run("own_pool", CUSIM_CROWD=700)
    assert_says(run, "other-process", True, "other processes (above all pid")
    assert "696 more processes" in run.err


def test_a_mig_slice_whose_card_may_not_be_measured(sim):
    mig = {"CUSIM_DEVICES": 40960, "CUSIM_MIG_MIB": 5120, "CUSIM_UNPRIVILEGED": 1}
    assert_says(sim.run("workload_too_large", **mig), "device-limit", False, "slice of 5 GiB")
    sim.run("own_pool", **mig).assert_verdict("own-pool")


@pytest.mark.parametrize(
    ("level", "variables"),
    [
        ("job/", {"CUSIM_DEVICES": 2048, "CUSIM_RESERVED_MIB": 0}),
        ("", {"CUSIM_QUIET_LIMIT_MIB": 2048}),
    ],
)
def test_a_cgroups_limit_on_gpu_memory(sim, level, variables):
    files = {"job/dmem.max": f"{REGION} max", "job/dmem.current": f"{REGION} {2040 * MIB}"}
    files[f"{level}dmem.max"] = f"nvidia/00000000:1B:00.0/vidmem 1\n{REGION} {2 * GIB}"
    files[f"{level}dmem.current"] = f"{REGION} {2040 * MIB}"
    run = sim.run(*on_node(sim, ["workload_too_large"], cgroup=files), **variables)
    assert_says(run, "device-limit", True, "dmem.max allows 2 GiB")


@pytest.mark.parametrize("line", [f"{REGION} {16 * GIB}", "nvidia/00000000:02:00.0/vidmem 1"])
def test_a_cgroups_limit_with_room_or_on_another_gpu(sim, line):
    files = {"job/dmem.max": line, "job/dmem.current": f"{line.split()[0]} {7 * GIB}"}
    run = sim.run(*on_node(sim, ["workload_too_large"], cgroup=files))
    run.assert_verdict("workload-too-large")


@pytest.mark.parametrize(("high", "spills"), [("max", True), (GIB + MIB, False)])
def test_spilling_stays_under_memory_high(sim, high, spills):
    files = {"memory.max": "max", "memory.high": high, "memory.current": GIB}
    command = on_node(sim, ["workload_too_large"], cgroup=files)
    run = sim.run(*command, CUWHY_RETRY=1, CUWHY_SPILL="200M")
    assert (" recovered in " in run.err) == spills
    assert ("the host can't spare that much" in run.err) != spills


def test_any_gpu_of_the_node_may_be_the_lost_one(sim):
    node = {"CUSIM_DEVICES": "8192,8192,8192", "CUSIM_GPU_LOST": 1, "CUSIM_LOST_CARD": 2}
    assert_says(sim.run("creates", **node), "hardware-fault", True, "GPU 2")
    assert_says(sim.run("creates", **node, CUDA_VISIBLE_DEVICES=0), "hardware-fault", False)


@pytest.mark.parametrize(("status", "certain"), [(999, False), (805, True)])
def test_a_consequence_is_no_surer_than_its_root(sim, status, certain):
    source = (
        "int cuInit(int), cuMemAlloc_v2(void *, long);"
        "int main(void) { void *block; cuInit(0); return cuMemAlloc_v2(&block, 1) != 0; }"
    )
    flags = ["-o", sim.folder / "program", f"-L{SIM}", "-l:libcuda.so.1"]
    assert execute(["cc", "-xc", "-", *flags], input=source).returncode == 0
    run = sim.run(sim.folder / "program", CUSIM_FAIL=f"cuInit={status}")
    root, consequence = run.incidents
    assert consequence["follows"] == root["id"]
    assert (root["certain"], consequence["certain"]) == (certain, certain)


def test_a_driver_that_is_stuck(sim):
    assert_says(sim.run("creates", CUSIM_FAIL="cuInit=999"), "driver-state", False, "nvidia_uvm")
    sim.run("creates", CUSIM_FAIL="cuInit=999,nvmlInit_v2=9").assert_verdict("undetermined")
    silent = sim.run("creates", CUSIM_FAIL="cuInit=999,nvmlDeviceGetHandleByIndex_v2=999")
    assert_says(silent, "hardware-fault", False)


@pytest.mark.parametrize(
    ("status", "cause", "certain", "words"),
    [
        (810, "mps-unavailable", True, "terminated"),
        (911, "earlier-error", True, "outside CUDA"),
        (226, "earlier-error", False, "Xid"),
        (702, "earlier-error", True, "display"),
    ],
)
def test_a_sticky_status_that_sends_nobody_after_a_bad_index(sim, status, cause, certain, words):
    run = sim.run("device_assert", CUSIM_FAULT_STATUS=status)
    assert "CUDA_LAUNCH_BLOCKING" not in assert_says(run, cause, certain, words)


@pytest.mark.parametrize(
    ("status", "variables", "certain"),
    [(700, {}, True), (719, {}, False), (700, MPS, False), (710, MPS, True)],
)
def test_a_fault_that_may_not_be_this_programs(sim, status, variables, certain):
    run = sim.run("device_assert", CUSIM_FAULT_STATUS=status, **variables)
    assert_says(run, "earlier-error", certain, "device_assert.c:")


@pytest.mark.parametrize(
    ("status", "cause", "certain", "words"),
    [
        (200, "unsupported-arch", False, "damaged"),
        (218, "unsupported-arch", False, "ptxas"),
        (221, "toolkit-missing", True, "libnvidia-ptxjitcompiler"),
        (223, "unsupported-arch", True, "CUDA_DISABLE_PTX_JIT"),
        (227, "driver-too-old", True, "Update the driver"),
    ],
)
def test_code_that_does_not_load(sim, status, cause, certain, words):
    run = sim.run("wrong_arch", CUSIM_FAIL=f"cuModuleLoadData={status}")
    assert_says(run, cause, certain, words)


def test_binaries_that_the_driver_was_told_to_ignore(sim):
    run = sim.run("wrong_arch", CUDA_FORCE_PTX_JIT=1)
    assert_says(run, "unsupported-arch", False, "Unset CUDA_FORCE_PTX_JIT")


@pytest.mark.parametrize(
    ("status", "cause"),
    [(3005, "driver-too-old"), (3006, "library-mismatch"), (3002, "bad-argument")],
)
def test_a_cudnn_that_does_not_suit_the_driver_or_cudart(sim, status, cause):
    sim.run("creates", CUSIM_FAIL=f"cudnnCreate={status}").assert_verdict(cause)


def test_a_container_with_nvml_and_no_libcuda(sim, no_libcuda):
    variables = {**CONTAINER, "LD_LIBRARY_PATH": no_libcuda}
    run = sim.run(no_libcuda / "program", **variables)
    assert_says(run, "container-runtime", False, "NVIDIA_DRIVER_CAPABILITIES=compute")
    assert check(sim, variables)["verdict"]["cause"] == "container-runtime"


def test_a_container_that_was_given_no_gpu(sim, no_libcuda):
    (no_libcuda / "libnvidia-ml.so.1").unlink()
    variables = {**CONTAINER, "LD_LIBRARY_PATH": no_libcuda}
    run = sim.run(*on_node(sim, [no_libcuda / "program"], MODULE), **variables)
    assert_says(run, "container-runtime", True, MODULE, "--gpus all")
    assert check(sim, variables, module=MODULE)["verdict"]["cause"] == "container-runtime"
    sim.run(*on_node(sim, [no_libcuda / "program"]), **variables).assert_verdict("no-device")


def test_a_container_that_has_lost_its_gpu(sim):
    command = on_node(sim, ["creates"], MODULE, GPU_FILES)
    lost = {**CONTAINER, "CUSIM_FAIL": "cuInit=100,nvmlInit_v2=999"}
    assert_says(sim.run(*command, **lost), "container-runtime", False, "Restart the container")
    sim.run(*command, **lost, CUDA_VISIBLE_DEVICES="").assert_verdict("no-device")


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("cuInit=802", "fabric-manager"),
        ("cuInit=805", "mps-unavailable"),
        ("cuInit=999", "driver-state"),
        ("cuDevicePrimaryCtxRetain=221", "toolkit-missing"),
    ],
)
def test_check_knows_the_causes_of_a_node(sim, failure, cause):
    assert check(sim, {"CUSIM_FAIL": failure})["verdict"]["cause"] == cause
