"""The private names that the shim hooks, in the libraries of real releases. Nothing is run."""

import re

import pytest
from harness import SHIM, execute
from native import dynamic_symbols
from software import PYTORCH_EXCERPTS, TENSORFLOW_EXCERPTS


def each_of(excerpts):
    return pytest.mark.parametrize("release", excerpts, ids=lambda each: each.name)


def names(path, which):
    return {name.split("@")[0] for name in dynamic_symbols(path, which)}


def hooked(found, *functions):
    """Those of `found` that the shim exports. There must be one for each function."""
    shared = found & names(SHIM, "defined")
    matches = [[name for name in shared if function in name] for function in functions]
    assert [len(each) for each in matches] == [1] * len(functions), shared
    return {each[0] for each in matches}


@each_of(PYTORCH_EXCERPTS)
def test_pytorchs_allocator_imports_both_reports_from_libc10(release):
    imported = names(release.folder / "libc10_cuda.so", "undefined")
    reports = hooked(imported, "reportMemoryUsageToProfiler", "reportOutOfMemoryToProfiler")
    called = "_ZN3c108GradMode10is_enabledEv"
    assert {*reports, called} <= names(release.folder / "libc10.so", "defined")


@each_of(TENSORFLOW_EXCERPTS)
def test_tensorflow_leaves_both_of_its_pools_functions_to_the_loader(release):
    library = release.folder / "libtensorflow_framework.so.2"
    defined = names(library, "defined")
    functions = hooked(defined, "11AllocateRaw", "13DeallocateRaw")
    # A library that is linked with -Bsymbolic defines them too, but has no relocation by name.
    relocations = execute(["objdump", "--dynamic-reloc", library]).stdout
    assert functions <= set(re.findall(r"R_X86_64_64 +(\w+BFCAllocator\w+)", relocations))
    (space,) = {re.match(r"_ZN(\w+)12BFCAllocator", name)[1] for name in functions}
    called = {
        f"_ZNK{space}12BFCAllocator13AllocatedSizeEPKv",
        f"_ZN{space}12BFCAllocator8GetStatsEv",
    }
    assert called <= defined
    assert "_ZTVN10tensorflow15GPUBFCAllocatorE" in defined


def members(header, struct):
    body = re.search(rf"^struct {struct} {{(.*?)^}};", header, re.M | re.S)[1]
    return re.findall(r"^  (bool|int64|\w+::optional)\S* (\w+)(?: = \w+)?;", body, re.M)


@each_of(TENSORFLOW_EXCERPTS)
def test_tensorflows_structs_begin_as_the_hooks_read_them(release):
    header = (release.folder / "allocator.h").read_text()
    first = "no_retry_on_failure" if release.version == "2.3.4" else "retry_on_failure"
    assert members(header, "AllocationAttributes")[0] == ("bool", first)
    statistics = members(header, "AllocatorStats")[:6]
    assert [(kind.split("::")[-1], name) for kind, name in statistics] == [
        ("int64", "num_allocs"),
        ("int64", "bytes_in_use"),
        ("int64", "peak_bytes_in_use"),
        ("int64", "largest_alloc_size"),
        ("optional", "bytes_limit"),
        ("int64", "bytes_reserved"),
    ]
