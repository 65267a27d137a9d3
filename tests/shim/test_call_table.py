"""Every row of the call table, by each way in, against libraries that echo what they are given.

The libraries and their callers are generated from the table with ordinary C prototypes, so the
compiler, and not the shim's idea of the ABI, decides where each argument travels.
"""

import re
from collections import Counter, defaultdict
from functools import cache

import pytest
from harness import SHIM, clean_environment, execute, read_report
from native import NARROW_KINDS, SONAMES, SOURCES, build, call_rows

ROWS = call_rows()
FIRST_STATUS = 20000  # as in echo_client.c
PER_THREAD_FLAG = 2
# A binding's first call takes the full wrapper, and later ones may take the fast one.
OUTCOMES = ("ssff", "ffss")
READ_BY_THE_SHIM = {"dims", "out", "text", "array", "array3d", "placement", "config"}
READ_BY_THE_SHIM |= {"layout", "tensor", "filter", "convolution", "plan", "ids"}
# Passed by value.
STRUCT_WORDS = {"extent": 3, "id": 16}

WAYS_TO_ALL = [("linked",), ("dlsym",)]
WAYS_TO_THE_DRIVER = [
    (resolver, pointer)
    for resolver in ("v1", "v2", "handed-v1", "handed-v2")
    for pointer in ("export", "other")
]
CASES = [
    pytest.param(row, way, id="-".join((row.symbol, *way)))
    for way in WAYS_TO_ALL + WAYS_TO_THE_DRIVER
    for row in ROWS
    if way in WAYS_TO_ALL or row.library == "DRIVER"
]


def parameters(row):
    types = [
        f"struct {kind}" if kind in STRUCT_WORDS else f"uint{8 * NARROW_KINDS.get(kind, 8)}_t"
        for kind in row.kinds
    ]
    return ", ".join(f"{each} a{position}" for position, each in enumerate(types)) or "void"


def out_position(row):
    return row.kinds.index("out") if "out" in row.kinds else -1


def widths(row):
    def of(position, kind):
        is_pitch = "rows" in row.kinds and position == 1
        if kind in READ_BY_THE_SHIM or is_pitch:
            return "m"
        return "8" * STRUCT_WORDS[kind] if kind in STRUCT_WORDS else str(NARROW_KINDS.get(kind, 8))

    return [of(position, kind) for position, kind in enumerate(row.kinds)]


def echo_function(row):
    values = [
        ", ".join(f"a{at}.words[{i}]" for i in range(STRUCT_WORDS.get(kind, 0))) or f"a{at}"
        for at, kind in enumerate(row.kinds)
    ]
    count = len("".join(widths(row)))
    array = f"(uint64_t[]){{{', '.join(values) or 0}}}"
    rest = f'({parameters(row)}) {{ return echo("{row.symbol}", {out_position(row)}, {count}, '
    rest += f"{array}); }}\n"
    text = f"int {row.symbol}{rest}"
    if row.library == "DRIVER":
        text += f"static int hidden_{row.symbol}{rest}"
        text += f"void *export_{row.symbol} = {row.symbol};\n"
        text += f"void *other_{row.symbol} = hidden_{row.symbol};\n"
    return text


def caller(row, linked):
    arguments = []
    at = 0
    for kind in row.kinds:
        arguments.append(f"*(struct {kind} *)&v[{at}]" if kind in STRUCT_WORDS else f"v[{at}]")
        at += STRUCT_WORDS.get(kind, 1)
    target = row.symbol if linked else f"((__typeof__({row.symbol}) *)function)"
    return (
        f"int {row.symbol}({parameters(row)});\n"
        f"static int call_{row.symbol}(void *function, const uint64_t *v)\n"
        f"{{ return {target}({', '.join(arguments)}); }}\n"
    )


def table_entry(row):
    return (
        f'{{"{SONAMES[row.library]}", "{row.symbol}", "{row.name}", {row.since}, '
        f'{PER_THREAD_FLAG * row.per_thread}, "{"".join(widths(row))}", {out_position(row)}, '
        f"call_{row.symbol}}},\n"
    )


def generate(path, *parts):
    path.write_text('#include "echo.h"\n' + "".join(parts))
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("echo")
    core = build(folder / "libecho.so", SOURCES / "echo.c")
    libraries = []
    for library, soname in SONAMES.items():
        functions = (echo_function(row) for row in ROWS if row.library == library)
        # NVIDIA's libraries have their soname as their version, all but the driver.
        version = [] if library == "DRIVER" else ["-Wl,--default-symver"]
        source = generate(folder / f"{library}.c", *functions)
        libraries.append(build(folder / soname, source, core, "-Wl,-Bsymbolic", *version))
    for name, needed in (("linked", libraries), ("unlinked", [])):
        callers = (caller(row, linked=bool(needed)) for row in ROWS)
        table = ["const struct echo_row echo_rows[] = {\n", *map(table_entry, ROWS), "{0}};\n"]
        source = generate(folder / f"{name}.c", *callers, *table)
        build(folder / name, SOURCES / "echo_client.c", source, core, *needed)
    return folder


def run_client(folder, *words):
    traces = folder / "-".join(("traces", *words))
    program = folder / ("linked" if "linked" in words else "unlinked")
    shim = {"LD_PRELOAD": str(SHIM), "CUWHY_DIR": str(traces), "CUWHY_LOG": "none"}
    env = {**clean_environment(), **shim, "LD_LIBRARY_PATH": str(folder)}
    return execute([program, *words], env=env), traces


@cache
def call_every_row(folder, outcomes, way):
    """Its exit status, each symbol's calls, and the failures of each status by name."""
    done, traces = run_client(folder, outcomes, *way)
    calls = defaultdict(list)
    for line in done.stdout.splitlines():
        symbol, expected, actual = line.split(" | ")
        calls[symbol].append((expected, actual))
    failures = defaultdict(Counter)
    for process in read_report(traces)["processes"] if traces.exists() else []:
        for incident in process["incidents"]:
            failures[incident["code"]][incident["call"]] += incident["count"]
    return done.returncode, calls, failures


@pytest.mark.parametrize(("row", "way"), CASES)
def test_a_call_arrives_intact_and_its_failure_is_recorded(folder, row, way):
    for outcomes in OUTCOMES:
        status, calls, failures = call_every_row(folder, outcomes, way)
        assert len(calls[row.symbol]) == len(outcomes), f"the client ended with {status}"
        # cudnnGetLastErrorString returns nothing, so it has no status to pass on, or to record.
        is_void = row.role == "LAST_MESSAGE"
        for expected, actual in calls[row.symbol]:
            ignored = r"status=\d+" if is_void else "^$"
            assert re.sub(ignored, "", actual) == re.sub(ignored, "", expected)
        # Of the driver's optional features, such a status only tells that the node lacks them.
        is_tried = (row.library, row.role) == ("DRIVER", "QUERY")
        recorded = {} if is_void or is_tried else {row.name: outcomes.count("f")}
        assert failures[FIRST_STATUS + ROWS.index(row)] == recorded


@pytest.mark.parametrize(
    ("name", "version", "pointer", "expected"),
    [
        ("cuMemAlloc", "2000", "other", "unwrapped"),
        ("cuMemAlloc", "3020", "other", "wrapped"),
        ("cuMemAlloc", "99000", "other", "unwrapped"),
        ("cuMemAlloc", "99000", "export", "wrapped"),
        ("cuMemAllocNew", "13000", "other", "unwrapped"),
    ],
)
def test_a_variant_is_wrapped_only_if_its_abi_is_known(folder, name, version, pointer, expected):
    done, _ = run_client(folder, "ask", name, version, "cuMemAlloc_v2", pointer)
    assert done.stdout == expected + "\n", done.stderr
