"""Each release of NVIDIA's cudart, cuBLAS and cuDNN over the simulated driver. They get through
cuInit, and then stop for want of the driver's private tables."""

import signal
import sys
from pathlib import Path

import pytest
from harness import SIM, cuwhy, execute
from native import SOURCES, build, dynamic_symbols
from software import CUDNN_9_1, STACKS, TOOLKITS
from test_real_libraries import printed

HERE = Path(__file__).parent
LIBRARIES = ("cudart", "cublas", "cudnn")
CALLS = ["cudaGetDeviceCount", "cudaMalloc", "cublasCreate", "cudnnCreate"]
# starter.c asks for it, and cuBLAS has it only since 11.4.
OLD_CUBLAS = """
const char *cublasGetStatusName(int code)
{
    return code == 1 ? "CUBLAS_STATUS_NOT_INITIALIZED" : "another";
}
"""
# By the cause that it must get: how the machine is set up, and what cuInit then says.
FAILURES = {
    "no-device": ({"CUDA_VISIBLE_DEVICES": ""}, "CUDA_ERROR_NO_DEVICE"),
    "driver-too-old": ({"CUSIM_DRIVER_VERSION": 9000}, None),
    "driver-mismatch": ({"CUSIM_DRIVER_MISMATCH": 1}, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
    "hardware-fault": ({"CUSIM_GPU_LOST": 1}, "CUDA_ERROR_UNKNOWN"),
    "address-space": ({"ulimit": "-v 8000000"}, "CUDA_ERROR_OUT_OF_MEMORY"),
    "file-limit": ({"ulimit": "-n 12"}, "CUDA_ERROR_NO_DEVICE"),
    # Nothing is wrong but the simulation, so no cause may be claimed.
    "undetermined": ({}, None),
}


@pytest.fixture(scope="module", params=TOOLKITS, ids=lambda each: each.name)
def toolkit(request):
    return request.param


@pytest.fixture(scope="module")
def programs(toolkit, tmp_path_factory):
    """The words that start each client."""
    folder = tmp_path_factory.mktemp("clients")
    files = [toolkit.library(name) for name in LIBRARIES]
    links = [*files, f"-Wl,-rpath-link,{toolkit.library_path}"]
    starter = [SOURCES / "starter.c"]
    exports = dynamic_symbols(toolkit.library("cublas"), "defined")
    if not any(name.startswith("cublasGetStatusName") for name in exports):
        starter.append(folder / "old_cublas.c")
        starter[-1].write_text(OLD_CUBLAS)
    module = build(folder / "libstarter.so", "-Dmain=framework_main", *starter, *links)
    return {
        "linked": [build(folder / "starter", *starter, *links)],
        "local": ["pycaffe.py", module],
        "dlsym": [sys.executable, HERE / "finder.py", *files],
        "misuser": [build(folder / "misuser", HERE / "misuser.c", *links)],
    }


@pytest.fixture
def run_both(sim, toolkit):
    """Runs a client under the shim, and sees that it does just what it does alone."""

    def run(*words, **options):
        options.setdefault("LD_LIBRARY_PATH", f"{SIM}/driver-only:{toolkit.library_path}")
        watched = sim.run(*words, **options)
        alone = sim.run(*words, shim=False, **options)
        assert (watched.status, watched.out) == (alone.status, alone.out)
        return watched

    return run


def system_has(library):
    return (
        execute([sys.executable, "-c", f"import ctypes; ctypes.CDLL('{library}')"]).returncode == 0
    )


def assert_each_failure_is_seen_once(run, calls):
    """With the number that the program got, and the name that the library has for it."""
    failures = printed(run, "call")
    assert [each[0] for each in failures] == calls
    seen = [[each["call"], str(each["code"]), each["status"]] for each in run.incidents]
    assert [each[: len(failures[0])] for each in seen] == failures
    assert {each["count"] for each in run.incidents} == {1}


@pytest.mark.parametrize("cause", FAILURES)
def test_a_failure_to_start_has_its_name_and_its_cause(run_both, programs, cause):
    options, driver_status = FAILURES[cause]
    run = run_both(*programs["linked"], **options)
    run.assert_verdict(cause)
    assert_each_failure_is_seen_once(run, CALLS)
    assert {each["cause"] for each in run.incidents} == {cause}
    for call in ("cudaGetDeviceCount", "cublasCreate", "cudnnCreate"):
        assert (run.incident(call)["inner"] or {}).get("status") == driver_status


def test_a_missing_driver_is_no_device_though_cudart_calls_it_too_old(run_both, programs, toolkit):
    if system_has("libcuda.so.1"):
        pytest.skip("a driver is installed")
    run = run_both(*programs["linked"], LD_LIBRARY_PATH=toolkit.library_path)
    run.assert_verdict("no-device")
    assert_each_failure_is_seen_once(run, CALLS)
    assert run.incidents[0]["status"] == "cudaErrorInsufficientDriver"


@pytest.mark.parametrize("way", ["local", "dlsym"])
def test_the_calls_are_seen_once_from_python(run_both, programs, way):
    run = run_both(*programs[way], CUDA_VISIBLE_DEVICES="")
    run.assert_verdict("no-device")
    assert_each_failure_is_seen_once(run, CALLS)
    assert run.incidents[0]["status"] == "cudaErrorNoDevice"


def test_the_versions_are_those_that_the_libraries_give(run_both, programs, toolkit):
    run = run_both(*programs["linked"])
    assert len(printed(run, "version")) == 2
    for name, version in printed(run, "version"):
        main_file = run.process["libraries"][name]["files"][0]
        assert main_file["path"].startswith(str(toolkit.folder))
        # Up to 10.0, cuBLAS doesn't tell its patch level, and the shim reads its file's name.
        told = version.removesuffix(".0").split(".")
        assert main_file["version"].split(".")[: len(told)] == told


def test_a_refused_convolution_is_described_by_the_real_descriptors(run_both, programs):
    run = run_both(*programs["misuser"], "convolution")
    assert_each_failure_is_seen_once(run, ["cudnnConvolutionForward"])
    assert {
        "x=half 2x6x17x19",
        "w=half 8x3x3x5 NHWC",
        "conv=float pad 1x2 stride 1x2 dilation 1x1 groups 2",
        "algo=GEMM",
        "y=half 2x8x17x10",
    } <= set(run.incidents[0]["arguments"].split(", "))
    run.assert_verdict("bad-argument")


def test_a_huge_tensor_is_too_large(run_both, programs):
    run = run_both(*programs["misuser"], "huge")
    assert_each_failure_is_seen_once(run, ["cudnnSetTensor4dDescriptor"])
    run.assert_verdict("tensor-too-large")


def without_cnn_part(toolkit, folder):
    """A library path on which cuDNN lacks the sublibrary that convolves."""
    whole = toolkit.library("cudnn").parent
    for path in whole.glob("libcudnn*"):
        if not path.name.startswith("libcudnn_cnn"):
            (folder / path.name).symlink_to(path)
    return toolkit.library_path.replace(str(whole), str(folder))


@pytest.mark.parametrize("toolkit", [STACKS["cuda-13"]], indirect=True, ids=["cuda-13"])
def test_cudnn_9_without_a_part_has_that_part_named(run_both, programs, toolkit, tmp_path):
    run = run_both(*programs["misuser"], LD_LIBRARY_PATH=without_cnn_part(toolkit, tmp_path))
    part = "libcudnn_cnn.so.9"
    # The loader falls back on the system's copy, if there is one.
    run.assert_verdict("library-mismatch" if system_has(part) else "library-missing")
    assert_each_failure_is_seen_once(run, ["cudnnCreateConvolutionDescriptor"])
    assert part in run.report["verdict"]["summary"]


@pytest.mark.parametrize("toolkit", [STACKS["cuda-11.8"]], indirect=True, ids=["cuda-11.8"])
def test_cudnn_8_without_a_part_aborts_as_it_does_alone(run_both, programs, toolkit, tmp_path):
    if system_has("libcudnn_cnn_infer.so.8"):
        pytest.skip("the loader would fall back on the system's cuDNN 8")
    run = run_both(*programs["misuser"], LD_LIBRARY_PATH=without_cnn_part(toolkit, tmp_path))
    assert run.status == -signal.SIGABRT
    assert "Could not load library libcudnn_cnn_infer.so.8" in run.out + run.err
    assert run.incidents == []


def test_cudnn_9_1_without_a_part_aborts_too_and_its_log_is_explained(sim):
    # Where the system has another release's part, that does not load beside these.
    call = "cudnnCreateTensorDescriptor(c.byref(c.c_void_p()))"
    source = f"import ctypes as c; c.CDLL('libcudnn.so.9').{call}"
    run = sim.run(sys.executable, "-c", source, LD_LIBRARY_PATH=f"{CUDNN_9_1.folder}:{SIM}")
    assert run.status == -signal.SIGABRT
    assert "1. library-missing" in cuwhy("explain", input=run.out + run.err).stdout
