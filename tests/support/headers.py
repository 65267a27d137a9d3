"""CUDA's real headers, and the shim's declarations to hold against them."""

import re

from harness import ROOT, execute
from native import NARROW_KINDS, build, call_rows, compiler

ROWS = call_rows()
HEADERS = ("cuda.h", "cudaTypedefs.h", "cuda_runtime_api.h", "cublas_v2.h", "cublasLt.h", "cudnn.h")
# With this, the headers declare the older variants and the per-thread twins as well.
FLAGS = ("-w", "-D__CUDA_API_VERSION_INTERNAL")
FIRST_PER_THREAD_VERSION = 7000

# A parameter is a class and a size. These are the classes of __builtin_classify_type.
CLASSES = {1: "integer", 2: "integer", 3: "integer", 5: "pointer", 8: "float", 12: "struct"}
POINTER = ("pointer", 8)
SIZE_KINDS = {"long", "bytes", "rows", "span", "workspace", "elements"}
ADDRESS_KINDS = {"ptr", "subject", "buffer"}  # CUdeviceptr and some handles are integers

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
    "CUlaunchAttribute": ("launch_attribute", {"id": "id", "value": "value"}),
    "CUlaunchConfig": (
        "launch_config",
        {"stream": "hStream", "attributes": "attrs", "attribute_count": "numAttrs"},
    ),
    "CUmemAllocationProp": (
        "placement",
        LOCATION | {"type": "type", "handle_types": "requestedHandleTypes"},
    ),
    "CUmemPoolProps": (
        "placement",
        LOCATION | {"type": "allocType", "handle_types": "handleTypes"},
    ),
}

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

# For each library: what its statuses' names begin with, and their rows in statuses.def.
STATUSES = {
    "driver": ("CUDA_ERROR_", r'^CUDA\((\d+), "(\w+)"'),
    "cudart": ("cudaError", r'^CUDA\((\d+), "\w*", "(\w+)"'),
    "old-cudart": ("cudaError", r'^STATUS\(OLD_CUDART, (\d+), "(\w+)"'),
    "cublas": ("CUBLAS_STATUS_", r'^STATUS\(CUBLAS, (\d+), "(\w+)"'),
    "cudnn": ("CUDNN_STATUS_", r'^STATUS\(CUDNN, (\d+), "(\w+)"'),
    "nccl": ("nccl", r'^STATUS\(NCCL, (\d+), "(\w+)"'),
    "old-cudnn": ("CUDNN_STATUS_", r'^STATUS\(OLD_CUDNN, (\d+), "(\w+)"'),
}


def allowed(kind):
    if kind == "extent":
        return {("struct", 24)}
    if kind == "id":
        return {("struct", 128)}
    if kind in NARROW_KINDS or kind in SIZE_KINDS:
        return {("integer", NARROW_KINDS.get(kind, 8))}
    return {POINTER, ("integer", 8)} if kind in ADDRESS_KINDS else {POINTER}


def source_of(path):
    return (ROOT / path).read_text()


def driver_prototypes():
    return dict(re.findall(r"X\((cu\w+), \w+, \((.*)\)\)", source_of("shim/core/driver.h")))


def our_statuses(numbering):
    prefix, pattern = STATUSES[numbering]
    tables = source_of("lib/cuda/statuses.def") + source_of("lib/cuda/nccl_statuses.def")
    rows = re.findall(pattern, tables, re.MULTILINE)
    return {int(code): prefix + name for code, name in rows}


def enumerators(macro):
    """A list of descriptors.c, as the names that its words have in the headers."""
    text = source_of("shim/track/descriptors.c").replace("\\\n", "")
    words = re.search(rf"#define {macro} (.*)", text)[1].replace('"', "").split()
    prefix, spell = ENUMS[macro]
    return [prefix + spell(word) for word in words]


class Headers:
    def __init__(self, folder, include_folders):
        self.folder = folder
        self.flags = [*FLAGS, *(f"-I{each}" for each in include_folders)]
        self.includes = "".join(f"#include <{name}>\n" for name in HEADERS)
        self.includes += "#if __has_include(<nccl.h>)\n#include <nccl.h>\n#endif\n"
        self.text = compiler("-E", "-P", "-xc", *self.flags, "-", input=self.includes)
        self.macros = compiler("-E", "-dM", "-xc", *self.flags, "-", input=self.includes)
        # Only C++ is shown the GEMMs on halves, but it has overloads and default arguments too.
        cxx = compiler("-E", "-P", "-xc++", *self.flags, "-", input="#include <cublas_v2.h>")
        self.functions = dict(re.findall(r"\b((?:cu|nccl)\w+)\s*\(([^()]*)\)\s*;", cxx + self.text))
        self.typedefs = dict(re.findall(r"\*\s*PFN_(\w+)\)\s*\(([^()]*)\)", self.text))
        names = {row.name for row in ROWS}
        lists = [self.functions.get(row.symbol, "") for row in ROWS]
        lists += [text for name, text in self.typedefs.items() if name.split("_")[0] in names]
        own = [self.functions.get(name, "") for name in driver_prototypes()]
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
        program = build(self.folder / "evaluate", *self.flags, f"-I{ROOT}/lib", source)
        return [int(line) for line in execute([program]).stdout.split()]

    def values(self, names):
        names = list(names)
        return dict(zip(names, self.evaluate(names), strict=True))

    def assert_fits(self, row, parameters):
        types = self.types(parameters)
        assert len(types) == len(row.kinds), f"{row.symbol}({parameters})"
        for kind, each in zip(row.kinds, types, strict=True):
            assert self.shape(each) in allowed(kind), f"{row.symbol}: {each} is no {kind}"

    def declares(self, name):
        return re.search(rf"\b{name}\b", self.text + self.macros) is not None

    def statuses(self, numbering):
        prefix, _ = STATUSES[numbering]
        return self.values(set(re.findall(rf"\b({prefix}[A-Z]\w*)\s*=", self.text)))

    def our_constants(self):
        names = re.findall(r"^\s+(CU\w+) =", source_of("lib/cuda/abi.h"), re.MULTILINE)
        ours = dict(zip(names, self.evaluate(names, '#include "cuda/abi.h"'), strict=True))
        for path, macro, name in (
            (
                "shim/entry/resolver.c",
                "PER_THREAD_STREAM_FLAG",
                "CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM",
            ),
            ("lib/cuda/abi.h", "STREAM_PER_THREAD", "CU_STREAM_PER_THREAD"),
        ):
            ours[name] = int(re.search(rf"#define {macro} (\d+)", source_of(path))[1])
        return ours

    def variants(self, name):
        """The rows of a driver call, and the parameters that cuGetProcAddress promises for it, each
        by its first CUDA version and whether it is per-thread."""
        rows = {
            (max(row.since, FIRST_PER_THREAD_VERSION * row.per_thread), row.per_thread): row
            for row in ROWS
            if row.name == name
        }
        first = min(since for since, _ in rows)
        variants = {}
        for typedef, parameters in self.typedefs.items():
            match = re.fullmatch(rf"{name}_v(\d+)(_ptsz|_ptds)?", typedef)
            if match and int(match[1]) >= first:
                variants[int(match[1]), bool(match[2])] = parameters
        return rows, variants

    def assert_has_layout(self, real):
        def layout(name, fields):
            for field in fields:
                yield f"offsetof({name}, {field})"
                yield f"sizeof((({name} *)0)->{field})"
            yield f"sizeof({name})"

        name, fields = STRUCTS[real]
        *ours, our_size = self.evaluate(layout(f"struct {name}", fields), '#include "cuda/abi.h"')
        *theirs, their_size = self.evaluate(layout(real, fields.values()))
        assert ours == theirs
        assert our_size <= their_size

    def assert_shim_calls_it_right(self, name):
        integers = {"int": 4, "unsigned": 4, "char": 1, "size_t": 8, "uint64_t": 8}

        def shape(text):
            return POINTER if text.endswith("*") else ("integer", integers[text])

        ours = [each.strip() for each in driver_prototypes()[name].split(",") if each != "void"]
        theirs = self.types(self.functions[name])
        assert [shape(each) for each in ours] == [self.shape(each) for each in theirs]
        for our_type, their_type in zip(ours, theirs, strict=True):
            target = our_type.removesuffix("*").strip()
            if target not in (our_type, "void"):
                assert shape(target) == self.shape(their_type.removesuffix("*")), their_type
