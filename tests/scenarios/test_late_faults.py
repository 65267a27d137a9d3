"""The launch behind a device fault or a hang is named, on a real GPU that runs far behind."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import needs
from staged import HANG, marked, place, supervise, words_of

pytestmark = pytest.mark.shares_gpu

MARKS = pytest.mark.parametrize("flags", [[], ["--marks", "all"]], ids=["default", "all"])
MOST_CANDIDATES = 16


def fault_of(run):
    assert "round 1: 220 more launches" in run.out, "the fault showed too early"
    run.assert_verdict("earlier-error")
    verdict = run.report["verdict"]
    (process,) = [each for each in run.report["processes"] if each["pid"] == verdict["pid"]]
    (incident,) = [each for each in process["incidents"] if each["id"] == verdict["incident"]]
    print(json.dumps(incident["fault"]))
    return incident["fault"]


def assert_names(run, flags, kernel, line, streams=1):
    """Returns the fault, and where the true launch is among its candidates."""
    fault = fault_of(run)
    candidates = [(each["kernel"] or "", place(each["line"])) for each in fault["candidates"]]
    right = [i for i, (name, at) in enumerate(candidates) if re.search(kernel, name) and at == line]
    assert right, candidates
    assert len(candidates) <= (1 if flags else streams * MOST_CANDIDATES)
    assert fault["exact"] or not flags
    assert len(candidates) == 1 or not fault["exact"]
    assert place(run.report["verdict"]["line"]) in ([line] if flags else [line, None])
    return fault, right[0]


@needs("torch")
@MARKS
@pytest.mark.parametrize(
    ("way", "kernel", "condition"),
    [
        ("label", "nll_loss_forward", "n_classes"),
        ("embedding", "gather|indexSelect", "out of bounds|srcSelectDimSize"),
    ],
    ids=["label", "embedding"],
)
def test_pytorchs_common_asserts_lead_the_candidates(gpu, flags, way, kernel, condition):
    run = supervise(gpu, way, flags, "torch_faults.py", way)
    fault, position = assert_names(run, flags, kernel, marked("torch_faults.py", way))
    assert position == 0
    assert re.search(condition, fault["message"] or "")
    assert re.search(r"block: \[.*Assertion `.*` failed\.", run.err), "the driver's text is lost"


@needs("torch")
@MARKS
@pytest.mark.parametrize(
    ("way", "kernel"),
    [
        pytest.param("triton", "store_far", marks=needs("triton"), id="triton"),
        pytest.param("backward", "scatter", id="backward"),
        pytest.param("second_stream", "index_elementwise", id="second_stream"),
        pytest.param("graph", "", id="graph"),
    ],
)
def test_a_late_fault_under_pytorch_is_traced_to_its_launch(gpu, flags, way, kernel):
    run = supervise(gpu, way, flags, "torch_faults.py", way, TRITON_CACHE_DIR=gpu.folder / "cache")
    streams = 2 if way == "second_stream" else 1
    assert_names(run, flags, kernel, marked("torch_faults.py", way), streams)


@needs("torch")
def test_without_spare_marks_the_launch_is_among_sixteen(gpu):
    run = supervise(gpu, "crowded", [], "torch_faults.py", "crowded")
    assert_names(run, [], "index_elementwise", marked("torch_faults.py", "crowded"))


@needs("torch")
def test_a_launch_that_blocks_is_named_without_marks(gpu):
    way = "second_stream"
    run = supervise(gpu, way, ["--marks", "none"], "torch_faults.py", way, CUDA_LAUNCH_BLOCKING=1)
    run.assert_verdict("earlier-error")
    verdict = run.report["verdict"]
    assert place(verdict["line"]) == marked("torch_faults.py", way)
    assert "it was index_elementwise" in words_of(verdict)


@needs("cupy")
@MARKS
def test_a_late_fault_under_cupy_is_traced_to_its_launch(gpu, flags):
    run = supervise(gpu, "cupy", flags, "cupy_fault.py")
    assert_names(run, flags, "store_far", marked("cupy_fault.py", "cupy"))


@MARKS
def test_a_late_fault_in_c_is_traced_to_its_launch(gpu, flags):
    run = supervise(gpu, "c", flags, "late_fault")
    assert_names(run, flags, "scatter", marked("late_fault.c", "scatter"))


@pytest.mark.parametrize(
    ("program", "source", "flags"),
    [
        pytest.param("torch_faults.py", "torch_faults.py", [], marks=needs("torch"), id="pytorch"),
        pytest.param("late_fault", "late_fault.c", ["--marks", "all"], id="c"),
    ],
)
def test_a_spinning_kernel_is_named(gpu, program, source, flags):
    run = supervise(gpu, "spin", [*HANG, *flags], program, "spin")
    run.assert_verdict("kernel-hang")
    verdict = run.report["verdict"]
    assert (verdict["trigger"], place(verdict["line"])) == ("hang", marked(source, "spin"))
    assert "spin" in words_of(verdict)


@needs("torch")
def test_marks_change_no_result(gpu):
    parts = ["graphs", "nccl", "compile_without_triton", "compile_with_triton"]

    def results_with(marks):
        cache = gpu.folder / f"kernels-{marks}"
        run = supervise(
            gpu,
            marks,
            ["--marks", marks],
            "torch_features.py",
            *parts,
            timeout_s=140,
            TORCHINDUCTOR_CACHE_DIR=cache / "inductor",
            TRITON_CACHE_DIR=cache / "triton",
            TORCHINDUCTOR_COMPILE_THREADS=1,
        )
        run.assert_finished()
        return [json.loads(line) for line in run.out.splitlines() if line.startswith('{"part')]

    gpu.take_turn()
    with ThreadPoolExecutor() as threads:
        none, some, every = threads.map(results_with, ["none", "some", "all"])
    assert [each["part"] for each in none if "result" in each] == parts, none
    assert none == some == every
