"""Which of several causes gets the verdict, and whether its fix suits what is set."""

import shlex
import sys

import pytest
from harness import CUWHY, read_report
from native import build
from programs import FOLDER, build_program


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blame")
    library = build_program(folder / "libtensorflow_framework.so.2", "framework.c")
    return build_program(folder / "steps", "steps.c", library, f"-Wl,-rpath,{folder}")


def test_a_probe_for_a_device_does_not_take_the_verdict_from_a_full_card(sim, steps):
    run = sim.run(steps, "device=3", "outgrow=200")
    run.assert_verdict("workload-too-large")
    assert run.incident("cudaSetDevice")["cause"] == "bad-argument"
    assert "[workload-too-large]" in run.err.splitlines()[-1]


def test_a_scripts_earlier_failed_step_is_not_the_verdict(sim, steps):
    folder = sim.new_folder()
    program = shlex.quote(str(steps))
    script = f"{program} allocate=100000; {program} outgrow=200"
    run = sim.run(CUWHY, "run", "--", "sh", "-c", script, shim=False, CUWHY_DIR=folder)
    assert "[request-too-large]" in run.err
    assert read_report(folder)["verdict"]["cause"] == "workload-too-large"


def test_a_leak_is_not_hidden_by_a_small_desktop(sim, steps):
    sim.run(steps, "leak=20", CUSIM_GRAPHICS="4242:900").assert_verdict("memory-leak")


def test_a_siblings_stray_context_is_not_blamed_for_a_huge_workload(sim, steps):
    run = sim.run(steps, "stray_child", "outgrow=400", CUSIM_DEVICES=81920)
    run.assert_verdict("workload-too-large")


def test_a_large_context_on_a_small_card_still_leaves_the_workload_to_blame(sim, steps):
    card = {"CUSIM_DEVICES": 2048, "CUSIM_RESERVED_MIB": 0, "CUSIM_CONTEXT_MIB": 1100}
    sim.run(steps, "outgrow=50", **card).assert_verdict("workload-too-large")


@pytest.mark.parametrize(("visible", "is_blamed"), [("0", False), ("0,1", False), ("1", True)])
def test_cuda_visible_devices_is_blamed_only_if_it_names_no_gpu(sim, visible, is_blamed):
    run = sim.run("creates", CUSIM_FAIL="cuInit=100", CUDA_VISIBLE_DEVICES=visible)
    run.assert_verdict("no-device")
    assert ("CUDA_VISIBLE_DEVICES" in run.report["verdict"]["fix"]) == is_blamed


@pytest.mark.parametrize(("growth", "is_advised"), [("false", True), ("true", False)])
def test_a_fraction_is_not_advised_for_a_pool_that_grows(sim, steps, growth, is_advised):
    run = sim.run(steps, "pool=20000", TF_FORCE_GPU_ALLOW_GROWTH=growth)
    run.assert_verdict("request-too-large")
    assert ("fraction" in run.report["verdict"]["fix"]) == is_advised


def test_a_spelling_of_growth_that_tensorflow_ignores_still_gets_the_advice(sim):
    run = sim.run("tensorflow_like", "a", TF_FORCE_GPU_ALLOW_GROWTH=1)
    run.assert_verdict("own-pool")
    assert "TF_FORCE_GPU_ALLOW_GROWTH=true" in run.report["verdict"]["fix"]


def test_a_pool_beside_a_neighbour_gets_the_fixes_for_both(sim, steps):
    with sim.started(steps, "allocate=3500", "hold") as neighbour:
        run = sim.run(steps, "pool_leaving=0", "handles")
    run.assert_verdict("other-process")
    assert str(neighbour.pid) in run.report["verdict"]["fix"]
    assert "TF_FORCE_GPU_ALLOW_GROWTH=true" in run.report["verdict"]["fix"]


@pytest.mark.parametrize(
    ("names", "blocks", "cause"),
    [
        (["nccl_old", "nccl_new"], 0, "program-error"),
        (["nccl_new", "nccl_old", "nccl_new"], 0, "program-error"),
        (["nccl_new", "nccl_new"], 1, "unsupported-arch"),
        (["nccl_old", "own_new"], 1, "unsupported-arch"),
    ],
)
def test_nccls_kernels_for_newer_gpus_are_no_failure(sim, tmp_path, names, blocks, cause):
    driver = build(tmp_path / "libcuda.so.1", "-DDRIVER", FOLDER / "probing.c")
    program = build(tmp_path / "probing", FOLDER / "probing.c", driver)
    run = sim.run(program, *names, LD_LIBRARY_PATH=tmp_path)
    assert run.report["verdict"]["cause"] == cause
    assert run.err.count("  args ") == blocks


@pytest.mark.parametrize(("mib", "names_line"), [(100, True), (2000, False)])
def test_the_fix_names_a_python_line_that_filled_the_card_in_a_loop(sim, tmp_path, mib, names_line):
    script = tmp_path / "loop.py"
    script.write_text(f"""import ctypes as c
malloc = c.CDLL("libcudart.so.13").cudaMalloc
while malloc(c.byref(c.c_void_p()), c.c_size_t({mib} << 20)) == 0: pass
raise SystemExit(1)
""")
    run = sim.run(sys.executable, script)
    run.assert_verdict("workload-too-large")
    assert ("loop.py:3 in <module>" in run.report["verdict"]["fix"]) == names_line
