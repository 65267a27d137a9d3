"""The launch behind a fault, on the simulated GPU. test_late_faults.py has the real one."""

import json
import re

import pytest
from harness import CUWHY, SHIM, cuwhy, execute
from imitation import imitation_variables
from programs import build_program, stopped_clock
from staged import marked, place
from test_xids import listened

SCRIPT = "driver_faults.py"
BAD = marked(SCRIPT, "bad")


def stage(sim, way, marks="some", **variables):
    run = sim.run(SCRIPT, way, CUWHY_MARKS=marks, **variables)
    verdict = run.report["verdict"]
    (process,) = [each for each in run.report["processes"] if each["pid"] == verdict["pid"]]
    return run, process["incidents"][-1]["fault"], verdict


def earning_no_marks(sim):
    """Time earns marks, and a program that is held up could afford one on each side of a launch."""
    return stopped_clock(sim.folder, SHIM)


def candidates(fault):
    return [(each["kernel"], place(each["line"])) for each in fault["candidates"]]


@pytest.mark.parametrize("way", ["plain", "per_thread", "many_streams", "unloaded", "forked"])
def test_with_all_marks_the_kernel_and_its_line_are_named(sim, way):
    run, fault, verdict = stage(sim, way, "all")
    assert (fault["exact"], candidates(fault)) == (True, [("wild", BAD)])
    assert (verdict["cause"], place(verdict["line"])) == ("earlier-error", BAD)
    assert f"launched at {BAD}" in " ".join(run.err.split())


def test_explain_finds_the_launch_in_the_message(sim):
    run, _, _ = stage(sim, "plain", "all")
    log = sim.folder / "log"
    log.write_text(run.err)
    launch = json.loads(cuwhy("explain", "--json", log).stdout)["launch"]
    assert (launch["kernel"], launch["site"]) == ("wild", f"{BAD} in amid_others")


def test_by_default_few_candidates_are_left_and_none_is_shown_as_certain(sim):
    run, fault, verdict = stage(sim, "plain", **earning_no_marks(sim))
    assert ("wild", BAD) in candidates(fault)
    assert 1 < len(fault["candidates"]) <= 16
    assert (fault["exact"], verdict["line"]) == (False, None)
    assert f"- {BAD} in amid_others: wild" in verdict["detail"]
    assert "--marks all" in verdict["fix"]
    page = sim.folder / "report.html"
    execute([CUWHY, "report", "--html", page, run.folder])
    assert "in amid_others: wild" in page.read_text()


@pytest.mark.parametrize(
    ("marks", "variables", "advice"),
    [("none", {}, "--marks all"), ("all", {"CUSIM_STREAM_WRITES": 0}, "CUDA_LAUNCH_BLOCKING")],
    ids=["none", "refused"],
)
def test_without_marks_no_line_is_blamed(sim, marks, variables, advice):
    _, fault, verdict = stage(sim, "plain", marks, **variables)
    assert (fault["exact"], verdict["line"]) == (False, None)
    assert len(fault["candidates"]) == 5, "each kernel and line of the program, once"
    assert advice in verdict["fix"]


@pytest.mark.parametrize("marks", ["none", "some"])
def test_an_assert_that_names_its_kernel_settles_it(sim, marks):
    run, fault, verdict = stage(sim, "label", marks)
    assert candidates(fault) == [("nll_loss_forward<float, float>", BAD)]
    assert fault["candidates"][0]["symbol"] == "_ZN2at6native16nll_loss_forwardIffEEvPT_"
    assert (fault["exact"], fault["message"]) == (True, "t >= 0 && t < n_classes")
    assert verdict["summary"].startswith("a class label is out of range")
    assert "ignore_index" in verdict["fix"]
    assert "first seen by cuCtxSynchronize, 220 launches later" in verdict["detail"]
    assert "it was nll_loss_forward<float, float>" in run.err
    alone = sim.run(SCRIPT, "label", shim=False)
    assert run.err.startswith(alone.err.splitlines(keepends=True)[0])


def test_the_log_is_brief_unless_the_fault_may_be_anothers(sim):
    def labels(run):
        return re.findall(r"^  (\w+) ", run.err, re.MULTILINE)

    run, _, _ = stage(sim, "label")
    assert labels(run) == ["cause", "seen", "fix", "more"]
    assert "  device " in run.text
    assert "device" in labels(stage(sim, "plain", CUSIM_MPS=1)[0])


def test_an_assert_in_a_lambda_only_puts_its_usual_kernel_first(sim):
    _, fault, verdict = stage(sim, "gather", **earning_no_marks(sim))
    assert candidates(fault)[0] == ("_scatter_gather_elementwise_kernel<128>", BAD)
    assert (fault["exact"], verdict["line"]) == (False, None)


def test_each_busy_stream_has_its_candidates(sim):
    _, fault, verdict = stage(sim, "two_streams", "all")
    assert candidates(fault) == [("spin", marked(SCRIPT, "spin")), ("wild", BAD)]
    assert (fault["exact"], verdict["line"]) == (False, None)
    assert sum(", on stream 0x" in line for line in verdict["detail"]) == 2


@pytest.mark.parametrize("marks", ["some", "all"])
def test_threads_that_share_a_stream_do_not_hide_the_launch(sim, marks):
    _, fault, _ = stage(sim, "crowd", marks)
    assert ("wild", marked(SCRIPT, "crowd")) in candidates(fault)


def test_launches_on_autograds_thread_have_the_line_of_backward(sim):
    _, fault, _ = stage(sim, "backward", "none", **imitation_variables())
    lines = [line for kernel, line in candidates(fault) if kernel == "elementwise"]
    assert lines == [marked(SCRIPT, "backward")], "that thread's would be listed with a native line"


def test_streams_that_were_destroyed_long_ago_leave_no_candidates(sim):
    _, fault, _ = stage(sim, "many_streams")
    assert ("wild", BAD) in candidates(fault)
    assert len(fault["candidates"]) <= 16


def test_a_kernel_that_repeats_counts_once_towards_the_sixteen(sim):
    _, fault, verdict = stage(sim, "varied")
    assert ("wild", marked(SCRIPT, "varied")) in candidates(fault)
    assert len(set(candidates(fault))) == len(fault["candidates"]) <= 16
    assert (fault["exact"], place(verdict["line"])) == (False, marked(SCRIPT, "varied"))


@pytest.mark.parametrize(
    ("marks", "others", "kernels"),
    [("some", 1, ["other_0", "wild"]), ("some", 40, [None]), ("all", 40, ["wild"])],
)
def test_a_librarys_kernels_count_as_one_where_there_are_many(sim, marks, others, kernels):
    library = build_program(sim.folder / "libcublas.so", "any_kernel.c")
    _, fault, verdict = stage(sim, "in_a_library", marks, CUBLAS=library, OTHERS=others)
    assert candidates(fault) == [(kernel, marked(SCRIPT, "library")) for kernel in kernels]
    assert {each["call"] for each in fault["candidates"]} == {"cublasSgemm"}
    assert place(verdict["line"]) == marked(SCRIPT, "library")
    assert f"{kernels[-1] or 'a kernel'} inside cublasSgemm" in " ".join(verdict["detail"])


def test_the_kernels_of_two_calls_never_count_as_one(sim):
    library = build_program(sim.folder / "libcublas.so", "any_kernel.c")
    _, fault, _ = stage(sim, "in_two_calls", "none", CUBLAS=library)
    found = [(each["kernel"], each["call"]) for each in fault["candidates"]]
    assert (found, fault["exact"]) == ([(None, "cublasSgemm"), ("other_0", "cublasDgemm")], False)


def test_a_list_that_is_cut_short_says_so_and_blames_no_line(sim):
    _, _, verdict = stage(sim, "varied", "none")
    assert any(line.startswith("too many launches") for line in verdict["detail"])
    assert verdict["line"] is None


def test_a_capture_outlives_launches_on_other_streams(sim):
    sim.run(SCRIPT, "beside_capture", CUWHY_MARKS="all").assert_healthy()


def test_a_configured_launch_is_followed_on_its_stream(sim):
    _, fault, _ = stage(sim, "configured", "all")
    assert candidates(fault) == [("wild", marked(SCRIPT, "configured"))]
    assert fault["candidates"][0]["stream"] > 2, "that is a default stream"


def test_a_fault_in_a_graph_is_its_replays(sim):
    _, fault, verdict = stage(sim, "graph", "all")
    assert candidates(fault) == [(None, marked(SCRIPT, "replay"))]
    assert "it was a kernel or copy in a graph's replay" in verdict["detail"]


def test_an_assert_in_a_graph_gives_its_function(sim):
    _, _, verdict = stage(sim, "graph_label")
    assert "it was a kernel in a graph's replay" in verdict["detail"]
    assert "the assert is in nll_loss_forward" in verdict["detail"]


@pytest.mark.parametrize(
    ("way", "marks", "variables", "is_exact"),
    [
        ("until_refused", "none", {"CUDA_LAUNCH_BLOCKING": 1}, True),
        ("blocking_removed", "none", {"CUDA_LAUNCH_BLOCKING": 1}, False),
        ("blocking_after_init", "all", {}, False),
        ("blocking_after_context", "all", {}, True),
    ],
    ids=["in-time", "removed", "after-init", "after-context"],
)
def test_a_refused_launch_is_guilty_only_if_launches_block(sim, way, marks, variables, is_exact):
    _, fault, _ = stage(sim, way, marks, **variables)
    assert ("wild", marked(SCRIPT, "refused")) in candidates(fault)
    assert fault["exact"] == is_exact


def test_launches_that_block_side_by_side_are_all_candidates_whichever_returns_first(sim):
    _, fault, _ = stage(sim, "beside_a_blocked_launch", "none", CUDA_LAUNCH_BLOCKING=1)
    expected = {("wild", marked(SCRIPT, "refused")), ("spin", marked(SCRIPT, "beside"))}
    assert (set(candidates(fault)), fault["exact"]) == (expected, False)


def test_a_fault_belongs_to_its_context(sim):
    _, fault, _ = stage(sim, "new_context", "all")
    assert (candidates(fault), fault["message"]) == ([("wild", BAD)], None)
    run, fault, _ = stage(sim, "other_context", CUSIM_DEVICES="8192,8192")
    assert (fault, run.incidents[-1]["cause"]) == (None, "request-too-large")


def test_under_mps_another_client_may_be_at_fault(sim):
    _, fault, verdict = stage(sim, "plain", "all", CUSIM_MPS=1)
    assert (fault["exact"], verdict["line"]) == (False, None)


@pytest.mark.parametrize("marks", ["some", "all"])
def test_a_c_program_with_a_static_cudart_gets_its_line(sim, marks):
    run = sim.run("late_fault", CUWHY_MARKS=marks)
    fault = run.incidents[0]["fault"]
    assert ("scatter", marked("late_fault.c", "scatter")) in candidates(fault)
    assert len(fault["candidates"]) <= (1 if marks == "all" else 16)


def test_the_drivers_xid_is_part_of_the_fault(sim):
    sim.differential = False  # only the runner has a listener to wait for
    assert listened(sim, "late_fault").incidents[0]["fault"]["xid"] == 31
