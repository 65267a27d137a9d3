"""What the shim declares of CUDA, against the toolkit's headers; and what it asks of glibc."""

import re

import pytest
from harness import ROOT, SHIM, TOOLKIT, execute
from native import NARROW_KINDS, SONAMES, build, call_rows, compiler, dynamic_symbols

ROWS = call_rows()
GONE_SINCE_CUDNN_8 = {
    "cudnnGetConvolutionForwardAlgorithm",
    "cudnnGetConvolutionBackwardDataAlgorithm",
    "cudnnGetConvolutionBackwardFilterAlgorithm",
}
HEADERS = ("cuda.h", "cudaTypedefs.h", "cuda_runtime_api.h", "cublas_v2.h", "cublasLt.h", "cudnn.h")
# With this, the headers declare the older variants and the per-thread twins as well.
FLAGS = ("-w", "-D__CUDA_API_VERSION_INTERNAL", f"-I{TOOLKIT}/include")
FIRST_PER_THREAD_VERSION = 7000

# A parameter is a class and a size. These are the classes of __builtin_classify_type.
CLASSES = {1: "integer", 2: "integer", 3: "integer", 5: "pointer", 8: "float", 12: "struct"}
POINTER = ("pointer", 8)
SIZE_KINDS = {"long", "bytes", "rows", "span", "workspace"}
ADDRESS_KINDS = {"ptr", "subject", "buffer"}  # CUdeviceptr and some handles are integers


def allowed(kind):
    if kind == "extent":
        return {("struct", 24)}
    if kind in NARROW_KINDS or kind in SIZE_KINDS:
        return {("integer", NARROW_KINDS.get(kind, 8))}
    return {POINTER, ("integer", 8)} if kind in ADDRESS_KINDS else {POINTER}


def source_of(path):
    return (ROOT / "shim" / path).read_text()


class Headers:
    def __init__(self, folder):
        self.folder = folder
        self.includes = "".join(f"#include <{name}>\n" for name in HEADERS)
        self.text = compiler("-E", "-P", "-xc", *FLAGS, "-", input=self.includes)
        # Only C++ is shown the GEMMs on halves, but it has overloads and default arguments too.
        cxx = compiler("-E", "-P", "-xc++", *FLAGS, "-", input="#include <cublas_v2.h>")
        self.functions = dict(re.findall(r"\b(cu\w+)\s*\(([^()]*)\)\s*;", cxx + self.text))
        self.typedefs = dict(re.findall(r"\*\s*PFN_(\w+)\)\s*\(([^()]*)\)", self.text))
        names = {row.name for row in ROWS}
        lists = [self.functions.get(row.symbol, "") for row in ROWS]
        lists += [text for name, text in self.typedefs.items() if name.split("_")[0] in names]
        own = [self.functions[name] for name in driver_prototypes()]
        types = {each for text in lists + own for each in self.types(text)}
        types |= {each.removesuffix("*") for text in own for each in self.types(text)}
        types = [each for each in types if not each.endswith(("*", "void"))]
        classes = self.evaluate(f"__builtin_classify_type(*({each} *)0)" for each in types)
        sizes = self.evaluate(f"sizeof({each})" for each in types)
        self.shapes = {
            each: (CLASSES.get(kind), size)
            for each, kind, size in zip(types, classes, sizes, strict=True)
        }

    def shape(self, name):
        return POINTER if name.endswith("*") else self.shapes[name]

    @staticmethod
    def types(parameters):
        """From "const float *x, float *y[]" come "const float*" and "float**"."""
        named = [each.strip() for each in parameters.split(",") if each.strip() not in ("", "void")]
        bare = [re.sub(r"\w+\s*(\[\w*\])?$", lambda m: "*" if m[1] else "", each) for each in named]
        return [re.sub(r"\s*\*\s*", "*", each).strip() for each in bare]

    def evaluate(self, expressions, includes=None):
        lines = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions)
        source = self.folder / "evaluate.c"
        source.write_text(
            f"#include <stddef.h>\n#include <stdio.h>\n{includes or self.includes}\n"
            f"int main(void) {{\n{lines}}}\n"
        )
        program = build(self.folder / "evaluate", *FLAGS, f"-I{ROOT}/shim", source)
        return [int(line) for line in execute([program]).stdout.split()]

    def values(self, names):
        names = list(names)
        return dict(zip(names, self.evaluate(names), strict=True))

    def assert_fits(self, row, parameters):
        types = self.types(parameters)
        assert len(types) == len(row.kinds), f"{row.symbol}({parameters})"
        for kind, each in zip(row.kinds, types, strict=True):
            assert self.shape(each) in allowed(kind), f"{row.symbol}: {each} is no {kind}"


def driver_prototypes():
    return dict(re.findall(r"X\((cu\w+), \((.*)\)\)", source_of("evidence/driver.h")))


@pytest.fixture(scope="module")
def headers(tmp_path_factory):
    for name in (*HEADERS, "cudnn_graph.h"):
        if not (TOOLKIT / "include" / name).exists():
            pytest.skip(f"{TOOLKIT}/include has no {name}: set CUDA_HOME to CUDA 13 with cuDNN 9")
    version = re.search(r"#define CUDA_VERSION (\d+)", (TOOLKIT / "include/cuda.h").read_text())
    if int(version[1]) < 13000:
        pytest.skip(f"{TOOLKIT} is older than CUDA 13")
    return Headers(tmp_path_factory.mktemp("abi"))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.symbol)
def test_a_row_has_the_parameters_of_its_prototype(headers, row):
    if row.symbol in GONE_SINCE_CUDNN_8:
        assert row.symbol not in headers.functions
    else:
        headers.assert_fits(row, headers.functions[row.symbol])


@pytest.mark.parametrize("name", sorted({row.name for row in ROWS if row.library == "DRIVER"}))
def test_each_variant_that_the_driver_hands_out_has_its_own_row(headers, name):
    rows = {
        (max(row.since, FIRST_PER_THREAD_VERSION * row.per_thread), row.per_thread): row
        for row in ROWS
        if row.name == name
    }
    first = min(since for since, _ in rows)
    variants = {}
    for typedef, parameters in headers.typedefs.items():
        match = re.fullmatch(rf"{name}_v(\d+)(_ptsz|_ptds)?", typedef)
        if match and int(match[1]) >= first:
            variants[int(match[1]), bool(match[2])] = parameters
    assert sorted(rows) == sorted(variants)
    for variant, parameters in variants.items():
        headers.assert_fits(rows[variant], parameters)


def test_the_constants_are_cudas(headers):
    names = re.findall(r"^\s+(CU\w+) =", source_of("calls/abi.h"), re.MULTILINE)
    ours = dict(zip(names, headers.evaluate(names, '#include "calls/abi.h"'), strict=True))
    for path, macro, name in (
        (
            "bind/resolver.c",
            "PER_THREAD_STREAM_FLAG",
            "CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM",
        ),
        ("calls/contexts.c", "STREAM_PER_THREAD", "CU_STREAM_PER_THREAD"),
    ):
        ours[name] = int(re.search(rf"#define {macro} (\d+)", source_of(path))[1])
    assert names
    assert ours == headers.values(ours)


ARRAY = {
    "width": "Width",
    "height": "Height",
    "format.format": "Format",
    "format.channels": "NumChannels",
}
LOCATION = {"location_type": "location.type", "location_id": "location.id"}
STRUCTS = {
    "CUDA_ARRAY_DESCRIPTOR": ("array_2d", ARRAY),
    "CUDA_ARRAY3D_DESCRIPTOR": ("array_3d", ARRAY | {"depth": "Depth", "flags": "Flags"}),
    "CUmemAllocationProp": (
        "placement",
        LOCATION | {"type": "type", "handle_types": "requestedHandleTypes"},
    ),
    "CUmemPoolProps": (
        "placement",
        LOCATION | {"type": "allocType", "handle_types": "handleTypes"},
    ),
}


@pytest.mark.parametrize("real", STRUCTS)
def test_a_struct_has_cudas_layout(headers, real):
    def layout(name, fields):
        for field in fields:
            yield f"offsetof({name}, {field})"
            yield f"sizeof((({name} *)0)->{field})"
        yield f"sizeof({name})"

    name, fields = STRUCTS[real]
    *ours, our_size = headers.evaluate(layout(f"struct {name}", fields), '#include "calls/abi.h"')
    *theirs, their_size = headers.evaluate(layout(real, fields.values()))
    assert ours == theirs
    assert our_size <= their_size


@pytest.mark.parametrize("name", driver_prototypes())
def test_a_driver_function_that_the_shim_calls_is_declared_as_cuda_does(headers, name):
    integers = {"int": 4, "unsigned": 4, "char": 1, "size_t": 8, "uint64_t": 8}

    def shape(text):
        return POINTER if text.endswith("*") else ("integer", integers[text])

    ours = [each.strip() for each in driver_prototypes()[name].split(",") if each != "void"]
    theirs = headers.types(headers.functions[name])
    assert [shape(each) for each in ours] == [headers.shape(each) for each in theirs]
    for our_type, their_type in zip(ours, theirs, strict=True):
        target = our_type.removesuffix("*").strip()
        if target not in (our_type, "void"):
            assert shape(target) == headers.shape(their_type.removesuffix("*")), their_type


@pytest.mark.parametrize(
    ("prefix", "pattern"),
    [
        ("CUDA_ERROR_", r'^CUDA\((\d+), "(\w+)"'),
        ("cudaError", r'^CUDA\((\d+), "\w*", "(\w+)"'),
        ("CUBLAS_STATUS_", r'^STATUS\(CUBLAS, (\d+), "(\w+)"'),
        ("CUDNN_STATUS_", r'^STATUS\(CUDNN, (\d+), "(\w+)"'),
    ],
    ids=["driver", "cudart", "cublas", "cudnn"],
)
def test_the_statuses_have_cudas_names_and_numbers(headers, prefix, pattern):
    rows = re.findall(pattern, source_of("diagnosis/statuses.def"), re.MULTILINE)
    ours = {prefix + name: int(code) for code, name in rows}
    theirs = headers.values(set(re.findall(rf"\b({prefix}[A-Z]\w*)\s*=", headers.text)))
    assert ours == {name: theirs.get(name) for name in ours}
    unnamed = {name for name, code in theirs.items() if code not in (0, *ours.values())}
    assert unnamed <= {"cudaErrorApiFailureBase"}


CUDA_TYPES = {
    "float": "R_32F",
    "double": "R_64F",
    "half": "R_16F",
    "bfloat16": "R_16BF",
    "complex32": "C_16F",
    "complex64": "C_32F",
    "complex128": "C_64F",
} | {
    f"{word}{sign}int{bits}": f"{letter}_{bits}{'U' if sign else 'I'}"
    for word, letter in (("", "R"), ("complex_", "C"))
    for sign in ("", "u")
    for bits in (8, 32)
}
# For each list of descriptors.c: its enum's prefix, and the enumerator's rest from our word.
ENUMS = {
    "CUDNN_TYPES": (
        "CUDNN_DATA_",
        lambda word: "BOOLEAN" if word == "bool" else word.upper().replace("X", "x"),
    ),
    "CUDA_TYPES": ("CUDA_", CUDA_TYPES.get),
    "FILTER_FORMATS": ("CUDNN_TENSOR_", str),
    "FORWARD_ALGORITHMS": ("CUDNN_CONVOLUTION_FWD_ALGO_", str),
    "DATA_ALGORITHMS": ("CUDNN_CONVOLUTION_BWD_DATA_ALGO_", lambda word: word.split("ALGO_")[-1]),
    "FILTER_ALGORITHMS": (
        "CUDNN_CONVOLUTION_BWD_FILTER_ALGO_",
        lambda word: word.split("ALGO_")[-1],
    ),
}


@pytest.mark.parametrize("macro", ENUMS)
def test_a_list_of_names_is_in_the_order_of_its_enum(headers, macro):
    text = source_of("calls/descriptors.c").replace("\\\n", "")
    words = re.search(rf"#define {macro} (.*)", text)[1].replace('"', "").split()
    prefix, spell = ENUMS[macro]
    assert words
    assert headers.evaluate(prefix + spell(word) for word in words) == list(range(len(words)))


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
    assert exported == {row.symbol for row in ROWS} | others
