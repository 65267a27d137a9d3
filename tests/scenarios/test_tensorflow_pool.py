"""The hooks into TensorFlow's pool, over an imitation of its class. tests/compat has real ones."""

from functools import cache

import pytest
from harness import GIB, MIB, ROOT, SIM
from imitation import marked_line
from native import build

FOLDER = ROOT / "tests/scenarios/bfc"
WORK = FOLDER / "work.py"
UNKNOWN = 999
# The namespace, the first attribute and the layout of the statistics differ between these.
RELEASES = (203, 210, 222)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bfc")

    @cache
    def make(release, name="libtensorflow_framework.so.2"):
        flags = [f"-DRELEASE={release}", f"-I{ROOT}/tests/sim/include", f"-Wl,-soname,{release}"]
        sources = [FOLDER / "allocator.cc", SIM / "libcuda.so.1"]
        return build(folder / str(release) / name, *flags, *sources, language="c++")

    return make


def the_pool(run, ordinal=0):
    (device,) = [each for each in run.process["devices"] if each["ordinal"] == ordinal]
    (pool,) = device["pools"]
    assert pool["owner"] == "tensorflow"
    return pool


def assert_line(run, mark):
    line = run.report["verdict"]["line"]
    assert (line["file"], line["line"]) == (str(WORK), marked_line(mark, WORK))


def standing(run):
    return [each for each in run.incidents if each["outcome"] == "failed"]


@pytest.mark.parametrize("way", ["full", "full_after_backing_off", "full_after_growing"])
def test_a_full_pool_is_blamed_on_the_refused_tensor_and_no_earlier_request(sim, library, way):
    run = sim.run(WORK, way, library(222))
    run.assert_verdict("workload-too-large")
    assert_line(run, "largest")
    assert f"refused 3 GiB at work.py:{marked_line('full', WORK)} in full" in run.err
    assert "request-too-large" not in run.err
    assert [each["call"] for each in standing(run)] == ["TensorFlow's pool"]


@pytest.mark.parametrize("release", RELEASES)
def test_a_capped_pool_has_its_limit_and_its_tensors(sim, library, release):
    run = sim.run(WORK, "capped", library(release))
    run.assert_verdict("pool-limit")
    assert "is limited to 1 GiB, and refused 600 MiB" in run.report["verdict"]["summary"]
    assert (the_pool(run)["limit_bytes"], the_pool(run)["allocated_bytes"]) == (GIB, 700 * MIB)
    assert the_pool(run)["roles"]
    assert_line(run, "capped")


@pytest.mark.parametrize("release", RELEASES)
def test_a_pool_that_refuses_its_first_tensor_is_known_by_its_class(sim, library, release):
    run = sim.run(WORK, "capped_at_first_tensor", library(release))
    run.assert_verdict("pool-limit")
    assert_line(run, "first")


def test_a_first_tensor_that_the_card_cannot_hold_is_one_incident_and_no_cap(sim, library):
    run = sim.run(WORK, "no_room_for_first_tensor", library(222))
    run.assert_verdict("request-too-large")
    assert [each["call"] for each in standing(run)] == ["TensorFlow's pool"]


@pytest.mark.parametrize("release", RELEASES)
def test_scratch_space_that_the_driver_refused_is_not_blamed_later(sim, library, release):
    run = sim.run(WORK, "probe_then_mistake", library(release))
    assert "KeyError" in run.err
    assert [each["outcome"] for each in run.incidents] == ["handled"]


def test_an_unknown_release_runs_unharmed_and_its_verdict_says_what_was_not_seen(sim, library):
    sim.differential = True
    run = sim.run(WORK, "healthy", library(UNKNOWN), library(222))
    run.assert_healthy()
    assert the_pool(run)["allocated_bytes"] == 1024
    run = sim.run(WORK, "full_after_growing", library(UNKNOWN))
    run.assert_verdict("workload-too-large")
    assert "inside TensorFlow's pool, which was not observed" in run.text
    run = sim.run(WORK, "capped", library(UNKNOWN))
    assert (run.report["verdict"]["trigger"], run.report["verdict"]["certain"]) == (
        "exception",
        False,
    )
    assert "running out inside TensorFlow's pool" in run.text


def test_room_in_another_logical_device_is_no_fragmentation(sim, library):
    run = sim.run(WORK, "two_logical_devices", library(222))
    run.assert_verdict("pool-limit")
    assert "is limited to 1 GiB" in run.report["verdict"]["summary"]


def test_a_pool_is_on_the_card_that_has_its_memory_whichever_is_current(sim, library):
    run = sim.run(WORK, "second_card", library(222), CUSIM_DEVICES="8192,8192")
    run.assert_verdict("pool-limit")
    assert "GPU 1" in run.report["verdict"]["summary"]
    assert [the_pool(run, i)["allocated_bytes"] for i in (0, 1)] == [MIB, 700 * MIB]


def test_a_leak_has_the_line_that_makes_what_is_kept(sim, library):
    run = sim.run(WORK, "leak", library(222))
    run.assert_verdict("memory-leak")
    assert_line(run, "leak")


def test_the_layers_of_a_graph_are_not_taken_for_the_steps_of_a_leak(sim, library):
    run = sim.run(WORK, "deep_graph", library(222))
    run.assert_verdict("workload-too-large")
    assert "a leak inside TensorFlow's pool" in run.text


def test_host_pools_probes_and_exceptions_pass_through_each_copy_of_the_library(sim, library):
    """Two of these have the same symbols, and each aborts if it gets another's object."""
    sim.differential = True
    run = sim.run(WORK, "healthy", *map(library, RELEASES))
    run.assert_healthy()
    assert run.out == "".join(f"thrown: {release}\n" for release in RELEASES)
    assert run.incidents == []
    assert the_pool(run)["allocated_bytes"] == len(RELEASES) * 1024


def test_the_same_class_in_jaxlib_is_not_taken_for_tensorflows(sim, library):
    run = sim.run(WORK, "healthy", library(223, "xla_extension.so"), library(222))
    run.assert_healthy()
    assert the_pool(run)["allocated_bytes"] == 1024


def test_with_pools_off_calls_are_only_passed_on(sim, library):
    run = sim.run(WORK, "capped", library(222), CUWHY_POOLS=0)
    assert "MemoryError" in run.err
    assert run.incidents == []
