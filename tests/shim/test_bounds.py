"""Tables that fill: what they keep, and what the report then says. docs/bounds.md lists them."""

import re
import sys

import pytest
from harmless import seal
from harness import BUILD, ROOT, SIM, cuwhy, read_report
from test_python import examine

HEADROOM, LOSS = 17, 21
with_python_stacks = pytest.mark.skipif(
    not examine(sys.executable).is_on, reason="this Python gets native stacks alone"
)


def losses(process):
    return [loss["kind"] for loss in process["losses"]]


def test_a_loss_is_told_once_in_the_text_the_page_and_the_json(sim, tmp_path):
    trace = sim.run("own_pool").trace
    assert losses(read_report(trace)["processes"][0]) == []
    later_release, out_of_range = 63, 64
    kinds = (2, 1, 2, later_release, out_of_range)
    added = b"".join(seal(LOSS, bytes([2, kind, 4, 100, 0, 0, 0, 0])) for kind in kinds)
    trace.write_bytes(trace.read_bytes() + added)
    assert losses(read_report(trace)["processes"][0]) == ["failures", "events", "unknown"]
    assert cuwhy("report", trace).stdout.count("failures may be missing") == 1
    page = tmp_path / "page.html"
    assert cuwhy("report", "--html", page, trace).returncode == 0
    assert "failures may be missing" in page.read_text()


def test_every_kind_of_loss_is_in_the_manual():
    kinds = re.findall(
        r'^LOSS\(\d+, \w+, "(.*?)"', (ROOT / "lib/format/losses.def").read_text(), re.M
    )
    manual = (ROOT / "docs/bounds.md").read_text()
    assert kinds
    assert [kind for kind in kinds if f"`{kind}`" not in manual] == []


def crowd(sim, *words, **variables):
    return sim.run(
        sys.executable, "-B", ROOT / "tests/shim/pythons/crowding.py", *words, **variables
    )


def places(run):
    """The line that holds each size at the end, or None."""
    sites = run.process["devices"][0]["at_end"]["sites"]
    return {site["bytes"] >> 20: site["line"] and site["line"]["text"] for site in sites}


def assert_the_last_failure_has_its_line(run):
    assert run.incidents[-1]["line"]["text"] == "fatal.py:3 in fatal"
    assert "fatal.py:3 in fatal" in run.text
    assert "libffi" not in run.text


@with_python_stacks
def test_9000_python_functions_all_keep_their_lines(sim):
    run = crowd(sim, "functions", 9000)
    assert places(run) == {100: "huge.py:3 in huge", 3: "late.py:3 in late"}
    assert_the_last_failure_has_its_line(run)
    assert losses(run.process) == []


@with_python_stacks
@pytest.mark.parametrize(
    ("count", "bound", "kinds"),
    [(1000, "256KiB", {"callers", "stacks"}), (14000, "64MiB", {"callers", "python-lines"})],
)
def test_full_tables_keep_room_for_a_huge_block_and_a_failure(sim, count, bound, kinds):
    run = crowd(sim, "functions", count, CUWHY_MAX_TRACE=bound)
    assert places(run) == {100: "huge.py:3 in huge", 3: None}
    assert "line    fatal.py:3 in fatal" in run.err
    assert_the_last_failure_has_its_line(run)
    assert any("<module>" in frame for frame in run.incidents[-1]["stack"])
    assert set(losses(run.process)) >= kinds
    assert "the room for stacks ran low" in run.text


@with_python_stacks
def test_lines_that_found_no_room_do_not_add_up_to_a_leak(sim):
    run = crowd(sim, "unrelated_lines", 1000, CUWHY_MAX_TRACE="256KiB")
    run.assert_verdict("workload-too-large")
    assert not run.report["verdict"]["certain"]
    assert "a leak is not ruled out" in run.err


@with_python_stacks
def test_a_failure_has_its_line_when_other_failures_took_all_the_room(sim):
    run = crowd(sim, "refusals", 300, CUWHY_MAX_TRACE="128KiB")
    assert_the_last_failure_has_its_line(run)
    assert "failure-stacks" in losses(run.process)


@with_python_stacks
@pytest.mark.parametrize("bound", ["64MiB", "512KiB"])
def test_a_failure_that_stands_outlasts_handled_ones(sim, bound):
    run = crowd(sim, "standing_among_refusals", 260, CUWHY_MAX_TRACE=bound)
    standing = [each["cause"] for each in run.incidents if each["outcome"] == "failed"]
    assert standing == ["bad-argument"]
    # The program went on allocating, so it is named and not blamed.
    run.assert_verdict("program-error")
    assert "(bad-argument)" in run.report["verdict"]["detail"][0]


@with_python_stacks
def test_one_success_handles_any_number_of_attempts(sim):
    run = crowd(sim, "fallbacks", 10)
    assert [each["outcome"] for each in run.incidents] == ["handled"] * 10
    assert losses(run.process) == []


@pytest.mark.parametrize(("count", "kinds"), [(5, []), (7, ["outcomes"])])
def test_a_failure_that_is_no_longer_watched_is_told(sim, count, kinds):
    assert losses(crowd(sim, "bad_calls", count).process) == kinds


def test_every_listed_variable_is_kept_and_a_long_one_shows_its_cut(sim):
    source = (ROOT / "lib/system/environment.c").read_text()
    lists = re.findall(r"_variables\[\]\[\d+\] = \{(.*?)\}", source, re.S)
    for path in ROOT.glob("lib/cuda/frameworks/*.c"):
        text = path.read_text()
        macros = dict(re.findall(r'#define (\w+) (".*")', text))
        for body in re.findall(r"\.variables =\s*\{(.*?)\}", text, re.S):
            lists += [macros.get(word, word) for word in re.split(r"[,\s]+", body)]
    names = set(re.findall(r'"([A-Z_0-9]+)"', " ".join(lists)))
    assert len(names) > 48
    variables = dict.fromkeys(names - {"LD_PRELOAD", "LD_LIBRARY_PATH"}, "0")
    run = sim.run("own_pool", **{**variables, "CUDA_HOME": "/x" * 200})
    kept = dict(each.split("=", 1) for each in run.process["variables"])
    assert set(kept) == names
    assert kept["CUDA_HOME"].endswith("/x...")


def test_a_frame_in_the_600th_library_has_its_name(sim):
    run = crowd(sim, "modules", 600, BUILD / "scenarios/imitation/libc10_cuda.so")
    assert b"/copy_599/libc10_cuda.so" in run.trace.read_bytes()
    assert losses(run.process) == []


def test_many_copies_of_one_library_do_not_hide_another(sim):
    process = crowd(sim, "libraries", 30, SIM / "libcublas.so.13").process
    assert len(process["libraries"]["cudnn"]["files"]) >= 1
    assert losses(process) == ["libraries"]


def test_functions_that_could_not_be_wrapped_are_told(sim):
    names = re.findall(r"\bcudnn[A-Z]\w+", (ROOT / "shim/entry/tables/cudnn.def").read_text())
    run = crowd(sim, "calls", 250, SIM / "libcudnn.so.9", *names)
    assert "calls" in losses(run.process)


@pytest.mark.parametrize(("count", "kinds"), [(1000, []), (1100, ["pools"])])
def test_pools_that_are_not_followed_are_told(sim, count, kinds):
    assert losses(crowd(sim, "pools", count).process) == kinds


def test_the_headroom_of_every_device_is_reported(sim):
    trace = sim.run("own_pool").trace
    lines = [f"GPU {device}" for device in range(8)]
    added = b"".join(seal(HEADROOM, b"\x03\x05" + line.encode() + b"\0") for line in lines)
    trace.write_bytes(trace.read_bytes() + added)
    assert read_report(trace)["processes"][0]["headroom"] == lines
