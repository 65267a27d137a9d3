"""Python stacks, against what Python itself says. PYTHONS lists the interpreters to try."""

import json
import os
import re
import struct
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import BUILD, ROOT, SHIM, execute, needs
from native import EMULATOR, build, compiler, emulate

PROGRAMS = ROOT / "tests/shim/pythons"
NATIVES = BUILD / "scenarios/python/natives.so"
PYTHONS = os.environ.get("PYTHONS", "").split() or [sys.executable]
DEPTH = 128
ALLOCATE, PYTHON_LINE, PYTHON_STACK, POOL = 4, 18, 19, 22
QUESTION = """
import json, os, platform, sys, sysconfig
value = sysconfig.get_config_var
print(json.dumps(dict(
    minor=sys.version_info[1],
    micro=sys.version_info[2],
    is_plain=platform.python_implementation() == "CPython" and sys.version_info[3] == "final"
        and "d" not in sys.abiflags and (sys.version_info[1], sys.abiflags) != (15, "t"),
    is_free_threaded="t" in sys.abiflags,
    include=sysconfig.get_paths()["include"],
    home=sys.base_prefix,
    library="%s/libpython%s.so.1.0" % (value("LIBDIR"), value("LDVERSION")))))
"""


def emulated(path):
    program = BUILD / "pythons" / Path(path).parents[1].name / "bin/python"
    helper = build(program.with_name("copy_call.so"), PROGRAMS / "copy_call.c")
    loader = compiler("-print-file-name=ld-linux-aarch64.so.1").strip()
    emulate(program, loader, "--preload", helper, path)
    return str(program)


@cache
def examine(path):
    path = emulated(path) if EMULATOR else path
    python = SimpleNamespace(path=path, **json.loads(execute([path, "-c", QUESTION]).stdout))
    python.is_on = python.is_plain and 7 <= python.minor <= 15
    return python


def pytest_generate_tests(metafunc):
    if "python" in metafunc.fixturenames:
        pythons = [examine(path) for path in PYTHONS]
        if metafunc.function is not test_an_untested_interpreter_gets_native_stacks_alone:
            pythons = [python for python in pythons if python.is_on]
        names = [Path(python.path).parent.parent.name for python in pythons]
        metafunc.parametrize("python", pythons, ids=names)


def read_fields(payload):
    def number():
        value = shift = 0
        for byte in stream:
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                break
        return value

    stream = iter(payload + b"\0")
    while key := number():
        value = number()
        yield key >> 1, bytes(next(stream) for _ in range(value)) if key & 1 else value


def read_trace(path):
    """The Python stack of each allocation by its size, and the tensors' stacks with their bytes."""
    data = path.read_bytes()
    lines, stacks, by_size, tensors = {}, {}, {}, []
    at = 24
    while at < len(data) and data[at]:
        kind, words = struct.unpack_from("<BxH", data, at)
        payload = data[at + 8 : at + 8 + 8 * words]
        at += 8 + 8 * words
        if kind == PYTHON_LINE:
            line = dict(read_fields(payload))
            lines[line[1]] = [line.get(2, b"").decode(), line.get(4), line[3].decode()]
        elif kind == PYTHON_STACK:
            stack, *ids = struct.unpack(f"<Q{2 * words - 2}I", payload)
            stacks[stack] = [lines[each] for each in ids if each]
        elif kind == ALLOCATE:
            size, stack = struct.unpack_from("<8xQ16xI", payload)
            by_size[size] = stacks.get(stack, []) if stack else None
        elif kind == POOL:
            holdings = [dict(read_fields(each)) for tag, each in read_fields(payload) if tag == 6]
            tensors = [(stacks.get(each[1], []), each[3]) for each in holdings]
    return by_size, tensors


def read_stacks(path):
    return read_trace(path)[0]


def as_traced(stack):
    """What docs/python.md says becomes of odd names and of deep stacks."""
    stack = [[re.sub("[\n\udc80-\udcff]", "?", file), *rest] for file, *rest in stack]
    lead = next((i for i, line in enumerate(stack) if "/site-packages/" not in line[0]), 0)
    return stack[:DEPTH] if lead < DEPTH else [*stack[: DEPTH - 1], stack[lead]]


def assert_as_python_saw(run):
    assert run.status == 0 and "cuwhy:" not in run.err
    traced = read_stacks(run.trace)
    seen = json.loads(run.out.splitlines()[-1])
    assert seen
    for size, stack, status in seen:
        for line in stack:
            cut = [file for file, *_ in traced[size] if file.startswith("...")]
            if len(line[0]) > 512 and len(cut[0].encode()) > 500 and line[0].endswith(cut[0][3:]):
                line[0] = cut[0]
        assert (status, traced[size]) == (0, as_traced(stack))
    return traced


def run_program(sim, python, name, *words, **variables):
    return sim.run(python.path, "-BWignore", PROGRAMS / name, *words, **variables)


def test_the_layout_is_that_of_its_headers(python, tmp_path):
    if not Path(python.include, "Python.h").exists():
        pytest.skip("this Python's headers are not installed")
    folders = [ROOT / "shim", ROOT / "lib", python.include]
    folders += [f"{python.include}/internal", f"{python.include}/internal/mimalloc"]
    sources = [PROGRAMS / "headers.c", ROOT / "shim/stacks/python/layouts.c"]
    done = execute(
        [build(tmp_path / "headers", "-w", *(f"-I{each}" for each in folders), *sources)]
    )
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("where", ["main", "thread"])
def test_every_shape_of_code_has_the_lines_of_its_traceback(sim, python, where):
    assert_as_python_saw(run_program(sim, python, "shapes.py", where))


def bytes_by_stack(tensors, depth):
    """A long path is cut, so only its end is compared."""
    totals = Counter()
    for stack, size in tensors:
        totals[tuple((file[-100:], *rest) for file, *rest in stack[:depth])] += size
    return totals


@pytest.mark.parametrize("where", ["main", "thread"])
def test_so_has_a_tensor_though_its_stack_is_only_recognized(sim, python, where):
    run = run_program(sim, python, "shapes.py", where, NATIVES)
    made = [(as_traced(stack), size) for size, stack, _ in json.loads(run.out)]
    _, traced = read_trace(run.trace)
    assert len(made) > 300
    assert bytes_by_stack(traced, DEPTH) == bytes_by_stack(made, DEPTH)


@needs("torch")
@pytest.mark.shares_gpu
def test_pytorchs_cache_grows_under_the_lines_of_its_traceback(gpu):
    assert_as_python_saw(gpu.run(sys.executable, "-B", PROGRAMS / "torch_lines.py"))


def test_an_untested_interpreter_gets_native_stacks_alone(sim, python):
    run = run_program(sim, python, "hazards.py", "crowd")
    assert (run.status, run.err) == (0, "")
    traced = read_stacks(run.trace)
    stacks = [traced[size] for size, *_ in json.loads(run.out)]
    assert None not in stacks
    assert {bool(stack) for stack in stacks} == {python.is_on}


@pytest.mark.parametrize(
    "hazard", ["crowd", "small_stack", "without_state", "fork", "fork_on_thread", "subinterpreter"]
)
def test_stacks_are_right_at_awkward_moments(sim, python, hazard):
    assert_as_python_saw(run_program(sim, python, "hazards.py", hazard, NATIVES))


def test_a_greenlet_has_its_own_stack(sim, python):
    if execute([python.path, "-c", "import greenlet"]).returncode:
        pytest.skip("greenlet is not installed")
    assert_as_python_saw(run_program(sim, python, "hazards.py", "greenlets"))


def test_there_are_lines_until_python_has_ended(sim, python):
    traced = assert_as_python_saw(run_program(sim, python, "hazards.py", "at_exit", NATIVES))
    assert traced[4 << 20] == []


def test_daemon_threads_survive_the_freeing_of_their_state(sim, python):
    unmap_what_is_freed = {"PYTHONMALLOC": "malloc", "MALLOC_MMAP_THRESHOLD_": 0}
    if python.is_free_threaded:
        unmap_what_is_freed = {"PYTHONMALLOC": "debug"}  # it allows no malloc, so this overwrites
    variables = {"LD_PRELOAD": f"{SHIM} {NATIVES}", "MALLOC_TOP_PAD_": 0, **unmap_what_is_freed}
    run = run_program(sim, python, "hazards.py", "daemons", NATIVES, **variables)
    assert (run.status, run.err) == (0, "")


def test_a_libpython_may_come_late_and_hidden_and_go_again(sim, python):
    if not Path(python.library).exists():
        pytest.skip("this Python has no shared library")
    if EMULATOR:
        pytest.skip("only the interpreter itself is run under the emulator")
    if (python.minor, python.micro) == (14, 0):
        pytest.skip("3.14.0 aborts when one thread runs another's state")
    sources = [f"exec(compile('\\nallocate()', '{name}.py', 'exec'))" for name in "ab"]
    run = sim.run("python/embedder", python.library, *sources, PYTHONHOME=python.home)
    assert run.status == 0
    traced = read_stacks(run.trace)
    a, b = ([[f"{name}.py", 2, "<module>"], ["<string>", 1, "<module>"]] for name in "ab")
    outside = [[]] * 3  # with its state lent to another thread, after its end, and unloaded
    assert [traced[size] for size in sorted(traced) if size] == [[], a, *outside, b, *outside]


def fail(sim, python, way, *words, **variables):
    folder = BUILD / "scenarios/imitation"
    return run_program(sim, python, "failures.py", way, folder, *words, **variables)


def place(comment, function):
    lines = (PROGRAMS / "failures.py").read_text().splitlines()
    (number,) = (i + 1 for i, line in enumerate(lines) if line.endswith(f"# {comment}"))
    return f"failures.py:{number} in {function}"


def leading_lines(run):
    return re.findall(r"^cuwhy: \w+ failed.*\n  line    (.*)", run.err, re.MULTILINE)


def test_the_block_leads_with_the_users_line(sim, python):
    run = fail(sim, python, "forward")
    run.assert_verdict("request-too-large")
    assert leading_lines(run) == [place("too large", "forward")]


def test_without_a_line_of_the_users_a_packages_leads(sim, python):
    assert leading_lines(fail(sim, python, "package")) == ["model.py:2 in call"]


def test_under_an_allocator_the_line_made_the_cache_grow(sim, python):
    run = fail(sim, python, "cache")
    line = place("finds no room", "cache")
    assert leading_lines(run) == [f"{line}, which needed PyTorch's cache to grow"]
    grower = place("grows the cache", "cache")
    assert f"{grower} made PyTorch's cache grow by at least 4.88 GiB" in run.err


@pytest.mark.parametrize("way", ["allocator_retry", "halving", "fallback"])
def test_a_retry_is_handled_from_any_line_and_depth(sim, python, way):
    run = fail(sim, python, way)
    run.assert_finished()
    assert [incident["outcome"] for incident in run.incidents] == ["handled"]


@pytest.mark.parametrize(
    ("way", "comment", "cause"),
    [("leak", "leaks", "memory-leak"), ("handles", "makes handles", "handle-leak")],
)
def test_a_leak_is_named_by_its_line(sim, python, way, comment, cause):
    run = fail(sim, python, way)
    run.assert_verdict(cause)
    assert place(comment, way) in run.report["verdict"]["summary"]


@pytest.mark.parametrize("way", ["big_model", "growing_cache"])
def test_growth_alone_is_no_leak(sim, python, way):
    fail(sim, python, way).assert_verdict("workload-too-large")


def test_a_forked_child_names_the_line_that_started_cuda_in_its_parent(sim, python):
    run = fail(sim, python, "forked")
    assert leading_lines(run) == [place("in the child", "forked")]
    assert f"CUDA was started at {place('starts CUDA', 'forked')}" in run.err


@pytest.mark.parametrize(("paths", "bound"), [(300, "64KiB"), (9000, "64MiB")])
def test_the_users_line_outlasts_the_room_for_stacks_and_lines(sim, python, paths, bound):
    run = fail(sim, python, "endless_paths", paths, CUWHY_MAX_TRACE=bound)
    run.assert_verdict("request-too-large")
    assert leading_lines(run) == [place("too large", "forward")]
    assert place("many ways", "endless_paths").split(":")[1] in (
        f"{line} in {function}" for _, line, function in read_stacks(run.trace)[2 << 20]
    )


def test_an_allocators_refusal_that_was_caught_lends_no_line_to_the_fatal_one(sim, python):
    run = fail(sim, python, "caught_then_fatal")
    assert leading_lines(run)[-1].startswith(place("fatal", "caught_then_fatal"))
    assert [incident["outcome"] for incident in run.incidents] == ["handled", "failed"]
