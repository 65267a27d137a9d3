"""What the shim declares of CUDA, against the toolkit's headers; and what it asks of glibc."""

import re

import pytest
from harness import SHIM, TOOLKIT, execute
from headers import (
    ENUMS,
    HEADERS,
    ROWS,
    STRUCTS,
    Headers,
    driver_prototypes,
    enumerators,
    our_statuses,
)
from native import SONAMES, dynamic_symbols

GONE_SINCE_CUDNN_8 = {
    "cudnnGetConvolutionForwardAlgorithm",
    "cudnnGetConvolutionBackwardDataAlgorithm",
    "cudnnGetConvolutionBackwardFilterAlgorithm",
}


@pytest.fixture(scope="module")
def headers(tmp_path_factory):
    for name in (*HEADERS, "cudnn_graph.h"):
        if not (TOOLKIT / "include" / name).exists():
            pytest.skip(f"{TOOLKIT}/include has no {name}: set CUDA_HOME to CUDA 13 with cuDNN 9")
    version = re.search(r"#define CUDA_VERSION (\d+)", (TOOLKIT / "include/cuda.h").read_text())
    if int(version[1]) < 13000:
        pytest.skip(f"{TOOLKIT} is older than CUDA 13")
    return Headers(tmp_path_factory.mktemp("abi"), [TOOLKIT / "include"])


def release_of(headers):
    return int(re.search(r"#define CUDA_VERSION (\d+)", headers.macros)[1])


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.symbol)
def test_a_row_has_the_parameters_of_its_prototype(headers, row):
    if row.library == "DRIVER" and row.since > release_of(headers):
        pytest.skip(f"{TOOLKIT} is older than this call")
    if row.library == "NCCL" and row.symbol not in headers.functions:
        pytest.skip(f"{TOOLKIT} has no NCCL, or one that is older than this call")
    if row.symbol in GONE_SINCE_CUDNN_8:
        assert row.symbol not in headers.functions
    else:
        headers.assert_fits(row, headers.functions[row.symbol])


@pytest.mark.parametrize("name", sorted({row.name for row in ROWS if row.library == "DRIVER"}))
def test_each_variant_that_the_driver_hands_out_has_its_own_row(headers, name):
    rows, variants = headers.variants(name)
    rows = {key: row for key, row in rows.items() if row.since <= release_of(headers)}
    assert sorted(rows) == sorted(variants)
    for variant, parameters in variants.items():
        headers.assert_fits(rows[variant], parameters)


def test_the_constants_are_cudas(headers):
    ours = headers.our_constants()
    assert ours == headers.values(ours)


@pytest.mark.parametrize("real", STRUCTS)
def test_a_struct_has_cudas_layout(headers, real):
    headers.assert_has_layout(real)


@pytest.mark.parametrize("name", driver_prototypes())
def test_a_driver_function_that_the_shim_calls_is_declared_as_cuda_does(headers, name):
    headers.assert_shim_calls_it_right(name)


@pytest.mark.parametrize("numbering", ["driver", "cudart", "cublas", "cudnn"])
def test_the_statuses_have_cudas_names_and_numbers(headers, numbering):
    ours = our_statuses(numbering)
    theirs = headers.statuses(numbering)
    # A number that this release doesn't have is a later one's, which `make test-compat` checks.
    shared = {name: code for code, name in ours.items() if code in theirs.values()}
    assert shared == {name: theirs.get(name) for name in shared}
    unnamed = {name for name, code in theirs.items() if code not in (0, *ours)}
    assert unnamed <= {"cudaErrorApiFailureBase"}


def test_nccls_statuses_have_its_numbers(headers):
    ours = {name: code for code, name in our_statuses("nccl").items() if headers.declares(name)}
    if not ours:
        pytest.skip(f"{TOOLKIT} has no NCCL")
    assert ours == headers.values(ours)


@pytest.mark.parametrize("macro", ENUMS)
def test_a_list_of_names_is_in_the_order_of_its_enum(headers, macro):
    names = enumerators(macro)
    assert names
    assert headers.evaluate(names) == list(range(len(names)))


@pytest.mark.parametrize("library", ["CUDART", "CUBLAS", "CUBLASLT", "CUDNN"])
def test_the_real_library_exports_the_symbols_of_its_rows(library):
    path = TOOLKIT / "lib64" / SONAMES[library]
    if not path.exists():
        pytest.skip(f"there is no {path}: set CUDA_HOME to CUDA 13 with cuDNN 9")
    exported = {name.split("@")[0] for name in dynamic_symbols(path, "defined")}
    ours = {row.symbol for row in ROWS if row.library == library}
    assert ours - exported == ours & GONE_SINCE_CUDNN_8


def test_the_shim_needs_only_glibc():
    dynamic = execute(["readelf", "--dynamic", SHIM]).stdout
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic))
    loaders = {name for name in needed if name.startswith("ld-linux")}
    assert needed - loaders == {"libc.so.6"}
    assert not re.search(r"\((RPATH|RUNPATH)\)", dynamic)


def test_the_shim_needs_no_glibc_newer_than_2_17():
    def is_old(version):
        number = re.fullmatch(r"GLIBC_2\.(\d+)[.\d]*", version)
        return number and int(number[1]) <= 17

    versions = re.findall(r"Name: (\S+)", execute(["readelf", "--version-info", SHIM]).stdout)
    too_new = {version for version in versions if not is_old(version)}
    culprits = [
        name for name in dynamic_symbols(SHIM, "undefined") if name.split("@")[-1] in too_new
    ]
    assert versions
    assert not too_new, culprits


def test_the_shim_exports_the_table_unversioned_and_nothing_else():
    exported = {name for name in dynamic_symbols(SHIM, "defined") if not name.startswith("cuwhy_")}
    others = {"dlsym", "dlclose", "__asan_default_options", "__tsan_default_suppressions"}
    others |= {"nvmlDeviceGetMemoryInfo", "nvmlDeviceGetMemoryInfo_v2"}
    others |= {"sigaction", "signal", "bsd_signal", "ssignal", "sysv_signal", "__sysv_signal"}
    others |= {"sigset", "kill", "killpg"}
    pytorch = {
        f"_ZN3c1027report{event}{sizes}NS_6DeviceE"
        for event in ("MemoryUsageToProfilerEPv", "OutOfMemoryToProfilerE")
        for sizes in ("lll", "lmm")
    }
    tensorflow = {
        f"_ZN{space}12BFCAllocator{method}"
        for space in ("3tsl", "10tensorflow")
        for method in ("11AllocateRawEmmRKNS_20AllocationAttributesE", "13DeallocateRawEPv")
    }
    assert exported == {row.symbol for row in ROWS} | others | pytorch | tensorflow
