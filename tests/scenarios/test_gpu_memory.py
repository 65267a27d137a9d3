"""--gpu-memory: a smaller card, for all processes of one run."""

import json

import pytest
from harness import GIB, MIB, SIM, cuwhy
from native import build

LIMIT = 2 * GIB
SMALL = {"CUWHY_GPU_MEMORY": "2GiB"}
OUT_OF_MEMORY = 2
pytestmark = pytest.mark.shares_gpu


@pytest.fixture
def card(machine):
    """The limit is there to change what a program does."""
    machine.differential = False
    return machine


@pytest.mark.parametrize("way", ["plain", "pitched", "physical", "pooled"])
def test_the_driver_and_nvml_tell_of_the_smaller_card_and_it_fills(card, way):
    run = card.run("small_card.py", way, **SMALL)
    seen = json.loads(run.out)
    assert seen["status"] == OUT_OF_MEMORY
    assert seen["cuda"]["total"] == seen["cuda"]["device_total"] == LIMIT
    free = seen["cuda"]["free"]
    assert free < 32 * MIB
    assert seen["nvml"]["first"] == [LIMIT, free, LIMIT - free]
    assert seen["nvml"]["second"] == [LIMIT, 0, free, LIMIT - free]
    # NVML's list of processes is the true one, so this shows that the context counts.
    assert seen["nvml"]["own"] == pytest.approx(LIMIT, rel=0.02)
    assert "cuwhy: GPU 0 has a pretended size of 2 GiB (--gpu-memory), and really" in run.err
    assert "(the GPU's 2 GiB are pretended, by --gpu-memory)" in run.err
    assert "of a pretended 2 GiB" in run.text
    for device in run.process["devices"][0], run.incidents[0]["device"]:
        assert device["total_bytes"] == LIMIT < device["real_total_bytes"]


def test_what_a_pool_keeps_can_be_had_again(card):
    assert json.loads(card.run("small_card.py", "from_pool", **SMALL).out) == [0, 0, OUT_OF_MEMORY]


@pytest.mark.parametrize("runner", [False, True])
def test_a_runs_processes_share_the_card_and_a_killed_one_gives_its_part_back(card, runner):
    seen = json.loads(card.run("small_card.py", "family", runner=runner, **SMALL).out)
    assert seen["parent"]["first"][0] == LIMIT
    assert seen["parent"]["first"][1] <= seen["held"]["cuda"]["free"] < 16 * MIB
    assert seen["beside"]["status"] == OUT_OF_MEMORY
    assert seen["after"]["cuda"]["free"] >= seen["held"]["bytes"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["workload_too_large"], "workload-too-large"),
        (["request_too_large"], "request-too-large"),
        (["leak", "memory"], "memory-leak"),
        (["siblings"], "sibling-process"),
    ],
)
def test_verdicts_are_those_of_the_smaller_card(card, words, cause):
    """Another run, with the same limit, holds its whole share of the real card meanwhile."""
    with card.started("holder", shim=True, **SMALL):
        run = card.run(*words, runner=True, CUWHY_GPU_MEMORY="3GiB")
    run.assert_verdict(cause)
    assert "are pretended" in run.err.splitlines()[-1]
    assert "are pretended" in run.report["verdict"]["summary"]


def test_a_real_card_that_is_fuller_is_told_as_it_is(sim):
    with sim.started("holder", 1024):
        run = sim.run("workload_too_large", CUWHY_GPU_MEMORY="4GiB")
    run.assert_verdict("other-process")
    assert "pretended" not in run.report["verdict"]["summary"]


@pytest.mark.parametrize("pids", ["own", "host"])
def test_a_context_counts_as_nvml_says_or_else_as_usual(sim, pids):
    """The simulated NVML, like the real one, gives 9 MiB of a context to nobody."""
    run = sim.run("small_card.py", "start", CUSIM_CONTEXT_MIB=300, CUSIM_NVML_PIDS=pids, **SMALL)
    assert json.loads(run.out)["cuda"]["free"] == LIMIT - (291 if pids == "own" else 530) * MIB


def test_recovery_works_under_the_limit(sim):
    assert "[own-cache]" in sim.run("pytorch_like", "cache", **SMALL).err
    run = sim.run("rescued", "tight_allocations", CUWHY_RETRY=1, CUWHY_SPILL="1G", **SMALL)
    run.assert_rescued("spill")


def test_a_program_that_links_nvml_sees_the_limit(sim, tmp_path):
    source = tmp_path / "linked.c"
    source.write_text("""
        #include <stdio.h>
        int nvmlInit_v2(void), nvmlDeviceGetHandleByIndex_v2(unsigned, void **);
        int nvmlDeviceGetMemoryInfo(void *, long *);
        int main(void) {
            void *card;
            long memory[3];
            return nvmlInit_v2() || nvmlDeviceGetHandleByIndex_v2(0, &card) ||
                   nvmlDeviceGetMemoryInfo(card, memory) || printf("%ld", memory[0]) < 0;
        }""")
    program = build(tmp_path / "linked", source, SIM / "libnvidia-ml.so.1")
    assert sim.run(program, **SMALL).out == str(LIMIT)
    assert sim.run(program).out == str(8 * GIB)


def test_a_limit_above_the_card_does_nothing_and_says_so(sim):
    run = sim.run("small_card.py", "start", CUWHY_GPU_MEMORY="80GiB")
    assert run.out == sim.run("small_card.py", "start", shim=False).out
    assert "--gpu-memory 80 GiB does nothing on GPU 0, which has 7.40 GiB" in run.err
    assert run.process["devices"][0]["real_total_bytes"] is None


@pytest.mark.parametrize("value", ["24", "0", "-1G", "50%", "big"])
def test_a_bad_size_is_refused(value):
    done = cuwhy("run", f"--gpu-memory={value}", "--", "true")
    assert done.returncode == 2
    assert "is not a size of 64MiB or more, with its unit, such as 24GiB" in done.stderr
