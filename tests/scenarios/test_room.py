"""The room that a run has left, and the warning for a leak, on the imitation of PyTorch."""

import json
import re

import pytest
from harness import GIB, LEAK_WARNING, MIB, cuwhy, read_report
from imitation import EXPANDABLE, FOLDER, imitate, imitation_variables, marked_line
from live_jobs import LiveTrace

CUPY = 4  # as an owner in traces
SCRIPT = FOLDER / "room.py"
FRACTION = {"PYTORCH_CUDA_ALLOC_CONF": "per_process_memory_fraction:0.7,expandable_segments:True"}


def run_way(sim, way, *arguments, **options):
    return sim.run(SCRIPT, way, *arguments, **imitation_variables(), **options)


def run_batch(sim, way, batch, **options):
    return run_way(sim, way, "--batch-size", batch, **options)


def estimate_of(run):
    return run.report["room"]["estimate"]


def diff_of(good, bad, *options):
    done = cuwhy("diff", "--json", *options, good.folder, bad.folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


# ---- Room


@pytest.mark.parametrize(
    ("way", "batch"),
    [("training", 8), ("blocks", 8), ("beside_data_set", 8), ("inference", 100), ("generating", 4)],
)
def test_the_largest_batch_is_near_the_one_found_by_trying(sim, way, batch):
    true = int(run_way(sim, "largest", way, shim=False, **EXPANDABLE).out)
    small, large = (run_batch(sim, way, size, **EXPANDABLE) for size in (batch, 3 * batch))
    assert estimate_of(small)["largest_batch"] == pytest.approx(true, rel=0.15), small.text
    assert diff_of(small, large)["room"]["largest_batch"] == pytest.approx(true, rel=0.05)


def test_a_peak_in_the_optimizers_step_that_nearly_fills_the_card_gives_no_estimate(sim):
    """Its forward pass has room for 100 items. By trying, 68 fit."""
    small, large = (run_batch(sim, "nearly_full", size, **EXPANDABLE) for size in (8, 60))
    assert small.text.startswith("Room: ") and estimate_of(small) is None
    assert diff_of(small, large)["room"] is None
    assert diff_of(small, run_batch(sim, "nearly_full", 200, **EXPANDABLE))["room"] is None


@pytest.mark.parametrize("way", ["evaluating", "loading_late", "gathering"])
def test_what_is_not_the_batchs_gives_no_estimate(sim, way):
    run = run_batch(sim, way, 16)
    assert run.text.startswith("Room: ") and estimate_of(run) is None


def test_the_estimate_says_when_the_batch_may_be_among_what_stays(sim):
    doubt = "less, if the 100 MiB made before the first step grow with it too"
    assert doubt in run_batch(sim, "same_batch_again", 100).text
    assert "less, if" not in run_batch(sim, "inference", 100).text


@pytest.mark.parametrize(
    "limit",
    [FRACTION, {"CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": "0=6G", "CUSIM_MPS": 1, **EXPANDABLE}],
    ids=["pool", "mps"],
)
def test_a_limit_caps_the_estimate(sim, limit):
    true = int(run_way(sim, "largest", "training", shim=False, **limit).out)
    small, large = (run_batch(sim, "training", size, **limit) for size in (16, 48))
    assert true < 260, "without a limit it is over 300"
    assert estimate_of(small)["largest_batch"] == pytest.approx(true, rel=0.05)
    assert diff_of(small, large)["room"]["largest_batch"] == pytest.approx(true, rel=0.05)
    assert ("that PyTorch's pool on GPU 0 offers" in small.text) == (limit is FRACTION)


@pytest.mark.parametrize(
    ("limit", "offered"), [("12.5%", 10 * GIB), (4 * GIB, 4 * GIB), (GIB, None), ("x", None)]
)
def test_cupys_limit_is_what_it_is_offered_unless_it_went_past_it(tmp_path, limit, offered):
    trace = LiveTrace(variables=[f"CUPY_GPU_MEMORY_LIMIT={limit}"])
    trace.allocate(2 * GIB, owner=CUPY)
    trace.sample(2 * GIB, used=3 * GIB)
    trace.exit(0)
    assert read_report(trace.save_in(tmp_path))["room"]["offered_bytes"] == (offered or 79 * GIB)


def test_a_healthy_report_opens_with_the_room(sim, tmp_path):
    run = run_batch(sim, "training", 100, runner=True)
    run.assert_healthy()
    room, (device,) = run.report["room"], run.process["devices"]
    assert room == run.report["runs"][0]["room"]
    assert room["peak_bytes"] == device["pools"][0]["peak_allocated_bytes"]
    assert room["peak_bytes"] == sum(room["roles"].values())
    assert room["offered_bytes"] == pytest.approx(device["total_bytes"] - 530 * MIB, abs=80 * MIB)
    opening = run.text.split("\n\n")[0]
    assert re.match(r"Room: the peak was \S+ GiB of the \S+ GiB that GPU 0 offers \(\d+%", opening)
    assert "weights 768 MiB" in opening and "an estimate" in opening
    factor, largest = (estimate_of(run)[key] for key in ("factor", "largest_batch"))
    advice = f"could be {int(factor * 10) / 10} times as large: --batch-size about {largest}"
    assert advice in opening
    cuwhy("report", "--html", tmp_path / "page.html", run.folder)
    assert advice in (tmp_path / "page.html").read_text()


def test_a_pretended_card_and_a_neighbour_both_offer_less(sim):
    whole = run_batch(sim, "smaller_model", 16).report["room"]["offered_bytes"]
    with sim.started("holder", 4096):
        crowded = run_batch(sim, "smaller_model", 16)
        small = run_batch(sim, "late", 1000, CUWHY_GPU_MEMORY="3GiB")
    assert whole > 6 * GIB
    assert crowded.report["room"]["offered_bytes"] == pytest.approx(4 * GIB - 530 * MIB, rel=0.03)
    assert small.report["room"]["offered_bytes"] == pytest.approx(3 * GIB - 530 * MIB, rel=0.03)
    assert "that a pretended GPU 0 offers" in small.text.splitlines()[0]


def test_processes_on_one_card_share_its_room(sim):
    run = run_batch(sim, "pair", 16, runner=True, CUSIM_DEVICES=16384)
    assert "2 processes share the room" in run.text
    largest = estimate_of(run)["largest_batch"]
    assert run_batch(sim, "pair", largest * 9 // 10, CUSIM_DEVICES=16384).status == 0


def test_a_first_step_counts_if_its_batch_was_larger_and_not_for_its_autotuning(sim):
    usual = estimate_of(run_batch(sim, "training", 64))
    tuned, longest = (estimate_of(run_batch(sim, way, 64)) for way in ("tuned", "longest_first"))
    assert tuned["largest_batch"] == pytest.approx(usual["largest_batch"], rel=0.02)
    assert longest["batch_bytes"] == pytest.approx(usual["batch_bytes"], rel=0.1)


def test_without_a_basis_there_is_a_peak_and_no_estimate(sim):
    runs = [run_batch(sim, way, 64) for way in ("one_step", "by_hand")]
    runs += [imitate(sim, "finder"), run_batch(sim, "training", 64, CUWHY_POOLS=0)]
    for run in *runs, sim.run("conv_healthy"):
        assert estimate_of(run) is None
        assert run.text.startswith("Room: ") and "times as large" not in run.text


def test_a_failed_run_has_no_room(sim):
    for run in run_batch(sim, "training", 2000), imitate(sim, "goes_on"):
        assert run.report["room"] is None and "Room" not in run.text


@pytest.mark.parametrize(
    ("words", "batch"),
    [
        ("--batch_size=48", 48),
        ("data.batch_size=48 lr=3", 48),
        ("--per_device_eval_batch_size 96 --per_device_train_batch_size 48", 48),
        ("--eval-bs 48", 48),
        ("-b 16 -b 48", 48),
        ("--micro-batch-size 48 --global-batch-size 512", 48),
        ("--batch 48 --ppo-batch 16", None),
        ("--num-batches 48 --batch-size auto --batch 0.5", None),
        ("--batch-size 99999999999999999999", None),
    ],
)
def test_the_batch_is_read_from_the_command(sim, tmp_path, words, batch):
    script = tmp_path / "any.py"
    script.write_text("import train\ntrain.healthy()\n")
    variables = imitation_variables()
    variables["PYTHONPATH"] = f"{FOLDER}:{variables['PYTHONPATH']}"
    assert estimate_of(sim.run(script, *words.split(), **variables))["batch"] == batch


# ---- Two runs


def test_diff_shows_the_line_and_takes_sizes_that_the_commands_lack(sim):
    good, bad = (run_way(sim, "by_hand", size) for size in (100, 300))
    assert diff_of(good, bad)["room"] is None
    line = diff_of(good, bad, "--batch=100,300")["room"]
    assert (line["fixed_bytes"], line["item_bytes"]) == (1000 * MIB, 2 * MIB)
    text = cuwhy("diff", "--batch", "100,300", good.folder, bad.folder).stdout
    assert f"fits is about {line['largest_batch']}, an estimate from both runs" in text
    assert "1000 MiB, and 2 MiB for each item of a batch" in text
    for sizes, reason in ("300,100", "or less"), ("100,101", "faster"), ("7,7", "the same"):
        result = diff_of(good, bad, "--batch", sizes)
        assert result["room"] is None and reason in result["notes"][-1]


def test_diff_with_a_batch_that_failed_or_another_model(sim):
    good = run_batch(sim, "training", 32)
    line = diff_of(good, run_batch(sim, "training", 600))["room"]
    assert line["bad_bytes"] is None
    assert line["largest_batch"] == pytest.approx(estimate_of(good)["largest_batch"], rel=0.02)
    other = diff_of(good, run_batch(sim, "smaller_model", 256))
    assert other["room"] is None and "the models differ" in other["notes"][-1]


def test_diff_draws_no_line_where_more_than_the_batch_has_changed(sim):
    good = run_batch(sim, "training", 32)
    for way in "shorter", "longer":
        result = diff_of(good, run_batch(sim, way, 96))
        assert result["room"] is None and "something else has changed" in result["notes"][-1]


def test_diff_says_that_a_card_is_pretended(sim):
    good = run_batch(sim, "training", 16)
    bad = run_batch(sim, "training", 48, CUWHY_GPU_MEMORY="6GiB")
    assert "BAD's pretended GPU offers" in cuwhy("diff", good.folder, bad.folder).stdout


@pytest.mark.parametrize("sizes", ["16", "16,", "0,4", "4,-8", "1,2,3", "a,b"])
def test_bad_batch_sizes_are_refused(sizes):
    done = cuwhy("diff", "--batch", sizes, "a", "b")
    assert done.returncode == 2 and "such as 16,32" in done.stderr


# ---- The warning


@pytest.mark.parametrize(("way", "mark"), [("kept_outputs", "forward"), ("evaluation", "evaluate")])
def test_a_leak_is_announced_once_and_before_it_fails(sim, way, mark):
    run = imitate(sim, way)
    run.assert_verdict("memory-leak")
    (line,) = LEAK_WARNING.findall(run.err)
    assert run.err.startswith(f"cuwhy: warning: train.py:{marked_line(mark)} in ")
    warning = run.process["leak_warning"]
    assert warning["summary"] in line and warning["summary"] in run.text
    assert warning["line"] == run.report["verdict"]["line"]
    foreseen = warning["kept_bytes"] + warning["steps_left"] * warning["step_bytes"]
    assert 0.47 < warning["kept_bytes"] / foreseen < 0.6
    assert foreseen == pytest.approx(run.incidents[-1]["pool"]["roles"]["other"], rel=0.06)


@pytest.mark.parametrize("every", [1, 4])
def test_a_leak_is_announced_only_past_half_of_the_room(sim, every):
    run_way(sim, "steady", 100 * every, every).assert_healthy()
    sim.may_warn = True
    run = run_way(sim, "steady", 130 * every, every)
    assert f"room.py:{marked_line('keeps', SCRIPT)} in keeping keeps {32 // every} MiB" in run.err
    assert "warned" in run.text.split("\n\n")[0] and estimate_of(run) is None


def test_the_warning_counts_with_a_pretended_card_and_a_pools_limit(sim):
    sim.may_warn = True
    run = run_way(sim, "steady", 34, CUWHY_GPU_MEMORY="2GiB")
    assert "GPU 0 (a pretended 2 GiB) is full in about" in run.err
    run = run_way(sim, "steady", 100, PYTORCH_CUDA_ALLOC_CONF="per_process_memory_fraction:.25")
    run.assert_verdict("memory-leak")
    assert "its pool of 1.85 GiB on GPU 0 is full in about" in run.err


@pytest.mark.parametrize(
    "words",
    [["levelling_off"], ["after_peak"], ["layers_by_hand"], ["epochs"], ["generating", 4, 150]],
    ids=lambda words: words[0],
)
def test_growth_that_is_no_leak_gets_no_warning(sim, words):
    run = run_way(sim, *words, **EXPANDABLE)
    run.assert_healthy()
    assert run.process["leak_warning"] is None
