"""The inside of real PyTorch's pool, on a real GPU. test_pools.py has the same, imitated."""

import json

import pytest
from harness import ROOT, needs

pytestmark = [needs("torch"), needs("transformers")]

SOURCE = (ROOT / "tests/scenarios/frameworks/torch_pools.py").read_text().splitlines()
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
ASYNC = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}


def line_marked(mark):
    (number,) = [i + 1 for i, line in enumerate(SOURCE) if line.endswith(f"  # {mark}")]
    return f"torch_pools.py:{number} in "


def assert_blames(run, cause, mark, advice):
    run.assert_verdict(cause)
    verdict = run.report["verdict"]
    assert verdict["line"]["text"].startswith(line_marked(mark)), verdict
    assert advice in verdict["fix"]


def assert_cured(gpu, way, **variables):
    assert gpu.run("torch_pools.py", way, "fixed", shim=False, **variables).out == "finished\n"


@pytest.mark.parametrize(
    ("way", "cause", "mark", "advice"),
    [
        ("kept", "memory-leak", "kept", ".item()"),
        ("graphs_kept", "memory-leak", "graphs_kept", "no_grad"),
        ("notebook", "memory-leak", "forward", "except block"),
        pytest.param("lightning", "memory-leak", "lightning", ".item()", marks=needs("lightning")),
        ("forward", "workload-too-large", "forward", "smaller batch"),
        ("longer_batch", "workload-too-large", "forward", "smaller batch"),
        ("backward", "workload-too-large", "backward", "adapters"),
        ("step", "workload-too-large", "step", "optimizer"),
        pytest.param(
            "trainer", "workload-too-large", "trainer", "smaller batch", marks=needs("accelerate")
        ),
        ("fraction", "pool-limit", "forward", "set_per_process_memory_fraction"),
    ],
)
def test_the_cause_and_the_line_are_right_and_the_fix_cures_it(gpu, way, cause, mark, advice):
    run = gpu.run("torch_pools.py", way)
    assert_blames(run, cause, mark, advice)
    assert ("smaller batch" in run.report["verdict"]["fix"]) <= (way not in ("backward", "step"))
    assert "expandable_segments" not in run.report["verdict"]["fix"]
    assert "modeling_llama.py" in run.err or way != "trainer"
    assert_cured(gpu, way)


def test_fragmentation_is_cured_by_expandable_segments(gpu):
    run = gpu.run("torch_pools.py", "fragmented")
    run.assert_verdict("fragmentation")
    assert "expandable_segments:True" in run.report["verdict"]["fix"]
    assert_cured(gpu, "fragmented", **EXPANDABLE)


def test_a_growing_key_value_cache_is_no_leak(gpu):
    # The pool picks blocks by their addresses, so with or without the shim, the token that fails
    # differs from run to run.
    gpu.differential = False
    run, alone = (gpu.run("torch_pools.py", "generating", shim=shim) for shim in (True, False))
    for status, out, exception in (run.behaviour, alone.behaviour):
        assert (status, out, exception.partition(":")[0]) == (1, "", "torch.OutOfMemoryError")
    assert run.report["verdict"]["cause"] in ("workload-too-large", "fragmentation")
    assert_cured(gpu, "generating")


@pytest.mark.parametrize("variables", [EXPANDABLE, ASYNC], ids=["expandable", "async"])
def test_the_other_allocators_give_the_true_request_and_the_leak(gpu, variables):
    run = gpu.run("torch_pools.py", "kept", **variables)
    assert_blames(run, "memory-leak", "kept", ".item()")
    (incident,) = [each for each in run.incidents if each["outcome"] == "failed"]
    assert incident["bytes"] > incident["device"]["total_bytes"] / 1000


@pytest.mark.shares_gpu
@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
@pytest.mark.parametrize("model", ["cnn", "transformer"])
def test_our_totals_are_pytorchs_and_each_role_is_near_its_true_sum(gpu, model, optimizer):
    run = gpu.run("torch_roles.py", model, optimizer)
    run.assert_healthy()
    true = json.loads(run.out)
    (pool,) = run.process["devices"][0]["pools"]
    print(pool["roles"])
    assert (pool["allocated_bytes"], pool["peak_allocated_bytes"]) == (
        true["allocated"],
        true["peak"],
    )
    assert {role: pool["roles"][role] for role in true["roles"]} == pytest.approx(
        true["roles"], rel=0.05
    )
