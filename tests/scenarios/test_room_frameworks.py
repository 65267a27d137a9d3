"""Room, the warning for leaks and --gpu-memory, with real frameworks on a real GPU. Each test has a
small pretended card, and leaves its figures as a warning, which pytest shows even if it passes."""

import json
import warnings

import pytest
from harness import GIB, LEAK_WARNING, cuwhy, needs
from test_pools_pytorch import EXPANDABLE, line_marked

pytestmark = pytest.mark.shares_gpu

LIMIT = 8 * GIB
SMALL = {"CUWHY_GPU_MEMORY": "8GiB"}


@pytest.fixture
def card(gpu):
    """The limit is there to change what a program does."""
    gpu.differential = False
    return gpu


def tell(**figures):
    warnings.warn(f"measured: {json.dumps(figures)}", stacklevel=2)


@needs("torch")
@needs("transformers")
@pytest.mark.parametrize(
    ("way", "batches", "too_large", "variables"),
    [
        ("cnn", (16, 48), 144, {}),
        ("training", (12, 32), 128, {}),
        ("generating", (500, 1500), 4500, {}),
        ("generating", (500, 1500), 4500, EXPANDABLE),
    ],
    ids=["cnn", "training", "generating", "generating expandable"],
)
def test_the_largest_batch_is_near_the_one_found_by_trying(
    card, way, batches, too_large, variables
):
    def run(*words):
        done = card.run("torch_room.py", way, *words, timeout=300, **SMALL, **variables)
        assert done.status == 0, done.err
        return done

    small, large = (run("--batch-size", batch) for batch in batches)
    truth = json.loads(run("--search", batches[1], too_large).out)
    rooms = [each.report["room"] for each in (small, large)]
    diff = json.loads(cuwhy("diff", "--json", small.folder, large.folder).stdout)
    tell(
        way=way, **variables, truth=truth, one_run=rooms, two_runs=diff["room"], notes=diff["notes"]
    )
    small.assert_finished()
    assert batches[1] < truth["largest"] < truth["failed"] < too_large
    for room in rooms:
        assert room["estimate"]["largest_batch"] == pytest.approx(truth["largest"], rel=0.15)
    assert diff["room"]["largest_batch"] == pytest.approx(truth["largest"], rel=0.05)


@needs("torch")
@needs("transformers")
@pytest.mark.parametrize("way", ["kept", "graphs_kept"])
def test_a_leak_is_announced_before_it_fails(card, way):
    run = card.run("torch_pools.py", way, timeout=300, **SMALL)
    warning, refusal = run.process["leak_warning"], run.incidents[-1]["pool"]
    tell(way=way, lines=LEAK_WARNING.findall(run.err), roles_at_refusal=refusal["roles"])
    run.assert_verdict("memory-leak")
    (line,) = LEAK_WARNING.findall(run.err)
    assert line.startswith(f"cuwhy: warning: {line_marked(way)}")
    assert warning["seconds"] < run.incidents[-1]["first_seconds"]
    assert warning["steps_left"] > 1
    foreseen = warning["kept_bytes"] + warning["steps_left"] * warning["step_bytes"]
    assert foreseen == pytest.approx(refusal["allocated_bytes"], rel=0.25)


@pytest.mark.parametrize(
    ("framework", "words"),
    [
        pytest.param("torch", "has a total capacity of 8.00 GiB", marks=needs("torch")),
        pytest.param("cupy", "Out of memory allocating", marks=needs("cupy")),
        pytest.param("jax", "RESOURCE_EXHAUSTED", marks=needs("jax")),
    ],
)
def test_a_framework_sees_the_smaller_card_and_fails_as_usual_when_it_is_full(
    card, framework, words
):
    run = card.run("fill_pool.py", f"{framework}_fill", timeout=300, **SMALL)
    assert run.status == 0, run.err
    seen = json.loads(run.out)
    tell(framework=framework, **seen)
    assert words in seen["error"]
    assert seen["totals"] == pytest.approx([LIMIT] * len(seen["totals"]), rel=0.001)
    assert seen["nvml"]["first"][0] == LIMIT
    assert seen["bytes"] == pytest.approx(seen["pool"], rel=0.02)
    # What the process really holds, by NVML's list. JAX's pool stops short of the card.
    if framework != "jax":
        assert seen["nvml"]["own"] == pytest.approx(LIMIT, rel=0.02)
