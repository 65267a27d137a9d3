"""The view inside PyTorch's pool, on the imitation in pools/."""

import json
import signal
import time
from pathlib import Path

import pytest
from harness import BUILD, GIB, MIB, TIMEOUT_S, Machine, finish, read_report
from imitation import (
    ALLOCATORS,
    EXPANDABLE,
    FOLDER,
    SCRIPT,
    imitate,
    imitation_variables,
    marked_line,
)

TRAINERS = FOLDER / "site-packages/trainers/__init__.py"
each_allocator = pytest.mark.parametrize("allocator", ALLOCATORS.values(), ids=ALLOCATORS)
LAYER_BYTES = 4 * MIB + 4096
WIDE_LAYER_BYTES = 256 * MIB + 32768


@pytest.fixture
def compared(tmp_path):
    """Its scripts also run without the shim, and must behave the same."""
    return Machine(tmp_path, real=False, differential=True)


def pool_of(process):
    (pool,) = [pool for device in process["devices"] for pool in device["pools"]]
    return pool


def told(run):
    """What the imitation itself counted."""
    return json.loads(run.out.splitlines()[-1])


def is_at(line, mark, path=SCRIPT):
    return bool(line) and (line["file"], line["line"]) == (str(path), marked_line(mark, path))


def held_at(holdings, mark, role):
    """Bytes and tensors."""
    (site,) = [s for s in holdings["sites"] if is_at(s["line"], mark) and s["role"] == role]
    return site["bytes"], site["allocations"]


def verdict_of(run, cause, mark, certain=True):
    run.assert_verdict(cause)
    verdict = run.report["verdict"]
    assert verdict["certain"] == certain, run.text
    assert is_at(verdict["line"], mark), run.text
    return verdict


def refusal_of(run):
    """The only failure that the program did not get past."""
    (incident,) = [each for each in run.incidents if each["outcome"] == "failed"]
    return incident


def words_of(verdict):
    return " ".join([verdict["summary"], *verdict["detail"]])


def wait_for(folder, is_there):
    """The watcher writes in its own time."""
    deadline = time.monotonic() + TIMEOUT_S
    while not any(map(is_there, read_report(folder)["processes"])):
        assert time.monotonic() < deadline, "the watcher never wrote it"
        time.sleep(0.1)


# ---- Leaks


@each_allocator
def test_kept_outputs_are_a_leak(sim, allocator):
    run = imitate(sim, "kept_outputs", **allocator)
    verdict = verdict_of(run, "memory-leak", "forward")
    assert "64 MiB" in verdict["summary"]
    kept_bytes, kept = held_at(refusal_of(run)["pool"]["held"], "forward", "other")
    assert kept > 90 and kept_bytes == kept * 64 * MIB
    assert "SPILL" not in run.err and "expandable" not in verdict["fix"]


def test_evaluation_without_no_grad_is_a_leak(sim):
    verdict = verdict_of(imitate(sim, "evaluation"), "memory-leak", "evaluate", certain=False)
    assert "no_grad" in verdict["fix"]


def test_predictions_kept_under_no_grad_are_a_certain_leak(sim):
    verdict_of(imitate(sim, "kept_predictions"), "memory-leak", "predict")


@pytest.mark.parametrize("layers", [4, 0])
def test_an_unrolled_recurrent_model_is_no_certain_leak(sim, layers):
    verdict = imitate(sim, "recurrent", layers).report["verdict"]
    assert not verdict["certain"]
    assert "shorter sequences" in verdict["fix"]


def test_a_leak_in_a_capped_pool_is_still_a_leak(sim):
    verdict = verdict_of(imitate(sim, "capped_leak"), "memory-leak", "forward")
    assert "32 MiB" in verdict["summary"]


@pytest.mark.parametrize(
    "cells",
    [(512, 64), (512, 256), (512, 1, 4096), (512, 2048)],
    ids=["inside the next step", "at its first tensor", "while a new model is made", "at its data"],
)
def test_an_exception_that_keeps_a_refused_step_alive_is_named(sim, cells):
    run = imitate(sim, "notebook", *cells)
    verdict = verdict_of(run, "memory-leak", "forward")
    assert "exception" in words_of(verdict) + verdict["fix"]
    assert held_at(refusal_of(run)["pool"]["held"], "forward", "other") == (6 * GIB, 12)


@pytest.mark.parametrize(
    ("way", "mark"),
    [
        (("sweep",), "weights"),
        (("sweep", 10240), "weights"),
        (("kept_state", "gradients"), "backward"),
        (("kept_state", "optimizers"), "optimizer"),
    ],
    ids=["many trials", "the second trial", "gradients", "optimizers"],
)
def test_a_models_state_that_is_made_anew_and_kept_is_a_leak(sim, way, mark):
    verdict = verdict_of(imitate(sim, *way), "memory-leak", mark, certain=False)
    assert f"makes new {'gradients' if mark == 'backward' else mark}" in verdict["summary"]


def test_trials_that_let_their_models_go_are_no_leak(sim):
    verdict_of(imitate(sim, "sweep", 8192, 0), "workload-too-large", "forward")


# ---- Too much at once


def test_a_first_forward_pass_through_like_layers_is_no_leak(sim):
    run = imitate(sim, "forward")
    verdict = verdict_of(run, "workload-too-large", "forward")
    pool = refusal_of(run)["pool"]
    assert (pool["phase"], pool["roles"]["weights"]) == ("forward", 48 * LAYER_BYTES)
    assert pool["roles"]["other"] == 200 * MIB
    assert pool["roles"]["activations"] == pool["allocated_bytes"] - 48 * LAYER_BYTES - 200 * MIB
    assert "activations" in words_of(verdict) and "batch" in verdict["fix"]
    assert "expandable" not in verdict["fix"]


@pytest.mark.parametrize("release", ["2", "1_13"])
def test_a_refusal_in_backward_has_the_line_that_called_it(sim, release):
    run = imitate(sim, "backward", release=release)
    verdict = verdict_of(run, "workload-too-large", "backward")
    pool = refusal_of(run)["pool"]
    assert (pool["phase"], pool["roles"]["weights"]) == ("backward", 16 * WIDE_LAYER_BYTES)
    assert pool["roles"]["gradients"] == 11 * WIDE_LAYER_BYTES
    assert "backward" in words_of(verdict)


def test_an_optimizer_that_does_not_fit_is_not_cured_by_a_smaller_batch(sim):
    run = imitate(sim, "optimizer")
    verdict = verdict_of(run, "workload-too-large", "optimizer")
    pool = refusal_of(run)["pool"]
    assert (pool["phase"], pool["roles"]["gradients"]) == ("optimizer", 10 * WIDE_LAYER_BYTES)
    assert "optimizer" in verdict["fix"] and "smaller batch" not in verdict["fix"]


@each_allocator
def test_a_refusal_is_one_incident_with_the_true_request(compared, allocator):
    run = imitate(compared, "one_request", **allocator)
    run.assert_verdict("workload-too-large")
    (incident,) = run.incidents
    assert (incident["bytes"], incident["count"]) == (1412 * MIB, 1)
    assert is_at(incident["line"], "request")
    assert incident["pool"]["roles"]["weights"] == 24 * WIDE_LAYER_BYTES
    assert "1.38 GiB" in run.err and "20 MiB" not in run.err


@each_allocator
def test_so_is_the_refusal_of_the_very_first_tensor(sim, allocator):
    run = imitate(sim, "first_request", 99 * 1024, **allocator)
    verdict_of(run, "request-too-large", "data")
    assert [(each["bytes"], each["count"]) for each in run.incidents] == [(99 * GIB, 1)]
    assert run.err.count("\n  fix ") == 1


def test_under_a_trainer_the_models_frame_is_shown_too(sim):
    run = imitate(sim, "trainer")
    verdict_of(run, "workload-too-large", "trainer")
    pool = refusal_of(run)["pool"]
    assert is_at(pool["model_line"], "block", TRAINERS)
    assert is_at(pool["held"]["sites"][0]["model_line"], "block", TRAINERS)
    assert f"__init__.py:{marked_line('block', TRAINERS)}" in run.err


def test_a_memory_fraction_is_a_pool_limit_though_no_call_failed(sim):
    run = imitate(sim, "fraction")
    verdict = verdict_of(run, "pool-limit", "forward")
    assert verdict["trigger"] == "pool" and "set_per_process_memory_fraction" in verdict["fix"]
    assert refusal_of(run)["device"]["free_bytes"] > 4 * GIB


# ---- Free memory that can't be used


def test_fragmentation_names_what_pins_the_segments(sim):
    run = imitate(sim, "fragmentation")
    verdict = verdict_of(run, "fragmentation", "pins")
    assert "expandable_segments:True" in verdict["fix"]
    assert is_at(refusal_of(run)["line"], "large")
    pool = refusal_of(run)["pool"]
    assert (pool["largest_free_bytes"], pool["allocated_bytes"]) == (510 * MIB, 13 * 2 * MIB)
    assert pool["segments"]["trapped_bytes"] == 13 * 510 * MIB


def test_following_that_fix_cures_it(sim):
    imitate(sim, "fragmentation", **EXPANDABLE).assert_healthy()


@pytest.mark.parametrize("allocator", [{}, EXPANDABLE], ids=["native", "expandable"])
def test_a_cache_that_starves_cublas_is_certain(sim, allocator):
    verdict = verdict_of(imitate(sim, "cache", **allocator), "own-cache", "cache")
    assert "empty_cache" in verdict["fix"]


def test_what_a_graph_keeps_is_no_certain_cache(sim):
    verdict = imitate(sim, "graph_cache").report["verdict"]
    assert (verdict["cause"], verdict["certain"]) == ("own-cache", False)
    assert "delete the graphs" in verdict["fix"]


def test_live_tensors_are_not_called_a_cache(sim):
    run = imitate(sim, "live")
    run.assert_verdict("workload-too-large")
    assert "empty_cache" not in run.err


# ---- Near misses


@pytest.mark.parametrize(
    "way", ["warm_up", "longer_batch", "load_weights", "load_as_it_runs", "load_data", "epochs"]
)
def test_growth_that_is_no_leak(sim, way):
    imitate(sim, way, **EXPANDABLE).assert_verdict("workload-too-large")


@pytest.mark.parametrize("allocator", [{}, EXPANDABLE], ids=["native", "expandable"])
def test_a_key_value_cache_is_said_to_get_longer(sim, allocator):
    run = imitate(sim, "generate", **allocator)
    verdict = run.report["verdict"]
    assert verdict["cause"] in ("workload-too-large", "fragmentation")
    assert verdict["cause"] == "fragmentation" or "longer" in words_of(verdict)
    assert is_at(verdict["line"], "past")


def test_a_batch_size_finder_gets_one_line_and_no_verdict(compared):
    run = imitate(compared, "finder")
    run.assert_finished()
    assert told(run)["mib"] == 256
    assert len(run.err.splitlines()) == 1
    assert sum(each["count"] for each in run.incidents if each["trigger"] == "pool") == 3


def test_a_flush_that_makes_room_prints_nothing(sim):
    run = imitate(sim, "flushed")
    run.assert_healthy()
    assert [each["outcome"] for each in run.incidents] == ["handled"]


def test_a_refusal_that_the_program_got_past_is_not_blamed_for_its_end(sim):
    run = imitate(sim, "goes_on")
    assert run.status == 1
    assert [each["outcome"] for each in run.incidents if each["trigger"] == "pool"] == ["handled"]
    assert (run.report["verdict"] or {}).get("trigger") != "pool"


# ---- Figures


def assert_figures(pool, truth):
    assert pool["view"] == "tensors"
    assert pool["allocated_bytes"] == pool["at_end"]["bytes"] == truth["allocated"]
    assert pool["peak_allocated_bytes"] == pool["at_peak"]["bytes"] == truth["peak"]


@pytest.mark.parametrize(
    ("optimizer", "release", "allocator"),
    [
        ("AdamW", "2", "native"),
        ("SGD", "2", "native"),
        ("AdamW", "1_13", "native"),
        ("AdamW", "2", "expandable"),
        ("AdamW", "2", "async"),
    ],
)
def test_the_totals_and_roles_are_exact(compared, optimizer, release, allocator):
    run = imitate(compared, "healthy", optimizer, 3, release=release, **ALLOCATORS[allocator])
    run.assert_healthy()
    pool, truth = pool_of(run.process), told(run)
    assert_figures(pool, truth)
    assert allocator == "async" or pool["reserved_bytes"] == truth["reserved"]
    lasting = {role: truth[role] for role in ("weights", "gradients", "optimizer", "other")}
    assert pool["roles"] == {**lasting, "activations": 0}
    assert held_at(pool["at_end"], "backward", "gradients") == (truth["gradients"], 12)
    assert held_at(pool["at_end"], "optimizer", "optimizer")[0] == truth["optimizer"]


def test_a_peak_in_the_optimizers_step_has_its_temporaries(sim):
    run = imitate(sim, "healthy", "AdamW", 3, **EXPANDABLE)
    weights = told(run)["weights"]
    assert pool_of(run.process)["roles_at_peak"] == {
        "weights": weights,
        "gradients": weights,
        "optimizer": 3 * weights,
        "activations": 3 * MIB + 512,  # the output and the loss
        "other": 3 * MIB,
    }


def test_a_peak_in_backward_has_its_activations(sim):
    run = imitate(sim, "healthy", "SGD", 100, **EXPANDABLE)
    roles, truth = pool_of(run.process)["roles_at_peak"], told(run)
    assert roles["weights"] == roles["optimizer"] == truth["weights"]
    assert roles["other"] == 100 * MIB + 512  # the batch, and the loss's gradient
    assert roles["gradients"] < truth["weights"] and sum(roles.values()) == truth["peak"]


def test_a_pool_is_on_its_own_gpu(sim):
    run = imitate(sim, "healthy", "SGD", 3, 2, 1, CUSIM_DEVICES="8192,8192")
    assert [each["ordinal"] for each in run.process["devices"] if each["pools"]] == [1]


def test_threads_share_one_exact_pool(sim):
    run = imitate(sim, "threads")
    run.assert_healthy()
    pool = pool_of(run.process)
    assert_figures(pool, told(run))
    assert sum(s["bytes"] for s in pool["at_end"]["sites"] if is_at(s["line"], "serve")) == 16 * MIB


def test_a_forked_child_that_frees_tensors_changes_nothing(compared):
    run = imitate(compared, "fork")
    run.assert_healthy()
    assert_figures(pool_of(run.process), told(run))


def test_what_python_does_as_it_shuts_down_is_left_out(sim):
    run = imitate(sim, "late")
    assert_figures(pool_of(run.process), told(run))


# ---- Without the inner view


def test_with_pools_off_the_hooks_only_pass_calls_on(compared):
    run = imitate(compared, "healthy", CUWHY_POOLS=0)
    run.assert_healthy()
    assert [device["pools"] for device in run.process["devices"]] == [[]]
    run = imitate(compared, "fraction", CUWHY_POOLS=0)
    assert run.incidents == []


@pytest.mark.parametrize(
    ("way", "options"),
    [
        ("kept_outputs", {"release": "UNKNOWN"}),
        ("kept_outputs", {"CUWHY_POOLS": 0}),
        ("unreported", {}),
    ],
    ids=["unknown release", "off", "a total that disagrees"],
)
def test_a_verdict_without_the_inner_view_says_so_and_is_not_certain(sim, way, options):
    run = imitate(sim, way, **options)
    incident = refusal_of(run)
    assert not run.report["verdict"]["certain"]
    assert "PyTorch's pool, which was not observed" in incident["missing"]
    assert (incident["pool"] or {}).get("held") is None


def test_a_total_that_disagrees_leaves_the_frameworks_own_figures(sim):
    run = imitate(sim, "uncounted")
    pool = pool_of(run.process)
    assert (pool["view"], pool["roles"], pool["at_end"]) == ("figures", None, None)
    assert pool["allocated_bytes"] == told(run)["allocated"]


# ---- The trace


@each_allocator
def test_a_killed_process_leaves_its_last_quiet_state(sim, allocator):
    def is_settled(process):
        """The state at the peak is a record of its own, which comes second."""
        pools = [pool for device in process["devices"] for pool in device["pools"]]
        return any(
            pool["allocated_bytes"] == truth["allocated"]
            and (pool["at_peak"] or {}).get("bytes") == truth["peak"]
            for pool in pools
        )

    variables = {**imitation_variables(), **allocator}
    with sim.started(SCRIPT, "waits", shim=True, **variables) as child:
        print(file=child.stdin, flush=True)
        truth = json.loads(child.stdout.readline())
        wait_for(child.folder, is_settled)
        child.kill()
        run = finish(child)
    assert run.status == -signal.SIGKILL and not run.process["complete"]
    assert_figures(pool_of(run.process), truth)


def test_a_small_trace_keeps_the_pool_through_many_checkpoints(sim):
    run = imitate(sim, "marathon", 6000, CUWHY_MAX_TRACE="128KiB")
    run.assert_healthy()
    assert run.trace.stat().st_size <= 128 * 1024
    assert run.process["folded_seconds"] and not run.process["losses"]
    pool = pool_of(run.process)
    assert_figures(pool, told(run))
    assert held_at(pool["at_peak"], "data", "other") == (528 * MIB, 2)


def test_a_live_tensor_costs_at_most_64_bytes(sim):
    def peak_bytes_after(order):
        print(order, file=child.stdin, flush=True)
        child.stdout.readline()
        status = Path(f"/proc/{child.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    live = 852_000  # just past a doubling of the table, which is the worst case
    with sim.started("calls", shim=True) as child:
        fixed_bytes = peak_bytes_after("tensors 1 1")
        assert 24 <= (peak_bytes_after(f"tensors {live} 1") - fixed_bytes) / live <= 64


def test_allocators_and_the_watcher_do_not_race(sim):
    def has_pools(process):
        return sum(len(device["pools"]) for device in process["devices"]) == 4

    crowd = BUILD / "scenarios/pools/crowd-thread"
    variables = {
        **imitation_variables(),
        "CUSIM_DEVICES": "2048,2048,2048,2048",
        "TSAN_OPTIONS": "die_after_fork=0:atexit_sleep_ms=0",
    }
    plain = sim.run(crowd, shim=False, **variables)
    if plain.status != 0:
        pytest.skip(f"the sanitizer fails here without the shim: {plain.err[:200]}")
    variables.update(LD_PRELOAD=BUILD / "harmless/thread/libcuwhy.so", CUWHY_MAX_TRACE="256KiB")
    with sim.started(crowd, shim=True, **variables) as child:
        wait_for(child.folder, has_pools)
        run = finish(child)
    assert run.status == 0 and "Sanitizer" not in run.err
    pools = [pool for device in run.process["devices"] for pool in device["pools"]]
    assert [(pool["view"], pool["allocated_bytes"]) for pool in pools] == [
        ("tensors", 32 * MIB)
    ] * 4
