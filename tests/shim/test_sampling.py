"""What the shim samples or remembers instead of asking each time. Totals must stay exact."""

import pytest
from harness import MIB, SHIM, meminfo
from programs import build_program, stopped_clock


@pytest.fixture(scope="module")
def sampling(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("sampling") / "sampling", "sampling.c")


def device_of(run):
    run.assert_healthy()
    (device,) = run.process["devices"]
    return device


@pytest.mark.parametrize("way", ["three_to_one", "three_to_one_ordered"])
def test_small_blocks_are_estimated_by_site_and_a_large_one_is_exact(sim, sampling, way):
    device = device_of(sim.run(sampling, way))
    assert device["allocations"] == 40001
    end = device["at_end"]
    assert sum(site["bytes"] for site in end["sites"]) == end["bytes"] == device["live_bytes"]
    sites = {site["line"]["function"]: site for site in end["sites"] if site["line"]}
    for function, blocks in [("keep_small", 30000), ("three_to_one", 10000)]:
        assert sites[function]["estimate"]
        assert sites[function]["bytes"] == pytest.approx(blocks * 4096, rel=0.35)
    assert (sites["allocate"]["bytes"], sites["allocate"]["estimate"]) == (MIB, False)


@pytest.mark.parametrize(
    ("way", "sizes", "bound"),
    [("few_sizes", 4, "64M"), ("many_sizes", 500, "64M"), ("many_sizes", 500, "256K")],
)
def test_small_pooled_blocks_are_counted_exactly_without_a_record_each(
    sim, sampling, way, sizes, bound
):
    run = sim.run(sampling, way, CUWHY_MAX_TRACE=bound)
    device = device_of(run)
    assert (device["allocations"], device["live_allocations"]) == (100_000, 100)
    largest = [each["count"] for each in device["largest"] if each["bytes"] == 16 * sizes]
    assert sum(largest) == 100_000 // sizes
    assert sizes > 4 or run.trace.stat().st_size < MIB, "their records would take 9 MiB"


def test_the_counts_are_whole_after_a_fatal_signal(sim, sampling):
    (device,) = sim.run(sampling, "few_sizes_and_abort").process["devices"]
    assert (device["allocations"], device["live_allocations"]) == (100_000, 100)


def test_a_remembered_stack_is_not_taken_for_its_twin(sim, sampling):
    largest = device_of(sim.run(sampling, "twin_paths"))["largest"]
    assert len({tuple(each["stack"]) for each in largest}) == 8
    assert {each["count"] for each in largest} == {6}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_pool_counts_as_the_driver_says(machine, seed):
    run = machine.run("pool_walk", seed)
    device = device_of(run)
    assert [device["peak_bytes"], device["live_bytes"]] == list(map(int, run.out.split()))


def test_samples_have_the_cards_use_and_the_hosts_memory(machine):
    with machine.started("holder", 4096):
        device = device_of(machine.run("churn", 100, 10))
    samples = {name: values for name, values in device["timeline"].items() if name != "seconds"}
    most = {name: max(value or 0 for value in values) for name, values in samples.items()}
    assert device["total_bytes"] - 4200 * MIB < most["card_used_bytes"] <= device["total_bytes"]
    assert 0 < most["host_available_bytes"] <= meminfo()["MemTotal"]
    assert MIB < most["resident_bytes"] < 4096 * MIB


def test_a_folded_timeline_keeps_its_shape_and_its_spikes(sim, sampling):
    clock = stopped_clock(sim.folder, SHIM)
    run = sim.run(sampling, "early_spike", CUWHY_MAX_TRACE="64KiB", **clock)
    assert run.process["folded_seconds"] > 0.5
    held = [value // MIB for value in device_of(run)["timeline"]["bytes"]]
    spike = held.index(64 + 512)
    assert 64 in held[spike:]
    assert held[-1] == 64 + 1024


def test_allocations_that_succeed_leave_errno_alone(sim, sampling):
    assert sim.run(sampling, "errno_stays", shim=False).status == 0
    sim.run(sampling, "errno_stays", CUWHY_MAX_TRACE="64KiB").assert_healthy()
